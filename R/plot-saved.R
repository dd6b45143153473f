# The plots that a model's code saves to files, which it is shown as they were saved.

is_bitmap <- function(path) {
  is_text(path) && grepl("\\.(png|jpe?g)$", path, ignore.case = TRUE, useBytes = TRUE)
}

# The watch on plots, unless this is a forked worker or the model is sent none.
plots_watched <- function() {
  watch <- the$watch
  if (isTRUE(watch$plots$render) && watch$pid == Sys.getpid()) watch$plots
}

# A device is about to be opened on `path`. The figures of a package, such as knitr's, are left out.
plots_note_device <- function(path) {
  watch <- plots_watched()
  if (!is.null(watch) && is_bitmap(path) && !length(package_callers()) && !is_shadow(path)) {
    path <- absolute_path(path)
    before <- file.mtime(path)
    plots_add(watch, \() if (!identical(file.mtime(path), before)) plot_copy(path))
  }
}

# RStudio's device opens a temporary one of its own, from compiled code, to measure text with.
is_shadow <- function(path) {
  startsWith(path, tempdir()) &&
    !any(grepl("png|jpeg", the$watch$turn$snapshot$symbols, useBytes = TRUE))
}

# Stands in for `ggsave()`. A model can't be sent a PDF or an SVG as a picture, so that is saved again.
plots_ggsave <- function(ggsave, ...) {
  path <- ggsave(...)
  watch <- plots_watched()
  as_png <- function(filename, plot = ggplot2::last_plot(), device, path, ..., dpi) {
    file <- tempfile("hal-plot-", fileext = ".png")
    suppressMessages(suppressWarnings(ggsave(file, plot, ..., dpi = 120)))
  }
  if (!is.null(watch)) {
    file <- if (watch$count < max_plots) {
      if (is_bitmap(path)) plot_copy(path) else or_else(as_png(...), NULL)
    }
    plots_add(watch, \() file)
  }
  invisible(path)
}

plot_copy <- function(path) {
  file <- tempfile("hal-plot-")
  if (file.exists(path) && file.copy(path, file, copy.mode = FALSE)) file
}
