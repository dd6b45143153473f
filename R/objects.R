# Finds the user's objects and describes them, by the rules of stored.R.

max_listed_objects <- 30
max_listed_columns <- 50
# Of a table up to this wide, the columns that are not listed with their types are still named.
max_named_columns <- 200
max_summary_bytes <- 5000

# With one of these, a prompt means a table without naming it.
table_words <- "\\b(my|the|this|these|that|our) (data|dataset|data ?frame|table|tibble|df)s?\\b"

# As words of a prompt these are not names, unless they are written as code.
everyday_words <- words(
  "a about after all also an and any are as at be before best both but by can do does each end first fix for",
  "from get give has have help here how i if in into is it its last let make many max me min more most my new",
  "next no not now of off old on one only or other our out over plot please run s same see set show so some t",
  "tell than that the them then there these they this to top try two up us use was we what when where which",
  "who why will with you your"
)

# The list of objects for a prompt, and the names that called for it. With `labels`, columns have
# theirs, as haven gives them.
objects_summary <- function(prompt, env, use_env, labels = FALSE) {
  if (isFALSE(use_env)) {
    return(NULL)
  }
  names <- ls(envir = env, sorted = FALSE)
  values <- plain_bindings(env, names)
  on.exit(list_release(values))
  words <- prompt_names(prompt)
  columns <- tolower(words)
  lists <- which(vapply(values, is.list, NA, USE.NAMES = FALSE))
  tables <- lists[vapply(lists, \(i) is_table(values[[i]]), NA)]
  if (!grepl(table_words, substr(prompt, 1, 2000), ignore.case = TRUE)) {
    own <- lapply(tables, \(i) stored_names(values[[i]]))
    is_asked <- tolower(as_valid_text(as.character(unlist(own)))) %in% columns
    tables <- unique(rep(tables, lengths(own))[is_asked])
  }
  matches <- unique(c(
    intersect(words, names),
    sort_names(names[tolower(as_valid_text(names)) %in% columns[nchar(columns) > 2]]),
    sort_names(names(values)[tables])
  ))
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
        if (known) describe_listed(values[[name]], columns, labels) else "not evaluated"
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

# What the user is told of a list of objects.
objects_subject <- function(objects) {
  sprintf("the names and types of your objects (%s)", listed(objects$shown, 5))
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
describe_value <- function(x, form = "%s [%s]") {
  class <- if (is.object(x)) as_valid_text(class(x)[[1]]) else class(x)[[1]]
  size <- or_else(value_size(x), NULL)
  if (is.null(size)) {
    return(class)
  }
  sprintf(form, class, paste(sprintf("%.0f", size), collapse = " x "))
}

# The length of a list with a class, such as a fitted model, says nothing of its size.
value_size <- function(x) {
  if (is_table(x)) {
    c(stored_rows(x), stored_length(x))
  } else if (!is.null(x) && (is.atomic(x) || (is.list(x) && !is.object(x)))) {
    attr(x, "dim", exact = TRUE) %||% stored_length(x)
  }
}

# An object as the list has it. `words` are those of the prompt, in small letters.
describe_listed <- function(x, words, labels) {
  remote <- or_else(remote_columns(x), NULL)
  if (length(remote)) {
    return(sprintf("%s (%s)", describe_value(x), listed(as_code(remote), max_named_columns)))
  }
  if (!is_table(x) || !stored_length(x)) {
    return(describe_value(x))
  }
  names <- stored_names(x)
  texts <- if (labels) column_labels(x) else character(length(names))
  # "pressure" finds `bp_pressure`, and a column that has that word in its label.
  stems <- unique(substr(words[nchar(words) > 3 & !grepl("[^[:alnum:]]", words)], 1, 6))
  about <- tolower(paste(as_valid_text(names), texts))
  score <- 100 * (tolower(as_valid_text(names)) %in% words)
  for (stem in utils::head(stems, 30)) {
    found <- grepl(stem, about, fixed = TRUE)
    score <- score + found / max(1, sum(found))
  }
  ranked <- order(-score)
  texts[utils::tail(ranked, -20)] <- ""
  shown <- sort(utils::head(ranked, max_listed_columns))
  rest <- if (length(names) <= max_named_columns) as_code(names[-shown])
  describe_object(x, shown, labels = texts, rest = rest)
}

column_labels <- function(table) {
  labels <- character(stored_length(table))
  for (i in seq_along(labels)) {
    label <- attr(.subset2(table, i), "label", exact = TRUE)
    labels[[i]] <- if (is_string(label)) as_valid_text(label) else ""
  }
  labels
}

# The column names of a table that is held by a database or by arrow. Asking runs no query.
remote_columns <- function(x) {
  if (has_class(x, "tbl_lazy") && isNamespaceLoaded("dbplyr")) {
    dbplyr::op_vars(.subset2(x, "lazy_query"))
  } else if (has_class(x, "arrow_dplyr_query")) {
    names(.subset2(x, "selected_columns"))
  } else if (has_class(x, c("ArrowTabular", "Dataset")) && isNamespaceLoaded("arrow")) {
    .subset2(x, "schema")$names
  }
}

# Class and size, and of a data frame the columns at `shown`, with any `labels`. The others are counted,
# unless `rest` has their names. `size` describes the object itself.
describe_object <- function(x, shown = NULL, labels = NULL, rest = NULL, size = describe_value) {
  if (!is_table(x) || !stored_length(x)) {
    return(size(x))
  }
  names <- stored_names(x)
  shown <- shown %||% seq_len(min(length(names), max_listed_columns))
  types <- character()
  for (i in shown) {
    types <- c(types, class(.subset2(x, i))[[1]])
  }
  types <- as_valid_text(types)
  short <- c(numeric = "num", integer = "int", character = "chr", logical = "lgl", factor = "fct")[
    types
  ]
  left <- length(names) - length(shown)
  labels <- as.character(labels[shown])
  labels <- ifelse(nzchar(labels), paste0(" ", encodeString(strtrim(labels, 80), quote = "\"")), "")
  columns <- c(
    paste0(as_code(names[shown]), " ", ifelse(is.na(short), types, short), labels),
    if (length(rest)) {
      rest
    } else if (left) {
      sprintf("... and %d more columns", left)
    }
  )
  sprintf("%s (%s)", size(x), paste(columns, collapse = ", "))
}
