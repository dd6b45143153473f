# Starting RStudio takes seconds, so each test covers a whole piece of work.

test_that("a turn shows clearly, its plot reaches the pane and the model, and undo takes it back", {
  model <- local_model(
    runs("x <- 6 * 7; x; plot(1:3)"),
    says("It is **forty-two**."),
    runs("plot(lm(mpg ~ wt, mtcars), 1)")
  )
  ide <- local_rstudio()
  shown <- ide$enter("hal('Go')")
  expect_match(shown, "\\[1\\] 42.*Drew a plot.*It is forty-two.*Created x")
  expect_length(images(last_body(model)), 1)
  ide$wait(ide$shows_plot)
  any_text <- function(test) {
    spans <- "[...document.querySelectorAll('#rstudio_console_output span')]"
    ide$page(sprintf("%s.some(span => span.innerText.trim() && %s)", spans, test))
  }
  # conda-forge's fontconfig prints a warning with any first plot.
  is_red <- "getComputedStyle(span).color == 'rgb(197, 6, 11)' && !/^Fontconfig/.test(span.innerText)"
  is_blurred <- "/blur/i.test(span.className)"
  expect_false(any_text(is_red) || any_text(is_blurred))
  ide$enter("message('red'); cat('\\033[2mdim\\033[22m\\n')")
  expect_true(any_text(is_red) && any_text(is_blurred))
  expect_match(ide$enter("hal_undo(); exists('x')"), "Undid the changes to x.*FALSE")

  # A pane with no room for the plot's margins.
  ide$enter("par(mar = c(4, 18, 4, 18)); hal('Again', reset = TRUE)")
  expect_length(images(last_body(model)), 1)
})

test_that("queued lines do not answer a question and still run, and Stop stops a call", {
  model <- local_model(
    runs("system('rm keep.txt')"),
    says("Kept."),
    runs("system('rm keep.txt')"),
    says("Gone."),
    runs("cat('fold', 1, '\\n'); Sys.sleep(600)")
  )
  write_files(keep.txt = "a")
  ide <- local_rstudio()
  ide$type("a <- y <- 21\nhal('Go')\na\ny\na + y")
  ide$answer("n leave it")
  expect_match(ide$wait_for("\\[1\\] 42"), "Kept.*\\[1\\] 21.*\\[1\\] 21")
  expect_match(results(model), "leave it")
  expect_true(file.exists("keep.txt"))
  ide$type("hal('Go')")
  ide$answer("y")
  ide$wait_for("Gone.")
  expect_false(file.exists("keep.txt"))

  ide$type("hal('Wait')")
  ide$wait_for("fold 1 *\n.* [0-9] s")
  ide$keys("Escape")
  Sys.sleep(2)
  ide$enter("hal('Next')")
  expect_match(results(model)[[3]], "interrupted")
})

test_that("the add-ins work on the editor, and unsaved changes are left alone", {
  model <- local_model(
    says("It sets b."),
    says("```r\nb <- 2\n```"),
    says("Not a number."),
    uses("edit", path = "a.R", old_str = "a=1", new_str = "a <- 1"),
    says("Refused."),
    uses("edit", path = "a.R", old_str = "a=1", new_str = "a <- 1"),
    says("Edited.")
  )
  write_files(a.R = "a=1\nb=2\n", b.R = "other\n")
  ide <- local_rstudio()
  ide$open("a.R")
  ide$editor(
    "(editor.selection.setRange({start: {row: 1, column: 0}, end: {row: 1, column: 3}}), editor.focus())"
  )
  ide$keys("ctrl+alt+1")
  ide$answer("Why?", "Ask about")
  ide$wait_for("It sets b.")
  expect_match(prompts(model), "^Why\\?\n\nFrom .*a.R, line 2:\n```\nb=2\n```")
  ide$keys("ctrl+alt+2")
  ide$answer("Tidy", "Rewrite")
  ide$wait_for("Rewrote it")
  expect_equal(ide$editor("editor.getValue()"), "a=1\nb <- 2\n")

  ide$type("f <- function(x) log(x); f('a')")
  ide$wait_for("non-numeric")
  ide$keys("ctrl+alt+3")
  ide$wait_for("Not a number.")
  expect_match(prompts(model)[[2]], "Explain the last error.*non-numeric argument.*f\\(")

  ide$enter("hal('Edit')")
  expect_match(results(model), "unsaved")
  # RStudio tells two versions of a file apart by whole seconds.
  ide$enter("invisible(rstudioapi::documentSaveAll()); Sys.sleep(2); hal('Edit')")
  # RStudio loads a changed file when its tab gets the focus.
  ide$keys("ctrl+1")
  ide$wait(\() identical(ide$editor("editor.getValue()"), "a <- 1\nb <- 2\n"))
  ide$editor("editor.insert('# typed')")
  ide$open("b.R")
  ide$wait(\() grepl("TRUE", ide$enter("hal:::editor_unsaved('a.R')")))
  ide$keys("ctrl+alt+4")
  ide$wait_for("unsaved changes in the editor: a.R")
  expect_equal(read_file("a.R"), "a <- 1\nb <- 2\n")
})

