# The `R` provider: a method for each function that the declaration names.

functions_describe <- function(tool, run) {
  args <- tool$declaration$args
  names <- args[names_of(args) == ""]
  effect <- args[["effect"]] %||% "external"
  with_code("TOOL_CONFIG", check_choice(effect, tool_effects))
  if (
    !length(names) || !all(vapply(names, is_text, NA)) || !all(names_of(args) %in% c("", "effect"))
  ) {
    stop_tool_config(
      "`%s` must name functions, as in `R(\"stats::median\", effect: read)`.",
      tool$name
    )
  }
  methods <- lapply(unlist(names, use.names = FALSE), function(name) {
    c(
      list(
        name = function_method(name),
        effect = effect,
        refusal = function_refusal(name, run$settings$eval_denylist)
      ),
      function_find(name, run$source$env)
    )
  })
  names(methods) <- vapply(methods, `[[`, "", "name")
  if (anyDuplicated(names(methods))) {
    stop_tool_config(
      "Two functions of `%s` would be the same method. Put them in two tools.",
      tool$name
    )
  }
  methods
}

function_find <- function(name, env) {
  parts <- strsplit(name, "::", fixed = TRUE)[[1]]
  own_name <- parts[[length(parts)]]
  fun <- if (length(parts) == 2) {
    need_package(parts[[1]], paste0("`", name, "`"))
    tryCatch(getExportedValue(parts[[1]], own_name), error = \(error) NULL)
  } else {
    get0(name, env, mode = "function")
  }
  registered <- the$session$tools[[name]]
  fun <- fun %||% registered[["fun"]]
  if (!is.function(fun)) {
    stop_tool_config(
      "Can't find the function `%s`. Define it first, or write `package::name`.",
      name
    )
  }
  if (!identical(fun, registered[["fun"]])) {
    registered <- NULL
  }
  formals <- function_arguments(fun)
  named <- formals[names(formals) != "..."]
  types <- lapply(named, \(default) as_object(c(type = literal_type(default))))
  params <- registered$parameters %||%
    object_schema(types, names(named)[vapply(named, is_missing, NA)])
  # A generic's own arguments are often only `x` and `...`.
  default <- get0(paste0(own_name, ".default"), environment(fun) %||% baseenv(), mode = "function")
  list(
    fun = fun,
    own_name = own_name,
    formals = if (!is.null(args(fun))) as.character(names(formals)) else "...",
    keys = c(names(named), if (!is.null(default)) names(function_arguments(default))),
    description = registered$description %||% sprintf("Calls the R function %s().", name),
    params = c(params, if (is.null(params$additionalProperties)) list(additionalProperties = FALSE))
  )
}

function_refusal <- function(name, denylist) {
  denied <- if (is.null(denylist)) {
    c(default_denylist, deleting_functions, lasting_functions)
  } else {
    denylist
  }
  if (any(c(name, sub("^.*:", "", name)) %in% c(if (is.character(denied)) denied, "q", "quit"))) {
    sprintf("`%s` is on the `eval_denylist`. Call it from a function of your own.", name)
  }
}

functions_arguments <- function(step, run) {
  arguments <- stage_arguments(step, run, function(expression, run) {
    value <- flow_value(expression, run)
    if (expression$kind == "list") list_as_vector(value) else value
  })
  placed <- any(vapply(
    c(step$positional, step$named),
    \(expression) identical(expression$root, "current"),
    NA
  ))
  if (step$kind == "tool" && placed && arguments$piped) {
    arguments[c("positional", "piped")] <- list(list(), FALSE)
  } else if (step$kind == "tool" && !placed && !arguments$piped) {
    arguments[c("positional", "piped")] <- list(c(list(run$current), arguments$positional), TRUE)
  }
  arguments
}

functions_provider <- function(call, services, own) {
  method <- own$tool$methods[[call$method]]
  arguments <- c(call$positional, names_restore(call$named, method$keys))
  no_room <- !"..." %in% method$formals && length(arguments) > length(method$formals)
  if (own$piped && (is.null(arguments[[1]]) || no_room)) {
    arguments <- arguments[-1]
  }
  # The call holds names and not values, which errors and fitted models would keep a copy of.
  symbols <- sprintf(".value%d", seq_along(arguments))
  frame <- list2env(set_names(arguments, symbols), parent = own$run$source$env)
  frame[[method$own_name]] <- method$fun
  call <- as.call(c(
    as.symbol(method$own_name),
    set_names(lapply(symbols, as.symbol), names(arguments))
  ))
  eval(call, frame)
}
