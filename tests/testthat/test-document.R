test_that("a chunk shows its prompt, code, figures and reply, and leaves its objects", {
  model <- local_model(
    c(runs("m <- mean(df$x)\nm\nfor (i in 1:2) plot(df$x * i)"), text = "Looking."),
    runs("abline(h = m)"),
    runs("stop('oops')"),
    says("The mean is **two**.")
  )
  page <- knitted(
    r_chunk("df <- data.frame(x = 1:3)"),
    hal_chunk("Describe df", " about"),
    r_chunk("m * 10; plot(1)", " later")
  )
  expect_match(
    page,
    paste0(
      "> Describe df\n+Looking.\n+``` r\nm <- mean.*```\n+!\\[.*about-1.png.*about-2.png.*abline.*about-3.png",
      ".*# This ended in an error.\nstop.*```\n+The mean is \\*\\*two\\*\\*.\n.*## \\[1\\] 20.*later-1.png"
    )
  )
  expect_length(list.files("figure"), 4)
  expect_length(images(last_body(model)), 3)
  expect_match(prompts(model)[[1]], "df: data.frame [3 x 1]", fixed = TRUE)
})

test_that("a second knit needs no model and gives the same bytes, in one R or another", {
  model <- local_model(
    runs(
      "library(splines); x <- rnorm(3); x; system.time(Sys.sleep(runif(1) / 50)); new.env(); tempfile()"
    ),
    runs(
      "t <- Sys.time(); t; Sys.time() - t; getwd(); print(ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg)) + ggplot2::geom_jitter())"
    ),
    says("Drawn, café.")
  )
  lines <- c(r_chunk("set.seed(1)"), hal_chunk("Draw `x`"), r_chunk("x; runif(1)"))
  writeLines(lines, "report.Rmd")
  # ggplot2 remembers the size of its text from whatever device measured it first, so an R that has
  # drawn other plots may draw this one a little differently.
  knit <- quote({
    unlink("figure", recursive = TRUE)
    knitr::knit("report.Rmd", quiet = TRUE)
    tools::md5sum(c("report.md", "report.hal.json", dir("figure", full.names = TRUE)))
  })
  twice <- in_new_r(list(!!knit, options(hal.default_model = NULL), !!knit))
  expect_match(read_file("report.md"), "0.2655087", fixed = TRUE)
  expect_length(twice[[1]], 3)
  expect_identical(twice[[3]], twice[[1]])
  stop_model(model)
  dir.create("../moved")
  file.copy(c("report.Rmd", "report.hal.json"), "../moved")
  withr::local_dir("../moved")
  expect_identical(in_new_r(!!knit), twice[[1]])
})

test_that("the record is readable, and holds no output and no secret", {
  withr::local_envvar(DB_PASSWORD = "plum-otter-4471")
  local_model(
    runs("toupper('mrn-77')\nSys.getenv('DB_PASSWORD')\nplot(1)"),
    says(paste("Two\nlines", github_token))
  )
  page <- suppressWarnings(
    knitted(hal_chunk("Use plum-otter-4471")),
    classes = "hal_warning_secret"
  )
  text <- read_file("report.hal.json")
  expect_no_match(paste(text, page), paste0("MRN-77|plum-otter|", github_token))
  expect_match(text, "\n +\"toupper\\('mrn-77'\\)\",\n.*\"Two\",\n")
  expect_named(recorded()[[1]], c("prompt", "model", "seed", "steps"))
  expect_match(unlist(recorded()[[1]]$steps[[1]][c("output", "plots")]), "^[0-9a-f]{16}$")
})

test_that("code that held a secret is never replayed with a placeholder", {
  model <- local_model(runs(sprintf("key <- '%s'", github_token)))
  knitted(hal_chunk("Go"))
  stop_model(model)
  expect_no_match(read_file("report.hal.json"), github_token)
  expect_error(knitted(hal_chunk("Go")), "held a secret", class = "hal_error_stale")
})

