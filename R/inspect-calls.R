# Judges one call that inspect.R found. `call` is `NULL` if the function is handed
# on, so that its arguments can't be known.

judge_call <- function(callee, call, scan) {
  name <- callee$name
  if (name %in% scan$own_list) {
    found(scan, "forbidden", paste0(name, "()"))
  }
  if (
    name %in%
      blocking_functions ||
      (name %in% c("scan", "readLines", "file") && reads_keyboard(name, call))
  ) {
    found(scan, "blocking", paste0(name, "()"))
  } else if (name %in% deleting_functions && isTRUE(callee$is_alias)) {
    # A copy of the function that was made earlier has no wrapper.
    found(scan, "hits", paste0(name, "()"))
  } else if (is_lasting(callee, call, scan)) {
    if (!writes_scratch_table(name, call, scan)) {
      found(scan, "hits", paste0(name, "()"))
      found(scan, "lasting", paste0(name, "()"))
    } else {
      found(scan, "unasked", paste0(name, "()"))
    }
  } else if (name %in% c("source", "sys.source")) {
    follow_source(call, scan)
  } else if (!is.null(call)) {
    follow_call(name, call, scan)
  }
}

reads_keyboard <- function(name, call) {
  arguments <- call_arguments(
    call,
    if (name == "readLines") "con" else c(if (name == "scan") "file" else "description")
  )
  from <- arguments[["con"]] %||% arguments[["file"]] %||% arguments[["description"]]
  if (name == "file") {
    return(identical(from, "stdin"))
  }
  !is.null(call) &&
    is.null(arguments[["text"]]) &&
    (is.null(from) || is_call(from, "stdin") || is_string(from, c("", "stdin")))
}

is_lasting <- function(callee, call, scan) {
  name <- callee$name
  packages <- lasting_in_package[[name]]
  harmless <- lasting_with_argument[[name]]
  if (!is.null(packages)) {
    any(packages %in% (callee$package %||% c(.packages(), scan$attached)))
  } else if (!is.null(harmless)) {
    given <- as.list(call)[[names(harmless)]]
    !is.null(given) && !identical(given, harmless[[1]])
  } else if (name %in% query_functions) {
    sql <- constant(call_arguments(call, c("conn", "statement"))[["statement"]], scan)
    # A word inside a quoted value or name is not a command.
    is.null(sql) ||
      any(
        startsWith(sql, unknown_part) |
          grepl(writing_sql, gsub("'[^']*'|\"[^\"]*\"", "", sql), perl = TRUE)
      )
  } else {
    name %in% lasting_functions
  }
}

# Whether a call writes only a temporary table or view, or to a database that is in memory.
writes_scratch_table <- function(name, call, scan) {
  if (is.null(call) || !grepl("^db[A-Z]|^copy_to$", name)) {
    return(FALSE)
  }
  arguments <- call_arguments(call, c(if (name == "copy_to") "dest" else "conn", "statement"))
  is_in_memory <- is_memory_database(arguments[["conn"]] %||% arguments[["dest"]], scan)
  if (!name %in% c(query_functions, "dbExecute", "dbSendStatement")) {
    return(is_in_memory || isTRUE(arguments[["temporary"]] %||% (name == "copy_to")))
  }
  sql <- constant(arguments[["statement"]], scan)
  !is.null(sql) && !any(startsWith(sql, unknown_part)) && !is_lasting_sql(sql, is_in_memory)
}

is_lasting_sql <- function(sql, is_in_memory) {
  # A word inside a quoted value or name is not a command.
  sql <- gsub("'[^']*'|\"[^\"]*\"", "", sql)
  temporary <- "(?i)^\\s*create\\s+(or\\s+replace\\s+)?temp(orary)?\\s+(table|view)\\b"
  # These reach past the database that is in memory.
  outward <- "(?i)\\b(copy|attach|export|vacuum|install|call)\\b"
  rest <- sub(temporary, "", sql, perl = TRUE)
  any(grepl(if (is_in_memory) outward else writing_sql, rest, perl = TRUE))
}

