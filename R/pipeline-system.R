#' Add System methods, and handle events
#'
#' `hal_register_system("Slugify", fn)` lets a pipeline call `System.Slugify()`.
#' A System method is your own code, so it does not pass the permission gate.
#' Registering a name again replaces it; the built-in names can't be replaced.
#'
#' | Built in | Does |
#' |---|---|
#' | `Print(x)`, `Log(x)` | Writes `x`, or the flowing value, to standard output or as a message |
#' | `Sleep(duration)` | Waits |
#' | `Fail(message)` | Ends the run with `SYSTEM_ERROR` |
#' | `Value(x)` | Makes `x` the flowing value. The others leave that alone. |
#'
#' `Publish`, `Distribute`, `ResolveIncident`, `TriggerWebhook` and `Notify` are
#' events. hal sends nothing itself: each passes the gate as `external`, and then
#' goes to your handlers in the order that they were added. A handler's error
#' fails the stage. With no handler there is a message.
#'
#' @param name The method's name: letters, digits and `_`.
#' @param fn For a method, `function(call)`, where `call` has `current`,
#'   `positional`, `named`, `data` (a copy of `context.data`) and `signal` (see
#'   [hal_register_provider()]). If it returns `NULL` the flowing value is kept,
#'   and anything else replaces that. `fn = NULL` removes the method.
#'
#'   For a handler, `function(event)`, where `event` has `name`, `positional`,
#'   `named`, `current`, `pipeline` and `run_id`.
#' @returns `hal_register_system()`: `name`, invisibly. `hal_on_system_event()`: a
#'   function that removes the handler, invisibly.
#' @export
#' @examples
#' hal_register_system("Slugify", function(call) gsub("[^a-z0-9]+", "-", tolower(call$current)))
#' remove <- hal_on_system_event(function(event) cat(event$name, "of", event$current, "\n"))
#'
#' text <- "pipeline Post(title: String): title |> System.Slugify() |> System.Publish()"
#' hal_pipelines(text = text)$run("Post", "Spring Survey")
#'
#' remove()
#' hal_register_system("Slugify", NULL)
hal_register_system <- function(name, fn) {
  as_bad_input({
    check_file_name(name)
    check_callable(fn, "call", null = TRUE)
  })
  if (name %in% system_names()) {
    stop_pipeline("BAD_INPUT", sprintf("`System.%s` is built in. Choose another name.", name))
  }
  the$registry$systems[[name]] <- fn
  invisible(name)
}

#' @rdname hal_register_system
#' @export
hal_on_system_event <- function(fn) {
  as_bad_input(check_callable(fn, "event"))
  key <- basename(tempfile("handler-"))
  the$registry$handlers[[key]] <- fn
  invisible(function() {
    the$registry$handlers[[key]] <- NULL
    invisible()
  })
}

builtin_systems <- list(
  Print = function(call) {
    x <- system_argument(call, "x", call$current)
    text <- if (is_string(x)) x else paste(utils::capture.output(print(x)), collapse = "\n")
    cat(message_mask(text), "\n", sep = "")
  },
  Log = function(call) {
    hal_inform(message_mask(value_text(system_argument(call, "x", call$current))))
    NULL
  },
  Sleep = function(call) {
    seconds <- system_argument(call, "duration", NULL)
    if (!is_number(seconds)) {
      stop_pipeline("SYSTEM_ERROR", "It takes a duration, such as `2s`.")
    }
    end <- now() + seconds
    while (now() < end) {
      call$signal$check()
      Sys.sleep(max(0, min(end - now(), poll_milliseconds / 1000)))
    }
  },
  Fail = function(call) {
    stop_pipeline(
      "SYSTEM_ERROR",
      value_text(system_argument(call, "message", "The pipeline gave up."))
    )
  },
  Value = \(call) system_argument(call, "x", call$current)
)

system_argument <- function(call, name, default) {
  given <- c(call$positional, call$named)
  if (length(given) > 1 || !all(names(call$named) == name)) {
    stop_pipeline("SYSTEM_ERROR", sprintf("It takes one argument, `%s`.", name))
  }
  if (length(given)) given[[1]] else default
}

system_find <- function(name) {
  builtin_systems[[name]] %||% the$registry$systems[[name]] %||% package_supply("systems", name)
}

system_prepare <- function(run, name) {
  method <- system_find(name)
  if (is.null(method)) {
    stop_pipeline(
      "SYSTEM_ERROR",
      "There is no such System method.",
      did_you_mean(name, c(system_names(), names(the$registry$systems))),
      " Add one with `hal_register_system()`."
    )
  }
  run$systems[name] <- list(method)
}

system_stage <- function(run, step) {
  arguments <- stage_arguments(step, run)
  call <- list(
    current = run$current,
    positional = arguments$positional,
    named = arguments$named,
    data = run$data,
    signal = signal_new(run, run$deadline)
  )
  record <- call_open(run, "system", step_target(step))
  method <- run$systems[[step$method]]
  value <- in_time(run, run$deadline, "SYSTEM_ERROR", "The method failed.", method(call))
  call_close(record)
  if (is.null(value) && step$method != "Value") run$current else value
}

event_stage <- function(run, step) {
  arguments <- stage_arguments(step, run)
  event <- list(
    name = step$method,
    positional = arguments$positional,
    named = arguments$named,
    current = run$current,
    pipeline = run$name,
    run_id = run$id
  )
  record <- call_open(run, "event", step_target(step), effect = "external")
  run_gate(run, "System", step$method, "external", c(event$positional, event$named))
  handlers <- the$registry$handlers
  if (!length(handlers)) {
    hal_inform(
      step_target(step),
      " in ",
      run$name,
      " has no handler, so nothing was sent. See ?hal_on_system_event."
    )
  }
  for (handler in handlers) {
    in_time(run, run$deadline, "SYSTEM_ERROR", "A handler of the event failed.", handler(event))
  }
  call_close(record)
  run$current
}
