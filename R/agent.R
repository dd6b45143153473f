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

agent_forget <- function(agent, call = parent.frame()) {
  if (!is.null(agent$turn)) {
    stop_busy(call)
  }
  conversation_close(agent$conversation)
  mode <- agent$mode
  agent$conversation <- conversation_new()
  agent$id <- agent$mode <- agent$outcome <- agent$tables <- NULL
  agent_set_mode(agent, mode %||% "agent")
}

agent_route <- function(agent, settings, call) {
  route_for(agent$model %||% settings$default_model, settings$backend, call, agent$cli_path)
}

# Runs a client's job. A failure is an error.
agent_run <- function(agent, job, env, echo, timeout, call = parent.frame()) {
  settings <- settings_read(call)
  check_tool_names(settings$tools, names(agent$tools), call)
  request <- request_new(
    job,
    settings,
    agent_route(agent, settings, call),
    env,
    instructions = system_prompt(agent$system_prompt %||% settings$system_prompt),
    policy = agent$policy %||% settings$permission_policy,
    timeout = timeout,
    call = call
  )
  console <- console_presenter(
    settings,
    echo,
    settings$session_quiet || agent$quiet || echo != "all"
  )
  presenter <- presenter_and(
    callbacks_presenter(console, agent$on_text, agent$on_thought, agent$on_tool_call),
    done = \(outcome) agent$outcome <- outcome[c("stop_reason", "answered")]
  )
  drive_or_stop(agent, request, presenter)
}

agent_print <- function(agent, class) {
  cat("<", class, "> ", model_id(agent$model) %||% "default model", "\n", sep = "")
  if (length(agent$tools)) {
    cat("Tools: ", listed(names(agent$tools)), "\n", sep = "")
  }
}
