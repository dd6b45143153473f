# Plot vision. Code draws on the user's own device, and hal replays that device's
# display list into a PNG, so `abline()` adds to the plot that is showing and a
# `par(mfrow)` grid comes out whole.

page_hooks <- c("before.plot.new", "before.grid.newpage")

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

plots_watch <- function() {
  watch <- new.env(parent = emptyenv())
  the$own_devices <- the$own_devices[the$own_devices %in% grDevices::dev.list()]
  # The user's devices, each with the number of entries that are not new.
  watch$seen <- list()
  watch$opened <- integer()
  if (grDevices::dev.cur() > 1 && !grDevices::dev.cur() %in% the$own_devices) {
    plots_follow(watch, length(grDevices::recordPlot()[[1]]))
  }

  # R calls this only when code needs a device and has opened none itself.
  watch$default <- getOption("device")
  watch$opener <- function(...) {
    default <- watch$default
    if (is.character(default)) {
      default <- get0(default, globalenv(), mode = "function") %||%
        getExportedValue("grDevices", default)
    }
    default(...)
    watch$opened <- c(watch$opened, grDevices::dev.cur())
    plots_follow(watch, 0)
  }
  options(device = watch$opener)

  watch$hook <- function() {
    device <- as.character(grDevices::dev.cur())
    if (!is.null(watch$seen[[device]])) {
      watch$seen[[device]] <- 0
      # As after `plot(fit)`: nobody would see the request to press Return.
      grDevices::devAskNewPage(FALSE)
    }
  }
  # `setHook()` takes ten times as long.
  hooks <- .userHooksEnv
  for (name in page_hooks) {
    hooks[[name]] <- c(hooks[[name]], watch$hook)
  }
  watch
}

plots_follow <- function(watch, seen) {
  # File devices keep no list unless asked to, and asking erases one.
  if (seen == 0) {
    grDevices::dev.control("enable")
  }
  watch$seen[[as.character(grDevices::dev.cur())]] <- seen
}

plots_unwatch <- function(watch) {
  if (is.null(watch)) {
    return(invisible())
  }
  if (identical(getOption("device"), watch$opener)) {
    options(device = watch$default)
  }
  hooks <- .userHooksEnv
  for (name in page_hooks) {
    all <- as.list(hooks[[name]])
    hooks[[name]] <- all[!vapply(all, identical, NA, watch$hook)]
  }
}

# Notes the file devices that the code opened. If it failed it never got to close
# them, and they would swallow the user's next plots.
devices_settle <- function(before, watch, close) {
  open <- grDevices::dev.list()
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

# `NULL` if nothing new was drawn. Otherwise a note for the model, and with
# `render` the PNG's `file`.
plots_capture <- function(watch, render) {
  devices <- as.integer(names(watch$seen))
  devices <- devices[devices %in% grDevices::dev.list() & !devices %in% the$own_devices]
  if (!length(devices)) {
    return(NULL)
  }
  device <- devices[[length(devices)]]
  current <- grDevices::dev.cur()
  if (device != current) {
    grDevices::dev.set(device)
  }
  on.exit(if (grDevices::dev.cur() != current) grDevices::dev.set(current))
  page <- grDevices::recordPlot()
  seen <- watch$seen[[as.character(device)]]
  if (
    length(page[[1]]) <= seen ||
      !any(vapply(utils::tail(as.list(page[[1]]), length(page[[1]]) - seen), draws, NA))
  ) {
    return(NULL)
  }
  if (!render) {
    return(list())
  }
  tryCatch(
    list(file = plot_render(page), note = "[Drew a plot.]"),
    error = function(error) {
      list(note = sprintf("[The plot could not be captured: %s]", plain_message(error)))
    }
  )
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
  grDevices::png(gsub("%", "%%", file, fixed = TRUE), width = 1200, height = 800, res = 120)
  on.exit(grDevices::dev.off())
  suppressMessages(suppressWarnings(grDevices::replayPlot(page)))
  file
}
