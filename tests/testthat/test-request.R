busy <- function(status, ...) list(status = status, headers = list(`retry-after-ms` = "1", ...))

test_that("a request has each vendor's path, key and model name", {
  model <- local_model()
  local_vendors(model)
  withr::local_envvar(GEMINI_API_KEY = NA, GOOGLE_API_KEY = "made-up-1")
  for (id in c("openai/a", "anthropic/b", "gemini/c", "openrouter/x/d", "ollama/e:8b")) {
    ask(model = id)
  }
  field <- function(get) vapply(model$requests(), \(request) get(request) %||% "", "")
  expect_equal(field(\(request) request$body$model), c("a", "b", "c", "x/d", "e:8b"))
  expect_equal(
    field(\(request) request$path),
    c("/v1/chat/completions", "/v1/messages", rep("/chat/completions", 2), "/api/chat")
  )
  expect_equal(
    field(\(request) request$headers$authorization),
    c("Bearer test-key-5583", "", "Bearer made-up-1", "Bearer made-up-2", "")
  )
  anthropic <- model$requests()[[2]]
  expect_equal(
    anthropic$headers[c("x-api-key", "anthropic-version")],
    list(`x-api-key` = "test-key-5583", `anthropic-version` = "2023-06-01")
  )
  expect_equal(anthropic$body$cache_control, list(type = "ephemeral"))
  expect_equal(anthropic$body$system[[1]]$cache_control, list(type = "ephemeral"))
})

test_that("passing failures are tried again, after the wait that the server asks for", {
  model <- local_model(
    busy(500),
    busy(529),
    list(status = 429, headers = list(`retry-after` = "1"))
  )
  expect_match(notes_of(reply <- hal("Go")), "HTTP 429.*Trying again in 1.0 s \\(3 of 3\\)")
  expect_equal(reply, "Done.")
  expect_gte(diff(vapply(model$requests(), `[[`, 0, "time"))[[3]], 1)
})

test_that("after the last attempt the error has its cause, and the next prompt works", {
  model <- local_model(!!!rep(list(busy(503)), 4))
  error <- expect_error(ask("First"), class = "hal_transport_error")
  expect_s3_class(error, "hal_error")
  expect_match(conditionMessage(error$parent), "HTTP 503: scripted failure")
  expect_equal(ask("Second"), "Done.")
  expect_equal(prompts(model), "Second")
})

test_that("lasting failures are not tried again", {
  model <- local_model(
    list(status = 401, body = list(error = list(message = "Incorrect API key: test-key-5583"))),
    list(status = 429, headers = list(`retry-after` = "3600")),
    list(status = 307, headers = list(location = "/elsewhere"))
  )
  expect_error(ask(), "Incorrect API key: [REDACTED]", fixed = TRUE, class = "hal_error_auth")
  expect_error(ask(), "3600", class = "hal_error_rate_limit")
  expect_error(ask(), "redirect", class = "hal_error_http")
  expect_length(model$requests(), 3)
})

test_that("an interactive session is told of a failure and gets NULL", {
  local_model(list(status = 400, on = ""))
  rlang::local_interactive()
  expect_match(notes_of(reply <- withVisible(hal("Go"))), "scripted failure")
  expect_equal(reply, list(value = NULL, visible = FALSE))
})

test_that("a server that is not there is named", {
  model <- local_model()
  model$process$kill()
  expect_error(ask(), "Can't reach http://127.0.0.1", class = "hal_error_connection")
})

test_that("silence ends a request, before or during the reply", {
  local_model(says("late", delay = 30), says("Half", then = "hang"))
  options(hal.prompt_timeout = 0.2)
  expect_error(ask(), "prompt_timeout", class = "hal_error_timeout")
  expect_error(ask(), class = "hal_error_timeout")
  options(hal.prompt_timeout = NULL)
  expect_equal(ask(), "Done.")
})

test_that("a slow reply and a slow tool are not silence", {
  local_model(runs("Sys.sleep(1.2)"), says("slow", piece_bytes = 30, pause = 0.1))
  options(hal.prompt_timeout = 1)
  expect_equal(ask(), "slow")
})

test_that("max_steps ends a runaway turn with a warning", {
  model <- local_model(!!!rep(list(runs("1")), 3))
  options(hal.max_steps = 3)
  expect_warning(ask(), "max_steps", class = "hal_warning_max_steps")
  expect_length(model$requests(), 3)
  expect_equal(ask(), "Done.")
})

test_that("a full context is shortened, and the same request is never sent twice", {
  full <- list(
    status = 400,
    body = list(error = list(code = "context_length_exceeded", message = "Too long"))
  )
  model <- local_model(runs("1:1000"), says("Ok"), full, says("Fits"), full)
  ask()
  expect_match(notes_of(reply <- hal("More")), "output was dropped")
  expect_equal(reply, "Fits")
  expect_match(results(model), "Output dropped")
  expect_error(ask(), "hal_reset", class = "hal_error_context")
  expect_equal(anyDuplicated(bodies(model)), 0)
})

test_that("a reply with too many calls is refused before any runs", {
  local_model(list(calls = rep(list(tool_call("eval_r", code = "ran <- TRUE")), 257)))
  expect_error(ask(), "256 tool calls", class = "hal_error_reply")
  expect_false(exists("ran", inherits = FALSE))
})

test_that("a proxy that is set after loading is used, but never for loopback", {
  model <- local_model()
  ask()
  proxy <- start_model(list(says("By proxy")))
  withr::defer(proxy$process$kill())
  withr::local_envvar(http_proxy = proxy$url, ALL_PROXY = proxy$url)
  withr::with_envvar(c(NO_PROXY = "127.0.0.1"), expect_equal(ask(), "Done."))
  expect_equal(ask(), "Done.")
  expect_length(proxy$requests(), 0)

  hal_register_adapter(hal_adapter_openai("far", "far/", "http://model.invalid/v1"))
  expect_equal(ask(model = "far/m"), "By proxy")
  expect_equal(proxy$requests()[[1]]$path, "http://model.invalid/v1/chat/completions")
})

test_that("a private authority is trusted once a variable names it, and others still are", {
  model <- local_model(tls = TRUE)
  expect_error(ask(), "certificate", class = "hal_error_certificate")
  withr::local_envvar(NODE_EXTRA_CA_CERTS = model$authority)
  expect_equal(ask(), "Done.")

  other <- start_model(list(says("Other")), tls = TRUE)
  withr::defer(other$process$kill())
  hal_register_adapter(hal_adapter_openai("other", "other/", other$url))
  withr::local_envvar(SSL_CERT_FILE = other$authority)
  expect_equal(c(ask(), ask(model = "other/m")), c("Done.", "Other"))
})
