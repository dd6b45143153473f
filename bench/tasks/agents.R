# The two harnesses. Each is made in the task's own R, for the model of `HAL_MODEL`, and gives `ask()`,
# which returns the reply to a prompt, and `usage()`: the tool calls and the tokens in and out so far.

agents <- list(
  hal = function(max_steps) {
    options(hal.undo_days = 0, hal.max_steps = max_steps)
    list(
      ask = \(prompt) eval(bquote(hal::hal(.(prompt))), globalenv()),
      usage = function() {
        usage <- hal::hal_usage(tiers = character())
        steps <- hal::hal_history(format = "data.frame")$n_tool_calls
        c(sum(steps), sum(usage$input_tokens), sum(usage$output_tokens))
      }
    )
  },

  # An ellmer chat with one tool, which gives what the console would print, within hal's limit.
  ellmer = function(max_steps) {
    eval_r <- function(code) {
      report <- function(condition) {
        cat(if (inherits(condition, "warning")) "Warning: ", conditionMessage(condition), sep = "")
        cat(if (!endsWith(conditionMessage(condition), "\n")) "\n")
        tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
      }
      printed <- utils::capture.output(invisible(tryCatch(
        withCallingHandlers(
          source(exprs = parse(text = code), print.eval = TRUE),
          warning = report,
          message = report
        ),
        error = \(error) cat("Error:", conditionMessage(error), "\n")
      )))
      text <- paste(printed, collapse = "\n")
      if (nchar(text) > 16000) {
        text <- paste0(substr(text, 1, 8000), "\n...\n", substring(text, nchar(text) - 8000))
      }
      cat("\n> ", code, "\n", substr(text, 1, 2000), "\n", sep = "")
      if (nzchar(text)) text else "(no output)"
    }
    # ellmer does not read the variables with which hal is pointed at a server.
    id <- Sys.getenv("HAL_MODEL")
    model <- sub("^[^/]*/", "", id)
    url <- switch(
      sub("/.*", "", id),
      ollama = sub(
        "^(http://)?",
        "http://",
        paste0(Sys.getenv("OLLAMA_HOST", "localhost:11434"), "/v1")
      ),
      openai = Sys.getenv("OPENAI_BASE_URL"),
      ""
    )
    chat <- if (nzchar(url)) {
      key <- if (startsWith(id, "openai/")) Sys.getenv("OPENAI_API_KEY") else "none"
      ellmer::chat_openai_compatible(url, credentials = \() key, model = model, echo = "output")
    } else {
      ellmer::chat(id, echo = "output")
    }
    chat$set_system_prompt(paste(
      "You are a coding agent in the user's live R session. Use eval_r to look at their objects",
      "and files and to do what they ask. Answer briefly."
    ))
    chat$register_tool(ellmer::tool(
      eval_r,
      "Run R code in the user's live session. Assignments stay. Returns what it printed.",
      arguments = list(code = ellmer::type_string()),
      name = "eval_r"
    ))
    replies <- \() Filter(\(turn) turn@role == "assistant", chat$get_turns())
    steps <- earlier <- 0
    chat$on_tool_request(\(request) steps <<- steps + 1)
    # As in hal, the limit is on the requests of one turn.
    chat$on_tool_result(function(result) {
      if (length(replies()) - earlier >= max_steps) invokeRestart("out_of_steps")
    })
    list(
      ask = function(prompt) {
        earlier <<- length(replies())
        withRestarts(as.character(chat$chat(prompt)), out_of_steps = \() "")
      },
      usage = function() {
        tokens <- chat$get_tokens()
        c(steps, sum(tokens$input, tokens$cached_input), sum(tokens$output))
      }
    )
  }
)
