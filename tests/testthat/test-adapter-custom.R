# A made-up vendor's format, with nothing in common with OpenAI's.
local_custom <- function(..., .env = parent.frame()) {
  local_session(.env)
  model <- start_model(lapply(list(...), \(reply) {
    if (is.null(reply$status)) list(body = reply) else reply
  }))
  withr::defer(model$process$kill(), .env)
  withr::local_envvar(ODD_KEY = "odd-key-7731", .local_envir = .env)
  options(hal.default_model = "odd/one")
  adapter <- hal_adapter(
    "odd",
    can_handle = \(model) startsWith(model, "odd/"),
    get_url = \(model_id) paste0(model$url, "/", model_id),
    get_headers = \(key) list(`X-Key` = key),
    transform_request = \(request) list(wrapped = request),
    parse_response = \(body) {
      list(text = body$say, tool_calls = body$do, usage = list(input_tokens = 7, output_tokens = 3))
    },
    env_keys = "ODD_KEY"
  )
  hal_register_adapter(adapter)
  c(model, list(adapter = adapter))
}

test_that("an adapter with its own format serves hal(), tools included", {
  model <- local_custom(
    list(do = list(list(id = "a1", name = "eval_r", args = list(code = "6 * 7")))),
    fails(503, "busy", headers = list(`retry-after` = "0")),
    list(say = "It is 42.")
  )
  expect_warning(
    expect_equal(ask(paste("Go", github_token)), "It is 42."),
    class = "hal_warning_secret"
  )
  last <- model$requests()[[3]]
  request <- last$body$wrapped
  expect_equal(c(last$path, last$headers$`x-key`), c("/odd/one", "odd-key-7731"))
  expect_named(
    request,
    c("model", "system", "messages", "tools", "temperature", "top_p", "max_tokens", "effort")
  )
  expect_named(request$messages[[1]], c("role", "content"))
  expect_equal(request$messages[[1]]$role, "user")
  expect_match(request$messages[[1]]$content, "^Go \\[REDACTED\\]\n\n\\[Session: [^\n]*\\]$")
  expect_equal(
    request$messages[[2]]$tool_calls,
    list(list(id = "a1", name = "eval_r", args = list(code = "6 * 7")))
  )
  expect_equal(request$messages[[3]], list(role = "tool", content = "[1] 42", tool_call_id = "a1"))
  expect_equal(request$tools[[1]]$params$required, list("code"))
  expect_equal(
    hal_usage()[c("input_tokens", "cost")],
    data.frame(input_tokens = 14, cost = NA_real_),
    ignore_attr = TRUE
  )
  expect_identical(hush(hal_map(1:2, "{.x}")), rep("It is 42.", 2))
})

test_that("a model that can't call tools is offered none", {
  model <- local_custom(list(say = "Hi."))
  hal_register_adapter(utils::modifyList(model$adapter, list(supports_tools = FALSE)))
  ask()
  expect_length(last_body(model)$wrapped$tools, 0)
})

test_that("an adapter's own failure is a classed error, and the conversation goes on", {
  model <- local_custom(list(other = 1), list(say = "Hi."))
  expect_error(ask(), "neither one string", class = "hal_error_adapter")
  broken <- model$adapter
  broken$transform_request <- \(request) stop("no odd-key-7731 here")
  hal_register_adapter(broken)
  expect_error(ask(), "no [REDACTED] here", fixed = TRUE, class = "hal_error_adapter")
  hal_register_adapter(model$adapter)
  expect_equal(ask("Again"), "Hi.")
  expect_length(last_body(model)$wrapped$messages, 1)
  expect_error(
    hal_adapter("x", isTRUE),
    "`get_url` must be a function",
    class = "hal_error_argument"
  )
})

test_that("OpenAI's format can be wrapped, and then is not streamed", {
  message <- \(...) list(body = list(choices = list(list(message = list(...)))))
  call <- list(
    id = "c1",
    type = "function",
    `function` = list(name = "eval_r", arguments = "{\"code\":\"1\"}")
  )
  model <- local_model(message(tool_calls = list(call)), message(content = "Fine."))
  adapter <- hal_adapter_openai("lab", "lab/", model$url)
  usual <- adapter$transform_request
  adapter$transform_request <- \(request) c(usual(request), seed = 1)
  hal_register_adapter(adapter)
  expect_equal(ask(model = "lab/m"), "Fine.")
  expect_named(last_body(model), c("model", "messages", "tools", "seed"))
  expect_equal(last_body(model)$model, "m")
  expect_equal(results(model), "[1] 1")
})

test_that("embeddings pass egress, and come back in order", {
  data <- list(list(index = 1, embedding = c(3, 4)), list(index = 0, embedding = c(1, 0.5)))
  model <- local_model(list(on = "", body = list(data = data)))
  expect_warning(
    vectors <- adapter_embed("openai/e", c("a", github_token)),
    class = "hal_warning_secret"
  )
  expect_equal(vectors, rbind(c(1, 0.5), c(3, 4)))
  expect_equal(model$requests()[[1]]$path, "/v1/embeddings")
  expect_equal(last_body(model), list(model = "e", input = list("a", "[REDACTED]")))
  expect_error(adapter_embed("openai/e", "a"), "for each text", class = "hal_error_reply")
  expect_error(adapter_embed("anthropic/e", "a"), class = "hal_error_model_config")
  hal_configure(share_data = "schema", quiet = TRUE)
  expect_error(adapter_embed("openai/e", "a"), class = "hal_error_withheld")
})
