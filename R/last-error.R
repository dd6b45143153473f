# The session's last error, for a prompt that asks about it. It is read from what R and
# rlang keep anyway, so hal needs no handler of its own, except in Positron: see positron.R.

max_error_lines <- 40

error_words <- paste0(
  "\\b(errors?|errored|fail(s|ed|ing|ure)?|crash(es|ed)?|broken?|(it|that|this) break|traceback|(de)?bug",
  "|wrong|(\\w+n.t|not) (\\w+ )?(work|run)(s|ing)?|what (just )?happened|fix (it|that|this)",
  "|fehler\\w*|erreur|erro|errore)\\b|^\\W*(why|fix|help)\\W*$|\u9519\u8bef|\u62a5\u9519|\u30a8\u30e9\u30fc"
)
statistics_words <- paste0(
  "(standard|std\\.?|squared?|absolute|sampling|measurement|prediction|margin of|type [I12]+) errors?",
  "|error (bars?|terms?|rates?)|(heart|renal|kidney|liver) failure|failure (rates?|times?)"
)

asks_about_error <- function(prompt) {
  prompt <- gsub(statistics_words, "", substr(prompt, 1, 2000), ignore.case = TRUE, perl = TRUE)
  grepl(error_words, prompt, ignore.case = TRUE, perl = TRUE)
}

# R has one buffer for the message, and an error that is caught overwrites it. So this
# runs before each turn, whatever the prompt is about.
error_remember <- function() {
  text <- (if (in_positron()) positron_error_text()) %||% geterrmessage()
  stack <- stack_address()
  # Only the message of an error that reached the console, or `try()`, ends its line.
  if (endsWith(text, "\n") && !identical(c(text, stack), the$errors$model)) {
    the$errors$last <- list(text = text, stack = stack)
  } else if (!identical(stack, the$errors$last$stack)) {
    the$errors$last <- if (!is.null(stack)) list(stack = stack)
  }
}

# Evaluates `turn`, so that an error which the model's code catches with `try()` is not later taken
# for the user's last error.
without_recording_errors <- function(turn) {
  before <- geterrmessage()
  on.exit(if (geterrmessage() != before) the$errors$model <- c(geterrmessage(), stack_address()))
  turn
}

stack_address <- function() {
  calls <- get0(".Traceback", baseenv())
  if (!is.null(calls)) obj_address(calls)
}

# What the model is told of the last error, as far as `share_data` allows.
error_summary <- function(settings) {
  texts <- error_texts()
  if (!is.null(texts)) shared_text(texts$text, texts$outline, "the last error", settings)
}

# The last error as `text`, and as an `outline` without its message.
error_texts <- function() {
  error <- error_read()
  if (is.null(error)) {
    return(NULL)
  }
  top <- if (length(error$calls)) error$calls[[1]]
  where <- c(
    if (!is.null(error[["call"]])) paste("In:", call_outline(error[["call"]])),
    if (!is.null(top) && !identical(call_outline(top), call_outline(error[["call"]]))) {
      paste("The user ran:", call_outline(top))
    },
    call_stack(error$calls, call_names(error$calls) %in% names(globalenv())),
    if (!is.null(error$place)) paste("At:", error$place)
  )
  summary <- function(message) {
    join_lines("[The last error in the R session]", message, where)
  }
  lines <- strsplit(error$message %||% "Its message is no longer known.", "\n", fixed = TRUE)[[1]]
  if (length(lines) > max_error_lines || sum(nchar(lines, "bytes")) > 8000) {
    lines <- text_lines(text_mask(error$message))
    lines <- c(substr(utils::head(lines, max_error_lines), 1, 400), "...")
  }
  list(text = summary(lines), outline = summary("Its message stays local."))
}

# The `message`, the `call` that raised it, and the `calls` that led there, outermost first.
error_read <- function() {
  if (is.null(the$errors$last)) {
    return(NULL)
  }
  calls <- lapply(rev(as.list(get0(".Traceback", baseenv()))), \(call) {
    if (is.character(call)) call_from_text(call) else call
  })
  error <- if (!is.null(the$errors$last$text)) error_parse(the$errors$last$text)
  # rlang prints an error itself, and leaves R only a part of its message.
  condition <- if (any(vapply(calls, is_call, NA, "signal_abort"))) rlang::last_error()
  whole <- if (!is.null(condition)) or_else(as_valid_text(plain_message(condition)), NULL)
  if (!is.null(whole) && grepl(substr(error$message %||% "", 1, 12), whole, fixed = TRUE)) {
    error <- list(message = whole, call = conditionCall(condition))
  } else if (!stack_leads_to(calls, error[["call"]])) {
    calls <- list()
  }
  places <- Filter(Negate(is.null), lapply(calls, call_place))
  c(error, list(calls = calls, place = if (length(places)) places[[length(places)]]))
}

# Ctrl-C replaces the stack and keeps the message, and `try()` does the reverse.
stack_leads_to <- function(calls, call) {
  if (!length(calls) || !is.call(call) || !is.symbol(call[[1]])) {
    return(TRUE)
  }
  name <- as.character(call[[1]])
  heads <- unlist(lapply(calls, \(call) if (is.language(call[[1]])) all.names(call[[1]])))
  if (name %in% c(heads, "<function>")) {
    return(TRUE)
  }
  # A primitive has no frame of its own.
  innermost <- get0(utils::tail(c("<function>", heads), 1), globalenv(), mode = "function")
  is.primitive(get0(name, baseenv())) &&
    (is.null(innermost) ||
      name %in% c(all.names(body(innermost)), unlist(lapply(calls, all.names))))
}

# R writes "Error in call : message" or "Error: message", in the user's language.
error_parse <- function(text) {
  text <- cli::ansi_strip(as_valid_text(text))
  call <- "((?:\"(?:\\\\.|[^\"\\\\])*+\"|`[^`\n]*+`|[^\"`\n])*?)"
  pattern <- paste0("(?s)^[^ :]+ [^ :]+ ", call, " : (.*)$")
  parts <- regmatches(text, regexec(pattern, text, perl = TRUE))[[1]]
  if (length(parts)) {
    list(message = trimws(parts[[3]]), call = call_from_text(parts[[2]]))
  } else {
    list(message = trimws(sub("^[^:\n]*:", "", text)))
  }
}

# R cuts a long call short, and then only its function is known.
call_from_text <- function(text) {
  text <- as_valid_text(text)
  name <- regmatches(
    text[[1]],
    regexpr("^[[:alpha:].][[:alnum:]._]*(?=\\()", text[[1]], perl = TRUE)
  )
  parsed <- tryCatch(str2lang(paste(text, collapse = "\n")), error = \(error) NULL)
  if (is.call(parsed)) parsed else call(c(name, "<function>")[[1]], quote(...))
}

# A call with its names and without its values, which after `do.call()` are the data.
call_outline <- function(call) {
  outline <- function(x, depth) {
    if (is_missing(x) || is.symbol(x)) {
      return(rlang::maybe_missing(x))
    }
    # R's message has the data written out as calls to these.
    if (!is.call(x) || depth > 6 || is_call(x, c("c", "list", "structure", ":", "function"))) {
      return(quote(.))
    }
    # A formula is a call with a class.
    x <- unclass(x)
    parts <- lapply(utils::head(as.list(x), 9), outline, depth + 1)
    # The names of a list that was spread over the arguments may be data too.
    names(parts) <- ifelse(vapply(parts, identical, NA, quote(.)), "", names_of(parts))
    as.call(c(parts, if (length(x) > 9) quote(...)))
  }
  shorten(deparse1(outline(call, 1)), 300)
}
