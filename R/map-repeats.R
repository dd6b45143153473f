# Finds the rows of `hal_map()` that would send the same thing as an earlier row.

# Fewer repeats than this are not worth a message.
min_noted_repeats <- 10

# Bare vectors, in which two rows are the same if they are in these columns.
comparable_columns <- function(columns, count, call) {
  vectors <- lapply(unname(columns), function(column) {
    is_stored <- typeof(column) %in% c("logical", "integer", "double", "character")
    if (is_table(column)) {
      comparable_columns(stored_values(column), count, call)
    } else if (is_stored && is.null(dim(column))) {
      list(rep_len(c(unclass(column), use.names = FALSE), count))
    } else {
      list(c(rows_read(cell_texts(column, seq_len(count)), call)))
    }
  })
  as.list(unlist(vectors, recursive = FALSE))
}

# Which row answers for each row, or `NULL` if each is asked. With `unique = NULL` each is asked,
# and the user is told if most of them are repeats.
map_sources <- function(template, files, count, unique, quiet) {
  if (isFALSE(unique) || (is.null(unique) && (quiet || count <= min_noted_repeats))) {
    return(NULL)
  }
  paths <- if (!is.null(files)) list(vapply(files, paste, "", collapse = "\n"))
  first <- rows_first(comparable_columns(c(template$columns, paths), count, template$call), count)
  if (isTRUE(unique)) {
    return(first)
  }
  is_first <- first == seq_len(count)
  if (sum(is_first) < count / 2) {
    # A row with a missing input is not asked in any case.
    is_asked <- !rows_missing(template$columns, count)
    note_repeats(asked = sum(is_asked), distinct = sum(is_asked & is_first))
  }
  NULL
}

# Whether each row lacks a value in any of these columns. A table's row must lack all of them.
rows_missing <- function(columns, count, join = `|`) {
  missing <- lapply(columns, function(column) {
    if (is_table(column)) {
      rows_missing(stored_values(column), count, `&`)
    } else {
      if (is.null(dim(column))) or_else(is.na(column), FALSE) else FALSE
    }
  })
  rep_len(Reduce(join, missing) %||% TRUE, count)
}

note_repeats <- function(asked, distinct) {
  if (asked - distinct > max(asked / 2, min_noted_repeats)) {
    hal_inform(
      sprintf("%s of %s prompts repeat an earlier one,", commas(asked - distinct), commas(asked)),
      " and each is asked anew. `.unique = TRUE` asks each once."
    )
  }
}