test_that("new data is never shown with the old reply", {
  model <- local_model(
    runs("n <- n + 1; 'a'"),
    runs("sum(x)"),
    says("Six."),
    runs("n <- n + 1; sum(x)"),
    says("Ten.")
  )
  report <- function(x, ...) {
    knitted(r_chunk(c("n <- 0", x)), hal_chunk("Add up", ...), r_chunk("n"))
  }
  report("x <- 1:3")
  expect_error(
    report("x <- 1:4", ", refresh = 'never'"),
    "output of `sum(x)` changed",
    fixed = TRUE,
    class = "hal_error_stale"
  )
  expect_length(model$requests(), 3)
  page <- report("x <- 1:4")
  expect_match(page, "Ten.*## \\[1\\] 1\n")
  expect_no_match(page, "Six")
  stop_model(model)
  before <- read_file("report.hal.json")
  expect_error(report("x <- 1:5"), "output of .*sum.* changed", class = "hal_error_stale")
  expect_equal(read_file("report.hal.json"), before)
})

test_that("a changed plot, file, object or earlier result makes a reply stale too", {
  model <- local_model(
    runs("plot(y)"),
    says("Rising."),
    uses("view", path = "a.txt"),
    says("It says a."),
    says("It has one row."),
    runs("z"),
    says("One."),
    says("As above.")
  )
  write_files(a.txt = "a")
  report <- function(change = "", refresh = "never") {
    knitted(
      r_chunk(c("y <- 1:3; df <- data.frame(v = 1); z <- 1", change)),
      unlist(lapply(c("Draw", "Read", "Size of df", "Look"), hal_chunk)),
      hal_chunk("Sum up", sprintf(", refresh = '%s'", refresh))
    )
  }
  report(refresh = "auto")
  expect_error(report("z <- 2"), "results of an earlier chunk")
  stop_model(model)
  expect_error(report("y <- 3:1"), "plot of `plot(y)` changed", fixed = TRUE)
  expect_error(report("df <- data.frame(v = 1:2)"), "size or columns of df changed")
  write_files(a.txt = "b")
  expect_error(report(), "output of `view a.txt` changed")
})

test_that("only a new or changed prompt is asked, knowing the chunks before it", {
  model <- local_model(
    runs("k <- 6 * 7; k"),
    says("It is k."),
    says("Old."),
    says("New."),
    says("Again.")
  )
  knitted(hal_chunk("One"), hal_chunk("Two"))
  page <- knitted(r_chunk("1"), hal_chunk("One"), hal_chunk("Two, reworded"))
  expect_match(page, "It is k.*New")
  expect_match(prompts(model), "User: One.*k <- 6 \\* 7.*\\[1\\] 42.*It is k.*Two, reworded$")
  expect_equal(unlist(lapply(recorded(), `[[`, "prompt")), c("One", "Two, reworded"))
  options(hal.share_data = "schema")
  expect_match(
    knitted(hal_chunk("One"), hal_chunk("Two, reworded", ", refresh = 'always'")),
    "Again"
  )
  expect_no_match(prompts(model), "42")
  expect_length(model$requests(), 5)
})

test_that("the same prompt twice is two turns, in a child document too", {
  model <- local_model(says("First."), says("Second."), says("Third."), says("Fourth."))
  writeLines(hal_chunk("Go"), "part.Rmd")
  lines <- c(r_chunk("", ", child = c('part.Rmd', 'part.Rmd')"), hal_chunk("Go"), hal_chunk("Go"))
  page <- knitted(lines)
  expect_match(prompts(model), "First.*Second.*Third")
  stop_model(model)
  expect_match(page, "First.*Second.*Third.*Fourth")
  expect_equal(knitted(lines), page)
})

