# Collects what a model's code prints. It goes to a file, so that any amount takes
# no memory. Rust reads the file's two ends and empties it.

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

sinks_open <- function(printed) {
  if (!printed_is_open(printed) || !file.exists(printed$path)) {
    printed_close(printed)
    printed$connection <- file(printed$path, "ab")
  }
  sinks <- list(printed = printed, depth = sink.number(), messages = sink.number("message"))
  sink(printed$connection)
  sink(printed$connection, type = "message")
  sinks
}

# The code may have left sinks of its own.
sinks_close <- function(sinks) {
  if (is.null(sinks)) {
    return(invisible())
  }
  earlier <- sinks$messages != 2 && sinks$messages %in% getAllConnections()
  sink(if (earlier) getConnection(sinks$messages), type = "message")
  for (i in seq_len(max(0, sink.number() - sinks$depth))) {
    sink()
  }
  if (printed_is_open(sinks$printed)) {
    flush(sinks$printed$connection)
  }
}
