# The messages that users read most. Each is a snapshot, so that a change of wording is seen.

# Hides what differs from run to run.
steady <- function(lines) {
  lines <- gsub("127.0.0.1:[0-9]+", "127.0.0.1:PORT", lines)
  lines <- gsub("^\\[[0-9.]+ s", "[TIME", lines)
  gsub("[0-9,]+ (tokens in|cached|out)\\b", "N \\1", lines)
}

test_that("the permission question shows the call, the reason and the choices", {
  local_model(
    runs("x <- 1"),
    uses("create", path = "notes.txt", file_text = "one\n"),
    says("I changed nothing.")
  )
  options(hal.permission_policy = "ask", hal.session_quiet = TRUE, hal.init_quiet = TRUE)
  local_user("n", "n use another name")
  expect_snapshot(hal("Go"))
})

test_that("with nobody to ask, the notice says how to allow the call", {
  local_model(runs("x <- 1"))
  options(hal.permission_policy = "ask", hal.session_quiet = TRUE, hal.init_quiet = TRUE)
  expect_snapshot(hal("Go"))
})

test_that("a turn says where it goes, what it changed and what it used", {
  local_model(runs("x <- 2; y <- 3; rm(z)"), uses("create", path = "a.txt", file_text = "a\n"))
  x <- z <- 1
  expect_snapshot(hal("Go"), transform = steady)
})

test_that("undo and redo say what they restored and what they left alone", {
  local_model(runs("x <- 2; y <- 3"), uses("create", path = "a.txt", file_text = "a\n"))
  x <- 1
  ask()
  expect_snapshot({
    hal_undo()
    hal_undo()
    hal_redo()
    hal_redo()
    y <- 4
    hal_undo()
    hal_undo(force = TRUE)
  })
})

test_that("each common fault of the set-up names the next step", {
  local_session()
  keys <- unlist(lapply(builtin_adapters, `[[`, "env_keys"))
  withr::local_envvar(rep_named(c(keys, "COPILOT_CLI_PATH", "CLAUDE_CLI_PATH"), NA))
  options(hal.backend = "copilot")
  expect_snapshot(error = TRUE, {
    hal("Go")
    hal("Go", model = "openai/some-model")
    hal("Go", model = "nowhere/some-model")
    hal_configure(backend = "other")
  })
})

test_that("a key or a model that the server refuses names the next step", {
  local_model(fails(401, "Incorrect API key."), fails(404, "No such model."))
  options(hal.init_quiet = TRUE)
  expect_snapshot(error = TRUE, transform = steady, {
    hal("Go")
    hal("Go")
  })
})
