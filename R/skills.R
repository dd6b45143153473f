#' List the skills that the model can load
#'
#' A skill is a folder of instructions for one kind of task, in the open
#' [Agent Skills](https://agentskills.io) format that other agents read too. The model is told each
#' skill's name and description, and loads the rest when a task needs it.
#'
#' | Source | Where its skills are |
#' |---|---|
#' | `"project"` | `.agents/skills` and `.claude/skills`, from the working directory up to the project's root |
#' | `"user"` | `~/.agents/skills` and `~/.claude/skills` |
#' | `"package"` | `skills` in each attached package, which is `inst/skills` in its sources |
#' | `"hal"` | hal's own: `r-package`, `quarto-report` and `shiny-app` |
#'
#' Of two skills with one name, the one higher in this table is used.
#'
#' @section Writing a skill:
#' Make a folder such as `.agents/skills/survey-weights`, and in it a file `SKILL.md`:
#'
#' ```
#' ---
#' name: survey-weights
#' description: How this project weights its survey. Use before any estimate.
#' ---
#' Use the column `w_final`, never `w_base`. The strata are in references/design.md.
#' ```
#'
#' The model can read the folder's other text files too. With `disable-model-invocation: true` in its
#' header, the model is not told of a skill, but can load it when your prompt names it.
#'
#' @section Limits:
#' * A skill grants no permission. Its `allowed-tools` is ignored, and its scripts pass the gate like
#'   any other code. The model asks before it writes a skill.
#' * A project's skill follows no link out of the project, and a `private` one is left out.
#' * A broken skill is skipped, and named when a conversation begins.
#' * The list adds at most 8,000 bytes to a prompt. Past that, descriptions are cut, and then the last
#'   skills are left out. Each file may have up to 256 KiB.
#' * When a conversation is shortened, the skills that were loaded stay whole, up to about a quarter
#'   of the model's context.
#'
#' To use no skills, leave `"skill"` out of the setting `tools`.
#'
#' @returns A data frame of each skill's `name`, `source`, `description` and `folder`, and the
#'   `problem` for which it is skipped, or `NA`.
#' @seealso [hal_notes], for what the model should always know.
#' @export
#' @examples
#' hal_skills()[c("name", "source")]
hal_skills <- function() {
  call <- environment()
  skills <- skills_find(places(call), getwd(), settings_read()$private, call)
  columns <- c("name", "source", "description", "folder", "problem")
  records_table(skills, lapply(set_names(columns), \(name) NA_character_))
}
