# Reads what the user's objects store, without running anything of theirs.
#
# `length()`, `names()`, `[[`, `lapply()` and many more call a method if the object's class has
# one. That method may fail, query a database or give another answer: `names()` of an arrow table
# gives its columns, not its bindings. So code that looks at a user's object uses the functions
# here, together with `attr()`, `class()`, `.subset2()` and the tests of type such as `is.list()`,
# which call no method. For the same reason, `exists()` and `ls()` get their `envir` by name.

# The value of `expr`, or `otherwise` if it fails. A look can fail with no method involved: a
# package may compute a vector's values on first use, and a list may be nested too deeply for R.
# `expr` must not return the user's object, or the next write to that object makes a copy.
or_else <- function(expr, otherwise) {
  force(otherwise)
  tryCatch(expr, error = \(error) otherwise)
}

# For an S4 object `inherits()` loads the class's package, and fails if that is not installed.
has_class <- function(x, classes) {
  if (isS4(x)) {
    any(c(class(x), attr(x, ".S3Class", exact = TRUE)) %in% classes)
  } else {
    inherits(x, classes)
  }
}

is_table <- function(x) {
  is.list(x) && has_class(x, "data.frame")
}

# R looks for no S3 method when a primitive is called by a name that ends in ".default", which is
# how `NextMethod()` reaches it. `length(unclass(x))` would make the next write to `x` copy it.
stored_length <- function(x) {
  length.default <- length # nolint: object_name_linter.
  length.default(if (isS4(x)) asS4(x, FALSE, complete = FALSE) else x)
}

stored_names <- function(x) {
  attr(x, "names", exact = TRUE) %||% character(stored_length(x))
}

stored_rows <- function(table) {
  .row_names_info(table, 2)
}

# The values of a vector or a list, with no attribute but their names. This makes a copy.
stored_values <- function(x) {
  unclass(.subset(x, seq_len(stored_length(x))))
}

# An object of a reference class keeps its environment in an attribute.
stored_environment <- function(x) {
  if (typeof(x) == "environment") x else attr(x, ".xData", exact = TRUE)
}

has_binding <- function(name, env) {
  exists(name, envir = env, inherits = FALSE)
}

# Whether `name` is bound in `env` to a promise that has not been forced.
is_unforced <- function(name, env) {
  state <- env_state(env, name)
  on.exit(list_release(state$values))
  length(state$names) > length(state$values) && !bindingIsActive(name, env)
}

# The value that `name` has in these frames, or `NULL` if that can't be known.
peek <- function(name, frames) {
  values <- peek_all(name, frames)
  on.exit(list_release(values))
  if (length(values) && !is_missing(values[[1]])) values[[1]]
}

# The values of an environment's plain bindings: no promise is forced, and no active binding is
# called. Pass the list to `list_release()` when done, or the next write to any of them makes a copy.
plain_bindings <- function(env, names) {
  env_state(env, as.character(names))$values
}
