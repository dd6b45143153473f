# Looks at the user's objects without running anything of theirs: no promise is
# forced and no active binding is called.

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

# The values of an environment's plain bindings. Pass the list to
# `list_release()` when done, or the next write to any of them makes a copy.
plain_bindings <- function(env, names) {
  plain <- !(env_binding_are_active(env, names) | env_binding_are_lazy(env, names))
  mget(names[plain & names != "..."], env)
}

# `env` and the environments round it that belong to the user, innermost first.
user_frames <- function(env) {
  frames <- list()
  while (!identical(env, emptyenv()) && !identical(env, globalenv()) && !is_system_env(env)) {
    frames <- c(frames, env)
    env <- parent.env(env)
  }
  c(frames, globalenv())
}

is_system_env <- function(env) {
  isNamespace(env) ||
    identical(env, baseenv()) ||
    grepl("^(package|imports):", environmentName(env))
}

# The value that `name` has in these frames, or `NULL` if that can't be known.
peek <- function(name, frames) {
  for (frame in frames) {
    if (nzchar(name) && exists(name, frame, inherits = FALSE)) {
      if (
        name == "..." ||
          bindingIsActive(name, frame) ||
          env_binding_are_lazy(frame, name) ||
          is_missing(frame[[name]])
      ) {
        return(NULL)
      }
      return(frame[[name]])
    }
  }
}

# The values that these names have in these frames, less any that can't be known.
# Release the list as for `plain_bindings()`.
peek_all <- function(names, frames) {
  values <- list()
  for (frame in frames) {
    here <- vapply(names, exists, NA, frame, inherits = FALSE)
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
  names <- ls(env, sorted = FALSE)
  values <- plain_bindings(env, names)
  on.exit(list_release(values))
  words <- prompt_names(prompt)
  columns <- tolower(words)
  lists <- which(vapply(values, is.list, NA, USE.NAMES = FALSE))
  has_column <- vapply(
    lists,
    function(i) {
      is.data.frame(values[[i]]) && any(tolower(as_utf8(names(values[[i]]))) %in% columns)
    },
    NA
  )
  matches <- union(intersect(words, names), sort(names(values)[lists[has_column]]))
  if (!length(names) || (is.null(use_env) && !length(matches))) {
    return(NULL)
  }

  shown <- utils::head(
    c(matches, sort(setdiff(names, matches), method = "radix")),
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
    text = paste(
      c("[Objects in the R session]", lines, if (left) sprintf("... and %d more objects", left)),
      collapse = "\n"
    ),
    matches = if (is.null(use_env)) matches
  )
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
  size <- if (is.data.frame(x)) {
    c(.row_names_info(x, 2), length(x))
  } else if (is.atomic(x) || is.list(x)) {
    attr(x, "dim", exact = TRUE) %||% length(x)
  }
  class <- class(x)[[1]]
  if (is.null(x) || is.null(size) || (is.object(x) && is.list(x) && !is.data.frame(x))) {
    return(class)
  }
  sprintf("%s [%s]", class, paste(sprintf("%.0f", size), collapse = " x "))
}

# The same with a data frame's columns, those in `first` before the others.
describe_object <- function(x, first = character()) {
  if (!is.data.frame(x) || !length(x)) {
    return(describe_value(x))
  }
  names <- as_utf8(names2(x))
  shown <- sort(utils::head(order(!tolower(names) %in% first), max_listed_columns))
  types <- character()
  for (i in shown) {
    types <- c(types, class(.subset2(x, i))[[1]])
  }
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