test_that("a replay never edits, creates or runs a command, whatever the record says", {
  model <- local_model(
    uses("view", path = "a.txt"),
    uses("edit", path = "a.txt", old_str = "a", new_str = "b"),
    uses("create", path = "new.txt", file_text = "private text")
  )
  write_files(a.txt = "a")
  page <- knitted(hal_chunk("Go"))
  stop_model(model)
  expect_true(file.remove("new.txt"))
  expect_equal(knitted(hal_chunk("Go")), page)
  expect_no_match(read_file("report.hal.json"), "private text")
  record <- jsonlite::read_json("report.hal.json")
  record$chunks[[1]]$steps[[3]][c("input", "output")] <- list(
    list(path = "new.txt", file_text = "x"),
    "0"
  )
  jsonlite::write_json(record, "report.hal.json", auto_unbox = TRUE)
  expect_error(knitted(hal_chunk("Go")), class = "hal_error_stale")
  expect_false(file.exists("new.txt"))
})

test_that("the user's own functions are replayed, unless they act outside the session", {
  model <- local_model(calls(tool_call("count", ids = list("a")), tool_call("send")))
  ran <- character()
  hal_register_tool(
    function(ids) length(ran <<- c(ran, ids)) > 0,
    "count",
    "Counts",
    list(ids = "array")
  )
  hal_register_tool(function() ran <<- c(ran, "sent"), "send", "Sends", effect = "external")
  options(hal.permission_policy = "auto-allow")
  knitted(hal_chunk("Go"))
  stop_model(model)
  knitted(hal_chunk("Go"))
  expect_equal(ran, c("a", "sent", "a"))
})

test_that("a call is recorded with its arrays of one, declared or not, and with no secret", {
  withr::local_envvar(LAB_TOKEN = "q8w7e6r5t4y3u2i1")
  local_model(calls(tool_call("tag", how = list(ids = list(1), keys = list("q8w7e6r5t4y3u2i1")))))
  hal_register_tool(\(how) "ok", "tag", "Tags", list(how = "object"))
  suppressWarnings(knitted(hal_chunk("Go")))
  step <- jsonlite::read_json("report.hal.json")$chunks[[1]]$steps[[1]]
  expect_equal(step$input, list(how = list(ids = list(1), keys = list("[REDACTED]"))))
})

test_that("a refused call or half a reply fails the chunk, asked or replayed", {
  local_model(runs("system('rm a.txt')"))
  write_files(a.txt = "a")
  expect_error(knitted(hal_chunk("Go")), "refused `system", class = "hal_error_refused")
  expect_equal(file.exists("a.txt", "report.hal.json"), c(TRUE, FALSE))

  model <- local_model(says("Cut", finish = "length"), runs("x <- 1"))
  expect_warning(
    expect_error(knitted(hal_chunk("Go")), "cut short", class = "hal_error_document"),
    "incomplete"
  )
  expect_false(file.exists("report.hal.json"))
  knitted(hal_chunk("Go"))
  options(hal.permission_policy = "auto-deny")
  expect_error(knitted(hal_chunk("Go")), class = "hal_error_refused")
  expect_length(model$requests(), 3)
})

test_that("echo, eval, include, results and fig.show work as for R", {
  model <- local_model(runs("x <- 5; plot(x)"), says("Reply."))
  has <- function(options) {
    page <- knitted(
      hal_chunk("Prompt", options),
      r_chunk("exists('x', inherits = FALSE)", ", echo = FALSE")
    )
    names(Filter(
      \(text) grepl(text, page),
      c(prompt = "Prompt", code = "x <- 5", plot = "png", reply = "Reply", x = "TRUE")
    ))
  }
  expect_equal(has(", eval = FALSE"), "prompt")
  expect_length(model$requests(), 0)
  expect_equal(has(", echo = FALSE"), c("plot", "reply", "x"))
  expect_equal(has(", include = FALSE"), "x")
  expect_equal(has(", results = 'hide', fig.show = 'hide'"), c("prompt", "code", "x"))
  expect_length(model$requests(), 2)
  expect_error(has(", refresh = TRUE"), "refresh", class = "hal_error_argument")
  expect_error(has(", cache = TRUE"), "cache = FALSE", class = "hal_error_document")
  knitted(
    hal_chunk("A", ", record = FALSE, model = 'openai/other'"),
    hal_chunk("B", ", record = 'b.json'")
  )
  expect_equal(bodies(model)[[3]]$model, "other")
  expect_equal(c(recorded()[[1]]$prompt, recorded("b.json")[[1]]$prompt), list("Prompt", "B"))
})

