# The errors of pipelines, and keeping the values of `Env.*` out of them.

min_masked_chars <- 8

# hal's other errors that have a code of their own here.
error_codes <- c(
  hal_error_limit = "LIMIT",
  hal_error_context = "LIMIT",
  hal_error_secret_blocked = "SECRET_BLOCKED",
  hal_error_withheld = "PERMISSION_DENIED",
  hal_error_model_config = "MODEL_CONFIG",
  hal_error_model_not_allowed = "MODEL_CONFIG",
  hal_error_cli_tool = "MODEL_CONFIG",
  hal_error_cli_version = "MODEL_CONFIG",
  hal_error_no_tools = "MODEL_CONFIG"
)

#' Raise a pipeline's error
#'
#' An ordinary error in a provider has the code `TOOL_ERROR`, and one in a
#' System method `SYSTEM_ERROR`. One raised with `hal_abort()` keeps its code.
#'
#' Each condition has the classes `hal_error_<code in lower case>`,
#' `hal_error_pipeline` and `hal_error`, and the fields `code`, `pipeline`,
#' `stage` (a number), `line`, `column` and `parent` (the R error behind it).
#'
#' | Code | Raised when |
#' |---|---|
#' | `SYNTAX`, `UNSUPPORTED`, `VALIDATION` | The text is wrong. The field `diagnostics` says where. |
#' | `BAD_INPUT` | An unknown pipeline, wrong arguments or a malformed registration |
#' | `PATH` | A field is missing |
#' | `TOOL_CONFIG` | A provider, setting, package or method description is missing |
#' | `TOOL_ERROR` | A provider failed |
#' | `SYSTEM_ERROR` | A System method is unknown, or it or an event handler failed |
#' | `MODEL_CONFIG`, `MODEL_ERROR` | There is no adapter or key; a request failed |
#' | `PERMISSION_DENIED`, `APPROVAL_NEEDED` | The gate refused; nobody could be asked |
#' | `SECRET_BLOCKED` | `credential_action = "block"` matched |
#' | `TIMEOUT`, `CANCELLED`, `LIMIT` | A deadline passed; the run was cancelled; see [hal_language] |
#'
#' @param message What went wrong. It is plain text: braces are not evaluated.
#' @param code A code in capitals, from the table or your own.
#' @returns Nothing: it raises an error.
#' @export
#' @examples
#' tryCatch(
#'   hal_abort("The board has no such project.", code = "TOOL_CONFIG"),
#'   hal_error_tool_config = function(error) error$code
#' )
hal_abort <- function(message, code = "TOOL_ERROR") {
  as_bad_input({
    check_names(message)
    checker(\(x) is_string(x) && grepl("^[A-Z][A-Z0-9_]*$", x), "a code such as \"TOOL_ERROR\"")(
      code
    )
  })
  stop_pipeline(code, paste(message, collapse = "\n"))
}

stop_pipeline <- function(code, ..., parent = NULL) {
  stop(pipeline_error(code, paste0(...), parent))
}

# The two most common kinds of error. `...` fills `format`, as in `sprintf()`.
stop_tool_config <- function(format, ...) {
  stop_pipeline("TOOL_CONFIG", sprintf(format, ...))
}

stop_limit <- function(format, ...) {
  stop_pipeline("LIMIT", sprintf(format, ...))
}

# `place` has some of `file`, `line`, `column`, `pipeline`, `stage` and `target`.
pipeline_error <- function(code, detail, parent = NULL, place = list(), ...) {
  detail <- message_mask(detail)
  rlang::error_cnd(
    c(paste0("hal_error_", tolower(code)), "hal_error_pipeline", "hal_error"),
    message = paste0(
      if (!is.null(place$line)) paste0(place_text(place$file, place), " "),
      code,
      if (!is.null(place$target)) paste(" in", place$target),
      ": ",
      detail
    ),
    code = code,
    detail = detail,
    pipeline = place$pipeline,
    stage = place$stage,
    line = if (!is.null(place$line)) as.integer(place$line),
    column = if (!is.null(place$line)) as.integer(place$column),
    parent = parent_mask(parent),
    ...
  )
}

place_text <- function(file, at) {
  sprintf("%s:%d:%d:", file, as.integer(at$line), as.integer(at$column))
}

# Any other error becomes the parent of one with this code.
as_pipeline_error <- function(error, code, detail) {
  if (inherits(error, "hal_error_pipeline")) {
    return(error)
  }
  pipeline_error(error_code(error, code), detail, error)
}

error_code <- function(error, otherwise) {
  c(error_codes[intersect(class(error), names(error_codes))], otherwise)[[1]]
}

# hal's own errors in `expr` keep their words and get a code.
with_code <- function(code, expr, class = "hal_error") {
  withCallingHandlers(expr, error = function(error) {
    if (inherits(error, class) && !inherits(error, "hal_error_pipeline")) {
      stop_pipeline(error_code(error, code), plain_message(error))
    }
  })
}

as_bad_input <- function(expr) {
  with_code("BAD_INPUT", expr, "hal_error_argument")
}

need_package <- function(package, why) {
  if (!requireNamespace(package, quietly = TRUE)) {
    stop_tool_config("%s needs the package %2$s. Run `install.packages(\"%2$s\")`.", why, package)
  }
}

# `value`, or if it is "Env.NAME" that variable's value.
env_resolve <- function(value) {
  if (is.list(value)) {
    return(lapply(value, env_resolve))
  }
  if (!is.character(value) || !grepl("^Env\\.[A-Za-z_][A-Za-z0-9_]*$", value)) {
    return(value)
  }
  name <- substring(value, 5)
  value <- Sys.getenv(name)
  if (!nzchar(value)) {
    stop_tool_config(
      "The environment variable %s is not set. Set it, for example in your .Renviron file.",
      name
    )
  }
  if (nchar(value, "bytes") >= min_masked_chars) {
    env_value_learn(name, value)
  }
  value
}

# Only the values of `Env.*` are taken out, so that a result is otherwise whole.
env_mask <- function(x, depth = 1) {
  holds_text <- typeof(x) %in% c("character", "list") || is.factor(x)
  if (!holds_text || depth > max_json_depth || !env_values_any()) {
    return(x)
  }
  attributes <- attributes(x)
  named <- intersect(c("names", "levels", "row.names", "dimnames"), names(attributes))
  attributes[named] <- lapply(attributes[named], env_mask, depth + 1)
  bare <- unclass(x)
  if (is.list(bare)) {
    bare <- lapply(bare, env_mask, depth + 1)
  } else if (is.character(bare)) {
    masked <- env_values_mask(bare)
    bare[!is.na(masked)] <- masked[!is.na(masked)]
  }
  # Setting a data frame's row names anew would change how they are stored.
  if (is.data.frame(x) && !is.character(attributes$row.names)) {
    attributes$row.names <- .row_names_info(x, 0)
  }
  attributes(bare) <- attributes
  bare
}

message_mask <- function(text) {
  text_visible(text_mask(env_mask(text)))
}

# R prints an error's parent with it.
parent_mask <- function(parent) {
  if (is.null(parent)) {
    return(NULL)
  }
  shown <- c(plain_message(parent), deparse(conditionCall(parent), nlines = 20))
  masked <- text_mask(env_mask(shown))
  if (all(masked == shown)) parent else simpleError(masked[[1]])
}
