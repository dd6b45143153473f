# Builds the actions that the watch reports. Each function here gives a list of them. `Action` in
# Rust's `tool/watch.rs` says what the kinds mean.

# Anything that is not a path, such as a connection or literal data, is left out.
on_paths <- function(kind, paths, extent = "file") {
  if (!is.character(paths)) {
    return(NULL)
  }
  paths <- as.vector(unclass(paths))
  paths <- paths[!is.na(paths) & nzchar(paths) & nchar(paths, "bytes") < 4096]
  paths <- sub("^file://", "", paths[validEnc(paths) & !grepl("\n", paths, useBytes = TRUE)])
  is_address <- grepl("^[a-zA-Z][a-zA-Z0-9+]+://", paths)
  c(
    lapply(paths[is_address], \(url) list(kind = "fetch", url = url)),
    if (!all(is_address)) list(list(kind = kind, paths = I(paths[!is_address]), extent = extent))
  )
}

on_address <- function(url) {
  if (is_text(url)) {
    on_paths("read", if (grepl("://", url, fixed = TRUE)) url else paste0("http://", url))
  }
}

# The outermost of the folders that would be made.
on_new_folders <- function(paths) {
  outermost <- function(path) {
    parent <- dirname(path)
    if (parent == path || file.exists(parent)) path else outermost(parent)
  }
  if (is.character(paths)) {
    paths <- paths[!is.na(paths) & !file.exists(paths)]
    on_paths("write", vapply(paths, outermost, ""), "tree")
  }
}

# A copy or a move into a folder keeps the file's name.
on_copy <- function(from, to, kind = "read") {
  if (is.character(from) && is.character(to)) {
    to <- if (length(to) == 1 && dir.exists(to)) file.path(to, basename(from)) else to
    c(on_paths(kind, from), on_paths("write", to, "tree"))
  }
}

# A connection that is made with no mode may be opened for either later.
on_connection <- function(description = "", open = "") {
  if (is_string(description) && !grepl("^(stdin$|clipboard|X11_)", description)) {
    callers <- if (!any(nzchar(open))) package_callers()
    kind <- if (any(grepl("[wa+]", open), vapply(callers, is_writing_to, NA, description))) {
      "write"
    } else if (any(nzchar(open)) || is_reading(callers)) {
      "read"
    } else {
      "use"
    }
    on_paths(kind, description)
  }
}

# A device fills in the page number, and starts a program for a name that begins with `|`.
on_device <- function(path) {
  plots_note_device(path)
  if (is_text(path) && startsWith(path, "|")) on_command(path) else on_paths("write", path, "pages")
}

# `words` are a program's arguments, or the strings that a worker is sent.
on_program <- function(words = NULL) {
  words <- if (is.character(words)) sub("^[-[:alnum:]]+=", "", words[validEnc(words)])
  paths <- Find(\(action) action$kind == "use", on_paths("use", unique(words)))$paths
  list(list(kind = "program", words = paths %||% list()))
}

# A command line, in pieces. Base R's own programs, as in `Sys.which()`, only look things up.
on_command <- function(...) {
  callers <- package_callers()
  if (!length(callers) || !callers[[1]]$name %in% c("Sys.which", "Sys.timezone")) {
    line <- as_valid_text(paste(unlist(Filter(is.character, list(...))), collapse = " "))
    words <- regmatches(line, gregexpr("('[^']*'|\"[^\"]*\"|[^[:space:]'\"<>|;&()])+", line))[[1]]
    lapply(on_program(gsub("['\"]", "", words)), c, prints = TRUE)
  }
}

# A worker is not watched. The paths that it is sent count only if the call's code writes files, or
# reading a large folder in parallel would copy it.
on_worker <- function(...) {
  writers <- "write|save|export|unlink|^cat$|^file[._](copy|remove|delete|rename|move)$"
  writes <- any(grepl(writers, the$watch$turn$snapshot$symbols, useBytes = TRUE))
  on_program(if (writes) code_parts(list(...), NULL)$strings)
}

