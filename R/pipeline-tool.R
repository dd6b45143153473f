# A run's tools: their settings, their methods, and calls to their providers.
#
# A built-in provider has more than `fn` and `methods`. Its `fn` gets a third argument, with
# the `run`, the `tool` and whether the first positional value is `piped` in unasked. It may
# `describe` its methods from the declaration alone, and read a stage's `arguments` its own way.

tool_open <- function(run, name, needed = TRUE) {
  if (!is.null(run$tools[[name]])) {
    return(run$tools[[name]])
  }
  declared <- run$steps$tools[[name]]
  provider <- provider_find(declared$provider, needed)
  args <- lapply(declared$values, flow_value, run)
  tool <- new_environment(list(
    name = name,
    provider = provider,
    seconds = declared$timeout %||% default_tool_seconds,
    declaration = list(
      name = name,
      provider = declared$provider,
      args = if (any(nzchar(declared$keys))) set_names(args, declared$keys) else args
    ),
    suspect = !run$written && (run$source$by_model || isTRUE(provider$by_model))
  ))
  tool$config <- config_reader(tool$declaration)
  tool$methods <- if (!is.null(provider$describe)) {
    provider$describe(tool, run)
  } else if (is.list(provider$methods)) {
    Filter(
      \(method) !isTRUE(method$writing) || isTRUE(tool$declaration$args[["write"]]),
      provider$methods
    )
  }
  run$tools[[name]] <- tool
  tool
}

config_reader <- function(declaration) {
  keys <- names_of(declaration$args)
  function(key, default) {
    if (!is_text(key) && !is_number(key, 1, whole = TRUE)) {
      stop_tool_config("`call$config()` takes a name or a position. Positions count from 1, not 0.")
    }
    place <- if (is.character(key)) match(key, keys) else which(keys == "")[key]
    if (!is.na(place)) {
      return(env_resolve(declaration$args[[place]]))
    }
    if (missing(default)) {
      wanted <- if (is.character(key)) {
        sprintf("`%s:`", key)
      } else {
        sprintf("an unnamed argument %d", key)
      }
      stop_tool_config("The tool `%s` needs %s in its declaration.", declaration$name, wanted)
    }
    default
  }
}

# A built-in provider's main setting, which may be named or come first.
config_main <- function(call, key) {
  value <- call$config(key, call$config(1, call$config(key)))
  with_code("TOOL_CONFIG", check_text(value, arg = key))
  value
}

tool_prepare <- function(run, name, method) {
  refusal <- tool_open(run, name)$methods[[method]]$refusal
  if (!is.null(refusal)) {
    stop_pipeline("PERMISSION_DENIED", refusal)
  }
}

tool_deadline <- function(tool, outer) {
  deadline_within(outer, tool$seconds, paste("The tool", tool$name))
}

# The effect that the gate judges. A declared effect is not trusted if a model may have declared it.
gated_effect <- function(tool, effect) {
  if (isTRUE(tool$suspect)) "external" else effect %||% "external"
}

# The tool's methods by name, or `NULL`. A provider's function is asked once.
tool_methods <- function(run, tool, deadline) {
  discover <- tool$provider$methods
  if (is.null(tool$methods) && is.function(discover)) {
    if (tool$suspect) {
      run_gate(run, tool$name, "methods", "external", list())
    }
    deadline <- tool_deadline(tool, deadline)
    call <- list(tool = tool$declaration, config = tool$config, signal = signal_new(run, deadline))
    detail <- sprintf("Can't list the methods of `%s`.", tool$name)
    methods <- in_time(
      run,
      deadline,
      "TOOL_ERROR",
      detail,
      provider_apply(discover, run, tool, call)
    )
    tool$methods <- with_code("TOOL_CONFIG", methods_check(methods))
  }
  tool$methods
}

methods_for_rust <- function(tools) {
  lapply(Filter(Negate(is.null), tools), \(methods) {
    unname(lapply(methods, \(method) list(name = method$name, effect = method$effect)))
  })
}

