# Tells Rust's validator what the session has, and reads its answer.

# `more` holds names that the user says will exist when the pipeline runs. If it is given, the
# result includes warnings. If it is `NULL`, no package's DESCRIPTION is read and no adapter is
# asked.
program_diagnostics <- function(program, more = NULL) {
  outline <- program_outline(program)
  providers <- c(the$registry$providers, builtin_providers())
  providers <- providers[!duplicated(names(providers))]
  known <- list(
    providers = lapply(providers, provider_summary),
    bad_regexes = as_object(unlist(lapply(set_names(unique(outline$regexes)), regex_fault)))
  )
  if (!is.null(more)) {
    more <- Map(\(names, field) c(names, names(package_claims(field))), more, names(more))
    known$providers[setdiff(more$providers, names(providers))] <- list(as_object(NULL))
    models <- unique(outline$details[outline$kinds == "agent"])
    known$systems <- I(as.character(c(names(the$registry$systems), more$systems)))
    known$prefixes <- I(c(unlist(lapply(adapters(), `[[`, "prefixes")), more$prefixes))
    known$unknown_models <- I(Filter(\(model) !model_is_known(model, more$prefixes), models))
  }
  diagnostics_table(program_validate(program, known))
}

provider_summary <- function(provider) {
  fixed <- if (is.list(provider$methods)) provider$methods
  marked <- \(mark) I(as.character(names(Filter(\(method) isTRUE(method[[mark]]), fixed))))
  list(
    methods = if (!is.null(fixed)) I(names(fixed)),
    writing = marked("writing"),
    takes_sql = marked("takes_sql"),
    functions = !is.null(provider$describe),
    undescribed = is.null(provider$methods) && is.null(provider$describe)
  )
}

# An id with no prefix goes to the backend, which alone knows its models.
model_is_known <- function(model, prefixes) {
  !grepl("/", model, fixed = TRUE) ||
    any(startsWith(model, as.character(prefixes))) ||
    !is.null(tryCatch(adapter_for(model), error = \(error) NULL))
}

regex_fault <- function(regex) {
  reason <- \(condition) {
    sub("(?s)^[^']*'([^\n]*)'.*$", "\\1", conditionMessage(condition), perl = TRUE)
  }
  tryCatch(
    {
      grepl(regex, "", ignore.case = TRUE, perl = TRUE)
      NULL
    },
    warning = reason,
    error = reason
  )
}

diagnostics_table <- function(diagnostics) {
  records_table(diagnostics, list(severity = "", code = "", line = 0L, column = 0L, message = ""))
}

diagnostics_lines <- function(file, diagnostics) {
  sprintf(
    "%s %s %s: %s",
    place_text(file, diagnostics),
    diagnostics$severity,
    diagnostics$code,
    diagnostics$message
  )
}

# The source's program, if it has no errors.
valid_program <- function(source) {
  program <- source_program(source)
  errors <- program_diagnostics(program)
  if (any(errors$severity == "error")) {
    errors <- errors[errors$severity == "error", ]
    stop(pipeline_error(
      "VALIDATION",
      join_lines(
        sprintf("The file has %d %s.", nrow(errors), ngettext(nrow(errors), "error", "errors")),
        diagnostics_lines(source$file, utils::head(errors, 10)),
        if (nrow(errors) > 10) "`$validate()` lists the rest."
      ),
      place = list(file = source$file, line = errors$line[[1]], column = errors$column[[1]]),
      diagnostics = program_diagnostics(
        program,
        list(providers = NULL, systems = NULL, prefixes = NULL)
      )
    ))
  }
  program
}

pipeline_names <- function(program) {
  outline <- program_outline(program)
  outline$names[outline$kinds == "pipeline"]
}

pipeline_steps <- function(program, name) {
  steps <- if (is_string(name)) program_steps(program, name)
  if (is.null(steps)) {
    names <- pipeline_names(program)
    stop_pipeline(
      "BAD_INPUT",
      if (is_string(name)) {
        paste0("There is no pipeline named `", strtrim(name, 80), "`.", did_you_mean(name, names))
      } else {
        "Give a pipeline's name first."
      },
      " The file has ",
      if (length(names)) listed(names) else "none",
      "."
    )
  }
  steps
}
