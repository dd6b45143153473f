test_that("undo asks before it goes past the last turn, and says what stays", {
  local_model(runs("fit <- 1"), says("Ok"), runs("library(splines)"))
  withr::defer(detach("package:splines"))
  ask("Fit a model")
  ask("Set a theme")
  asked <- local_user("n", "y")
  expect_snapshot(hal_undo())
  expect_equal(fit, 1)
  hush(hal_undo())
  expect_equal(asked(), 2)
  expect_false(exists("fit", inherits = FALSE))
})

test_that("undoing the last turn, and then the one before it, asks nothing", {
  local_model(runs("a <- 1"), says("Ok"), runs("b <- 1"))
  ask()
  ask()
  asked <- local_user()
  expect_equal(c(hush(hal_undo())$name, hush(hal_undo())$name), c("b", "a"))
  expect_equal(asked(), 0)
})

test_that("undo names the prompt and asks before it takes back another session's turn", {
  local_model(uses("create", path = "a.R", file_text = "new"))
  in_new_r(hal(!!paste("Write a.R with", github_token)))
  local_user("", "y")
  expect_match(
    notes_of(hal_undo()),
    'another R session, on .* \\("Write a.R with \\[REDACTED\\]"\\) created a.R.\nNothing was undone'
  )
  expect_true(file.exists("a.R"))
  hush(hal_undo())
  expect_false(file.exists("a.R"))
})

test_that("what an undo replaced can be brought back after later turns, and after a restart", {
  local_model(runs("x <- 1; writeLines('rows', 'results.csv')"), says("Ok"), runs("y <- 2"))
  ask("Compute")
  writeLines("mine", "results.csv")
  hush(hal_undo(force = TRUE))
  ask("Go on")
  listed <- hal_checkpoints()
  expect_s3_class(listed$time, "POSIXct")
  expect_equal(
    listed[-1],
    data.frame(
      prompt = c("Compute", "Go on"),
      changes = c("created x, results.csv", "created y"),
      undone = c(TRUE, FALSE)
    )
  )
  expect_equal(in_new_r(hal_checkpoints()[c("prompt", "undone")]), listed[1, c(2, 4)])
  hush(hal_redo())
  expect_equal(list(x, y, readLines("results.csv")), list(1, 2, "mine"))

  hush(hal_undo())
  in_new_r(hal_redo())
  expect_equal(readLines("results.csv"), "mine")
})

test_that("a redo leaves what a later turn changed, unless it is forced", {
  local_model(runs("x <- 1"), says("Ok"), runs("x <- 2"))
  ask()
  hush(hal_undo())
  ask()
  expect_equal(hush(hal_redo())$result, "changed since")
  expect_equal(x, 2)
  hush(hal_redo(force = TRUE))
  expect_equal(x, 1)
  hush(hal_undo(2))
  expect_false(exists("x", inherits = FALSE))
})

test_that("what has been undone counts against undo_limit", {
  local_model(runs("x <- runif(1e5)"), says("Ok"), runs("y <- 1"))
  options(hal.undo_limit = 5e5)
  ask()
  hush(hal_undo())
  ask()
  expect_equal(hal_checkpoints()$changes, "created y")
})
