# Evaluates a model's statement, and prints its value as the console would if it were set up for a
# model: wide, with every column and enough digits.

# A table with more cells than this shows only its first rows.
max_printed_cells <- 1500

# Where one of these is named, what is printed may go into the user's own files.
report_functions <- c("sink", "capture.output", "render", "knit", "options")

# This drops its own references to the value, or the user's next write would copy it. With
# `describe`, the value's type and size are added to `progress$shapes`.
eval_visibly <- function(expr, code, progress, describe) {
  if (any(code$symbols == "print") && prints_for_model(expr, code)) {
    old <- print_options_set(NULL, 7)
    on.exit(options(old))
  }
  result <- withVisible(eval(expr, code$env))
  on.exit(list_release(result), add = TRUE)
  if (!result$visible || (has_class(result$value, "data.table") && table_is_quiet(result$value))) {
    return(invisible())
  }
  if (describe) {
    progress$shapes <- c(progress$shapes, paste("Value:", describe_object(result$value)))
  }
  holder <- new.env(parent = code$env)
  holder$x <- result$value
  on.exit(holder$x <- NULL, add = TRUE)
  is_bare <- is.atomic(holder$x) && is.null(attributes(holder$x))
  if (is_bare && digits_for(holder$x) <= getOption("digits")) {
    eval(quote(base::print(x)), holder)
  } else {
    print_value(holder)
  }
  invisible()
}

prints_for_model <- function(expr, code) {
  "print" %in%
    all.names(expr) &&
    !any(report_functions %in% code$symbols) &&
    is_printing_for_model()
}

# A document's record has a hash of what the console itself would have printed.
is_printing_for_model <- function() {
  turn <- the$watch$turn
  !turn$request$repeatable && identical(sink.number(), turn$printed$depth)
}

# Prints `holder$x`.
print_value <- function(holder) {
  if (has_class(holder$x, "help_files_with_topic") && stored_length(holder$x)) {
    package <- basename(dirname(dirname(.subset2(holder$x, 1))))
    return(writeLines(help_lookup(attr(holder$x, "topic"), package)))
  }
  turn <- the$watch$turn
  if (turn$request$repeatable && is_page_table(holder$x)) {
    turn_show(turn, "table", holder$x)
    # An editor's session would open the viewer, and so print something other than a knit does.
    return(eval(quote(base::print(x, view = FALSE)), holder))
  }
  is_for_model <- is_printing_for_model()
  if (is_for_model) {
    # A data.table shortens itself.
    is_plain <- is_table(holder$x) && !has_class(holder$x, "data.table")
    old <- print_options_set(if (is_plain) value_size(holder$x), or_else(digits_for(holder$x), 7))
    on.exit(options(old))
  }
  may_be_silent <- is_for_model && is.object(holder$x) && !is_table(holder$x)
  before <- if (may_be_silent) traces_of_printing()
  eval(if (isS4(holder$x)) quote(methods::show(x)) else quote(base::print(x)), holder)
  if (may_be_silent && identical(traces_of_printing(), before)) {
    class <- as_valid_text(class(holder$x)[[1]])
    cat(sprintf("[Printed a %s, which gives no text. Any viewer shows it to the user.]\n", class))
  }
}

# These change when text is printed or a plot is begun.
traces_of_printing <- function() {
  flush(stdout())
  flush(stderr())
  watch <- the$watch
  list(file.size(watch$turn$printed$path), watch$plots$figures, if (is.null(watch$plots)) now())
}

# R's usual seven digits, or as many as give a large amount its cents. Only a small value is looked at.
digits_for <- function(x) {
  largest <- 0
  if (is.double(x) && (!is.object(x) || has_class(x, "table")) && stored_length(x) <= 200) {
    values <- abs(unclass(x))
    largest <- max(0, values[which(values < 1e13 & values != trunc(values))])
  } else if (is_table(x) && stored_length(x) <= 50) {
    for (i in seq_len(stored_length(x))) {
      largest <- max(largest, 10^(digits_for(.subset2(x, i)) - 3))
    }
  }
  max(7, floor(log10(largest)) + 3)
}

# Returns the old values. `size` is the rows and columns of the table to be printed, if it is one.
print_options_set <- function(size, digits) {
  columns <- max(1, size[-1])
  first_rows <- min(10, max(3, max_printed_cells %/% (2 * columns)))
  is_long <- !is.null(size) && size[[1]] * columns > max_printed_cells
  options(
    width = 250,
    cli.width = 80,
    digits = max(digits, getOption("digits")),
    max.print = if (is_long) first_rows * columns else 99999,
    pager = print_files,
    pillar.width = Inf,
    pillar.sigfig = digits,
    pillar.max_dec_width = 16,
    pillar.advice = FALSE,
    pillar.print_max = if (is_long) first_rows else 60,
    pillar.print_min = first_rows,
    datatable.print.trunc.cols = FALSE
  )
}

# A pager would wait for a key, or open a window.
print_files <- function(files, header, title, ...) {
  lapply(files, \(file) writeLines(readLines(file, warn = FALSE)))
  # R passes `delete.file` here.
  if (isTRUE(..1)) unlink(files)
}

# After `:=` a table is visible, and it is the console that does not print it.
table_is_quiet <- function(table) {
  isNamespaceLoaded("data.table") && !data.table::shouldPrint(table)
}
