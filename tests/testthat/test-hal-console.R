# Runs the loop in the caller's frame for a user who types these lines, and returns what it showed.
typed <- function(..., .env = parent.frame()) {
  lines <- c(..., "/exit")
  read <- 0
  read_next <- \(...) lines[[read <<- read + 1]]
  rlang::local_interactive()
  local_mocked_bindings(read_request = read_next, read_answer = read_next, read_line = read_next)
  seen <- shown(eval(quote(hal_console()), .env))
  paste(c(seen$output, seen$notes), collapse = "\n")
}

test_that("lines are turns of hal()'s conversation, in the caller's frame", {
  model <- local_model(says("First"), runs("x <- 1"))
  ask("Before")
  typed(
    "Say \"it's\" \\",
    "  twice",
    "Run:\\",
    "```r",
    "  a \\",
    "```",
    "/tmp/a.csv has what?",
    "\"\"\"One\"\"\""
  )
  expect_equal(
    prompts(model),
    c("Before", "Say \"it's\"\n  twice", "Run:\n```r\n  a \\\n```", "/tmp/a.csv has what?", "One")
  )
  expect_equal(x, 1)
})

test_that("the commands do what their functions do, and send nothing", {
  model <- local_model(runs("x <- 1"))
  expect_match(typed("Set x", "/changes"), "object +x +created")
  expect_match(typed("/undo"), "Undid the changes to x")
  expect_false(exists("x", inherits = FALSE))
  expect_match(typed("/redo", "/usage"), "openai/scripted +1.*Redid")
  expect_match(typed("/help"), "/undo.*/changes.*/model.*/usage.*/compact.*/help")
  expect_match(typed("/model", "/model openai/other"), "Using openai/scripted.*Using openai/other")
  expect_length(model$requests(), 2)
  typed("/reset", "/model openai/other", "Go")
  expect_equal(list(last_body(model)$model, prompts(model)), list("other", "Go"))
})

test_that("mistakes, failures and warnings are shown at once, and the loop goes on", {
  model <- local_model(list(status = 404), says("Cut", finish = "length"))
  seen <- typed("/nope", "/usage now", "/undo many", "/model nobody/x", "One", "", "Two", "Three")
  for (text in c(
    "no command /nope",
    "takes nothing",
    "whole number",
    "No adapter",
    "scripted failure",
    "Warning: The reply is incomplete"
  )) {
    expect_match(seen, text)
  }
  expect_equal(prompts(model), c("Two", "Three"))
  expect_equal(last_body(model)$model, "scripted")
})

test_that("a line that starts with ! is the user's own R code, and is not sent", {
  model <- local_model()
  expect_match(
    typed("!x <- c(6,", "7)", "!prod(x)", "!stop('mine')", "!1 +* 2", "Go"),
    "42.*mine.*unexpected"
  )
  expect_equal(x, c(6, 7))
  expect_no_match(sent(model), "prod|mine")
})

test_that("@file attaches a file, and other words with @ are left alone", {
  model <- local_model()
  write_files(a.R = "first <- 1", `my notes.txt` = "second note")
  seen <- typed("Read @missing.R", "Compare @a.R, @\"my notes.txt\" and @param of me@lab.test.")
  expect_match(seen, "missing.R")
  expect_length(model$requests(), 1)
  expect_match(sent(model), "first <- 1.*second note")
})

test_that("/plan turns plan mode on and off in the same conversation", {
  model <- local_model(says("Hello."), uses("create", path = "a.txt", file_text = "a"))
  typed("Hi", "/plan Make a file")
  expect_false(file.exists("a.txt"))
  expect_match(typed("/plan"), "off")
  expect_equal(the$session$mode, "agent")
  expect_match(prompts(model)[[1]], "Hi")
})

test_that("the loop needs somebody to type", {
  expect_error(hal_console(), "interactive", class = "hal_error_not_interactive")
})

test_that("/compact shortens the conversation", {
  model <- local_model(says(strrep("Long. ", 2000)), says(strrep("Longer. ", 2000)), says("Gist."))
  typed("One", "Two", "/compact", "Three")
  expect_match(paste(unlist(last_body(model)), collapse = " "), "Gist.")
  expect_no_match(paste(unlist(last_body(model)), collapse = " "), "Long. Long.")
})
