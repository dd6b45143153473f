paths <- function(model) vapply(model$requests(), `[[`, "", "path")
item_types <- function(body) vapply(body$input, \(item) item$type %||% item$role, "")

test_that("OpenAI's own address gets only the Responses API, whatever the model", {
  withr::local_envvar(OPENAI_BASE_URL = NA, OPENAI_API_KEY = "made-up-key-9")
  endpoint <- route_for("openai/gpt-99")$endpoint
  expect_equal(endpoint$url, "https://api.openai.com/v1/responses")
  expect_null(endpoint$other_url)
})

test_that("nothing is stored, and reasoning and phase go back with each later step", {
  model <- local_model(c(runs("6 * 7"), thinking = "Multiply.", text = "Let me see."))
  expect_equal(ask(model = "openai/gpt-5.6"), "Let me see.\n\nDone.")
  body <- last_body(model)
  expect_equal(paths(model), rep("/v1/responses", 2))
  expect_false(body$store)
  expect_equal(body$include, list("reasoning.encrypted_content"))
  expect_equal(
    item_types(body),
    c("user", "reasoning", "message", "function_call", "function_call_output")
  )
  expect_equal(body$input[[2]]$encrypted_content, "sealed")
  expect_equal(body$input[[3]]$phase, "commentary")
  ask(model = "openai/gpt-6-sol")
  expect_false("reasoning" %in% item_types(last_body(model)))
})

test_that("encrypted reasoning is not mistaken for a secret", {
  withr::local_seed(1)
  letters <- sample(c(letters, LETTERS, 0:9, "-", "_"), 3000, TRUE)
  sealed <- paste0("gAAAAAB", paste(letters, collapse = ""), "==")
  id <- paste0("rs_", paste(sample(c(0:9, base::letters[1:6]), 50, TRUE), collapse = ""))
  output <- list(
    list(type = "reasoning", id = id, summary = list(), encrypted_content = sealed),
    list(type = "function_call", call_id = "a", name = "eval_r", arguments = '{"code":"1"}')
  )
  model <- local_model(list(body = list(status = "completed", output = output)))
  ask(model = "openai/gpt-5.6")
  expect_equal(last_body(model)$input[[2]]$encrypted_content, sealed)
})

test_that("a summary of the reasoning is asked for only if it would be seen", {
  model <- local_model(says("A"), says("B", thinking = "Weighing it."))
  ask(model = "openai/gpt-5.6")
  expect_null(last_body(model)$reasoning)
  options(hal.show_thoughts = TRUE)
  expect_match(paste(unlist(shown(hal("Go"))), collapse = ""), "Weighing it")
  expect_equal(last_body(model)$reasoning, list(summary = "auto"))
})

for (status in c(400, 404, 405)) {
  test_that(paste("a server with only chat completions is found out once:", status), {
    model <- local_model(fails(status, "No.", on_path = "/responses"), runs("1"))
    expect_equal(ask(model = "openai/gpt-5.6"), "Done.")
    ask()
    expect_equal(
      utils::tail(paths(model), 4),
      paste0("/v1/", c("responses", rep("chat/completions", 3)))
    )
  })
}

test_that("a server that refuses tools on chat completions gets Responses", {
  for (words in c("To use function tools, use /v1/responses.", "Operation not supported.")) {
    model <- local_model(fails(400, words, on_path = "/chat/completions"), runs("6 * 7"))
    hal_register_adapter(hal_adapter_openai("azure", "azure/", paste0(model$url, "/v1?v=1")))
    expect_equal(ask(model = "azure/our-deployment"), "Done.")
    expect_equal(results(model), "[1] 42")
    expect_equal(utils::tail(paths(model), 2), rep("/v1/responses?v=1", 2))
  }
})

test_that("a row waits out a rate limit that comes in the stream", {
  error <- list(code = "rate_limit_exceeded", message = "Slow down")
  limited <- list(events = list(list(type = "response.failed", response = list(error = error))))
  local_model(!!!rep(list(limited), 4), wire = "responses")
  expect_equal(hush(hal_map("a", "Say")), "Done.")
})

test_that("an adapter that names its API uses no other", {
  model <- local_model(fails(404, "No such path.", on = ""))
  hal_register_adapter(hal_adapter_openai("lab", "lab/", model$url, api = "responses"))
  expect_error(ask(model = "lab/m"), "No such path", class = "hal_error_http")
  expect_equal(paths(model), "/responses")
  expect_error(
    hal_adapter_openai("a", "a/", model$url, api = "x"),
    "`api`",
    class = "hal_error_argument"
  )
})

test_that("an unknown model is reported as the first address reported it", {
  local_model(fails(404, "No model gpt-5.6", on_path = "/responses"), fails(404, "Other", on = ""))
  expect_error(ask(model = "openai/gpt-5.6"), "No model gpt-5.6", class = "hal_error_http")
})
