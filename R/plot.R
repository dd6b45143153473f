# Plot vision. Code draws on the user's own device, and hal replays that device's
# display list into a PNG, so `abline()` adds to the plot that is showing and a
# `par(mfrow)` grid comes out whole.

page_hooks <- c("before.plot.new", "before.grid.newpage")

# The most pictures that one call sends.
max_plots <- 6
plot_inches <- c(10, 20 / 3)

# Entries of a display list that only set state.
state_operations <- c(
  "C_par",
  "C_layout",
  "C_clip",
  "C_strWidth",
  "C_strHeight",
  "palette",
  "palette2"
)

# With `render` false, the model gets no picture of the plots.
plots_watch <- function(turn, render) {
  watch <- new.env(parent = emptyenv())
  watch$turn <- turn
  watch$render <- render
  # How many pictures there are, and how many figures were begun on any device.
  watch$count <- watch$figures <- 0
  if (length(the$own_devices)) {
    the$own_devices <- the$own_devices[the$own_devices %in% grDevices::dev.list()]
  }
  # The user's devices, each with the number of entries that are not new.
  watch$seen <- list()
  watch$opened <- integer()
  if (.Device != "null device" && !grDevices::dev.cur() %in% the$own_devices) {
    plots_follow(watch, length(grDevices::recordPlot()[[1]]))
  }

  # R calls this only when code needs a device and has opened none itself.
  watch$default <- getOption("device")
  watch$opener <- function(...) plots_open(watch, ...)
  options(device = watch$opener)

  watch$hooks <- list(
    before.plot.new = function() plots_before_figure(watch, is_grid = FALSE),
    before.grid.newpage = function() plots_before_figure(watch, is_grid = TRUE)
  )
  # `setHook()` takes ten times as long.
  hooks <- .userHooksEnv
  for (name in page_hooks) {
    hooks[[name]] <- c(hooks[[name]], watch$hooks[[name]])
  }
  watch
}

plots_open <- function(watch, ...) {
  default <- watch$default
  if (is.character(default)) {
    default <- get0(default, globalenv(), mode = "function") %||%
      getExportedValue("grDevices", default)
  }
  pdf <- attr(grDevices::pdf, "hal_original") %||% grDevices::pdf
  if (!interactive() && identical(default, pdf) && !...length()) {
    # The code may add to the last turn's plot, unless it has just asked for a new page.
    return(offscreen_open(watch, if (watch$figures == 0) the$cache$offscreen_page))
  }
  default(...)
  watch$opened <- c(watch$opened, grDevices::dev.cur())
  plots_follow(watch, 0)
}

plots_follow <- function(watch, seen) {
  # File devices keep no list unless asked to, and asking erases one.
  if (seen == 0) {
    grDevices::dev.control("enable")
  }
  watch$seen[[as.character(grDevices::dev.cur())]] <- seen
}

plots_before_figure <- function(watch, is_grid) {
  device <- as.character(grDevices::dev.cur())
  watch$figures <- watch$figures + 1
  if (is.null(watch$seen[[device]])) {
    return(invisible())
  }
  # As after `plot(fit)`: nobody would see the request to press Return.
  grDevices::devAskNewPage(FALSE)
  if (!is_grid && !margins_fit()) {
    offscreen_take_over(watch)
  }
  if (is_grid || graphics::par("page")) {
    plots_keep_page(watch)
    watch$seen[[as.character(grDevices::dev.cur())]] <- 0
  }
}

# Keeps the page of the current device, if the call has drawn on it.
plots_keep_page <- function(watch, failed = FALSE) {
  page <- grDevices::recordPlot()
  entries <- as.list(page[[1]])
  seen <- watch$seen[[as.character(grDevices::dev.cur())]]
  # An error can come between the hook and the new page.
  is_old <- failed && identical(entries, watch$last_entries)
  watch$last_entries <- entries
  if (!is_old && !is.null(Find(draws, entries[seq_along(entries) > seen]))) {
    plots_add(watch, \() plot_render(page))
  }
}

