command_usage <- c(
  "Usage:",
  "  hal validate FILE [--providers A,B] [--systems A,B] [--prefixes a/,b/] [--strict]",
  "  hal plan FILE [PIPELINE] [--discover]",
  "  hal run FILE [PIPELINE] [--arg K=TEXT] [--arg K=@PATH] [--arg-json K=JSON]",
  "          [--timeout SECONDS] [--allow Tool.method]",
  "",
  "Each also takes:",
  "  --setup FILE   an R script that registers providers, System methods and adapters",
  "  --json         write the result as JSON"
)

# The options of each command, and whether each takes a value.
command_options <- list(
  validate = c(providers = TRUE, systems = TRUE, prefixes = TRUE, strict = FALSE),
  plan = c(discover = FALSE),
  run = c(arg = TRUE, `arg-json` = TRUE, timeout = TRUE, allow = TRUE)
)

#' Pipelines from the command line
#'
#' Validates, plans or runs a file as [hal_pipelines()] does. The installed script
#' `system.file("exec", "hal", package = "hal")` calls it, so you can link that
#' into your `PATH`.
#'
#' ```sh
#' Rscript -e 'hal::hal_pipelines_cli()' validate triage.hal --providers Jira --strict
#' hal plan triage.hal ReportFailure --setup tools.R --json
#' hal run triage.hal ReportFailure --setup tools.R --arg log=@00check.log --timeout 60
#' ```
#'
#' | Option | For | Does |
#' |---|---|---|
#' | `--setup FILE` | all | Sources a script, which may register things and call [hal_configure()] |
#' | `--json` | all | Writes the result as JSON, and all else that is printed to standard error |
#' | `--providers`, `--systems`, `--prefixes` | validate | Name what will exist, with commas between |
#' | `--strict` | validate | Fails on warnings too |
#' | `--discover` | plan | Asks providers for their methods |
#' | `--arg k=v`, `--arg k=@path` | run | Passes a string, or a UTF-8 file's text |
#' | `--arg-json k=v` | run | Passes parsed JSON |
#' | `--timeout SECONDS`, `--allow Tool.method` | run | As `.timeout` and `.allow` |
#'
#' A new R process knows only the built-in providers and tool packages. The
#' pipeline's name may be left out if the file has one. Results go to standard
#' output, and progress and errors to standard error. A diagnostic reads
#' `file:line:column: severity CODE: message`.
#'
#' @param args The command and its arguments.
#' @returns It quits R with the status 0 for success, 1 for an invalid file or a
#'   failed run, 2 for bad usage and 130 after an interrupt. In an interactive
#'   session it returns the status invisibly instead.
#' @export
#' @examples
#' if (interactive()) {
#'   hal_pipelines_cli("--help")
#' }
hal_pipelines_cli <- function(args = commandArgs(TRUE)) {
  failed <- function(status, lines) {
    cat(message_mask(paste0(lines, "\n", collapse = "")), file = stderr())
    status
  }
  status <- tryCatch(
    command_run(args),
    hal_error_usage = \(error) failed(2L, c(plain_message(error), "", command_usage)),
    error = \(error) failed(1L, plain_message(error)),
    interrupt = \(condition) failed(130L, "Interrupted.")
  )
  if (!interactive() && !is_interactive()) {
    quit(save = "no", status = status)
  }
  invisible(status)
}

stop_usage <- function(...) {
  hal_stop(paste0(...), "usage", call = NULL)
}

command_run <- function(args) {
  check_strings(args)
  if (any(args %in% c("--help", "-h")) || identical(args, "help")) {
    writeLines(command_usage)
    return(0L)
  }
  command <- command_parse(args)
  json <- !is.null(command$options[["json"]])
  result <- if (json) printing_to_stderr(command_result(command)) else command_result(command)
  value <- env_mask(result$value)
  if (json) {
    writeLines(value_json(value, pretty = TRUE), useBytes = TRUE)
  } else if (command$name == "validate") {
    print_lines(NULL, vapply(diagnostics_lines(command$file, value), message_mask, ""))
  } else if (is.character(value) && is.null(attributes(value))) {
    writeLines(as_utf8(value), useBytes = TRUE)
  } else if (!is.null(value)) {
    print(value)
  }
  result$status
}

printing_to_stderr <- function(expr) {
  sink(stderr())
  on.exit(sink())
  expr
}

