# Ark, which is Positron's R, with ark.py in the place of Positron's window.
local_ark <- function(.env = parent.frame()) {
  programs <- file.path(Sys.getenv("HAL_ARK"), "bin", c("python", "ark"))
  variables <- ide_variables(
    PATH = Sys.getenv("PATH"),
    R_HOME = R.home(),
    R_LIBS = paste(.libPaths(), collapse = ":"),
    LD_LIBRARY_PATH = R.home("lib"),
    POSITRON = "1",
    R_CLI_NUM_COLORS = "256",
    R_CLI_DYNAMIC = "true",
    POSITRON_VERSION = "2026.12.0"
  )
  ask <- local_json_peer(
    programs[[1]],
    c(file.path(ide_folder, "ark.py"), programs[[2]]),
    variables,
    .env
  )
  # Sends a request, and returns what happens until `is_done()` says so of that.
  send <- function(..., is_done = \(seen) length(seen$ended) > 0) {
    seen <- ask(list(...))
    is_over <- function() {
      more <- ask(list())
      was_done <- is_done(seen)
      seen <<- Map(\(old, new) if (is.numeric(old)) old + new else c(old, new), seen, more)
      seen[c("stdout", "stderr")] <<- lapply(seen[c("stdout", "stderr")], paste, collapse = "")
      was_done
    }
    withCallingHandlers(wait_until(is_over), error = \(error) utils::str(seen, nchar.max = 2000))
    seen
  }
  send(run = "library(hal)")
  send
}
