# A request says what one turn is to do. It is checked once, here, and nothing changes it later.
# What it does not say itself comes from the user's settings.

# * `job`: a name, or a list of one named thing, as in Rust's `Job`.
# * `route`: where it goes. See `route_for()`.
# * `env`: where the model's code runs.
# * `instructions`: the system prompt.
# * `tools`: the names of the tools on offer, or `NULL` for all that the agent has.
# * `answer`: the JSON Schema that the last reply must fit.
# * `memory`: whether the project's notes go with the first prompt.
# * `plots`: whether the model is sent the plots that it draws.
# * `policy`: the `permission_policy`.
# * `timeout`: the seconds of silence after which a request to the model fails.
# * `limits`: any of `max_steps`, `conclude`, `result_limit` and `sampling`, as in Rust's settings.
# * `repeatable`: whether output that depends on what ran before is left out, as for a document.
# * `rows`: the functions that give the prompts of `hal_map()` and take its answers.
# * `while_asking`: a function of an answer that has yet to be computed, and of its question.
request_new <- function(
  job,
  settings,
  route,
  env = globalenv(),
  instructions = system_prompt(settings$system_prompt),
  tools = settings$tools,
  answer = NULL,
  memory = FALSE,
  plots = settings$plot_vision,
  policy = settings$permission_policy,
  timeout = NULL,
  limits = list(),
  repeatable = FALSE,
  rows = NULL,
  while_asking = \(answer, question) answer,
  call = parent.frame()
) {
  setting_check("prompt_timeout", timeout, "timeout", call)
  list(
    job = job,
    kind = names(job) %||% job,
    settings = settings,
    route = route,
    env = env,
    instructions = instructions,
    tools = if (isFALSE(route$supports_tools)) character() else tools,
    answer = answer,
    memory = memory,
    plots = plots,
    policy = policy,
    timeout = timeout,
    limits = c(limits, if (is.null(limits$max_steps)) list(max_steps = settings$max_steps)),
    repeatable = repeatable,
    rows = rows,
    while_asking = while_asking,
    call = call
  )
}

prompt_job <- function(text, context = NULL, attach = character()) {
  list(prompt = list(text = text, context = context, attach = I(attach)))
}

# The settings for any turn that this request's code starts, which gets no more rights than it has.
request_child_settings <- function(request) {
  limits <- list(permission_policy = request$policy)
  # A verb's code is run with `eval_r` alone, but that is no choice of the user's.
  if (request$kind != "code") {
    limits["tools"] <- list(request$tools)
  }
  replace(request$settings, names(limits), limits)
}

# The request, the settings and the agent's tools and mode, as Rust reads them.
request_for_rust <- function(request, agent) {
  settings <- request$settings
  limits <- request$limits
  list(
    endpoint = request$route$endpoint,
    cli = request$route$cli,
    plan_file = if (identical(agent$mode, "plan")) agent$plan_file,
    system_prompt = request$instructions,
    tools = if (!is.null(request$tools)) I(request$tools),
    host_tools = unname(lapply(agent$tools, tool_for_rust)),
    max_steps = if (identical(agent$mode, "autopilot")) .Machine$integer.max else limits$max_steps,
    conclude = isTRUE(limits$conclude),
    sampling = as_object(limits$sampling),
    effort = settings$effort,
    wants_thoughts = settings$show_thoughts || !is.null(agent$on_thought),
    answer = request$answer,
    context_tokens = settings$context_tokens,
    result_limit = limits$result_limit,
    editor = editor_at_hand(),
    eval_timeout = min(settings$eval_timeout, 1e9),
    plot_vision = request$plots,
    max_cost = if (!is.null(settings$max_cost)) min(settings$max_cost, 1e15),
    sends_notes = request$memory,
    prompt_timeout = min(request$timeout %||% settings$prompt_timeout, 1e8),
    prompt_timeout_cold = min(request$timeout %||% settings$prompt_timeout_cold, 1e8),
    permission_policy = policy_name(request$policy),
    credential_action = settings$credential_action,
    share_data = settings$share_data,
    allowed_models = if (!is.null(settings$allowed_models)) I(settings$allowed_models),
    private = I(as.character(settings$private)),
    audit_file = audit_path(settings),
    places = places(request$call),
    undo = list(store = journal_store(settings), limit = floor(min(settings$undo_limit, 2^53)))
  )
}

audit_path <- function(settings) {
  if (!is.null(settings$audit_file)) absolute_path(settings$audit_file)
}
