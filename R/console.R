#' Talk to the agent without quoting
#'
#' A prompt loop on the conversation of [hal()]. Each line that you type is a turn, and
#' its code runs in the frame that you called from. Ctrl-C or Esc stops a turn, and an
#' error is shown; neither ends the loop.
#'
#' For several lines, end a line with `\`, or put them between two lines of `"""`. Paste
#' between those, or each line is a turn. A code fence also stays open until it is closed.
#'
#' A word such as `@R/clean.R` or `@plot.png` attaches that file, as `attach` of [hal()] does. In a
#' terminal, the arrow keys bring back what you typed here, and R's own history is left as it was.
#'
#' | Command | Does |
#' |---|---|
#' | `!code` | Runs R code yourself. Neither it nor its output is sent. |
#' | `/plan [request]` | Turns [plan mode][hal_plan] on or off, and keeps the conversation |
#' | `/resume` | Goes on with the project's last conversation, as [hal_resume()] does |
#' | `/undo [n]`, `/redo` | [hal_undo()], [hal_redo()] |
#' | `/changes` | [hal_changes()] |
#' | `/model [id]` | Shows the model, or moves the conversation to another |
#' | `/usage` | [hal_usage()] |
#' | `/compact` | Shortens the conversation, as [hal_compact()] does |
#' | `/reset` | [hal_reset()] |
#' | `/help` | Lists these |
#' | `/exit` | Returns to R. So does Enter, Ctrl-D or Ctrl-C twice at an empty prompt. |
#'
#' @returns `NULL`, invisibly.
#' @export
#' @examples
#' \dontrun{
#' hal_console()
#' }
hal_console <- function() {
  if (!is_interactive()) {
    hal_stop(
      c("`hal_console()` needs an interactive session.", i = "In a script, call `hal()`."),
      "not_interactive"
    )
  }
  check_no_turn()
  env <- parent.frame()
  error_remember()
  local_own_history()
  console_say("Type a request. /help lists the commands, and /exit returns to R.")
  # `readline()` gives the same for the end of input as for an empty line, so the loop
  # must end on those or it would spin once its terminal has gone.
  empty <- 0
  repeat {
    input <- tryCatch(console_read(), interrupt = function(condition) {
      cat("\n")
      ""
    })
    empty <- if (nzchar(input)) 0 else empty + 1
    if (empty == 2 || input %in% c("/exit", "/quit")) {
      return(invisible())
    }
    if (empty) console_say("Once more to return to R.") else console_try(console_do(input, env))
  }
}

# Until `frame` ends, the terminal's history is that of this loop.
local_own_history <- function(frame = parent.frame()) {
  if (!has_terminal_history()) {
    return(invisible())
  }
  file <- tempfile("hal-history-")
  load <- function(lines) {
    on.exit(unlink(file))
    writeLines(as.character(lines), file, useBytes = TRUE)
    utils::loadhistory(file)
  }
  save <- function() {
    on.exit(unlink(file))
    utils::savehistory(file)
    readLines(file, warn = FALSE)
  }
  theirs <- save()
  restore <- function() {
    the$cache$console_history <- save()
    load(theirs)
  }
  on_exit_of(frame, restore)
  load(the$cache$console_history)
}

has_terminal_history <- function() {
  isatty(stdin()) && !in_rstudio() && !in_positron() && !"--no-readline" %in% commandArgs()
}

read_request <- function(prompt) {
  line <- queued_or(prompt, \() readline(prompt))
  if (nzchar(line) && has_terminal_history()) {
    utils::timestamp(line, prefix = "", suffix = "", quiet = TRUE)
  }
  line
}

console_read <- function() {
  lines <- read_request("hal> ")
  quoted <- startsWith(lines, "\"\"\"")
  repeat {
    last <- lines[[length(lines)]]
    in_code <- !all(vapply(fenced_blocks(lines), `[[`, NA, "closed"))
    more <- if (quoted) {
      !grepl("\"\"\"\\s*$", if (length(lines) == 1) substring(last, 4) else last)
    } else {
      in_code || endsWith(last, "\\")
    }
    if (!more) {
      break
    }
    if (!quoted && !in_code) {
      lines[[length(lines)]] <- sub(" *\\\\$", "", last)
    }
    line <- queued_or("", read_line)
    if (!length(line)) {
      return("")
    }
    lines[[length(lines) + 1]] <- line
  }
  text <- paste(lines, collapse = "\n")
  trimws(if (quoted) gsub("^\"\"\"|\"\"\"\\s*$", "", text) else text)
}

