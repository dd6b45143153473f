# A real interactive R on a terminal, with hal loaded and the test's model chosen.
local_console <- function(.env = parent.frame(), readline = FALSE) {
  # If the tests were started in the background, R would go on ignoring SIGINT.
  process <- processx::process$new(
    "env",
    c(
      "--default-signal=INT",
      file.path(R.home("bin"), "R"),
      "--quiet",
      "--no-save",
      "--no-restore",
      if (!readline) "--no-readline"
    ),
    pty = TRUE,
    env = c(
      "current",
      R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep),
      HAL_MODEL = asNamespace("hal")$model_id(getOption("hal.default_model", "")),
      TERM = "xterm-256color",
      R_TESTS = "",
      TESTTHAT = ""
    )
  )
  withr::defer(process$kill(), .env)
  screen <- ""
  # Returns what was shown up to the first match, and goes on from there.
  wait_for <- function(pattern) {
    wait_until(function() {
      screen <<- paste0(screen, process$read_output())
      grepl(pattern, screen, perl = TRUE)
    })
    match <- regexpr(pattern, screen, perl = TRUE)
    end <- match + attr(match, "match.length")
    on.exit(screen <<- substring(screen, end))
    substr(screen, 1, end - 1)
  }
  type <- function(line) process$write_input(paste0(line, "\n"))
  enter <- function(line) {
    type(line)
    wait_for("(^|\n|\r|\033\\[[?0-9]*[a-z])> $")
  }
  wait_for("> $")
  enter("library(hal)")
  list(
    process = process,
    type = type,
    enter = enter,
    wait_for = wait_for,
    interrupt = function() {
      process$interrupt()
      wait_for("\n.*> $")
    }
  )
}
