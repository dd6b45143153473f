# Does the pane's work when R is idle: the steps of its turn, and the user's commands. Rust wakes R
# for that through a socket, so a pane with nothing to do costs nothing.

pane_listen <- function(pane) {
  wake <- function(...) {
    if (!identical(the$pane, pane)) {
      return(invisible())
    }
    # later also runs its callbacks inside the user's code, such as a Shiny app.
    if (sys.nframe() > 1) {
      pane$unlisten <- later::later(wake, 0.1, later::global_loop())
      return(invisible())
    }
    on.exit(pane_listen(pane))
    pane_work(pane)
  }
  pane$unlisten <- later_on_socket(wake, board_address(pane$board)$socket)
}

# Works until there is nothing to do. An interrupt, from the console or the Stop button, ends the turn.
pane_work <- function(pane) {
  on.exit(board_leave(pane$board))
  repeat {
    goes_on <- tryCatch(
      # Ark runs callbacks with interrupts held off.
      allowInterrupts(pane_reporting(pane, {
        goes_on <- without_recording_errors(pane_step(pane))
        check_interrupt()
        goes_on
      })),
      interrupt = function(condition) {
        suspendInterrupts(pane_reporting(pane, pane_stop_turn(pane)))
        TRUE
      }
    )
    if (!goes_on) {
      break
    }
  }
}

# Evaluates `expr`, with what hal would have said on the console going to the page. It gives `TRUE`
# after an error.
pane_reporting <- function(pane, expr) {
  report <- function(restart) {
    function(condition) {
      pane_notice(pane, plain_message(condition))
      invokeRestart(restart)
    }
  }
  tryCatch(
    withCallingHandlers(
      expr,
      hal_message = report("muffleMessage"),
      hal_warning = report("muffleWarning")
    ),
    error = function(error) {
      pane_notice(pane, plain_message(error), is_error = TRUE)
      TRUE
    }
  )
}

# Does one thing, and returns whether there was one. Commands come first, so that nothing more of a
# turn runs once the user has stopped it.
pane_step <- function(pane) {
  pane_take(pane, 0)
  turn <- pane$turn
  # A prompt or an undo that comes as a turn is ending waits for that end.
  can_run <- \(command) is.null(turn) || !command$type %in% c("prompt", "undo", "new", "resume")
  place <- Position(can_run, pane$commands)
  if (!is.na(place)) {
    command <- pane$commands[[place]]
    pane$commands[[place]] <- NULL
    pane_command(pane, command)
    pane_sync(pane)
    return(TRUE)
  }
  if (is.null(turn) || (pane_is_asking(pane) && is.null(pane$answer))) {
    return(FALSE)
  }
  pane_drive(pane, function() {
    event <- pane$event
    if (!is.null(event)) {
      pane$event <- NULL
      turn_handle(turn, event)
      return(TRUE)
    }
    suspendInterrupts(pane$event <- turn_pull(turn, 0))
    # Such a question is put to the page now and handled once it has its answer, so R is free meanwhile.
    if (pane_is_asking(pane)) {
      pane_ask(pane, pane$event$question)
    }
    !is.null(pane$event)
  })
}

pane_drive <- function(pane, step) {
  turn <- pane$turn
  on.exit(if (!identical(turn$agent$turn, turn)) pane$turn <- pane$event <- NULL)
  drive_step(turn, step)
}

pane_is_asking <- function(pane) {
  type <- pane$event[["question"]]$type
  identical(type, "review") || (identical(type, "permit") && !is.function(pane$turn$request$policy))
}

# Queues the commands that have come. An answer counts only for the question that is showing.
pane_take <- function(pane, milliseconds) {
  for (command in board_take(pane$board, milliseconds)) {
    if (command$type != "answer") {
      pane$commands <- c(pane$commands, list(command))
    } else if (command$question == pane$questions && command$answer %in% pane$choices) {
      pane$answer <- command
      pane$choices <- NULL
    }
  }
}

pane_command <- function(pane, command) {
  switch(
    command$type,
    prompt = pane_prompt(pane, command$text, command$files),
    stop = pane_stop_turn(pane),
    undo = pane_undo(command$turn, command$undo, command$force),
    model = {
      settings <- settings_read(NULL)
      route_for(command$model, settings$backend, NULL)
      session_choose(command$model, settings)
    },
    mode = agent_set_mode(session(), if (command$plan) "plan" else "agent"),
    insert = pane_insert(command$code),
    widget = utils::browseURL(pane$widgets[[command$number]]),
    new = hal_reset(),
    list_conversations = board_set(pane$board, "conversations", conversations_list(50)),
    resume = suppressMessages(hal_resume(command$path)),
    stop_unknown("command", command$type)
  )
}

pane_prompt <- function(pane, text, files) {
  # What hal says as it prepares the turn belongs after the prompt.
  pane$early <- list()
  on.exit({
    early <- pane$early
    pane$early <- NULL
    if (is.null(pane$turn)) {
      board_add(pane$board, list(type = "prompt", text = text, files = I(files)))
    }
    lapply(early, board_add, pane = pane$board)
  })
  turn <- session_prepare(
    prompt_text(list(text), NULL),
    globalenv(),
    settings_read(NULL),
    call = NULL,
    presenter = pane_presenter(pane),
    attach = files
  )
  suspendInterrupts({
    pane$turn <- turn_open(turn$agent, turn$request, turn$presenter, parent = NULL)
  })
}

pane_stop_turn <- function(pane) {
  if (!is.null(pane$turn)) {
    pane_drive(pane, \() turn_stop(pane$turn))
  }
}

# Any turn can be undone, since undo leaves alone what a later one has changed. The user has its list
# of changes in front of them, so nothing is asked.
pane_undo <- function(number, undo, force) {
  check_no_turn(NULL)
  checkpoint <- Find(\(checkpoint) checkpoint$turn == number, pane_checkpoints())
  if (is.null(checkpoint) || (checkpoint$undone == undo && !force)) {
    return(invisible())
  }
  if (undo && !force) {
    rlang::with_interactive(undo_settle_doubts(checkpoint), FALSE)
  }
  results <- journal_swap(checkpoint, undo, force, NULL)
  suppressMessages(undo_report(checkpoint, results, undo))
}

pane_insert <- function(code) {
  document <- rstudioapi::getSourceEditorContext()
  if (is.null(document)) {
    rstudioapi::documentNew(paste0(code, "\n"))
  } else {
    rstudioapi::insertText(text = paste0(code, "\n"), id = document$id)
  }
}