# Unlike `readline()`, this keeps a line's indentation.
read_line <- function(prompt = "") {
  cat(prompt)
  # With no prompt, GNU readline leaves the cursor where the last prompt ended.
  on.exit(if (isatty(stdout())) cat("\r"))
  readLines(stdin(), 1)
}

# R would hold warnings back until the loop has ended. Returns `FALSE` after an interrupt.
console_try <- function(expr) {
  is_stopped <- FALSE
  tryCatch(
    withCallingHandlers(expr, warning = function(warning) {
      if (getOption("warn") < 2) {
        hal_inform("Warning: ", plain_message(warning))
        tryInvokeRestart("muffleWarning")
      }
    }),
    error = \(error) hal_inform("Error: ", plain_message(error)),
    interrupt = function(condition) {
      is_stopped <<- TRUE
      console_say("Stopped.")
    }
  )
  !is_stopped
}

console_ask <- function(input, env) {
  named <- regmatches(
    input,
    gregexpr("(?<!\\S)@(\"[^\"]+\"|\\S*[^\\s.,;:!?)])", input, perl = TRUE)
  )[[1]]
  paths <- gsub("^@|\"", "", named)
  # A word such as `@param` is no file, but one that looks like a path must be there.
  paths <- paths[utils::file_test("-f", paths) | grepl("[./]", paths)]
  attach <- attach_paths(if (length(paths)) unique(paths), call = NULL)
  session_turn(prompt_text(list(input)), env, settings_read(NULL), NULL, attach = attach)
}

console_plan <- function(request = NULL, env) {
  agent <- session()
  is_leaving <- is.null(request) && identical(agent$mode, "plan")
  agent_set_mode(agent, if (is_leaving) "agent" else "plan")
  console_say(
    if (is_leaving) "Plan mode is off." else "Plan mode is on: nothing is changed. /plan ends it."
  )
  if (!is.null(request)) {
    console_ask(request, env)
  }
}

console_do <- function(input, env) {
  if (startsWith(input, "!")) {
    return(code_run(substring(input, 2), env))
  }
  # A request may begin with a path.
  if (!grepl("^/[[:alpha:]]*( [^\n]*)?$", input)) {
    return(console_ask(input, env))
  }
  name <- sub("^/([[:alpha:]]*).*", "\\1", input)
  argument <- trimws(sub("^/[[:alpha:]]*", "", input))
  command <- console_commands[[name]]
  if (is.null(command)) {
    console_say(sprintf("There is no command /%s. /help lists them.", name))
  } else if (name == "plan") {
    console_plan(if (nzchar(argument)) argument, env)
  } else if (!nzchar(argument)) {
    command$run()
  } else if (is.null(command$takes)) {
    console_say(sprintf("/%s takes nothing after it.", name))
  } else {
    command$run(argument)
  }
}

console_model <- function(id = NULL) {
  settings <- settings_read(NULL)
  route <- route_for(id %||% session_model(settings), settings$backend, NULL)
  session_choose(id, settings)
  console_say(paste0("Using ", route$destination, "."))
}

console_help <- function() {
  usage <- vapply(console_commands, \(command) paste(c("", command$takes), collapse = " "), "")
  usage <- paste0("/", names(console_commands), usage)
  console_say(c(
    paste(format(usage), vapply(console_commands, `[[`, "", "does")),
    "!code runs R code, and @file attaches a file.",
    "For several lines, end a line with \\, or put them between two lines of \"\"\".",
    "Ctrl-C or Esc stops a turn."
  ))
}

console_print <- function(x) {
  rlang::local_options(width = screen_width() %||% getOption("width"))
  print(x)
}

console_say <- function(lines) {
  writeLines(look_notice(console_look(), join_lines(lines), "plain"))
}

console_commands <- list(
  undo = list(
    takes = "[n]",
    does = "Take back the last turn",
    run = \(n = "1") hal_undo(suppressWarnings(as.numeric(n)))
  ),
  redo = list(does = "Put it back again", run = \() hal_redo()),
  changes = list(does = "Show what it changed", run = \() console_print(hal_changes())),
  plan = list(takes = "[request]", does = "Turn plan mode on or off"),
  resume = list(does = "Go on with the last conversation", run = \() hal_resume()),
  model = list(takes = "[id]", does = "Show or change the model", run = console_model),
  usage = list(does = "Count tokens and cost", run = \() console_print(hal_usage())),
  compact = list(does = "Shorten the conversation", run = \() hal_compact()),
  reset = list(does = "Begin a new conversation", run = function() {
    hal_reset()
    console_say("This is a new conversation.")
  }),
  help = list(does = "Show this list", run = console_help),
  exit = list(does = "Return to R")
)
