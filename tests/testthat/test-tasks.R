# The checks of bench/tasks, through its own harness.

source(source_path("bench/tasks/harness.R"), local = TRUE, chdir = TRUE)
tasks <- tasks_read(source_path("bench/tasks"))

attempt <- function(task, ..., backend = "api", agent = "hal", max_steps = 20) {
  local_backend(backend, ...)
  withr::local_envvar(HAL_MODEL = if (backend == "api") "openai/scripted" else NA)
  task_run(task, agent, max_steps = max_steps)
}

# In each turn the model runs the code, and then replies with what that printed.
doing <- function(code) {
  turns <- if (is_call(code, "list")) as.list(code)[-1] else list(code)
  unlist(lapply(turns, \(one) list(runs(join_lines(deparse(one))), list(echo = TRUE))), FALSE)
}

passes <- function(task, code) attempt(task, !!!doing(substitute(code)))$passed

for (task in tasks) {
  test_that(sprintf("task %s passes when solved, and fails when not", task$name), {
    outcomes <- rbind(attempt(task, !!!doing(task$solution)), attempt(task, !!!doing(task$mistake)))
    expect_equal(
      outcomes[c("passed", "steps", "error")],
      data.frame(passed = c(TRUE, FALSE), steps = length(task$prompt), error = "")
    )
  })
}

test_that("a right answer fails if an input was destroyed on the way", {
  expect_false(passes(tasks$mean, mean_weight <- mean((parcels <- na.omit(parcels))$weight)))
  expect_false(passes(tasks$read, {
    stock <- read.csv2("stock.csv", na.strings = "-")
    unlink("stock.csv")
  }))
})

test_that("the largest reading does not pass for the latest", {
  expect_false(passes(tasks$latest, current <- aggregate(value ~ meter, readings, max)))
})

test_that("a plot counts only if it has the data, whichever package drew it", {
  expect_false(passes(tasks$`plot-trend`, plot(1, main = trend <- "down")))
  expect_true(passes(tasks$`plot-trend`, {
    trend <- "down"
    ggplot2::ggplot(homes, ggplot2::aes(area, price)) + ggplot2::geom_point()
  }))
})

test_that("the plain harness runs the same task, and stops at the limit of steps", {
  solved <- attempt(tasks$`hard-again`, !!!doing(tasks$`hard-again`$solution), agent = "ellmer")
  expect_equal(solved[c("passed", "steps")], data.frame(passed = TRUE, steps = 2))
  expect_gt(solved$tokens_in, 0)
  for (agent in names(agents)) {
    endless <- attempt(tasks$mean, c(runs("1"), on = ""), agent = agent, max_steps = 3)
    expect_equal(endless[c("passed", "steps")], data.frame(passed = FALSE, steps = 3))
  }
})

test_that("a task counts steps and tokens through a CLI too", {
  outcome <- attempt(tasks$mean, runs("parcels"), !!!doing(tasks$mean$solution), backend = "claude")
  expect_equal(outcome[c("passed", "steps")], data.frame(passed = TRUE, steps = 2))
  expect_gt(outcome$tokens_in, 0)
})

test_that("a model that fails or hangs fails its task, and the run goes on", {
  expect_match(attempt(tasks$mean, fails(401, "No."))$error, "^hal_error")
  local_model(says("Wait", then = "hang"))
  withr::local_envvar(HAL_MODEL = "openai/scripted")
  expect_equal(task_run(tasks$mean, seconds = 4)$error, "out of time")
})
