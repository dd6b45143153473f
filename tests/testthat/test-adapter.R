test_that("the newest adapter for an id gets it, with its first key that is set", {
  model <- local_model()
  hal_register_adapter(hal_adapter_openai("old", "lab/", paste0(model$url, "/old")))
  hal_register_adapter(hal_adapter_openai(
    "lab",
    c("l/", "lab/"),
    paste0(model$url, "/v2/?v=1"),
    c("LAB_A", "LAB_B")
  ))
  expect_error(ask(model = "lab/m"), "LAB_A or LAB_B", class = "hal_error_model_config")
  withr::local_envvar(LAB_B = "made-up-3\n")
  ask(model = "lab/m")
  request <- model$requests()[[1]]
  expect_equal(
    c(request$path, request$body$model, request$headers$authorization),
    c("/v2/chat/completions?v=1", "m", "Bearer made-up-3")
  )
})

test_that("an adapter's headers can be replaced, and can't smuggle in another", {
  model <- local_model()
  adapter <- hal_adapter_openai("lab", "lab/", model$url)
  adapter$get_headers <- function(key) list(`x-team` = team)
  hal_register_adapter(adapter)
  team <- "blue"
  ask(model = "lab/m")
  expect_equal(model$requests()[[1]]$headers$`x-team`, "blue")
  team <- "blue\r\nx-admin: 1"
  expect_error(ask(), "x-team", class = "hal_error_setting")
})

test_that("no model is picked for the user, and an unknown prefix sends nothing", {
  model <- local_model()
  expect_error(ask(model = "opnai/x"), "prefix", class = "hal_error_model_config")
  expect_error(ask(model = "sonnet"), "not installed", class = "hal_error_model_config")
  expect_equal(hal(inspect = TRUE)$model, "openai/scripted")
  options(hal.default_model = NULL)
  expect_error(ask(), "You have a key for openai", class = "hal_error_model_config")
  expect_length(model$requests(), 0)
})

test_that("OLLAMA_HOST is read in each form that Ollama takes", {
  url <- function(host) withr::with_envvar(c(OLLAMA_HOST = host), ollama_url())
  for (host in list(
    NA,
    "127.0.0.1",
    ":11434",
    "0.0.0.0",
    "http://127.0.0.1:11434/",
    "127.0.0.1:11434/v1"
  )) {
    expect_equal(url(host), "http://127.0.0.1:11434/v1")
  }
  expect_equal(url("https://lab.test"), "https://lab.test/v1")
})

test_that("bad adapters are refused by argument", {
  local_session()
  expect_error(
    hal_adapter_openai("a", "a/", "lab.test"),
    "`base_url`",
    class = "hal_error_argument"
  )
  expect_error(
    hal_adapter_openai("a", character(), "http://lab.test"),
    "`prefixes`",
    class = "hal_error_argument"
  )
  expect_error(hal_adapter_openai("a", "a/"), "`base_url` is missing", class = "hal_error_argument")
  expect_error(hal_register_adapter(list(id = "a")), "`adapter`", class = "hal_error_argument")
})
