# What the vendor's SDK finds wrong with each of these requests, or "ok".
sdk_verdicts <- function(bodies, type) {
  input <- withr::local_tempfile(lines = sprintf('{"type":"%s","body":%s}', type, bodies))
  ran <- processx::run(
    real_part(".tools/python/bin/python"),
    real_part("tests/cli/sdk-types.py"),
    stdin = input
  )
  strsplit(ran$stdout, "\n")[[1]]
}

# The bodies as they were sent, since reading them into R would lose the form of empty values.
raw_bodies <- function(model) sub('^.*?,"body":(.*)\\}$', "\\1", model$lines(), perl = TRUE)

# A conversation with each kind of message that hal sends, and a last step that forbids calls.
every_kind <- function(id, ..., attach = c(a_png(), a_pdf()), thinking = "Hm.") {
  first <- calls(tool_call("eval_r", code = "plot(1)"), tool_call("eval_r", code = "stop('no')"))
  model <- local_model(
    ...,
    c(first, text = "Let me look.", thinking = thinking),
    .env = parent.frame()
  )
  local_vendors(model, parent.frame())
  hal_register_adapter(hal_adapter_openai("chat", "chat/", model$url, api = "chat"))
  hal_configure(effort = "low", show_thoughts = TRUE, quiet = TRUE)
  ask(model = id, attach = attach)
  settings <- settings_read()
  limits <- list(max_steps = 0, conclude = TRUE, sampling = list(max_tokens = 99))
  request <- request_new(prompt_job("More"), settings, route_for(id), limits = limits)
  hush(drive_or_stop(session(), request, silent_presenter))
  raw_bodies(model)
}

test_that("chat completions fit OpenAI's types", {
  # Reasoning in this format is an addition of other servers.
  bodies <- every_kind("chat/gpt-5.4", thinking = NULL)
  expect_equal(sdk_verdicts(bodies, "openai"), rep("ok", 3))
})

test_that("Responses requests fit OpenAI's types, and a wrong one would not", {
  bodies <- every_kind("openai/gpt-5.6")
  expect_match(bodies[[3]], "input_file.*encrypted_content.*function_call_output.*input_image")
  wrong <- c(sub('"call_id"', '"callid"', bodies[[2]]), sub('"low"', '"lowest"', bodies[[2]]))
  verdicts <- sdk_verdicts(c(bodies, wrong), "responses")
  expect_equal(verdicts == "ok", rep(c(TRUE, FALSE), c(3, 2)), info = verdicts)
})

test_that("Messages requests fit Anthropic's types", {
  bodies <- every_kind("anthropic/claude-opus-5-5")
  expect_match(bodies[[2]], "document.*signature.*tool_result")
  model <- local_model(wire = "anthropic")
  ask(model = "anthropic/claude-opus-5-5")
  types <- rep(c("anthropic", "anthropic-beta"), c(3, 1))
  expect_equal(sdk_verdicts(c(bodies, raw_bodies(model)), types), rep("ok", 4))
})

test_that("requests to OpenRouter fit its types", {
  bodies <- every_kind("openrouter/anthropic/claude-sonnet-5", thinking = NULL)
  expect_equal(sdk_verdicts(bodies, "openrouter"), rep("ok", 3))
})

test_that("after one refusal, requests to Mistral fit its types", {
  refusal <- fails(422, "Extra inputs are not permitted: stream_options", on = "stream_options")
  bodies <- every_kind("chat/mistral-large", refusal, attach = a_png(), thinking = NULL)
  expect_equal(sdk_verdicts(bodies, "mistral"), c("body.stream_options is unknown", rep("ok", 3)))
})
