# Each setting's default and legal values, and how it is read.

policies <- c("guarded", "auto-allow", "auto-deny", "ask")
backends <- c("vscode", "copilot", "claude", "codex")

rule <- function(default, test, wanted) {
  list(default = default, test = test, wanted = wanted)
}

rule_flag <- function(default) {
  rule(default, is_bool, "TRUE or FALSE")
}

rule_choice <- function(default, values) {
  rule(default, \(x) is_string(x, values), one_of(values))
}

rule_amount <- function(default, unit) {
  rule(default, is_number, sprintf("a number of %s, 0 or more", unit))
}

rule_timeout <- rule(300, \(x) is_number(x) && x > 0, "a number of seconds above 0")
rule_text <- rule(NULL, is_text, "one non-empty string")
rule_names <- rule(NULL, is_names, "a character vector with no missing or empty value")

setting_rules <- list(
  use_colors = rule_flag(TRUE),
  stream = rule_flag(TRUE),
  stream_speed = rule_choice("medium", c("instant", "fast", "medium", "slow")),
  default_model = rule(NULL, is_model, model_wanted),
  system_prompt = rule(NULL, is_string, "one string"),
  eval_denylist = rule(NULL, \(x) isFALSE(x) || is_names(x), "function names, or FALSE"),
  credential_action = rule_choice("redact", c("redact", "warn", "block")),
  eval_timeout = rule_amount(NULL, "seconds"),
  prompt_timeout = rule_timeout,
  prompt_timeout_cold = rule_timeout,
  edit_in_place = rule_flag(TRUE),
  do_retries = rule(2L, \(x) is_number(x, whole = TRUE), "a whole number, 0 or more"),
  do_on_fail = rule_choice(NULL, c("warn", "abort")),
  verify = rule_flag(TRUE),
  plot_vision = rule_flag(TRUE),
  permission_policy = rule(
    "guarded",
    \(x) is.function(x) || is_string(x, policies),
    paste("a function or", one_of(policies))
  ),
  session_quiet = rule_flag(FALSE),
  init_quiet = rule_flag(FALSE),
  show_thoughts = rule_flag(FALSE),
  backend = rule_choice(NULL, backends),
  tools = rule_names,
  max_steps = rule(50L, \(x) is_number(x, 1, whole = TRUE), "a whole number, 1 or more"),
  max_cost = rule_amount(NULL, "US dollars"),
  allowed_models = rule_names,
  private = rule_names,
  share_data = rule_choice("all", c("all", "review", "schema")),
  undo_limit = rule_amount(1e9, "bytes"),
  undo_days = rule_amount(7, "days"),
  audit_file = rule_text,
  context_tokens = rule(
    NULL,
    \(x) is_number(x, 1000, whole = TRUE),
    "a whole number, 1,000 or more"
  ),
  effort = rule_choice(NULL, c("low", "medium", "high")),
  data_notes = rule_flag(TRUE),
  history_days = rule_amount(NULL, "days")
)

setting_options <- set_names(paste0("hal.", names(setting_rules)), names(setting_rules))
setting_defaults <- lapply(setting_rules, \(rule) rule$default)

# The variables that carry a setting to workers and renders.
setting_variables <- c(
  default_model = "HAL_MODEL",
  backend = "HAL_BACKEND",
  allowed_models = "HAL_ALLOWED_MODELS"
)

setting_check <- function(name, value, arg = name, call = parent.frame()) {
  rule <- setting_rules[[name]]
  if (!is.null(value) && !rule$test(value)) {
    stop_argument(value, arg, rule$wanted, call)
  }
  value
}

# All settings as they are now. Scripts set the options directly, so those are
# checked too.
settings_read <- function(call = parent.frame()) {
  if (is_model_calling()) {
    return(model_rules()$settings)
  }
  settings <- lapply(setting_options, getOption)
  for (name in names(settings)[!vapply(settings, is.null, NA)]) {
    setting_check(name, settings[[name]], sprintf("options(hal.%s)", name), call)
  }
  for (name in names(setting_variables)) {
    settings[name] <- list(settings[[name]] %||% setting_inherited(name, call))
  }
  is_unset <- vapply(settings, is.null, NA)
  settings[is_unset] <- setting_defaults[is_unset]
  attended <- is_interactive()
  settings$eval_timeout <- settings$eval_timeout %||% if (attended) 0 else 600
  settings$do_on_fail <- settings$do_on_fail %||% if (attended) "warn" else "abort"
  settings$backend <- settings$backend %||% if (positron_has_bridge()) "vscode" else "copilot"
  settings
}

# A process ignores what it exported itself, so that clearing the option works.
setting_inherited <- function(name, call) {
  variable <- setting_variables[[name]]
  value <- Sys.getenv(variable)
  if (!nzchar(value) || identical(value, the$exported[[name]])) {
    return(NULL)
  }
  if (name == "allowed_models") {
    value <- setdiff(trimws(strsplit(value, ",", fixed = TRUE)[[1]]), "")
  }
  setting_check(name, value, variable, call)
}

setting_write <- function(name, value) {
  options(set_names(list(value), setting_options[[name]]))
  variable <- setting_variables[name]
  if (is.na(variable)) {
    return(invisible())
  }
  value <- model_id(value)
  # An empty variable would mean no limit, and an empty list means no model.
  text <- if (!is.null(value)) {
    if (length(value)) paste(value, collapse = ",") else ","
  }
  variables_write(set_names(text %||% NA_character_, variable))
  the$exported[[name]] <- text
}

# Sets environment variables, and unsets those that are `NA`.
variables_write <- function(values) {
  Sys.unsetenv(names(values)[is.na(values)])
  if (!all(is.na(values))) {
    do.call(Sys.setenv, as.list(values[!is.na(values)]))
  }
}

current_user <- function() {
  names <- Sys.getenv(c("USER", "USERNAME", "LOGNAME"))
  c(unname(names[nzchar(names)]), "User")[[1]]
}

system_prompt <- function(text) {
  if (is.null(text)) {
    return(prompt_file("system"))
  }
  gsub("{user}", current_user(), text, fixed = TRUE)
}

prompt_file <- function(name) {
  key <- paste0("prompt_", name)
  the$cache[[key]] <- the$cache[[key]] %||%
    paste(readLines(system.file("prompts", paste0(name, ".md"), package = "hal")), collapse = "\n")
}
