# Runs a model's code, or a user's function for it, in the live session.

stopped_line <- "The code was stopped at that point."

run_code <- function(turn, inspection) {
  progress <- new.env(parent = emptyenv())
  progress$done <- 0
  progress$shapes <- character()
  on.exit(script_add(turn, inspection, progress$done))
  work <- function() {
    # Without this, R does not know the lines of a script in which an error is raised.
    if (any(inspection$symbols == "source") && !turn$request$repeatable) {
      rlang::local_options(keep.source = TRUE)
    }
    if (!is.null(turn$presenter$viewer)) {
      rlang::local_options(viewer = turn$presenter$viewer, page_viewer = turn$presenter$viewer)
    }
    if (in_rstudio()) {
      local_rstudio_printing()
    }
    for (expr in inspection$exprs) {
      eval_visibly(expr, inspection, progress, turn$request$settings$share_data == "schema")
      progress$done <- progress$done + 1
      sinks_mend(turn$printed)
    }
    if (any(inspection$symbols == "View") && !any(inspection$symbols == "function")) {
      cat("[Opened the data viewer for the user.]\n")
    }
  }
  place <- \() statement_note(inspection$exprs, progress$done)
  answer <- run_watched(turn, inspection, turn$printed, work, place)
  reached <- if (answer$stopped) {
    sprintf("%d of its %d expressions had run.", progress$done, length(inspection$exprs))
  }
  answer$text <- paste(c(reached, answer$text), collapse = "\n")
  answer$outline <- paste(c(progress$shapes, reached, answer$outline), collapse = "\n")
  answer
}

# For the verbs: the last value is kept, and what the code prints is the user's to see.
run_for_value <- function(turn, inspection) {
  value <- NULL
  answer <- run_watched(turn, inspection, printed = NULL, function() {
    for (expr in inspection$exprs) {
      value <<- eval(expr, inspection$env)
    }
  })
  if (!answer$failed) {
    script_add(turn, inspection, length(inspection$exprs))
  }
  turn$ran <- list(value = value, problem = answer$problem, timed_out = answer$timed_out)
  answer$outline <- paste(answer$outline, collapse = "\n")
  answer
}

# Code that starts from `.data`, or is one row's, would not run as part of a script.
script_add <- function(turn, inspection, done) {
  if (!isTRUE(attr(inspection$env, "hal_scratch"))) {
    snapshot_add_code(turn$snapshot, inspection, done)
  }
}

run_function <- function(turn, tool, input) {
  result <- NULL
  body <- list(fun = tool$fun, env = environment(tool$fun))
  answer <- run_watched(turn, body, printed = NULL, function() {
    result <<- tool_result(do.call(tool$fun, tool_arguments(tool, input), quote = TRUE))
  })
  answer$value <- result$value
  answer$text <- if (length(result$text) || answer$failed) {
    paste(c(result$text, if (answer$failed) answer$problem), collapse = "\n")
  }
  answer$outline <- paste(c(result$shape, answer$outline), collapse = "\n")
  answer
}

# A pipeline watches its own providers, and decides which of their errors end the turn.
run_provider <- function(tool, json) {
  ran <- tool$run(json)
  failed <- !is.null(ran[["error"]])
  result <- if (failed) {
    list(text = paste("Error:", ran$error), shape = "Error: its message stays local.")
  } else {
    tool_result(ran[["value"]])
  }
  list(
    text = result$text,
    value = result$value,
    outline = result$shape,
    failed = failed,
    timed_out = FALSE
  )
}

# Runs `work()` with its changes tracked, its plot captured and its time limited,
# and returns the answer for Rust. With `printed`, its output goes there. A model's
# own code, which has `exprs`, can't change hal's settings. `place()` says how far it got.
run_watched <- function(turn, code, printed, work, place = \() NULL) {
  snapshot <- turn$snapshot
  snapshot$search <- snapshot$search %||% search()
  by_model <- !is.null(code$exprs)
  snapshot_before(snapshot, if (by_model) code$env else turn$request$env, code)
  suspendInterrupts({
    guard <- if (by_model) guard_begin(turn)
    on.exit(suspendInterrupts(guard_end(guard)))
  })
  for (name in code$unasked) {
    snapshot_lose(snapshot, name, "command")
  }
  old <- if (length(code$assigned)) peek_all(code$assigned, user_frames(code$env))
  ran <- run_captured(work, printed, turn, code)
  secrets_learn_named(unique(code$assigned), code$env)
  # Half a comparison would drop the old values of what has changed.
  suspendInterrupts({
    on.exit()
    restored <- guard_end(guard)
    changes <- snapshot_after(snapshot, code)
  })
  results <- if (!ran$interrupted) results_described(turn, code, changes, old)
  if (!is.null(old)) {
    list_release(old)
  }
  if (length(restored)) {
    restored <- sprintf(
      "The code changed hal's own settings, which were put back: %s.",
      listed(restored)
    )
    turn_show(turn, "notice", "settings", restored)
  }
  if (ran$interrupted) {
    if (!is.null(printed)) {
      printed_rescue(turn)
    }
    rlang::interrupt()
    check_interrupt()
  }

  # The model is never shown the inside of the user's tools.
  where <- if (by_model && !is.null(ran$problem) && !ran$stopped) c(ran$whereabouts, place())
  notes <- c(ran$plots$notes, restored)
  list(
    printed = printed$path,
    text = paste(c(ran$problem, where, results$text, notes), collapse = "\n"),
    outline = c(ran$outline, where, results$outline, notes),
    failed = !is.null(ran$problem),
    stopped = ran$stopped,
    timed_out = ran$timed_out,
    plots = as.list(ran$plots$files),
    problem = ran$problem
  )
}