# A statement, or with none a write to a table. What DBI and a driver then do for it is not reported.
on_database <- function(name, conn, statement = NULL, temporary = FALSE) {
  caller <- unlist(lapply(package_callers(), \(caller) caller$package))[1]
  if (any(caller %in% c("DBI", "dbplyr", "pool", attr(class(conn), "package")))) {
    return(NULL)
  }
  is_lasting <- if (is.character(statement)) {
    sql <- stored_values(statement)
    if (has_class(conn, "duckdb_connection") && length(on_query(sql))) {
      # The file that it writes is kept.
      sql <- sub("(?i)^\\s*copy\\b", "", sql, perl = TRUE)
    }
    is_lasting_sql(sql, is_memory_connection(conn))
  } else {
    !isTRUE(temporary) && !is_memory_connection(conn)
  }
  if (is_lasting) on_lasting(name)
}

on_lasting <- function(name) {
  list(list(kind = "lasting", name = paste0(name, "()")))
}

# Compiled code opens a file by itself, and all that shows is that its path was expanded. What is
# about to happen is judged by the functions that were called.
on_expanded <- function(path) {
  callers <- package_callers()
  packages <- vapply(callers, \(caller) caller$package, "")
  if (all(packages %in% c("base", "tools", "utils", "hal")) || packages[[1]] == "hal") {
    NULL
  } else if (any(packages %in% c("DBI", "RSQLite", "duckdb"))) {
    on_paths("connect", path)
  } else if (is_text(path) && any(vapply(callers, is_writing_to, NA, path))) {
    on_paths("write", path)
  } else if (is.character(path) && is_reading(callers)) {
    on_paths("read", path[!dir.exists(path)])
  } else {
    on_paths("use", path, "stem")
  }
}

is_reading <- function(callers) {
  names <- vapply(callers, \(caller) caller$name, "")
  readers <- "^([fq]?read|load|scan|import|open_|vroom$|excel_|fromJSON)|_read$"
  any(grepl(readers, names)) && !any(grepl("write|save", names, ignore.case = TRUE))
}

# A writer also expands the paths of its fonts and templates, so the path must be its argument.
is_writing_to <- function(caller, path) {
  if (!grepl("write|save|export", caller$name, ignore.case = TRUE) || dir.exists(path)) {
    return(FALSE)
  }
  names <- intersect(c("file", "filename", "path", "sink"), names(caller$frame))
  names <- names[!rlang::env_binding_are_lazy(caller$frame, names)]
  is_path <- \(value) is_text(value) && basename(value) == basename(path)
  any(vapply(mget(names, caller$frame), is_path, NA))
}

# A script that a model's code runs is read like that code, at the moment that it runs.
on_script <- function(file = NULL) {
  code <- the$watch$code
  callers <- vapply(package_callers(), \(caller) caller$package, "")
  if (is.null(code$exprs) || is.null(file) || !all(callers %in% c("base", "purrr"))) {
    return(NULL)
  }
  denylist <- the$watch$turn$request$settings$eval_denylist
  is_file <- is_text(file) && !grepl("://", file, fixed = TRUE)
  if (is_file && !file.exists(file)) {
    return(NULL)
  }
  report <- if (is_file) or_else(inspect_code(read_script(file), code$env, denylist)$report, NULL)
  report <- report %||% list(hits = list("source() on code that can't be checked"))
  # What was found before the call began has been asked about.
  report$hits <- report$hits[!report$hits %in% code$report$hits]
  c(
    on_paths("read", file),
    list(list(kind = "source", path = if (is_file) file else ".", inspection = report))
  )
}

# DuckDB writes the file of a `COPY ... TO` by itself.
on_query <- function(query) {
  target <- "(?is)\\b(?:copy\\b.*?\\bto|export\\s+database)\\s+'((?:[^']|'')+)'"
  if (is_text(query)) {
    path <- regmatches(query, regexec(target, query, perl = TRUE))[[1]][-1]
    on_paths("write", gsub("''", "'", path, fixed = TRUE), "tree")
  }
}
