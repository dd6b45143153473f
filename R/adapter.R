#' Reach a model through its HTTP API
#'
#' A model id starts with a prefix that says where it goes. These are built in:
#'
#' | Prefix | Key | Address |
#' |---|---|---|
#' | `openai/` | `OPENAI_API_KEY` | `OPENAI_BASE_URL` |
#' | `anthropic/` | `ANTHROPIC_API_KEY` | `ANTHROPIC_BASE_URL` |
#' | `gemini/` | `GEMINI_API_KEY`, `GOOGLE_API_KEY` | `GEMINI_BASE_URL` |
#' | `openrouter/` | `OPENROUTER_API_KEY` | `OPENROUTER_BASE_URL` |
#' | `ollama/` | none | `OLLAMA_HOST` |
#'
#' The variables are read at each turn, and the address defaults to the vendor's. `openai/` uses
#' the Responses API, and has OpenAI store nothing. With `OPENAI_BASE_URL` set, it uses whichever
#' of that and chat completions the server takes.
#'
#' For any other server with one of those two APIs, make an adapter and register it. For each model id,
#' hal tries your adapters, newest first, and then the built-in ones. Registering an adapter
#' replaces any earlier one with the same `id`. For another format, see [hal_adapter()].
#'
#' @section Network:
#' hal follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. Without them, on Windows and
#' macOS, it uses the proxy in the system's settings, but it runs no script that chooses one (PAC).
#' It never uses a proxy for this machine's loopback, and follows no redirect.
#'
#' hal trusts the system's certificates, and also those in `NODE_EXTRA_CA_CERTS`, `SSL_CERT_FILE`
#' and `SSL_CERT_DIR`. Prefer the first: other programs take the last two in place of the system's.
#'
#' A request that fails with HTTP 408, 409, 429 or 5xx, or whose stream breaks,
#' is tried up to three more times, after the server's `Retry-After` or a growing
#' pause. A wait of over 60 seconds is an error instead. A reply may have up to
#' 8 MiB of text and 256 tool calls, whose arguments may be 32 levels deep. No JSON message may
#' have over 1,000,000 values.
#'
#' @param id A name for the adapter.
#' @param prefixes The starts of the model ids that it handles, such as `"lab/"`.
#'   The server gets the id without its prefix.
#' @param base_url The server's address. hal adds `/chat/completions` or `/responses` to it.
#' @param env_keys Environment variables. The first that is set is sent as a
#'   bearer key. With none named, no key is sent.
#' @param api `"chat"` for chat completions, or `"responses"`. With `"auto"`, hal begins with chat
#'   completions, and moves to Responses if the server refuses those. An adapter whose
#'   `transform_request` or `parse_response` you replace always uses chat completions.
#' @param adapter An adapter from here or from [hal_adapter()]. You may replace any of its
#'   functions first, and add `estimate_cost`. Replies stream unless you replace
#'   `transform_request` or `parse_response`.
#' @returns The adapter; `hal_register_adapter()` returns it invisibly.
#' @export
#' @examples
#' lab <- hal_adapter_openai("lab", "lab/", "http://127.0.0.1:8080/v1")
#' hal_register_adapter(lab)
#' lab$get_url("lab/my-model")
hal_adapter_openai <- function(id, prefixes, base_url, env_keys = character(), api = "auto") {
  check_text(id)
  check_names(prefixes)
  check_text(base_url)
  check_names(env_keys)
  check_choice(api, c("auto", "chat", "responses"))
  if (!length(prefixes)) {
    stop_argument(prefixes, "prefixes", "at least one prefix", environment())
  }
  if (!grepl("^https?://[^/]", base_url, ignore.case = TRUE)) {
    stop_argument(
      base_url,
      "base_url",
      "an address that starts with http:// or https://",
      environment()
    )
  }
  wires <- switch(api, auto = either_api, chat = "openai", responses = "responses")
  new_adapter(id, prefixes, \() base_url, env_keys, wires)
}

#' @rdname hal_adapter_openai
#' @export
hal_register_adapter <- function(adapter) {
  adapter_check(adapter, "adapter$")
  others <- the$adapters[names(the$adapters) != adapter$id]
  the$adapters <- c(set_names(list(adapter), adapter$id), others)
  invisible(adapter)
}

