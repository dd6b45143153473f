# What differs in Positron, whose R is Ark.

# Ark reports an error itself and jumps to the top, before R or rlang has noted its message. It does
# call the `error` option first, so hal sets that if the user has not.
positron_errors_watch <- function() {
  if (in_positron() && is.null(getOption("error"))) {
    options(error = rlang::call2(positron_error_note))
  }
}

positron_errors_unwatch <- function() {
  if (identical(getOption("error"), rlang::call2(positron_error_note))) {
    options(error = NULL)
  }
}

positron_error_note <- function() {
  handler <- as.environment("tools:positron")$.ps.errors.globalErrorHandler
  at <- Find(\(at) identical(sys.function(at), handler), seq_len(sys.nframe()), right = TRUE)
  if (!is.null(at)) {
    the$errors$in_positron <- error_as_printed(sys.frame(at)[[names(formals(handler))[[1]]]])
  }
}

# The last error as R would have printed it. Of one that came before hal was loaded, only a base
# error is known, which Ark hands to rlang.
positron_error_text <- function() {
  if (is.null(the$errors$in_positron)) {
    error <- or_else(rlang::last_error(), NULL)
    outermost <- \(calls) deparse(utils::head(as.list(calls), 1))
    is_latest <- identical(outermost(error$trace$call), outermost(rev(baseenv()$.Traceback)))
    if (!is.null(error) && is_latest) error_as_printed(error)
  } else {
    the$errors$in_positron
  }
}

error_as_printed <- function(error) {
  call <- if (is.call(error$call)) paste(" in", deparse(error$call)[[1]], "")
  paste0("Error", call, ": ", plain_message(error), "\n")
}
