# Shows a turn on the console, and puts its questions to the user.

# `echo` is "none" for only notices and questions, "output" for the reply too, and "all" for the
# calls as well. `quiet` leaves out the footer and routine notices. `unexpected` means that a
# question may come while the user is typing, as in a turn of an outside agent.
console_presenter <- function(
  settings,
  echo,
  quiet = TRUE,
  unexpected = FALSE,
  streams = settings$stream
) {
  screen <- screen_new(settings, echo, streams)
  presenter_with(
    silent_presenter,
    text = \(text) screen_text(screen, text, "text"),
    thought = \(text) screen_text(screen, text, "thought"),
    discard = \() screen_discard(screen),
    call = \(call) screen_call(screen, call),
    output = \(text) screen_progress(screen, text),
    result = \(call) screen_result(screen, call),
    plot = rstudio_show_plots,
    notice = function(kind, message) {
      undo <- if (kind == "half_written") " hal_undo() takes back the turn's changes."
      if (!quiet || kind != "told") screen_notice(screen, message, undo, routine = kind == "told")
    },
    question = function(question) {
      ask <- if (question$type == "permit") console_permit else console_review
      ask(screen, question, unexpected)
    },
    wait = \() screen_wait(screen),
    done = \(outcome) console_done(screen, outcome, quiet),
    look = if (screen$spins && echo == "all") screen$look
  )
}

console_done <- function(screen, outcome, quiet) {
  screen_break(screen)
  was_prompt <- outcome$kind == "prompt"
  said_nothing <- outcome$stop_reason == "end_turn" && !nzchar(outcome$text)
  if (was_prompt && said_nothing && screen$echo != "none") {
    screen_notice(screen, "The model ended its turn without a word.")
  }
  if (!is.null(outcome$changed)) {
    screen_notice(screen, outcome$changed, routine = all(outcome$checkpoint$changes$undoable))
  }
  if (was_prompt && !quiet && !outcome$stop_reason %in% c("error", "interrupted")) {
    screen_footer(screen, outcome$usage)
  }
}

# Asks whether a call may run.
console_permit <- function(screen, question, unexpected) {
  if (!is_interactive()) {
    return(list(answer = "nobody"))
  }
  # Someone who is typing R code may well type `y` or `a`.
  choices <- if (unexpected) {
    "  yes   no [reason]   always: allow"
  } else {
    "  y: yes   n [reason]: no   a: always allow"
  }
  asked <- c(sprintf("This call %s. Allow it?", question$reason), paste(choices, question$always))
  keys <- if (unexpected) c("yes", "NO", "always", "project") else c("y", "N", "a", "p")
  if (question$lasting) {
    asked <- c(asked, sprintf("  %s: the same, for good in this project", keys[[4]]))
  }
  prompt <- sprintf("[%s] ", paste(keys[seq_len(3 + question$lasting)], collapse = "/"))
  screen_question(screen, question, asked[[1]], asked[-1])
  reply <- read_choice(prompt, !unexpected, asked)
  if (reply$choice == "no") answer_no(reply$reason) else list(answer = reply$choice)
}

# Asks whether a result may go to the model.
console_review <- function(screen, question, unexpected) {
  if (!is_interactive()) {
    screen_notice(
      screen,
      sprintf("Withheld the result of `%s`: there is nobody to review it.", question$tool),
      " To send results unreviewed, change `share_data`."
    )
    return(FALSE)
  }
  asked <- paste0("Send this", if (question$image) " and the plot", " to the model?")
  screen_question(
    screen,
    list(
      tool = paste("Result of", question$tool),
      preview = list(title = "", body = question$text, diff = FALSE)
    ),
    asked
  )
  read_choice(if (unexpected) "[yes/NO] " else "[y/N] ", !unexpected, asked)$choice == "yes"
}
