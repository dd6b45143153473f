test_that("hal_configure() reports and returns its changes", {
  local_session()
  expect_message(
    changes <- hal_configure(stream = FALSE, default_model = "ollama/a", max_steps = 3),
    "max_steps: 3"
  )
  expect_named(changes, c("streaming", "model", "max_steps"))
  expect_equal(getOption("hal.max_steps"), 3)
  expect_silent(hal_configure(stream = TRUE, quiet = TRUE))
  expect_equal(
    hal_config()[c("stream", "default_model")],
    list(stream = TRUE, default_model = "ollama/a")
  )
})

test_that("the defaults are the safe ones", {
  local_session()
  config <- hal_config()
  expect_equal(names(config), c(setdiff(names(formals(hal_configure)), "quiet"), "current_user"))
  expect_equal(
    config[c("permission_policy", "credential_action", "eval_timeout")],
    list(permission_policy = "guarded", credential_action = "redact", eval_timeout = 600)
  )
  expect_length(config$eval_denylist, 37)
  expect_equal(rlang::with_interactive(hal_config()$eval_timeout), 0)
})

test_that("one bad value changes nothing, and a bad option stops a turn", {
  model <- local_model()
  expect_error(
    hal_configure(stream = FALSE, max_steps = 0),
    "`max_steps`",
    class = "hal_error_argument"
  )
  expect_true(hal_config()$stream)
  for (name in names(setting_rules)) {
    expect_error(
      do.call(hal_configure, set_names(list(NA), name)),
      name,
      class = "hal_error_argument"
    )
  }
  options(hal.permission_policy = "auto_deny")
  expect_error(ask(), "hal.permission_policy", class = "hal_error_argument")
  expect_length(model$requests(), 0)
})

test_that("the model and its limits reach child processes, but do not stick to this one", {
  local_session()
  hal_configure(default_model = "ollama/a", allowed_models = c("ollama/*", "lab/*"), quiet = TRUE)
  child <- callr::r(\() hal::hal_config()[c("default_model", "allowed_models")])
  expect_equal(child, list(default_model = "ollama/a", allowed_models = c("ollama/*", "lab/*")))
  options(hal.default_model = NULL)
  expect_null(hal_config()$default_model)
  hal_configure(allowed_models = character(), quiet = TRUE)
  expect_equal(callr::r(\() hal::hal_config()$allowed_models), character())
})

test_that("choosing a backend clears a model that belongs to an adapter", {
  local_session()
  withr::local_envvar(HAL_MODEL = "openai/a")
  expect_message(hal_configure(backend = "claude"), "default_model: cleared")
  expect_null(hal_config()$default_model)
})
