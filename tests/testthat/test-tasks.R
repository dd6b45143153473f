# The checks of bench/tasks, through its own harness.

source(source_path("bench/tasks/harness.R"), local = TRUE)
tasks <- tasks_read(source_path("bench/tasks"))

attempt <- function(task, ..., backend = "api") {
  local_backend(backend, ...)
  withr::local_envvar(HAL_MODEL = if (backend == "api") "openai/scripted" else NA)
  task_run(task)
}

doing <- function(code) runs(paste(deparse(code), collapse = "\n"))

for (task in tasks) {
  test_that(sprintf("task %s passes when solved, and fails when not", task$name), {
    outcomes <- rbind(
      attempt(task, doing(task$solution)),
      attempt(task, doing(task$mistake)),
      attempt(task)
    )
    expect_equal(
      outcomes[c("passed", "steps", "error")],
      data.frame(passed = c(TRUE, FALSE, FALSE), steps = c(1, 1, 0), error = "")
    )
  })
}

test_that("a task counts steps and tokens through a CLI too", {
  outcome <- attempt(tasks$mean, runs("parcels"), doing(tasks$mean$solution), backend = "claude")
  expect_equal(outcome[c("passed", "steps")], data.frame(passed = TRUE, steps = 2))
  expect_gt(outcome$tokens_in, 0)
})

test_that("a model that fails or hangs fails its task, and the run goes on", {
  expect_match(attempt(tasks$mean, fails(400, "No."))$error, "^hal_error")
  local_model(says("Wait", then = "hang"))
  withr::local_envvar(HAL_MODEL = "openai/scripted")
  expect_equal(task_run(tasks$mean, seconds = 1)$error, "out of time")
})
