test_that("hal() joins its text, and returns the reply invisibly", {
  model <- local_model()
  shown(reply <- withVisible(hal(c("a", "b"), "c")))
  expect_equal(reply, list(value = "Done.", visible = FALSE))
  expect_equal(prompts(model), "a b c")
})

test_that("bad arguments are refused by name, and nothing is sent", {
  model <- local_model()
  for (call in rlang::exprs(
    hal(),
    hal(" "),
    hal(1),
    hal("a", NA_character_),
    hal("a", model = 1),
    hal("a", use_env = NA),
    hal("a", reset = "y"),
    hal_reset("fast")
  )) {
    expect_error(eval(call), class = "hal_error_argument")
  }
  expect_error(ask(strrep("a", 2^25 + 1)), "32 MiB", class = "hal_error_limit")
  expect_length(model$requests(), 0)
})

test_that("the session keeps its history and model until it is reset", {
  model <- local_model()
  expect_equal(
    hal(inspect = TRUE),
    list(active = FALSE, model = "openai/scripted", turns = 0L, tools = character())
  )
  ask("One", model = "openai/other")
  ask("Two")
  expect_equal(prompts(model), c("One", "Two"))
  expect_equal(hal(inspect = TRUE)[1:3], list(active = TRUE, model = "openai/other", turns = 4L))
  ask("Three", reset = TRUE)
  expect_equal(prompts(model), "Three")
  expect_equal(last_body(model)$model, "scripted")
})

test_that("a new default model takes over from hal(model = )", {
  model <- local_model()
  ask(model = "openai/other")
  hal_configure(default_model = "openai/scripted", quiet = TRUE)
  ask()
  expect_equal(last_body(model)$model, "scripted")
})

test_that("the system prompt can be replaced", {
  model <- local_model()
  withr::local_envvar(USER = "analyst")
  hal_configure(system_prompt = "Help {user}.", quiet = TRUE)
  ask()
  expect_equal(texts(model, "system"), "Help analyst.")
})

test_that("a turn that goes well loads neither rlang nor cli, which would double its time", {
  local_model(runs("fit <- lm(mpg ~ wt, df); df$fitted <- fitted(fit); plot(df$wt); coef(fit)"))
  loaded <- in_shell('exec "$@"', {
    df <- mtcars
    stopifnot(hal("Fit a line to df") == "Done.", exists("fit"))
    loadedNamespaces()
  })
  expect_contains(loaded, "hal")
  expect_equal(intersect(loaded, c("rlang", "cli", "R6")), character())
})