# Interrupts are held off outside `work()`, so that none can leave a sink, a hook, a wrapper
# or the watchdog behind.
run_captured <- function(work, printed, turn, code) {
  request <- turn$request
  settings <- request$settings
  suspendInterrupts({
    watch <- watch_begin(turn, code)
    on.exit(watch_end(watch))
    plots <- watch$plots <- if (request$plots || !is.null(turn$presenter$picture)) {
      plots_watch(turn, request$plots && settings$share_data != "schema")
    }
    devices <- devices_open()
    sinks <- if (!is.null(printed)) sinks_open(printed)
    watchdog_arm(list(
      seconds = min(settings$eval_timeout, 1e9),
      output = printed$path,
      look = turn$presenter$look
    ))
    release <- function() {
      watch_end(watch)
      cause <- watchdog_disarm()
      sinks_close(sinks)
      plots_unwatch(plots)
      cause
    }
    on.exit(release())
    ended <- run_handled(work, console = !is.null(printed), request$repeatable, code$env)
    on.exit()
    cause <- release()
    # The watchdog's last interrupt may still be waiting.
    if (!is.null(cause)) {
      tryCatch(allowInterrupts(check_interrupt()), interrupt = identity)
    }
  })

  timed_out <- !is.null(cause) && ended$how != "returned"
  ran <- list(interrupted = ended$how == "interrupted" && !timed_out, timed_out = timed_out)
  ran$stopped <- ended$how == "stopped"
  if (ran$stopped) {
    ran$problem <- ran$outline <- stopped_line
  } else if (timed_out) {
    ran$problem <- ran$outline <- if (cause == "time") {
      sprintf(
        "Error: The code timed out after %s s and was stopped. It may have had effects.",
        settings$eval_timeout
      )
    } else {
      "Error: The code printed over 2 GiB and was stopped. It may have had effects."
    }
  } else if (ended$how == "failed") {
    ran$whereabouts <- ended$notes
    ran$problem <- paste(c(paste("Error:", ended$message), ended$calls), collapse = "\n")
    ran$outline <- paste(
      c(sprintf("Error: of class %s; its message stays local.", ended$class), ended$calls),
      collapse = "\n"
    )
  }
  devices_settle(devices, plots, close = ended$how != "returned")
  if (ended$how %in% c("returned", "failed")) {
    ran$plots <- plots_capture(plots, failed = ended$how == "failed")
  }
  ran
}

# How `work()` ended, which runs code in `env`. With `console`, messages and warnings join the output.
run_handled <- function(work, console, repeatable, env) {
  where <- NULL
  depth <- NULL
  start <- function() {
    depth <<- sys.nframe()
    work()
  }
  tryCatch(
    withCallingHandlers(
      list(how = if (watch_run(\() allowInterrupts(start()))) "returned" else "stopped"),
      # As in `warning = function(w) stop(w)`. No handler of errors would catch it,
      # and it would end the turn, or the script.
      condition = function(condition) {
        if (!inherits(condition, "error") && identical(sys.function(-1), stop)) {
          stop(conditionMessage(condition), call. = FALSE)
        }
      },
      message = function(condition) {
        if (console) {
          # A chunk's output must not depend on what was attached before it.
          if (!(repeatable && inherits(condition, "packageStartupMessage"))) {
            cat(condition_text(condition), file = stderr())
          }
          tryInvokeRestart("muffleMessage")
        }
      },
      warning = function(condition) {
        # At `warn = 2` R makes it an error, at the place where it was raised.
        if (console && getOption("warn") < 2) {
          if (getOption("warn") >= 0) {
            cat("Warning: ", condition_text(condition), "\n", sep = "", file = stderr())
          }
          tryInvokeRestart("muffleWarning")
        }
      },
      error = function(condition) {
        last <- sys.nframe() - 1
        where <<- or_else(error_whereabouts(condition, depth + seq_len(last - depth), env), NULL)
      }
    ),
    error = function(error) {
      list(
        how = "failed",
        message = plain_message(error),
        class = class(error)[[1]],
        calls = where$calls,
        notes = where$notes
      )
    },
    interrupt = function(condition) list(how = "interrupted")
  )
}

# cli ends its own messages' lines only when it prints them.
condition_text <- function(condition) {
  text <- paste(conditionMessage(condition), collapse = "\n")
  if (inherits(condition, "rlang_message") && !endsWith(text, "\n")) paste0(text, "\n") else text
}
