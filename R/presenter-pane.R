# Shows a turn in the pane. Rust gives the page a turn's text and calls itself, so this adds only what
# R alone knows: plots, widgets, questions and changes.

# For a turn that the page began.
pane_presenter <- function(pane) {
  presenter_with(
    silent_presenter,
    notice = \(kind, message) pane_notice(pane, message),
    question = function(question) {
      on.exit(pane_unask(pane))
      # A question in mid-call has not been put yet, and R has to wait for it.
      if (is.null(pane$answer)) {
        pane_ask(pane, question)
      }
      while (is.null(pane$answer)) {
        pane_take(pane, poll_milliseconds)
        check_interrupt()
      }
      answer <- pane$answer
      if (question$type == "review") {
        answer$answer == "yes"
      } else if (answer$answer == "no") {
        answer_no(trimws(answer$reason))
      } else {
        list(answer = answer$answer)
      }
    },
    done = function(outcome) {
      pane_unask(pane)
      pane_tell_console(outcome)
    }
  )
}

# The presenter of a turn of the session's conversation, made to show in the pane too if one is open.
presenter_with_pane <- function(presenter) {
  pane <- the$pane
  if (is.null(pane)) {
    return(presenter)
  }
  pane_sync(pane)
  presenter_with(
    presenter_and(presenter, done = \(outcome) pane_sync(pane)),
    picture = \(file) board_add_plot(pane$board, file),
    viewer = if (pane$is_in_viewer) \(url, ...) pane_add_widget(pane, url),
    question = function(question) {
      if (is.null(pane$turn)) {
        on.exit(pane_unask(pane))
        board_set(pane$board, "question", question_facts(question, id = NULL))
      }
      presenter$question(question)
    }
  )
}

pane_ask <- function(pane, question) {
  pane$questions <- pane$questions + 1
  facts <- question_facts(question, pane$questions)
  pane$choices <- vapply(facts$choices, \(choice) choice$answer, "")
  board_set(pane$board, "question", facts)
}

pane_unask <- function(pane) {
  pane$answer <- pane$choices <- NULL
  board_set(pane$board, "question", NULL)
}

pane_notice <- function(pane, text, is_error = FALSE) {
  item <- list(type = "notice", text = trimws(text), is_error = is_error)
  if (is.null(pane$early)) board_add(pane$board, item) else pane$early <- c(pane$early, list(item))
}

pane_add_widget <- function(pane, url) {
  pane$widgets <- c(pane$widgets, url)
  board_add(pane$board, list(type = "widget", number = length(pane$widgets)))
  invisible()
}

# The console gets a line for each turn of the pane's, since the session has changed under it.
pane_tell_console <- function(outcome) {
  if (outcome$answered && !settings_read(NULL)$session_quiet) {
    line <- trimws(paste(sprintf("In the pane: \"%s\".", outcome$title), outcome$changed))
    writeLines(c(if (isatty(stdout())) "", look_notice(console_look(), line, "quiet")))
    prompt_show_again()
  }
}
