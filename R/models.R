#' List the models
#'
#' Asks the active backend for its models. If `default_model` has a prefix, that
#' vendor is asked. An [ellmer chat][hal_ellmer] has only its own model.
#'
#' @section What hal knows of a model:
#' hal has a table of the models of Anthropic, OpenAI and Gemini, made from LiteLLM's. It
#' gives the size of each model's context, whether it takes images and PDFs, and its list prices
#' when this version of hal was made. Ollama is asked about its own models. Any other model works
#' too: hal takes its context to be 128,000 tokens, and does not know its price.
#'
#' @param client A [client][hal_client] whose models to list instead.
#' @param id A model's id. `NULL` prints all the ids.
#' @returns `hal_models()`: a data frame of `id`, `name`, `description`,
#'   `provider` and `family` (both guessed from the id), `usage`, `multiplier`,
#'   `is_default`, `context_window` and `release_date`. What the backend does not
#'   say is `NA`.
#'
#'   `hal_model_info()`: those fields as a list, and the backend's own record as
#'   `meta`. With `id = NULL`, the ids, invisibly.
#' @export
#' @examples
#' \dontrun{
#' hal_models()
#' hal_model_info("haiku")
#' }
hal_models <- function(client = NULL) {
  models_table(models_list(environment(), client))
}

#' @rdname hal_models
#' @export
hal_model_info <- function(id = NULL, client = NULL) {
  check_text(id, null = TRUE)
  models <- models_list(environment(), client)
  table <- models_table(models)
  if (is.null(id)) {
    print_lines(NULL, table$id)
    return(invisible(table$id))
  }
  row <- match(id, table$id)
  if (is.na(row)) {
    stop_bad_argument(
      "id",
      sprintf("There is no model \"%s\".", id),
      i = "`hal_models()` lists them."
    )
  }
  c(as.list(table[row, ]), list(meta = models[[row]]$meta))
}

models_list <- function(call, client = NULL) {
  settings <- settings_read(call)
  agent <- if (is.null(client)) {
    list(model = session_model(settings))
  } else {
    client_agent(client, call)
  }
  route <- agent_route(agent, settings, call)
  model <- route$model
  if (route$backend == "ellmer") {
    return(list(list(id = model, is_default = TRUE)))
  }
  if (!is.null(route$cli)) {
    return(cli_models(route, settings, call))
  }
  endpoint <- route$endpoint
  url <- if (endpoint$wire == "ollama") route$adapter$get_url(model) else endpoint$url
  url <- url_beside(url, "models")
  if (endpoint$wire == "anthropic") {
    url <- paste0(url, if (grepl("?", url, fixed = TRUE)) "&" else "?", "limit=1000")
  }
  found <- fetch_json(url, endpoint$headers, endpoint$key, 30, call)
  found <- if (is.list(found) && !is.null(names(found))) found[["data"]] else found
  prefix <- if (route$backend == "api") substr(model, 1, nchar(model) - nchar(endpoint$model))
  lapply(
    Filter(\(entry) is.list(entry) && is_text(entry[["id"]]), as.list(found)),
    function(entry) {
      # Gemini lists its models as "models/<id>".
      id <- paste0(prefix, sub("^models/", "", entry[["id"]]))
      created <- entry[["created"]]
      list(
        id = id,
        name = entry[["name"]] %||% entry[["display_name"]],
        description = entry[["description"]],
        is_default = identical(id, model),
        context_window = entry[["maxInputTokens"]] %||%
          entry[["max_input_tokens"]] %||%
          entry[["context_length"]] %||%
          model_facts(id)$context,
        released = if (is_number(created)) {
          format(.POSIXct(created, "UTC"), "%F")
        } else {
          entry[["created_at"]]
        },
        meta = entry
      )
    }
  )
}

# Starts the CLI, which sends nothing to a model.
cli_models <- function(route, settings, call) {
  route$endpoint$model <- ""
  timeout <- min(settings$prompt_timeout_cold, 60)
  request <- request_new("models", settings, route, timeout = timeout, call = call)
  as.list(drive_or_stop(agent_new(), request, console_presenter(settings, "none"))$value)
}

models_table <- function(models) {
  column <- function(name, missing) {
    vapply(
      models,
      \(model) if (identical(mode(model[[name]]), mode(missing))) model[[name]][1] else missing,
      missing
    )
  }
  id <- column("id", NA_character_)
  guess <- function(patterns, otherwise) {
    first_match <- \(one) c(names(which(vapply(patterns, grepl, NA, one))), otherwise)[[1]]
    vapply(tolower(id), first_match, "", USE.NAMES = FALSE)
  }
  name <- column("name", NA_character_)
  usage <- column("usage", NA_character_)
  list2DF(list(
    id = id,
    name = as.character(ifelse(is.na(name), id, name)),
    description = column("description", NA_character_),
    provider = guess(
      c(
        anthropic = "claude|haiku|sonnet|opus",
        openai = "gpt|(^|/)o[0-9]",
        google = "gemini|gemma"
      ),
      "unknown"
    ),
    family = guess(c(light = "haiku|-mini|nano|flash|lite", heavy = "opus|-pro"), "standard"),
    usage = usage,
    multiplier = multiplier(usage),
    is_default = column("is_default", FALSE),
    context_window = as.integer(pmin(column("context_window", NA_real_), .Machine$integer.max)),
    release_date = as.Date(column("released", NA_character_), "%Y-%m-%d")
  ))
}

#' What is left of a Claude subscription
#'
#' The latest report on rate limits that the claude backend has sent.
#'
#' @returns A list of `type`, `status` (`"allowed"`, `"allowed_warning"` or
#'   `"rate_limited"`), `resets_at`, `overage_status`, `overage_disabled_reason`
#'   and `backend`. If there is none, a message and `NULL`, invisibly.
#' @export
#' @examples
#' hal_quota()
hal_quota <- function() {
  report <- the$backend$quota
  if (!is.list(report) || active_backend(settings_read()) != "claude") {
    hal_inform("There is no report on the quota. Only the claude backend sends one, after a turn.")
    return(invisible())
  }
  text <- function(name) if (is_string(report[[name]])) report[[name]] else NA_character_
  quota <- list(
    type = text("rateLimitType"),
    status = sub("^rejected$", "rate_limited", text("status")),
    resets_at = .POSIXct(if (is_number(report$resetsAt)) report$resetsAt else NA_real_),
    overage_status = text("overageStatus"),
    overage_disabled_reason = text("overageDisabledReason"),
    backend = "claude"
  )
  structure(quota, class = c("hal_quota", "list"))
}

#' @export
print.hal_quota <- function(x, ...) {
  known <- Filter(\(value) !is.na(value), unclass(x))
  print_lines(x, paste(format(names(known)), vapply(known, format, "")))
}
