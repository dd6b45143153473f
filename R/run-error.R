# Says where an error was raised, and what the function there was working with. It gives code,
# names, types and sizes, and never a value.

max_named_calls <- 8
max_described_variables <- 12

# Frames that only evaluate code or raise a condition.
plumbing_calls <- paste0(
  "^(work|eval_visibly|print_value|watch_before|watch_around|plots_ggsave|withVisible|eval|do\\.call",
  "|tool_result|force|withCallingHandlers|tryCatch|<function>|h|handler|stop)$",
  "|^(rlang:::?|cli::)?(\\.(?!f$)|abort|cli_abort|signal|cnd_signal|with(One)?Restart|doWithOneRestart",
  "|tryCatch.|doTryCatch)"
)

# Call this from a calling handler. `numbers` are those of the code's frames, and it runs in `env`.
# Returns the line of `calls`, and further `notes`.
error_whereabouts <- function(condition, numbers, env) {
  calls <- sys.calls()[numbers]
  frames <- sys.frames()[numbers]
  homes <- user_frames(env %||% globalenv())
  is_users <- vapply(frames, is_user_frame, NA, homes) & call_names(calls) != "eval"
  innermost <- utils::tail(which(is_users), 1)
  raised <- conditionCall(condition)
  name <- if (is.call(raised)) call_names(list(raised)) else "<function>"
  # The statement and the user's function are named elsewhere.
  named <- c(utils::head(without_plumbing(call_names(calls)), 1), call_names(calls[innermost]))
  place <- utils::tail(unlist(lapply(utils::tail(calls, 200), call_place)), 1)
  where <- c(
    if (length(without_plumbing(name)) && !name %in% named) paste("in", call_outline(raised)),
    if (length(place)) paste("at", place)
  )
  variables <- if (length(innermost)) variables_described(frames[[innermost]])
  list(
    calls = call_stack(calls, is_users),
    notes = c(
      if (length(where)) sprintf("[Raised %s]", paste(where, collapse = ", ")),
      if (length(variables)) {
        sprintf("[Variables of %s(): %s]", call_names(calls[innermost]), variables)
      }
    )
  )
}

# Whether this is the frame of a function that the user or the model wrote, in the session or in a
# package that is loaded from its source.
is_user_frame <- function(frame, homes) {
  is_home <- function(env) any(vapply(homes, identical, NA, env))
  env <- frame
  while (!identical(env, emptyenv()) && !is_home(env) && !isNamespace(env)) {
    env <- parent.env(env)
  }
  is_from_source <- isNamespace(env) &&
    !identical(env, topenv()) &&
    has_binding(".__DEVTOOLS__", env)
  !identical(env, frame) && (is_home(env) || is_from_source)
}

variables_described <- function(frame) {
  values <- plain_bindings(frame, sort_names(ls(envir = frame, sorted = FALSE)))
  on.exit(list_release(values))
  lines <- character()
  for (i in seq_len(min(length(values), max_described_variables))) {
    if (!is_missing(values[[i]])) {
      described <- shorten(describe_object(values[[i]]), 300)
      lines <- c(lines, paste0(as_code(names(values)[[i]]), ": ", described))
    }
  }
  left <- length(values) - max_described_variables
  if (length(lines)) paste(c(lines, if (left > 0) sprintf("%d more", left)), collapse = "; ")
}

without_plumbing <- function(names) {
  names[!grepl(plumbing_calls, names, perl = TRUE)]
}

call_names <- function(calls) {
  name <- function(call) {
    head <- call[[1]]
    if (is.symbol(head)) {
      as.character(head)
    } else if (is_call(head, c("::", ":::"))) {
      deparse(head)[[1]]
    } else {
      "<function>"
    }
  }
  vapply(calls, name, "")
}

# The names of the functions that led to an error. Arguments are left out: after `do.call()` they are
# the data itself. Of a long chain it keeps the ends, the user's functions and what they called.
call_stack <- function(calls, is_users) {
  names <- call_names(calls)
  wanted <- (is_users & names != "<function>") | names %in% without_plumbing(names)
  names <- names[wanted]
  count <- length(names)
  if (count > max_named_calls) {
    users <- which(is_users[wanted])
    users <- c(utils::head(users, 2), utils::tail(users, 3))
    is_kept <- seq_len(count) %in% c(1, users, users + 1, count - 1:0)
    names <- replace(names, !is_kept, "...")[is_kept | c(FALSE, is_kept[-count])]
  }
  if (count) paste("Calls:", paste(names, collapse = " -> "))
}

# The file and line of a call, if R has kept them.
call_place <- function(call) {
  source <- attr(call, "srcref")
  file <- if (!is.null(source)) utils::getSrcFilename(source, full.names = TRUE)
  if (is_text(file) && file.exists(file)) {
    sprintf("%s:%d", path_shown(file), source[[1]])
  }
}

# Which of several statements was running when the code ended.
statement_note <- function(exprs, done) {
  if (length(exprs) > 1 && done < length(exprs)) {
    sprintf(
      "[In statement %d of %d: %s%s]",
      done + 1,
      length(exprs),
      shorten(deparse(exprs[[done + 1]], 80, nlines = 1), 80),
      if (done + 1 < length(exprs)) ". The later ones did not run." else ""
    )
  }
}
