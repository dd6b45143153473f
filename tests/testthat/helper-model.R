# The scripted model (src/rust/scripted), which the tests and bench/ talk to.

wires <- c("openai", "responses", "anthropic")

says <- function(text, ...) list(text = text, ...)
tool_call <- function(.name, ...) {
  list(name = .name, args = rlang::set_names(list(...), rlang::names2(list(...))))
}
calls <- function(...) list(calls = list(...))
uses <- function(.name, ...) calls(tool_call(.name, ...))
runs <- function(code) uses("eval_r", code = code)
# Answers every request that no earlier rule takes with its last message.
echoes <- function(...) list(on = "", echo = TRUE, ...)
fails <- function(status, message, ...) {
  list(status = status, body = list(error = list(message = message)), ...)
}

# Starts the server. `$requests()` gives what it has been sent.
start_model <- function(replies, tls = FALSE) {
  program <- Sys.getenv("HAL_SCRIPTED_MODEL")
  if (!file.exists(program)) {
    stop("The scripted model is not built. Run the tests with tools/test.")
  }
  files <- list(script = tempfile(), log = tempfile(), authority = if (tls) tempfile())
  jsonlite::write_json(replies, files$script, auto_unbox = TRUE, null = "null", digits = NA)
  process <- processx::process$new(program, unlist(files), stdin = "|", stdout = "|")
  process$poll_io(10000)
  lines <- function() readLines(files$log, encoding = "UTF-8")
  list(
    url = paste0(if (tls) "https" else "http", "://127.0.0.1:", process$read_output_lines(1)),
    authority = files$authority,
    process = process,
    lines = lines,
    requests = function() lapply(lines(), jsonlite::parse_json)
  )
}

# A port that a scripted model has just given up.
free_port <- function() {
  model <- start_model(list(says("")))
  model$process$kill()
  sub(".*:", "", model$url)
}

# A new session and project, with a model that gives these replies and then "Done."
# Every request is checked for a history that a vendor would take.
local_model <- function(..., wire = "openai", tls = FALSE, .env = parent.frame()) {
  local_session(.env)
  model <- start_model(c(rlang::list2(...), list(says("Done."))), tls)
  withr::defer(model$process$kill(), .env)
  withr::defer(expect_equal(unlist(lapply(bodies(model), history_faults)), NULL), .env)
  withr::local_envvar(
    OPENAI_BASE_URL = paste0(model$url, "/v1"),
    OPENAI_API_KEY = "test-key-5583",
    ANTHROPIC_BASE_URL = model$url,
    ANTHROPIC_API_KEY = "test-key-5583",
    .local_envir = .env
  )
  if (wire == "responses") {
    hal_register_adapter(hal_adapter_openai(wire, "responses/", model$url, api = wire))
  }
  options(hal.default_model = paste0(wire, "/scripted"))
  model
}

# Makes the model stand in for the other vendors too.
local_vendors <- function(model, .env = parent.frame()) {
  withr::local_envvar(
    GEMINI_BASE_URL = model$url,
    GEMINI_API_KEY = "made-up-1",
    OPENROUTER_BASE_URL = model$url,
    OPENROUTER_API_KEY = "made-up-2",
    OLLAMA_HOST = sub("http://", "", model$url),
    .local_envir = .env
  )
}

bodies <- function(model) lapply(model$requests(), `[[`, "body")
last_body <- function(model) utils::tail(bodies(model), 1)[[1]]

# All that the model was sent, as one string.
sent <- function(model) {
  paste(vapply(bodies(model), \(body) paste(unlist(body), collapse = "\n"), ""), collapse = "\n")
}

