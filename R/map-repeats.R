# Finds the rows of `hal_map()` that would send the same thing as an earlier row.

# Fewer repeats than this are not worth a message.
min_noted_repeats <- 10

# For each row, the first row that has the same values in these columns.
first_rows <- function(columns, count, call) {
  first <- rep(1L, count)
  for (column in columns) {
    values <- if (is_table(column)) {
      first_rows(stored_values(column), count, call)
    } else if (
      is.atomic(column) && is.null(dim(column)) && (is.factor(column) || !is.object(column))
    ) {
      unclass(column)
    } else {
      # A class may give one text to values that differ, or different texts to values that match.
      rows_read(cell_texts(column, seq_len(count)), call)
    }
    pairs <- (first - 1) * count + match(values, values)
    first <- match(pairs, pairs)
    if (all(first == seq_len(count))) {
      break
    }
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
  is_first <- first == seq_len(count)
  if (sum(is_first) < count / 2) {
    # A row with a missing input is not asked in any case.
    distinct <- which(is_first)
    distinct <- distinct[!is.na(template_fill(template, distinct))]
    note_repeats(asked = sum(first %in% distinct), length(distinct))
  }
  NULL
}

note_repeats <- function(asked, distinct) {
  if (asked - distinct > max(asked / 2, min_noted_repeats)) {
    hal_inform(
      sprintf("%s of %s prompts repeat an earlier one,", commas(asked - distinct), commas(asked)),
      " and each is asked anew. `.unique = TRUE` asks each once."
    )
  }
}
