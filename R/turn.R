# R's side of a turn: pull Rust's events, show them, and answer its questions.

# R notices Ctrl-C only between waits, so this bounds how long that takes.
poll_milliseconds <- 20

# Returns Rust's outcome of the turn. An interrupt or an error in a callback
# goes on to the caller, once the history and the checkpoint are in order.
turn_run <- function(agent, job, env, settings, route, view, call = caller_env()) {
  turn <- new.env(parent = emptyenv())
  turn$agent <- agent
  if (length(the$servers) && identical(agent, the$session)) {
    servers_refresh()
  }
  turn$tools <- agent$tools
  turn$env <- env
  turn$route <- route
  turn$job <- names(job) %||% job
  turn$settings <- settings
  # What a turn that this one's code starts is held to.
  turn$rules <- if (turn$job == "code") {
    settings_read(call)
  } else {
    settings[names(setting_rules)]
  }
  turn$view <- view
  turn$printed <- printed_new()
  turn$warnings <- character()
  turn$calls <- turn$row_envs <- list()

  turn$inspections <- list()
  check_tool_names(settings$tools, names(turn$tools), call)
  config <- turn_config(agent, settings, route)
  suspendInterrupts({
    turn$handle <- turn_start(agent$conversation, job, config, the$snapshot$handle, call)
    on.exit({
      suspendInterrupts(turn_close(turn))
      turn_warn(turn)
    })
    agent$turn <- turn
    agent$id <- agent$id %||% basename(tempfile("hal-"))
    turn$outermost <- is.null(the$snapshot)
    the$snapshot <- the$snapshot %||% snapshot_new(settings)
    the$snapshot$handle <- the$snapshot$handle %||% turn$handle
  })
  while (is.null(turn$outcome) && !isTRUE(turn$cancelled)) {
    # A result must not be lost between here and `turn`.
    suspendInterrupts({
      event <- turn_next(turn$handle, poll_milliseconds)
      turn_keep(turn, event)
    })
    check_interrupt()
    turn_callback(turn, "wait")
    if (is.null(event)) view_wait(view) else turn_event(turn, event)
  }
  suspendInterrupts({
    on.exit()
    turn_close(turn)
  })
  error <- turn$outcome$error
  # For `hal_status()`.
  the$trouble <- if (isTRUE(error$class %in% c("no_tools", "auth", "cli_version"))) {
    c(error, backend = route$backend)
  }
  turn_warn(turn)
  c(turn$outcome, list(ran = turn$ran, changed = turn$changed, checkpoint = turn$checkpoint))
}

turn_keep <- function(turn, event) {
  if (identical(event$type, "done")) {
    turn$outcome <- event
  } else if (identical(event$type, "rows")) {
    turn$agent$rows$ended(event)
    turn$row_envs[as.character(c(event$rows, event$failed))] <- NULL
  }
}

# Each row's code has an environment of its own.
turn_enter_row <- function(turn, row) {
  turn$home <- turn$home %||% turn$env
  turn$env <- turn$row_envs[[row]] %||% structure(new.env(parent = turn$home), hal_scratch = TRUE)
  turn$row_envs[[row]] <- turn$env
}

# R looks for an interrupt only now and then, but always when it sleeps.
check_interrupt <- function() {
  Sys.sleep(0)
}

turn_config <- function(agent, settings, route) {
  tools <- if (isFALSE(route$supports_tools)) character() else settings$tools
  list(
    endpoint = route$endpoint,
    cli = route$cli,
    plan_file = if (identical(agent$mode, "plan")) agent$plan_file,
    system_prompt = system_prompt(settings$system_prompt),
    tools = if (!is.null(tools)) I(tools),
    host_tools = unname(lapply(agent$tools, tool_for_rust)),
    max_steps = if (identical(agent$mode, "autopilot")) {
      .Machine$integer.max
    } else {
      settings$max_steps
    },
    conclude = isTRUE(settings$conclude),
    sampling = as_object(settings$sampling),
    answer = settings$answer,
    context_tokens = settings$context_tokens,
    result_limit = settings$result_chars,
    editor = editor_at_hand(),
    max_cost = if (!is.null(settings$max_cost)) min(settings$max_cost, 1e15),
    memory_files = I(as.character(settings$memory_files)),
    prompt_timeout = min(settings$prompt_timeout, 1e8),
    prompt_timeout_cold = min(settings$prompt_timeout_cold, 1e8),
    permission_policy = policy_name(settings),
    credential_action = settings$credential_action,
    share_data = settings$share_data,
    allowed_models = if (!is.null(settings$allowed_models)) I(settings$allowed_models),
    private = I(as.character(settings$private)),
    audit_file = if (!is.null(settings$audit_file)) absolute_path(settings$audit_file),
    places = list(
      home = path.expand("~"),
      temp = tempdir(),
      r_home = R.home(),
      r_bin = R.home("bin"),
      libraries = I(.libPaths())
    ),
    undo = list(store = journal_store(settings), limit = floor(min(settings$undo_limit, 2^53)))
  )
}