is_memory_database <- function(x, scan) {
  if (!is.symbol(x)) {
    return(FALSE)
  }
  name <- as.character(x)
  if (!is.null(scan$known[[name]])) {
    return(name %in% scan$in_memory)
  }
  is_memory_connection(peek(name, scan$frames))
}

is_memory_connection <- function(value) {
  if (has_class(value, "SQLiteConnection")) {
    is_string(attr(value, "dbname"), c("", ":memory:"))
  } else {
    has_class(value, "duckdb_connection") &&
      is_string(attr(attr(value, "driver"), "dbdir"), ":memory:")
  }
}

# As in `dbConnect(duckdb())` and `dbConnect(SQLite(), ":memory:")`.
connects_in_memory <- function(x) {
  is_call(x, "dbConnect") &&
    length(x) > 1 &&
    is_call(x[[2]], c("SQLite", "duckdb")) &&
    all(vapply(c(as.list(x[[2]])[-1], as.list(x)[-(1:2)]), is_string, NA, c("", ":memory:")))
}

# A script whose path is known now is read now, so that its questions come before anything runs.
# The watch reads every script again as it is run.
follow_source <- function(call, scan) {
  paths <- constant(call_arguments(call, "file")[["file"]], scan)
  for (path in if (scan$depth < max_source_depth) paths) {
    scan_nested(or_else(parse_code(read_script(path)), expression()), scan)
  }
}

read_script <- function(path) {
  stopifnot(utils::file_test("-f", path), file.size(path) <= max_code_bytes)
  if (file.size(path) == 0) {
    return("NULL")
  }
  connection <- file(path, encoding = "UTF-8-BOM")
  on.exit(close(connection))
  lines <- withCallingHandlers(
    readLines(connection, warn = FALSE),
    # The rest of a file that is not UTF-8 would be dropped unseen.
    warning = \(warning) stop(conditionMessage(warning))
  )
  # A script may hold nothing but comments.
  paste(c(lines, "NULL"), collapse = "\n")
}

scan_nested <- function(exprs, scan) {
  scan$depth <- scan$depth + 1
  scan_code(exprs, scan)
  scan$depth <- scan$depth - 1
}

# Calls that are no hit themselves, but say something of the code after or in them.
follow_call <- function(name, call, scan) {
  if (!is.null(callers[[name]])) {
    formals <- callers[[name]]
    fun <- call_arguments(call, formals)[[formals[[length(formals)]]]]
    # `get("url")` and `map(x, "url")` fetch data.
    fetches <- is_text(fun) &&
      fun %in% everyday_names &&
      (".f" %in% formals || is_variable(fun, scan))
    if (!is.null(fun) && !fetches) {
      scan_function_value(fun, scan)
    }
  } else if (!is.null(parsers[[name]])) {
    formals <- parsers[[name]]
    text <- constant(call_arguments(call, formals)[[formals[[length(formals)]]]], scan)
    exprs <- if (
      !is.null(text) && !any(startsWith(text, unknown_part)) && scan$depth < max_source_depth
    ) {
      tryCatch(parse_code(gsub(unknown_part, "x", text, fixed = TRUE)), error = \(error) NULL)
    }
    if (is.null(exprs)) scan$unknown_code <- TRUE else scan_nested(exprs, scan)
  } else if (name == "invokeRestart" && length(call) > 1 && identical(call[[2]], "abort")) {
    found(scan, "blocking", "invokeRestart(\"abort\")")
  } else if (name %in% c("library", "require") && length(call) > 1) {
    found(scan, "attached", as.character(call[[2]])[[1]])
  } else if (name == "assign") {
    names <- constant(call_arguments(call, "x")[["x"]], scan)
    found(scan, "assigned", names)
    scan$known[names[nzchar(names)]] <- NA
  }
}
