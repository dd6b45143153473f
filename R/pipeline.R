#' Validate, plan and run pipelines
#'
#' A pipeline file says which tools and agents exist and in what order they are
#' called, so that a workflow's effects can be listed and limited before it
#' runs. `hal_pipelines()` only parses it. A file is code: trust it as you would
#' a script. See [hal_language] for what it may hold, and
#' `vignette("custom-tools")` for a worked example.
#'
#' @section `$validate(providers = NULL, systems = NULL, prefixes = NULL)`:
#' Returns a data frame of `severity`, `code`, `line`, `column` and `message`,
#' with no rows if the file is clean. It calls no provider or model, and loads no
#' package. The arguments name providers, System methods and models' prefixes
#' that will exist when the file runs.
#'
#' The errors are `DUPLICATE_NAME`, `UNDECLARED`, `NOT_EQUIPPED`, `UNBOUND_NAME`,
#' `ENV_OUTSIDE_TOOL`, `BAD_ARGUMENT` and `BAD_RULE`; plan and run stop on them.
#' The warnings are `UNKNOWN_PROVIDER`, `UNKNOWN_SYSTEM`, `UNKNOWN_MODEL`,
#' `UNKNOWN_METHOD`, `NO_METHODS` and `UNKNOWN_TEMPLATE`.
#'
#' @section `$plan(name = NULL, discover = FALSE)`:
#' Returns a data frame with a row for each call that the pipeline, or any
#' pipeline, may make. It calls no tool or model.
#'
#' | Column | Holds |
#' |---|---|
#' | `pipeline`, `stage`, `line` | Where the call is |
#' | `kind` | `"model"`, `"tool"`, `"system"` or `"event"` |
#' | `target` | Such as `Board.create_issue` |
#' | `via` | `"direct"`, `"agent"` for `tool:`, or `"chosen"` if the model picks it |
#' | `agent`, `model` | For an agent's stage |
#' | `effect` | `NA` for models, System methods and undescribed methods |
#' | `permission` | `"allow"`, `"ask"`, `"deny"` or `"policy"`, under today's settings |
#'
#' An offered tool whose methods come from a function shows as `Tool.*`. With
#' `discover = TRUE` that function is called, which starts an MCP server.
#'
#' @section `$run(name, ..., .timeout = NULL, .services = list(), .allow = NULL)`:
#' Returns the last stage's value. The first unnamed argument is the pipeline's
#' name; the others are bound to its parameters by exact name, then by position.
#' Every provider, System method and model is looked up before the first stage.
#' For the errors, see [hal_abort()].
#'
#' * `.timeout` is in seconds, and replaces the pipeline's `@timeout`.
#' * `.services` replaces any of `fetch`, `sql`, `vectors` and `embed` for this
#'   run, which is how to test a provider.
#' * `.allow` has patterns such as `"Board.create_issue"`, for calls that you
#'   approve beforehand. It does not overrule `"auto-deny"`, a policy function or
#'   a rule that hides or refuses a call.
#'
#' Calls are never retried or rolled back, and [hal_undo()] does not cover them.
#' When a model's code starts a run, `.allow` is ignored and each call is gated as
#' one that a model picked; if the model made the file or the provider, as an
#' external one.
#'
#' @section `$last_run()`:
#' Returns `NULL` before any run, and then a list of `run_id`, `status` (`"ok"`,
#' `"error"`, `"timeout"` or `"cancelled"`), `value`, `data`, `cost` (US dollars,
#' or `NA` if any price is unknown) and `calls`. That is a data frame of `stage`,
#' `kind`, `target`, `via`, `effect`, `outcome` (a status, or `"denied"`),
#' `seconds`, `input_tokens`, `output_tokens` and `cost`. Values of `Env.*` are
#' masked in its strings, lists and data frames. Nothing is written to disk.
#'
#' @param file The path of a pipeline file, `.hal` by convention.
#' @param text The same as a string, or as a vector of lines. Give one of the two.
#' @returns An object with the methods below. It prints its declarations.
#' @seealso [hal_register_provider()], [hal_providers], [hal_register_system()],
#'   [hal_pipelines_cli()]
#' @export
#' @examples
#' pipelines <- hal_pipelines(text = c(
#'   "tool Stats : R('stats::median', effect: read)",
#'   "pipeline Middle(x: Numbers) -> String:",
#'   "  x |> Stats.median() as middle |> System.Value('The median is {{middle}}.')"
#' ))
#' pipelines$validate()
#' pipelines$plan("Middle")
#' pipelines$run("Middle", x = mtcars$mpg)
#' pipelines$last_run()$calls
hal_pipelines <- function(file = NULL, text = NULL) {
  HalPipelines$new(pipeline_source(file, text, parent.frame()))
}