# `picture()` is called once the code has ended, and gives a temporary file, or `NULL` for none.
plots_add <- function(watch, picture) {
  watch$count <- watch$count + 1
  if (watch$count <= max_plots) {
    watch$pictures <- c(watch$pictures, picture)
  }
}

plots_unwatch <- function(watch) {
  if (is.null(watch)) {
    return(invisible())
  }
  # `identical()` would first copy both functions to drop their sources.
  if (identical(getOption("device"), watch$opener, ignore.srcref = FALSE)) {
    options(device = watch$default)
  }
  hooks <- .userHooksEnv
  for (name in page_hooks) {
    others <- list()
    for (hook in hooks[[name]]) {
      if (!identical(hook, watch$hooks[[name]], ignore.srcref = FALSE)) others <- c(others, hook)
    }
    hooks[[name]] <- others
  }
}

# `dev.list()`, which is slow to say that there are none.
devices_open <- function() {
  if (.Device != "null device") grDevices::dev.list()
}

# Notes the file devices that the code opened. If it failed it never got to close
# them, and they would swallow the user's next plots.
devices_settle <- function(before, watch, close) {
  open <- devices_open()
  if (identical(open, before) || is.null(watch)) {
    return(invisible())
  }
  known <- open %in% watch$opened | paste(open, names(open)) %in% paste(before, names(before))
  own <- open[!known & !names(open) %in% grDevices::deviceIsInteractive()]
  if (close) {
    lapply(own, grDevices::dev.off)
  } else {
    the$own_devices <- c(the$own_devices, own)
  }
}

# `NULL` if nothing new was drawn. Otherwise the pictures' `files`, and `notes` for the model.
plots_capture <- function(watch, failed) {
  if (!length(watch$seen) && !length(watch$pictures)) {
    return(NULL)
  }
  current <- grDevices::dev.cur()
  on.exit(if (current > 1 && grDevices::dev.cur() != current) grDevices::dev.set(current))
  for (device in setdiff(intersect(names(watch$seen), grDevices::dev.list()), the$own_devices)) {
    if (device != grDevices::dev.cur()) {
      grDevices::dev.set(as.integer(device))
    }
    plots_keep_page(watch, failed)
  }
  if (watch$count == 0) {
    return(NULL)
  }
  problems <- NULL
  take <- function(picture) {
    tryCatch(picture(), error = function(error) {
      problems <<- sprintf("[The plot could not be captured: %s]", plain_message(error))
      NULL
    })
  }
  show <- watch$turn$presenter$picture
  files <- if (watch$render || !is.null(show)) unlist(lapply(watch$pictures, take))
  lapply(files, show %||% identity)
  if (!watch$render) {
    unlink(files)
    note <- if (watch$turn$request$plots) "[The user sees the plot, but keeps it local.]"
    return(list(notes = note))
  }
  left <- watch$count - length(watch$pictures)
  count <- length(files) + left
  drew <- sprintf(
    "[Drew %s%s.%s%s]",
    if (count == 1) "a plot" else paste(count, "plots"),
    if (failed) " before the error" else "",
    if (left) sprintf(" You see only the first %d.", length(files)) else "",
    if (isTRUE(watch$moved)) " The user's plot pane is too small to show it." else ""
  )
  list(files = files, notes = c(if (count) drew, problems))
}

draws <- function(entry) {
  operation <- entry[[2]][[1]]
  if (inherits(operation, "NativeSymbolInfo")) {
    !operation$name %in% state_operations
  } else {
    !is_call(operation, "requireNamespace")
  }
}

plot_render <- function(page) {
  file <- tempfile("hal-plot-", fileext = ".png")
  current <- grDevices::dev.cur()
  inches <- plot_inches
  grDevices::png(gsub("%", "%%", file, fixed = TRUE), inches[[1]], inches[[2]], "in", res = 120)
  on.exit({
    grDevices::dev.off()
    if (current > 1) grDevices::dev.set(current)
  })
  suppressMessages(suppressWarnings(grDevices::replayPlot(page)))
  file
}