turn_event <- function(turn, event) {
  if (event$conversation > 0) {
    turn_enter_row(turn, as.character(event$conversation))
  }
  switch(
    event$type,
    text = ,
    thought = {
      # A typed answer is for the program.
      if (is.null(turn$settings$answer) || event$type == "thought") {
        view_text(turn$view, event$text, event$type)
      }
      turn_callback(turn, event$type, event$text)
    },
    discard = {
      view_discard(turn$view)
      turn_callback(turn, "discard")
    },
    call_started = {
      view_call(turn$view, event)
      turn_callback(turn, "call", call_record(turn, event))
    },
    call_ended = {
      turn$inspections[[event$call]] <- NULL
      view_result(turn$view, event)
      turn_callback(turn, "call", call_record(turn, event))
    },
    notice = turn_notice(turn, event),
    reply_started = turn_callback(turn, "reply_ended"),
    quota = the$quota <- event$report,
    question = turn_answer(turn$handle, event$id, turn_question(turn, event$question))
  )
}

turn_question <- function(turn, question) {
  tool <- if (!is.null(question$index)) turn$tools[[question$index]]
  switch(
    question$type,
    inspect = {
      inspection <- inspect_call(tool, question$input, turn$env, turn$settings$eval_denylist)
      turn$inspections[[question$call]] <- inspection
      inspection$report
    },
    run = if (turn$job == "code") {
      run_for_value(turn, turn$inspections[[question$call]])
    } else if (is.null(tool) || !is.null(tool[["package"]])) {
      run_code(turn, turn$inspections[[question$call]])
    } else {
      switch(
        tool_source(tool),
        session = run_function(turn, tool, question$input),
        server = run_server_tool(turn, tool, question$json),
        provider = run_provider(tool, question$input, question$json)
      )
    },
    price = adapter_price(turn, question$usage),
    prompts = turn$agent$rows$prompts(question$from:question$to, question$sending),
    requests = turn$agent$rows$requests(question$requests),
    encode = as_result(adapter_encode(turn$route$adapter, turn$route$model, question$json)),
    decode = as_result(adapter_decode(turn$route$adapter, question$json)),
    help = as_result(help_lookup(question$input[["topic"]], question$input[["package"]])),
    unsaved = editor_unsaved(question$path),
    vet = {
      verdict <- if (!is.null(tool[["vet"]])) tool$vet(tool_arguments(tool, question$input))
      list(
        refusal = verdict$refusal,
        approve = isTRUE(verdict$approve),
        allow = isTRUE(verdict$allow)
      )
    },
    permit = {
      wrap <- turn$agent$callbacks$permit %||% \(question, ask) ask()
      wrap(question, \() ask_permit(turn, question))
    },
    review = off_the_clock(ask_review(turn, question))
  )
}

# The value or the error's message, as Rust reads a `Result`.
as_result <- function(value) {
  tryCatch(list(Ok = value), error = \(error) list(Err = plain_message(error)))
}

# The arguments are computed only if there is a callback.
turn_callback <- function(turn, kind, ...) {
  callback <- turn$agent$callbacks[[kind]]
  if (!is.null(callback)) {
    snapshot_pause(the$snapshot)
    callback(...)
  }
}

call_record <- function(turn, event) {
  record <- if (event$type == "call_started") {
    tool_call_new(event$call, event$tool, event$preview$title, event$effect, event$input)
  } else {
    tool_call_end(turn$calls[[event$call]], event)
  }
  turn$calls[[event$call]] <- record
  record
}

