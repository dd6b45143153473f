# R's side of a turn. It is opened, stepped through Rust's events, and finished. A driver decides when
# the steps run: see driver.R.

# Starts the turn in Rust's threads. If other code of a turn's is starting this one, that turn is its
# `parent`, and the parent's checkpoint covers what this one changes. Hold interrupts off round this
# until `turn_finish()` is sure to be called.
turn_open <- function(agent, request, presenter, parent = turn_running()) {
  turn <- new_environment(list(
    agent = agent,
    request = request,
    presenter = presenter,
    parent = parent,
    tools = agent$tools,
    snapshot = parent$snapshot %||% snapshot_new(request$settings),
    printed = printed_new(),
    # The calls that have started and not ended, by id.
    calls = list(),
    # What was found in the code of each of them.
    inspections = list(),
    # The environment of each row of `hal_map()` that has run code.
    row_envs = list(),
    # The requests that an ellmer chat has under way, by id.
    streams = list(),
    # They wait for the end of the turn, since a handler may turn a warning into an exit.
    warnings = character(),
    running = FALSE,
    stopped = FALSE
  ))
  config <- request_for_rust(request, agent)
  turn$handle <- core_turn_start(
    agent$conversation,
    request$job,
    config,
    parent$handle,
    request$call
  )
  the$turns <- c(the$turns, turn)
  agent$turn <- turn
  agent$id <- agent$id %||% basename(tempfile("hal-"))
  turn
}

# The innermost turn whose call, callback or driver is among the callers of this, or `NULL`.
turn_running <- function() {
  Find(\(turn) turn$running, the$turns, right = TRUE)
}

turn_is_over <- function(turn) {
  !is.null(turn$outcome) || turn$stopped
}

# Handles the next event, after waiting at most so long for it. Returns whether there was one.
turn_step <- function(turn, milliseconds) {
  event <- suspendInterrupts(turn_pull(turn, milliseconds))
  # While events pour in, R looks often enough by itself. No code may start with an interrupt waiting.
  if (is.null(event) || event$type == "question") {
    check_interrupt()
  }
  if (is.null(event)) {
    turn_show(turn, "wait")
  } else {
    turn_handle(turn, event)
  }
  !is.null(event)
}

# Takes the next event, and keeps what an interrupt must not lose: the outcome and finished rows.
turn_pull <- function(turn, milliseconds) {
  event <- core_turn_next(turn$handle, milliseconds)
  if (is.null(event)) {
    return(NULL)
  }
  if (event$type == "done") {
    turn$outcome <- event
  } else if (event$type == "rows") {
    turn$request$rows$ended(event)
    turn$row_envs[as.character(c(event$rows, event$failed))] <- NULL
  } else if (event$type == "notice" && event$kind %in% c("secret", "undo")) {
    turn_add_warning(turn, event$kind, event$message)
    event$type <- "warning"
  }
  event
}

turn_handle <- function(turn, event) {
  switch(
    event$type,
    reply_started = turn_show(turn, "start"),
    text = ,
    thought = turn_show(turn, event$type, event$text),
    discard = turn_show(turn, "discard"),
    call_started = {
      turn$calls[[event$call]] <- event[c("call", "tool", "effect", "input", "preview")]
      turn_show(turn, "call", turn$calls[[event$call]])
    },
    output = turn_show(turn, "output", event$text),
    call_ended = {
      call <- c(turn$calls[[event$call]], event[c("status", "output", "refusal")])
      turn$calls[[event$call]] <- turn$inspections[[event$call]] <- NULL
      turn_show(turn, "result", call)
    },
    plot = turn_show(turn, "plot"),
    notice = turn_show(turn, "notice", event$kind, event$message),
    quota = the$backend$quota <- event$report,
    question = core_turn_answer(turn$handle, event$id, turn_answer(turn, event)),
    rows = turn_show(turn, "wait"),
    warning = ,
    done = NULL,
    stop_unknown("event", event$type)
  )
}

stop_unknown <- function(what, type) {
  hal_stop(
    c(sprintf("Internal error: unknown %s \"%s\".", what, type), i = "Please install hal again."),
    "internal",
    call = NULL
  )
}

turn_show <- function(turn, what, ...) {
  if (turn$presenter$runs_user_code) {
    snapshot_pause(turn$snapshot)
  }
  turn$presenter[[what]](...)
}

turn_add_warning <- function(turn, class, message) {
  turn$warnings <- c(turn$warnings, set_names(message, class))
}

