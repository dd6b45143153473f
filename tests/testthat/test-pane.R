# Each test has a real R console with its pane open in a real Chromium.

test_that("the pane needs an interactive session, and a model's code can't open it", {
  local_model()
  expect_error(hal_pane(), class = "hal_error_pane")
  expect_error(hal_pane("viewer"), class = "hal_error_argument")
  expect_match(r_result("hal::hal_pane('nowhere')"), "can't do this")
})

page <- start_browser()
withr::defer(page$process$kill_tree())

local_pane <- function(..., .env = parent.frame()) {
  console <- local_console(.env)
  lapply(c(...), console$enter)
  console$url <- pane_address(console)
  page$open(console$url)
  # Waits for the end of the pane's turn, and for the page to show it.
  console$wait <- function() {
    screen <- console$wait_for("(?s)In the pane:.*\n> $")
    console$enter("")
    page$run("await caughtUp()")
    screen
  }
  console$value <- \(code) {
    sub(
      "(?s).*<<(.*)>>.*",
      "\\1",
      perl = TRUE,
      console$enter(
        sprintf("cat('<', '<', %s, '>', '>\\n', sep = '')", code)
      )
    )
  }
  withr::defer(expect_equal(page$run("return faults"), list()), .env)
  console
}

expect_accessible <- \(name) expect_equal(page$audit(name), character())

test_that("a turn shows its calls, plot, table and changes, and Undo takes them back", {
  model <- local_model(
    c(
      runs("fit <- lm(mpg ~ wt, mtcars)\nplot(mpg ~ wt, mtcars)\nabline(fit)\ncoef(fit)"),
      text = "I will fit a line."
    ),
    uses("edit", path = "model.R", old_str = "mpg ~ hp", new_str = "mpg ~ wt"),
    says(paste(
      "Heavier cars use **more fuel**, and `model.R` now says so.\n",
      "| Term | Estimate |\n|---|--:|\n| Intercept | 37.29 |\n| wt | -5.34 |\n",
      "```r\npredict(fit, data.frame(wt = 3)) # \"Typical\" car\n```",
      sep = "\n"
    ))
  )
  write_files(model.R = "cars <- mtcars\nfit <- lm(mpg ~ hp, cars)\n")
  console <- local_pane("fit <- 'mine'", "options(device = \\() pdf(NULL))")
  page$see("Ask about your data")
  expect_accessible("empty")
  page$ask("How does weight affect mileage?")
  expect_match(console$wait(), "How does weight affect mileage.*fit")
  page$run("await page.locator('.frame').scrollIntoViewIfNeeded()")
  expect_gt(
    page$run(
      "return page.locator('img').evaluate((it) => it.decode().then(() => it.naturalWidth))"
    ),
    500
  )
  expect_equal(page$text("td.right"), c("37.29", "-5.34"))
  expect_equal(page$text(".reply .function"), c("predict", "data.frame"))
  expect_match(page$text(".changes"), "1.object, 1.file.*fit.*model.R")
  expect_match(page$text("#usage"), "tokens")
  page$click("Copy")
  expect_match(page$run("return page.evaluate('navigator.clipboard.readText()')"), "^predict.*car$")
  expect_accessible("turn")

  page$run("for (const call of await page.locator('.call summary').all()) await call.click()")
  page$see("37.285")
  expect_match(page$text(".line.added"), "+fit <- lm(mpg ~ wt, cars)", fixed = TRUE)
  expect_accessible("calls")

  console$enter("other <- 'mine too'")
  page$click("Undo")
  page$see("Undone")
  expect_equal(console$value("fit, other"), "minemine too")
  expect_match(read_file("model.R"), "mpg ~ hp")
  expect_accessible("undone")
  console$enter("hal_redo()")
  page$click("Undo")
  page$see("Undone")
  page$ask("And now?")
  console$wait()
  expect_match(sent(model), "Undid the changes to")
  expect_no_match(sent(model), sub(".*#", "", console$url), fixed = TRUE)
})