# Warnings wait for the end of the turn, since a handler may make one an exit.
turn_notice <- function(turn, event) {
  if (event$kind %in% c("secret", "undo")) {
    turn$warnings <- c(turn$warnings, set_names(event$message, event$kind))
  } else if (event$kind != "plot" || !turn$settings$session_quiet) {
    undo <- if (event$kind == "half_written") " hal_undo() takes back the turn's changes."
    view_notice(turn$view, event$message, undo)
  }
}

turn_close <- function(turn) {
  late <- list()
  turn_cancel(turn$handle)
  while (is.null(turn$outcome)) {
    event <- turn_next(turn$handle, poll_milliseconds)
    turn_keep(turn, event)
    if (identical(event$type, "notice")) {
      late <- c(late, list(event))
    }
  }
  turn$agent$turn <- NULL
  if (isTRUE(turn$cancelled)) {
    turn$outcome$stop_reason <- "interrupted"
  }
  if (turn$job %in% c("prompt", "rows", "compact")) {
    usage_add(turn$route$model %||% "(default)", turn$outcome)
  }
  printed_close(turn$printed)
  the$snapshot$irreversible <- c(the$snapshot$irreversible, as.list(turn$outcome$irreversible))
  if (turn$outermost) {
    snapshot <- the$snapshot
    the$snapshot <- NULL
    if (turn_is_undoable(turn) || !is.null(snapshot$options)) {
      agent <- if (turn$job == "code") the$session else turn$agent
      turn$checkpoint <- checkpoint_of_turn(snapshot, turn$outcome, agent)
      journal_commit(turn$checkpoint, turn$settings)
      turn$changed <- changes_line(turn$checkpoint$changes)
    }
  }

  view_break(turn$view)
  turn_callback(turn, "reply_ended")
  for (event in late) {
    turn_notice(turn, event)
  }
  if (
    turn$job == "prompt" &&
      turn$outcome$stop_reason == "end_turn" &&
      !nzchar(turn$outcome$text) &&
      turn$view$echo != "none"
  ) {
    view_notice(turn$view, "The model ended its turn without a word.")
  }
  # The verbs say it themselves, if the code worked.
  if (!is.null(turn$changed) && (turn$job != "code" || turn$outcome$stop_reason != "end_turn")) {
    view_notice(turn$view, turn$changed)
  }
  if (
    turn$job == "prompt" &&
      !turn$settings$session_quiet &&
      !turn$outcome$stop_reason %in% c("error", "interrupted")
  ) {
    view_footer(turn$view, turn$outcome$usage)
  }
}

# A turn whose tools could change nothing that undo follows is not the "last turn" of
# `hal_changes()`.
turn_is_undoable <- function(turn) {
  offered <- turn$settings$tools
  providers <- names(turn$tools)[vapply(turn$tools, tool_source, "") == "provider"]
  turn$job %in%
    c("prompt", "code", "call", "rows") &&
    (is.null(offered) || !all(offered %in% providers))
}

turn_warn <- function(turn) {
  stop_reason <- switch(
    turn$outcome$stop_reason,
    max_tokens = "The reply is incomplete: it reached the model's token limit (max_tokens). Ask it to go on.",
    max_steps = sprintf(
      "The turn was stopped after %d requests. Ask the model to go on, or raise `max_steps`.",
      turn$settings$max_steps
    ),
    max_cost = sprintf(
      "The turn was stopped at $%.4f, which is over `max_cost`.",
      turn$outcome$usage$cost
    ),
    refusal = "The model's vendor stopped the reply. Reword the prompt, or try another model."
  )
  unpriced <- !is.null(turn$settings$max_cost) &&
    turn$job %in% c("prompt", "rows") &&
    (is.null(turn$outcome$usage$cost) || !is.null(turn$route$cli))
  warnings <- c(
    turn$warnings,
    if (unpriced) {
      c(
        max_cost = "`max_cost` could not be applied: the price of this model's requests is not known as they are made."
      )
    },
    # The others say it themselves.
    if (!is.null(stop_reason) && turn$job == "prompt" && is.null(turn$settings$answer)) {
      set_names(stop_reason, turn$outcome$stop_reason)
    }
  )
  for (i in which(!duplicated(warnings))) {
    hal_warn(text_visible(warnings[[i]]), names(warnings)[[i]])
  }
}
