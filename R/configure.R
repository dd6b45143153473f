#' Change or read the settings
#'
#' `hal_configure()` changes the settings that you give it and leaves the rest. A change takes
#' effect on the next turn. Each setting `x` is stored in the option `hal.x`, so
#' `options(hal.x = NULL)` restores its default.
#'
#' The variables `HAL_MODEL`, `HAL_BACKEND` and `HAL_ALLOWED_MODELS`
#' (comma-separated) are the fallbacks for their settings. `hal_configure()`
#' sets them too, so workers and renders started from this session follow it.
#'
#' @param use_colors Use colour where the console has it. Default `TRUE`.
#' @param stream Show a reply as it arrives. Default `TRUE`.
#' @param stream_speed How often the console is flushed: `"instant"`, `"fast"`,
#'   `"medium"` (default) or `"slow"`.
#' @param default_model A model id such as `"anthropic/claude-sonnet-5"` (see
#'   [hal_adapter_openai()] for the prefixes), or an [ellmer chat][hal_ellmer].
#' @param system_prompt Replaces the built-in prompt. `{user}` becomes your
#'   login name.
#' @param eval_denylist Functions that the model's code may never call, or
#'   `FALSE` for no check and no question about files or addresses. Unset, a
#'   default list asks first. See
#'   `vignette("safety")`.
#' @param credential_action What to do with a secret in text that is bound for
#'   the model: `"redact"` (default), `"block"`, or `"warn"` and send it.
#' @param eval_timeout Seconds that one piece of R code may run, or 0 for no
#'   limit. Unset, it is 0 in an interactive session and 600 otherwise.
#' @param prompt_timeout Seconds of silence from the model after which a request fails. Default 300.
#'   Time spent running a tool or waiting for your answer does not count.
#' @param prompt_timeout_cold Used in place of `prompt_timeout` when a turn has to start a CLI
#'   first. Default 300.
#' @param edit_in_place Let [hal_do()] and [hal_excel()] replace their call in the
#'   editor. Default `TRUE`.
#' @param do_retries How many more attempts [hal_do()] gets. Default 2.
#' @param do_on_fail What a failed [hal_do()] does: `"warn"` or `"abort"`. Unset, it
#'   warns in an interactive session and aborts otherwise.
#' @param verify Let [hal_do()] say what changed in a data frame. Default `TRUE`.
#' @param plot_vision Send the plots that the model draws back to it. Default
#'   `TRUE`.
#' @param permission_policy `"guarded"` (default) runs what is harmless or can be
#'   undone, and asks about the rest. The others are `"auto-allow"`,
#'   `"auto-deny"`, `"ask"`, or a function. See `vignette("safety")`.
#' @param session_quiet Hide the notices about listed objects and captured
#'   plots, and the footer. Default `FALSE`.
#' @param init_quiet Hide the notice of where data is sent. Default `FALSE`.
#' @param show_thoughts Show the model's reasoning. Default `FALSE`.
#' @param backend `"copilot"`, `"claude"`, `"codex"` (a ChatGPT subscription) or `"vscode"`: where a
#'   model id with no prefix goes. Unset, it is `"copilot"`, or `"vscode"` in a Positron that has
#'   [hal's extension][hal_install_bridge].
#'   Setting it clears a `default_model` that has a prefix or is a chat.
#' @param quiet Don't report the changes.
#' @param tools The names of the tools to offer. Default: all.
#' @param max_steps The most requests in one turn. Default 50.
#' @param max_cost US dollars after which a turn makes no more requests. Where the
#'   price is [not known][hal_usage], and on the CLIs, a warning says that it could not
#'   be applied. Default: no limit.
#' @param allowed_models Patterns such as `"ollama/*"` or `"copilot"`. Nothing is sent to a
#'   model that matches none. Default: any model.
#' @param private Paths to keep from the model, as `.gitignore` patterns. A
#'   `.halignore` file in the project adds to them.
#' @param share_data Which tool results the model is sent: `"all"` (default); `"review"`, where you
#'   approve each one; or `"schema"`, which sends names, types and sizes but no values. See
#'   `vignette("data-governance")`.
#' @param undo_limit The most bytes that hal keeps for [hal_undo()]. Past that, the oldest turns can
#'   no longer be undone. Default 1e9.
#' @param undo_days Days that the old contents of files are kept for
#'   [hal_undo()] after R ends. Default 7; 0 keeps none.
#' @param history_days Days that an interactive session's [conversations are kept][hal_conversations]
#'   on disk; 0 keeps none. Unset, it is 30, or 0 if `undo_days` is 0 or `share_data` is not `"all"`.
#' @param audit_file A file that each entry of [hal_audit()] is appended to, as
#'   JSON Lines.
#' @param context_tokens The size of the model's context window, in tokens. When it is 80% full, the
#'   conversation is [shortened][hal_compact]. Unset, it is the size that hal
#'   [knows for the model][hal_models], or else 128,000. Ollama loads its model with this size.
#' @param effort How hard the model thinks before it answers: `"low"`, `"medium"` or `"high"`. More
#'   effort is slower and costs more. Unset, the vendor decides.
#' @param data_notes Tell the model, and you, what is odd in a table when its code first uses it: codes
#'   such as -99, repeated keys or rows, spellings of one value, numbers held as text and missing
#'   values. Default `TRUE`. See `vignette("agent-tools")`.
#' @returns `hal_configure()`: invisibly, a named list with one string for each
#'   change. `hal_config()`: a list of all the values in effect, and
#'   `current_user`.
#' @export
#' @examples
#' hal_configure(max_steps = 20)
#' hal_config()$max_steps
#' options(hal.max_steps = NULL)
hal_configure <- function(
  use_colors = NULL,
  stream = NULL,
  stream_speed = NULL,
  default_model = NULL,
  system_prompt = NULL,
  eval_denylist = NULL,
  credential_action = NULL,
  eval_timeout = NULL,
  prompt_timeout = NULL,
  prompt_timeout_cold = NULL,
  edit_in_place = NULL,
  do_retries = NULL,
  do_on_fail = NULL,
  verify = NULL,
  plot_vision = NULL,
  permission_policy = NULL,
  session_quiet = NULL,
  init_quiet = NULL,
  show_thoughts = NULL,
  backend = NULL,
  quiet = FALSE,
  tools = NULL,
  max_steps = NULL,
  max_cost = NULL,
  allowed_models = NULL,
  private = NULL,
  share_data = NULL,
  undo_limit = NULL,
  undo_days = NULL,
  audit_file = NULL,
  context_tokens = NULL,
  effort = NULL,
  data_notes = NULL,
  history_days = NULL
) {
  check_flag(quiet)
  values <- Filter(Negate(is.null), mget(names(setting_rules)))
  for (name in names(values)) {
    setting_check(name, values[[name]])
  }
  if (!is.null(audit_file)) {
    values$audit_file <- absolute_path(audit_file)
  }
  if (!is.null(backend) && is.null(default_model)) {
    model <- getOption("hal.default_model") %||% setting_inherited("default_model", environment())
    if (!is.null(model_backend(model))) {
      values["default_model"] <- list(NULL)
    }
  }
  # A new default also replaces a model that was chosen earlier with `hal(model = )`.
  if (
    !is_model_calling() &&
      !is.null(the$session) &&
      any(c("backend", "default_model") %in% names(values))
  ) {
    the$session$model <- NULL
  }

  changes <- Map(setting_change, names(values), values)
  if (!quiet && length(changes)) {
    hal_inform(paste(changes, collapse = "\n"))
  }
  short <- c(
    use_colors = "colors",
    stream = "streaming",
    stream_speed = "speed",
    default_model = "model"
  )
  renamed <- names(changes) %in% names(short)
  names(changes)[renamed] <- short[names(changes)[renamed]]
  invisible(changes)
}

setting_change <- function(name, value) {
  setting_write(name, value)
  shown <- if (is.null(value)) {
    "cleared, so that the backend is used"
  } else if (is.function(value)) {
    "your function"
  } else if (name == "system_prompt") {
    sprintf("%d characters", nchar(value, allowNA = TRUE))
  } else if (length(value)) {
    listed(model_id(value))
  } else {
    "none"
  }
  paste0(name, ": ", shown)
}

absolute_path <- function(path) {
  file.path(normalizePath(dirname(path), "/", mustWork = FALSE), basename(path))
}

#' @rdname hal_configure
#' @export
hal_config <- function() {
  settings <- settings_read()
  denylist <- list(settings$eval_denylist %||% default_denylist)
  c(replace(settings, "eval_denylist", denylist), list(current_user = current_user()))
}