test_that("a chunk leaves no trace on devices, hooks, options or the conversation", {
  local_model(runs("plot(1); dev.off(); plot(2)"))
  knitted(hal_chunk("Load what is needed"))
  state <- \() {
    list(
      dev.list(),
      getHook("before.plot.new"),
      options(),
      globalenv()$.Random.seed,
      hal(inspect = TRUE)
    )
  }
  before <- state()
  expect_match(knitted(hal_chunk("Load what is needed")), "png")
  expect_equal(state(), before)
})

test_that("a record of version 1 still replays, with CRLF and a BOM too", {
  text <- read_file(test_path("fixtures", "report-1.hal.json"))
  local_session()
  for (saved in c(text, paste0("\ufeff", gsub("\n", "\r\n", text)))) {
    write_files(report.hal.json = saved)
    page <- knitted(
      r_chunk("cars <- mtcars"),
      hal_chunk("How does weight bear on mileage in cars?"),
      hal_chunk("Sum up.")
    )
    expect_match(page, "fit <- lm.*png.*5\\.3 mpg.*Heavier")
  }
})

test_that("a cut-off, foreign, newer or damaged record is an error, and is left as it is", {
  text <- read_file(test_path("fixtures", "report-1.hal.json"))
  model <- local_model()
  records <- c(
    `not whole JSON` = substr(text, 1, 200),
    `not whole JSON` = "",
    `did not write` = "[1]",
    `newer hal` = sub("\"version\": 1", "\"version\": 2", text),
    damaged = sub("\"seed\": ", "\"seed\": \"a\", \"b\": ", text)
  )
  for (i in seq_along(records)) {
    write_files(report.hal.json = records[[i]])
    expect_error(knitted(hal_chunk("Go")), names(records)[[i]], class = "hal_error_file")
    expect_equal(read_file("report.hal.json"), records[[i]])
  }
  expect_length(model$requests(), 0)
})

test_that("a plot's hash follows its data and not its fonts", {
  hash <- function(draw, data, ...) {
    pdf(NULL, ...)
    on.exit(dev.off())
    dev.control("enable")
    draw(data)
    plot_hash(recordPlot())
  }
  plots <- list(
    function(data) {
      plot(1:40)
      legend("top", c("A", "Cars"), title = "Kind", lty = 1, fill = 1:2)
      lines(data$mpg)
    },
    \(data) barplot(data$mpg[1:3], legend.text = "Cars"),
    \(data) pairs(data[1:3]),
    \(data) image(as.matrix(data[1]), useRaster = TRUE, col = grDevices::gray.colors(200)),
    function(data) {
      plot(mpg ~ wt, data)
      legend("top", "Cars", pch = 1)
    },
    \(data) {
      print(
        ggplot2::ggplot(data, ggplot2::aes(wt, mpg, colour = factor(am))) + ggplot2::geom_point()
      )
    },
    \(data) print(lattice::xyplot(mpg ~ wt | am, data))
  )
  moved <- mtcars
  moved$mpg[[1]] <- 21.5
  for (draw in plots) {
    expect_equal(hash(draw, mtcars), hash(draw, mtcars, family = "Courier"))
    expect_false(hash(draw, mtcars) == hash(draw, moved))
  }
})

test_that("dates and durations in the data do count as output", {
  differs <- \(a, b) output_hash(a, "x", now()) != output_hash(b, "x", now())
  expect_true(differs("Time difference of 3 secs", "Time difference of 4 secs"))
  expect_true(differs("2020-01-01 10:00:00 UTC", "2020-01-01 10:00:01 UTC"))
  expect_false(differs("f\n<bytecode: 0x55d30f4f5728>", "f"))
})

