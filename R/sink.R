# Collects what a model's code prints. It goes to a file, so that any amount takes
# no memory. Rust reads the file and empties it.

# `sink()` and `sink.number()` spend nearly all their time in `match.arg()`, and a step calls them ten
# times. These are the same functions with a `match.arg()` that checks nothing.
sink_set <- function(...) {
  (the$cache[["sink"]] %||% unchecked("sink"))(...)
}

sink_number <- function(...) {
  (the$cache[["sink.number"]] %||% unchecked("sink.number"))(...)
}

unchecked <- function(name) {
  fun <- baseenv()[[name]]
  environment(fun) <- new_environment(list(match.arg = \(arg) arg[[1]]), .BaseNamespaceEnv)
  the$cache[[name]] <- fun
}

printed_new <- function() {
  printed <- new.env(parent = emptyenv())
  printed$path <- tempfile("hal-output-", tempdir(check = TRUE))
  printed
}

# Code may close any connection, and R gives its number to the next.
printed_is_open <- function(printed) {
  ours <- printed$connection
  !is.null(ours) &&
    any(getAllConnections() == ours) &&
    identical(attr(getConnection(ours), "conn_id"), attr(ours, "conn_id"))
}

printed_close <- function(printed) {
  if (printed_is_open(printed)) {
    close(printed$connection)
  }
  unlink(printed$path)
}

# Shows the user what an interrupted call had printed, and tells the model with the next prompt.
printed_rescue <- function(turn) {
  text <- output_so_far(turn$printed$path)
  if (!nzchar(text)) {
    return(invisible())
  }
  # The user has just asked for everything to stop, so they are not asked to review it.
  if (turn$request$settings$share_data == "all" && turn$request$kind %in% c("prompt", "serve")) {
    note <- join_lines("[The call that the user interrupted had printed:", paste0(text, "]"))
    conversation_note(turn$agent$conversation, note)
  }
  running <- turn$calls[[length(turn$calls)]]
  turn_show(turn, "result", c(running, list(status = "failed", output = text)))
}

sinks_open <- function(printed) {
  sinks <- list(printed = printed, messages = sink_number("message"))
  sinks_start(printed)
  sinks
}

# While the sinks are open, `printed$depth` is the number of them.
sinks_start <- function(printed) {
  if (!printed_is_open(printed) || !file.exists(printed$path)) {
    if (printed_is_open(printed)) {
      close(printed$connection)
    }
    printed$connection <- file(printed$path, "ab")
  }
  sink_set(printed$connection)
  sink_set(printed$connection, type = "message")
  printed$depth <- sink_number()
}

# Call this after each statement, which may have closed the sinks, as `closeAllConnections()` does.
sinks_mend <- function(printed) {
  if (sink_number() < printed$depth) {
    sinks_start(printed)
  }
}

# A program writes to the process's own output, which no sink catches. That goes to the file too,
# until the function in `frame` returns. It is not left so, since `readline()` prompts there.
printed_include_programs <- function(printed, frame) {
  if (!is.null(printed$depth) && printed_is_open(printed)) {
    flush(printed$connection)
    printed$has_streams <- streams_divert(printed$path)
    on_exit_of(frame, \() printed_exclude_programs(printed))
  }
}

printed_exclude_programs <- function(printed) {
  if (isTRUE(printed$has_streams)) {
    streams_divert(NULL)
    printed$has_streams <- FALSE
  }
}

# The code may have left sinks of its own.
sinks_close <- function(sinks) {
  if (is.null(sinks)) {
    return(invisible())
  }
  printed_exclude_programs(sinks$printed)
  extra <- sink_number() - sinks$printed$depth + 1
  sinks$printed$depth <- NULL
  earlier <- sinks$messages != 2 && sinks$messages %in% getAllConnections()
  sink_set(if (earlier) getConnection(sinks$messages), type = "message")
  for (i in seq_len(max(0, extra))) {
    sink_set()
  }
  if (printed_is_open(sinks$printed)) {
    flush(sinks$printed$connection)
  }
}
