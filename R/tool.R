tool_types <- c("string", "number", "integer", "boolean", "array", "object")
tool_effects <- c("read", "write", "external")

#' Give the model your own functions
#'
#' A tool is an R function that the model can call. It runs in your session, and
#' can be added at any point of a conversation. A repeated name replaces the
#' earlier tool. `hal_tool()` only builds one; the others add to the
#' conversation of [hal()].
#'
#' The function gets the model's arguments by name. An array of scalars of one
#' type arrives as a vector, and other arrays and objects as lists. A result that
#' is one string is sent as it is. Anything else is sent as JSON with every digit
#' (data frames by row, times in ISO 8601), or printed if JSON can't hold it. An
#' error goes to the model as text, and the turn goes on.
#'
#' If there are more than 64 tools, the rest are left out of requests until the model searches for
#' them.
#'
#' @param fun,fn The function, under either name.
#' @param name The tool's name. Defaults to the function's.
#' @param description What the model is told that it does.
#' @param types A named list that gives arguments a type: `"string"`, `"number"`,
#'   `"integer"`, `"boolean"`, `"array"` or `"object"`. Others take the type of
#'   their default. One with no default is required; if it has no type either, it
#'   is a string, with a warning.
#' @param effect `"read"` changes nothing, and always runs. `"write"` changes the
#'   session or the project. `"external"` acts elsewhere or can't be undone, and
#'   by default asks first.
#' @param tools A list of tools: from `hal_tool()`, from `ellmer::tool()`, or
#'   lists of `name`, `fun` and perhaps `description`, `parameters` (a JSON Schema
#'   as a list) and `effect`.
#' @param specs A list of such lists, where `id` may stand for `name` and
#'   `handler` for `fun`. One with no function is skipped with a warning.
#' @returns `hal_tool()`: a list of `name`, `description`, `fun` and
#'   `parameters`, and `effect` unless that is `"write"`. `hal_register_tool()`:
#'   the same, invisibly. `hal_register_tools()` and `hal_register_tool_specs()`:
#'   the number added, invisibly. `hal_tools()`: the names of the added tools.
#' @seealso [hal_register_package_tools()]
#' @export
#' @examples
#' celsius <- function(fahrenheit) (fahrenheit - 32) / 1.8
#' hal_register_tool(
#'   celsius,
#'   description = "Converts a temperature to Celsius",
#'   types = list(fahrenheit = "number"),
#'   effect = "read"
#' )
#' hal_tools()
#' hal_reset(tools = TRUE)
hal_register_tool <- function(
  fun,
  name = NULL,
  description = NULL,
  types = NULL,
  effect = "write",
  fn = fun
) {
  if (missing(fun) && missing(fn)) {
    check_function(fun)
  }
  check_function(fn, arg = if (missing(fn)) "fun" else "fn")
  expr <- if (missing(fn)) substitute(fun) else substitute(fn)
  tool <- tool_build(fn, expr, name, description, types, effect)
  tools_add(session(), list(tool))
  invisible(tool)
}

#' @rdname hal_register_tool
#' @export
hal_tool <- function(fn, name = NULL, description = NULL, types = NULL, effect = "write") {
  check_function(fn)
  tool_build(fn, substitute(fn), name, description, types, effect)
}

#' @rdname hal_register_tool
#' @export
hal_register_tools <- function(tools) {
  tools <- as_tools(tools)
  tools_add(session(), tools)
  invisible(length(tools))
}

#' @rdname hal_register_tool
#' @export
hal_register_tool_specs <- function(specs) {
  check_list(specs)
  tools <- list()
  for (spec in specs) {
    check_list(spec, arg = "specs[[i]]")
    spec$name <- spec[["name"]] %||% spec[["id"]]
    spec$fun <- spec[["handler"]] %||% spec[["fun"]]
    if (is.function(spec[["fun"]])) {
      tools <- c(tools, list(as_tool(spec)))
    } else {
      hal_warn(
        sprintf("Skipped the spec \"%s\": it has no `handler`.", toString(spec$name)),
        "tool"
      )
    }
  }
  tools_add(session(), tools)
  invisible(length(tools))
}

#' @rdname hal_register_tool
#' @export
hal_tools <- function() {
  if (is.null(the$session)) {
    hal_inform("There is no session yet, so there are no tools.")
  }
  as.character(names(the$session$tools))
}

session_tools <- function() {
  servers_refresh()
  the$session$tools
}

# A misspelt name in the setting `tools` would take a tool away from the model without a word.
check_tool_names <- function(wanted, registered, call) {
  known <- c(builtin_tool_names(), registered, names(the$session$tools))
  for (name in wanted[!wanted %in% known]) {
    problem <- sprintf("The setting `tools` has \"%s\", but there is no such tool.", name)
    guess <- did_you_mean(name, setdiff(known, wanted))
    # Without a likely meaning, it may be the tool of another chat.
    if (nzchar(guess)) {
      stop_bad_argument("tools", problem, i = trimws(guess), call = call)
    }
    hal_warn(c(problem, i = sprintf("The tools are %s.", listed(unique(known), 20))), "tool")
  }
}

