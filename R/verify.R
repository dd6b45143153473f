# What a step did to a data frame. It only reports.

with_verification <- function(before, after) {
  if (!is_table(before) || !is_table(after)) {
    return(after)
  }
  report <- verification(before, after)
  hal_inform(paste(format(report), collapse = "; "))
  if (report$identical_output || report$zero_rows) {
    problem <- if (report$zero_rows) "has no rows" else "is the same as its input"
    rlang::warn(sprintf("The result of hal_do() %s.", problem), c("hal_do_warning", "hal_warning"))
  }
  attr(after, "hal_verify") <- report
  # `attr<-` leaves a data.table with no room for `:=`.
  if (has_class(after, "data.table")) data.table::setalloccol(after) else after
}

na_counts <- function(columns) {
  vapply(columns, na_count, 0L)
}

# Counts what is stored, since `is.na()` would call a method of the column's class.
na_count <- function(column) {
  if (is_table(column)) {
    sum(na_counts(stored_values(column)))
  } else if (is.list(column) && has_class(column, c("POSIXlt", "vctrs_rcrd"))) {
    # These store a vector for each field, and a missing value is missing in all of them.
    na_count(.subset2(column, 1))
  } else if (is.atomic(column) || is.list(column)) {
    as.integer(missing_count(column) %||% sum(is.na(unclass(column))))
  } else {
    0L
  }
}

verification <- function(before, after) {
  rows <- c(before = stored_rows(before), after = stored_rows(after))
  shared <- set_names(intersect(stored_names(before), stored_names(after)))
  old <- .subset(before, shared)
  new <- .subset(after, shared)
  same <- lists_same(old, new, seq_along(shared))
  na_before <- na_counts(old)
  na_after <- na_before
  na_after[!same] <- na_counts(new[!same])
  classes <- Map(\(old, new) list(before = class(old), after = class(new)), old, new)
  parts <- function(x) {
    kept <- setdiff(sort_names(names(attributes(x))), "hal_verify")
    list(stored_values(x), attributes(x)[kept])
  }
  report <- list(
    nrow_before = rows[["before"]],
    nrow_after = rows[["after"]],
    ncol_before = stored_length(before),
    ncol_after = stored_length(after),
    cols_added = setdiff(stored_names(after), shared),
    cols_removed = setdiff(stored_names(before), shared),
    class_changes = Filter(\(pair) !identical(pair$before, pair$after), classes),
    na_before = na_before,
    na_after = na_after,
    new_na_cols = unname(shared[na_before == 0 & na_after > 0]),
    na_increase_cols = unname(shared[rows[["before"]] == rows[["after"]] & na_after > na_before]),
    # A table that `:=` changed is its own input, and there is nothing to compare.
    identical_output = !(has_class(after, "data.table") && is_reference(before, after)) &&
      rows[["before"]] == rows[["after"]] &&
      identical(parts(before), parts(after)),
    zero_rows = rows[["after"]] == 0
  )
  structure(report, class = "hal_verification")
}

#' @export
format.hal_verification <- function(x, ...) {
  finding <- function(label, names) if (length(names)) paste(label, listed(as_valid_text(names)))
  retyped <- vapply(
    x$class_changes,
    \(pair) sprintf("(%s to %s)", pair$before[[1]], pair$after[[1]]),
    ""
  )
  c(
    sprintf(
      "%d rows to %d, %d columns to %d",
      x$nrow_before,
      x$nrow_after,
      x$ncol_before,
      x$ncol_after
    ),
    finding("added", x$cols_added),
    finding("removed", x$cols_removed),
    finding("new class in", paste(names(retyped), retyped, recycle0 = TRUE)),
    finding("more NA in", union(x$new_na_cols, x$na_increase_cols)),
    if (x$identical_output) "nothing changed"
  )
}

#' @export
print.hal_verification <- function(x, ...) {
  print_lines(x, format(x))
}
