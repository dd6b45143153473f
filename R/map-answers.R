# The answers of one `hal_map()`, kept in the pieces that they come in.

answers_new <- function(type, count, names) {
  answers <- new.env(parent = emptyenv())
  answers$type <- type
  answers$count <- count
  answers$names <- names
  answers$pieces <- new.env(parent = emptyenv())
  answers$finished <- answers$failed <- 0
  answers
}

# `sources` says which row's answer each row takes. With `NULL`, each has its own.
answers_share <- function(answers, sources) {
  answers$sources <- sources
  answers$takers <- if (!is.null(sources)) tabulate(sources, answers$count)
}

# How many rows take the answers of these.
answers_takers <- function(answers, rows) {
  if (is.null(answers$takers)) length(rows) else sum(answers$takers[as.integer(rows)])
}

# The result's columns, for these values.
answer_columns <- function(values, type) {
  if (type_kind(type) == "record") {
    as.list(typed_table(values, type))
  } else {
    list(value = typed_column(values, type))
  }
}

answers_keep <- function(answers, piece) {
  answers$pieces[[as.character(length(answers$pieces))]] <- piece
}

answers_add <- function(answers, report) {
  answers_keep(
    answers,
    list(
      rows = as.integer(report$rows),
      columns = answer_columns(report$values, answers$type),
      failed = as.integer(report$failed),
      errors = report$errors
    )
  )
  answers$finished <- answers$finished + answers_takers(answers, report$rows)
  answers$failed <- answers$failed + answers_takers(answers, report$failed)
  answers$usage <- report$usage
}

# Marks the rows with a missing input as finished.
answers_skip <- function(answers, rows) {
  if (length(rows)) {
    answers_keep(answers, list(skipped = rows))
    answers$finished <- answers$finished + answers_takers(answers, rows)
  }
}

answers_part <- function(answers, name) {
  unlist(eapply(answers$pieces, `[[`, name, USE.NAMES = FALSE), use.names = FALSE)
}

answers_result <- function(answers) {
  pieces <- as.list(answers$pieces)
  answered <- as.integer(unlist(lapply(pieces, `[[`, "rows"), use.names = FALSE))
  sources <- answers$sources %||% seq_len(answers$count)
  places <- replace(rep(NA_integer_, answers$count), answered, seq_along(answered))[sources]
  columns <- answer_columns(list(), answers$type)
  for (i in seq_along(columns)) {
    parts <- lapply(pieces, \(piece) unclass(piece$columns[[i]]))
    values <- do.call(c, unname(c(list(unclass(columns[[i]])), parts)))[places]
    columns[[i]] <- `attributes<-`(values, attributes(columns[[i]]))
  }
  result <- if (type_kind(answers$type) == "scalar") {
    set_names(columns$value, answers$names)
  } else {
    list2DF(columns, answers$count)
  }
  rows <- which(is.na(places))
  rows <- rows[!sources[rows] %in% answers_part(answers, "skipped")]
  if (length(rows)) {
    failed <- answers_part(answers, "failed")
    errors <- as.character(answers_part(answers, "errors"))[match(sources[rows], failed)]
    errors[is.na(errors)] <- "It was not finished."
    attr(result, "problems") <- structure(list(row = rows, error = errors), class = "hal_problems")
  }
  result
}

answers_kept <- function(answers) {
  sprintf(
    "`hal_partial()` has the %s of %s rows that were finished.",
    commas(answers$finished),
    commas(answers$count)
  )
}

answers_warn <- function(answers) {
  if (answers$failed) {
    failed <- answers_part(answers, "failed")
    hal_warn(
      c(
        sprintf(
          "%s of %s rows failed, and gave NA.",
          commas(answers$failed),
          commas(answers$count)
        ),
        x = sprintf(
          "Row %d: %s",
          min(failed),
          text_visible(answers_part(answers, "errors")[[which.min(failed)]])
        ),
        i = "`hal_problems()` lists them."
      ),
      "rows"
    )
  }
}

#' @export
print.hal_problems <- function(x, ...) {
  print_lines(x, sprintf("<%s without an answer: see hal_problems()>", commas(length(x$row))))
}
