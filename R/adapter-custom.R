#' Reach a model that has a format of its own
#'
#' An adapter made from these functions serves [hal()] and pipelines alike, once it is
#' [registered][hal_register_adapter]. hal still makes the requests, with its retries, and scans
#' all that they hold before `transform_request` sees it. Replies are not streamed, and the model
#' is sent no images or PDFs.
#'
#' @inheritParams hal_adapter_openai
#' @param can_handle `function(model)`: `TRUE` or `FALSE`, with no side effects.
#' @param get_url `function(model)`: the address to POST to.
#' @param get_headers `function(key)`: a named list of strings. `key` is the first of `env_keys`
#'   that is set, or `NULL` if there are none.
#' @param transform_request `function(request)`: the list to send as JSON, in which a vector of
#'   length one is a scalar unless it is in `I()` and a `NULL` field is left out. `request` has
#'   `model` (the whole id), `system`, `messages`, `tools`, `temperature`, `top_p`,
#'   `max_tokens` and `effort`; what is not set is `NULL`. A message has `role` (`"user"`, `"assistant"` or
#'   `"tool"`), `content`, and perhaps `tool_calls` or `tool_call_id`. A tool has `name`,
#'   `description` and `params`.
#' @param parse_response `function(body)`: from the parsed JSON, whose arrays are lists, to
#'   `list(text, tool_calls, usage)`. A call is `list(id, name, args)`, with `args` a named list or
#'   JSON text. `usage` has `input_tokens`, `output_tokens` and perhaps `cached_tokens`. Add
#'   `truncated = TRUE` if the reply reached the model's token limit.
#' @param env_keys The environment variables that may hold the key.
#' @param estimate_cost `function(model, usage)`: one request's price in US dollars. Without it,
#'   costs are `NA`.
#' @param supports_tools `FALSE` if the model can't call tools, so that none is offered.
#' @returns The adapter: a list of these arguments.
#' @export
#' @examples
#' plain <- hal_adapter(
#'   "plain",
#'   can_handle = \(model) model == "plain/lab",
#'   get_url = \(model) "http://127.0.0.1:8080/complete",
#'   get_headers = \(key) list(),
#'   transform_request = \(request) {
#'     list(prompt = paste(vapply(request$messages, `[[`, "", "content"), collapse = "\n"))
#'   },
#'   parse_response = \(body) list(text = body$completion),
#'   supports_tools = FALSE
#' )
#' hal_register_adapter(plain)
hal_adapter <- function(
  id,
  can_handle,
  get_url,
  get_headers,
  transform_request,
  parse_response,
  env_keys = character(),
  estimate_cost = NULL,
  supports_tools = TRUE
) {
  fields <- mget(rlang::fn_fmls_names())
  adapter <- structure(fields[!vapply(fields, is_missing, NA)], class = "hal_adapter")
  adapter_check(adapter, "")
  adapter
}

# The body of a request, from Rust's vendor-free form of it.
adapter_encode <- function(adapter, model, json) {
  request <- json_parse(json, arrays = "list")
  request$model <- model
  fields <- c(
    "model",
    "system",
    "messages",
    "tools",
    "temperature",
    "top_p",
    "max_tokens",
    "effort"
  )
  body <- adapter$transform_request(set_names(request[fields], fields))
  if (!is.list(body)) {
    stop("`transform_request` must return a list.", call. = FALSE)
  }
  json_text(body[!vapply(body, is.null, NA)])
}

adapter_decode <- function(adapter, json) {
  reply <- adapter$parse_response(json_parse(json, arrays = "list"))
  is_call <- \(call) is.list(call) && is_text(call[["name"]])
  usable <- is.list(reply) &&
    (is_string(reply[["text"]]) || (is.null(reply[["text"]]) && length(reply[["tool_calls"]]))) &&
    all(vapply(reply[["tool_calls"]], is_call, NA))
  if (!usable) {
    stop(
      "`parse_response` gave neither one string as `text` nor named `tool_calls`.",
      call. = FALSE
    )
  }
  calls <- lapply(unname(as.list(reply[["tool_calls"]])), function(call) {
    args <- call[["args"]]
    list(
      id = toString(call[["id"]]),
      name = call[["name"]],
      arguments = if (is_string(args)) args else json_text(as_object(args))
    )
  })
  usage <- as.list(reply[["usage"]])[c("input_tokens", "output_tokens", "cached_tokens")]
  list(
    text = reply[["text"]] %||% "",
    calls = calls,
    usage = vapply(
      usage,
      \(n) if (is_number(n, whole = TRUE)) as.double(n) else 0,
      0,
      USE.NAMES = FALSE
    ),
    cut = isTRUE(reply[["truncated"]])
  )
}

# OpenAI's format, for an adapter that replaces or wraps one half of it.
openai_request <- function(request, prefixes) {
  as_function <- \(...) list(type = "function", `function` = list(...))
  messages <- lapply(request$messages, function(message) {
    calls <- lapply(message[["tool_calls"]], \(call) {
      c(list(id = call$id), as_function(name = call$name, arguments = json_text(call$args)))
    })
    message$tool_calls <- if (length(calls)) calls
    message
  })
  system <- if (!is.null(request$system)) list(list(role = "system", content = request$system))
  tools <- lapply(request$tools, \(tool) {
    as_function(name = tool$name, description = tool$description, parameters = tool$params)
  })
  body <- list(
    model = without_prefix(request$model, prefixes),
    messages = c(system, messages),
    tools = tools,
    temperature = request$temperature,
    top_p = request$top_p,
    max_tokens = request$max_tokens,
    reasoning_effort = request$effort
  )
  body[lengths(body) > 0]
}

openai_response <- function(body) {
  if (!length(body$choices)) {
    stop("The reply has no `choices`.", call. = FALSE)
  }
  choice <- body$choices[[1]]
  list(
    text = choice$message$content %||% "",
    tool_calls = lapply(choice$message$tool_calls, \(call) {
      list(id = call$id, name = call[["function"]]$name, args = call[["function"]]$arguments)
    }),
    usage = list(
      input_tokens = body$usage[["prompt_tokens"]],
      output_tokens = body$usage[["completion_tokens"]],
      cached_tokens = body$usage$prompt_tokens_details$cached_tokens
    ),
    truncated = identical(choice$finish_reason, "length")
  )
}
