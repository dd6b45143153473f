local_vendor <- function(id, ..., .env = parent.frame()) {
  model <- local_model(..., .env = .env)
  local_vendors(model, .env)
  options(hal.default_model = id)
  model
}

test_that("effort goes in each format's own field, and only if it is set", {
  model <- local_vendor("gemini/scripted")
  ask()
  expect_no_match(model$lines(), "effort|think\"")
  hal_configure(effort = "low", quiet = TRUE)
  for (id in c("gemini/a", "openai/gpt-5.6", "anthropic/b", "ollama/c")) {
    ask(model = id)
  }
  fields <- lapply(bodies(model)[-1], \(body) names(which(unlist(body) == "low")))
  expect_equal(
    unlist(fields),
    c("reasoning_effort", "reasoning.effort", "output_config.effort", "think")
  )
  expect_error(hal_configure(effort = "max"), "`effort`", class = "hal_error_argument")
})

test_that("Claude's notes between calls are asked for, and shown as its text", {
  model <- local_vendor("anthropic/claude-opus-5-5", c(runs("1"), thinking = "I'll count them."))
  expect_equal(ask(), "I'll count them.\n\nDone.")
  request <- model$requests()[[2]]
  expect_equal(request$body$thinking, list(type = "adaptive", display = "updates"))
  expect_match(request$headers$`anthropic-beta`, "thinking-display-updates")
  expect_equal(request$body$messages[[2]]$content[[1]]$signature, "signed")
})

test_that("Claude's thinking is asked for if it would be seen, and the model thinks", {
  model <- local_vendor(
    "anthropic/claude-sonnet-5",
    says("A"),
    says("B", thinking = "Weighing it.")
  )
  ask()
  expect_null(last_body(model)$thinking)
  thoughts <- NULL
  hal_chat(on_thought = \(text) thoughts <<- text)$chat("Go")
  expect_equal(thoughts, "Weighing it.")
  expect_equal(last_body(model)$thinking$display, "summarized")
  options(hal.show_thoughts = TRUE)
  ask(model = "anthropic/claude-haiku-4-5")
  expect_null(last_body(model)$thinking)
})

test_that("a temperature that Claude refuses is left out", {
  refusal <- fails(400, "`temperature` is deprecated for this model.", on = '"temperature"')
  model <- local_vendor("anthropic/claude-sonnet-5", refusal)
  settings <- settings_read()
  route <- route_for(settings$default_model)
  request <- request_new(
    prompt_job("Go"),
    settings,
    route,
    limits = list(sampling = list(temperature = 0))
  )
  notes <- notes_of(drive_or_stop(agent_new(), request, console_presenter(settings, "none")))
  expect_match(notes, "refused `temperature`")
  expect_length(model$requests(), 2)
})

test_that("Gemini's wait is read from the body", {
  details <- list(list(`@type` = "QuotaFailure"), list(retryDelay = "0.3s"))
  error <- list(error = list(code = 429, message = "Quota", details = details))
  local_vendor("gemini/a", list(status = 429, body = list(error)))
  expect_match(notes_of(hal("Go")), "Trying again in 0.3 s")
})

test_that("Gemini's refusal of a key is no readiness", {
  model <- local_vendor(
    "gemini/a",
    fails(400, "API key not valid. Please pass a valid API key.", on = "")
  )
  expect_error(ask(), "Check your API key", class = "hal_error_auth")
  expect_length(model$requests(), 1)
  expect_false(hush(hal_setup()))
})

test_that("a call that Gemini could not read is asked for again, and then named", {
  malformed <- list(finish = "function_call_filter: MALFORMED_FUNCTION_CALL")
  local_vendor("gemini/a", malformed, says("Fine."), !!!rep(list(malformed), 4))
  expect_equal(ask(), "Fine.")
  expect_error(ask(), "MALFORMED_FUNCTION_CALL", class = "hal_error_reply")
})

test_that("Gemini's thinking counts as output", {
  usage <- list(prompt_tokens = 7, completion_tokens = 3, total_tokens = 110)
  local_vendor("gemini/a", streams(c(chunk(content = "a", finish = "stop"), list(usage = usage))))
  expect_match(notes_of(hal("Go")), "7 tokens in, 103 out")
})

test_that("OpenRouter is asked to cache Claude, and no other model", {
  model <- local_vendor("openrouter/anthropic/claude-sonnet-4.6")
  ask()
  ask(model = "openrouter/qwen/qwen3")
  expect_equal(lapply(bodies(model), `[[`, "cache_control"), list(list(type = "ephemeral"), NULL))
})

