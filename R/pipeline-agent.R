# An agent's stage: one turn of the usual loop, in a conversation of its own.

default_max_steps <- 10
default_result_chars <- 16000
max_offered_methods <- 128
max_offered_name_chars <- 64

default_stage_prompt <- "You are one stage of a pipeline, and a program reads your reply. Give the result alone."

agent_prepare <- function(run, step) {
  request <- step$request
  if (is.null(run$routes[[request$model]])) {
    model <- if (request$model == "default") session_model(run$settings) else request$model
    if (is_text(model)) {
      package_adapter_load(model)
    }
    route <- with_code("MODEL_CONFIG", route_for(model, run$settings$backend, NULL), "error")
    run$routes <- c(run$routes, set_names(list(route), request$model))
  }
  if (!is.null(request[["tool"]])) {
    tool_prepare(run, request[["tool"]], step$method)
  }
  if (is.null(request$tools)) {
    return(invisible())
  }
  if (isFALSE(run$routes[[request$model]]$supports_tools)) {
    stop_tool_config(
      "The adapter of \"%s\" can't call tools. Use `tool:`, or another model.",
      request$model
    )
  }
  tools <- lapply(request$tools, tool_open, run = run)
  pending <- vapply(tools, \(tool) is.function(tool$provider$methods), NA)
  lapply(tools[!pending], \(tool) check_described(tool, tool$methods))
  if (!any(pending)) {
    agent_offers(run, step, run$deadline)
  }
}

check_described <- function(tool, methods) {
  if (!length(methods)) {
    stop_tool_config(
      "`%s` can't be offered to a model, because the provider %s describes no methods. %s",
      tool$name,
      tool$declaration$provider,
      "Give `methods` to `hal_register_provider()`."
    )
  }
  methods
}

# The methods that the model may pick, by the names that it is given.
agent_offers <- function(run, step, deadline) {
  methods <- lapply(run$tools[step$request$tools], function(tool) {
    methods <- check_described(tool, tool_methods(run, tool, deadline))
    Filter(\(method) is.null(method$refusal), methods)
  })
  offers <- program_offers(run$program, step$callee, step$request$tools, methods_for_rust(methods))
  names <- vapply(offers, \(offer) paste0(offer$tool, "__", offer$method), "", USE.NAMES = FALSE)
  long <- names[nchar(names) > max_offered_name_chars]
  if (!length(offers)) {
    stop_tool_config("There is no method to offer. Check what the agent equips, and its rules.")
  } else if (length(offers) > max_offered_methods) {
    stop_limit(
      "%d methods are offered, and the limit is %d. Narrow them with `AllowTools`.",
      length(offers),
      max_offered_methods
    )
  } else if (length(long)) {
    stop_limit(
      "`%s` has over %d characters. Shorten the tool's name.",
      long[[1]],
      max_offered_name_chars
    )
  } else if (anyDuplicated(names)) {
    stop_tool_config(
      "Two methods would be offered as `%s`. Rename a tool.",
      names[[anyDuplicated(names)]]
    )
  }
  set_names(offers, names)
}

agent_stage <- function(run, step) {
  request <- step$request
  deadline <- deadline_within(run$deadline, request$timeout, paste("The agent", step$callee))
  offers <- if (!is.null(request$tools)) agent_offers(run, step, deadline)
  prompt <- agent_prompt(run, step, deadline)

  agent <- agent_new(mode = "agent")
  on.exit(conversation_close(agent$conversation))
  picks <- new_environment(list(failures = character()))
  agent$tools <- Map(
    \(name, offer) offer_tool(run, name, offer, deadline, picks),
    names(offers),
    offers
  )
  presenter <- presenter_and(
    console_presenter(run$settings, "none"),
    wait = \() deadline_check(run, deadline),
    text = \(text) deadline_check(run, deadline),
    call = \(call) deadline_check(run, deadline),
    result = \(call) pick_record(run, agent$tools, call, picks)
  )
  numbers <- request$numbers
  model_request <- request_new(
    prompt_job(prompt$text),
    run$settings,
    run$routes[[request$model]],
    instructions = system_prompt(prompt$system),
    tools = as.character(names(offers)),
    limits = list(
      max_steps = as.integer(numbers[["max_steps"]] %||% default_max_steps),
      conclude = TRUE,
      result_limit = numbers[["tool_result_chars"]] %||% default_result_chars,
      sampling = numbers[names(numbers) %in% c("temperature", "top_p", "max_tokens")]
    ),
    while_asking = function(answer, question) {
      with_clock_paused(answer)
      if (question$type == "permit" && answer$answer == "nobody") {
        call_open(run, "tool", question$tool, "chosen", question$effect)
        stop_approval(question$tool)
      }
      answer
    },
    call = NULL
  )
  call <- call_open(run, "model", step_target(step))
  outcome <- tryCatch(
    withCallingHandlers(
      {
        outcome <- drive_now(agent, model_request, presenter)
        list2env(outcome$usage[c("input_tokens", "output_tokens", "cost")], call)
        if (is.null(outcome$error)) outcome else stop(failure_condition(outcome$error, NULL))
      },
      hal_warning_max_steps = \(warning) invokeRestart("muffleWarning"),
      hal_warning_refusal = \(warning) stop_pipeline("MODEL_ERROR", plain_message(warning))
    ),
    error = function(error) {
      stop(as_pipeline_error(
        if (inherits(error, "hal_transport_error")) error$parent else error,
        "MODEL_ERROR",
        "The request to the model failed."
      ))
    }
  )
  deadline_check(run, deadline)
  if (outcome$stop_reason == "max_cost") {
    stop_limit("The stage was stopped at `max_cost`. Raise it with `hal_configure()`.")
  }
  call_close(call)
  outcome$reply
}

