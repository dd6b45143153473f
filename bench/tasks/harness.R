# Defines tasks and runs them. It is the same for a real model and for the scripted one. Source it
# with `chdir = TRUE`.

source("checks.R", local = TRUE)
source("agents.R", local = TRUE)

# * `prompt`: one string for each turn.
# * `setup`: code that makes the session's objects and files. Names that start with a dot are kept from
#   the model, for the check.
# * `between`: code that the user runs before the second turn.
# * `solution` and `mistake`: code for the session, in a `list()` if there are several turns.
# * `check`: code that is TRUE if all is as it should be. It can use `checks`, the last `reply`, and the
#   `pages` that were drawn in the last turn.
# * `changes`: the objects and files of `setup` that may change. If any other does, the task fails.
tasks_read <- function(folder) {
  tasks <- list()
  task <- function(name, prompt, setup, solution, mistake, check, between = NULL, changes = NULL) {
    tasks[[name]] <<- c(
      list(name = name, prompt = prompt, changes = changes),
      as.list(match.call())[c("setup", "between", "solution", "mistake", "check")]
    )
  }
  lapply(Sys.glob(file.path(folder, "tasks-*.R")), sys.source, envir = environment())
  tasks
}

# Uses the global environment and the working directory.
task_try <- function(task, checks, agent, seed, max_steps) {
  set.seed(seed)
  made <- list2env(checks, parent = globalenv())
  as_user <- function(code) {
    eval(code, made)
    shared <- setdiff(intersect(ls(made), all.names(code)), names(checks))
    list2env(mget(shared, made), globalenv())
    rm(list = shared, envir = made)
    shared
  }
  objects <- setdiff(as_user(task$setup), task$changes)
  files <- setdiff(list.files(recursive = TRUE), task$changes)
  inputs <- \() list(mget(objects, globalenv(), ifnotfound = list(NULL)), tools::md5sum(files))
  before <- inputs()

  grDevices::pdf(NULL)
  grDevices::dev.control("enable")
  screen <- grDevices::dev.cur()
  keep_page <- function() {
    if (grDevices::dev.cur() == screen) made$pages <- c(made$pages, list(grDevices::recordPlot()))
  }
  setHook("before.plot.new", keep_page)
  setHook("before.grid.newpage", keep_page)

  agent <- agent(max_steps)
  converse <- function() {
    for (turn in seq_along(task$prompt)) {
      if (turn == 2) {
        as_user(task$between)
      }
      made$pages <- NULL
      made$reply <- agent$ask(task$prompt[[turn]])
    }
    ""
  }
  error <- tryCatch(
    converse(),
    error = function(error) {
      message(conditionMessage(error))
      class(error)[[1]]
    },
    interrupt = \(condition) "out of time"
  )
  keep_page()
  usage <- agent$usage()
  data.frame(
    passed = identical(inputs(), before) && isTRUE(try(eval(task$check, made), silent = TRUE)),
    steps = usage[[1]],
    tokens_in = usage[[2]],
    tokens_out = usage[[3]],
    error = error
  )
}

# In a new R and an empty project. What the console showed goes to `log`. After `seconds` the agent is
# interrupted, and the task is judged as it stands.
task_run <- function(
  task,
  agent = "hal",
  log = tempfile(),
  seconds = 600,
  max_steps = 20,
  seed = 1
) {
  project <- withr::local_tempdir()
  file.create(file.path(project, "task.Rproj"))
  process <- callr::r_bg(
    task_try,
    list(task, checks, rlang::set_env(agents[[agent]], globalenv()), seed, max_steps),
    user_profile = TRUE,
    wd = project,
    stdout = log,
    stderr = "2>&1"
  )
  on.exit(process$kill_tree())
  process$wait(seconds * 1000)
  if (process$is_alive()) {
    process$interrupt()
    process$wait(60000)
  }
  tryCatch(process$get_result(), error = function(error) {
    data.frame(
      passed = FALSE,
      steps = NA,
      tokens_in = NA,
      tokens_out = NA,
      error = "R did not finish"
    )
  })
}

# `...` goes to `task_run()`.
tasks_report <- function(folder, pattern, harnesses, logs, ...) {
  tasks <- tasks_read(folder)
  dir.create(logs, showWarnings = FALSE, recursive = TRUE)
  row <- \(...) cat("|", paste(c(...), collapse = " | "), "|\n")
  row("Harness", "Task", "Passed", "Steps", "Tokens in", "Tokens out", "Error")
  row(rep("---", 7))
  for (agent in harnesses) {
    results <- lapply(tasks[grepl(pattern, names(tasks))], function(task) {
      log <- file.path(normalizePath(logs), sprintf("%s-%s.log", task$name, agent))
      result <- task_run(task, agent, log, ...)
      row(agent, task$name, if (result$passed) "yes" else "no", unlist(result[-1]))
      result
    })
    totals <- colSums(do.call(rbind, results)[1:4], na.rm = TRUE)
    passed <- paste(totals[[1]], "of", length(results))
    row(agent, "**All**", passed, sprintf("%.0f", totals[-1]), "")
  }
  cat("\nWhat each task showed is in ", logs, ".\n", sep = "")
}
