#' Talk to the agent without quoting
#'
#' A prompt loop on the conversation of [hal()]. Each line that you type is a turn, and
#' its code runs in the frame that you called from. Ctrl-C or Esc stops a turn, and an
#' error is shown; neither ends the loop.
#'
#' For several lines, end a line with `\`, or put them between two lines of `"""`. Paste
#' between those, or each line is a turn. A code fence also stays open until it is closed.
#'
#' | Command | Does |
#' |---|---|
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
  env <- caller_env()
  error_remember()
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

console_read <- function() {
  lines <- read_answer("hal> ")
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
    line <- read_line()
    if (!length(line)) {
      return("")
    }
    lines[[length(lines) + 1]] <- line
  }
  text <- paste(lines, collapse = "\n")
  trimws(if (quoted) gsub("^\"\"\"|\"\"\"\\s*$", "", text) else text)
}

# Unlike `readline()`, this keeps a line's indentation.
read_line <- function() {
  # With no prompt, GNU readline leaves the cursor where the last prompt ended.
  on.exit(if (isatty(stdout())) cat("\r"))
  readLines(stdin(), 1)
}

# R would hold warnings back until the loop has ended.
console_try <- function(expr) {
  tryCatch(
    withCallingHandlers(expr, warning = function(warning) {
      if (getOption("warn") < 2) {
        screen_inform("Warning: ", plain_message(warning))
        tryInvokeRestart("muffleWarning")
      }
    }),
    error = \(error) screen_inform("Error: ", plain_message(error)),
    interrupt = \(condition) console_say("Stopped.")
  )
}

console_do <- function(input, env) {
  # A request may begin with a path.
  if (!grepl("^/[[:alpha:]]*( [^\n]*)?$", input)) {
    return(session_turn(prompt_text(list(input)), env, settings_read(NULL), NULL))
  }
  name <- sub("^/([[:alpha:]]*).*", "\\1", input)
  argument <- trimws(sub("^/[[:alpha:]]*", "", input))
  command <- console_commands[[name]]
  if (is.null(command)) {
    console_say(sprintf("There is no command /%s. /help lists them.", name))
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
    "For several lines, end a line with \\, or put them between two lines of \"\"\".",
    "Ctrl-C or Esc stops a turn."
  ))
}

console_print <- function(x) {
  local_options(width = screen_width() %||% getOption("width"))
  print(x)
}

console_say <- function(lines) {
  cat(paste0(text_fold(text_lines(paste(lines, collapse = "\n")), screen_width()), "\n"), sep = "")
}

console_commands <- list(
  undo = list(
    takes = "[n]",
    does = "Take back the last turn",
    run = \(n = "1") hal_undo(suppressWarnings(as.numeric(n)))
  ),
  redo = list(does = "Put it back again", run = \() hal_redo()),
  changes = list(does = "Show what it changed", run = \() console_print(hal_changes())),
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
