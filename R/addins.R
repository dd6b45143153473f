#' Add-ins for RStudio and Positron
#'
#' These are in RStudio's Addins menu, and under "R: Run RStudio Addin" in Positron. They
#' need the rstudioapi package.
#'
#' * **Open the pane** is [hal_pane()].
#' * **Ask about the selection** puts your question and the selected text to [hal()].
#' * **Rewrite the selection** replaces it, in a conversation of its own and with no tools.
#'   The editor's own undo takes that back. If the document has changed meanwhile, or the
#'   reply is not a whole replacement, the reply is printed and nothing is edited.
#' * **Explain the last error** asks [hal()] why it happened.
#' * **Undo the last turn** is [hal_undo()].
#'
#' A selection is part of your prompt: recognised secrets are taken out, and the rest is
#' sent whatever `share_data` is.
#'
#' @section Unsaved changes:
#' The `edit` and `create` tools refuse a file that has unsaved changes in the editor.
#' hal sees all of RStudio's tabs, and Positron's active one.
#'
#' @name hal_addins
#' @examples
#' read.dcf(system.file("rstudio", "addins.dcf", package = "hal"), "Name")
NULL

# Each of these starts again `in_console`, where it can be stopped.
addin_ask <- function(in_console = FALSE) {
  if (!in_console && rstudio_hand_over("hal:::addin_ask(TRUE)")) {
    return(invisible())
  }
  selection <- selection_read()
  question <- addin_request("Ask about the selection", "Explain this.")
  if (!is.null(question)) {
    addin_turn(paste0(question, "\n\n", selection$quoted))
  }
  invisible()
}

addin_explain <- function(in_console = FALSE) {
  if (!in_console && rstudio_hand_over("hal:::addin_explain(TRUE)")) {
    return(invisible())
  }
  error_remember()
  if (is.null(the$errors$last)) {
    return(hal_inform("There has been no error in this session."))
  }
  addin_turn("Explain the last error and how to fix it. Change nothing.")
}

addin_turn <- function(prompt, call = parent.frame()) {
  invisible(session_turn(prompt_text(list(prompt)), globalenv(), settings_read(call), call))
}

addin_rewrite <- function(in_console = FALSE) {
  if (!in_console && rstudio_hand_over("hal:::addin_rewrite(TRUE)")) {
    return(invisible())
  }
  selection <- selection_read()
  request <- addin_request("Rewrite the selection", "")
  if (is.null(request)) {
    return(invisible())
  }
  verb <- verb_new(NULL, prompt_file("rewrite"), environment())
  on.exit(verb_close(verb))
  hal_inform("Rewriting the selection.")
  reply <- verb_ask(verb, paste0(request, "\n\n", selection$quoted))
  text <- if (reply$stop_reason == "end_turn") rewrite_text(reply$text, selection$text)
  place <- c("id", "path", "contents")
  problem <- if (is.null(text)) {
    "the reply is not a whole replacement"
  } else if (
    grepl("[REDACTED", text, fixed = TRUE) && !grepl("[REDACTED", selection$text, fixed = TRUE)
  ) {
    "a placeholder would take the place of a secret"
  } else if (!identical(rstudioapi::getSourceEditorContext()[place], selection$document[place])) {
    "the document has changed since"
  }
  if (is.null(problem)) {
    rstudioapi::modifyRange(selection$range, text, selection$document$id)
    hal_inform("Rewrote it. The editor's own undo takes this back.")
  } else {
    console_say(reply$text)
    hal_inform("Nothing was edited: ", problem, ".")
  }
}

# The text to put in place of `old`, or `NULL` if the reply has none that is clearly it.
rewrite_text <- function(reply, old) {
  blocks <- fenced_blocks(reply)
  lines <- if (length(blocks) == 1) {
    # If the selection has code fences, a reply with a shorter fence than hal asked for may be just
    # one of those blocks, and not the whole replacement.
    if (!length(fenced_blocks(old)) || startsWith(blocks[[1]]$fence, fence_for(old))) {
      blocks[[1]]$lines
    }
  } else if (!length(blocks)) {
    parsed <- tryCatch(parse_code(reply), error = \(error) NULL)
    if (any(vapply(parsed, is.call, NA))) reply
  }
  text <- gsub("^\n+|\\s+$", "", paste(lines, collapse = "\n"))
  if (nzchar(text)) {
    ends <- regmatches(old, gregexpr("^\\s*\n|\\s+$", old))[[1]]
    paste0(if (grepl("^\\s*\n", old)) ends[[1]], text, if (grepl("\\s$", old)) ends[[length(ends)]])
  }
}

selection_read <- function(call = parent.frame()) {
  if (!editor_at_hand()) {
    hal_stop(
      c(
        "This needs RStudio or Positron, and the rstudioapi package.",
        i = "Elsewhere, call `hal()`."
      ),
      "editor",
      call = call
    )
  }
  document <- rstudioapi::getSourceEditorContext()
  selected <- Filter(\(selection) grepl("\\S", selection$text), unclass(document$selection))
  if (length(selected) != 1) {
    hal_stop("Select one passage in the editor first.", "editor", call = call)
  }
  text <- gsub("\r\n", "\n", as_utf8(selected[[1]]$text), fixed = TRUE)
  range <- selected[[1]]$range
  source <- if (is_text(document$path)) document$path else "an unsaved document"
  list(
    document = document,
    range = range,
    text = text,
    quoted = sprintf(
      "From %s, line %d:\n%s",
      source,
      range$start[[1]],
      fenced(sub("\n$", "", text))
    )
  )
}

# What the user types into a dialog, or `NULL` if they cancel.
addin_request <- function(title, default) {
  # Positron would give up after a minute.
  timeout <- if ("timeout" %in% names(formals(rstudioapi::showPrompt))) list(timeout = 86400)
  request <- rlang::inject(rstudioapi::showPrompt(
    title,
    "Your request to hal:",
    default,
    !!!timeout
  ))
  if (is_string(request) && grepl("\\S", request)) request
}
