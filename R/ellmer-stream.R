# Sends one request through a copy of an ellmer chat, and tells Rust what comes back. `News` in
# Rust's backend/api/ellmer.rs says what each item means.

# Answers the question `stream`. Its first asking has the request.
ellmer_answer <- function(turn, question) {
  turn_show(turn, "wait")
  # Rust tries again, and tells the user that it does.
  rlang::local_options(ellmer_max_tries = 1)
  # R would compile ellmer's generators anew for each request, which takes ten times as long as the
  # rest of the work.
  jit <- compiler::enableJIT(0)
  on.exit(compiler::enableJIT(jit), add = TRUE)
  if (!is.null(question$json)) {
    turn$streams[[question$stream]] <- stream_open(turn, json_parse(question$json, arrays = "list"))
  }
  stream <- turn$streams[[question$stream]]
  deadline <- Sys.time() + 0.05
  while (!stream$ended && Sys.time() < deadline && later::run_now(0.002, loop = stream$loop)) {}
  check_interrupt()
  if (stream$ended) {
    stream_close(stream)
    turn$streams[[question$stream]] <- NULL
  }
  on.exit(stream$news <- list(), add = TRUE)
  stream$news
}

stream_open <- function(turn, request) {
  stream <- new_environment(list(
    # A loop of its own, so that waiting for it runs none of the user's callbacks.
    loop = later::create_loop(parent = NULL),
    tools = request$tools,
    news = list(),
    ended = FALSE
  ))
  params <- request[intersect(names(request), ellmer_params)]
  refuse_unsupported <- function(warning) {
    name <- Find(\(name) grepl(name, conditionMessage(warning), fixed = TRUE), names(params))
    if (!is.null(name) && grepl("unsupported", conditionMessage(warning), fixed = TRUE)) {
      rlang::abort("unsupported", "hal_unsupported", name = sub("^reasoning_", "", name))
    }
  }
  tryCatch(
    withCallingHandlers(
      later::with_loop(stream$loop, {
        stream$chat <- ellmer_copy(turn, params, request$tools)
        stream$next_content <- ellmer_begin(stream$chat, request)
        stream_pull(stream)
      }),
      warning = refuse_unsupported
    ),
    error = \(error) stream_fail(stream, error)
  )
  stream
}

ellmer_params <- c("temperature", "top_p", "max_tokens", "reasoning_effort")

# A chat with the provider of the turn's, and with hal's parameters and tools.
ellmer_copy <- function(turn, params, tools) {
  chat <- turn$request$route$chat$clone()
  provider <- chat$get_provider()
  with_params <- function(x) {
    S7::set_props(x, params = utils::modifyList(as.list(property(x, "params")), params))
  }
  # From ellmer 0.5.0, the parameters belong to the model.
  if (length(params) && is.function(chat$get_model_object)) {
    chat$initialize(provider, model = with_params(chat$get_model_object()))
  } else if (length(params)) {
    chat$initialize(with_params(provider))
  }
  if (is.null(turn$ellmer_tools)) {
    ellmer_learn_key(provider)
  }
  if (!identical(turn$ellmer_tools$from, tools)) {
    turn$ellmer_tools <- list(from = tools, made = lapply(tools, as_ellmer_tool))
  }
  chat$set_tools(turn$ellmer_tools$made)
}

# The model's code can reach the chat and print its key, so the scanner must know that.
ellmer_learn_key <- function(provider) {
  credentials <- property(provider, "credentials")
  for (value in if (is.function(credentials)) Filter(is_text, as.list(credentials()))) {
    # A header such as "Bearer <token>", or the key alone. Snowflake adds one that names a kind.
    if (grepl("[a-z0-9]", value)) {
      secret_learn("the chat's key", sub(".* ", "", value))
    }
  }
}

# Returns the generator of the reply's contents. ellmer would add results of its own to calls that
# end the chat's turns, so those are set only once it has made the generator, which then reads them.
ellmer_begin <- function(chat, request) {
  turns <- as_ellmer_turns(request, chat$get_provider())
  chat$set_turns(list())
  chat$set_system_prompt(request$system)
  last <- property(turns[[length(turns)]], "contents")
  generator <- rlang::inject(chat$stream_async(
    !!!last,
    tool_mode = "sequential",
    stream = "content"
  ))
  chat$set_turns(turns[-length(turns)])
  generator
}

# Asks for the next content, and so on until the reply is whole. That is so at its first call, which
# ellmer is never let go on to run.
stream_pull <- function(stream) {
  taken <- promises::then(promises::promise_resolve(stream$next_content()), function(content) {
    if (coro::is_exhausted(content) || ellmer_kind(content) == "ContentToolRequest") {
      stream_finish(stream, stream$chat$last_turn())
    } else {
      stream_content(stream, content)
      stream_pull(stream)
    }
    NULL
  })
  promises::catch(taken, \(error) stream_fail(stream, error))
}

stream_tell <- function(stream, type, ...) {
  stream$news[[length(stream$news) + 1]] <- list(type = type, ...)
}

stream_text <- function(stream, type, text) {
  text <- paste(text, collapse = "")
  if (nzchar(text)) {
    stream_tell(stream, type, text = text)
  }
}

stream_content <- function(stream, content) {
  if (ellmer_kind(content) == "ContentThinking") {
    stream$has_thought <- TRUE
    stream_text(stream, "thought", property(content, "thinking"))
  } else if (ellmer_kind(content) == "ContentText") {
    # ellmer ends each reply with a line break of its own, so a lone one waits for what follows.
    text <- property(content, "text")
    waits <- identical(text, "\n")
    stream_text(stream, "text", c(stream$waiting, if (!waits) text))
    stream$waiting <- if (waits) text
  }
}

stream_finish <- function(stream, reply) {
  thoughts <- unlist(lapply(contents_of(reply, "ContentThinking"), property, "thinking"))
  # ellmer 0.4.0 streams reasoning as text.
  if (any(nzchar(thoughts)) && is.null(stream$has_thought)) {
    stream_tell(stream, "discard")
    stream_text(stream, "thought", thoughts)
    stream_text(stream, "text", unlist(lapply(contents_of(reply, "ContentText"), property, "text")))
  }
  rlang::inject(stream_tell(stream, "reply", !!!from_ellmer_reply(reply, stream$tools)))
  stream$ended <- TRUE
}

stream_fail <- function(stream, error) {
  message <- as_valid_text(plain_message(error))
  if (inherits(error, "hal_unsupported")) {
    stream_tell(stream, "unsupported", name = error$name)
  } else if (inherits(error, "httr2_http")) {
    headers <- unclass(error$resp$headers)
    stream_tell(
      stream,
      "refused",
      status = error$status,
      headers = as_object(headers[grepl("retry", names(headers), ignore.case = TRUE)]),
      message = sub("^HTTP [^\n]*\n\\S+ ", "", message)
    )
  } else if (inherits(error, "httr2_failure")) {
    stream_tell(stream, "unreachable", message = cause_of(error))
  } else {
    stream_tell(stream, "failed", message = message)
  }
  stream$ended <- TRUE
}

# Closes the connection, if the reply has not ended.
stream_close <- function(stream) {
  if (!is.null(stream$next_content)) {
    or_else(later::with_loop(stream$loop, stream$next_content(close = TRUE)), NULL)
  }
  later::destroy_loop(stream$loop)
}
