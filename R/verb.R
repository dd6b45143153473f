# What hal_ask(), hal_do() and hal_excel() share: a throwaway conversation with no
# tools, whose code runs through the same gate, checkpoint and egress as any other.

verb_new <- function(model, instructions, call, settings = settings_read(call)) {
  route <- route_for(model %||% settings$default_model, settings$backend, call)
  the$said$destination <- announce(route, the$said$destination, settings)
  list(
    agent = agent_new(mode = "agent"),
    settings = settings,
    route = route,
    instructions = system_prompt(paste(c(settings$system_prompt, instructions), collapse = "\n\n")),
    call = call
  )
}

verb_close <- function(verb) {
  if (!is.null(verb)) {
    conversation_close(verb$agent$conversation)
  }
}

verb_turn <- function(verb, job, tools, presenter, env = globalenv()) {
  request <- request_new(
    job,
    verb$settings,
    verb$route,
    env,
    instructions = verb$instructions,
    tools = tools,
    plots = FALSE,
    call = verb$call
  )
  drive_or_stop(verb$agent, request, presenter)
}

verb_ask <- function(verb, prompt, echo = "none") {
  verb_turn(verb, prompt_job(prompt), character(), console_presenter(verb$settings, echo))
}

# Runs code in `env`. Returns its `status`, and its `value` or the `problem`, which
# may go to a model. What a failed attempt changed is put back.
verb_run <- function(verb, code, env) {
  console <- console_presenter(verb$settings, "none")
  # Unless it is interrupted, the verb says itself what has changed, once it knows that this stays.
  done <- \(outcome) if (outcome$stop_reason != "end_turn") console$done(outcome)
  outcome <- verb_turn(verb, list(code = code), "eval_r", presenter_with(console, done = done), env)
  # Inside another turn there is no checkpoint of its own to go back to.
  alone <- !is.null(outcome$checkpoint)
  ran <- outcome$ran
  if (outcome$status == "completed") {
    return(list(status = "completed", value = ran$value, changed = outcome$changed))
  }
  lasting <- alone && !journal_roll_back(outcome$checkpoint)
  final <- outcome$status == "denied" ||
    isTRUE(ran$timed_out) ||
    lasting ||
    (!alone && !is.null(ran))
  list(
    status = outcome$status,
    problem = ran$problem %||% outcome$refusal$message %||% outcome$text,
    feedback = outcome$text,
    final = final
  )
}

# The first block of R in a reply, or else the whole reply. `""` if there is none.
reply_code <- function(reply) {
  blocks <- fenced_blocks(reply)
  if (!length(blocks)) {
    return(trimws(reply))
  }
  block <- Find(\(block) grepl("^(r|\\{r[^}]*\\})?$", block$info, ignore.case = TRUE), blocks)
  trimws(paste(block$lines, collapse = "\n"))
}

# A call is standalone if `.data` is written as a string. Returns the `prompt`, and
# whether it is `piped`.
verb_request <- function(expr, parts, call) {
  if (is_missing(expr)) {
    stop_bad_argument(
      ".data",
      "`.data` is missing. Give a prompt, or pipe an object in.",
      call = call
    )
  }
  piped <- !is_string(expr)
  list(piped = piped, prompt = prompt_text(c(if (!piped) expr, parts), call))
}

# What the model is told of a piped object, as far as `share_data` allows.
data_preview <- function(data, expr, settings) {
  # With `do.call()` the expression is the data itself.
  source <- if (is.call(expr) || (is.symbol(expr) && !identical(expr, quote(.)))) {
    deparse(expr, 500, nlines = 5)
  }
  outline <- paste(".data:", describe_object(data))
  if (settings$share_data == "schema") {
    return(outline)
  }
  # `str()` calls the object's methods, which may fail.
  lines <- or_else(c("str(.data):", str_lines(data)), outline)
  preview <- join_lines(if (length(source)) c(".data comes from:", source), lines)
  shared_text(preview, outline, "str()", settings)
}

str_lines <- function(data) {
  # `str()` of a long column reads all of it.
  short <- is_table(data) && stored_rows(data) > 10
  lines <- utils::capture.output(utils::str(
    if (short) utils::head(data, 10) else data,
    max.level = 2,
    list.len = 100,
    give.attr = FALSE,
    give.length = !short
  ))
  if (short) {
    lines[[1]] <- describe_value(data)
  }
  as_valid_text(utils::head(lines, 300))
}

cause_of <- function(error) {
  plain_message(error$parent %||% error)
}
