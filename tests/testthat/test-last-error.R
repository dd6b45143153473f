# R keeps an error only if it reaches the top level, so these use a real console.

last_prompt <- function(model) utils::tail(prompts(model), 1)

test_that("a question about an error gets its message, call and stack, once and with no values", {
  model <- local_model()
  write_files(a.R = "inner <- function(x, ...) {\n  stop('no column named age')\n}\n")
  console <- local_console()
  console$enter("source('a.R'); outer <- function(id) do.call('inner', list(x = id, `MRN-5` = 1))")
  console$enter("outer(id = 'MRN-0077310')")
  console$enter("hal('Plot the standard error of the mean')")
  expect_equal(last_prompt(model), "Plot the standard error of the mean")
  expect_match(console$enter("hal('why did that fail?')"), "Told the model the last error")
  expect_equal(
    strsplit(last_prompt(model), "\n")[[1]][-(1:2)],
    c(
      "[The last error in the R session]",
      "no column named age",
      "In: inner(., .)",
      "The user ran: outer(.)",
      "Calls: outer -> inner",
      "At: a.R:2"
    )
  )
  console$enter("hal('And why is that an error?')")
  expect_equal(last_prompt(model), "And why is that an error?")
  console$enter("do.call(outer, list(paste0('MRN-', 1:1000)))")
  console$enter("hal('Why?')")
  expect_match(last_prompt(model), "no column named age\nIn: inner")
  expect_no_match(sent(model), "MRN-")
})

test_that("an rlang error comes with its cause, and a later base error replaces it", {
  model <- local_model()
  console <- local_console()
  console$enter("dplyr::mutate(mtcars, z = log(nope))")
  console$enter("hal('What went wrong?')")
  expect_match(last_prompt(model), "In argument: `z = log\\(nope\\)`.*object 'nope' not found")
  expect_match(last_prompt(model), "dplyr::mutate(mtcars, z = log(nope))", fixed = TRUE)
  expect_no_match(last_prompt(model), "\033")
  console$enter("letters + 1")
  console$enter("hal('Fix that')")
  expect_match(
    last_prompt(model),
    "\\]\nnon-numeric argument to binary operator\nIn: letters \\+ \\.$"
  )
})

test_that("errors that were caught since, the model's too, do not pass for the last one", {
  model <- local_model(runs("try(stop('by the model'))"), says("Ok"), runs("stop('again')"))
  console <- local_console()
  console$enter("f <- function() stop('mine'); f()")
  console$enter("hal('One'); hal('Two'); hal('Explain the error')")
  expect_match(last_prompt(model), "\\]\nmine\nIn: f\\(\\)")
  console$enter("g <- function() stop('lost'); g()")
  console$enter("tryCatch(stop('caught'), error = class); hal('Explain the error')")
  expect_match(last_prompt(model), "\\]\nIts message is no longer known.\nThe user ran: g\\(\\)")
})

test_that("the stack of an interrupt is not given as the error's", {
  model <- local_model()
  console <- local_console()
  console$enter("f <- function(x) log(x); f('a')")
  console$enter("hal('Why?')")
  expect_match(last_prompt(model), "In: log(x)\nThe user ran: f(.)", fixed = TRUE)
  console$type("{ file.create('begun'); Sys.sleep(600) }")
  wait_until(\() file.exists("begun"))
  console$interrupt()
  console$enter("hal('Why?', reset = TRUE)")
  expect_match(last_prompt(model), "mathematical function\nIn: log\\(x\\)$")
})

test_that("share_data and the scanner hold for the last error", {
  model <- local_model()
  write_files(key.txt = paste0(github_token, "\n"))
  console <- local_console()
  console$enter("f <- function(x) stop('bad id ', x); f('MRN-0077310')")
  console$enter("options(hal.share_data = 'schema'); hal('Why did it fail?')")
  expect_match(last_prompt(model), "Its message stays local.\nIn: f(.)", fixed = TRUE)
  console$type("options(hal.share_data = 'review'); hal('Why did it fail?', reset = TRUE)")
  expect_match(console$wait_for("\\[y/N\\] "), "bad id MRN-0077310")
  console$enter("n")
  console$enter("options(hal.share_data = 'all'); f(readLines('key.txt'))")
  console$enter("hal('Why did it fail?')")
  expect_match(last_prompt(model), "bad id [REDACTED", fixed = TRUE)
  expect_no_match(sent(model), paste0("MRN-|", github_token))
})

test_that("with no error so far, nothing is added, and hal has left no handler", {
  model <- local_model()
  console <- local_console()
  console$enter("hal('Why did that fail?')")
  expect_equal(prompts(model), "Why did that fail?")
  expect_match(
    console$enter("length(c(globalCallingHandlers(), getOption('error')))"),
    "[1] 0",
    fixed = TRUE
  )
})

test_that("a prompt is about an error only if it says so", {
  about <- c(
    "why did that fail?",
    "That didn't work",
    "fix it",
    "Debug this",
    "Warum der Fehler?",
    "why"
  )
  other <- c(
    "Add error bars",
    "Fit heart failure on age",
    "Why is the mean so high?",
    "Fix the axis"
  )
  expect_true(all(vapply(about, asks_about_error, NA)))
  expect_false(any(vapply(other, asks_about_error, NA)))
})
