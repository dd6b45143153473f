# The prompts of `hal_map()`. Values are pasted in as text, and nothing is evaluated.

# The `columns` that the prompt uses, and the `pieces` of text round them.
template_new <- function(x, prompt, more, call) {
  if (length(which_invalid(prompt))) {
    stop_encoding("`prompt`", call)
  }
  columns <- rows_read(map_columns(x, more, call), call)
  found <- gregexpr("\\{\\{[^{}\n]+\\}\\}|\\{[^{}\n]+\\}", prompt)
  marks <- regmatches(prompt, found)[[1]]
  texts <- regmatches(prompt, found, invert = TRUE)[[1]]
  names <- gsub("^[{` ]+|[}` ]+$", "", marks)
  escaped <- startsWith(marks, "{{")
  known <- names %in% names(columns)
  unknown <- !known & !escaped & grepl("^[[:alpha:].][[:alnum:]._]*$", names)
  if (any(unknown)) {
    stop_bad_argument(
      "prompt",
      sprintf("`prompt` has %s, but there is no such value.", listed(unique(marks[unknown]))),
      i = sprintf(
        "The names are %s. For braces as text, double them.",
        listed(as_valid_text(names(columns)), 20)
      ),
      call = call
    )
  }
  marks[escaped] <- substr(marks[escaped], 2, nchar(marks[escaped]) - 1)
  used <- known & !escaped
  texts <- paste0(texts, c(ifelse(used, "", marks), ""))
  pieces <- vapply(split(texts, cumsum(c(0, used))), paste, "", collapse = "", USE.NAMES = FALSE)
  names <- names[used]
  # A prompt that names none of `.x` is about all of it.
  if (all(names %in% names(more))) {
    pieces <- c(pieces[-length(pieces)], paste0(pieces[[length(pieces)]], "\n\n"), "")
    names <- c(names, ".x")
  }
  template <- list(pieces = as_utf8(pieces), columns = columns[names], call = call)
  for (name in unique(names)) {
    rows_read(check_column_encoding(columns[[name]], name, call), call)
  }
  # An object whose values can't be read is refused here, before the turn starts.
  template_fill(template, seq_len(min(1, rows_read(NROW(x), call))))
  template
}

# The text of a date or a labelled value comes from the methods of its class, which may fail.
rows_read <- function(expr, call) {
  withCallingHandlers(expr, error = function(error) {
    if (!inherits(error, "hal_error")) {
      hal_stop(
        c(
          "Can't read the values of `.x` or `...` as text.",
          i = "Convert them to plain vectors or a plain data frame first."
        ),
        "argument",
        argument = ".x",
        parent = error,
        call = call
      )
    }
  })
}

map_columns <- function(x, more, call) {
  checker(\(x) is_table(x) || is_column(x), "a vector or a data frame that is in memory")(
    x,
    arg = ".x",
    call = call
  )
  fits <- \(value) is_column(value) && length(value) %in% c(1, NROW(x))
  if (!is_all_named(more) || !all(vapply(more, fits, NA))) {
    stop_argument(more, "...", "named vectors, each of one value or as long as `.x`", call)
  }
  own <- if (is_table(x)) stored_values(x)
  c(more, own, list(.x = x))
}

is_column <- function(x) {
  !is.null(x) &&
    is.null(attr(x, "dim", exact = TRUE)) &&
    !is_table(x) &&
    (is.atomic(x) || has_class(x, c("list", "AsIs", "POSIXlt", "sfc")))
}

# `NA` for a row with a missing input.
template_fill <- function(template, rows) {
  prompts <- rep(template$pieces[[1]], length(rows))
  missing <- logical(length(rows))
  for (i in seq_along(template$columns)) {
    text <- rows_read(cell_texts(template$columns[[i]], rows), template$call)
    missing <- missing | is.na(text)
    prompts <- paste0(prompts, text, template$pieces[[i + 1]])
  }
  replace(prompts, missing, NA)
}

cell_texts <- function(column, rows) {
  if (is_table(column)) {
    return(row_texts(column, rows))
  }
  if (!is.null(dim(column))) {
    return(cell_texts(
      asplit(column[rows, , drop = FALSE], 1) |> lapply(as.vector),
      seq_along(rows)
    ))
  }
  values <- column[if (length(column) == 1) rep_along(rows, 1) else rows]
  text <- if (is.list(values) && !inherits(values, "POSIXlt")) {
    vapply(
      values,
      \(value) if (is.null(value)) NA_character_ else value_text(value),
      "",
      USE.NAMES = FALSE
    )
  } else if (is_plain_number(values)) {
    values <- as.vector(unclass(values))
    sprintf(
      ifelse(values == trunc(values) & abs(values) < 1e21 & !is.na(values), "%.0f", "%.15g"),
      values
    )
  } else {
    as.character(if (inherits(values, c("POSIXt", "difftime"))) plain_vector(values) else values)
  }
  replace(as_utf8(text), is.na(values), NA)
}

# A class with no text of its own, such as haven's labelled numbers, would give 1e+05 for 100000.
is_plain_number <- function(values) {
  is.double(values) &&
    (!is.object(values) ||
      (!has_class(values, "difftime") &&
        identical(as.character(values), as.character(unclass(values)))))
}

# A line for each column. The row is missing only if all of it is.
row_texts <- function(table, rows) {
  texts <- lapply(stored_values(table), cell_texts, rows)
  lines <- Map(\(name, text) paste0(as_utf8(name), ": ", text), stored_names(table), texts)
  joined <- Reduce(\(all, line) paste0(all, "\n", line), lines) %||% character(length(rows))
  replace(joined, Reduce(`&`, lapply(texts, is.na), TRUE), NA)
}
