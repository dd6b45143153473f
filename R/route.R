# Where a turn goes. A route has the `backend`'s name, Rust's `endpoint` and `cli`,
# and the `destination` in words.

cli_names <- c(copilot = "The Copilot CLI", claude = "Claude Code", codex = "The Codex CLI")

route_for <- function(model, backend, call, cli_path = NULL) {
  if (is_ellmer_chat(model)) {
    return(ellmer_route(model, call))
  }
  adapter <- if (!is.null(model)) adapter_for(model)
  if (!is.null(adapter)) {
    endpoint <- adapter_endpoint(adapter, model, call)
    return(list(
      backend = "api",
      model = model,
      endpoint = endpoint,
      adapter = adapter,
      supports_tools = adapter$supports_tools,
      destination = paste(model, "at", url_host(endpoint$url))
    ))
  }
  if (!is.null(model) && startsWith(model, "ellmer/")) {
    stop_model_config(
      sprintf("\"%s\" is only the id of an ellmer chat, perhaps one of another R.", model),
      i = "Make the chat here, and give that as the model. See `?hal_ellmer`.",
      call = call
    )
  }
  if (!is.null(model) && grepl("/", model, fixed = TRUE)) {
    prefixes <- unique(unlist(lapply(adapters(), `[[`, "prefixes")))
    stop_model_config(
      sprintf("No adapter knows the prefix of \"%s\".", model),
      i = sprintf("The prefixes are %s. See `?hal_adapter_openai`.", listed(prefixes, 20)),
      call = call
    )
  }

  route <- if (backend == "vscode") bridge_route(call) else cli_route(backend, cli_path)
  if (is.null(route)) {
    stop_model_config(backend_missing(backend), choices(backend), call = call)
  }
  route$backend <- backend
  route$model <- model
  route$endpoint$id <- paste(c(backend, model), collapse = "/")
  route$endpoint$model <- model %||% ""
  route$destination <- paste(model %||% "the default model", "through", route$destination)
  route
}

is_model <- function(x) {
  is_text(x) || is_ellmer_chat(x)
}

model_wanted <- "a model id or an ellmer chat"
check_model <- checker(is_model, model_wanted)

# The backend that a model leads to by itself, or `NULL` if the setting `backend` decides.
model_backend <- function(model) {
  if (is_ellmer_chat(model)) {
    "ellmer"
  } else if (is_text(model) && !is.null(adapter_for(model))) {
    "api"
  }
}

url_host <- function(url) {
  sub("^[a-z]+://([^/?#]*@)?([^/?#]*).*$", "\\2", url, ignore.case = TRUE)
}

cli_route <- function(backend, program) {
  program <- program %||% cli_find(backend)
  if (!is.null(program)) {
    list(
      cli = list(kind = backend, program = program, home = cli_home(backend)),
      endpoint = list(),
      destination = sub("^The", "the", cli_names[[backend]])
    )
  }
}

cli_home <- function(backend) {
  file.path(user_folder("config"), backend)
}

cli_find <- function(backend) {
  chosen <- Sys.getenv(paste0(toupper(backend), "_CLI_PATH"))
  if (utils::file_test("-f", chosen)) absolute_path(chosen) else program_find(backend)
}

backend_missing <- function(backend) {
  if (backend == "vscode") {
    "No editor window with the hal-bridge extension is running."
  } else {
    paste(cli_names[[backend]], "is not installed.")
  }
}

# The ways to get a model, those that are at hand first. None is taken unasked.
choices <- function(backend, next_step = "To set it up, run `hal_setup()`.") {
  installed <- Filter(\(other) !is.null(cli_find(other)), setdiff(names(cli_names), backend))
  keyed <- Filter(\(adapter) !is.null(first_variable(adapter$env_keys)), builtin_adapters)
  lines <- c(
    sprintf(
      "%s is installed: use it with `hal_configure(backend = \"%s\")`.",
      cli_names[installed],
      installed
    ),
    vapply(
      keyed,
      \(adapter) {
        sprintf(
          "You have a key for %1$s: `hal_configure(default_model = \"%1$s/<model>\")`.",
          adapter$id
        )
      },
      ""
    ),
    if (!is.null(program_find("ollama"))) {
      "Ollama is installed: run `hal_setup(backend = \"ollama\")`."
    },
    next_step
  )
  if (length(lines) == 1) {
    lines <- c(
      lines,
      if (in_positron() && backend != "vscode") {
        "To use the models of Positron's Copilot Chat, run `hal_setup(backend = \"vscode\")`."
      },
      "For another subscription, an API key or a model on this machine, see `vignette(\"backends\")`."
    )
  }
  set_names(lines, rep_along(lines, "i"))
}

# For a turn that asks no model.
route_none <- list(backend = "none", endpoint = list(id = ""))