# Ends the turn early, from one of its callbacks or tools.
turn_stop <- function(turn) {
  turn$stopped <- TRUE
  core_turn_cancel(turn$handle)
}

# Stops the turn if it is still going, puts the history and the journal in order, and returns the
# outcome. Besides Rust's fields, that has the request's `kind`, the `checkpoint`, the line that says
# what has `changed`, and for a verb's code how it `ran`.
turn_finish <- function(turn) {
  notices <- suspendInterrupts(turn_close(turn))
  on.exit({
    if (is.null(turn$parent)) {
      is_own <- identical(turn$agent, the$session)
      suspendInterrupts(conversation_keep(turn$request$settings, turn$outcome$checkpoint, is_own))
    }
    turn_warn(turn)
  })
  lapply(notices, turn_handle, turn = turn)
  turn_show(turn, "done", turn$outcome)
  turn$outcome
}

# Returns the notices that came as the turn was ending.
turn_close <- function(turn) {
  notices <- list()
  core_turn_cancel(turn$handle)
  while (is.null(turn$outcome)) {
    event <- turn_pull(turn, poll_milliseconds)
    notices <- c(notices, if (identical(event$type, "notice")) list(event))
  }
  the$turns <- Filter(\(other) !identical(other, turn), the$turns)
  turn$agent$turn <- NULL
  printed_close(turn$printed)
  lapply(turn$streams, stream_close)
  offscreen_close(turn)

  request <- turn$request
  outcome <- c(turn$outcome, list(kind = request$kind, ran = turn$ran))
  if (turn$stopped) {
    outcome$stop_reason <- "interrupted"
  }
  usage_add(request$route$model %||% "(default)", outcome)
  # For `hal_status()`.
  the$backend$failure <- if (
    isTRUE(outcome$error$class %in% c("no_tools", "auth", "cli_version"))
  ) {
    c(outcome$error, backend = request$route$backend)
  }
  snapshot <- turn$snapshot
  snapshot$irreversible <- c(snapshot$irreversible, as.list(outcome$irreversible))
  if (is.null(turn$parent) && (turn_is_undoable(turn) || !is.null(snapshot$options))) {
    # A verb's own conversation ends with the verb, so the session's is told of an undo.
    agent <- if (request$kind == "code") the$session else turn$agent
    outcome$checkpoint <- checkpoint_of_turn(snapshot, outcome, agent)
    journal_commit(outcome$checkpoint, request$settings)
    lines <- c(changes_line(outcome$checkpoint$changes), others_line(outcome$checkpoint))
    outcome$changed <- if (length(lines)) paste(lines, collapse = " ")
  }
  turn$outcome <- outcome
  notices
}

# A turn whose tools could change nothing that undo follows is not the "last turn" of
# `hal_changes()` and `hal_undo()`.
turn_is_undoable <- function(turn) {
  offered <- turn$request$tools
  providers <- names(turn$tools)[vapply(turn$tools, tool_source, "") == "provider"]
  may_call <- turn$request$kind %in% c("prompt", "code", "call", "rows")
  may_call && (is.null(offered) || !all(offered %in% providers))
}

turn_warn <- function(turn) {
  request <- turn$request
  outcome <- turn$outcome
  cost_known <- !is.null(outcome$usage$cost) && is.null(request$route$cli)
  if (!is.null(request$settings$max_cost) && request$kind %in% c("prompt", "rows") && !cost_known) {
    turn_add_warning(
      turn,
      "max_cost",
      "`max_cost` could not be applied: the price of this model's requests is not known as they are made."
    )
  }
  # A typed answer that was cut short is an error or a failed row, so it needs no warning.
  cut_short <- if (request$kind == "prompt" && is.null(request$answer)) {
    switch(
      outcome$stop_reason,
      max_tokens = "The reply is incomplete: it reached the model's token limit (max_tokens). Ask it to go on.",
      max_steps = sprintf(
        "The turn was stopped after %d requests. Ask the model to go on, or raise `max_steps`.",
        request$limits$max_steps
      ),
      max_cost = sprintf(
        "The turn was stopped at $%.4f, which is over `max_cost`.",
        outcome$usage$cost
      ),
      refusal = "The model's vendor stopped the reply. Reword the prompt, or try another model."
    )
  }
  if (!is.null(cut_short)) {
    turn_add_warning(turn, outcome$stop_reason, cut_short)
  }
  for (i in which(!duplicated(turn$warnings))) {
    hal_warn(text_visible(turn$warnings[[i]]), names(turn$warnings)[[i]])
  }
}
