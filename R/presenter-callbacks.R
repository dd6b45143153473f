# Passes a turn to the user's own functions, after `presenter` has shown it.
callbacks_presenter <- function(presenter, on_text, on_thought, on_tool_call) {
  relays <- lapply(Filter(Negate(is.null), list(text = on_text, thought = on_thought)), relay_new)
  if (!length(relays) && is.null(on_tool_call)) {
    return(presenter)
  }
  end_reply <- \(...) lapply(relays, \(relay) relay$end())
  report <- \(call) {
    if (!is.null(on_tool_call)) {
      call$input <- json_parse(call$input)
      on_tool_call(tool_call_new(call, call$preview$title))
    }
  }
  presenter_and(
    presenter_with(presenter, runs_user_code = TRUE),
    start = end_reply,
    text = relays$text$send %||% identity,
    thought = relays$thought$send %||% identity,
    discard = \() lapply(relays, \(relay) relay$restart()),
    call = function(call) {
      end_reply()
      report(call)
    },
    result = report,
    done = end_reply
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