test_that("a reply can't act on the page around it", {
  expect_equal(
    markdown_safe(
      "a <- `<b>` <script>\n![x](https://example.org/a.png) [b](javascript:c){onclick=d} {{< env KEY >}}"
    ),
    "a <- `<b>` \\<script>\n!\\[x]\\(https://example.org/a.png) [b]\\(javascript\\:c)\\{onclick=d} {{ < env KEY >}}"
  )
  expect_equal(
    markdown_safe("Two:\n- a\n- b\n:::\n```{=html}\n<i>"),
    "Two:\n\n- a\n- b\n\\:::\n\n```\n<i>\n```"
  )
})

test_that("hal() in an R chunk gives its reply once, as Markdown", {
  reply <- "**bold**\n\n```r\nmean(x)\n```"
  local_model(runs("plot(1:3)"), says(reply), runs("1 + 1"), says(reply), says("Kept."))
  writeLines(
    c(
      r_chunk("hal('Go')"),
      r_chunk("for (i in 1) hal('Go')", ", results = 'asis'"),
      r_chunk("x <- hal('Go'); class(x)")
    ),
    "a.Rmd"
  )
  in_new_r(knitr::knit("a.Rmd", quiet = TRUE))
  page <- read_file("a.md")
  expect_length(gregexpr("\n\\*\\*bold\\*\\*\n+```r\nmean\\(x\\)\n```\n", page)[[1]], 2)
  expect_length(gregexpr("bold", page)[[1]], 2)
  expect_match(page, "##   \\| plot\\(1:3\\).*png.*```r\n1 \\+ 1\n```.*## Kept.*\"character\"")
  expect_no_match(page, "[\033\r]|tokens in|Prompts and")
})

test_that("the engine is registered whichever loads first, and hal does not load knitr", {
  hal_first <- function() {
    loadNamespace("hal")
    c(isNamespaceLoaded("knitr"), is.function(knitr::knit_engines$get("hal")))
  }
  expect_equal(callr::r(hal_first), c(FALSE, TRUE))
  expect_true(callr::r(function() {
    loadNamespace("knitr")
    loadNamespace("hal")
    is.function(knitr::knit_engines$get("hal"))
  }))
})

for (backend in setdiff(all_backends, "api")) {
  test_that(paste("a chunk is recorded and replayed:", backend), {
    model <- local_backend(backend, runs("x <- runif(1); plot(x)"), says("**Drawn**"))
    lines <- c(hal_chunk("Go"), r_chunk("x"))
    page <- knitted(lines)
    expect_match(page, "runif.*png.*\\*\\*Drawn\\*\\*.*## \\[1\\] 0")
    model$process$kill()
    expect_equal(knitted(lines), page)
  })
}

test_that("the tables and widgets that the code makes are in the page, asked or replayed", {
  model <- local_model(
    runs("d <- data.frame(n = 6 * 7 + 0:2); d + 100; knitr::kable(d[1, , drop = FALSE])"),
    runs("gt::gt(d[2, , drop = FALSE]); DT::datatable(d[3, , drop = FALSE])")
  )
  writeLines(c("---", "title: A", "---", hal_chunk("Tabulate", ", echo = FALSE")), "report.Rmd")
  for (i in 1:2) {
    hush(suppressMessages(rmarkdown::render("report.Rmd", quiet = TRUE, envir = new.env())))
    page <- xml2::read_html("report.html")
    expect_equal(xml2::xml_text(xml2::xml_find_all(page, "//td"), trim = TRUE), c("42", "43"))
    expect_match(
      xml2::xml_text(xml2::xml_find_all(page, "//script[@data-for]")),
      "[44]",
      fixed = TRUE
    )
    expect_match(read_file("report.html"), "HTMLWidgets.widget", fixed = TRUE)
    expect_no_match(xml2::xml_text(xml2::xml_find_all(page, "//pre|//p|//td")), "142")
    stop_model(model)
  }
})
