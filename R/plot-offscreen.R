# A device that only records what is drawn. It stands in where there is no screen, so that the plot
# is drawn once, into the model's picture, and where the user's pane is too small for a plot. It
# stays open to the end of the turn.

# `page` is what the device starts with.
offscreen_open <- function(watch, page) {
  previous <- grDevices::dev.cur()
  grDevices::pdf(NULL, plot_inches[[1]], plot_inches[[2]])
  device <- grDevices::dev.cur()
  watch$turn$offscreen <- list(device = device, previous = previous)
  watch$opened <- c(watch$opened, device)
  plots_follow(watch, 0)
  if (!is.null(page)) {
    or_else(suppressWarnings(grDevices::replayPlot(page)), NULL)
    watch$seen[[as.character(device)]] <- length(grDevices::recordPlot()[[1]])
  }
}

# Whether the next figure has room inside its margins, or else would have none off screen either.
margins_fit <- function() {
  margins <- graphics::par("mai")
  all(graphics::par("fin") > margins[2:1] + margins[4:3]) ||
    all(grDevices::dev.size() >= plot_inches - 0.01)
}

# Goes on with the current page off screen.
offscreen_take_over <- function(watch) {
  device <- as.character(grDevices::dev.cur())
  seen <- watch$seen[[device]]
  page <- grDevices::recordPlot()
  # Most plot methods hold the screen still while they draw, and would now free the wrong device.
  grDevices::dev.flush(100)
  offscreen_open(watch, page)
  watch$seen[[device]] <- NULL
  watch$seen[[as.character(grDevices::dev.cur())]] <- seen
  watch$moved <- TRUE
}

offscreen_close <- function(turn) {
  ours <- turn$offscreen
  open <- grDevices::dev.list()
  if (is.null(ours) || !ours$device %in% setdiff(open[names(open) == "pdf"], the$own_devices)) {
    return(invisible())
  }
  current <- grDevices::dev.cur()
  grDevices::dev.set(ours$device)
  layout <- graphics::par("mfrow", "mar", "oma")
  the$cache$offscreen_page <- if (ours$previous == 1) grDevices::recordPlot()
  grDevices::dev.off()
  if (ours$previous %in% open) {
    # Code that set these on the user's device has put them back on this one.
    grDevices::dev.set(ours$previous)
    graphics::par(layout)
  }
  if (current %in% grDevices::dev.list()) {
    grDevices::dev.set(current)
  }
}
