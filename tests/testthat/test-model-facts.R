# What the scripted model's 4 new, 4 cached, 2 newly cached and 5 written tokens cost.
scripted_cost <- function(id) {
  prices <- model_facts(id)$prices[[1]]
  sum(c(4, 4, 2, 5) * unlist(prices[c("input", "cached", "cache_write", "output")])) / 1e6
}

test_that("the table is whole, and a model is found by each of its names", {
  table <- facts_table()
  expect_equal(anyDuplicated(table$model), 0)
  expect_true(all(table$context >= 4000 & table$input > 0 & table$cached <= table$input))
  facts <- model_facts("anthropic/claude-sonnet-4-6")
  expect_equal(facts$context, 1e6)
  expect_equal(model_facts("anthropic/claude-sonnet-4-6-20990101"), facts)
  expect_equal(model_facts("openrouter/anthropic/claude-sonnet-4.6"), facts)
  expect_null(model_facts("anthropic/claude-next"))
})

for (id in c("anthropic/claude-sonnet-5", "openai/gpt-5.6")) {
  test_that(paste("each kind of token has its price in hal_usage():", id), {
    local_model(runs("1"))
    ask(model = id)
    expect_equal(hal_usage()$cost, 2 * scripted_cost(id))
  })
}

test_that("the footer has the dollars, at the higher prices for a long request", {
  long <- model_facts("gemini/gemini-2.5-pro")$prices[[2]]
  usage <- list(prompt_tokens = long$above + 1e5, completion_tokens = 1e4)
  model <- local_model(streams(c(chunk(content = "a", finish = "stop"), list(usage = usage))))
  local_vendors(model)
  cost <- (usage$prompt_tokens * long$input + usage$completion_tokens * long$output) / 1e6
  expect_match(
    notes_of(hal("Go", model = "gemini/gemini-2.5-pro")),
    sprintf("out, $%.2f]", cost),
    fixed = TRUE
  )
})

test_that("an unknown model, or a reply with no count, has no price", {
  local_model(says("A"), list(body = list(content = list(), stop_reason = "end_turn")))
  expect_no_match(notes_of(hal("Go")), "$", fixed = TRUE)
  ask(model = "anthropic/claude-sonnet-5")
  expect_equal(hal_usage()$cost, c(NA_real_, NA_real_))
})

test_that("max_cost stops a turn by the table's prices", {
  model <- local_model(!!!rep(list(runs("1")), 9))
  options(hal.max_cost = 2.5 * scripted_cost("anthropic/claude-sonnet-5"))
  expect_warning(ask(model = "anthropic/claude-sonnet-5"), "over `max_cost`")
  expect_length(model$requests(), 3)
})

test_that("a model on this machine is free, so max_cost has nothing to warn of", {
  local_vendors(local_model())
  options(hal.max_cost = 1)
  expect_no_warning(ask(model = "ollama/a"))
  expect_equal(hal_usage()$cost, 0)
})

test_that("a million-token model is not shortened where an unknown one is", {
  long <- says(strrep("Some words. ", 1000), repeats = 50)
  local_model(says("They talked.", on = "You summarise"), long)
  options(hal.stream = FALSE)
  chat <- hal_chat("anthropic/claude-sonnet-5", echo = "none")
  hush(chat$chat("Go"))
  expect_no_match(
    notes_of(
      for (turn in 1:2) {
        chat$chat("Go")
      }
    ),
    "outgrow"
  )
  chat$switch_model("anthropic/claude-next")
  expect_match(notes_of(chat$chat("Go")), "about to outgrow")
})