# The call that a stage wrote: its own, or an agent's `tool:`.
tool_stage <- function(run, step, name, deadline) {
  tool <- run$tools[[name]]
  arguments <- (tool$provider$arguments %||% stage_arguments)(step, run)
  effect <- tool_methods(run, tool, deadline)[[step$method]]$effect
  via <- if (step$kind == "tool") "direct" else "agent"
  call <- call_open(run, "tool", paste0(name, ".", step$method), via, effect)
  run_gate(
    run,
    name,
    step$method,
    gated_effect(tool, effect),
    c(arguments$positional, arguments$named)
  )
  value <- tool_perform(run, tool, step$method, arguments, via, deadline)
  call_close(call)
  value
}

stage_arguments <- function(step, run, value = flow_value) {
  piped <- step$kind == "tool" && !length(step$positional)
  list(
    positional = if (piped) list(run$current) else lapply(step$positional, value, run),
    named = lapply(step$named, value, run),
    piped = piped || isTRUE(step$request$piped)
  )
}

tool_perform <- function(run, tool, method, arguments, via, deadline) {
  deadline_check(run, deadline)
  deadline <- tool_deadline(tool, deadline)
  call <- list(
    tool = tool$declaration,
    method = method,
    positional = arguments$positional,
    named = arguments$named,
    config = tool$config,
    via_agent = via != "direct",
    chosen = via == "chosen",
    signal = signal_new(run, deadline)
  )
  in_time(
    run,
    deadline,
    "TOOL_ERROR",
    sprintf("The provider %s failed.", tool$declaration$provider),
    provider_apply(tool$provider$fn, run, tool, call, arguments$piped)
  )
}

provider_apply <- function(provider, run, tool, call, piped = FALSE) {
  if (!isTRUE(tool$provider$builtin)) {
    return(provider(call, services_new(run, call$signal)))
  }
  if (!is.null(call$method) && is.null(tool$methods[[call$method]])) {
    writing <- is.list(tool$provider$methods) && !is.null(tool$provider$methods[[call$method]])
    stop_pipeline(
      "TOOL_CONFIG",
      sprintf("`%s` has no method `%s`.", tool$name, call$method),
      if (writing) {
        " Add `write: true` to its declaration."
      } else {
        paste0(" It has ", listed(names(tool$methods), 20), ".")
      }
    )
  }
  own <- list(run = run, tool = tool, piped = piped)
  with_code(
    "TOOL_ERROR",
    provider(call, services_new(run, call$signal), own),
    c("hal_error_argument", "hal_error_setting")
  )
}

# A built-in method's arguments, all by name. The flowing value stands in only for one
# that is required and not given.
method_arguments <- function(call, own) {
  params <- own$tool$methods[[call$method]]$params
  names <- names(params$properties)
  required <- unlist(params$required)
  given <- names_restore(call$named, names)
  free <- setdiff(names, names(given))
  positional <- call$positional
  if (own$piped) {
    free <- intersect(free, required)
    positional <- if (length(free) && !is.null(positional[[1]])) positional
  }
  unknown <- if (isFALSE(params$additionalProperties)) setdiff(names(given), names)
  absent <- setdiff(required, c(names(given), free[seq_along(positional)]))
  problem <- if (length(unknown)) {
    sprintf("There is no argument `%s`.", unknown[[1]])
  } else if (length(positional) > length(free)) {
    "There are too many arguments."
  } else if (length(absent)) {
    sprintf("`%s` is missing.", absent[[1]])
  }
  if (!is.null(problem)) {
    stop_pipeline(
      "TOOL_ERROR",
      problem,
      sprintf(" The method is %s(%s).", call$method, toString(names))
    )
  }
  c(set_names(as.list(positional), free[seq_along(positional)]), given)
}

# A name in a file has only letters, digits and `_`, so `na_rm` stands for `na.rm`.
as_file_name <- function(names) {
  gsub("[^A-Za-z0-9_]", "_", names)
}

names_restore <- function(arguments, real) {
  keys <- names_of(arguments)
  place <- match(keys, as_file_name(real))
  changed <- !is.na(place) & !keys %in% real
  keys[changed] <- real[place[changed]]
  set_names(as.list(arguments), keys)
}