test_that("OpenRouter's error has the vendor's own words", {
  raw <- '{"type":"error","error":{"message":"tools.0: bad name"}}'
  error <- list(message = "Provider returned error", metadata = list(raw = raw))
  local_vendor("openrouter/a/b", list(status = 400, body = list(error = error), on = ""))
  expect_error(ask(), "Provider returned error: tools.0: bad name", class = "hal_error_http")
})

test_that("through OpenRouter, Claude's reasoning is forgotten when old plots are dropped", {
  plots <- rep(list(c(runs("plot.new(); box()"), thinking = "Hm.")), 9)
  model <- local_vendor("openrouter/anthropic/claude-sonnet-5", !!!plots)
  ask()
  expect_equal(grepl("Hm.", model$lines(), fixed = TRUE), c(FALSE, rep(TRUE, 8), FALSE))
})

shows <- function(...) list(on_path = "/api/show", body = list(...))
limited_to <- function(tokens) list(general.architecture = "x", x.context_length = tokens)

test_that("Ollama is asked for a context, and forbidden to cut a request", {
  num_ctx <- function(show, setting = NULL) {
    model <- local_vendor("ollama/a", show)
    options(hal.context_tokens = setting)
    ask()
    expect_equal(last_body(model)[c("truncate", "shift")], list(truncate = FALSE, shift = FALSE))
    last_body(model)$options$num_ctx
  }
  expect_equal(num_ctx(shows(model_info = limited_to(131072))), 24576)
  expect_equal(num_ctx(shows(model_info = limited_to(8192))), 8192)
  expect_equal(num_ctx(shows(parameters = "stop  x\nnum_ctx     40000")), 40000)
  expect_equal(num_ctx(shows(model_info = limited_to(131072)), 64000), 64000)
})

test_that("a conversation with Ollama is shortened to the context that it has", {
  script <- rep(list(runs("cat(strrep('x', 3000))"), says("Seen.")), 3)
  local_vendor("ollama/a", shows(parameters = "num_ctx 2500"), !!!script)
  ask()
  ask()
  expect_match(notes_of(hal("Go")), "about to outgrow")
})

test_that("a prompt that is over Ollama's context names the setting", {
  local_vendor(
    "ollama/a",
    list(status = 400, body = list(error = "the input length exceeds the context length"))
  )
  expect_error(ask(), "24576 tokens. `context_tokens`", class = "hal_error_context")
})

test_that("a model that Ollama lacks is named, with how to get it", {
  local_vendor("ollama/a", fails(404, "not found", on_path = "/api/show"))
  expect_error(ask(), "ollama pull a", class = "hal_error_setting")
})

test_that("an Ollama that would cut a request is not used", {
  model <- local_vendor("ollama/a", list(on_path = "/api/version", body = list(version = "0.9.6")))
  expect_error(ask("Private words"), "Ollama 0.9.6 is too old", class = "hal_error_model_config")
  expect_no_match(model$lines(), "Private words")
})

test_that("a call that is written as text runs, and is not shown", {
  written <- 'Let me see.\n<tool_call>\n{"name": "eval_r", "arguments": {"code": "6 * 7"}}\n</tool_call>'
  model <- local_model(says(paste0("<think>Hm.</think>", written)), says("It is 42."))
  expect_no_match(paste(output_of(hal("Go")), collapse = ""), "tool_call")
  expect_equal(results(model), "[1] 42")
  expect_equal(texts(model, "assistant"), "Let me see.\n")
})

test_that("a written call is only text from a model that has no tools, or that makes real calls", {
  written <- '<tool_call>{"name": "eval_r", "arguments": {"code": "ran <- TRUE"}}</tool_call>'
  local_model(says(written, on = ""))
  expect_equal(hush(hal_map("a", "Say")), written)
  expect_equal(ask(model = "openai/gpt-5.6"), written)
  expect_false(exists("ran", inherits = FALSE))
})

test_that("a model is told when its server has swallowed a call, but not twice running", {
  swallowed <- list(events = list(list(message = list(content = ""), done = TRUE, eval_count = 25)))
  model <- local_vendor("ollama/a", swallowed, runs("6 * 7"), swallowed, swallowed)
  ask()
  expect_length(model$requests(), 4)
  expect_match(prompts(model)[-1], "did not reach me")
  expect_equal(results(model), "[1] 42")
})

test_that("an argument of the wrong JSON type is understood", {
  model <- local_model(uses("view", path = "a.txt", offset = "2", limit = "1"))
  writeLines(c("one", "two", "three"), "a.txt")
  ask()
  expect_match(results(model), "^2\ttwo\n")
})
