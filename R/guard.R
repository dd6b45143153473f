# Keeps a model's code from changing the rules that it runs under.

guarded_variables <- c(
  paste0("HAL_", c("MODEL", "BACKEND", "ALLOWED_MODELS")),
  "OLLAMA_HOST",
  "COPILOT_CLI_PATH",
  "CLAUDE_CLI_PATH",
  "HAL_BRIDGE_FILE",
  paste0(c("OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER"), "_BASE_URL")
)

# `settings` is `NULL` for the user's own functions, which may change anything.
guard_begin <- function(settings) {
  if (is.null(settings)) {
    return(NULL)
  }
  guard <- list(
    frozen = the$frozen,
    options = hal_options(),
    variables = Sys.getenv(guarded_variables, NA, names = FALSE),
    adapters = the$adapters,
    registry = the$registry,
    package_adapters = the$package_adapters,
    exported = the$exported,
    tools = the$session$tools
  )
  the$frozen <- the$frozen %||% list(settings = settings, adapters = the$adapters)
  guard
}

# Puts back what changed, and returns its names.
guard_end <- function(guard) {
  if (is.null(guard)) {
    return(NULL)
  }
  the$frozen <- guard$frozen
  changed <- NULL
  current <- hal_options()
  if (!identical(current, guard$options)) {
    changed <- names_differing(guard$options, current)
    options(lapply(set_names(changed), \(name) guard$options[[name]]))
  }
  variables <- Sys.getenv(guarded_variables, NA, names = FALSE)
  if (!identical(variables, guard$variables)) {
    old <- set_names(guard$variables, guarded_variables)
    changed <- c(changed, names_differing(old, set_names(variables, guarded_variables)))
    variables_write(old)
    the$exported <- guard$exported
  }
  if (!identical(the$adapters, guard$adapters)) {
    changed <- c(changed, "adapters")
    the$adapters <- guard$adapters
  }
  if (!identical(the$registry, guard$registry)) {
    changed <- c(changed, "providers")
  }
  the$registry <- guard$registry
  the$package_adapters <- guard$package_adapters
  # A tool would be a way to call a function that the denylist never sees.
  if (length(the$session$tools) && !identical(the$session$tools, guard$tools)) {
    changed <- c(changed, "tools")
    the$session$tools <- guard$tools %||% list()
  }
  changed
}

# Unlike `options()`, this does not sort. It is a copy: `.Options` is live.
all_options <- function() {
  as.list(.Options)
}

# With `rlang_interactive` the code could decide whether the user is asked.
hal_options <- function() {
  options <- all_options()
  options[startsWith(names(options), "hal.") | names(options) == "rlang_interactive"]
}

names_differing <- function(old, new) {
  old <- as.list(old)
  new <- as.list(new)
  Filter(\(name) !identical(old[[name]], new[[name]]), union(names(old), names(new)))
}

# For what would give a model's code a way round its rules.
check_not_model <- function(call = caller_env()) {
  if (!is.null(the$frozen)) {
    hal_stop(
      c("A model's code can't do this.", i = "The user can, at the console."),
      "permission",
      call = call
    )
  }
}
