#' @keywords internal
#' @import rlang
#' @importFrom R6 R6Class
#' @useDynLib hal, .registration = TRUE
"_PACKAGE"

# All of the package's mutable state. A feature with more of its own sets that up in its file.
the <- new.env(parent = emptyenv())
# The agent behind `hal()`.
the$session <- NULL
# The user's adapters, newest first.
the$adapters <- list()
# The `HAL_*` variables that this process set for its children.
the$exported <- list()
# While a model's code runs, the settings and adapters that it can't change.
the$frozen <- NULL
# The snapshot of the outermost running turn.
the$snapshot <- NULL
# What undo and redo can do. It is made as the package loads.
the$journal <- NULL
# The last report on the quota, and the last failure of the set-up.
the$quota <- NULL
the$trouble <- NULL
# The counts for each model, and the folders where the user wants no hal.md.
the$usage <- list()
the$declined <- character()
# The devices that a model's code opened and left open.
the$own_devices <- integer()
# The path and text of the editor's tab, when they last matched the disk.
the$tab_seen <- NULL
# The last error that R reported, and the last that a model's own code left in its place.
the$error <- NULL
the$own_error <- NULL
# Whether a `{hal}` chunk is running.
the$in_chunk <- FALSE

.onLoad <- function(libname, pkgname) {
  the$journal <- journal_new()
  setHook(packageEvent("knitr", "onLoad"), document_register)
  if (isNamespaceLoaded("knitr")) {
    document_register()
  }
}

.onAttach <- function(libname, pkgname) {
  if (interactive() && !isTRUE(getOption("hal.quiet_startup"))) {
    packageStartupMessage(
      "hal: ask with hal(\"...\"), take it back with hal_undo(). See ?hal."
    )
  }
}

# The library stays loaded: collecting a Rust object without it would crash R.
.onUnload <- function(libpath) {
  event <- packageEvent("knitr", "onLoad")
  setHook(event, Filter(\(hook) !identical(hook, document_register), getHook(event)), "replace")
  hal_mcp_stop()
  connections_close()
  threads_stop()
}
