# Reads a model's code without running any of it, for the calls that are best asked about before
# anything runs, and for the objects that it touches. Rust's gate judges the report. What the code
# does to files is seen as it happens: see watch.R.

max_code_bytes <- 2^20
max_source_depth <- 5

# The parsed code, what the snapshot needs to know of it, and the gate's `report`.
inspect_call <- function(tool, input, env, denylist) {
  code <- ""
  tryCatch(
    {
      code <- if (is.null(tool)) input$code else package_call(tool, input)
      inspect_code(code, env, denylist)
    },
    error = function(error) {
      problem <- if (inherits(error, "stackOverflowError")) {
        "The code is nested too deeply."
      } else {
        conditionMessage(error)
      }
      list(report = list(code = if (is_string(code)) code else "", error = problem))
    }
  )
}

inspect_code <- function(code, env, denylist = NULL) {
  if (!is_string(code) || nchar(code, "bytes") > max_code_bytes) {
    stop("`code` must be one string of at most 1 MiB.", call. = FALSE)
  }
  exprs <- parse_code(code, keep_source = isTRUE(getOption("keep.source")))
  if (!length(exprs)) {
    stop("`code` is empty.", call. = FALSE)
  }
  frames <- user_frames(env)
  own_list <- if (is.character(denylist)) sub("^.*::", "", denylist)
  scan <- code_parts(exprs, frames)
  # A string may name a function, as in `base::"unlink"(x)`.
  names <- c(scan$symbols, if (length(scan$strings) && "::" %in% scan$symbols) scan$strings)
  if (length(scan$aliases) || any(notable_names %in% names, own_list %in% names)) {
    scan <- scan_closely(exprs, frames, own_list)
  }
  secrets_learn_objects(peek_all(scan$symbols, frames))

  checks <- !isFALSE(denylist) && !identical(denylist, character())
  strings <- if (length(scan$strings)) scan$strings[is_path_like(scan$strings)]
  bounded <- length(scan$hits) > 0 && all(scan$hits %in% bounded_calls)
  report <- list(code = code, unchecked = !checks, bounded = bounded)
  findings <- list(
    blocking = scan$blocking,
    forbidden = scan$forbidden,
    hits = if (checks) scan$hits,
    lasting = scan$lasting,
    strings = strings
  )
  for (name in names(findings)[lengths(findings) > 0]) {
    report[[name]] <- as.list(unique(findings[[name]]))
  }
  list(
    code = code,
    exprs = exprs,
    env = env,
    unasked = scan$unasked,
    symbols = scan$symbols,
    opened = scan$opened,
    assigned = scan$assigned,
    rewritten = scan$assigned[scan$assigned %in% scan$used],
    report = report
  )
}

is_path_like <- function(strings) {
  !is.na(strings) & nzchar(strings) & nchar(strings, "bytes") < 1024 & validEnc(strings)
}

parse_code <- function(code, keep_source = FALSE) {
  # This is `parse()` less its set-up, which takes longer than short code does.
  if (!keep_source && is_string(code) && l10n_info()$`UTF-8` && !grepl("\r", code, fixed = TRUE)) {
    return(str2expression(code))
  }
  parse(
    text = as_native(gsub("\r\n", "\n", code, fixed = TRUE)),
    keep.source = keep_source,
    encoding = if (in_c_locale()) "unknown" else "UTF-8"
  )
}

scan_closely <- function(exprs, frames, own_list) {
  scan <- new.env(parent = emptyenv())
  scan$frames <- frames
  # What the code has assigned so far: see `constant()`.
  scan$known <- list()
  scan$own_list <- own_list
  scan$judged <- c(watched_functions, own_list)
  scan$depth <- 0
  scan_code(exprs, scan)
  if (isTRUE(scan$unknown_code) && any(c("eval", "eval_tidy", "eval_bare") %in% scan$symbols)) {
    found(scan, "hits", "eval() on text that is not known in advance")
  }
  scan
}

# Only the calls that hold a `notable` name are walked.
scan_code <- function(exprs, scan) {
  parts <- code_parts(exprs, scan$frames)
  for (field in c("symbols", "strings", "used", "opened")) {
    found(scan, field, parts[[field]])
  }
  is_notable <- parts$symbols %in%
    c(notable_names, assigning_names, scan$own_list) |
    (parts$symbols == "::" & any(parts$strings %in% scan$judged))
  found(scan, "notable", c(parts$symbols[is_notable], parts$texts, parts$aliases))
  scan_each(exprs, scan)
}

