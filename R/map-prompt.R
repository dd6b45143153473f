# The prompts of `hal_map()`. Values are pasted in as text, and nothing is evaluated.

# The `columns` that the prompt uses, and the `pieces` of text round them.
template_new <- function(x, prompt, more, call) {
  columns <- map_columns(x, more, call)
  found <- gregexpr("\\{\\{[^{}\n]+\\}\\}|\\{[^{}\n]+\\}", prompt)
  marks <- regmatches(prompt, found)[[1]]
  texts <- regmatches(prompt, found, invert = TRUE)[[1]]
  names <- gsub("^[{` ]+|[}` ]+$", "", marks)
  escaped <- startsWith(marks, "{{")
  known <- names %in% names(columns)
  unknown <- !known & !escaped & grepl("^[[:alpha:].][[:alnum:]._]*$", names)
  if (any(unknown)) {
    hal_stop(
      c(
        sprintf("`prompt` has %s, but there is no such value.", listed(unique(marks[unknown]))),
        i = sprintf(
          "The names are %s. For braces as text, double them.",
          listed(names(columns), 20)
        )
      ),
      "argument",
      argument = "prompt",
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
  list(pieces = as_utf8(pieces), columns = columns[names])
}

map_columns <- function(x, more, call) {
  checker(\(x) is.data.frame(x) || is_column(x), "a vector or a data frame")(
    x,
    arg = ".x",
    call = call
  )
  fits <- \(value) is_column(value) && length(value) %in% c(1, NROW(x))
  if (!is_named2(more) || !all(vapply(more, fits, NA))) {
    stop_argument(more, "...", "named vectors, each of one value or as long as `.x`", call)
  }
  own <- if (is.data.frame(x)) as.list(x)
  c(more, own, list(.x = x))
}

is_column <- function(x) {
  !is.null(x) &&
    is.null(dim(x)) &&
    (is.atomic(x) || is_bare_list(x) || inherits(x, c("list", "AsIs", "POSIXlt")))
}

# `NA` for a row with a missing input.
template_fill <- function(template, rows) {
  prompts <- rep(template$pieces[[1]], length(rows))
  missing <- logical(length(rows))
  for (i in seq_along(template$columns)) {
    text <- cell_texts(template$columns[[i]], rows)
    missing <- missing | is.na(text)
    prompts <- paste0(prompts, text, template$pieces[[i + 1]])
  }
  replace(prompts, missing, NA)
}

cell_texts <- function(column, rows) {
  if (is.data.frame(column)) {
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
  } else if (is.double(values) && !is.object(values)) {
    sprintf(
      ifelse(values == trunc(values) & abs(values) < 1e21 & !is.na(values), "%.0f", "%.15g"),
      values
    )
  } else {
    as.character(if (inherits(values, c("POSIXt", "difftime"))) plain_vector(values) else values)
  }
  replace(as_utf8(text), is.na(values), NA)
}

# A line for each column. The row is missing only if all of it is.
row_texts <- function(table, rows) {
  texts <- lapply(table, cell_texts, rows)
  lines <- Map(\(name, text) paste0(as_utf8(name), ": ", text), names(table), texts)
  joined <- Reduce(\(all, line) paste0(all, "\n", line), lines) %||% character(length(rows))
  replace(joined, Reduce(`&`, lapply(texts, is.na), TRUE), NA)
}
