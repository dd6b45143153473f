# Messages are plain text, never cli markup: they quote models, servers and
# file names, whose braces must not be evaluated.

hal_stop <- function(message, class, ..., call = parent.frame()) {
  rlang::abort(message, c(paste0("hal_error_", class), "hal_error"), ..., call = call)
}

hal_warn <- function(message, class) {
  rlang::warn(message, c(paste0("hal_warning_", class), "hal_warning"))
}

# A notice is a message, so it can be caught or muffled. A console shows it as output, since RStudio
# draws all of standard error in red, and shows a `routine` one in grey.
hal_inform <- function(..., routine = FALSE, class = NULL) {
  text <- paste0(...)
  condition <- structure(
    list(message = paste0(text_visible(text), "\n"), call = NULL),
    class = c(class, "hal_message", "message", "condition")
  )
  if (!is_interactive() || sink.number() > 0 || sink.number("message") != 2) {
    return(message(condition))
  }
  withRestarts(
    {
      signalCondition(condition)
      writeLines(look_notice(console_look(), text, if (routine) "quiet" else "plain"))
    },
    muffleMessage = \() NULL
  )
  invisible()
}

# The condition for an error that came from Rust.
failure_condition <- function(failure, call) {
  class <- c(paste0("hal_error_", failure$class), "hal_error")
  message <- c(text_visible(failure$message), i = failure$hint)
  call <- rlang::error_call(call)
  if (!failure$transport) {
    return(rlang::error_cnd(class, message = message, call = call, use_cli_format = TRUE))
  }
  rlang::error_cnd(
    c(class[[1]], "hal_transport_error", "hal_error"),
    message = "The request to the model failed.",
    parent = rlang::error_cnd(class, message = message, use_cli_format = TRUE),
    call = call
  )
}

# In a terminal, rlang puts colours in a condition's message.
plain_message <- function(condition) {
  message <- paste(conditionMessage(condition), collapse = "\n")
  if (grepl("\033", message, fixed = TRUE, useBytes = TRUE)) cli::ansi_strip(message) else message
}

# An error about the chosen model or backend. `...` is the message and its bullets.
stop_model_config <- function(..., call) {
  hal_stop(c(...), "model_config", call = call)
}

# An error about the argument named `arg`. `...` is the message and its bullets.
stop_bad_argument <- function(arg, ..., call = parent.frame()) {
  hal_stop(c(...), "argument", argument = arg, call = call)
}

# Says what `x` is, never its value, which may be a secret.
stop_argument <- function(x, arg, wanted, call) {
  stop_bad_argument(
    arg,
    sprintf("`%s` must be %s.", arg, wanted),
    x = if (!is_string(x) || !startsWith(wanted, "one of")) sprintf("It is %s.", describe_value(x)),
    call = call
  )
}

is_text <- function(x) {
  is_string(x) && nzchar(x)
}

is_number <- function(x, min = 0, whole = FALSE) {
  is.numeric(x) &&
    length(x) == 1 &&
    !is.na(x) &&
    x >= min &&
    (!whole || (x <= .Machine$integer.max && x == trunc(x)))
}

is_names <- function(x) {
  is.character(x) && !anyNA(x) && all(nzchar(x))
}

checker <- function(test, wanted) {
  function(x, null = FALSE, arg = rlang::caller_arg(x), call = parent.frame()) {
    if (missing(x)) {
      stop_bad_argument(arg, sprintf("`%s` is missing. Give %s.", arg, wanted), call = call)
    }
    if (!(null && is.null(x)) && !test(x)) {
      stop_argument(x, arg, wanted, call)
    }
  }
}

check_string <- checker(is_string, "one string")
check_text <- checker(is_text, "one non-empty string")
check_names <- checker(is_names, "a character vector with no missing or empty value")
check_flag <- checker(is_bool, "TRUE or FALSE")
check_function <- checker(is.function, "a function")
check_list <- checker(is.list, "a list")
check_count <- checker(\(x) is_number(x, 1, whole = TRUE), "a whole number, 1 or more")

check_choice <- function(x, values, arg = rlang::caller_arg(x), call = parent.frame()) {
  if (!is_string(x, values)) {
    stop_argument(x, arg, one_of(values), call)
  }
}

one_of <- function(values) {
  paste("one of", paste0("\"", values, "\"", collapse = ", "))
}

# "a, b, c and 4 more"
listed <- function(x, most = 10) {
  more <- if (length(x) > most) sprintf(" and %d more", length(x) - most)
  paste0(paste(x[seq_len(min(length(x), most))], collapse = ", "), more)
}

commas <- function(n) {
  gsub("(?<=\\d)(?=(\\d{3})+$)", ",", sprintf("%.0f", n), perl = TRUE)
}

# One string, with a line for each value in `...`.
join_lines <- function(...) {
  paste(c(...), collapse = "\n")
}