# Grows the field in place: `c()` would make long code quadratic.
found <- function(scan, field, values) {
  if (!length(values)) {
    return(invisible())
  }
  all <- scan[[field]]
  scan[[field]] <- NULL
  all[length(all) + seq_along(values)] <- values
  scan[[field]] <- all
}

scan_node <- function(x, scan) {
  if (is.call(x)) {
    scan_call(x, scan)
  } else if (is.symbol(x)) {
    name <- as.character(x)
    if (name %in% scan$judged && !name %in% everyday_names) {
      scan_function_value(x, scan)
    }
  }
}

scan_each <- function(parts, scan) {
  for (i in seq_along(parts)) {
    if (!is_missing(parts[[i]])) {
      scan_node(parts[[i]], scan)
    }
  }
}

scan_call <- function(x, scan) {
  if (!any(all.names(x) %in% scan$notable)) {
    return(invisible())
  }
  head <- x[[1]]
  while (is_call(head, "(", n = 1)) {
    head <- head[[2]]
  }
  if (is.symbol(head) && scan_syntax(as.character(head), x, scan)) {
    return(invisible())
  }
  callee <- callee(head, scan)
  if (is.call(head) && (is.null(callee) || is_call(head, ":::"))) {
    scan_node(head, scan)
  }
  arguments <- as.list(x)[-1]
  if (is.null(callee)) {
    return(scan_each(arguments, scan))
  }
  if (callee$name == "do.call" && scan_do_call(x, scan)) {
    return(invisible())
  }
  judge_call(callee, x, scan)
  scan_each(arguments, scan)
}

# Handles the calls that are really syntax, and says whether this was one.
scan_syntax <- function(name, x, scan) {
  switch(
    name,
    `<-` = ,
    `=` = ,
    `<<-` = if (length(x) == 3) scan_assignment(x[[2]], x[[3]], scan),
    `function` = scan_branch(
      list(x[[3]]),
      scan,
      lapply(as.list(x[[2]]), \(default) NA),
      as.expression(as.list(x[[2]]))
    ),
    `for` = {
      scan_node(x[[3]], scan)
      found(scan, "assigned", as.character(x[[2]]))
      scan_loop(
        list(x[[4]]),
        scan,
        set_names(list(constant(x[[3]], scan) %||% NA), as.character(x[[2]]))
      )
    },
    `while` = ,
    `repeat` = scan_loop(as.list(x)[-1], scan, list()),
    `if` = ,
    `switch` = for (i in seq_along(x)[-1]) {
      scan_branch(as.list(x)[i], scan)
    },
    `$` = ,
    `@` = {
      scan_node(x[[2]], scan)
      if (
        is_call(x[[2]], c("baseenv", "asNamespace", "getNamespace")) ||
          identical(x[[2]], quote(.BaseNamespaceEnv))
      ) {
        scan_function_value(as.character(x[[3]]), scan)
      }
    },
    `::` = ,
    `:::` = {
      if (name == ":::" && identical(as.character(x[[2]]), "hal")) {
        found(scan, "hits", "hal's own internals")
      }
      scan_function_value(x, scan)
    },
    `%>%` = ,
    `%T>%` = ,
    `%!>%` = scan_node(unpipe(x), scan),
    `%<>%` = scan_assignment(x[[2]], unpipe(x), scan),
    `{` = ,
    `(` = ,
    `+` = ,
    `-` = ,
    `*` = ,
    `/` = ,
    `:` = ,
    `~` = scan_each(as.list(x)[-1], scan),
    return(FALSE)
  )
  TRUE
}

unpipe <- function(x) {
  right <- if (is.call(x[[3]]) && !is_call(x[[3]], c("::", "(", "function"))) {
    x[[3]]
  } else {
    as.call(list(x[[3]]))
  }
  parts <- as.list(right)
  if (is_call(right, "{") || any(vapply(parts, identical, NA, quote(.)))) {
    return(call("{", x[[2]], right))
  }
  as.call(c(parts[1], list(x[[2]]), parts[-1]))
}

scan_assignment <- function(target, value, scan) {
  known <- if (is_call(value, "function")) TRUE else constant(value, scan) %||% NA
  scan_node(value, scan)
  if (is.symbol(value)) {
    scan_function_value(value, scan)
  }
  if (is.call(target)) {
    scan_each(as.list(target)[-1], scan)
    known <- NA
  }
  name <- target_name(target)
  if (!is.null(name)) {
    scan$known[[name]] <- known
    scan$in_memory <- c(setdiff(scan$in_memory, name), if (connects_in_memory(value)) name)
    found(scan, "notable", if (is.character(known)) name)
    found(scan, "assigned", name)
  }
}

