# What hal is compared with. Where a peer can take a reply whole it is sent it whole, which is its
# best case; hal always streams.

# ellmer makes new functions for each request, so R's compiler only slows it.
without_jit <- function(expr) {
  old <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(old))
  expr
}

# A scripted reply that is not streamed.
whole <- function(text = NULL, code = NULL, ...) {
  arguments <- jsonlite::toJSON(list(code = code), auto_unbox = TRUE)
  call <- list(
    id = "call_1",
    type = "function",
    `function` = list(name = "eval_r", arguments = unclass(arguments))
  )
  message <- c(
    list(role = "assistant", content = text),
    if (!is.null(code)) list(tool_calls = list(call))
  )
  choice <- list(
    index = 0,
    message = message,
    finish_reason = if (is.null(code)) "stop" else "tool_calls"
  )
  list(
    body = list(choices = list(choice), usage = list(prompt_tokens = 10, completion_tokens = 5)),
    ...
  )
}

run_r <- function(code) {
  paste(capture.output(eval(parse(text = code), globalenv())), collapse = "\n")
}

ellmer_chat <- function(model, tools = TRUE) {
  chat <- ellmer::chat_openai_compatible(
    model$url,
    credentials = \() "made-up",
    model = "scripted",
    echo = "none"
  )
  if (tools) {
    chat$register_tool(ellmer::tool(
      run_r,
      "Run R code",
      arguments = list(code = ellmer::type_string()),
      name = "eval_r"
    ))
  }
  chat
}

json_handle <- function() {
  curl::handle_setheaders(
    curl::new_handle(noproxy = "*"),
    `Content-Type` = "application/json",
    Expect = ""
  )
}

# The leanest R agent: one tool and a kept-alive connection, with no checks and no display.
bare_loop <- function(model, handle) {
  parameters <- list(type = "object", properties = list(code = list(type = "string")))
  tools <- list(list(
    type = "function",
    `function` = list(name = "eval_r", parameters = parameters)
  ))
  messages <- list(list(role = "user", content = "Go"))
  repeat {
    body <- list(model = "scripted", tools = tools, messages = messages)
    curl::handle_setopt(
      handle,
      postfields = charToRaw(jsonlite::toJSON(body, auto_unbox = TRUE, null = "null"))
    )
    response <- curl::curl_fetch_memory(paste0(model$url, "/chat/completions"), handle)
    reply <- jsonlite::parse_json(rawToChar(response$content))$choices[[1]]$message
    messages <- c(messages, list(reply))
    if (is.null(reply$tool_calls)) {
      return(reply$content)
    }
    for (call in reply$tool_calls) {
      result <- run_r(jsonlite::parse_json(call[["function"]]$arguments)$code)
      messages <- c(messages, list(list(role = "tool", tool_call_id = call$id, content = result)))
    }
  }
}

# The bytes of each request that the model has had.
request_bodies <- function(model) {
  lapply(sub("^.*?,\"body\":(.*)\\}$", "\\1", model$lines(), perl = TRUE), charToRaw)
}

# The floor: these very requests, and a plain eval() after each but the last.
replay <- function(model, handle, bodies, code = NULL) {
  for (i in seq_along(bodies)) {
    curl::handle_setopt(handle, postfields = bodies[[i]])
    curl::curl_fetch_memory(paste0(model$url, "/chat/completions"), handle)
    if (i < length(bodies)) eval(parse(text = code), globalenv())
  }
}
