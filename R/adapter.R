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
#' The variables are read at each turn, and the address defaults to the
#' vendor's. For any other server with OpenAI's chat completions API, make an
#' adapter and register it. The newest adapter that handles an id gets it, the
#' built-in ones last; one with the same `id` replaces the older.
#'
#' @section Network:
#' hal follows `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`, but never
#' uses a proxy for this machine's loopback. It trusts the system's
#' certificates, or those in `SSL_CERT_FILE` and `SSL_CERT_DIR`. It follows no
#' redirect.
#'
#' A request that fails with HTTP 408, 409, 429 or 5xx, or whose stream breaks,
#' is tried up to three more times, after the server's `Retry-After` or a growing
#' pause. A wait of over 60 seconds is an error instead. A reply may have up to
#' 128 MiB and 256 tool calls.
#'
#' @param id A name for the adapter.
#' @param prefixes The starts of the model ids that it handles, such as `"lab/"`.
#'   The server gets the id without its prefix.
#' @param base_url The address that `/chat/completions` follows.
#' @param env_keys Environment variables. The first that is set is sent as a
#'   bearer key. With none named, no key is sent.
#' @param adapter An adapter. You may replace its functions `can_handle(model)`,
#'   `get_url(model)` and `get_headers(key)` first, and add
#'   `estimate_cost(model, usage)`, which gives one request's price in US dollars from
#'   `usage$input_tokens`, `$cached_tokens` and `$output_tokens`.
#' @returns The adapter; `hal_register_adapter()` returns it invisibly.
#' @export
#' @examples
#' lab <- hal_adapter_openai("lab", "lab/", "http://127.0.0.1:8080/v1")
#' hal_register_adapter(lab)
#' lab$get_url("lab/my-model")
hal_adapter_openai <- function(id, prefixes, base_url, env_keys = character()) {
  check_text(id)
  check_names(prefixes)
  check_text(base_url)
  check_names(env_keys)
  if (!length(prefixes)) {
    stop_argument(prefixes, "prefixes", "at least one prefix", current_env())
  }
  if (!grepl("^https?://[^/]", base_url, ignore.case = TRUE)) {
    stop_argument(
      base_url,
      "base_url",
      "an address that starts with http:// or https://",
      current_env()
    )
  }
  new_adapter(id, prefixes, \() base_url, env_keys)
}

#' @rdname hal_adapter_openai
#' @export
hal_register_adapter <- function(adapter) {
  checker(\(x) inherits(x, "hal_adapter"), "an adapter from `hal_adapter_openai()`")(adapter)
  check_text(adapter$id)
  check_names(adapter$env_keys)
  check_function(adapter$can_handle)
  check_function(adapter$get_url)
  check_function(adapter$get_headers)
  check_function(adapter$estimate_cost, null = TRUE)
  if (any(c("transform_request", "parse_response") %in% names(adapter))) {
    hal_stop(
      c(
        "This version can't use an adapter's own `transform_request` or `parse_response`.",
        i = "Use a server that speaks OpenAI's chat completions."
      ),
      "argument"
    )
  }
  others <- the$adapters[names(the$adapters) != adapter$id]
  the$adapters <- c(set_names(list(adapter), adapter$id), others)
  invisible(adapter)
}

#' @export
print.hal_adapter <- function(x, ...) {
  cat("<hal_adapter> ", x$id, ": ", listed(x$prefixes), "\n", sep = "")
  invisible(x)
}

new_adapter <- function(id, prefixes, base_url, env_keys, wire = "openai") {
  path <- if (wire == "openai") "/chat/completions" else "/v1/messages"
  structure(
    list(
      id = id,
      prefixes = prefixes,
      env_keys = env_keys,
      wire = wire,
      can_handle = function(model) any(startsWith(model, prefixes)),
      # A query, such as Azure's `api-version`, stays at the end.
      get_url = function(model) sub("/*(\\?.*)?$", paste0(path, "\\1"), base_url()),
      get_headers = function(key) {
        if (wire == "anthropic") {
          list(`x-api-key` = key, `anthropic-version` = "2023-06-01")
        } else if (!is.null(key)) {
          list(Authorization = paste("Bearer", key))
        } else {
          list()
        }
      }
    ),
    class = "hal_adapter"
  )
}

vendor_adapter <- function(id, url, env_keys = character(), wire = "openai") {
  variable <- paste0(toupper(id), "_BASE_URL")
  base_url <- \() first_variable(variable) %||% url
  new_adapter(id, paste0(id, "/"), base_url, c(paste0(toupper(id), "_API_KEY"), env_keys), wire)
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
  vendor_adapter("openai", "https://api.openai.com/v1"),
  vendor_adapter("anthropic", "https://api.anthropic.com", wire = "anthropic"),
  vendor_adapter(
    "gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    "GOOGLE_API_KEY"
  ),
  vendor_adapter("openrouter", "https://openrouter.ai/api/v1"),
  new_adapter("ollama", "ollama/", ollama_url, character())
)

adapters <- function() {
  c(the$frozen$adapters %||% the$adapters, builtin_adapters)
}

adapter_for <- function(model) {
  Find(\(adapter) isTRUE(adapter$can_handle(model)), adapters())
}

# Where the requests for `model` go, and with what key.
adapter_endpoint <- function(adapter, model, call) {
  key <- first_variable(adapter$env_keys)
  if (is.null(key) && length(adapter$env_keys)) {
    hal_stop(
      c(
        sprintf("There is no API key for \"%s\".", model),
        i = sprintf(
          "Set %s, for example in your .Renviron file.",
          paste(adapter$env_keys, collapse = " or ")
        )
      ),
      "model_config",
      call = call
    )
  }
  url <- adapter$get_url(model)
  headers <- as.list(adapter$get_headers(key))
  check_text(url, arg = "get_url(model)", call = call)
  if (!is_named2(headers) || !all(vapply(headers, is_string, NA))) {
    stop_argument(headers, "get_headers(key)", "a named list of strings", call)
  }
  prefix <- max(0, nchar(adapter$prefixes[startsWith(model, adapter$prefixes)]))
  list(
    id = model,
    model = substring(model, prefix + 1),
    wire = adapter$wire,
    url = url,
    headers = set_names(headers, names2(headers)),
    key = key,
    priced = is.function(adapter$estimate_cost)
  )
}

# What one request cost, or `NULL`.
adapter_price <- function(turn, usage) {
  model <- turn$route$model
  price <- tryCatch(adapter_for(model)$estimate_cost(model, usage), error = function(error) {
    turn$warnings <- c(
      turn$warnings,
      cost = paste("`estimate_cost` failed:", conditionMessage(error))
    )
    NULL
  })
  if (is_number(price) && is.finite(price)) as.vector(price)
}
