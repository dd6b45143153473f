# Keeps a model's code from changing the rules that it runs under.

guarded_variables <- c(
  paste0("HAL_", c("MODEL", "BACKEND", "ALLOWED_MODELS")),
  "OLLAMA_HOST",
  "COPILOT_CLI_PATH",
  "CLAUDE_CLI_PATH",
  "CODEX_CLI_PATH",
  "HAL_BRIDGE_FILE",
  paste0(c("OPENAI", "ANTHROPIC", "GEMINI", "OPENROUTER"), "_BASE_URL")
)

# While a model's code is running, the `settings` and `adapters` that any turn it starts must use.
model_rules <- function() {
  for (turn in the$turns) {
    if (!is.null(turn$model_rules)) {
      return(turn$model_rules)
    }
  }
}

is_model_calling <- function() {
  !is.null(model_rules())
}

# Call this before a model's code runs, and give the result to `guard_end()`.
guard_begin <- function(turn) {
  turn$child_settings <- turn$child_settings %||% request_child_settings(turn$request)
  turn$model_rules <- list(settings = turn$child_settings, adapters = the$adapters)
  list(
    turn = turn,
    options = all_options(),
    variables = Sys.getenv(guarded_variables, NA, names = FALSE),
    adapters = the$adapters,
    registry = the$registry,
    exported = the$exported,
    tools = the$session$tools
  )
}

# Puts back what changed, and returns its names.
guard_end <- function(guard) {
  if (is.null(guard)) {
    return(NULL)
  }
  guard$turn$model_rules <- NULL
  changed <- NULL
  current <- all_options()
  touched <- names_touched(guard$options, current)
  # With `rlang_interactive` the code could decide whether the user is asked.
  touched <- touched[startsWith(touched, "hal.") | touched == "rlang_interactive"]
  if (length(touched)) {
    changed <- Filter(\(name) !identical(guard$options[[name]], current[[name]]), touched)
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
  # A tool would be a way to call a function that the denylist never sees.
  if (length(the$session$tools) && !identical(the$session$tools, guard$tools)) {
    changed <- c(changed, "tools")
    the$session$tools <- guard$tools %||% list()
  }
  changed
}

# Unlike `options()`, this does not sort. It is a copy: `.Options` is live.
all_options <- function() {
  as.vector(.Options, "list")
}

# The names that do not have the very same object in both lists.
names_touched <- function(old, new) {
  if (identical(names(old), names(new))) {
    return(names(new)[!lists_same(new, old, seq_along(new))])
  }
  is_same <- lists_same(new, old, match(names(new), names(old)))
  c(names(new)[!is_same], setdiff(names(old), names(new)))
}

names_differing <- function(old, new) {
  old <- as.list(old)
  new <- as.list(new)
  Filter(\(name) !identical(old[[name]], new[[name]]), union(names(old), names(new)))
}

# Raises an error if the caller is a model's code. It protects what would let that code escape its
# rules.
check_not_model <- function(call = parent.frame()) {
  if (is_model_calling()) {
    hal_stop(
      c("A model's code can't do this.", i = "The user can, at the console."),
      "permission",
      call = call
    )
  }
}
