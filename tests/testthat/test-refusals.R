# None of these refusals says what is wrong, unless its test is about the wording.
vague <- function(...) fails(400, "Nope.", ...)
refused <- function(model, text) sum(grepl(text, model$lines(), fixed = TRUE))

for (refusal in list(vague(), fails(400, 'json: unknown field "stream_options"'))) {
  test_that(paste("a field that the server refuses is left out from then on:", refusal$body), {
    model <- local_model(c(refusal, on = "stream_options"), runs("1"))
    expect_equal(c(ask(), ask()), c("Done.", "Done."))
    expect_equal(refused(model, "stream_options"), 1)
  })
}

test_that("a setting that the model refuses is left out, and the user is told once", {
  model <- local_model(vague(on = "reasoning_effort"))
  hal_configure(effort = "high", quiet = TRUE)
  expect_match(notes_of(hal("Go")), "refused `effort`")
  expect_no_match(notes_of(hal("Go")), "refused")
  expect_true(last_body(model)$stream_options$include_usage)
})

test_that("another effort is sent after one was refused", {
  model <- local_model(vague(on = '"reasoning_effort":"low"'))
  for (effort in c("low", "high")) {
    hal_configure(effort = effort, quiet = TRUE)
    ask()
  }
  expect_equal(last_body(model)$reasoning_effort, "high")
})

test_that("several fields are left out, whether or not the refusals name them", {
  for (named in c(TRUE, FALSE)) {
    refusals <- lapply(c("stream_options", "reasoning_effort"), function(field) {
      fails(400, if (named) paste("Unknown:", field) else "Nope.", on = field)
    })
    local_model(!!!refusals)
    hal_configure(effort = "high", quiet = TRUE)
    expect_equal(ask(), "Done.")
  }
})

test_that("the rows of hal_map() share what one of them found out", {
  model <- local_model(vague(on = "stream_options"), echoes())
  expect_length(hush(hal_map(1:20, "Row {.x}", .concurrency = 1)), 20)
  expect_equal(refused(model, "stream_options"), 1)
})

test_that("Mistral gets ids of nine letters and digits, older ones included", {
  model <- local_model(
    fails(
      400,
      "Tool call id was toolu_0_0 but must be a-z, A-Z, 0-9",
      on = '"tool_call_id":"toolu_'
    ),
    runs("plot(1)"),
    says("Seen."),
    runs("2")
  )
  ask(model = "anthropic/scripted")
  expect_equal(ask(model = "openai/scripted"), "Done.")
  messages <- flat_messages(last_body(model))
  expect_match(unlist(lapply(messages, `[[`, "answers")), "^[[:alnum:]]{9}$")
  roles <- paste(vapply(messages, `[[`, "", "role"), collapse = " ")
  expect_no_match(roles, "tool user")
  expect_length(images(last_body(model)), 1)
})

test_that("a server that needs prompts and replies in turn gets them after an empty reply", {
  refusal <- fails(
    500,
    "Conversation roles must alternate",
    on = '"},{"role":"user","content":"Two'
  )
  strict <- says("In turn.", on = '"assistant","content":"OK."')
  model <- local_model(strict, refusal, says(""))
  ask("One")
  expect_equal(ask("Two"), "In turn.")
})

for (wire in c("anthropic", "responses")) {
  test_that(paste("reasoning that the vendor refuses is forgotten:", wire), {
    thinks <- c(runs("1"), thinking = "Hm.")
    model <- local_model(vague(on = "Hm."), thinks, thinks, thinks, wire = wire)
    expect_equal(ask(), "Done.")
    expect_equal(results(model), rep("[1] 1", 3))
    expect_equal(refused(model, "Hm."), 2)
  })
}

for (wire in wires) {
  test_that(paste("a full context is mended, whatever the vendor calls it:", wire), {
    script <- rep(list(runs("cat(strrep('x', 900))"), says(strrep("Noted. ", 200))), 12)
    summary <- says("They talked.", on = "You summarise")
    model <- local_model(vague(over_bytes = 9000), summary, !!!script, wire = wire)
    hal_configure(tools = "eval_r", quiet = TRUE)
    # The check that the prompt alone is accepted takes a reply of the script too.
    for (prompt in c("Always use metric units.", sprintf("Step %d", 2:10))) {
      expect_type(ask(prompt), "character")
    }
    expect_equal(prompts(model)[[1]], "Always use metric units.")
    expect_match(texts(model, "assistant")[[1]], "They talked")
  })
}

test_that("hal_compact() summarises in parts, whatever the vendor calls too long", {
  summary <- says("They talked.", on = "You summarise")
  local_model(vague(on = "You summarise", over_bytes = 5000), summary, says(strrep("Long. ", 2000)))
  ask()
  expect_true(hush(hal_compact()))
})

test_that("an output that the vendor's filter refuses is dropped", {
  model <- local_model(vague(on = "wordword"), runs("cat(strrep('word', 200))"))
  expect_match(notes_of(reply <- hal("Go")), "refused the conversation.*output was dropped")
  expect_equal(reply, "Done.")
})

test_that("a refusal that is not about the history costs none of it", {
  model <- local_model(vague(on = "Poison"), runs("cat(strrep('x', 900))"))
  ask()
  expect_error(ask("Poison"), "Nope", class = "hal_error_http")
  ask()
  expect_gt(nchar(results(model)), 800)
})

test_that("a history that can't be mended is named as the cause", {
  local_model(vague(on = "Unspeakable"), says("Unspeakable"))
  ask()
  expect_error(ask(), "prompt alone.*Nope.*hal_reset", class = "hal_error_http")
  expect_equal(ask(reset = TRUE), "Done.")
})

test_that("a request over a whole minute's tokens is shortened, and not waited for", {
  limit <- fails(429, "Request too large for gpt on tokens per min (TPM)", on = strrep("x", 900))
  local_model(limit, runs("cat(strrep('x', 900))"))
  expect_match(notes_of(hal("Go")), "output was dropped")
})

test_that("a server that calls images a fault of its own gets text", {
  local_model(fails(500, "image input is not supported", on = "image_url"), runs("plot(1)"))
  notes <- notes_of(hal("Go"))
  expect_match(notes, "does not take images")
  expect_no_match(notes, "Trying again")
})
