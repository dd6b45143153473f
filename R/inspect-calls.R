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
  } else if (name %in% deleting_functions) {
    found(scan, "hits", paste0(name, "()"))
  } else if (is_lasting(callee, call, scan)) {
    found(scan, "hits", paste0(name, "()"))
    found(scan, "lasting", paste0(name, "()"))
  } else if (!is.null(writers[[name]])) {
    judge_writer(name, call, scan)
  } else if (name %in% c("source", "sys.source")) {
    judge_source(call, scan)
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

judge_writer <- function(name, call, scan) {
  formals <- writers[[name]]
  argument <- formals[[length(formals)]]
  arguments <- call_arguments(call, formals)
  targets <- if (argument == "...") {
    arguments[names(arguments) == ""]
  } else {
    # readr once called it `path`, and graphics devices differ.
    arguments[names(arguments) %in% c(argument, if (argument == "file") c("path", "filename"))]
  }
  if (!length(targets)) {
    # The path may be among arguments that can't be seen.
    hidden <- is.null(call) || any(vapply(arguments, identical, NA, quote(...)))
    targets <- if (hidden && !"..." %in% formals) {
      list(quote(...))
    } else {
      as.list(writer_defaults[names(writer_defaults) == name])
    }
  }
  for (target in targets) {
    paths <- constant(target, scan)
    if (name == "ggsave" && !is.null(arguments[["path"]])) {
      paths <- constant(call("file.path", arguments[["path"]], target), scan)
    }
    if (name == "file.copy" && is_text(paths) && dir.exists(paths)) {
      paths <- file.path(paths, basename(constant(arguments[["from"]], scan) %||% unknown_part))
    }
    judge_write(name, if (is.null(target)) "" else paths, scan)
  }
}

judge_write <- function(name, paths, scan) {
  paths <- in_working_dir(paths, scan)
  if (is.null(paths) || any(startsWith(paths, unknown_part))) {
    if (!name %in% c("dir.create", "dir_create")) {
      found(scan, "hits", paste0(name, "() on a path that is not known in advance"))
    }
    return(invisible())
  }
  for (path in paths[nzchar(paths)]) {
    found(
      scan,
      "writes",
      list(list(name = name, path = gsub(unknown_part, "*", path, fixed = TRUE)))
    )
    found(scan, "written", existing_matches(path))
  }
}

# A script of the project is judged by its code. Rust checks where it is.
judge_source <- function(call, scan) {
  paths <- in_working_dir(constant(call_arguments(call, "file")[["file"]], scan), scan)
  readable <- length(paths) &&
    scan$depth < max_source_depth &&
    all(
      utils::file_test("-f", paths) & file.size(paths) > 0 & file.size(paths) <= max_code_bytes
    ) &&
    !any(normalizePath(paths) %in% normalizePath(as.character(scan$written), mustWork = FALSE))
  scripts <- if (readable) tryCatch(lapply(paths, parse_script), error = \(error) NULL)
  if (is.null(scripts)) {
    return(found(scan, "hits", "source() on a file that can't be checked in advance"))
  }
  found(scan, "sourced", paths)
  scan_nested(do.call(c, scripts), scan)
}

parse_script <- function(path) {
  connection <- file(path, encoding = "UTF-8-BOM")
  on.exit(close(connection))
  withCallingHandlers(
    parse_code(readLines(connection, warn = FALSE)),
    # The rest of a file that is not UTF-8 would be dropped unseen.
    warning = \(warning) stop(conditionMessage(warning))
  )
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
  } else if (name %in% file_connections) {
    arguments <- call_arguments(call, c("description", "open"))
    if (
      !is.null(arguments[["open"]]) &&
        any(grepl("[wa+]", constant(arguments[["open"]], scan) %||% "w"))
    ) {
      judge_write(name, constant(arguments[["description"]] %||% "", scan), scan)
    }
  } else if (name == "invokeRestart" && length(call) > 1 && identical(call[[2]], "abort")) {
    found(scan, "blocking", "invokeRestart(\"abort\")")
  } else if (name == "setwd") {
    dir <- in_working_dir(constant(call_arguments(call, "dir")[["dir"]], scan), scan)
    scan$working_dir <- if (is_text(dir)) dir else unknown_part
  } else if (name %in% c("library", "require") && length(call) > 1) {
    found(scan, "attached", as.character(call[[2]])[[1]])
  } else if (name == "assign") {
    names <- constant(call_arguments(call, "x")[["x"]], scan)
    found(scan, "assigned", names)
    scan$known[names[nzchar(names)]] <- NA
  }
}
