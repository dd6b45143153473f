# Reads the user's answers. Only what they type after seeing a question may answer it. Lines that
# were waiting by then are code: see queued-code.R.

# Nobody reads a question and answers it in less than this many seconds.
min_answer_seconds <- 0.02

confirm <- function(question) {
  is_interactive() && read_choice(paste(question, "[y/N] "))$choice == "yes"
}

# The user's `choice`, which is "yes", "always", "project" or "no", and the `reason` for a no.
# Without `letters` only whole words count, and other text is taken for R code that was being typed.
# `about` is the question, if the console shows it above the `prompt`.
read_choice <- function(prompt, letters = TRUE, about = NULL) {
  repeat {
    reply <- trimws(read_answer(prompt, about))
    words <- setdiff(
      strsplit(tolower(reply), "[ ,.!]+")[[1]],
      c("please", "thanks", "thank", "you")
    )
    yes <- c("yes", if (letters) c("y", "yeah", "yep", "ok", "okay", "sure"))
    always <- c("always", if (letters) "a")
    if (is_string(words, c("project", if (letters) "p"))) {
      return(list(choice = "project"))
    }
    if (length(words) && all(words %in% c(yes, always))) {
      return(list(choice = if (any(words %in% always)) "always" else "yes"))
    }
    if (!isTRUE(words[1] %in% yes) || !letters) {
      is_reason <- letters || grepl("^no?\\b", reply, ignore.case = TRUE)
      reason <- if (is_reason) sub("^no?([ ,:.]+|$)", "", reply, ignore.case = TRUE) else ""
      return(list(choice = "no", reason = reason))
    }
    about <- "A yes can't have conditions. Answer y, or n and what you want instead."
    writeLines(about)
  }
}

read_answer <- function(prompt, about = NULL) {
  if (in_rstudio()) {
    return(rstudio_answer(prompt, about))
  }
  # Positron keeps answers apart from code, and a terminal can be asked for what is waiting.
  waiting <- input_waiting()
  queued_add(strsplit(as_valid_text(waiting %||% ""), "\r\n?|\n")[[1]])
  is_sure <- in_positron() || !is.null(waiting)
  blanks <- 0
  repeat {
    start <- now()
    reply <- readline(prompt)
    # After a callback, a terminal would otherwise wait for this line again, and run no more callbacks.
    check_interrupt()
    # The end of the input looks like blank lines without end.
    blanks <- if (nzchar(reply)) 0 else blanks + 1
    if (is_sure || now() - start >= min_answer_seconds || blanks > 20) {
      return(reply)
    }
    queued_add(reply)
  }
}
