# A run of a pipeline, from its arguments to its record.

max_run_depth <- 8

call_columns <- list(
  stage = NA_integer_,
  kind = "",
  target = "",
  via = "",
  effect = NA_character_,
  outcome = "",
  seconds = 0,
  input_tokens = NA_real_,
  output_tokens = NA_real_,
  cost = NA_real_
)

run_new <- function(source) {
  new_environment(list(
    id = basename(tempfile("run-")),
    source = source,
    outer = the$run,
    # In the command line, a function that reports each stage.
    progress = the$run$progress,
    depth = (the$run$depth %||% 0) + 1,
    deadline = the$clock$deadline,
    # If a model's code started this run, its calls are judged as the model's and not the user's.
    written = !is_model_calling(),
    # A value or an error replaces this status. Any other exit, such as Ctrl-C, leaves it.
    status = "cancelled",
    cancelled = FALSE,
    data = as_object(NULL),
    tools = list(),
    calls = list()
  ))
}

# Does `work` as this run: errors get their place, and what it started is stopped.
with_run <- function(run, work) {
  inherited <- run$deadline
  on.exit(suspendInterrupts({
    the$run <- run$outer
    calls_close(run, run$status)
    for (tool in run$tools) {
      if (!is.null(tool$close)) tool$close()
    }
    clock_set(inherited)
  }))
  the$run <- run
  clock_set(no_deadline)
  tryCatch(
    {
      if (run$depth > max_run_depth) {
        stop_limit("Runs are nested over %d deep. Does a pipeline run itself?", max_run_depth)
      }
      run$program <- valid_program(run$source)
      run$settings <- with_code("BAD_INPUT", settings_read(NULL))
      force(work)
      run$status <- "ok"
      work
    },
    error = \(error) run_fail(run, error)
  )
}

run_fail <- function(run, error) {
  error <- as_pipeline_error(error, "TOOL_ERROR", "The stage failed.")
  run$status <- switch(error$code, TIMEOUT = "timeout", CANCELLED = "cancelled", "error")
  if (error$code %in% c("PERMISSION_DENIED", "APPROVAL_NEEDED") && length(run$calls)) {
    call_close(run$calls[[length(run$calls)]], "denied")
  }
  # An error in the file's text, or from a nested run, already says where it happened.
  if (!is.null(error[["line"]])) {
    stop(error)
  }
  at <- run$at
  place <- list(
    file = run$source$file,
    line = at$line,
    column = at$column,
    pipeline = run$name,
    stage = run$stage,
    target = if (!is.null(at$callee)) step_target(at)
  )
  stop(pipeline_error(error$code, error$detail, error$parent, place))
}

step_target <- function(step) {
  paste0(step$callee, ".", step$method)
}

pipeline_run <- function(run, arguments, timeout, services, allow) {
  with_run(run, {
    run_options(run, timeout, services, allow)
    run_bind(run, arguments)
    stages <- run$steps$stages
    for (stage in seq_along(stages)) {
      run$stage <- stage
      step_prepare(run, run$at <- stages[[stage]])
    }
    run$stage <- NULL
    run$at <- run$steps[c("line", "column")]
    run$deadline <- deadline_within(run$deadline, timeout %||% run$steps$timeout, "The pipeline")
    opening <- run$steps$opening
    run$current <- if (!is.null(opening)) {
      flow_value(opening, run)
    } else if (length(run$input)) {
      run$input[[1]]
    }
    for (stage in seq_along(stages)) {
      run$stage <- stage
      step_run(run, run$at <- stages[[stage]])
    }
    run$current
  })
}

run_options <- function(run, timeout, services, allow) {
  replaces <- \(x) {
    is.list(x) && is_all_named(x) && all(names(x) %in% service_names, vapply(x, is.function, NA))
  }
  as_bad_input({
    checker(\(x) is_number(x) && x > 0, "a number of seconds above 0")(timeout, TRUE, ".timeout")
    checker(replaces, paste("a list of functions, named from", toString(service_names)))(
      services,
      TRUE,
      ".services"
    )
    check_names(allow, TRUE, ".allow")
  })
  run$services <- services
  run$allow <- if (run$written) allow
}

run_bind <- function(run, arguments) {
  keys <- names_of(arguments)
  first <- c(which(keys == ""), which(keys == "name"))[1]
  run$steps <- pipeline_steps(run$program, if (!is.na(first)) arguments[[first]])
  run$name <- arguments[[first]]
  run$at <- run$steps[c("line", "column")]
  arguments <- arguments[-first]
  keys <- keys[-first]
  parameters <- run$steps$parameters
  named <- keys[keys != ""]
  free <- setdiff(parameters, named)
  unknown <- setdiff(named, parameters)
  given <- sum(keys == "")
  problem <- if (length(unknown)) {
    paste0("There is no parameter `", unknown[[1]], "`.", did_you_mean(unknown[[1]], parameters))
  } else if (anyDuplicated(named)) {
    sprintf("`%s` is given twice.", named[[anyDuplicated(named)]])
  } else if (given > length(free)) {
    "There are too many arguments."
  } else if (given < length(free)) {
    sprintf("`%s` is missing.", free[[given + 1]])
  }
  if (!is.null(problem)) {
    stop_pipeline(
      "BAD_INPUT",
      problem,
      sprintf(" The pipeline is %s(%s).", run$name, toString(parameters))
    )
  }
  keys[keys == ""] <- free
  run$data <- run$input <- set_names(arguments, keys)[parameters]
}

# Finds what the stage needs, so that anything missing is reported before the run has had side
# effects.
step_prepare <- function(run, step) {
  switch(
    step$kind,
    tool = tool_prepare(run, step$callee, step$method),
    system = system_prepare(run, step$method),
    model = agent_prepare(run, step)
  )
}

step_run <- function(run, step) {
  deadline_check(run, run$deadline)
  if (!is.null(run$progress)) {
    run$progress(run, step)
  }
  value <- switch(
    step$kind,
    tool = tool_stage(run, step, step$callee, run$deadline),
    system = system_stage(run, step),
    event = event_stage(run, step),
    model = agent_stage(run, step)
  )
  run$current <- value
  results <- run$data[[step$callee]] %||% list()
  results[step$method] <- list(value)
  run$data[[step$callee]] <- results
  run$data[step$binding] <- list(value)
}

call_open <- function(run, kind, target, via = "direct", effect = NULL) {
  call <- new.env(parent = emptyenv())
  call$stage <- run$stage
  call$kind <- kind
  call$target <- target
  call$via <- via
  call$effect <- effect
  call$started <- clock_now()
  run$calls[[length(run$calls) + 1]] <- call
  call
}

call_close <- function(call, outcome = "ok") {
  if (is.null(call$outcome)) {
    call$outcome <- outcome
    call$seconds <- max(0, clock_now() - call$started)
  }
}

calls_close <- function(run, outcome) {
  for (call in run$calls) {
    call_close(call, outcome)
  }
}

run_record <- function(run) {
  calls <- records_table(run$calls, call_columns)
  list(
    run_id = run$id,
    status = run$status,
    value = env_mask(run$current),
    data = env_mask(run$data),
    cost = sum(calls$cost[calls$kind == "model"]),
    calls = calls
  )
}