# The items of a request in the Responses format, as the messages of a chat completion.
chat_messages <- function(body) {
  messages <- if (!is.null(body$instructions)) {
    list(list(role = "system", content = body$instructions))
  }
  for (item in body[["input"]]) {
    last <- length(messages)
    type <- if (is.list(item)) item$type %||% "message" else "text to embed"
    if (type == "function_call") {
      if (messages[[last]]$role != "assistant") {
        messages[[last <- last + 1]] <- list(role = "assistant")
      }
      messages[[last]]$tool_calls <- c(messages[[last]]$tool_calls, list(list(id = item$call_id)))
    } else if (type == "function_call_output") {
      result <- list(role = "tool", content = item$output, tool_call_id = item$call_id)
      messages[[last + 1]] <- result
    } else if (type == "message") {
      messages[[last + 1]] <- item
    }
  }
  messages
}

# The messages of a request in any format, as `role`, `text`, `calls` and `answers`.
flat_messages <- function(body) {
  text <- function(content) {
    paste(
      if (is.list(content)) {
        is_image <- \(part) {
          is.list(part$image_url) || identical(names(part), c("type", "image_url"))
        }
        unlist(lapply(content, \(part) part$text %||% if (is_image(part)) "(image)"))
      } else {
        content
      },
      collapse = ""
    )
  }
  flat <- lapply(body$messages %||% chat_messages(body), function(message) {
    blocks <- if (is.list(message$content)) message$content
    of_type <- function(type) Filter(\(block) block$type == type, blocks)
    if (length(of_type("tool_result"))) {
      return(lapply(of_type("tool_result"), \(block) {
        list(role = "tool", text = text(block$content), answers = block$tool_use_id)
      }))
    }
    ids <- unlist(lapply(c(message$tool_calls, of_type("tool_use")), `[[`, "id"))
    list(list(
      role = message$role,
      text = text(message$content),
      calls = ids,
      answers = message$tool_call_id
    ))
  })
  unlist(flat, recursive = FALSE)
}

history_faults <- function(body) {
  open <- character()
  faults <- NULL
  for (message in c(flat_messages(body), list(list(role = "user", text = "end")))) {
    if (message$role == "tool") {
      faults <- c(faults, if (!identical(message$answers, open[1])) "a result has no call")
      open <- open[-1]
    } else {
      faults <- c(faults, if (length(open)) "a call has no result")
      open <- message$calls
    }
    faults <- c(
      faults,
      if (!nzchar(trimws(message$text)) && !length(message$calls)) "a message is empty"
    )
  }
  faults
}

texts <- function(model, role) {
  messages <- Filter(\(message) message$role == role, flat_messages(last_body(model)))
  vapply(messages, `[[`, "", "text")
}

# The tool results and the prompts in the last request, the prompts without the line on the session.
results <- function(model) texts(model, "tool")
prompts <- function(model) sub("\n\n\\[Session: [^\n]*\\]", "", texts(model, "user"))

# The images in a request, as the bytes of each.
images <- function(body) {
  parts <- unlist(body$messages %||% body$input)
  data <- parts[grepl("(image_url|image_url\\.url|source\\.data|images\\d*)$", names(parts))]
  lapply(unname(sub("^data:image/png;base64,", "", data)), jsonlite::base64_dec)
}

offered <- function(body) {
  # Codex lists them in an item of the input, and in a namespace.
  listed <- unlist(lapply(c(list(body), body[["input"]]), `[[`, "tools"), recursive = FALSE)
  listed <- unlist(lapply(listed, \(tool) tool[["tools"]] %||% list(tool)), recursive = FALSE)
  tools <- lapply(listed, function(tool) {
    tool <- tool[["function"]] %||% tool
    list(
      name = tool$name %||% tool$type,
      description = tool$description,
      schema = tool$parameters %||% tool$input_schema
    )
  })
  rlang::set_names(tools, vapply(tools, `[[`, "", "name"))
}

# Events in OpenAI's format, for replies that only some servers send.
chunk <- function(..., finish = NULL) {
  list(
    choices = list(list(
      index = 0,
      delta = rlang::set_names(list(...), rlang::names2(list(...))),
      finish_reason = finish
    ))
  )
}
streams <- function(...) list(events = list(..., "[DONE]"))
