for (wire in wires) {
  test_that(paste("characters that are split between writes arrive whole:", wire), {
    text <- "naïve 日本 🙂"
    model <- local_model(
      c(runs(sprintf("x <- '%s'", text)), piece_bytes = 1),
      says(text, piece_bytes = 1),
      wire = wire
    )
    expect_equal(ask(), text)
    expect_equal(x, text)
  })

  test_that(paste("a whole call runs whatever the finish reason:", wire), {
    model <- local_model(c(runs("1 + 1"), finish = "stop"), wire = wire)
    ask()
    expect_equal(results(model), "[1] 2")
  })

  test_that(paste("a reply that hits the token limit is returned with a warning:", wire), {
    local_model(says("The three causes are", finish = "length"), wire = wire)
    expect_warning(reply <- ask(), "token limit", class = "hal_warning_max_tokens")
    expect_equal(reply, "The three causes are")
  })

  test_that(paste("a call that the token limit cut off does not run:", wire), {
    cut <- list(calls = list(list(name = "eval_r", args = '{"code": "x <- 1')), finish = "length")
    model <- local_model(cut, wire = wire)
    expect_warning(ask(), class = "hal_warning_max_tokens")
    ask()
    expect_match(results(model), "token limit.*did not run")
  })

  test_that(paste("after an error in mid-stream the half reply is not the answer:", wire), {
    model <- local_model(says("Half", error = "busy"), says("Whole"), wire = wire)
    seen <- shown(reply <- hal("Go"))
    expect_equal(reply, "Whole")
    expect_match(seen$notes, "busy")
    ask()
    expect_no_match(sent(model), "Half")
  })

  test_that(paste("a stream that just stops is tried again:", wire), {
    local_model(says("Half", then = "close"), says("Whole"), wire = wire)
    expect_equal(ask(), "Whole")
  })

  test_that(paste("an empty reply ends the turn and is left out of the history:", wire), {
    model <- local_model(runs("1"), says(""), says(" \n"), wire = wire)
    expect_equal(ask("First"), "")
    ask("Second")
    ask("Third")
    expect_equal(prompts(model), c("First", "Second", "Third"))
    expect_length(texts(model, "assistant"), 1)
  })

  test_that(paste("a refusal by the vendor is a warning:", wire), {
    local_model(says("I", finish = "content_filter"), wire = wire)
    expect_warning(ask(), class = "hal_warning_refusal")
  })

  test_that(paste("tokens are summed over the turn, cached ones included:", wire), {
    local_model(runs("1"), wire = wire)
    expect_match(notes_of(hal("Go")), "20 tokens in (8 cached), 10 out", fixed = TRUE)
  })

  test_that(paste("each request starts with the one before it, on one connection:", wire), {
    model <- local_model(runs("1"), runs("2"), says("One"), runs("3"), wire = wire)
    ask()
    ask()
    raw <- sub("^.*?,\"body\":(.*)\\]\\}\\}$", "\\1", model$lines(), perl = TRUE)
    expect_length(raw, 5)
    expect_true(all(startsWith(raw[-1], raw[-5])))
    expect_length(unique(lapply(model$requests(), `[[`, "connection")), 1)
  })

  test_that(paste("the first request is at most 6,000 bytes:", wire), {
    model <- local_model(wire = wire)
    ask()
    expect_named(
      offered(last_body(model)),
      c(
        "eval_r",
        "view",
        "look",
        "grep",
        "glob",
        "r_help",
        "edit",
        "create",
        "bash",
        "job",
        "fetch",
        "skill"
      )
    )
    expect_lte(model$requests()[[1]]$bytes, 6000)
  })
}

whole_call <- function(name, arguments, ...) {
  chunk(tool_calls = list(list(..., `function` = c(list(name = name), arguments))))
}

test_that("calls with no index, the same index or no id stay apart", {
  pair <- function(first, second) {
    one <- function(code, extra) {
      rlang::inject(whole_call(
        "eval_r",
        list(arguments = sprintf('{"code":"%s"}', code)),
        !!!extra
      ))
    }
    streams(one("1 + 1", first), one("2 + 2", second), chunk(finish = "tool_calls"))
  }
  model <- local_model(
    pair(list(id = "a"), list(id = "b")),
    pair(list(), list()),
    pair(list(index = 0, id = "c"), list(index = 0, id = "d")),
    pair(list(index = 0), list(index = 0)),
    pair(list(index = 0, id = "a"), list(index = 1, id = "a"))
  )
  ask()
  expect_equal(results(model), rep(c("[1] 2", "[1] 4"), 5))
  expect_length(unique(unlist(lapply(flat_messages(last_body(model)), `[[`, "calls"))), 10)
})

