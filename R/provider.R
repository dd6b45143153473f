# What the user has registered for pipelines, and what tool packages have supplied.

#' Connect pipelines to your own systems
#'
#' A provider is an R function that serves the tools declared with its name, as
#' in `tool Board : Jira(Env.JIRA_TOKEN, site: "lab.example.com")`. What it returns
#' is the stage's value. A name is looked up in the session, then among the
#' [built-in providers][hal_providers], then in tool packages.
#'
#' @section The call:
#' | Field | Holds |
#' |---|---|
#' | `tool` | The declaration's `name`, `provider` and `args`, with `Env.*` not read |
#' | `method` | The method's name |
#' | `positional`, `named` | The arguments, as lists. A model's are all named. |
#' | `config(key, default)` | An argument of the declaration, by name or by position from 1 |
#' | `via_agent`, `chosen` | Whether the call came through an agent; whether the model picked it |
#' | `signal` | `$cancelled()`, `$remaining()` in seconds, `$check()` and `$cancel()` |
#'
#' `config()` reads `Env.*`, and raises `TOOL_CONFIG` for a variable that is unset
#' or an argument that is absent and has no default. `signal$check()` raises
#' `CANCELLED` or `TIMEOUT`, and `signal$cancel()` ends the run.
#'
#' A call has 120 seconds unless its tool has a `@timeout`. R code is stopped with
#' [setTimeLimit()], but compiled code and [Sys.sleep()] only when they return. A
#' late result is discarded.
#'
#' @section The services:
#' * `fetch(url, method = "GET", headers = list(), body = NULL)` returns `status`,
#'   `headers` and `body` (text, or raw if binary), whatever the status. A list
#'   is sent as JSON; wrap a vector of one in [I()] to keep it an array. It obeys
#'   the signal, and drops your headers on a redirect to another origin.
#' * `sql(url)` returns a DBI connection for `sqlite:path`, `duckdb:path` or
#'   `postgres://...`. hal keeps one for each URL, so do not disconnect it. Given
#'   a connection or a pool, it returns that.
#' * `vectors(namespace = "default", path = NULL)` returns a store, in memory for
#'   the session unless `path` names a file. It has `$add(id, text, metadata = NULL)`,
#'   which replaces texts of the same id, `$search(query, n = 5)`, which gives a
#'   data frame of `id`, `text`, `score` (the cosine) and `metadata`, `$delete(id)`
#'   and `$count()`. `metadata` has a row or an element for each text, or is one
#'   named list for all, and is kept as JSON.
#' * `embed(text, model = getOption("hal.embed_model"))` returns a matrix with a
#'   row for each string, and is what the store uses. With no model it is lexical:
#'   it hashes words into 512 dimensions, offline, and knows nothing of their
#'   meaning. A model such as `"openai/text-embedding-3-small"` is sent the text,
#'   scanned for secrets.
#'
#' @section Tool packages:
#' A package can supply providers, System methods and adapters. It exports
#' `hal_extension()`, which registers them, and lists them in its DESCRIPTION:
#'
#' ```
#' Config/hal/providers: Jira, Confluence
#' Config/hal/systems: Slugify
#' Config/hal/prefixes: groq/
#' ```
#'
#' `$plan()` and `$run()` call that function once, when a file needs a listed name
#' that nothing else supplies, and keep only what is listed. If two packages list
#' a name, call the `hal_extension()` of one yourself.
#'
#' @param name The provider's name: letters, digits and `_`. Registering it again
#'   replaces it.
#' @param fn `function(call, services)`, or `NULL` to remove the provider.
#' @param description What it connects to. A model is told this for a method with
#'   no description of its own.
#' @param methods A list of methods, each a list of `name`, `description`, `params`
#'   (a JSON Schema, as a list or as text) and `effect`: `"read"` changes nothing,
#'   `"write"` changes local state, and `"external"` acts elsewhere or can't be
#'   undone. A method with no effect counts as external. Or a
#'   `function(call, services)` that returns such a list, which is called at most
#'   once for each tool and run, with only `tool`, `config` and `signal` in `call`.
#'   Without `methods` the tool can't be offered to a model.
#' @returns `name`, invisibly.
#' @seealso [hal_pipelines()], [hal_abort()], `vignette("custom-tools")`
#' @export
#' @examples
#' hal_register_provider(
#'   "Greeter",
#'   function(call, services) paste0(call$config("word", "Hello"), ", ", call$positional[[1]]),
#'   methods = list(list(name = "greet", description = "Greets a person.", effect = "read"))
#' )
#' pipelines <- hal_pipelines(text = c(
#'   'tool Door : Greeter(word: "Welcome")',
#'   "pipeline Greet(who: String): who |> Door.greet()"
#' ))
#' pipelines$run("Greet", "everyone")
#' hal_register_provider("Greeter", NULL)
hal_register_provider <- function(name, fn, description = NULL, methods = NULL) {
  as_bad_input({
    check_file_name(name)
    check_callable(fn, c("call", "services"), null = TRUE)
    check_string(description, null = TRUE)
    if (is.function(methods)) {
      check_callable(methods, c("call", "services"))
    } else {
      methods <- if (length(methods)) methods_check(methods)
    }
  })
  the$registry$providers[[name]] <- if (!is.null(fn)) {
    list(fn = fn, description = description, methods = methods, by_model = is_model_calling())
  }
  invisible(name)
}

