# The notes of the user and the project. Rust finds and reads them for a conversation's first prompt.

#' Notes for the model
#'
#' Write conventions and background in a notes file. It goes to the model with the first prompt of
#' each conversation of [hal()], and a notice names the files that were sent.
#'
#' | File | Where |
#' |---|---|
#' | `hal.md`, for all your projects | `tools::R_user_dir("hal", "config")` |
#' | `hal.md` | Each folder from the project's root down to the working directory |
#' | `AGENTS.md`, or `CLAUDE.md` if the folder has no `AGENTS.md` | The same |
#'
#' They are sent in that order, so the nearest come last. Each may have up to 256 KiB. The option
#' `hal.memory_file` gives the project's `hal.md` another name.
#'
#' A `private` file is not sent, nor is a link that leads out of the project. The model asks before it
#' writes any of these files. For instructions that only some tasks need, write a
#' [skill][hal_skills].
#'
#' @name hal_notes
NULL

notes_file <- function(call) {
  file <- getOption("hal.memory_file")
  check_text(file, null = TRUE, arg = "options(hal.memory_file)", call = call)
  file
}