#' @export
print.hal_adapter <- function(x, ...) {
  cat(
    "<hal_adapter> ",
    x$id,
    if (length(x$prefixes)) paste0(": ", listed(x$prefixes)),
    "\n",
    sep = ""
  )
  invisible(x)
}

adapter_check <- function(adapter, prefix, call = parent.frame()) {
  checker(
    \(x) inherits(x, "hal_adapter"),
    "an adapter from `hal_adapter()` or `hal_adapter_openai()`"
  )(adapter, call = call)
  check <- \(check, name, ...) check(adapter[[name]], ..., arg = paste0(prefix, name), call = call)
  check(check_text, "id")
  check(check_names, "env_keys")
  check(check_flag, "supports_tools")
  check(check_function, "estimate_cost", null = TRUE)
  for (name in c("can_handle", "get_url", "get_headers", "transform_request", "parse_response")) {
    check(check_function, name)
  }
}

# Marks a function of an adapter as hal's own. Unless the user replaces it, Rust does its work in
# its place, and can stream the reply.
built_in <- function(fun) {
  structure(fun, hal_built_in = TRUE)
}

is_built_in <- function(fun) {
  isTRUE(attr(fun, "hal_built_in"))
}

without_prefix <- function(model, prefixes) {
  prefixes <- as.character(prefixes)
  substring(model, max(0, nchar(prefixes[startsWith(model, prefixes)])) + 1)
}

# The formats to try on a server that may have only one of OpenAI's two.
either_api <- c("openai", "responses")

# `wires` names the formats to try, as Rust's `WireFormat` does, the likeliest first. It may be a
# function of the model's id.
new_adapter <- function(id, prefixes, base_url, env_keys, wires = "openai") {
  is_anthropic <- identical(wires, "anthropic")
  path <- if (is_anthropic) "/v1/messages" else "/chat/completions"
  structure(
    list(
      id = id,
      prefixes = prefixes,
      env_keys = env_keys,
      wires = wires,
      can_handle = function(model) any(startsWith(model, prefixes)),
      # A query, such as Azure's `api-version`, stays at the end.
      get_url = function(model) sub("/*(\\?.*)?$", paste0(path, "\\1"), base_url()),
      get_headers = function(key) {
        if (is_anthropic) {
          list(`x-api-key` = key, `anthropic-version` = "2023-06-01")
        } else if (!is.null(key)) {
          list(Authorization = paste("Bearer", key))
        } else {
          list()
        }
      },
      transform_request = built_in(\(request) openai_request(request, prefixes)),
      parse_response = built_in(\(body) openai_response(body)),
      supports_tools = TRUE
    ),
    class = "hal_adapter"
  )
}

vendor_adapter <- function(id, url, env_keys = character(), ...) {
  variable <- paste0(toupper(id), "_BASE_URL")
  base_url <- \() first_variable(variable) %||% url
  keys <- c(paste0(toupper(id), "_API_KEY"), env_keys)
  adapter <- new_adapter(id, paste0(id, "/"), base_url, keys, ...)
  adapter$vendor <- id
  adapter
}

# A server behind `OPENAI_BASE_URL` is likely to have the Responses API if it has OpenAI's models.
openai_wires <- function(model) {
  if (is.null(first_variable("OPENAI_BASE_URL"))) {
    "responses"
  } else if (is.null(model_facts(model))) {
    either_api
  } else {
    rev(either_api)
  }
}

first_variable <- function(names) {
  values <- trimws(vapply(names, Sys.getenv, "", USE.NAMES = FALSE))
  if (any(nzchar(values))) values[nzchar(values)][[1]]
}

# Ollama lets its address leave out the scheme, the host or the port.
ollama_url <- function() {
  host <- sub("(/v1)?/*$", "", first_variable("OLLAMA_HOST") %||% "")
  if (!grepl("://", host, fixed = TRUE)) {
    port <- if (!grepl(":[0-9]+($|/)", host)) ":11434"
    host <- paste0("http://", sub("^(:|$)", "127.0.0.1\\1", host), port)
  }
  paste0(sub("//0.0.0.0", "//127.0.0.1", host, fixed = TRUE), "/v1")
}

