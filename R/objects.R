# Finds the user's objects and describes them, by the rules of stored.R.

max_listed_objects <- 30
max_listed_columns <- 50
max_summary_bytes <- 5000

# As words of a prompt these are not names, unless they are written as code.
everyday_words <- words(
  "a about after all also an and any are as at be before best both but by can do does each end first fix for",
  "from get give has have help here how i if in into is it its last let make many max me min more most my new",
  "next no not now of off old on one only or other our out over plot please run s same see set show so some t",
  "tell than that the them then there these they this to top try two up us use was we what when where which",
  "who why will with you your"
)

# `env` and the environments round it that belong to the user, innermost first.
user_frames <- function(env) {
  frames <- list()
  while (!identical(env, emptyenv()) && !identical(env, globalenv()) && !is_system_env(env)) {
    frames <- c(frames, list(env))
    env <- parent.env(env)
  }
  c(frames, globalenv())
}

is_system_env <- function(env) {
  isNamespace(env) ||
    identical(env, baseenv()) ||
    isTRUE(grepl("^(package|imports):", attr(env, "name", exact = TRUE), useBytes = TRUE))
}

# The value that `name` has in these frames, or `NULL` if that can't be known.
peek <- function(name, frames) {
  for (frame in frames) {
    if (nzchar(name) && has_binding(name, frame)) {
      if (
        name == "..." ||
          bindingIsActive(name, frame) ||
          env_binding_are_lazy(frame, name) ||
          is_missing(.subset2(frame, name))
      ) {
        return(NULL)
      }
      return(.subset2(frame, name))
    }
  }
}

# The values that these names have in these frames, less any that can't be known.
# Release the list as for `plain_bindings()`.
peek_all <- function(names, frames) {
  values <- list()
  for (frame in frames) {
    here <- vapply(names, exists, NA, envir = frame, inherits = FALSE)
    if (any(here)) {
      own <- plain_bindings(frame, names[here])
      all <- c(values, own)
      list_release(own)
      list_release(values)
      values <- all
      names <- names[!here]
    }
  }
  values
}

# The list of objects for a prompt, and the names that called for it.
objects_summary <- function(prompt, env, use_env) {
  if (isFALSE(use_env)) {
    return(NULL)
  }
  names <- ls(envir = env, sorted = FALSE)
  values <- plain_bindings(env, names)
  on.exit(list_release(values))
  words <- prompt_names(prompt)
  columns <- tolower(words)
  lists <- which(vapply(values, is.list, NA, USE.NAMES = FALSE))
  has_column <- vapply(
    lists,
    function(i) {
      is_table(values[[i]]) && any(column_words(values[[i]]) %in% columns)
    },
    NA
  )
  matches <- union(intersect(words, names), sort_names(names(values)[lists[has_column]]))
  if (!length(names) || (is.null(use_env) && !length(matches))) {
    return(NULL)
  }

  shown <- utils::head(
    c(matches, sort_names(setdiff(names, matches))),
    max_listed_objects
  )
  lines <- vapply(
    shown,
    function(name) {
      known <- name %in% names(values) && !is_missing(values[[name]])
      paste0(
        as_code(name),
        ": ",
        if (known) describe_object(values[[name]], columns) else "not evaluated"
      )
    },
    ""
  )
  # Past the budget an object keeps its type and size, and loses its columns.
  over <- cumsum(nchar(lines, "bytes")) > max_summary_bytes
  lines[over] <- sub(" \\(.*", "", lines[over])
  left <- length(names) - length(shown)
  list(
    text = join_lines(
      "[Objects in the R session]",
      lines,
      if (left) sprintf("... and %d more objects", left)
    ),
    shown = as_valid_text(shown),
    matches = if (is.null(use_env)) as_valid_text(matches)
  )
}

# A table's column names, in the form in which they are compared with a prompt's words.
column_words <- function(table) {
  tolower(as_valid_text(stored_names(table)))
}

# The words of a prompt that may be names.
prompt_names <- function(prompt) {
  found <- function(pattern) regmatches(prompt, gregexpr(pattern, prompt, perl = TRUE))[[1]]
  # A prompt that is longer than this is a pasted document, not a question.
  prompt <- substr(prompt, 1, 20000)
  name <- "[\\p{L}][\\p{L}\\p{N}._]*+"
  words <- found(name)
  words <- c(words, sub("[.]+$", "", words))
  as_code <- c(gsub("`", "", found("`[^`\n]+`"), fixed = TRUE), found(paste0(name, "(?=[$[(])")))
  unique(c(as_code, words[!tolower(words) %in% everyday_words]))
}

as_code <- function(names) {
  names <- strtrim(encodeString(as_utf8(names)), 80)
  ifelse(grepl("^[[:alpha:].][[:alnum:]._]*$", names), names, paste0("`", names, "`"))
}

# Class and size. The names of a list or of rows may be data, so they are left out.
describe_value <- function(x) {
  class <- if (is.object(x)) as_valid_text(class(x)[[1]]) else class(x)[[1]]
  size <- or_else(value_size(x), NULL)
  if (is.null(size)) {
    return(class)
  }
  sprintf("%s [%s]", class, paste(sprintf("%.0f", size), collapse = " x "))
}

# The length of a list with a class, such as a fitted model, says nothing of its size.
value_size <- function(x) {
  if (is_table(x)) {
    c(stored_rows(x), stored_length(x))
  } else if (!is.null(x) && (is.atomic(x) || (is.list(x) && !is.object(x)))) {
    attr(x, "dim", exact = TRUE) %||% stored_length(x)
  }
}

# The same with a data frame's columns, those in `first` before the others.
describe_object <- function(x, first = character()) {
  if (!is_table(x) || !stored_length(x)) {
    return(describe_value(x))
  }
  names <- stored_names(x)
  shown <- sort(utils::head(order(!column_words(x) %in% first), max_listed_columns))
  types <- character()
  for (i in shown) {
    types <- c(types, class(.subset2(x, i))[[1]])
  }
  types <- as_valid_text(types)
  short <- c(numeric = "num", integer = "int", character = "chr", logical = "lgl", factor = "fct")[
    types
  ]
  left <- length(names) - length(shown)
  columns <- c(
    paste(as_code(names[shown]), ifelse(is.na(short), types, short)),
    if (left) sprintf("... and %d more columns", left)
  )
  sprintf("%s (%s)", describe_value(x), paste(columns, collapse = ", "))
}