check_file_name <- function(name) {
  is_name <- \(x) is_string(x) && grepl("^[A-Za-z_][A-Za-z0-9_]*$", x)
  checker(is_name, "a name of letters, digits and _")(name)
}

check_callable <- function(x, arguments, null = FALSE, arg = rlang::caller_arg(x)) {
  takes <- function(x) {
    formals <- if (is.function(x)) names(function_arguments(x))
    "..." %in% formals || length(formals) >= length(arguments)
  }
  checker(takes, sprintf("a `function(%s)`", toString(arguments)))(x, null, arg)
}

# The methods by name, each with all its fields.
methods_check <- function(methods) {
  checker(\(x) is.list(x) && all(vapply(x, is.list, NA)), "a list of lists, one for each method")(
    methods
  )
  methods <- Map(method_check, methods, sprintf("methods[[%d]]", seq_along(methods)))
  names(methods) <- vapply(methods, `[[`, "", "name")
  checker(\(x) !anyDuplicated(names(x)), "a list in which no name is repeated")(methods)
  methods
}

method_check <- function(method, arg) {
  fields <- c("name", "description", "params", "effect")
  field <- \(name) paste0(arg, "$", name)
  checker(
    \(x) rlang::is_named(x) && all(names(x) %in% fields),
    paste("a list with only", toString(fields))
  )(method, arg = arg)
  is_name <- \(x) is_string(x) && grepl("^[A-Za-z0-9_-]+$", x)
  checker(is_name, "a name of letters, digits, _ and -")(method$name, arg = field("name"))
  check_string(method$description, null = TRUE, arg = field("description"))
  check_choice(method$effect %||% "external", tool_effects, field("effect"))
  params <- if (is_string(method$params)) {
    json_parse(method$params, arrays = "list") %||% method$params
  } else {
    method$params
  }
  is_object <- \(x) {
    is.list(x) && is_all_named(x) && is_schema(x) && is_string(x[["type"]] %||% "object", "object")
  }
  check_params <- checker(is_object, "the JSON Schema of an object, as a list or as text")
  check_params(params, TRUE, field("params"))
  method$params <- params %||% object_schema(list())
  method
}

provider_find <- function(name, needed) {
  provider <- the$registry$providers[[name]] %||%
    builtin_providers()[[name]] %||%
    package_supply("providers", name)
  if (is.null(provider) && needed) {
    stop_pipeline(
      "TOOL_CONFIG",
      sprintf("There is no provider `%s`.", name),
      did_you_mean(name, c(names(the$registry$providers), names(builtin_providers()))),
      " Add it with `hal_register_provider()`, or install the package that has it."
    )
  }
  provider
}