test_that("chunks that are run inline show their results, and share the record with Knit", {
  model <- local_model(
    runs("data.frame(n = 6 * 7); knitr::kable(data.frame(k = 6 * 8))"),
    says("Seen."),
    runs("knitr::kable(data.frame(cars = nrow(mtcars)))"),
    says("There are **many**."),
    runs("mean(mtcars$cyl); plot(1:3)"),
    says("Mostly six.")
  )
  chunks <- c(
    "{r}\nlibrary(hal)\nif (interactive()) hal('Look')",
    "{hal}\nCount",
    "{hal}\n#| echo: false\nAverage"
  )
  write_files(
    `docs/a.Rmd` = paste0(
      "---\ntitle: A\n---\n\n",
      paste0("```", chunks, "\n```\n", collapse = "\n")
    )
  )
  ide <- local_rstudio()
  ide$open("docs/a.Rmd")
  run_chunk <- function(line, until) {
    ide$editor(sprintf("(editor.gotoLine(%d), editor.focus())", line))
    ide$keys("ctrl+shift+Return")
    shown <- ""
    ide$wait(\() grepl(until, shown <<- ide$editor("editor.container.innerText") %||% ""))
    shown
  }
  run_chunk(6, "Seen.")
  expect_match(results(model), "1 42.*\\| +48\\|")
  shown <- run_chunk(11, "There are many.")
  expect_match(shown, "cars\\s+─+\\s+32")
  # RStudio puts the text of a chunk that has a plot behind a thumbnail.
  run_chunk(16, "")
  ide$wait(\() {
    isTRUE(ide$editor(
      "[...editor.container.querySelectorAll('img')].some(image => image.naturalWidth > 400)"
    ))
  })
  ide$wait(\() grepl("Mostly six", read_file("docs/a.hal.json")))
  expect_match(prompts(model)[[1]], "User: Count.*32.*Average")

  asked <- length(model$requests())
  ide$keys("ctrl+shift+k")
  ide$wait(\() file.exists("docs/a.html"), 90)
  ide$wait(\() grepl("Mostly six", read_file("docs/a.html")))
  expect_match(read_file("docs/a.html"), "<td[^>]*>32</td>")
  expect_length(model$requests(), asked)
})

test_that("a served call can be asked about and stopped", {
  local_model()
  ide <- local_rstudio()
  client <- start_sdk_client(served_url(ide$enter("hal_mcp_serve()")))
  withr::defer(client$process$kill())
  run <- \(code) client$send(name = "eval_r", arguments = list(code = code))
  run("system('touch made')")
  ide$answer("yes")
  expect_false(isTRUE(client$receive()$isError))
  expect_true(file.exists("made"))
  run("cat('fold', 1, '\\n'); Sys.sleep(600); x <- 1")
  ide$wait_for("fold 1")
  ide$keys("Escape")
  Sys.sleep(2)
  expect_true(client$receive()$isError)
  expect_match(ide$enter("exists('x')"), "FALSE")
})

test_that("a conversation goes on after a restart", {
  model <- local_model(runs("x <- 1"), says("Made."))
  ide <- local_rstudio()
  ide$enter("hal('Make x')")
  ide$keys("ctrl+shift+F10")
  ide$wait_for("(?s)Restarting R session.*to quit R")
  Sys.sleep(3)
  expect_match(ide$enter("library(hal)"), "hal_resume")
  expect_match(ide$enter("hal_resume(); hal('Go on'); hal_script()"), "x <- 1")
  expect_equal(prompts(model)[[1]], "Make x")
  expect_match(prompts(model)[[2]], "restarted.*\\bx\\b.*Go on")
})
