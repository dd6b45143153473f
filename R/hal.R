#' Ask the agent
#'
#' Sends one turn of the session's conversation and shows the reply. The model
#' runs R in the frame that you call from, sees the plots that it draws, reads
#' and edits the project, runs shell commands and calls
#' [your tools][hal_register_tool]. [hal_undo()] takes back what it changed.
#'
#' [hal_status()] says which model is used, and [hal_configure()] changes it. Ctrl-C or Esc stops a turn, and
#' the conversation goes on from there.
#'
#' [hal_console()] is the same conversation with no quoting, and `vignette("documents")`
#' covers knitr and Quarto.
#'
#' @section The last error:
#' If the prompt asks about an error, as `hal("why did that fail?")` does, the session's last
#' error goes with it, once: its message, its call and the calls that led there, without the
#' values of their arguments. `share_data` decides whether the message is sent. R forgets a base
#' error's message when later code catches another, and then only the calls are sent.
#'
#' @section Attachments:
#' A prompt can have up to 20 files, of 15 MB in all. What a file holds decides its kind, not its
#' name.
#'
#' | Kind | Limit | Secrets in it |
#' |---|---|---|
#' | Text | 1 MB | Are handled as in the prompt |
#' | PNG | Is shrunk to at most 2,000 pixels a side | Are not found |
#' | JPEG, GIF, WebP | 3.75 MB | Are not found |
#' | PDF | The vendor's limit on pages | Are not found |
#'
#' A `private` file is never attached. With `share_data = "schema"` only a file of code can be, and
#' with `"review"` you are asked about each. [hal_audit()] names each file that was sent. If the model
#' is known not to take a kind of file, that is an error and nothing is sent; see
#' `vignette("backends")`. An image or a PDF stays in the conversation until that is shortened or
#' saved.
#'
#' @section Notes and skills:
#' [Your notes][hal_notes], such as `hal.md` and `AGENTS.md`, go to the model with a conversation's
#' first prompt. So does the list of [skills][hal_skills], which it loads when it needs them.
#'
#' @param ... The prompt: character vectors, joined by spaces.
#' @param model A model id, or an [ellmer chat][hal_ellmer]. The conversation switches to this
#'   model, for later turns too.
#' @param use_env Whether to add a list of your objects to the prompt: up to 30 names, with types,
#'   sizes, columns and their labels, and no values. `NULL` adds it if the prompt names an object or
#'   a data frame's column, or says "my data". Common words such as `a` and `all` count as object
#'   names only in backticks or before `$`, `[` or `(`. With `FALSE`, the model is also not told
#'   which objects you have changed since its last turn.
#' @param reset Begin a new conversation first.
#' @param inspect Send nothing, and return the session's state.
#' @param attach The paths of images, PDFs and text files to send with the prompt.
#' @returns The reply's text, invisibly. If the request fails, an interactive
#'   session shows why and gets `NULL`; otherwise it is a `hal_transport_error`.
#'
#'   With `inspect = TRUE`, a list of `active`, `model`, `turns` and `tools`.
#' @export
#' @examples
#' hal(inspect = TRUE)
#'
#' \dontrun{
#' hal_configure(default_model = "anthropic/claude-sonnet-5")
#' df <- mtcars
#' hal("Plot mpg vs wt and tell me what stands out")
#' hal("What is wrong here?", attach = "screenshot.png")
#' }
hal <- function(..., model = NULL, use_env = NULL, reset = FALSE, inspect = FALSE, attach = NULL) {
  check_model(model, null = TRUE)
  check_flag(use_env, null = TRUE)
  check_flag(reset)
  check_flag(inspect)
  settings <- settings_read()
  if (inspect) {
    return(session_state(settings))
  }
  prompt <- prompt_text(list(...))
  call <- environment()
  env <- parent.frame()
  attach <- attach_paths(attach)
  run <- function(presenter) {
    session_turn(prompt, env, settings, call, model, use_env, reset, presenter, attach)
  }
  if (isTRUE(getOption("knitr.in.progress"))) {
    return(page_turn(run, settings, sys.call(), env))
  }
  invisible(run(console_presenter(settings, "all", settings$session_quiet)))
}

# One turn of the session's conversation, with the arguments of `session_prepare()`. Returns the
# reply's text.
session_turn <- function(...) {
  turn <- session_prepare(...)
  outcome <- without_recording_errors(drive_now(turn$agent, turn$request, turn$presenter))
  if (is.null(outcome$error)) {
    return(outcome$text)
  }
  if (outcome$error$transport && is_interactive()) {
    turn$presenter$notice(
      "failure",
      paste0("The request failed. ", outcome$error$message, "\n", outcome$error$hint)
    )
    return(NULL)
  }
  stop(failure_condition(outcome$error, turn$request$call))
}