builtin_adapters <- list(
  vendor_adapter("openai", "https://api.openai.com/v1", wires = openai_wires),
  vendor_adapter("anthropic", "https://api.anthropic.com", wires = "anthropic"),
  vendor_adapter(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    "GOOGLE_API_KEY"
  ),
  vendor_adapter("openrouter", "https://openrouter.ai/api/v1"),
  new_adapter("ollama", "ollama/", ollama_url, character(), "ollama")
)

adapters <- function() {
  c(model_rules()$adapters %||% the$adapters, builtin_adapters, the$registry$adapters)
}

adapter_for <- function(model) {
  Find(\(adapter) isTRUE(adapter$can_handle(model)), adapters())
}

# Where the requests for `model` go, and with what key.
adapter_endpoint <- function(adapter, model, call) {
  key <- first_variable(adapter$env_keys)
  if (is.null(key) && length(adapter$env_keys)) {
    stop_model_config(
      sprintf("There is no API key for \"%s\".", model),
      i = sprintf(
        "Set %s, for example in your .Renviron file.",
        paste(adapter$env_keys, collapse = " or ")
      ),
      call = call
    )
  }
  url <- adapter$get_url(model)
  headers <- as.list(adapter$get_headers(key))
  check_text(url, arg = "get_url(model)", call = call)
  if (!is_all_named(headers) || !all(vapply(headers, is_string, NA))) {
    stop_argument(headers, "get_headers(key)", "a named list of strings", call)
  }
  streams <- is_built_in(adapter$transform_request) && is_built_in(adapter$parse_response)
  wires <- if (streams) adapter$wires %||% "openai" else "custom"
  wires <- if (is.function(wires)) wires(model) else wires
  urls <- vapply(wires, \(wire) wire_url(url, wire), "", USE.NAMES = FALSE)
  list(
    id = model,
    model = without_prefix(model, adapter$prefixes),
    vendor = adapter$vendor %||% "",
    wire = wires[[1]],
    url = urls[[1]],
    other_url = if (length(unique(urls)) > 1) urls[[2]],
    headers = as_object(headers),
    key = key,
    priced = is.function(adapter$estimate_cost),
    facts = as_object(if (!is.null(adapter$vendor)) model_facts(model))
  )
}

# The address for a format, given the address of the same server's chat completions.
wire_url <- function(url, wire) {
  switch(
    wire,
    responses = url_beside(url, "responses"),
    ollama = sub("/v1/chat/completions$", "/api/chat", url),
    url
  )
}

# The address of `name`, such as "models", on the server that takes prompts at `url`. If `url` has no
# ending that hal knows, it is returned as it is.
url_beside <- function(url, name) {
  sub("/(chat/completions|responses|messages|chat)(\\?.*)?$", paste0("/", name, "\\2"), url)
}

# What one request cost, or `NULL`.
adapter_price <- function(route, usage, warn) {
  price <- tryCatch(route$adapter$estimate_cost(route$model, usage), error = function(error) {
    warn(paste("`estimate_cost` failed:", conditionMessage(error)))
    NULL
  })
  if (is_number(price) && is.finite(price)) as.vector(price)
}

# A matrix of embeddings, with a row for each text. It comes from the adapter's server.
adapter_embed <- function(model, text, check = \() NULL, call = parent.frame()) {
  settings <- settings_read(call)
  route <- route_for(model, settings$backend, call)
  url <- route$endpoint$url %||% ""
  is_ollama <- identical(route$endpoint$wire, "ollama")
  route$endpoint$url <- url_beside(url, if (is_ollama) "embed" else "embeddings")
  if (!is_ollama && !grepl("/(chat/completions|responses)(\\?|$)", url)) {
    stop_model_config(
      sprintf("\"%s\" has no embeddings endpoint.", model),
      i = "Name a model of an OpenAI-compatible adapter.",
      call = call
    )
  }
  check_shareable(text, "the texts to embed", settings, call)
  request <- request_new(list(embed = I(text)), settings, route, tools = character(), call = call)
  presenter <- presenter_and(console_presenter(settings, "none"), wait = check)
  outcome <- drive_or_stop(agent_new(mode = "agent"), request, presenter)
  matrix(as.numeric(unlist(outcome$value)), length(text), byrow = TRUE)
}
