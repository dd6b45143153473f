# An agent is one conversation and what belongs to it. `hal()`, each client and each
# use of a verb has one.

agent_new <- function(tools = NULL, model = NULL, mode = NULL) {
  mode <- mode %||% getOption("hal.mode", "agent")
  check_choice(mode, modes, "options(hal.mode)", NULL)
  agent <- new.env(parent = emptyenv())
  agent$conversation <- conversation_new()
  agent$tools <- tools %||% list()
  agent$model <- model
  agent_set_mode(agent, mode)
  agent
}

agent_forget <- function(agent, call = caller_env()) {
  if (!is.null(agent$turn)) {
    stop_busy(call)
  }
  conversation_close(agent$conversation)
  mode <- agent$mode
  agent$conversation <- conversation_new()
  agent$id <- agent$mode <- agent$outcome <- NULL
  agent_set_mode(agent, mode %||% "agent")
}

agent_route <- function(agent, settings, call) {
  route_for(agent$model %||% settings$default_model, settings$backend, call, agent$cli_path)
}

prompt_job <- function(text, context = NULL) {
  list(prompt = list(text = text, context = context))
}

# Runs a client's job. A failure is an error.
agent_run <- function(agent, job, env, echo, timeout, call = caller_env()) {
  settings <- settings_read(call)
  if (!is.null(setting_check("prompt_timeout", timeout, "timeout", call))) {
    settings$prompt_timeout <- settings$prompt_timeout_cold <- timeout
  }
  settings$system_prompt <- agent$system_prompt %||% settings$system_prompt
  settings$session_quiet <- settings$session_quiet || agent$quiet || echo != "all"
  settings$permission_policy <- agent$policy %||% settings$permission_policy
  outcome <- turn_run(
    agent,
    job,
    env,
    settings,
    agent_route(agent, settings, call),
    view_new(settings, echo),
    call
  )
  agent$outcome <- outcome[c("stop_reason", "answered")]
  outcome_check(outcome, call)
}

outcome_check <- function(outcome, call) {
  if (!is.null(outcome$error)) {
    stop(failure_condition(outcome$error, call))
  }
  outcome
}

agent_print <- function(agent, class) {
  cat("<", class, "> ", agent$model %||% "default model", "\n", sep = "")
  if (length(agent$tools)) {
    cat("Tools: ", listed(names(agent$tools)), "\n", sep = "")
  }
}
