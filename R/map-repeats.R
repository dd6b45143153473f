# Finds the rows of `hal_map()` that would send the same thing as an earlier row.

# Fewer repeats than this are not worth a message.
min_noted_repeats <- 10

# For each row, the first row that has the same values in these columns.
first_rows <- function(columns, count, call) {
  first <- rep(1L, count)
  for (column in columns) {
    # A class may give one text to values that differ, or different texts to values that match.
    is_plain <- is.atomic(column) && is.null(dim(column)) && !is.object(column)
    values <- if (is_plain) column else rows_read(cell_texts(column, seq_len(count)), call)
    pairs <- (first - 1) * count + match(values, values)
    first <- match(pairs, pairs)
  }
  first
}

# Which row answers for each row, or `NULL` if each is asked. With `unique = NULL` each is asked,
# and the user is told if most of them are repeats.
map_sources <- function(template, files, count, unique, quiet) {
  if (isFALSE(unique) || (is.null(unique) && (quiet || count <= min_noted_repeats))) {
    return(NULL)
  }
  paths <- if (!is.null(files)) list(vapply(files, paste, "", collapse = "\n"))
  first <- first_rows(c(template$columns, paths), count, template$call)
  if (isTRUE(unique)) {
    return(first)
  }
  repeated <- first[first != seq_len(count)]
  if (length(repeated) > max(count / 2, min_noted_repeats)) {
    # A row with a missing input is not asked in any case.
    kinds <- base::unique(repeated)
    missing <- kinds[is.na(template_fill(template, kinds))]
    repeats <- sum(!repeated %in% missing)
    asked <- sum(!first %in% missing)
    if (repeats > max(asked / 2, min_noted_repeats)) {
      hal_inform(sprintf(
        "%s of %s prompts repeat an earlier one, and each is asked anew. `.unique = TRUE` asks each once.",
        commas(repeats),
        commas(asked)
      ))
    }
  }
  NULL
}
