# What a step did to a data frame. It only reports.

with_verification <- function(before, after) {
  report <- verification(before, after)
  hal_inform(paste(format(report), collapse = "; "))
  if (report$identical_output || report$zero_rows) {
    problem <- if (report$zero_rows) "has no rows" else "is the same as its input"
    warn(sprintf("The result of hal_do() %s.", problem), c("hal_do_warning", "hal_warning"))
  }
  attr(after, "hal_verify") <- report
  # `attr<-` leaves a data.table with no room for `:=`.
  if (inherits(after, "data.table")) data.table::setalloccol(after) else after
}

# Other classes may have their own idea of what is missing.
na_counts <- function(columns) {
  counts <- set_names(as.integer(missing_counts(columns)), names(columns))
  plain <- vapply(
    columns,
    \(column) !is.object(column) || inherits(column, c("factor", "Date", "POSIXct")),
    NA
  )
  rest <- is.na(counts) | !plain
  counts[rest] <- vapply(columns[rest], \(column) if (anyNA(column)) sum(is.na(column)) else 0L, 0L)
  counts
}

verification <- function(before, after) {
  shared <- set_names(intersect(names2(before), names2(after)))
  old <- .subset(before, shared)
  new <- .subset(after, shared)
  same <- lists_same(old, new, seq_along(shared))
  na_before <- na_counts(old)
  na_after <- na_before
  na_after[!same] <- na_counts(new[!same])
  classes <- Map(\(old, new) list(before = class(old), after = class(new)), old, new)
  parts <- function(x) {
    list(.subset(x, seq_along(x)), attributes(x)[setdiff(sort(names(attributes(x))), "hal_verify")])
  }
  report <- list(
    nrow_before = nrow(before),
    nrow_after = nrow(after),
    ncol_before = length(before),
    ncol_after = length(after),
    cols_added = setdiff(names2(after), shared),
    cols_removed = setdiff(names2(before), shared),
    class_changes = Filter(\(pair) !identical(pair$before, pair$after), classes),
    na_before = na_before,
    na_after = na_after,
    new_na_cols = unname(shared[na_before == 0 & na_after > 0]),
    na_increase_cols = unname(shared[nrow(before) == nrow(after) & na_after > na_before]),
    # A table that `:=` changed is its own input, and there is nothing to compare.
    identical_output = !(inherits(after, "data.table") && is_reference(before, after)) &&
      identical(dim(before), dim(after)) &&
      identical(parts(before), parts(after)),
    zero_rows = nrow(after) == 0
  )
  structure(report, class = "hal_verification")
}

#' @export
format.hal_verification <- function(x, ...) {
  finding <- function(label, names) if (length(names)) paste(label, listed(names))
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
