#' Ask about an object, in a pipe or alone
#'
#' Shows the answer to one question, in a conversation of its own and with no tools.
#' For a piped object the model gets its source and `str()`, which has its first few
#' values; `share_data` limits that.
#'
#' @param .data An object. If it is written as a string, it is the start of the
#'   prompt instead.
#' @param ... The question: character vectors, joined by spaces.
#' @returns Invisibly, `.data`, so that the pipe goes on; with no object, the reply.
#'   A failure is a `hal_ask_warning`, and then the reply is `NULL`.
#' @seealso [hal_do()]
#' @export
#' @examples
#' \dontrun{
#' mtcars |> hal_ask("Which columns are really categories?") |> head()
#' hal_ask("What does Reduce(accumulate = TRUE) return?")
#' }
hal_ask <- function(.data, ...) {
  call <- environment()
  expr <- substitute(.data)
  request <- verb_request(rlang::maybe_missing(expr), list(...), call)
  force(.data)
  settings <- settings_read()
  verb <- NULL
  on.exit(verb_close(verb))
  reply <- tryCatch(
    {
      verb <- verb_new(NULL, prompt_file("ask"), call, settings)
      preview <- if (request$piped) data_preview(.data, expr, verb$settings)
      verb_ask(verb, paste(c(request$prompt, preview), collapse = "\n\n"), "output")$text
    },
    hal_error = function(error) {
      rlang::warn(
        c("hal_ask() got no answer.", x = cause_of(error)),
        c("hal_ask_warning", "hal_warning")
      )
      NULL
    }
  )
  invisible(if (request$piped) .data else reply)
}