tools_add <- function(agent, tools) {
  for (tool in tools) {
    agent$tools[[tool$name]] <- tool
  }
  if (!is.null(the$served$unlisten)) {
    later::later(serve_waiting, loop = later::global_loop())
  }
}

tool_build <- function(fun, expr, name, description, types, effect, call = parent.frame()) {
  if (is_call(expr, c("::", ":::"))) {
    expr <- expr[[3]]
  }
  name <- name %||% if (is.symbol(expr)) as.character(expr)
  check_text(name, call = call)
  check_string(description, null = TRUE, call = call)
  check_choice(effect, tool_effects, call = call)
  arguments <- function_arguments(fun)
  arguments <- arguments[names(arguments) != "..."]
  types <- as.list(types)
  if (!is_all_named(types) || !all(names(types) %in% names(arguments))) {
    stop_argument(
      types,
      "types",
      sprintf("a list named by the function's arguments (%s)", listed(names(arguments))),
      call
    )
  }
  for (argument in names(types)) {
    check_choice(types[[argument]], tool_types, paste0("types$", argument), call)
  }

  required <- names(arguments)[vapply(arguments, is_missing, NA)]
  untyped <- setdiff(required, names(types))
  if (length(untyped)) {
    hal_warn(
      c(
        sprintf("In the tool \"%s\", %s will be sent as a string.", name, listed(untyped)),
        i = "Give other types in `types`."
      ),
      "tool"
    )
  }
  properties <- lapply(set_names(names_of(arguments)), function(argument) {
    list(type = types[[argument]] %||% literal_type(arguments[[argument]]) %||% "string")
  })
  tool <- list(
    name = name,
    description = description %||% sprintf("Calls the R function %s().", name),
    fun = fun,
    parameters = object_schema(properties, required)
  )
  c(tool, if (effect != "write") list(effect = effect))
}

function_arguments <- function(fun) {
  fun <- args(fun)
  if (is.function(fun)) as.list(formals(fun)) else list()
}

object_schema <- function(properties, required = character()) {
  c(
    list(type = "object", properties = set_names(properties, names_of(properties))),
    if (length(required)) list(required = as.list(required))
  )
}

# The JSON type of a default that is a plain constant.
literal_type <- function(default) {
  if (is_missing(default)) {
    return(NULL)
  }
  if (is_call(default, "-", n = 1)) {
    default <- default[[2]]
  }
  if (is.atomic(default) && length(default) == 1 && !is.na(default)) {
    switch(
      typeof(default),
      logical = "boolean",
      integer = "integer",
      double = "number",
      character = "string"
    )
  }
}

as_tools <- function(tools, call = parent.frame()) {
  check_list(tools, call = call)
  lapply(tools, as_tool, call = call)
}

as_tool <- function(tool, call = parent.frame()) {
  if (inherits(tool, c("ellmer::ToolDef", "ToolDef"))) {
    tool <- tool_from_ellmer(tool, call)
  }
  checker(is.list, "a tool from `hal_tool()` or `ellmer::tool()`")(tool, call = call)
  check_text(tool[["name"]], arg = "tool$name", call = call)
  check_function(tool[["fun"]], arg = "tool$fun", call = call)
  check_choice(tool[["effect"]] %||% "write", tool_effects, "tool$effect", call)
  tool[c("server", "run", "label")] <- NULL
  tool$description <- tool[["description"]] %||% ""
  check_string(tool$description, call = call)
  tool$parameters <- tool[["parameters"]] %||% tool[["arguments"]] %||% object_schema(list())
  if (!is_schema(tool$parameters) || !is.list(tool$parameters)) {
    stop_argument(tool$parameters, "tool$parameters", "a JSON Schema as nested lists", call)
  }
  tool
}

is_schema <- function(x, depth = 1) {
  if (is.list(x)) {
    depth < 50 && all(vapply(x, is_schema, NA, depth + 1))
  } else {
    is.null(x) || is.character(x) || is.numeric(x) || is.logical(x)
  }
}

tool_for_rust <- function(tool) {
  list(
    name = tool$name,
    description = tool$description,
    parameters = tool$parameters,
    effect = tool[["effect"]] %||% "write",
    package = tool[["package"]],
    source = tool_source(tool),
    server = tool[["server"]],
    label = tool[["label"]]
  )
}

# In place of `fun`, an MCP server's tool has `server`, and a pipeline's has `run(json)`.
tool_source <- function(tool) {
  if (!is.null(tool[["server"]])) {
    "server"
  } else if (!is.null(tool[["run"]])) {
    "provider"
  } else {
    "session"
  }
}