# The `x` of `names(x$a)[1] <- `.
target_name <- function(target) {
  while (is.call(target) && length(target) > 1) {
    target <- target[[2]]
  }
  if ((is.symbol(target) || is_string(target)) && nzchar(as.character(target))) as.character(target)
}

# Code that may or may not run. After it, what it assigned is not known.
scan_branch <- function(parts, scan, locals = list(), defaults = list()) {
  outer <- scan$known
  first <- length(scan$assigned)
  scan$known[names(locals)] <- locals
  found(scan, "notable", names(locals))
  if (length(defaults)) {
    scan_code(defaults, scan)
  }
  scan_each(parts, scan)
  scan$known <- outer
  scan$known[unique(scan$assigned[seq_along(scan$assigned) > first])] <- NA
}

# On its second round a loop sees what it assigned in the first.
scan_loop <- function(parts, scan, locals) {
  carried <- setdiff(as.character(unlist(lapply(parts, assigned_in))), names(locals))
  scan_branch(parts, scan, c(locals, lapply(set_names(carried), \(name) NA)))
}

assigned_in <- function(x) {
  if (!is.call(x) || !any(c("<-", "=", "<<-") %in% all.names(x))) {
    return(NULL)
  }
  c(
    if (is_call(x, c("<-", "=", "<<-"))) target_name(x[[2]]),
    unlist(lapply(Filter(is.call, as.list(x)), assigned_in))
  )
}

# `do.call(f, list(a, b))` is judged as `f(a, b)`.
scan_do_call <- function(x, scan) {
  parts <- call_arguments(x, c("what", "args"))
  what <- constant(parts$what, scan)
  head <- if (is_text(what)) as.symbol(what) else parts$what
  if (is_call(parts$args, "list") && (is.symbol(head) || is.call(head))) {
    scan_code(as.expression(as.call(c(list(head), as.list(parts$args)[-1]))), scan)
    return(TRUE)
  }
  scan_function_value(parts$what, scan)
  FALSE
}

# The function that the head of a call stands for, as its `name` and perhaps its
# `package`. `NULL` for the user's own functions, and where it can't be known.
callee <- function(head, scan) {
  if (is_call(head, c("::", ":::"), n = 2)) {
    return(list(name = as.character(head[[3]]), package = as.character(head[[2]])))
  }
  if (!is.symbol(head) && !is_text(head)) {
    return(NULL)
  }
  name <- as.character(head)
  value <- if (is.null(scan$known[[name]])) peek(name, scan$frames)
  if (name %in% scan$own_list || !(is.function(value) || isTRUE(scan$known[[name]]))) {
    return(list(name = name))
  }
  # It may be another name for a watched function.
  home <- if (is.function(value)) environment(value) %||% .BaseNamespaceEnv
  if (is.environment(home) && isNamespace(home)) {
    candidates <- intersect(scan$judged, names(home))
    real <- Find(\(other) identical(home[[other]], value), candidates) %||% name
    list(name = real, is_alias = real != name)
  }
}

# A function that is handed on rather than called, so its arguments are unknown.
scan_function_value <- function(x, scan) {
  names <- constant(x, scan)
  if (is.symbol(x) && is.null(names) && is_variable(as.character(x), scan)) {
    return(invisible())
  }
  for (head in if (is.null(names)) list(x) else names) {
    callee <- callee(head, scan)
    if (!is.null(callee)) {
      judge_call(callee, NULL, scan)
    }
  }
}

is_variable <- function(name, scan) {
  if (!is.null(scan$known[[name]])) {
    return(TRUE)
  }
  defined <- any(vapply(scan$frames, \(frame) has_binding(name, frame), NA))
  defined && !is.function(peek(name, scan$frames))
}

# The arguments of a call, matched to the first formal arguments of its function.
call_arguments <- function(call, formals) {
  arguments <- as.list(call)[-1]
  arguments <- arguments[!vapply(arguments, is_missing, NA)]
  names <- names_of(arguments)
  positional <- formals[cumsum(formals == "...") == 0]
  partial <- pmatch(names, positional)
  names[!is.na(partial)] <- positional[partial[!is.na(partial)]]
  free <- setdiff(positional, names)
  unnamed <- utils::head(which(names == ""), length(free))
  names[unnamed] <- free[seq_along(unnamed)]
  set_names(arguments, names)
}
