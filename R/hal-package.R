#' @keywords internal
#' @useDynLib hal, .registration = TRUE
"_PACKAGE"

.onLoad <- function(libname, pkgname) {
  positron_errors_watch()
  setHook(packageEvent("knitr", "onLoad"), document_register)
  if (isNamespaceLoaded("knitr")) {
    document_register()
  }
  # A job's own process ends with R in any case. This ends all that it has started too.
  # After hal has been unloaded, this runs at some later collection, and must do nothing.
  is_current <- \(state) isNamespaceLoaded("hal") && identical(state, asNamespace("hal")$the)
  reg.finalizer(the, \(state) if (is_current(state)) jobs_remove(NULL), onexit = TRUE)
}

.onAttach <- function(libname, pkgname) {
  greeting <- if (interactive() && !isTRUE(getOption("hal.quiet_startup"))) {
    "hal: ask with hal(\"...\"), take it back with hal_undo(). See ?hal."
  }
  lapply(
    c(greeting, conversations_mention()),
    hal_inform,
    routine = TRUE,
    class = "packageStartupMessage"
  )
}

# The library stays loaded: collecting a Rust object without it would crash R.
.onUnload <- function(libpath) {
  event <- packageEvent("knitr", "onLoad")
  setHook(event, Filter(\(hook) !identical(hook, document_register), getHook(event)), "replace")
  positron_errors_unwatch()
  hal_mcp_stop()
  hal_pane_close()
  connections_close()
  threads_stop()
}
