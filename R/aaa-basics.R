# Small helpers that much of the package uses. rlang has ones like them, but loading it would take
# longer than all the rest of a first answer. So a turn that goes well calls nothing of rlang's or
# cli's, except to draw on a console. This file's name puts it before the files that use it.

`%||%` <- function(x, otherwise) {
  if (is.null(x)) otherwise else x
}

# One string that is not missing. With `values`, it must be one of those.
is_string <- function(x, values = NULL) {
  is.character(x) && length(x <- unclass(x)) == 1 && !is.na(x) && (is.null(values) || x %in% values)
}

is_bool <- function(x) {
  isTRUE(x) || isFALSE(x)
}

is_bare_list <- function(x) {
  typeof(x) == "list" && !is.object(x)
}

has_name <- function(x, name) {
  name %in% names(x)
}

# Whether `x` is a call to a function with one of these `names`, with or without its package, and has
# `n` arguments.
is_call <- function(x, names, n = NULL) {
  if (!is.call(x) || (!is.null(n) && length(unclass(x)) != n + 1)) {
    return(FALSE)
  }
  head <- .subset2(x, 1)
  if (is.call(head) && is_call(head, c("::", ":::"), 2)) {
    head <- head[[3]]
  }
  is.symbol(head) && any(as.character(head) == names)
}

# Whether `x` is the empty argument, as in `f(a, )`.
is_missing <- function(x) {
  missing(x) || identical(x, quote(expr = )) # nolint: spaces_inside_linter.
}

set_names <- function(x, names = x) {
  force(names)
  names(x) <- if (length(names) == 1) rep_len(names, length(x)) else names
  x
}

# The names, with "" for each element that has none.
names_of <- function(x) {
  names <- names(x) %||% character(length(x))
  replace(names, is.na(names), "")
}

# Whether every element has a name, as is true of an empty list.
is_all_named <- function(x) {
  all(nzchar(names_of(x)))
}

rep_along <- function(along, x) {
  rep_len(x, length(along))
}

rep_named <- function(names, x) {
  set_names(rep_len(x, length(names)), names)
}

new_environment <- function(values, parent = emptyenv()) {
  list2env(values, parent = parent, hash = TRUE)
}

# Whether there is a user to ask. rlang's option overrides the answer, as it does in other packages.
is_interactive <- function() {
  getOption("rlang_interactive") %||%
    (interactive() && !isTRUE(getOption("knitr.in.progress")) && Sys.getenv("TESTTHAT") != "true")
}

# Has `tidy()` called when the function whose frame this is returns.
on_exit_of <- function(frame, tidy) {
  do.call(on.exit, list(as.call(list(tidy)), add = TRUE), envir = frame)
}
