# Watches a running call. Each wrapper reports what is about to happen to a file, an address or a
# program, and Rust rules on it (`tool/watch.rs`) before the function goes on.

# Hold interrupts off from here to `watch_end()`. `code` is the inspection of a model's code.
watch_begin <- function(turn, code) {
  outer <- the$watch
  watch <- new.env(parent = emptyenv())
  watch$turn <- turn
  watch$code <- code
  watch$outer <- outer
  watch$pid <- Sys.getpid()
  # While hal's own code or the user's policy runs, nothing is reported.
  watch$busy <- FALSE
  # Where a question is shown, whatever the code does to its own output.
  watch$output <- outer$output %||% stdout()
  watch$messages <- outer$messages %||% sink_number("message")
  wrappers_on()
  the$watch <- watch
}

watch_end <- function(watch) {
  the$watch <- watch$outer
  if (is.null(watch$outer)) {
    wrappers_off()
  }
}

# Runs `work()`, and returns `FALSE` if a refusal ended it. An error would not do for that: `try()`
# would swallow it, and the code would go on to a wrong answer.
watch_run <- function(work) {
  watch <- the$watch
  # A refusal returns from this frame, however deep the code is by then.
  watch$exit <- environment()
  on.exit(watch$exit <- NULL)
  watch$busy <- TRUE
  for (label in watch$turn$snapshot$beyond) {
    watch_lose(watch, label)
  }
  watch$busy <- FALSE
  work()
  TRUE
}

# The first line of a wrapper. A rule's arguments are those of the same name in the wrapped function.
watch_before <- function(package, name) {
  watch <- the$watch
  # A loop may call data.table's `set()` a million times.
  is_idle <- package == "data.table" && isTRUE(watch$turn$snapshot$waiting_columns == 0)
  if (is_idle || is.null(watch$exit) || watch$busy) {
    return(invisible())
  }
  frame <- parent.frame()
  rule <- watch_rules[[package]][[name]]
  arguments <- list()
  for (formal in intersect(names(formals(rule)), names(frame))) {
    if (formal == "...") {
      arguments <- c(arguments, eval(quote(list(...)), frame))
    } else if (!eval(call("missing", as.symbol(formal)), frame)) {
      arguments[formal] <- list(frame[[formal]])
    }
  }
  watch$busy <- TRUE
  on.exit(watch$busy <- FALSE)
  watch$frame <- sys.parent()
  for (action in do.call(rule, arguments, quote = TRUE)) {
    watch_report(watch, action)
  }
}

# The whole of a wrapper whose rule makes the call itself.
watch_around <- function(.package, .name, .original, ...) {
  if (is.null(the$watch)) .original(...) else watch_rules[[.package]][[.name]](.original, ...)
}

watch_report <- function(watch, action) {
  if (Sys.getpid() != watch$pid) {
    return(watch_in_fork(watch, action))
  }
  repeat {
    ruling <- watch_observe(watch$turn$handle, action)
    if (ruling$ruling == "ask") {
      ruling <- watch_answer(watch$turn$handle, watch_ask(watch, ruling$question))
    }
    switch(
      ruling$ruling,
      again = check_interrupt(),
      stop = {
        # The code's own clean-up is watched too.
        watch$busy <- FALSE
        rlang::eval_bare(quote(return(FALSE)), watch$exit)
      },
      started = {
        watch$fork_rules <- ruling
        if (isTRUE(action$prints)) {
          printed_include_programs(watch$turn$printed, sys.frame(watch$frame))
        }
        break
      },
      break
    )
  }
}

# Asks before the code changes an object of which undo has no copy.
watch_lose <- function(watch, label) {
  watch_report(watch, list(kind = "change", name = as_valid_text(label)))
  snapshot_lose(watch$turn$snapshot, label)
}

# A forked child can't ask, and must not call Rust. Its changes to the project are found afterwards.
watch_in_fork <- function(watch, action) {
  paths <- as.character(action$paths)
  paths <- normalizePath(paths[file.exists(paths)], "/")
  is_in <- function(folders) {
    folders <- paste0(
      normalizePath(as.character(folders), "/", mustWork = FALSE),
      "/",
      recycle0 = TRUE
    )
    vapply(paste0(paths, "/", recycle0 = TRUE), \(path) any(startsWith(path, folders)), NA)
  }
  refuse <- function(paths, what) {
    if (length(paths)) {
      hint <- "Do that in the main process, where the user can be asked."
      hal_stop(c(sprintf(what, paths[[1]]), i = hint), "denied", call = NULL)
    }
  }
  rules <- watch$fork_rules
  refuse(paths[is_in(rules$private)], "A parallel worker can't use %s, which is private.")
  if (action$kind %in% c("write", "delete") && length(rules$folders)) {
    outside <- paths[!is_in(c(rules$folders, "/dev"))]
    refuse(outside, "A parallel worker can't replace %s, which is outside the project.")
  }
}

# Asks in mid-call, with the clock stopped, and past whatever is capturing the code's output.
watch_ask <- function(watch, question) {
  suspendInterrupts({
    messages <- sink.number("message")
    is_captured <- stdout() != watch$output && watch$output %in% getAllConnections()
    watchdog_pause(TRUE)
    printed_exclude_programs(watch$turn$printed)
    if (is_captured) {
      sink(watch$output)
    }
    sink(if (watch$messages != 2) getConnection(watch$messages), type = "message")
    on.exit(suspendInterrupts({
      sink(if (messages != 2) getConnection(messages), type = "message")
      if (is_captured) {
        sink()
      }
      watchdog_pause(FALSE)
    }))
  })
  withCallingHandlers(
    turn_answer(watch$turn, list(question = question)),
    message = function(condition) {
      cat(condition_text(condition), file = stderr())
      tryInvokeRestart("muffleMessage")
    }
  )
}

# The functions of packages that led to the wrapped one, innermost first, back to the first function
# that is the user's or the model's. Each has its `package`, its `name` and its `frame`.
package_callers <- function() {
  parents <- sys.parents()
  callers <- list()
  at <- the$watch$frame
  while (parents[[at]] > 0 && parents[[at]] < at) {
    at <- parents[[at]]
    home <- topenv(sys.frame(at))
    if (typeof(sys.function(at)) != "closure" || !isNamespace(home)) {
      break
    }
    head <- sys.call(at)[[1]]
    head <- if (is_call(head, c("::", ":::"))) head[[3]] else head
    name <- if (is.symbol(head)) as.character(head) else ""
    caller <- list(package = environmentName(home), name = name, frame = sys.frame(at))
    callers[[length(callers) + 1]] <- caller
  }
  callers
}