test_that("a reload loses nothing, and the pane shows the console's turns", {
  local_model(runs("x <- 1; x + 41"), says("Before."), says("After."))
  console <- local_pane("hal('Asked before the pane')")
  page$see("Before.")
  console$enter("hal('Asked in the console')")
  page$see("After.")
  page$run("await page.getByLabel('Ask hal').fill('Half a thought')")
  before <- page$text("#log")
  expect_match(before, "before the pane.*x <- 1.*Before.*created.*in the console.*After")
  page$run("await page.reload()")
  page$see("After.")
  expect_equal(page$text("#log"), before)
  expect_equal(page$run("return page.getByLabel('Ask hal').inputValue()"), "Half a thought")
})

test_that("a question waits with the console free, and is answered by click or by keyboard", {
  model <- local_model(
    runs("system2('touch', 'refused.txt')"),
    runs("system2('touch', 'allowed.txt')"),
    runs("f <- \\() writeLines('a', '../outside.txt'); f()"),
    says("All asked.")
  )
  console <- local_pane()
  page$ask("Make the files")
  page$see("Allow it?")
  expect_equal(console$value("6 * 7"), "42")
  expect_match(console$enter("hal('Me too')"), "The pane is in the middle of a turn")
  page$run("await page.reload()")
  page$wait_for("#question .primary:enabled")
  expect_match(page$text("#question pre"), "system2('touch', 'refused.txt')", fixed = TRUE)
  expect_accessible("question")
  page$run(
    "await page.getByLabel('Reason').fill('Use another name'); await page.keyboard.press('Enter')"
  )
  page$wait_for("#question pre:has-text('allowed.txt')")
  page$click("Allow")
  # This one comes in mid-call.
  page$wait_for("#question h2:has-text('outside.txt')")
  page$click("Allow")
  console$wait()
  expect_equal(file.exists("refused.txt", "allowed.txt", "../outside.txt"), c(FALSE, TRUE, TRUE))
  expect_match(results(model)[[1]], "Use another name")
  expect_accessible("answered")
})

test_that("a result is reviewed in the pane, and a question of the console's is only shown", {
  model <- local_model(runs("6 * 7"), says("Fine."), runs("7 * 8"))
  console <- local_pane("hal_configure(share_data = 'review')")
  page$ask("Multiply")
  page$see("[1] 42")
  page$click("Withhold it")
  console$wait()
  expect_match(results(model), "withheld")
  console$type("hal('Again')")
  page$see("Answer in the console.")
  expect_length(page$text("#question .choices"), 0)
  page$click("Stop")
  page$see("Stopped")
  expect_no_match(sent(model), "[1] 56", fixed = TRUE)
})

test_that("Stop ends running code, and never the user's own", {
  local_model(
    runs("early <- 1; file.create('begun'); Sys.sleep(600); late <- 1"),
    c(runs("never <- 1"), text = "One moment.", delay = 2)
  )
  console <- local_pane()
  page$ask("Take your time")
  wait_until(\() file.exists("begun"))
  expect_accessible("running")
  page$run("await page.keyboard.press('Escape')")
  console$wait()
  expect_equal(console$value("exists('early'), exists('late')"), "TRUEFALSE")
  expect_match(page$text(".changes"), "early")

  page$ask("Again")
  page$wait_for(".turn:nth-child(2)")
  console$type(
    "while (!file.exists('free')) later::run_now(0.05); cat('un', 'disturbed\\n', sep = '')"
  )
  page$see("One moment.")
  page$see("Waiting for R")
  expect_accessible("waiting")
  page$click("Stop")
  page$wait_for("#send")
  file.create("free")
  console$wait_for("undisturbed")
  console$wait()
  expect_equal(console$value("exists('never')"), "FALSE")
})

test_that("what the user changes is theirs, and an earlier turn can be undone", {
  local_model(runs("a <- 1"), runs("system2('true'); b <- 1"), says("One."), runs("d <- 1"))
  console <- local_pane("mine <- 0")
  page$ask("First")
  page$see("Allow it?")
  console$enter("mine <- 1")
  page$click("Allow")
  console$wait()
  page$ask("Second")
  console$wait()
  console$enter("b <- 2")
  page$run("await page.getByRole('button', { name: 'Undo' }).first().click()")
  page$see("left alone: changed since")
  expect_equal(console$value("exists('a'), b, d, mine"), "FALSE211")
  expect_accessible("partly-undone")
  page$click("Undo the rest too")
  page$wait_for(".changes strong:text-is('Undone')")
  expect_equal(console$value("exists('b'), d, mine"), "FALSE11")
})