test_that("arguments may be empty, null or absent", {
  forms <- list(list(arguments = ""), list(arguments = NULL), list(arguments = "null"), list())
  model <- local_model(!!!lapply(forms, \(form) streams(whole_call("ping", form, index = 0))))
  count <- 0
  hal_register_tool(name = "ping", function() {
    count <<- count + 1
    "pong"
  })
  ask()
  expect_equal(results(model), rep("pong", 4))
  expect_equal(count, 4)
})

test_that("bad arguments and unknown tools go back to the model", {
  model <- local_model(calls(
    list(name = "eval_r", args = "{oops"),
    list(name = "eval_r", args = "[1]"),
    tool_call("eval_r", cod = "1"),
    tool_call("no such tool")
  ))
  expect_equal(ask(), "Done.")
  expect_equal(
    substr(results(model), 1, 32),
    substr(
      c(
        "Error: The arguments are not valid",
        "Error: The arguments must be a JSON",
        "Error: There is no argument `cod`",
        "Error: There is no tool named \"no"
      ),
      1,
      32
    )
  )
})

test_that("reasoning is kept out of the reply, and goes back to its own model only", {
  model <- local_model(c(runs("1"), thinking = "check x first"))
  expect_no_match(paste(output_of(reply <- hal("Go")), collapse = ""), "check x")
  expect_equal(reply, "Done.")
  ask()
  expect_equal(last_body(model)$messages[[3]]$reasoning_content, "check x first")
  ask(model = "openai/other")
  expect_null(last_body(model)$messages[[3]]$reasoning_content)
})

test_that("Gemini's and OpenRouter's signatures go back as they came", {
  signature <- list(google = list(thought_signature = "sig-1"))
  detail <- function(...) {
    chunk(reasoning_details = list(list(type = "reasoning.text", index = 0, ...)))
  }
  model <- local_model(streams(
    detail(text = "a"),
    detail(text = "b", signature = "sig-2"),
    whole_call("eval_r", list(arguments = '{"code":"1"}'), extra_content = signature)
  ))
  ask()
  message <- last_body(model)$messages[[3]]
  expect_equal(message$tool_calls[[1]]$extra_content, signature)
  expect_equal(
    message$reasoning_details,
    list(list(type = "reasoning.text", index = 0, text = "ab", signature = "sig-2"))
  )
})

test_that("Anthropic's thinking goes back until what comes before it changes", {
  model <- local_model(c(runs("1"), thinking = "hm", text = "Let me look."), wire = "anthropic")
  ask()
  blocks <- last_body(model)$messages[[2]]$content
  expect_equal(blocks[[1]], list(type = "thinking", thinking = "hm", signature = "signed"))
  expect_equal(vapply(blocks, `[[`, "", "type"), c("thinking", "text", "tool_use"))
  hal_register_tool(function() 1, "one")
  ask()
  expect_equal(
    vapply(last_body(model)$messages[[2]]$content, `[[`, "", "type"),
    c("text", "tool_use")
  )
})

test_that("chunks with no choices are read for their usage", {
  usage <- list(choices = list(), usage = list(prompt_tokens = 7, completion_tokens = 3))
  local_model(streams(
    list(choices = list()),
    chunk(content = "a"),
    chunk(content = "b", finish = "stop"),
    usage
  ))
  expect_match(notes_of(reply <- hal("Go")), "7 tokens in, 3 out")
  expect_equal(reply, "ab")
})

test_that("a server that does not stream is understood", {
  local_model(
    list(
      body = list(choices = list(list(message = list(content = "one"), finish_reason = "stop")))
    ),
    list(body = list(content = list(list(type = "text", text = "two")), stop_reason = "end_turn"))
  )
  expect_equal(ask(), "one")
  expect_equal(ask(model = "anthropic/scripted"), "two")
})

test_that("the conversation goes on across vendors", {
  model <- local_model(runs("6 * 7"), says("It is 42."))
  ask()
  ask(model = "anthropic/scripted")
  expect_equal(results(model), "[1] 42")
  expect_equal(texts(model, "assistant"), c("", "It is 42."))
})

test_that("a NUL or a printf format in a reply or an error is only text", {
  local_model(
    streams('{"choices":[{"delta":{"content":"a\\u0000%s%n"}}]}'),
    list(status = 404, body = '{"error":"%s%s%s%n {1+1}\\u0000"}')
  )
  expect_equal(ask(), "a\ufffd%s%n")
  expect_error(ask(), "%s%s%s%n {1+1}", fixed = TRUE)
})
