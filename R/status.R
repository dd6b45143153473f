#' Check the set-up
#'
#' `hal_status()` says which backend is in use and why, whether it responds, and
#' what to do next if it does not. `hal_available()` tests any backend without
#' selecting it. Neither sends anything to a model.
#'
#' A CLI is started and ended again, which shows whether its version is new enough and, for Copilot
#' and Codex, whether it is signed in. Claude Code says so only in a turn.
#'
#' @param backend `"copilot"`, `"claude"`, `"codex"`, `"vscode"`, `"ollama"`, or `"api"` or
#'   `"ellmer"` for the adapter or chat of `default_model`. `NULL` is the one in use.
#' @returns `hal_status()`: invisibly, a list of `backend`, `backend_source`,
#'   `available`, `detail`, `session_active`, `model` and `next_step`, which is
#'   `NULL` when all is ready.
#'
#'   `hal_available()`: `TRUE` or `FALSE`; never an error.
#' @seealso [hal_setup()]
#' @export
#' @examples
#' \dontrun{
#' hal_status()
#' hal_available("claude")
#' }
hal_status <- function() {
  settings <- tryCatch(settings_read(), hal_error = identity)
  if (rlang::is_condition(settings)) {
    status <- list(backend = NA_character_, source = "hal.backend option", model = NULL)
    check <- not_ready(cli::ansi_strip(rlang::cnd_header(settings)), "Correct that setting.")
  } else {
    status <- list(
      backend = active_backend(settings),
      source = backend_source(settings),
      model = model_id(session_model(settings))
    )
    check <- backend_check(status$backend, settings)
  }
  # Only a turn finds these out.
  if (check$available && identical(the$backend$failure$backend, status$backend)) {
    check$detail <- paste(check$detail, the$backend$failure$message)
    check$next_step <- the$backend$failure$hint
  }
  active <- !is.null(the$session)
  hal_inform(join_lines(
    sprintf("Backend: %s (%s)", status$backend, status$source),
    paste("State:  ", check$detail),
    paste("Model:  ", status$model %||% "the backend's default"),
    paste(
      "Session:",
      if (active) {
        sprintf("%d turns", conversation_turns(the$session$conversation))
      } else {
        "not begun"
      }
    ),
    if (!is.null(check$next_step)) paste("Next:   ", check$next_step)
  ))
  invisible(list(
    backend = status$backend,
    backend_source = status$source,
    available = check$available,
    detail = check$detail,
    session_active = active,
    model = status$model,
    next_step = check$next_step
  ))
}

#' @rdname hal_status
#' @export
hal_available <- function(backend = NULL) {
  tryCatch(
    {
      settings <- settings_read()
      backend <- backend %||% active_backend(settings)
      is_string(backend, setup_targets) && backend_check(backend, settings)$available
    },
    error = \(error) FALSE
  )
}

setup_targets <- c(backends, "api", "ellmer", "ollama")

active_backend <- function(settings) {
  model_backend(session_model(settings)) %||% settings$backend
}

backend_source <- function(settings) {
  if (active_backend(settings) == "api") {
    "the model's prefix"
  } else if (active_backend(settings) == "ellmer") {
    "the model is a chat"
  } else if (!is.null(getOption("hal.backend"))) {
    "hal.backend option"
  } else if (!is.null(setting_inherited("backend", NULL))) {
    "HAL_BACKEND variable"
  } else if (positron_has_bridge()) {
    "auto (Positron detected)"
  } else {
    "auto (default)"
  }
}

ready <- function(detail) {
  list(available = TRUE, detail = detail, next_step = NULL)
}

not_ready <- function(detail, next_step) {
  list(available = FALSE, detail = detail, next_step = unname(next_step))
}

backend_check <- function(backend, settings) {
  switch(
    backend,
    api = api_check(settings),
    ellmer = ellmer_check(settings),
    ollama = ollama_check(),
    vscode = bridge_check(),
    cli_check(backend, settings)
  )
}

# If the CLI is there but does not work, the check has the error as its `problem`.
cli_check <- function(backend, settings) {
  program <- cli_find(backend)
  if (is.null(program)) {
    return(not_ready(backend_missing(backend), choices(backend)[[1]]))
  }
  ran <- program_run(program, "--version", 20)
  if (!ran$ok) {
    return(not_ready(
      paste(program, "does not answer `--version`.", ran$output),
      "Install it again: see `hal_setup(force = TRUE)`."
    ))
  }
  # This is no turn of the user's, so what their last one found still holds.
  failure <- the$backend$failure
  on.exit(the$backend$failure <- failure)
  problem <- rlang::catch_cnd(
    cli_models(route_for(NULL, backend, NULL), settings, NULL),
    "hal_error"
  )
  if (!is.null(problem)) {
    return(c(not_ready_from(problem), list(problem = problem)))
  }
  version <- regmatches(ran$output, regexpr("[0-9]+[.][0-9]+[.][0-9]+", ran$output))
  ready(sprintf("%s %s, at %s.", cli_names[[backend]], toString(version), program))
}

not_ready_from <- function(error) {
  cause <- error$parent %||% error
  not_ready(unname(cause$message[[1]]), c(cause$message[-1], cause$body)[[1]])
}

bridge_check <- function() {
  bridge <- bridge_find()
  if (is.null(bridge)) {
    not_ready(backend_missing("vscode"), choices("vscode")[[1]])
  } else if (bridge_lacks_models(bridge)) {
    not_ready(no_editor_model, choices("vscode", editor_sign_in)[[1]])
  } else {
    ready(bridge_detail(bridge))
  }
}

ollama_check <- function() {
  answer <- try_json(sub("/v1$", "/api/version", ollama_url()), seconds = 2)
  if (is.null(answer)) {
    not_ready("Ollama is not running.", "Start its app, or run `ollama serve` in a terminal.")
  } else {
    ready("Ollama is running.")
  }
}

ellmer_check <- function(settings) {
  if (active_backend(settings) == "ellmer") {
    ready("A chat is the model. Only a turn can check its sign-in.")
  } else {
    not_ready("No ellmer chat is chosen.", "Set `default_model`: see `?hal_ellmer`.")
  }
}

api_check <- function(settings) {
  if (active_backend(settings) != "api") {
    return(not_ready(
      "No model with a prefix is chosen.",
      "Set `default_model`: see `?hal_adapter_openai`."
    ))
  }
  tryCatch(
    ready(sprintf("The server lists %d models.", length(models_list(NULL)))),
    # Not every server that can chat has a list of models.
    hal_error_http = \(error) ready("The server answers, but lists no models."),
    hal_error = not_ready_from
  )
}

# Runs a program to its end. Returns whether it was `ok`, and its `output`.
program_run <- function(program, arguments, seconds) {
  output <- tryCatch(
    suppressWarnings(system2(
      program,
      shQuote(arguments),
      stdout = TRUE,
      stderr = TRUE,
      stdin = nullfile(),
      timeout = seconds
    )),
    error = \(error) structure(conditionMessage(error), status = 127)
  )
  list(
    ok = is.null(attr(output, "status")),
    output = text_visible(paste(utils::head(output, 30), collapse = "\n"))
  )
}
