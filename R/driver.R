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

# Returns the open turn at once. Its steps run as callbacks of the package later, so other R code
# can run between them. The presenter's `done()` gets the outcome.
drive_later <- function(agent, request, presenter, loop = later::current_loop()) {
  force(loop)
  step <- function() {
    # Another turn's code may run later's callbacks, and must not be credited with this turn's calls.
    if (!is.null(turn_running())) {
      return(later::later(step, poll_milliseconds / 1000, loop))
    }
    waits <- FALSE
    on.exit(if (waits) turn$running <- FALSE else suspendInterrupts(turn_finish(turn)))
    turn$running <- TRUE
    busy <- !turn_is_over(turn) && turn_step(turn, 0)
    if (!turn_is_over(turn)) {
      snapshot_pause(turn$snapshot)
      later::later(step, if (busy) 0 else poll_milliseconds / 1000, loop)
      waits <- TRUE
    }
  }
  suspendInterrupts({
    turn <- turn_open(agent, request, presenter, parent = NULL)
    later::later(step, 0, loop)
  })
  turn
}

# R looks for an interrupt only now and then, but always when it sleeps.
check_interrupt <- function() {
  Sys.sleep(0)
}

# Raises an error if any turn is open.
check_no_turn <- function(call = caller_env()) {
  if (length(the$turns)) {
    stop_busy(call)
  }
}

stop_busy <- function(call = caller_env()) {
  hal_stop(c("A turn is running.", i = "Call this once the turn has ended."), "busy", call = call)
}
