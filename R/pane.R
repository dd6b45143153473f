#' Chat beside the console
#'
#' `hal_pane()` opens the conversation of [hal()] in the Viewer of RStudio or Positron, or in a
#' browser. Replies stream there with their tables and plots, and each turn ends with what it changed
#' and an **Undo** button. The settings, the questions and the secret scanner are those of [hal()].
#' See `vignette("pane")`.
#'
#' The console stays yours while the model thinks. Its code runs in the global environment, and only
#' while R is idle at the top level. Until then the pane says that it is waiting.
#'
#' The page is served on loopback, and loads nothing from the network. Its address has a token that
#' is new each time the pane starts. Whoever has that address can run R as you. Calling `hal_pane()`
#' again shows the same pane, and `hal_pane_close()` ends it and any turn that it began.
#'
#' @param where `"viewer"`; `"browser"`; or `"nowhere"`, which only gives the address, for use through
#'   a tunnel or a proxy. `NULL` means the Viewer if there is one, and else the browser.
#' @returns The address, invisibly unless `where` is `"nowhere"`. `hal_pane_close()`: `NULL`,
#'   invisibly.
#' @export
#' @examples
#' \dontrun{
#' hal_pane()
#' hal_pane_close()
#' }
hal_pane <- function(where = NULL) {
  viewer <- getOption("viewer")
  where <- where %||% if (is.function(viewer)) "viewer" else "browser"
  check_choice(where, c(if (is.function(viewer)) "viewer", "browser", "nowhere"))
  if (!is_interactive()) {
    hal_stop(
      c("The pane needs an interactive session of R.", i = "In a script, call `hal()`."),
      "pane"
    )
  }
  check_later("The pane")
  pane <- the$pane %||% pane_start()
  address <- board_address(pane$board)
  url <- paste0(address$url, "#", address$token)
  pane$is_in_viewer <- where == "viewer" || isTRUE(pane$is_in_viewer)
  pane_fit_editor(pane, address$url, has_theme = where == "viewer")
  pane_sync(pane)
  switch(where, viewer = viewer(url), browser = pane_browse(pane, url), nowhere = return(url))
  invisible(url)
}

#' @rdname hal_pane
#' @export
hal_pane_close <- function() {
  pane <- the$pane
  if (!is.null(pane)) {
    pane_stop_turn(pane)
    the$pane <- NULL
    pane$unlisten()
    removeTaskCallback("hal_pane")
    board_close(pane$board)
  }
  invisible()
}

pane_start <- function() {
  folder <- tempfile("hal-pane-")
  pane <- new_environment(list(
    # Rust's side: the server, and all that the page shows.
    board = board_open(list(page = system.file("pane", package = "hal"), uploads = folder)),
    folder = folder,
    # What the user has done on the page, and R has yet to carry out.
    commands = list(),
    # The turn that the page began, while it is open, and an `event` of it that is not yet handled.
    turn = NULL,
    event = NULL,
    # How many questions there have been, and the user's `answer` to the latest.
    questions = 0,
    answer = NULL,
    # The addresses of the widgets that calls have made.
    widgets = character()
  ))
  # The pane has its own list of earlier conversations.
  the$said$kept <- TRUE
  the$pane <- pane
  pane_listen(pane)
  # The user's own commands change the model, undo turns and begin new conversations.
  addTaskCallback(name = "hal_pane", function(...) {
    tryCatch(pane_sync(pane), hal_error = identity)
    TRUE
  })
  pane
}

# RStudio knows its theme, and on a server the address of its proxy.
pane_fit_editor <- function(pane, url, has_theme) {
  if (in_rstudio() && editor_at_hand()) {
    board_allow_proxy(pane$board, rstudioapi::translateLocalUrl(url, absolute = TRUE))
    if (has_theme) {
      board_set(pane$board, "theme", rstudioapi::getThemeInfo()[c("dark", "background")])
    }
  }
}

# Other users can read a program's arguments, so a browser is given a private file that leads on to
# the address. An IDE's function takes the address itself.
pane_browse <- function(pane, url) {
  if (!is.function(getOption("browser"))) {
    dir.create(pane$folder, showWarnings = FALSE, mode = "0700")
    file <- file.path(pane$folder, "open.html")
    writeLines(sprintf("<meta http-equiv=\"refresh\" content=\"0;url=%s\">", url), file)
    url <- file
  }
  utils::browseURL(url)
}

# `hal()` can't begin a turn while the pane's is open.
check_pane_is_idle <- function(call) {
  if (!is.null(the$pane$turn) && !is_model_calling()) {
    hal_stop(
      c(
        "The pane is in the middle of a turn of this conversation.",
        i = "Wait for it to end, or press Stop there."
      ),
      "busy",
      call = call
    )
  }
}
