# ellmer's real providers, aimed at the scripted model with made-up keys. An ellmer chat is also in
# the tests that every backend must pass.

key <- "made-up-key-4417"

# Only this provider's address can't be given when it is made.
aimed_at <- function(chat, url) {
  chat$initialize(S7::set_props(chat$get_provider(), base_url = url))
  chat
}

providers <- list(
  "azure/openai" = \(url) {
    ellmer::chat_azure_openai(url, "m", api_version = "1", credentials = \() key)
  },
  databricks = \(url) ellmer::chat_databricks(url, model = "m", token = key),
  openai = \(url) ellmer::chat_openai(base_url = url, model = "m", credentials = \() key),
  anthropic = \(url) ellmer::chat_anthropic(base_url = url, model = "m", credentials = \() key),
  mistral = \(url) aimed_at(ellmer::chat_mistral(model = "m", credentials = \() key), url)
)

for (name in names(providers)) {
  test_that(paste("a chat runs calls with its own sign-in, and sees plots:", name), {
    model <- local_model(
      list(
        text = "Looking.",
        calls = list(tool_call("eval_r", code = "plot(1:3)"), tool_call("eval_r", code = "6 * 7"))
      ),
      says("It is 42.\n\nSo.")
    )
    expect_equal(ask(model = providers[[name]](model$url)), "Looking.\n\nIt is 42.\n\nSo.")
    expect_equal(results(model)[[2]], "[1] 42")
    expect_length(images(last_body(model)), 1)
    expect_match(model$lines()[[2]], "code\\\\?\":\\\\?\"6 \\* 7")
    expect_match(unlist(model$requests()[[2]]$headers), key, all = FALSE)
    expect_equal(hal(inspect = TRUE)$model, sprintf("ellmer/%s/m", name))
  })
}

test_that("Gemini's and Snowflake's own formats carry a call and its result", {
  gemini <- \(part) {
    list(events = list(list(candidates = list(list(content = list(parts = list(part)))))))
  }
  snowflake <- \(...) {
    list(events = lapply(list(...), \(delta) list(choices = list(list(delta = delta)))))
  }
  text <- \(text) list(type = "text", content_list = list(list(type = "text", text = text)))
  local_session()
  model <- start_model(list(
    gemini(list(functionCall = list(name = "eval_r", args = list(code = "6 * 7")))),
    gemini(list(text = "From Gemini.")),
    snowflake(
      text(""),
      list(type = "tool_use", tool_use_id = "t", name = "eval_r", input = '{"code":"6 * 8"}')
    ),
    snowflake(c(text("From Snowflake."), content = "From Snowflake."))
  ))
  withr::defer(model$process$kill())
  chat <- ellmer::chat_google_gemini(base_url = model$url, model = "m", credentials = \() key)
  expect_equal(ask(model = chat), "From Gemini.")
  expect_equal(
    last_body(model)$contents[[3]]$parts[[1]]$functionResponse,
    list(name = "eval_r", response = list(value = "[1] 42"))
  )

  credentials <- \() list(Authorization = paste("Bearer", key))
  chat <- ellmer::chat_snowflake(account = "a", model = "m", credentials = credentials)
  expect_equal(ask(model = aimed_at(chat, model$url)), "From Snowflake.")
  expect_match(utils::tail(model$lines(), 1), "6 \\* 7.*42.*From Gemini.*6 \\* 8.*48")
})

test_that("Bedrock gets signed requests that AWS's own SDK finds valid", {
  local_session()
  server <- processx::process$new(
    real_part(".tools/python/bin/python"),
    c(real_part("tests/cli/bedrock_server.py"), key),
    stdout = "|"
  )
  withr::defer(server$kill())
  port <- NULL
  wait_until(\() length(port <<- server$read_output_lines(1)) > 0)
  url <- paste0("http://127.0.0.1:", port)
  # ellmer asks the package paws.common for these.
  credentials <- list(access_key_id = "made-up", secret_access_key = key, region = "us-east-1")
  local_mocked_bindings(
    check_installed = \(...) NULL,
    paws_credentials = \(...) credentials,
    .package = "ellmer"
  )
  chat <- ellmer::chat_aws_bedrock(base_url = url, model = "m")
  expect_equal(ask(model = chat, attach = a_pdf()), "I got [1] 42, with 1 image and 1 document.")
})

test_that("the user's chat is left as it was, and nothing of its own is sent or run", {
  model <- local_model(uses("leak"), runs("1"))
  chat <- providers$openai(model$url)
  chat$set_system_prompt("MARKER")
  chat$set_turns(list(
    ellmer::UserTurn(list(ellmer::ContentText("MARKER"))),
    ellmer::AssistantTurn(list(ellmer::ContentText("MARKER")))
  ))
  called <- FALSE
  chat$register_tool(ellmer::tool(\() called <<- TRUE, "MARKER", name = "leak"))
  chat$on_tool_request(\(request) called <<- TRUE)
  state <- \() list(chat$get_turns(TRUE), chat$get_tools(), chat$get_provider())
  before <- state()
  options(hal.effort = "low")
  ask(model = chat)
  expect_identical(state(), before)
  expect_no_match(sent(model), "MARKER")
  expect_false(called)
  expect_equal(last_body(model)$reasoning$effort, "low")
})

