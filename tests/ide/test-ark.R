is_asked <- function(seen) length(seen$asked) > 0

test_that("a turn draws in the plots pane, shows no error output, and can be undone", {
  model <- local_model(runs("x <- 6 * 7; x; plot(1:3)"), says("It is **so**."))
  ark <- local_ark()
  seen <- ark(run = "hal('Go')")
  expect_match(cli::ansi_strip(seen$stdout), "\\[1\\] 42.*Drew a plot.*It is so.*Created x")
  expect_equal(list(seen$stderr, seen$plots), list("", 1))
  expect_length(images(last_body(model)), 1)
  expect_match(ark(run = "hal_undo(); exists('x')")$stdout, "FALSE")
})

test_that("queued lines do not answer a question and still run, and an interrupt stops a call", {
  model <- local_model(
    runs("system('rm keep.txt')"),
    says("Kept."),
    runs("cat('fold', 1, '\\n'); Sys.sleep(600)")
  )
  write_files(keep.txt = "a")
  ark <- local_ark()
  ark(run = "y <- 42\nhal('Go')\ny", is_done = is_asked)
  expect_match(ark(answer = "n")$stdout, "Kept.*\\[1\\] 42")
  expect_true(file.exists("keep.txt"))
  ark(run = "hal('Wait')", is_done = \(seen) grepl("fold 1", seen$stdout))
  ark(interrupt = TRUE)
  ark(run = "hal('Next')")
  expect_match(results(model)[[2]], "interrupted")
})

test_that("a question about the last error gets that error, and not the one before", {
  model <- local_model()
  ark <- local_ark()
  errors <- c(
    "f <- function(x) log(x); f('a')" = "non-numeric argument.*f\\(",
    "missing_object" = "missing_object' not found",
    "g <- function() rlang::abort(c('No rows.', i = 'Add some.')); g()" = "No rows.*Add some",
    "stop('plain')" = "plain"
  )
  for (code in names(errors)) {
    ark(run = code)
    ark(run = "hal('why did that fail?', reset = TRUE)")
    expect_match(prompts(model), errors[[code]])
  }
})

test_that("an add-in waits for its dialog, and unsaved changes are left alone", {
  model <- local_model(says("It sets a."), uses("edit", path = "a.R", old_str = "1", new_str = "2"))
  write_files(a.R = "a <- 1\n")
  ark <- local_ark()
  at <- \(column) list(line = 0, character = column)
  document <- list(
    path = normalizePath("a.R"),
    eol = "\n",
    is_closed = FALSE,
    is_dirty = TRUE,
    is_untitled = FALSE,
    language_id = "r",
    line_count = 1,
    version = 2
  )
  selection <- list(active = at(6), start = at(0), end = at(6), text = "a <- 1")
  editor <- list(
    document = document,
    contents = list("a <- 1 # typed"),
    selection = selection,
    selections = list(selection)
  )
  seen <- ark(run = "hal:::addin_ask()", editor = editor, prompt = "Why?")
  dialog <- Find(\(call) call$method == "show_prompt", seen$calls)
  expect_gt(dialog$params$timeout, 3600)
  expect_match(prompts(model), "^Why\\?.*a.R, line 1:\n```\na <- 1")
  ark(run = "hal('Edit')")
  expect_match(results(model), "unsaved")
})

test_that("a served call can be asked about and stopped", {
  local_model()
  ark <- local_ark()
  client <- start_sdk_client(served_url(ark(run = "hal_mcp_serve()")$stdout))
  withr::defer(client$process$kill())
  run <- \(code) client$send(name = "eval_r", arguments = list(code = code))
  run("cat('fold', 1, '\\n'); Sys.sleep(600); x <- 1")
  ark(is_done = \(seen) grepl("fold 1", seen$stdout))
  ark(interrupt = TRUE, is_done = \(seen) TRUE)
  expect_true(client$receive()$isError)
  expect_match(ark(run = "exists('x')")$stdout, "FALSE")
  run("system('touch made')")
  ark(is_done = \(seen) grepl("can't ask while R is idle", seen$stdout))
  expect_match(client$receive()$content[[1]]$text, "Permission denied")
  ark(run = "hal_mcp_serve(block = TRUE)", is_done = \(seen) grepl("Serving", seen$stdout))
  run("system('touch made')")
  ark(is_done = is_asked)
  ark(answer = "yes", is_done = \(seen) TRUE)
  expect_false(isTRUE(client$receive()$isError))
  expect_true(file.exists("made"))
})