# Returns a stage's `system` prompt and its `text`. If the stage has a `tool:` argument, that tool
# is called here.
agent_prompt <- function(run, step, deadline) {
  request <- step$request
  holds_data <- FALSE
  text_of <- function(expression) {
    value <- flow_value(expression, run, prompt_value)
    holds_data <<- holds_data || (expression$kind != "literal" && !is.null(value))
    prompt_value(value)
  }
  section <- \(title, texts) if (length(texts)) paste0(title, ":\n", paste(texts, collapse = "\n"))
  inputs <- if (!request$piped || !is.null(run$current)) vapply(step$positional, text_of, "")
  parts <- c(
    paste("Task:", step$method),
    section("Instructions", vapply(request$instructions, text_of, "")),
    sprintf("Input%s:\n%s", if (length(inputs) > 1) paste0(" ", seq_along(inputs)) else "", inputs),
    section("Parameters", sprintf("%s: %s", names(step$named), vapply(step$named, text_of, "")))
  )
  system <- if (is.null(request$system)) default_stage_prompt else text_of(request$system)
  check_prompt(c(system, parts))
  if (!is.null(request[["tool"]])) {
    result <- prompt_value(tool_stage(run, step, request[["tool"]], deadline))
    parts <- c(parts, section(sprintf("Result of %s.%s", request[["tool"]], step$method), result))
    holds_data <- TRUE
    check_prompt(c(system, parts))
  }
  if (holds_data && run$settings$share_data != "all") {
    what <- paste("the input of", step_target(step))
    with_code(
      "PERMISSION_DENIED",
      with_clock_paused(check_shareable(c(system, parts), what, run$settings, NULL))
    )
  }
  list(system = system, text = paste(parts, collapse = "\n\n"))
}

# Each cell takes a byte at least, so a large value is refused before it is rendered.
prompt_value <- function(x) {
  cells <- if (is.data.frame(x)) {
    prod(dim(x))
  } else if (is.null(dim(x))) {
    length(x)
  } else {
    0
  }
  check_size(cells, "The prompt's size in bytes", "max_input_bytes")
  value_text(x)
}

check_prompt <- function(texts) {
  check_size(sum(nchar(texts, "bytes")), "The prompt's size in bytes", "max_input_bytes")
}

# An offered method, as a tool of the turn.
offer_tool <- function(run, name, offer, deadline, picks) {
  tool <- run$tools[[offer$tool]]
  method <- tool$methods[[offer$method]]
  label <- paste0(offer$tool, ".", offer$method)
  list(
    name = name,
    label = label,
    description = method$description %||% tool$provider$description %||% "",
    parameters = method$params,
    effect = gated_effect(tool, method$effect),
    declared_effect = method$effect,
    check_rules = function(input) {
      if (any(vapply(offer$refusals, refusal_matches, NA, input))) {
        list(refusal = "A rule does not allow these arguments.")
      } else {
        allow <- run_allows(run, offer$tool, offer$method)
        list(approve = offer$approve && !allow, allow = allow)
      }
    },
    run = function(json) {
      arrays <- if (isTRUE(tool$provider$sends_json)) "marked" else "vector"
      named <- json_parse(json, method$params, arrays)
      arguments <- list(positional = list(), named = named, piped = FALSE)
      call <- call_open(run, "tool", label, "chosen", method$effect)
      tryCatch(
        {
          value <- tool_perform(run, tool, offer$method, arguments, "chosen", deadline)
          call_close(call)
          list(value = value)
        },
        hal_error_pipeline = function(error) {
          deadline_check(run, deadline)
          if (error$code %in% c("CANCELLED", "APPROVAL_NEEDED")) {
            stop(error)
          }
          call_close(call, if (error$code == "TIMEOUT") "timeout" else "error")
          picks$failures <- c(picks$failures, label)
          list(error = if (is.null(error$parent)) error$detail else plain_message(error$parent))
        }
      )
    }
  )
}

# A regex that can't be run refuses the call.
refusal_matches <- function(refusal, input) {
  tested <- if (is.null(refusal$argument)) unname(input) else list(input[[refusal$argument]])
  scalars <- rapply(tested, \(x) vapply(x, value_text, ""), how = "unlist")
  if (!length(scalars) && !is.null(refusal$argument)) {
    scalars <- ""
  }
  tryCatch(
    any(grepl(refusal$regex, as.character(scalars), ignore.case = TRUE, perl = TRUE)),
    warning = \(warning) TRUE,
    error = \(error) TRUE
  )
}

# Records a call that the model chose but that never reached a provider. Calls that do reach one are
# recorded as they run.
pick_record <- function(run, tools, record, picks) {
  tool <- Find(\(tool) record$tool %in% c(tool$name, tool$label), tools)
  target <- tool$label %||% message_mask(sub("__", ".", strtrim(record$tool, 200), fixed = TRUE))
  if (record$status == "failed" && target %in% picks$failures) {
    picks$failures <- picks$failures[-match(target, picks$failures)]
  } else if (record$status %in% c("failed", "denied")) {
    outcome <- if (record$status == "denied" || is.null(tool)) "denied" else "error"
    call_close(call_open(run, "tool", target, "chosen", tool$declared_effect), outcome)
  }
}