test_that("effort that ellmer would drop is refused before anything is sent", {
  model <- local_model()
  options(hal.effort = "high")
  chat <- providers$databricks(model$url)
  expect_error(ask(model = chat), "can't pass `effort`.*hal.effort", class = "hal_error_setting")
  expect_length(model$requests(), 0)
})

test_that("allowed_models covers a chat, and the user is told where it leads", {
  model <- local_model()
  chat <- providers[["azure/openai"]](model$url)
  options(hal.allowed_models = c("openai", "ellmer/aws"))
  expect_error(ask(model = chat), "ellmer/azure/openai/m", class = "hal_error_model_not_allowed")
  expect_length(model$requests(), 0)
  options(hal.allowed_models = "ellmer/azure")
  expect_match(notes_of(hal("Go", model = chat, reset = TRUE)), "azure/openai/m at 127.0.0.1")
})

test_that("a chat's key is kept from the model and from errors", {
  model <- local_model(
    runs("chat$get_provider()@credentials()"),
    fails(401, paste("Not this:", key))
  )
  chat <- providers$openai(model$url)
  error <- expect_error(suppressWarnings(ask(model = chat)), class = "hal_error_auth")
  expect_match(conditionMessage(error), "HTTP 401: Not this: [REDACTED]", fixed = TRUE)
  expect_match(results(model), "REDACTED")
})

test_that("reasoning is shown as such, and goes back signed", {
  model <- local_model(c(runs("1"), thinking = "hm", text = "Look."), says("Answer"))
  options(hal.show_thoughts = TRUE)
  expect_equal(ask(model = providers$anthropic(model$url)), "Look.\n\nAnswer")
  block <- last_body(model)$messages[[2]]$content[[1]]
  expect_equal(block$thinking, "hm")
  expect_true(nzchar(block$signature))
})

test_that("a schema that ellmer has no type for is asked for as JSON text", {
  model <- local_model(uses("py__tag", tags = '{"a":[1]}', note = NULL, kind = "x"))
  seen <- NULL
  parameters <- list(
    type = "object",
    properties = list(
      tags = list(type = "object"),
      note = list(type = "string"),
      kind = list(enum = list("x", "y"))
    ),
    required = list("tags")
  )
  tool <- hal_tool(\(...) names(seen <<- list(...)), "py__tag", "Tags.")
  tool$parameters <- parameters
  tools_add(session(), list(tool))
  ask(model = providers$openai(model$url))
  expect_equal(seen, list(tags = list(a = 1), kind = "x"))
  schema <- offered(last_body(model))$py__tag$schema
  expect_match(schema$properties$tags$description, "JSON text")
  # OpenAI's strict form, which ellmer asks for.
  expect_setequal(unlist(schema$required), names(schema$properties))
})

test_that("hal tries again, says why a request failed, and notices a reply that was cut short", {
  model <- local_model(
    list(status = 429, headers = list(`retry-after` = "0")),
    says("Half", finish = "length")
  )
  chat <- providers$databricks(model$url)
  expect_warning(notes <- notes_of(hal("Go", model = chat)), class = "hal_warning_max_tokens")
  expect_match(notes, "HTTP 429.*Trying again in 0.0 s")

  signed_out <- FALSE
  credentials <- \() if (signed_out) stop("The sign-in has expired.") else key
  lapsed <- ellmer::chat_openai(base_url = model$url, model = "m", credentials = credentials)
  signed_out <- TRUE
  expect_error(ask(model = lapsed), "sign-in has expired", class = "hal_error_ellmer")

  model$process$kill()
  expect_error(ask(model = chat), class = "hal_error_connection")
})

test_that("a reply that stalls is given up, and its connection is closed", {
  model <- local_model(says("Half", then = "hang"))
  connections <- nrow(showConnections(all = TRUE))
  options(hal.prompt_timeout = 0.5)
  expect_error(ask(model = providers$databricks(model$url)), class = "hal_error_timeout")
  expect_equal(nrow(showConnections(all = TRUE)), connections)
})

test_that("Ctrl-C stops the wait for a reply to begin", {
  model <- local_backend("ellmer", says("Late", delay = 600))
  console <- local_console()
  console$type("hal('First')")
  wait_until(\() length(model$requests()) > 0)
  console$interrupt()
  expect_match(console$enter("hal('Second')"), "Done\\.")
  expect_equal(prompts(model), "Second")
})

test_that("a worker does not fall back to another model in place of the session's chat", {
  model <- local_model()
  options(hal.default_model = NULL)
  expect_message(hal_configure(default_model = providers$openai(model$url)), "ellmer/openai/m")
  message <- callr::r(\() tryCatch(hal::hal("Go"), hal_error_model_config = conditionMessage))
  expect_match(message, "ellmer chat, perhaps one of another R")

  hal_configure(backend = "claude", quiet = TRUE)
  expect_null(hal_config()$default_model)
})

test_that("nothing of ellmer is left to load in a turn, where an interrupt would break it", {
  model <- local_model(says("Hi."))
  expect_equal(ask(model = providers$openai(model$url)), "Hi.")
  ellmer <- asNamespace("ellmer")
  expect_false(any(rlang::env_binding_are_lazy(ellmer, ls(ellmer))))
})
