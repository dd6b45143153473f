#' Resume, save or shorten the conversation
#'
#' `hal_resume()` goes on from an earlier conversation in place of the current one, in any R session
#' and on any backend. With no `path` it takes the project's last one, which an interactive session
#' [keeps by itself][hal_conversations]. The model is told if R has restarted and which of its objects
#' are gone, and [hal_script()] has the code that made them.
#'
#' `hal_save()` writes the conversation of [hal()] to a JSON file of your own. The file has the
#' prompts, replies and tool results, with every recognised secret removed. It has no plots, R
#' objects, tools, permissions or choice of model. A file that is cut off, from a newer hal, over
#' 256 MiB or not a conversation is an error, and changes nothing.
#'
#' When a conversation nears the setting `context_tokens`, or the model refuses it as too long, hal
#' shortens what it sends: old tool output goes first, and then the model summarises all but your
#' first prompt and the latest messages. `hal_compact()` asks for that summary straight away.
#' [hal_history()] still shows every turn.
#'
#' @param path The file. If saving fails, an older file there is left whole. `hal_resume()` also
#'   takes the number of a row of [hal_conversations()], or `NULL` for the newest conversation that
#'   no session of R is in.
#' @returns The file's path, invisibly. `hal_compact()`: whether the conversation was shortened, invisibly.
#' @export
#' @examples
#' path <- tempfile(fileext = ".json")
#' hal_save(path)
#' hal_resume(path)
hal_save <- function(path) {
  check_text(path)
  conversation_save(session()$conversation, path, environment())
  invisible(path)
}

#' @rdname hal_save
#' @export
hal_resume <- function(path = NULL) {
  is_choice <- \(x) is_text(x) || is_number(x, 1, whole = TRUE)
  checker(is_choice, "a path, or a row number of `hal_conversations()`")(path, null = TRUE)
  if (is.numeric(path)) {
    path <- conversations_paths(conversations_table(), path, "path")
  }
  path <- path %||% conversations_latest()$path
  if (is.null(path)) {
    hal_stop(
      c(
        "This project has no earlier conversation to go on from.",
        i = "`?hal_conversations` says which are kept. To resume a file, give its `path`."
      ),
      "saved"
    )
  }
  conversation <- conversation_resume(path, environment())
  hal_reset(if (!is.null(the$session)) the$session$mode %||% "agent")
  the$session$conversation <- conversation
  the$said$kept <- TRUE
  turns <- conversation_turns(conversation) / 2
  if (turns) {
    conversation_note(
      conversation,
      conversation_adopt(the$session, path) %||%
        "[The user saved this conversation and has resumed it. R's objects may have changed or gone.]"
    )
    # The file may be from a conversation in another mode.
    mode <- the$session$mode %||% "agent"
    the$session$mode <- ""
    agent_set_mode(the$session, mode)
  }
  hal_inform("Resumed a conversation of ", counted(turns, "turn"), ".")
  invisible(path)
}

#' @rdname hal_save
#' @export
hal_compact <- function() {
  call <- environment()
  settings <- settings_read()
  agent <- session()
  sizes <- c(0, 0)
  if (conversation_turns(agent$conversation)) {
    route <- route_for(session_model(settings), settings$backend, call)
    agent$announced <- announce(route, agent$announced, settings)
    request <- request_new("compact", settings, route, call = call)
    sizes <- drive_or_stop(agent, request, console_presenter(settings, "output"))$value
  }
  shortened <- sizes[[2]] < sizes[[1]]
  hal_inform(
    if (shortened) {
      sprintf(
        "Shortened the conversation from %s to %s characters.",
        commas(sizes[[1]]),
        commas(sizes[[2]])
      )
    } else {
      "The conversation is short already."
    }
  )
  invisible(shortened)
}
