# A driver takes a turn from start to end. One blocks R until then, and the other leaves R free.

# R notices Ctrl-C only between waits, so this bounds how long that takes.
poll_milliseconds <- 20

# Returns the turn's outcome. An interrupt, or an error in a callback, goes on to the caller once the
# history and the checkpoint are in order.
drive_now <- function(agent, request, presenter) {
  force(request)
  force(presenter)
  suspendInterrupts({
    turn <- turn_open(agent, request, presenter)
    on.exit(suspendInterrupts(if (identical(agent$turn, turn)) turn_finish(turn)))
    turn$running <- TRUE
  })
  while (!turn_is_over(turn)) {
    turn_step(turn, poll_milliseconds)
  }
  turn_finish(turn)
}

# The same, where a failure of the turn is an error.
drive_or_stop <- function(agent, request, presenter) {
  outcome <- drive_now(agent, request, presenter)
  if (!is.null(outcome$error)) {
    stop(failure_condition(outcome$error, request$call))
  }
  outcome
}

# Runs `step()` for an open turn and returns its value, for a driver that leaves R free between steps.
# The turn is finished if it is then over, or if `step()` does not return.
drive_step <- function(turn, step) {
  goes_on <- FALSE
  on.exit(if (goes_on) turn$running <- FALSE else suspendInterrupts(turn_finish(turn)))
  turn$running <- TRUE
  value <- step()
  if (!turn_is_over(turn)) {
    snapshot_pause(turn$snapshot)
    goes_on <- TRUE
  }
  value
}

# `what` needs the package later, to work while the console is free.
check_later <- function(what, call = parent.frame()) {
  if (!rlang::is_installed("later", version = "1.4.0")) {
    hal_stop(
      c(
        paste(what, "needs the package later, 1.4.0 or newer."),
        i = "Run `install.packages(\"later\")`."
      ),
      "package",
      call = call
    )
  }
}

# Has later call `callback` once, when the socket is readable. Returns a function that cancels that.
later_on_socket <- function(callback, socket) {
  getExportedValue("later", "later_fd")(callback, readfds = socket, loop = later::global_loop())
}

# A terminal does not show its prompt again after a callback has printed.
prompt_show_again <- function() {
  if (isatty(stdout())) {
    cat(getOption("prompt"))
  }
  utils::flush.console()
}

# Raises an error if any turn is open.
check_no_turn <- function(call = parent.frame()) {
  if (length(the$turns)) {
    stop_busy(call)
  }
}

stop_busy <- function(call = parent.frame()) {
  hal_stop(c("A turn is running.", i = "Call this once the turn has ended."), "busy", call = call)
}
