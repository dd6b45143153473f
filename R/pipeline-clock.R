# Deadlines and cancellation. A deadline is `at`, with the `seconds` that `what` was given.

default_tool_seconds <- 120
no_deadline <- list(at = Inf)

# R's own limit comes a little later, so that code which checks its signal stops by itself.
limit_grace_seconds <- 0.05

clock_now <- function() {
  now() - the$clock$paused
}

deadline_within <- function(outer, seconds, what) {
  at <- clock_now() + (seconds %||% Inf)
  if (at < outer$at) list(at = at, seconds = seconds, what = what) else outer
}

deadline_check <- function(run, deadline) {
  if (run_is_cancelled(run)) {
    stop_pipeline("CANCELLED", "The run was cancelled.")
  }
  if (clock_now() >= deadline$at) {
    stop_pipeline(
      "TIMEOUT",
      sprintf(
        "%s took over %s s. Its `@timeout` sets that limit.",
        deadline$what,
        format(deadline$seconds)
      )
    )
  }
}

run_is_cancelled <- function(run) {
  !is.null(run) && (run$cancelled || run_is_cancelled(run$outer))
}

signal_new <- function(run, deadline) {
  force(run)
  force(deadline)
  list(
    cancelled = \() run_is_cancelled(run) || clock_now() >= deadline$at,
    remaining = \() max(0, deadline$at - clock_now()),
    check = \() invisible(deadline_check(run, deadline)),
    cancel = \() invisible(run$cancelled <- TRUE)
  )
}

clock_set <- function(deadline) {
  # R's limit can't be read, so one that the user set is left alone where hal has none.
  if (is.finite(deadline$at) || is.finite(the$clock$deadline$at)) {
    setTimeLimit(
      elapsed = max(0, deadline$at - clock_now()) + limit_grace_seconds,
      transient = TRUE
    )
  }
  the$clock$deadline <- deadline
}

# The value of the user's code, if it comes in time. Its errors get this `code`.
in_time <- function(run, deadline, code, detail, value) {
  outer <- the$clock$deadline
  on.exit(clock_set(outer))
  result <- tryCatch(
    {
      clock_set(deadline)
      result <- list(value)
      clock_set(outer)
      result
    },
    error = identity
  )
  clock_set(outer)
  deadline_check(run, deadline)
  if (inherits(result, "error")) {
    stop(as_pipeline_error(result, code, detail))
  }
  result[[1]]
}

# Evaluates `answer`, such as a question to the user, without counting its time against any
# deadline.
with_clock_paused <- function(answer) {
  outer <- the$clock$deadline
  clock_set(no_deadline)
  start <- clock_now()
  on.exit({
    the$clock$paused <- now() - start
    clock_set(outer)
  })
  answer
}
