#' Built-in providers
#'
#' Pipelines can declare tools with these, and all of them can be offered to a
#' model. In HTTP, SQL, Files and VectorStore, the methods that change something
#' exist only with `write: true` in the declaration. Outside R and HTTP,
#' arguments are matched by name and then by position; with no positional
#' argument, the flowing value stands in for the first required one that is not
#' given.
#'
#' @section R:
#' `R("stats::median", "clean_survey", effect: read)`
#'
#' A method for each function, with `_` for `.` in its name and its arguments'
#' names. As with R's pipe, the flowing value is the first argument, unless the
#' call names `current` itself, the value is `NULL`, or no argument is left for it.
#' A list of constants in the file, such as `[0.1, 0.9]`, arrives as a vector.
#'
#' A bare name is looked up from where [hal_pipelines()] was called, and then among
#' the tools from [hal_register_tool()]. The effect is `external` unless you say
#' otherwise. A function on the `eval_denylist` is refused.
#'
#' @section HTTP:
#' `HTTP(base_url, token: Env.X)`
#'
#' `get(path, ...)` reads, with the named arguments as its query. `post`,
#' `put`, `patch` and `delete` are external, with those as a JSON body. The
#' token is sent as a bearer. The flowing value is sent only if you name it.
#' `path` stays under the base URL, and what a template puts in it is
#' percent-encoded. JSON is parsed, and a status of 400 or more is an error.
#'
#' @section SQL:
#' `SQL(url)` or `SQL(connection: "con")`
#'
#' `tables()`, `columns(table)` and `query(sql, params)` read, and give data
#' frames. `execute(sql, params)` writes, and gives the number of rows changed.
#' For the URLs see [hal_register_provider()]; `connection` names a DBI connection
#' or pool where [hal_pipelines()] was called.
#'
#' `query` takes one SELECT or WITH statement, in a transaction that is rolled back.
#' That is a guardrail, and no substitute for a read-only role: a query can still
#' call the database's functions, and DuckDB's can read files. A template in `sql`
#' fails validation: write `?` (`$1` in Postgres) and give the value in `params`.
#'
#' @section Files:
#' `Files(root)`
#'
#' `read(path)` gives a file's text, `list(glob)` paths, and `search(pattern)` a
#' data frame of the `path`, `line` and `text` that match a regular expression.
#' `write(path, text)` and `edit(path, old, new)` write, and give the path; `old`
#' must occur once. `root` is relative to the pipeline file, and paths stay inside
#' it once links are followed. `private` paths are hidden, and start-up files such
#' as `.Rprofile` are not written.
#'
#' @section MCP:
#' `MCP(command, args: [...])` or `MCP(url: "...", token: Env.X)`
#'
#' The server's tools, with `_` for `-` and `.` in their names. Those that it marks
#' as read-only read, and the rest are external. Other named arguments become the
#' server's environment variables. Starting it passes the gate as the external
#' call `Tool.start`, and it stops when the run ends. A result is the tool's
#' structured content, or else its text.
#'
#' @section VectorStore:
#' `VectorStore(namespace: "docs", path: "...")`
#'
#' `search(query, n)` reads. `add(text, id)` and `delete(id)` write; `id`
#' defaults to a hash of the text. The search is lexical: it matches words, not
#' meanings. With `model: "openai/text-embedding-3-small"`, or
#' `options(hal.embed_model)`, texts and queries are sent to that model instead.
#'
#' @name hal_providers
#' @examples
#' pipelines <- hal_pipelines(text = c(
#'   "tool Notes : VectorStore(namespace: 'example', write: true)",
#'   "pipeline Find(notes: Strings, query: String):",
#'   "  notes |> Notes.add() |> Notes.search(query, n: 1)"
#' ))
#' pipelines$run("Find", c("The pump leaks", "Order more filters"), "filters")$text
NULL

