# The project's notes. Rust reads them for a conversation's first prompt.

memory_files <- function(call) {
  file <- getOption("hal.memory_file", "hal.md")
  check_text(file, arg = "options(hal.memory_file)", call = call)
  unique(c(file, "AGENTS.md"))
}

# Offers to create the notes file. If the user declines, they are not asked again in that folder
# until R restarts.
memory_offer <- function(files) {
  wanted <- is_interactive() && !isFALSE(getOption("hal.memory_prompt")) && !length(the$turns)
  if (
    !wanted || getwd() %in% the$said$declined || any(file.exists(files)) || file.access(".", 2) != 0
  ) {
    return(invisible())
  }
  the$said$declined <- c(the$said$declined, getwd())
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