command_parse <- function(args) {
  name <- c(args, "")[[1]]
  if (!name %in% names(command_options)) {
    stop_usage(
      "The commands are validate, plan and run.",
      did_you_mean(name, names(command_options))
    )
  }
  takes_value <- c(command_options[[name]], setup = TRUE, json = FALSE)
  args <- args[-1]
  options <- list()
  words <- character()
  while (length(args)) {
    word <- args[[1]]
    args <- args[-1]
    if (!startsWith(word, "--")) {
      words <- c(words, word)
      next
    }
    option <- sub("=.*", "", substring(word, 3))
    if (is.na(takes_value[option])) {
      stop_usage(name, " has no option --", option, ".", did_you_mean(option, names(takes_value)))
    }
    joined <- grepl("=", word, fixed = TRUE)
    if (if (takes_value[[option]]) !joined && !length(args) else joined) {
      stop_usage("--", option, if (joined) " takes no value." else " needs a value.")
    }
    value <- if (joined) {
      sub("^[^=]*=", "", word)
    } else if (takes_value[[option]]) {
      args[[1]]
    } else {
      ""
    }
    args <- if (takes_value[[option]] && !joined) args[-1] else args
    options[[option]] <- c(options[[option]], value)
  }
  if (!length(words) %in% c(1, if (name != "validate") 2)) {
    stop_usage(
      name,
      " takes a file",
      if (name != "validate") ", and perhaps a pipeline's name",
      "."
    )
  }
  for (path in c(words[[1]], options[["setup"]])) {
    check_given_file(path)
  }
  list(
    name = name,
    file = words[[1]],
    pipeline = if (length(words) > 1) words[[2]],
    options = options
  )
}

check_given_file <- function(path) {
  if (!is_readable_file(path)) {
    stop_usage("Can't read the file \"", path, "\".")
  }
}

# The `value` to show, and the exit `status`.
command_result <- function(command) {
  options <- command$options
  names_in <- \(option) {
    setdiff(trimws(unlist(strsplit(options[[option]] %||% "", ",", fixed = TRUE))), "")
  }
  arguments <- c(
    command_arguments(options[["arg"]], argument_text),
    command_arguments(options[["arg-json"]], argument_json)
  )
  timeout <- if (!is.null(options[["timeout"]])) suppressWarnings(as.numeric(options[["timeout"]]))
  if (!is.null(timeout) && !(is_number(timeout) && timeout > 0)) {
    stop_usage("--timeout takes a number of seconds above 0.")
  }
  source <- pipeline_source(command$file, NULL, globalenv())
  # A script written for a session calls hal's functions by their bare names.
  if (length(options[["setup"]]) && !"package:hal" %in% search()) {
    suppressPackageStartupMessages(attachNamespace("hal"))
  }
  for (script in options[["setup"]]) {
    base::source(script, encoding = "UTF-8-BOM")
  }
  if (command$name == "validate") {
    diagnostics <- tryCatch(
      HalPipelines$new(source)$validate(
        names_in("providers"),
        names_in("systems"),
        names_in("prefixes")
      ),
      hal_error_pipeline = \(error) error$diagnostics %||% stop(error)
    )
    fails <- diagnostics$severity == "error" | !is.null(options[["strict"]])
    return(list(value = diagnostics, status = as.integer(any(fails))))
  }
  if (command$name == "plan") {
    return(list(
      value = pipeline_plan(source, command$pipeline, !is.null(options[["discover"]])),
      status = 0L
    ))
  }
  name <- command$pipeline %||% pipeline_names(source_program(source))
  if (length(name) != 1) {
    stop_usage(
      "Name the pipeline to run. The file has ",
      if (length(name)) listed(name) else "none",
      "."
    )
  }
  run <- run_new(source)
  run$progress <- function(run, step) {
    cat(
      sprintf("[%s %d/%d] %s\n", run$name, run$stage, length(run$steps$stages), step_target(step)),
      file = stderr()
    )
  }
  list(
    value = pipeline_run(
      run,
      c(list(name), arguments),
      timeout,
      list(),
      names_in("allow")
    ),
    status = 0L
  )
}

command_arguments <- function(pairs, read) {
  if (!all(grepl("^[^=]+=", pairs))) {
    stop_usage("An argument is written name=value.")
  }
  keys <- sub("=.*", "", pairs)
  set_names(Map(read, sub("^[^=]*=", "", pairs), keys), keys)
}

argument_text <- function(value, key) {
  if (!startsWith(value, "@")) {
    return(value)
  }
  path <- substring(value, 2)
  check_given_file(path)
  text <- response_body(readBin(normalizePath(path), "raw", file.size(path)), "")
  if (!is.character(text)) {
    stop_usage("The file \"", path, "\" is not UTF-8 text. Save it as UTF-8.")
  }
  gsub("\r\n", "\n", text, fixed = TRUE)
}

argument_json <- function(value, key) {
  parsed <- json_read(argument_text(value, key))
  if (is.null(parsed)) stop_usage("The value of `", key, "` is not JSON.") else parsed[[1]]
}