builtin_providers <- function() {
  the$cache$builtin_providers <- the$cache$builtin_providers %||%
    lapply(
      list(
        R = list(
          fn = functions_provider,
          describe = functions_describe,
          arguments = functions_arguments
        ),
        HTTP = list(
          fn = http_provider,
          methods = http_methods(),
          arguments = http_arguments,
          sends_json = TRUE
        ),
        SQL = list(fn = sql_provider, methods = sql_methods()),
        Files = list(fn = files_provider, methods = files_methods()),
        MCP = list(
          fn = mcp_provider,
          methods = mcp_methods,
          starts = mcp_starts,
          sends_json = TRUE
        ),
        VectorStore = list(fn = vectors_provider, methods = vectors_methods())
      ),
      c,
      builtin = TRUE
    )
}

# A list of one method. `types` are named by its arguments, of which the first `required`
# must be given.
builtin_method <- function(
  name,
  effect,
  description,
  types = character(),
  required = length(types),
  ...
) {
  params <- object_schema(lapply(types, \(type) list(type = type)), names(types)[seq_len(required)])
  params$additionalProperties <- FALSE
  method <- list(
    name = name,
    description = description,
    params = params,
    effect = effect,
    writing = effect != "read",
    ...
  )
  set_names(list(method), name)
}

files_methods <- function() {
  c(
    builtin_method("read", "read", "Gives a text file's contents.", c(path = "string")),
    builtin_method(
      "list",
      "read",
      "Lists the files that match a glob, or all.",
      c(glob = "string"),
      0
    ),
    builtin_method(
      "search",
      "read",
      "Finds the lines that match a regular expression.",
      c(pattern = "string")
    ),
    builtin_method(
      "write",
      "write",
      "Creates or replaces a file.",
      c(path = "string", text = "string")
    ),
    builtin_method(
      "edit",
      "write",
      "Replaces `old`, which must occur once in the file, with `new`.",
      c(path = "string", old = "string", new = "string")
    )
  )
}

files_provider <- function(call, services, own) {
  arguments <- method_arguments(call, own)
  for (name in names(arguments)) {
    check_string(arguments[[name]], arg = name)
  }
  root <- in_working_folder(config_main(call, "root"), own$run$source$folder)
  if (!dir.exists(root)) {
    stop_tool_config("The folder %s does not exist. `root` is relative to the pipeline file.", root)
  }
  settings <- list(
    root = root,
    homes = homes(),
    working_dir = getwd(),
    private = I(as.character(own$run$settings$private)),
    max_rows = size_limit("max_rows"),
    seconds = min(call$signal$remaining() + limit_grace_seconds, 1e8)
  )
  arguments$glob <- arguments[["glob"]] %||% ""
  result <- folder_call(settings, set_names(list(arguments), call$method))
  if (call$method == "search") {
    list2DF(replace(result, "line", list(as.integer(result$line))))
  } else {
    result
  }
}

vectors_methods <- function() {
  c(
    builtin_method(
      "search",
      "read",
      "Finds the `n` stored texts nearest to a query.",
      c(query = "string", n = "integer"),
      1
    ),
    builtin_method(
      "add",
      "write",
      "Stores a text, in place of any with the same id.",
      c(text = "string", id = "string"),
      1
    ),
    builtin_method("delete", "write", "Removes a stored text.", c(id = "string"))
  )
}

vectors_provider <- function(call, services, own) {
  arguments <- lapply(method_arguments(call, own), list_as_vector)
  rlang::local_options(hal.embed_model = call$config("model", getOption("hal.embed_model")))
  store <- services$vectors(
    call$config("namespace", call$config(1, "default")),
    call$config("path", NULL)
  )
  switch(
    call$method,
    search = store$search(arguments$query, arguments[["n"]] %||% 5),
    add = {
      check_strings(arguments$text, arg = "text")
      id <- arguments[["id"]] %||% vapply(as_utf8(arguments$text), text_hash, "", USE.NAMES = FALSE)
      store$add(id, arguments$text)
      id
    },
    delete = store$delete(arguments$id)
  )
}

# An unnamed list of constants of one type is a vector.
list_as_vector <- function(x) {
  alike <- is_bare_list(x) &&
    is.null(names(x)) &&
    all(vapply(x, \(item) rlang::is_scalar_atomic(item) && is.null(attributes(item)), NA)) &&
    length(unique(vapply(x, typeof, ""))) == 1
  if (alike) unlist(x) else x
}
