modes <- c("agent", "plan", "autopilot")

#' Find the plan
#'
#' In plan mode, which `hal_reset("plan")` begins, the model may only look, and write its plan to a
#' file under `tempdir()`.
#'
#' It can read files and help pages. It can run R code in which every call is known only to look, such
#' as `str()`, `summary()`, `read.csv()`, `lm()`, dplyr's verbs and plots. What that code assigns is
#' gone when the call ends. It can run a command that only reads, such as `git log`.
#' Everything else is refused.
#'
#' @returns The path of the plan. If there is none, a message and `NULL`,
#'   invisibly.
#' @export
#' @examples
#' hal_plan()
hal_plan <- function() {
  file <- the$session$plan_file
  if (is.null(file) || !file.exists(file)) {
    hal_inform("There is no plan. Begin with hal_reset(\"plan\"), and ask for one.")
    return(invisible())
  }
  file
}

# The model is told with the next prompt, so that the system prompt stays cached.
agent_set_mode <- function(agent, mode) {
  if (mode == (agent$mode %||% "agent")) {
    return(invisible())
  }
  agent$mode <- mode
  if (mode == "plan") {
    agent$plan_file <- agent$plan_file %||% file.path(tempfile("hal-plan-"), "plan.md")
  }
  note <- switch(
    mode,
    agent = "[You are now in agent mode: you may change things.]",
    plan = sprintf(
      paste(
        "[Plan mode: change nothing. You can read files, run commands that only read, and run R code that",
        "only looks (summaries, dplyr, fits, plots; write pkg::fun, not library()). Assignments last for one",
        "call. Write your plan to %s with create.]"
      ),
      agent$plan_file
    ),
    autopilot = "[Autopilot: go on until the task is done, without asking for confirmation.]"
  )
  conversation_note(agent$conversation, note)
}
