# The `HTTP` provider: requests under one base URL.

http_methods <- function() {
  method <- function(name, effect, sent) {
    description <- sprintf(
      "Sends %s to `path` under the base URL, with any other arguments as %s.",
      toupper(name),
      sent
    )
    method <- builtin_method(name, effect, description, c(path = "string"))
    method[[name]]$params$additionalProperties <- TRUE
    method
  }
  writers <- lapply(c("post", "put", "patch", "delete"), method, "external", "a JSON body")
  c(method("get", "read", "the query"), unlist(writers, recursive = FALSE))
}

# What a template puts into the path stays one value.
http_arguments <- function(step, run) {
  arguments <- stage_arguments(step, run)
  escaped <- \(expression) flow_value(expression, run, \(value) url_escape(value_text(value)))
  if (arguments$piped) {
    arguments[c("positional", "piped")] <- list(list(), FALSE)
  }
  if (has_name(step$named, "path")) {
    arguments$named["path"] <- list(escaped(step$named[["path"]]))
  } else if (length(arguments$positional)) {
    arguments$positional[1] <- list(escaped(step$positional[[1]]))
  }
  arguments
}

http_provider <- function(call, services, own) {
  arguments <- method_arguments(call, own)
  path <- arguments[["path"]]
  check_string(path)
  fields <- arguments[names(arguments) != "path"]
  query <- lapply(if (call$method == "get") fields, query_values)
  base <- config_main(call, "base_url")
  with_code("TOOL_CONFIG", url_under(base, "", character(), character()))
  url <- url_under(base, path, rep(names_of(query), lengths(query)), as.character(unlist(query)))
  token <- call$config("token", NULL)
  response <- services$fetch(
    url,
    method = toupper(call$method),
    headers = c(
      list(Accept = "application/json, */*;q=0.5"),
      if (!is.null(token)) list(Authorization = paste("Bearer", token))
    ),
    body = if (call$method != "get" && (length(fields) || call$method != "delete")) fields
  )
  body <- response$body
  if (response$status >= 400) {
    # Masked before the cut, which could leave half a secret.
    said <- if (is_text(body)) {
      paste0(": ", substr(message_mask(substr(body, 1, 1e5)), 1, 500))
    } else {
      "."
    }
    stop_pipeline("TOOL_ERROR", "The server answered with HTTP ", response$status, said)
  }
  type <- response$headers[tolower(names(response$headers)) == "content-type"]
  is_json <- is_text(body) &&
    if (length(type)) grepl("json", type[[1]], ignore.case = TRUE) else grepl("^\\s*[[{]", body)
  parsed <- if (is_json) json_read(body)
  if (is.null(parsed)) body else parsed[[1]]
}

# A vector or a list gives its key several times.
query_values <- function(value) {
  vapply(
    if (is.null(value) || is.atomic(value) || is_bare_list(value)) {
      unname(as.list(value))
    } else {
      list(value)
    },
    value_text,
    ""
  )
}