test_that("hostile text stays text, and loads nothing", {
  html <- "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
  local_model(
    runs(sprintf("`<b>x</b>` <- 1; cat(%s)", deparse(html))),
    says(paste(
      html,
      "![logo](http://127.0.0.1:1/logo.png) [click](javascript:alert(1)) \u202eevil",
      strrep("w", 300),
      paste(strrep(">", 500), "deep"),
      sep = "\n\n"
    ))
  )
  console <- local_pane()
  page$ask(html)
  console$wait()
  page$run("await page.locator('.call summary').click()")
  page$wait_for(".output:has-text('onerror')")
  expect_length(page$text("#log img, #log script, #log b, #log [href^=javascript]"), 0)
  expect_match(page$text(".reply"), html, fixed = TRUE)
  expect_match(page$text(".reply"), "<U+202E>evil", fixed = TRUE)
  expect_equal(page$run("return page.title()"), "hal")
  expect_true(all(startsWith(page$run("return requests"), sub("#.*", "", console$url))))
  refusal <- "try { document.body.innerHTML = '<b>' } catch (error) { error.name }"
  expect_equal(
    page$run(
      "const name = await page.evaluate(\"",
      refusal,
      "\"); await page.reload(); faults.length = 0; return name"
    ),
    "TypeError"
  )
})

test_that("a pasted image and a dropped file go with the prompt", {
  model <- local_model()
  console <- local_pane()
  page$run(
    "await page.evaluate(async () => {
      const canvas = Object.assign(document.createElement('canvas'), { width: 9, height: 9 });
      const image = new File([await new Promise((done) => canvas.toBlob(done))], 'image.png');
      const holding = (file) => { const data = new DataTransfer(); data.items.add(file); return data; };
      document.dispatchEvent(new ClipboardEvent('paste', { clipboardData: holding(image) }));
      for (const name of ['caf\u00e9.csv', 'mistake.csv']) {
        document.dispatchEvent(new DragEvent('drop', { dataTransfer: holding(new File([`in ${name}`], name)) }));
      }
    })"
  )
  page$click("Remove mistake.csv")
  expect_accessible("attached")
  page$ask("Look")
  console$wait()
  expect_length(images(last_body(model)), 1)
  expect_match(sent(model), "in caf\u00e9.csv")
  expect_no_match(sent(model), "mistake")
  expect_equal(page$text(".prompt .chip"), c("image.png", "caf\u00e9.csv"))
})

test_that("the model, plan mode and earlier conversations are chosen in the pane", {
  model <- local_model(
    says("First answer."),
    uses("create", path = "a.R", file_text = "1"),
    says("Planned."),
    fails(401, "Bad key")
  )
  console <- local_pane()
  page$ask("An old question")
  console$wait()
  page$click("New conversation")
  page$see("Ask about your data")
  page$run(
    "await page.getByLabel('Model').fill('openai/other'); await page.keyboard.press('Enter')"
  )
  page$click("Plan")
  page$wait_for("#plan[aria-pressed=true]")
  page$ask("Plan it")
  console$wait()
  expect_equal(last_body(model)$model, "other")
  expect_match(results(model), "plan mode")
  page$ask("Fail")
  page$see("Bad key")
  page$click("Earlier conversations")
  page$see("An old question")
  expect_accessible("conversations")
  page$run("await page.getByRole('button', { name: 'An old question' }).click()")
  page$see("First answer.")
  expect_equal(console$value("hal_history('user', format = 'text')"), "[user] An old question")

  console$enter("hal_configure(allowed_models = 'ollama/*')")
  page$ask("Not allowed")
  page$see("does not allow")
  expect_equal(utils::tail(page$text("#log .prompt"), 1), "Not allowed")
})

