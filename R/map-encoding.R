# Refuses text that `hal_map()` could not send as it is. The model would answer about a damaged
# word, and nothing in the result would show it.

# `label` is the column's name in the prompt. A data frame is checked column by column.
check_column_encoding <- function(column, label, call) {
  if (is_table(column)) {
    names <- stored_names(column)
    for (i in which_invalid(names)) {
      stop_encoding(sprintf("the name of column %d of `%s`", i, label), call)
    }
    for (i in seq_along(names)) {
      check_column_encoding(.subset2(column, i), as_valid_text(names[[i]]), call)
    }
    return(invisible())
  }
  places <- invalid_places(column)
  if (length(places)) {
    rows <- unique((places - 1) %% NROW(column) + 1)
    others <- if (length(rows) > 1) {
      sprintf(", and in %s more of its rows", commas(length(rows) - 1))
    }
    stop_encoding(paste0(sprintf("row %.0f of `%s`", min(rows), label), others), call)
  }
}

# The places of the elements that hold invalid text, at any depth.
invalid_places <- function(x) {
  if (is.character(x)) {
    which_invalid(unclass(x))
  } else if (has_class(x, "factor")) {
    which(unclass(x) %in% which_invalid(attr(x, "levels")))
  } else if (is.list(x)) {
    which(vapply(stored_values(x), holds_invalid_text, NA))
  }
}

holds_invalid_text <- function(x) {
  length(c(invalid_places(x), invalid_places(attr(x, "names", exact = TRUE)))) > 0
}

stop_encoding <- function(place, call) {
  hal_stop(
    c(
      sprintf("There is text that is not valid in %s. Nothing was sent.", place),
      i = paste(
        "If it came from a file, read that again with its encoding, as in",
        "`readr::read_csv(path, locale = readr::locale(encoding = \"windows-1252\"))`."
      ),
      i = "Or convert the text, as in `iconv(text, \"windows-1252\", \"UTF-8\")`."
    ),
    "encoding",
    call = call
  )
}
