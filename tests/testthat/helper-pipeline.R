pipelines_of <- function(..., .env = parent.frame()) {
  eval(rlang::call2(hal_pipelines, text = c(...)), .env)
}

# Runs these stages as a pipeline of one parameter, `x`.
flow <- function(declarations, stages, x = NULL, ..., .env = parent.frame()) {
  pipelines_of(declarations, "pipeline Go(x: Any):", stages, .env = .env)$run("Go", x, ...)
}

# Checks the error's code and message, and returns it.
expect_code <- function(expr, code, pattern = NULL) {
  error <- tryCatch(expr, error = identity)
  expect_s3_class(error, paste0("hal_error_", tolower(code)))
  expect_match(conditionMessage(error), paste0("(?s)", code, ".*", pattern), perl = TRUE)
  invisible(error)
}

board_methods <- list(
  list(name = "find", description = "Finds issues.", effect = "read"),
  list(name = "note", description = "Keeps a note.", effect = "write"),
  list(name = "delete", description = "Deletes an issue."),
  list(
    name = "create",
    description = "Opens an issue.",
    effect = "external",
    params = list(
      type = "object",
      required = "title",
      additionalProperties = FALSE,
      properties = list(
        title = list(type = "string"),
        kind = list(type = "string", enum = "task"),
        sizes = list(type = "array", items = list(type = "integer"))
      )
    )
  )
)

# Registers the provider `Spy`, and returns a function that gives the calls it has had.
register_spy <- function(answer = \(call) paste("did", call$method), methods = board_methods) {
  seen <- list()
  spy <- function(call, services) {
    seen[[length(seen) + 1]] <<- call
    answer(call)
  }
  hal_register_provider("Spy", spy, methods = methods)
  function() seen
}

methods_of <- function(seen) vapply(seen(), `[[`, "", "method")

# The scripted server as any other web service.
local_service <- function(..., .env = parent.frame()) {
  service <- start_model(list(...))
  withr::defer(service$process$kill(), .env)
  service
}

paths_of <- function(service) vapply(service$requests(), `[[`, "", "path")

spin <- function(seconds) {
  end <- Sys.time() + seconds
  while (Sys.time() < end) {
    NULL
  }
  "finished"
}

ticket_file <- c(
  'tool Tickets : Jira(Env.JIRA_TOKEN, site: "lab.example.com")',
  "",
  "agent PM [openai/gpt-4o-mini]",
  "  equips Tickets",
  "",
  "pipeline FileTicket(spec: String) -> Result:",
  "  spec",
  '    |> PM.title("Give this spec a short ticket title.") as title',
  '    |> Tickets.create_issue(project: "ENG", title: context.data.title)'
)

# A script that registers `Jira`, with the site as a folder of the mock tracker.
jira_setup <- function(tracker) {
  deparse(rlang::expr(hal_register_provider("Jira", function(call, services) {
    response <- services$fetch(
      paste0(!!tracker$url, "/", call$config("site"), "/issue"),
      "POST",
      list(Authorization = paste("Bearer", call$config(1))),
      call$named
    )
    jsonlite::fromJSON(response$body)
  })))
}

start_command <- function(
  ...,
  program = c(file.path(R.home("bin"), "Rscript"), "-e", "hal::hal_pipelines_cli()")
) {
  processx::process$new(
    "env",
    c("--default-signal=INT", program, ...),
    env = c(
      "current",
      R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep),
      R_TESTS = "",
      TESTTHAT = ""
    ),
    stdout = tempfile(),
    stderr = tempfile()
  )
}

command_ending <- function(process) {
  process$wait(60000)
  list(
    status = process$get_exit_status(),
    out = readLines(process$get_output_file(), encoding = "UTF-8"),
    err = paste(readLines(process$get_error_file()), collapse = "\n")
  )
}

command <- function(...) command_ending(start_command(...))