# What a driver needs for such a turn: the `agent`, the `request` and the `presenter`.
session_prepare <- function(
  prompt,
  env,
  settings,
  call,
  model = NULL,
  use_env = NULL,
  reset = FALSE,
  presenter = console_presenter(settings, "all", settings$session_quiet),
  attach = character()
) {
  check_pane_is_idle(call)
  error_remember()
  route <- route_for(model %||% session_model(settings, reset), settings$backend, call)
  if (reset) {
    hal_reset()
  }
  agent <- session_choose(model, settings)
  check_tool_names(settings$tools, names(session_tools()), call)
  lapply(conversations_mention(), hal_inform, routine = TRUE)
  agent$announced <- announce(route, agent$announced, settings)

  error <- the$errors$last
  is_news <- !is.null(error) && !identical(error, agent$told_error) && asks_about_error(prompt)
  failure <- if (is_news) error_summary(settings)
  objects <- objects_summary(prompt, env, use_env, labels = settings$share_data == "all")
  told <- c(
    if (!is.null(failure)) "the last error",
    if (length(objects$matches)) objects_subject(objects)
  )
  if (length(told)) {
    presenter$notice("told", paste0("Told the model ", paste(told, collapse = ", and "), "."))
  }
  context <- c(session_lines(agent, env, use_env), failure, objects$text)
  job <- prompt_job(prompt, if (length(context)) paste(context, collapse = "\n\n"), attach)
  request <- request_new(job, settings, route, env, memory = TRUE, call = call)
  note_what_was_told <- function(outcome) {
    if (outcome$answered) {
      session_note_seen(agent, env, objects$shown)
    }
    if (is_news && outcome$answered) {
      agent$told_error <- error
    }
  }
  presenter <- presenter_and(presenter_noting_files(presenter, agent), done = note_what_was_told)
  list(agent = agent, request = request, presenter = presenter_with_pane(presenter))
}

# The session's agent, moved to `model` if there is one.
session_choose <- function(model, settings) {
  agent <- session()
  if (!is.null(model) && !is_model_calling()) {
    agent$model <- model
    agent$default_model <- settings$default_model
  }
  agent
}

#' Begin a new conversation
#'
#' Forgets the history of [hal()], the counts of [hal_usage()], the model that `hal(model = )`
#' chose, and the calls that you chose to always allow. [hal_undo()] can still take back earlier
#' turns, and [jobs][hal_jobs] and [lasting permissions][hal_permissions] stay.
#'
#' @param mode `"agent"`; `"plan"`, in which the model only looks, and writes [a plan][hal_plan]; or
#'   `"autopilot"`, which is `"agent"` without the `max_steps` limit. `NULL` means the option
#'   `hal.mode`, else `"agent"`.
#' @param tools Also drop the registered tools, and disconnect MCP servers.
#' @returns `NULL`, invisibly.
#' @export
#' @examples
#' hal_reset()
hal_reset <- function(mode = NULL, tools = FALSE) {
  check_choice(mode %||% "agent", modes, "mode")
  check_flag(tools)
  if (!is.null(the$session$turn)) {
    stop_busy()
  }
  if (tools) {
    lapply(names(the$servers), server_drop)
  }
  old <- the$session
  the$usage <- list()
  the$session <- agent_new(tools = if (!tools) old$tools, mode = mode)
  if (!is.null(old)) {
    conversation_close(old$conversation)
  }
  invisible()
}

# Tells the user where their data goes, unless `said`, the destination announced last, is the same.
# Returns the new value for `said`.
announce <- function(route, said, settings) {
  if (settings$init_quiet || identical(said, route$destination)) {
    return(said)
  }
  hal_inform("Prompts and tool results go to ", route$destination, ".", routine = TRUE)
  route$destination
}

session <- function() {
  the$session <- the$session %||% agent_new()
}

# The model of `hal(model = )` holds until the default is changed.
session_model <- function(settings, reset = FALSE) {
  agent <- the$session
  chosen <- if (!reset && identical(agent$default_model, settings$default_model)) agent$model
  chosen %||% settings$default_model
}

session_state <- function(settings) {
  agent <- the$session
  list(
    active = !is.null(agent),
    model = model_id(session_model(settings)),
    turns = if (is.null(agent)) 0L else as.integer(conversation_turns(agent$conversation)),
    tools = as.character(names(agent$tools))
  )
}

prompt_text <- function(parts, call = parent.frame()) {
  for (part in parts) {
    if (!is.character(part) || anyNA(part)) {
      stop_argument(part, "...", "text with no missing value", call)
    }
  }
  prompt <- paste(as_utf8(as.character(unlist(parts))), collapse = " ")
  if (!grepl("[^[:space:]]", prompt, useBytes = TRUE)) {
    stop_bad_argument("...", "The prompt is empty.", i = "Give it as text in `...`.", call = call)
  }
  as_valid_text(prompt)
}
