#' Records of a conversation
#'
#' These are lists with a class and a print method. Recognised secrets are taken out
#' of what a conversation keeps.
#'
#' * `hal_response`: `text`; `stop_reason`, one of `"end_turn"`, `"interrupted"`,
#'   `"max_tokens"`, `"max_steps"`, `"max_cost"`, `"refusal"` and `"error"`;
#'   `tool_calls`; `thoughts`; and `events`, which is empty, since hal keeps no raw
#'   traffic.
#' * `hal_turn`: `role` and `content`; the assistant's also have `tool_calls` and
#'   `thoughts`.
#' * `hal_tool_call`: `tool_call_id`, `tool`, `title`, `kind`, `status` (`"pending"`,
#'   `"completed"`, `"failed"` or `"denied"`), `input`, and once it has ended
#'   `output`.
#'
#' @name hal_records
#' @examples
#' hal_chat("ollama/qwen3")$get_turns(include_system_prompt = TRUE)
NULL

# The word for each effect in the Agent Client Protocol, which records and Copilot's requests use.
call_kinds <- c(read = "read", write = "edit", external = "execute")

# `call` is as a presenter gets it, or as a conversation keeps it.
tool_call_new <- function(call, title = call$title) {
  record <- list(
    tool_call_id = call$call,
    tool = call$tool,
    title = trimws(paste(call$tool, title)),
    kind = call_kinds[[call$effect]],
    status = call$status %||% "pending",
    input = as.list(call$input)
  )
  record$output <- call$output
  structure(record, class = "hal_tool_call")
}

agent_turns <- function(agent, system = NULL, last = FALSE) {
  turn <- function(...) list(structure(list(...), class = "hal_turn"))
  pairs <- lapply(conversation_records(agent$conversation, last), function(record) {
    c(
      turn(role = "user", content = record$prompt),
      turn(
        role = "assistant",
        content = record$text,
        tool_calls = lapply(record$calls, tool_call_new),
        thoughts = record$thoughts
      )
    )
  })
  as.list(c(
    if (is_text(system)) turn(role = "system", content = system),
    unlist(pairs, recursive = FALSE)
  ))
}

# A turn that was cancelled before any reply is in no record.
last_response <- function(agent) {
  outcome <- agent$outcome
  records <- conversation_records(agent$conversation, last = TRUE)
  cancelled <- identical(outcome$stop_reason, "interrupted")
  if (!length(records) && !cancelled) {
    return(NULL)
  }
  record <- if (!cancelled || outcome$answered) records[[length(records)]]
  response <- list(
    text = record$text %||% "",
    stop_reason = if (cancelled) "interrupted" else record$stop_reason,
    tool_calls = lapply(record$calls, tool_call_new),
    thoughts = as.character(record$thoughts),
    events = list()
  )
  structure(response, class = "hal_response")
}

print_lines <- function(x, lines) {
  cat(text_visible(paste0(lines, "\n", collapse = "", recycle0 = TRUE)))
  invisible(x)
}

#' @export
format.hal_tool_call <- function(x, ...) {
  icon <- c(pending = ">", completed = "v", failed = "x", denied = "!")[[x$status]]
  sprintf("%s [%s] %s", icon, x$kind, x$title)
}

#' @export
print.hal_tool_call <- function(x, ...) {
  print_lines(x, format(x))
}

#' @export
print.hal_turn <- function(x, ...) {
  print_lines(x, sprintf("[%s]", x$role))
  look <- console_look()
  for (call in x$tool_calls) {
    print_lines(x, format(call))
    code <- call$input[["code"]] %||% call$input[["command"]]
    if (is_text(code)) {
      block <- look_call(look, list(tool = call$tool, title = "", body = code, diff = FALSE))
      cat(sub("^[^\n]*\n", "", block$text))
    }
  }
  if (x$role == "assistant" && look$colours > 1) {
    writeLines(markdown_push(markdown_new(look), x$content, TRUE))
    return(invisible(x))
  }
  print_lines(x, x$content)
}

#' @export
print.hal_response <- function(x, ...) {
  print_lines(
    x,
    c(sprintf("<hal_response: %s>", x$stop_reason), vapply(x$tool_calls, format, ""), x$text)
  )
}

# Records as a data frame. `columns` has a missing value of each column's type.
records_table <- function(records, columns) {
  records <- as.list(records)
  list2DF(Map(
    \(name, missing) {
      vapply(records, \(record) as.vector(record[[name]] %||% missing, typeof(missing)), missing)
    },
    names(columns),
    columns
  ))
}
