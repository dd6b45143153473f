test_that("hal_history() filters the turns, in each format", {
  local_model(runs("1"), says("It is One."), says("Two"))
  expect_message(expect_equal(hal_history(format = "text"), character()), "no conversation")
  ask("First")
  suppressWarnings(ask(github_token))
  history <- hal_history(format = "data.frame")
  expect_equal(history$role, c("system", "user", "assistant", "user", "assistant"))
  expect_equal(history$n_tool_calls, c(0L, 0L, 1L, 0L, 0L))
  expect_equal(hal_history("user", format = "text"), c("[user] First", "[user] [REDACTED]"))
  expect_equal(hal_history("assistant", "one", "text"), "[assistant] It is One.")
  expect_equal(output_of(hal_history(n = 1)), c("[assistant]", "Two"))
  expect_error(hal_history(pattern = "("), "`pattern`", class = "hal_error_argument")
})

test_that("hal_usage() counts every verb, by model", {
  local_model(runs("1"), says("a"), says("b"), writes("1"), list(status = 404))
  expect_output(print(hal_usage()), "No turns")
  ask(model = "anthropic/scripted")
  hush(hal_ask("Why?"))
  hush(hal_do("Go"))
  expect_error(ask())
  hal_chat()$chat("Go")
  usage <- hal_usage(c(`openai/scripted` = "0.5x"))
  expect_equal(
    as.list(usage),
    list(
      model = c("openai/scripted", "anthropic/scripted"),
      turns = c(3L, 1L),
      tier = c("0.5x", NA),
      units = c(1.5, NA),
      input_tokens = c(30, 20),
      output_tokens = c(15, 10),
      cached_tokens = c(12, 8),
      cost = c(NA_real_, NA)
    ),
    ignore_attr = c("total_turns", "total_units")
  )
  expect_equal(
    attributes(usage)[c("total_turns", "total_units")],
    list(total_turns = 4L, total_units = 1.5)
  )
  hal_reset()
  expect_equal(nrow(hal_usage()), 0)
})

test_that("max_cost stops a turn at a sum, before the next calls run", {
  model <- local_model(runs("x <- 1"), runs("x <- 2"))
  adapter <- hal_adapter_openai("lab", "lab/", model$url)
  adapter$estimate_cost <- function(model, usage) usage$input_tokens / 100
  hal_register_adapter(adapter)
  options(hal.max_cost = 0.15)
  expect_warning(ask(model = "lab/m"), "stopped at \\$0.2000", class = "hal_warning_max_cost")
  expect_equal(c(x, hal_usage()$cost), c(1, 0.2))
  expect_no_warning(ask())
  expect_warning(ask(model = "openai/scripted"), "could not be applied")
})

test_that("a cost that the vendor or the CLI reports is kept", {
  local_model(streams(
    chunk(content = "a", finish = "stop"),
    list(usage = list(prompt_tokens = 1, cost = 0.5))
  ))
  ask()
  expect_equal(hal_usage()$cost, 0.5)

  local_backend("claude")
  ask()
  first <- hal_usage()$cost
  ask()
  expect_gt(first, 0)
  expect_equal(
    as.list(hal_usage()[c("model", "cost")]),
    list(model = "(default)", cost = 2 * first)
  )
})
