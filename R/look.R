# The `look` tool: what the user has in front of them. Each function here gives Rust's `Sight`.

max_editor_bytes <- 12000

look_at <- function(what, request) {
  switch(
    what,
    plot = look_plot(request),
    console = look_console(),
    editor = look_editor(),
    objects = look_objects(request),
    stop("`what` must be plot, console, editor or objects.", call. = FALSE)
  )
}

sight <- function(text, outline = text, ...) {
  list(text = text, outline = outline, ...)
}

look_plot <- function(request) {
  if (!request$plots || request$settings$share_data == "schema") {
    return(sight("The user keeps their plots local."))
  }
  page <- if (grDevices::dev.cur() > 1) grDevices::recordPlot() else the$cache$offscreen_page
  if (is.null(Find(draws, as.list(page[[1]])))) {
    return(sight("No plot is showing, or its device keeps no record of it."))
  }
  # To change a plot, a model needs the code that drew it.
  commands <- last_commands(10)
  sight(
    join_lines("This plot is showing.", commands),
    "",
    plot = plot_render(page),
    subject = paste0("your plot", if (length(commands)) " and your last commands")
  )
}

look_objects <- function(request) {
  labels <- request$settings$share_data != "schema"
  objects <- objects_summary("", request$env, TRUE, labels)
  if (is.null(objects)) {
    return(sight("The session has no objects."))
  }
  sight(objects$text, subject = objects_subject(objects))
}

look_console <- function() {
  commands <- last_commands(25)
  warnings <- get0("last.warning", baseenv())
  warned <- function(messages) {
    calls <- vapply(warnings, \(call) if (is.call(call)) call_outline(call) else "", "")
    lines <- unique(paste0(ifelse(nzchar(calls), paste0("In ", calls, ": "), ""), messages))
    if (length(warnings)) c("[The last warnings]", utils::head(lines, 10))
  }
  error <- error_texts()
  if (!length(c(commands, warnings, error))) {
    return(sight("The console has no warning or error, and this R keeps no history of commands."))
  }
  sight(
    join_lines(
      commands,
      warned(as_valid_text(names_of(warnings))),
      error$text
    ),
    join_lines(
      "The user keeps their commands local.",
      warned("its message stays local"),
      error$outline
    ),
    subject = listed(c("your last commands", "your last warnings", "the last error")[
      c(length(commands), length(warnings), length(error)) > 0
    ])
  )
}

# So many lines of the history, under a heading. R has no other way to read it, and some front ends
# keep none.
last_commands <- function(count) {
  file <- tempfile("hal-history-")
  on.exit(unlink(file))
  saved <- tryCatch(utils::savehistory(file), condition = identity)
  if (!inherits(saved, "condition") && file.exists(file)) {
    lines <- as_valid_text(utils::tail(readLines(file, warn = FALSE), 500))
    # A secret's label may be on a line before those that are sent.
    lines <- utils::tail(text_lines(text_mask(join_lines(lines))), count)
    if (length(lines)) c("[The user's last commands]", lines)
  }
}

look_editor <- function() {
  document <- if (editor_at_hand()) or_else(rstudioapi::getSourceEditorContext(), NULL)
  if (!length(document$contents)) {
    return(sight("No file is open in an editor that hal can see. Ask the user which they mean."))
  }
  path <- if (is_text(document$path)) path.expand(document$path)
  name <- if (is.null(path)) "an untitled file" else path_shown(path)
  # The text is redacted whole, since only a part of it may be sent.
  lines <- text_lines(text_mask(join_lines(as_valid_text(document$contents))))
  selected <- if (length(document$selection)) document$selection[[1]]$range
  from <- c(selected$start, 1, 1)[1:2]
  to <- c(selected$end, 1, 1)[1:2]
  heading <- sprintf(
    "[%s is open, with %d lines%s. %s]",
    name,
    length(document$contents),
    if (!is.null(path) && editor_unsaved(path)) " and unsaved changes" else "",
    if (all(from == to)) {
      sprintf("The cursor is at line %d, column %d.", from[[1]], from[[2]])
    } else {
      sprintf(
        "Line %d, column %d to line %d, column %d is selected.",
        from[[1]],
        from[[2]],
        to[[1]],
        to[[2]]
      )
    }
  )
  numbered <- paste0(seq_along(lines), "\t", strtrim(lines, 2000), recycle0 = TRUE)
  nearest <- order(abs(seq_along(lines) - from[[1]]))
  shown <- sort(nearest[cumsum(nchar(numbered[nearest], "bytes") + 1) <= max_editor_bytes])
  sight(
    join_lines(heading, numbered[shown]),
    join_lines(heading, "The user shares only code, names, types and sizes."),
    path = path,
    subject = paste(name, "as it is in your editor")
  )
}

# Relative to `folder` if it is in there, or else to the home folder.
path_shown <- function(path, folder = getwd()) {
  for (start in c(if (!is.null(folder)) list(c(folder, "")), list(c(path.expand("~"), "~/")))) {
    if (startsWith(path, paste0(start[[1]], "/"))) {
      return(paste0(start[[2]], substring(path, nchar(start[[1]]) + 2)))
    }
  }
  path
}