test_that("a widget does not take the pane's place, and a plot shows though the model gets none", {
  model <- local_model(runs(
    "plot(1); rstudioapi::viewer('a.html'); htmltools::html_print(htmltools::p('A widget'))"
  ))
  console <- local_pane(
    "shown <- NULL; options(viewer = \\(url, ...) shown <<- c(shown, url), device = \\() pdf(NULL))",
    "options(browser = \\(url) cat('Brow', 'sed ', basename(url), '\\n', sep = ''))",
    "hal_configure(plot_vision = FALSE); loadNamespace('rstudioapi'); hal_pane()"
  )
  page$ask("Show it")
  console$wait()
  page$wait_for(".plot img")
  expect_length(images(last_body(model)), 0)
  expect_equal(console$value("shown"), console$url)
  expect_length(page$text(".widget"), 2)
  page$click("Open in a browser")
  expect_match(console$wait_for("Browsed \\S+\\s"), "index.html")
})

test_that("a browser is opened with no token in its arguments", {
  local_model()
  write_files(browser = "#!/bin/sh\necho \"$1\" > given.tmp; mv given.tmp given\n")
  Sys.chmod("browser", "755")
  local_console()$enter("options(browser = normalizePath('browser')); hal_pane()")
  wait_until(\() file.exists("given"))
  expect_no_match(read_file("given"), "#")
  page$open(paste0("file://", trimws(read_file("given"))))
  expect_no_error(page$see("Ask about your data"))
})

test_that("it works behind a reverse proxy, whose log never has the token", {
  local_model(runs("plot(1)"), says("Through the proxy."))
  console <- local_pane("options(device = \\() pdf(NULL))")
  proxy <- local_proxy(console$url)
  page$open(proxy$url)
  page$ask("Plot")
  page$see("Through the proxy.")
  page$wait_for(".plot img")
  expect_match(proxy$log(), "POST /p/5f3a/command HTTP/1.1\" 200")
  expect_no_match(proxy$log(), sub(".*#", "", console$url), fixed = TRUE)
})

test_that("only its own origin, with the token, gets in", {
  model <- local_model()
  console <- local_pane()
  token <- list(`X-Hal-Token` = sub(".*#", "", console$url))
  status <- function(path, headers, data = NULL) {
    options <- list(
      method = if (is.null(data)) "GET" else "POST",
      headers = as_object(headers),
      data = data
    )
    url <- paste0(sub("#.*", "", console$url), path)
    page$run(
      "return (await page.request.fetch('",
      url,
      "', ",
      json_text(Filter(length, options)),
      ")).status()"
    )
  }
  prompt <- list(type = "prompt", text = "Go", files = list())
  expect_equal(status("changes/0", token), 200)
  expect_equal(status("changes/0", NULL), 401)
  expect_equal(status("command", list(`X-Hal-Token` = "wrong"), prompt), 401)
  expect_equal(status("command", c(token, Origin = "http://127.0.0.1:1"), prompt), 403)
  expect_equal(status("command", c(token, `Sec-Fetch-Site` = "same-site"), prompt), 403)
  expect_equal(status("command", token, replace(prompt, "files", list(list("../a")))), 400)
  expect_equal(status("..%2FDESCRIPTION", NULL), 404)
  expect_length(model$requests(), 0)
  page$open(sub("#.*", "#wrong", console$url))
  page$see("no access to R")
})

test_that("the page says so when R has died, and keeps what it showed", {
  local_model(says("Still here."))
  console <- local_pane()
  page$ask("Hello")
  console$wait()
  console$process$kill()
  page$see("R has ended")
  expect_equal(page$text(".reply"), "Still here.")
  expect_accessible("dead")
})

test_that("closing the pane ends its turn and its port", {
  local_model(runs("system2('true')"))
  console <- local_pane()
  page$ask("Hello")
  page$see("Allow it?")
  console$enter("hal_pane_close()")
  page$see("the pane was closed")
  # The pane may have drawn a prompt of its own, so this waits for the output and not for a prompt.
  console$type("cat('listed', 'hal_pane' %in% getTaskCallbackNames(), '\\n'); hal('Go on')")
  expect_match(console$wait_for("Done\\."), "listed FALSE")
})

for (backend in setdiff(all_backends, "api")) {
  test_that(paste("a turn of the pane runs on", backend), {
    local_backend(backend, runs("x <- 6 * 7"), says("It is set."))
    saveRDS(options("hal.backend", "hal.default_model"), "../options.rds")
    console <- local_pane("options(readRDS('../options.rds'))")
    page$ask("Set x")
    console$wait()
    page$see("It is set.")
    expect_equal(console$value("x"), "42")
  })
}
