# Defines tasks and runs them. It is the same for a real model and for the scripted one.

# `setup`, `solution` and `mistake` are code for the session. `check` is code that is TRUE if the
# session is as it should be; it can use `checks`, and `drew`.
tasks_read <- function(folder) {
  tasks <- list()
  task <- function(name, prompt, setup, solution, mistake, check) {
    tasks[[name]] <<- as.list(match.call())[-1]
  }
  lapply(Sys.glob(file.path(folder, "tasks-*.R")), sys.source, envir = environment())
  tasks
}

# An environment of their own takes these to the task's R together.
checks <- local(envir = new.env(parent = baseenv()), {
  same <- function(actual, expected) {
    isTRUE(all.equal(as.vector(actual), expected, tolerance = 1e-5))
  }

  # In any order of rows, with any other columns, and with factors taken as text.
  same_rows <- function(actual, expected) {
    plain <- function(table) {
      columns <- lapply(as.data.frame(table)[names(expected)], as.vector)
      lapply(columns, `[`, do.call(order, unname(columns)))
    }
    is.data.frame(actual) && same(plain(actual), plain(expected))
  }

  sourced <- function(path) {
    env <- new.env(parent = parent.env(globalenv()))
    sys.source(path, env)
    env
  }

  as.list(environment())
})

# Uses the global environment and the working directory.
task_try <- function(task, checks) {
  options(hal.undo_days = 0)
  set.seed(1)
  eval(task$setup, globalenv())
  grDevices::pdf(NULL)
  grDevices::dev.control("enable")
  turn <- bquote(hal::hal(.(task$prompt), use_env = TRUE))
  failure <- rlang::catch_cnd(eval(turn, globalenv()), "error")
  checks$drew <- length(grDevices::recordPlot()[[1]]) > 0
  usage <- hal::hal_usage(tiers = character())
  data.frame(
    passed = isTRUE(try(eval(task$check, checks, globalenv()), silent = TRUE)),
    steps = sum(hal::hal_history(format = "data.frame")$n_tool_calls),
    tokens_in = sum(usage$input_tokens),
    tokens_out = sum(usage$output_tokens),
    error = if (is.null(failure)) "" else class(failure)[[1]]
  )
}

# In a new R and an empty project. What the console showed goes to `log`.
task_run <- function(task, log = tempfile(), seconds = 600) {
  project <- withr::local_tempdir()
  file.create(file.path(project, "task.Rproj"))
  tryCatch(
    callr::r(
      task_try,
      list(task, checks),
      user_profile = TRUE,
      wd = project,
      stdout = log,
      stderr = "2>&1",
      timeout = seconds
    ),
    callr_timeout_error = \(error) {
      data.frame(passed = FALSE, steps = NA, tokens_in = NA, tokens_out = NA, error = "out of time")
    }
  )
}

tasks_report <- function(folder, pattern) {
  tasks <- tasks_read(folder)
  logs <- ".tools/tasks"
  dir.create(logs, showWarnings = FALSE)
  row <- \(...) cat("|", paste(c(...), collapse = " | "), "|\n")
  row("Task", "Passed", "Steps", "Tokens in", "Tokens out", "Error")
  row(rep("---", 6))
  results <- lapply(tasks[grepl(pattern, names(tasks))], function(task) {
    result <- task_run(task, file.path(normalizePath(logs), paste0(task$name, ".log")))
    row(task$name, if (result$passed) "yes" else "no", unlist(result[-1]))
    result
  })
  totals <- colSums(do.call(rbind, results)[1:4], na.rm = TRUE)
  row("**All**", paste(totals[[1]], "of", length(results)), sprintf("%.0f", totals[-1]), "")
  cat("\nWhat each task showed is in ", logs, ".\n", sep = "")
}
