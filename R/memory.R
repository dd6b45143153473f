# The project's notes. Rust reads them for a conversation's first prompt.

memory_files <- function(call) {
  file <- getOption("hal.memory_file", "hal.md")
  check_text(file, arg = "options(hal.memory_file)", call = call)
  unique(c(file, "AGENTS.md"))
}

# A no holds for that folder until R ends.
memory_offer <- function(files) {
  wanted <- is_interactive() && !isFALSE(getOption("hal.memory_prompt")) && is.null(the$snapshot)
  if (!wanted || getwd() %in% the$declined || any(file.exists(files)) || file.access(".", 2) != 0) {
    return(invisible())
  }
  the$declined <- c(the$declined, getwd())
  if (
    confirm(sprintf(
      "Create %s, for notes that the model gets in each conversation here?",
      files[[1]]
    ))
  ) {
    writeLines(
      c("# Project notes", "", "What hal should know about this project.", "", "---"),
      files[[1]]
    )
  }
}
