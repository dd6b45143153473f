#' Set up a backend
#'
#' Does whatever is still needed to make a backend ready. It asks before it installs or downloads
#' anything, so in a session that is not interactive it only says what to do.
#'
#' * `"copilot"` and `"codex"`: installs or updates the CLI with npm, Homebrew or winget, and runs
#'   its `login`. The sign-in is kept apart from your other use of that CLI.
#' * `"claude"`: checks for Claude Code, and says how to install it and sign in.
#' * `"vscode"`: installs the [bridge extension][hal_install_bridge].
#' * `"ollama"`: downloads a model that can call tools (qwen3:8b, about 5 GB),
#'   and makes it the default.
#' * `"api"`: checks the key and address of `default_model`.
#'
#' @section Signing in:
#' hal handles no sign-in and sees no password. It runs the CLI that you installed, under your own
#' account, and each vendor's terms apply to that use. Check that yours allow it: Anthropic, for one,
#' does not let other products offer a claude.ai sign-in without its approval.
#'
#' Where R has no terminal, as on RStudio Server, a CLI's `login` may not be able to ask you what it
#' needs. `hal_setup()` prints the command to run in a terminal instead. Copilot also takes a token
#' in `COPILOT_GITHUB_TOKEN`. For a company's own GitHub host, set `COPILOT_GH_HOST` first. On a
#' machine with no browser, add `--device-auth` to Codex's command.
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
  # A message is wrapped to the console's width, which would break a command that is to be copied.
  say <- function(..., command = NULL) {
    if (!quiet) {
      hal_inform(...)
      writeLines(as.character(command))
    }
  }
  check <- backend_check(backend, settings)
  say(check$detail)
  done <- switch(
    backend,
    copilot = ,
    codex = setup_cli(backend, check, settings, force, say),
    claude = {
      install <- if (force || !check$available) paste0(install_advice("claude"), " ")
      say(install, "If it is not signed in, run `claude auth login` in a terminal.")
      check$available
    },
    vscode = (check$available && !force) || setup_bridge(force, say),
    ollama = setup_ollama(force, say),
    ellmer = ,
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
  codex = list(
    brew = c("install", "--cask", "codex"),
    npm = c("install", "--global", "@openai/codex")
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

# Sets up a CLI that has a home of hal's own.
setup_cli <- function(backend, check, settings, force, say) {
  is_absent <- !check$available && is.null(check$problem)
  if (force || is_absent || inherits(check$problem, "hal_error_cli_version")) {
    if (!install_program(backend, say)) {
      return(FALSE)
    }
    check <- cli_check(backend, settings)
  }
  if (inherits(check$problem, "hal_error_auth") || (force && check$available)) {
    return(cli_sign_in(backend, settings, say) || check$available)
  }
  if (!check$available) {
    say(check$detail, " ", check$next_step)
  }
  check$available
}

cli_sign_in <- function(backend, settings, say) {
  home <- set_names(cli_home(backend), paste0(toupper(backend), "_HOME"))
  host <- if (backend == "copilot") first_variable(c("COPILOT_GH_HOST", "GH_HOST"))
  login <- c("login", if (!is.null(host)) c("--host", sub("^(https://)?", "https://", host)))
  dir.create(home, showWarnings = FALSE, recursive = TRUE, mode = "0700")
  if (confirm("Sign in now?")) {
    old <- Sys.getenv(names(home), NA, names = TRUE)
    on.exit(variables_write(old))
    variables_write(home)
    run_shown(cli_find(backend), login, say)
    check <- cli_check(backend, settings)
    if (check$available) {
      return(TRUE)
    }
    say(check$detail)
  }
  say(
    "To sign in, run this in a terminal:",
    command = terminal_command(home, c(cli_find(backend), login))
  )
  FALSE
}

setup_bridge <- function(force, say) {
  if (!force && !is.null(bridge_find())) {
    say(editor_sign_in)
    return(FALSE)
  }
  if (!confirm("Install the hal-bridge extension in your editor?")) {
    say("Install it with hal_install_bridge().")
    return(FALSE)
  }
  hal_install_bridge(force = TRUE)
  bridge_check()$available
}

ollama_model <- "qwen3:8b"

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
        ollama_model
      ))
    ) {
      say(
        "Nothing was downloaded. To use a model that you have, set `default_model = \"ollama/<model>\"`."
      )
      return(FALSE)
    }
    if (!run_shown(program, c("pull", ollama_model), say)) {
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
