too_long <- function(bytes) fails(400, "context_length_exceeded", over_bytes = bytes)
summarises <- function(text = "They talked.") says(text, on = "You summarise a conversation")
sizes <- function(model) vapply(model$requests(), `[[`, 0, "bytes")

for (wire in wires) {
  test_that(
    paste("500 turns in a small context never fail, and keep the first instruction:", wire),
    {
      script <- rep(list(runs("cat(strrep('x', 900))"), says(strrep("Noted. ", 30))), 500)
      model <- local_model(too_long(16000), summarises(), !!!script, wire = wire)
      hal_configure(tools = "eval_r", quiet = TRUE)
      replies <- vapply(
        c("Always use metric units.", sprintf("Step %d", 2:500)),
        \(prompt) ask(prompt),
        ""
      )
      expect_true(all(startsWith(replies, "Noted.")))
      expect_equal(prompts(model)[[1]], "Always use metric units.")
      expect_equal(utils::tail(prompts(model), 1), "Step 500")
      expect_match(texts(model, "assistant")[[1]], "They talked")
      # It learns the size from the first refusal.
      expect_lte(sum(sizes(model) > 16000), 2)
      expect_equal(hal(inspect = TRUE)$turns, 1000)
    }
  )
}

test_that("with context_tokens it shortens before any refusal, old output first", {
  model <- local_model(summarises(), !!!rep(list(runs("cat(strrep('x', 3000))"), says("Seen.")), 3))
  hal_configure(context_tokens = 2500, quiet = TRUE)
  ask()
  ask()
  expect_match(notes_of(hal("Go")), "about to outgrow.*output was dropped")
  expect_equal(nchar(results(model)) > 100, c(FALSE, FALSE, TRUE))
  expect_no_match(sent(model), "You summarise")
})

test_that("one long turn is summarised as it goes, and keeps its own prompt", {
  steps <- rep(list(c(runs("1"), text = strrep("Thinking. ", 60))), 30)
  model <- local_model(too_long(12000), summarises(), says("Hello."), !!!steps)
  ask("First")
  expect_match(ask("Second"), "Done.$")
  expect_equal(prompts(model), c("First", "Second"))
  expect_equal(hal_history(role = "assistant", format = "data.frame")$n_tool_calls, c(0, 30))
})

test_that("a prompt that could never fit costs none of the history", {
  model <- local_model(
    too_long(20000),
    summarises(),
    runs("cat(strrep('x', 900))"),
    says(strrep("Long. ", 200))
  )
  ask()
  expect_error(ask(strrep("word ", 10000)), class = "hal_error_context")
  ask()
  expect_gt(nchar(results(model)), 800)
  expect_no_match(sent(model), "You summarise")
})

test_that("a move to a much smaller model still gets a summary", {
  model <- local_model(
    c(too_long(9000), on = "\"small\""),
    summarises(),
    !!!rep(list(says(strrep("Long. ", 500))), 20)
  )
  for (turn in 1:20) {
    ask()
  }
  expect_equal(ask(model = "openai/small"), "Done.")
  expect_match(texts(model, "assistant")[[1]], "They talked")
})

for (backend in all_backends) {
  test_that(paste("hal_compact() summarises now:", backend), {
    model <- local_backend(backend, summarises(), says(strrep("Verbose. ", 300)))
    expect_match(notes_of(expect_false(hal_compact())), "short already")
    ask("Always use metric units.")
    expect_match(notes_of(expect_true(hal_compact())), "Shortened the conversation")
    expect_equal(ask("Next"), "Done.")
    last <- paste(unlist(last_body(model)), collapse = "\n")
    expect_match(last, "Always use metric units.*They talked.*Next")
    expect_no_match(last, "Verbose")
    expect_match(hal_history(format = "text")[[3]], "Verbose")
  })

  test_that(paste("a vendor's overflow error is mended:", backend), {
    refusal <- fails(400, "prompt is too long: 9 tokens > 8 maximum", on = "Verbose. \\nEnd")
    model <- local_backend(
      backend,
      summarises(),
      refusal,
      says(paste0(strrep("Verbose. ", 300), "\nEnd"))
    )
    ask("Always use metric units.")
    expect_equal(ask("Next"), "Done.")
    expect_match(paste(unlist(last_body(model)), collapse = "\n"), "Always use metric units")
  })
}

test_that("if the summary fails, the history is as it was", {
  model <- local_model(fails(401, "no", on = "You summarise"), says(strrep("Verbose. ", 300)))
  ask()
  expect_error(hush(hal_compact()), class = "hal_error_auth")
  ask()
  expect_match(texts(model, "assistant"), "Verbose")
})

test_that("a summary that was cut off, or is empty, never replaces the history", {
  for (summary in list(c(summarises("They tal"), finish = "length"), summarises(" "))) {
    model <- local_model(summary, says(strrep("Verbose. ", 300)))
    ask()
    expect_error(hush(hal_compact()), "did not finish", class = "hal_error_context")
    ask()
    expect_equal(texts(model, "assistant"), strrep("Verbose. ", 300))
  }
})

test_that("a summary is made from the outputs that were dropped, and has room for them", {
  output <- \(number) runs(sprintf("cat('slope', %d * 1.5, strrep('x', 3000))", number))
  steps <- lapply(1:3, \(number) list(output(number), says(strrep("Seen. ", 10))))
  model <- local_model(summarises(strrep("Found. ", 60)), !!!unlist(steps, recursive = FALSE))
  hal_configure(context_tokens = 2500, quiet = TRUE)
  lapply(1:3, \(turn) ask())
  expect_match(results(model)[[1]], "Output dropped")
  hush(hal_compact())
  expect_match(prompts(model), "slope 1.5.*slope 3.*slope 4.5")
  expect_gte(as.numeric(sub(".*under (\\d+) words.*", "\\1", texts(model, "system"))), 150)
  ask()
  expect_match(texts(model, "assistant"), strrep("Found. ", 60))
})

test_that("a conversation too long for one request is summarised in parts, with none left out", {
  replies <- lapply(1:6, \(number) says(paste0("Finding ", number, strrep(" Long.", 500))))
  model <- local_model(c(too_long(9000), on = "You summarise"), summarises(), !!!replies)
  lapply(replies, \(reply) ask())
  hush(hal_compact())
  accepted <- paste(
    utils::tail(model$lines(), -6)[utils::tail(sizes(model), -6) <= 9000],
    collapse = ""
  )
  expect_match(accepted, paste0("Finding ", 1:6, collapse = ".*"))
})
