# R's answers to the questions of a turn. `Question` in Rust's protocol says what each one means.

turn_answer <- function(turn, event) {
  question <- event$question
  request <- turn$request
  tool <- if (!is.null(question$index)) turn$tools[[question$index]]
  switch(
    question$type,
    inspect = {
      env <- turn_env(turn, event$conversation)
      input <- tool_arguments(tool, question$input)
      inspection <- inspect_call(tool, input, env, request$settings$eval_denylist)
      if (identical(turn$agent$mode, "plan")) {
        inspection <- inspect_for_plan(inspection)
      }
      turn$inspections[[question$call]] <- inspection
      inspection$report
    },
    run = turn_run_call(turn, tool, question),
    check_rules = {
      verdict <- if (!is.null(tool[["check_rules"]])) {
        tool$check_rules(tool_arguments(tool, question$input))
      }
      list(
        refusal = verdict$refusal,
        approve = isTRUE(verdict$approve),
        allow = isTRUE(verdict$allow)
      )
    },
    permit = request$while_asking(turn_permit(turn, question), question),
    review = request$while_asking(turn_show(turn, "question", question), question),
    unsaved = editor_unsaved(question$path),
    edited = {
      env <- turn_env(turn, event$conversation)
      as.list(or_else(edit_remarks(question$path, question$old, question$new, env), NULL))
    },
    look = as_result(look_at(question$what, request)),
    help = as_result(help_lookup(question$input[["topic"]], question$input[["package"]])),
    encode = as_result(adapter_encode(request$route$adapter, request$route$model, question$json)),
    decode = as_result(adapter_decode(request$route$adapter, question$json)),
    stream = ellmer_answer(turn, question),
    price = adapter_price(request$route, question$usage, \(text) {
      turn_add_warning(turn, "cost", text)
    }),
    prompts = request$rows$prompts(question$from:question$to, question$sending),
    requests = request$rows$requests(question$requests),
    stop_unknown("question", question$type)
  )
}

# Where the code of one of the turn's conversations runs. Each row has an environment of its own.
turn_env <- function(turn, conversation) {
  if (conversation == 0) {
    return(turn$request$env)
  }
  row <- as.character(conversation)
  turn$row_envs[[row]] <- turn$row_envs[[row]] %||% scratch_env(list(), turn$request$env)
}

turn_run_call <- function(turn, tool, question) {
  # Code runs as it was inspected under this call's id, since that is what the gate judged.
  inspection <- turn$inspections[[question$call]]
  if (!is.null(inspection)) {
    run <- if (turn$request$kind == "code") run_for_value else run_code
    return(run(turn, inspection))
  }
  switch(
    tool_source(tool),
    session = run_function(turn, tool, question$input),
    provider = run_provider(tool, question$input)
  )
}

turn_permit <- function(turn, question) {
  snapshot_pause(turn$snapshot)
  warn <- \(text) turn_add_warning(turn, "policy", text)
  request <- turn$request
  permission_ask(
    question,
    request$policy,
    turn$presenter,
    warn,
    request$route$backend,
    turn$agent$id
  )
}

# The value or the error's message, as Rust reads a `Result`.
as_result <- function(value) {
  tryCatch(list(Ok = value), error = \(error) list(Err = plain_message(error)))
}
