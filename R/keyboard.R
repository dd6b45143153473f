# Reads the user's answers from the keyboard.

confirm <- function(question) {
  is_interactive() && read_choice(paste(question, "[y/N] "))$choice == "yes"
}

# The user's `choice`, which is "yes", "always" or "no", and the `reason` for a no. Without
# `letters` only whole words count, and other text is taken for R code that was being typed.
read_choice <- function(prompt, letters = TRUE) {
  repeat {
    reply <- trimws(read_answer(prompt))
    words <- setdiff(
      strsplit(tolower(reply), "[ ,.!]+")[[1]],
      c("please", "thanks", "thank", "you")
    )
    yes <- c("yes", if (letters) c("y", "yeah", "yep", "ok", "okay", "sure"))
    always <- c("always", if (letters) "a")
    if (length(words) && all(words %in% c(yes, always))) {
      return(list(choice = if (any(words %in% always)) "always" else "yes"))
    }
    if (!isTRUE(words[1] %in% yes) || !letters) {
      is_reason <- letters || grepl("^no?\\b", reply, ignore.case = TRUE)
      reason <- if (is_reason) sub("^no?([ ,:.]+|$)", "", reply, ignore.case = TRUE) else ""
      return(list(choice = "no", reason = reason))
    }
    cat("A yes can't have conditions. Answer y, or n and what you want instead.\n")
  }
}

read_answer <- function(prompt) {
  readline(prompt)
}
