#' Get an answer as an R value
#'
#' Runs one turn in a conversation of its own, with the tools of [hal()], and returns a value of the
#' type that you ask for. A reply of the wrong shape goes back to the model, at most twice. A reply
#' is never coerced: `"12"` is not accepted as a number, nor `1.5` as an integer.
#'
#' @section Types:
#' A type is an empty value of the shape that you want.
#'
#' | Type | Answer |
#' |---|---|
#' | `character()`, `double()`, `integer()`, `logical()` | One value |
#' | `factor(levels = c("pos", "neg"))` | One of the levels |
#' | `as.Date(character())`, `as.POSIXct(character(), tz = "UTC")` | One date or time |
#' | `list(character())` | Any number of values, as a vector |
#' | `list(name = character(), age = integer())` | A record, as a list |
#' | `data.frame(name = character(), age = integer())` | A table |
#'
#' Lists nest, up to 8 levels. The model may say that there is no such value, which gives `NA`.
#' ellmer's `type_*()` objects work too, and their descriptions go to the model; with those, only a
#' value that is not `required` can be `NA`.
#'
#' @inheritSection hal Attachments
#' @inheritParams hal
#' @param type The type of the answer.
#' @param model A model id, or an [ellmer chat][hal_ellmer]. `NULL` means `default_model`.
#' @returns A value of that type. If the model gives none, the error has the class
#'   `hal_error_answer`.
#' @seealso [hal_map()] for many rows, and `vignette("data-work")`
#' @export
#' @examples
#' \dontrun{
#' df <- mtcars
#' hal_extract("Which column predicts mpg best?", type = list(name = character(), r = double()))
#' }
hal_extract <- function(..., type, model = NULL, attach = NULL) {
  call <- environment()
  env <- parent.frame()
  prompt <- prompt_text(list(...))
  checker(\(x) TRUE, "an empty value such as `double()`")(type)
  check_model(model, null = TRUE)
  attach <- attach_paths(attach)
  type <- type_read(type, call)
  settings <- settings_read()
  route <- route_for(model %||% settings$default_model, settings$backend, call)
  the$said$destination <- announce(route, the$said$destination, settings)

  agent <- agent_new(session_tools(), mode = "agent")
  on.exit(conversation_close(agent$conversation))
  check_tool_names(settings$tools, names(agent$tools), call)
  request <- request_new(
    prompt_job(prompt, objects_summary(prompt, env, NULL)$text, attach),
    settings,
    route,
    env,
    instructions = paste0(system_prompt(settings$system_prompt), "\n\n", type_instructions(type)),
    answer = type$schema,
    memory = TRUE
  )
  # The reply is returned as a value, so its text is not shown.
  console <- console_presenter(settings, if (is_interactive()) "all" else "none")
  outcome <- drive_or_stop(agent, request, presenter_with(console, text = silent_presenter$text))
  if (outcome$stop_reason != "end_turn") {
    hal_stop(
      c(
        sprintf("The turn was stopped (%s) before the model gave its answer.", outcome$stop_reason),
        i = "Ask for less at once, or raise that limit."
      ),
      "answer"
    )
  }
  typed_value(outcome$value, type$empty)
}
