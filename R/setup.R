#' Set up a backend
#'
#' Does whatever is still needed to make a backend ready. It asks before it installs or downloads
#' anything, so in a session that is not interactive it only says what to do.
#'
#' * `"copilot"`: installs the CLI with npm, Homebrew or winget, and signs it in.
#'   hal keeps its own sign-in, apart from your other use of Copilot.
#' * `"claude"`: checks for Claude Code, and says how to install it and sign in.
#' * `"vscode"`: installs the [bridge extension][hal_install_bridge].
#' * `"ollama"`: downloads a model that can call tools (qwen3:8b, about 5 GB),
#'   gives it a context large enough for an agent, and makes it the default.
#' * `"api"`: checks the key and address of `default_model`.
#'
#' @param force Run the set-up even if the backend is ready.
#' @param quiet Don't report. Questions are still asked.
#' @inheritParams hal_status
#' @returns Whether the backend is ready, invisibly.
#' @export
#' @examples
#' \dontrun{
#' hal_setup()
#' hal_setup(backend = "ollama")
#' }
hal_setup <- function(force = FALSE, quiet = FALSE, backend = NULL) {
  check_flag(force)
  check_flag(quiet)
  settings <- settings_read()
  backend <- backend %||% active_backend(settings)
  check_choice(backend, setup_targets)
  say <- if (quiet) \(...) NULL else hal_inform
  check <- backend_check(backend, settings)
  say(check$detail)
  done <- switch(
    backend,
    copilot = (check$available && !force || install_program("copilot", say)) &&
      copilot_sign_in(settings, force, say),
    claude = {
      install <- if (force || !check$available) paste0(install_advice("claude"), " ")
      say(install, "If it is not signed in, run `claude auth login` in a terminal.")
      check$available
    },
    vscode = setup_bridge(check$available && !force, say),
    ollama = setup_ollama(force, say),
    api = {
      if (!check$available) {
        say(check$next_step)
      }
      check$available
    }
  )
  if (done) {
    the$backend$failure <- NULL
    other <- backend %in% backends && backend != active_backend(settings)
    say("Ready.", if (other) sprintf(" Choose it with `hal_configure(backend = \"%s\")`.", backend))
  }
  invisible(done)
}

installers <- list(
  copilot = list(
    brew = c("install", "--cask", "copilot-cli"),
    winget = c("install", "--exact", "--id", "GitHub.Copilot"),
    npm = c("install", "--global", "@github/copilot")
  ),
  claude = list(
    brew = c("install", "--cask", "claude-code"),
    winget = c("install", "--exact", "--id", "Anthropic.ClaudeCode"),
    npm = c("install", "--global", "@anthropic-ai/claude-code")
  ),
  ollama = list(
    brew = c("install", "ollama"),
    winget = c("install", "--exact", "--id", "Ollama.Ollama")
  )
)

# The command that would install a program with what this machine has.
install_command <- function(name) {
  manager <- Find(\(manager) !is.null(program_find(manager)), names(installers[[name]]))
  if (!is.null(manager)) c(manager, installers[[name]][[manager]])
}

install_advice <- function(name) {
  command <- install_command(name)
  commands <- if (is.null(command)) {
    Map(c, names(installers[[name]]), installers[[name]])
  } else {
    list(command)
  }
  paste0(
    "Install it with ",
    paste0("`", vapply(commands, paste, "", collapse = " "), "`", collapse = " or "),
    "."
  )
}

install_program <- function(name, say) {
  command <- install_command(name)
  if (is.null(command) || !confirm(sprintf("Run `%s`?", paste(command, collapse = " ")))) {
    say(
      install_advice(name),
      if (name == "ollama") " Or get it from ollama.com.",
      " Then run hal_setup() again."
    )
    return(FALSE)
  }
  run_shown(program_find(command[[1]]), command[-1], say)
}

# Runs a program that talks to the user itself, and says whether it worked.
run_shown <- function(program, arguments, say) {
  worked <- system2(program, shQuote(arguments)) == 0
  if (!worked) {
    say(sprintf("`%s` failed; its own message is above.", paste(basename(program), arguments[[1]])))
  }
  worked
}

copilot_sign_in <- function(settings, force, say) {
  problem <- function() {
    catch_cnd(cli_models(route_for(NULL, "copilot", NULL), settings, NULL), "hal_error")
  }
  found <- problem()
  if (inherits(found, "hal_error_auth") || (force && is.null(found))) {
    if (!confirm("Sign in to Copilot now?")) {
      say(
        if (is.null(found)) {
          "Kept the sign-in."
        } else {
          "Copilot is not signed in. Run hal_setup() in an interactive session."
        }
      )
      return(is.null(found))
    }
    dir.create(cli_home("copilot"), showWarnings = FALSE, recursive = TRUE, mode = "0700")
    old <- Sys.getenv("COPILOT_HOME", NA, names = TRUE)
    on.exit(variables_write(old))
    Sys.setenv(COPILOT_HOME = cli_home("copilot"))
    run_shown(cli_find("copilot"), "login", say)
    found <- problem()
  }
  if (!is.null(found)) {
    say(cause_of(found))
  }
  is.null(found)
}

setup_bridge <- function(running, say) {
  if (running) {
    return(TRUE)
  }
  if (!confirm("Install the hal-bridge extension in your editor?")) {
    say("Install it with hal_install_bridge().")
    return(FALSE)
  }
  hal_install_bridge(force = TRUE)
  !is.null(bridge_find())
}

# Ollama's default context is so short that it silently drops the start of a
# conversation, so hal uses a copy of the model with a longer one.
ollama_base_model <- "qwen3:8b"
ollama_model <- "hal-qwen3:8b"

setup_ollama <- function(force, say) {
  if (is.null(program_find("ollama")) && !install_program("ollama", say)) {
    return(FALSE)
  }
  program <- program_find("ollama")
  check <- ollama_check()
  if (!check$available || is.null(program)) {
    say(
      check$next_step %||% "Restart R, so that it finds `ollama`.",
      " Then run hal_setup(backend = \"ollama\") again."
    )
    return(FALSE)
  }
  if (force || !program_run(program, c("show", ollama_model), 30)$ok) {
    if (
      !confirm(sprintf(
        "Download %s (about 5 GB; it needs some 10 GB of memory)?",
        ollama_base_model
      ))
    ) {
      say(
        "Nothing was downloaded. To use a model that you have, set `default_model = \"ollama/<model>\"`."
      )
      return(FALSE)
    }
    file <- tempfile("Modelfile")
    on.exit(unlink(file))
    writeLines(c(paste("FROM", ollama_base_model), "PARAMETER num_ctx 24576"), file)
    if (
      !run_shown(program, c("pull", ollama_base_model), say) ||
        !run_shown(program, c("create", ollama_model, "--file", file), say)
    ) {
      return(FALSE)
    }
  }
  model <- paste0("ollama/", ollama_model)
  hal_configure(default_model = model, quiet = TRUE)
  say(sprintf(
    "This session now uses %1$s. To keep that, put HAL_MODEL=%1$s in your .Renviron.",
    model
  ))
  TRUE
}
