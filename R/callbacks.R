# The user's own functions that follow a turn: `on_text`, `on_thought` and `on_tool_call`.

callbacks_new <- function(on_text, on_thought, on_tool_call) {
  streams <- lapply(Filter(Negate(is.null), list(text = on_text, thought = on_thought)), relay_new)
  list(
    text = streams$text$send,
    thought = streams$thought$send,
    call = on_tool_call,
    discard = \() lapply(streams, \(stream) stream$restart()),
    reply_ended = \() lapply(streams, \(stream) stream$end())
  )
}

restart_mark <- "\n\n[The reply starts again.]\n\n"

# Passes the pieces of each reply to a function, which can't take back what it has been given. When
# a reply starts again, the function is not given the part that it has already. If the new reply
# differs from that part, it gets `restart_mark` and then the whole of the new one.
relay_new <- function(callback) {
  given <- character()
  # While the reply that started again matches what was given: its text so far.
  again <- NULL
  give <- function(text) {
    given[[length(given) + 1]] <<- text
    if (nzchar(text)) callback(text)
  }
  start_over <- function() {
    text <- again
    given <<- character()
    again <<- NULL
    callback(restart_mark)
    give(text)
  }
  list(
    send = function(text) {
      if (is.null(again)) {
        return(give(text))
      }
      again <<- paste0(again, text)
      if (startsWith(again, given)) {
        rest <- substr(again, nchar(given) + 1, nchar(again))
        again <<- NULL
        give(rest)
      } else if (!startsWith(given, again)) {
        start_over()
      }
    },
    restart = function() {
      given <<- paste(given, collapse = "")
      again <<- if (nzchar(given)) ""
    },
    end = function() {
      if (is_text(again)) {
        start_over()
      }
      given <<- character()
      again <<- NULL
    }
  )
}