# nolint next: object_name_linter.
HalPipelines <- R6::R6Class(
  "HalPipelines",
  cloneable = FALSE,
  public = list(
    initialize = function(source) {
      source_program(source)
      private$source <- source
    },
    validate = function(providers = NULL, systems = NULL, prefixes = NULL) {
      as_bad_input({
        check_names(providers, null = TRUE)
        check_names(systems, null = TRUE)
        check_names(prefixes, null = TRUE)
      })
      program_diagnostics(
        source_program(private$source),
        list(providers = providers, systems = systems, prefixes = prefixes)
      )
    },
    plan = function(name = NULL, discover = FALSE) {
      pipeline_plan(private$source, name, discover)
    },
    run = function(..., .timeout = NULL, .services = list(), .allow = NULL) {
      arguments <- rlang::list2(...)
      run <- run_new(private$source)
      on.exit(private$last <- run)
      pipeline_run(run, arguments, .timeout, .services, .allow)
    },
    last_run = function() {
      if (!is.null(private$last)) run_record(private$last)
    },
    print = function(...) {
      outline <- program_outline(source_program(private$source))
      forms <- c(tool = "%s : %s", policy = "%s : %s", agent = "%s [%s]", pipeline = "%s(%s)")
      lines <- sprintf(
        paste("  %-8s", forms[outline$kinds], recycle0 = TRUE),
        outline$kinds,
        outline$names,
        outline$details
      )
      print_lines(self, c(paste("<hal_pipelines>", private$source$file), lines))
    }
  ),
  private = list(source = NULL, last = NULL)
)

# One byte over the limit is enough for it to be refused.
source_read_bytes <- 2^20 + 1

# The text's bytes and where it came from. They are parsed at each use, so that the
# object can be saved or sent to a worker.
pipeline_source <- function(file, text, env) {
  if (is.null(file) == is.null(text)) {
    stop_pipeline("BAD_INPUT", "Give either `file` or `text`.")
  }
  as_bad_input({
    check_text(file, null = TRUE)
    checker(\(x) is.character(x) && !anyNA(x), "a string, or a vector of lines")(text, null = TRUE)
  })
  if (!is.null(file) && !is_readable_file(file)) {
    hint <- if (grepl("[\n(]", file)) " For a pipeline's text, use `text =`."
    stop_pipeline("BAD_INPUT", sprintf("Can't read the file \"%s\".", strtrim(file, 200)), hint)
  }
  list(
    bytes = if (is.null(file)) {
      charToRaw(paste(as_utf8(text), collapse = "\n"))
    } else {
      readBin(normalizePath(file), "raw", min(file.size(file), source_read_bytes))
    },
    file = file %||% "<text>",
    folder = normalizePath(dirname(file %||% "."), "/"),
    env = env,
    by_model = is_model_calling()
  )
}

is_readable_file <- function(path) {
  nchar(path, "bytes") < 4000 && utils::file_test("-f", path) && file.access(path, 4) == 0
}

source_program <- function(source) {
  program <- program_parse(source$bytes)
  if (is.list(program)) {
    fault <- program$diagnostic
    stop(pipeline_error(
      fault$code,
      paste(fault$message, program$excerpt, sep = "\n"),
      place = list(file = source$file, line = fault$line, column = fault$column),
      diagnostics = diagnostics_table(list(fault))
    ))
  }
  program
}
