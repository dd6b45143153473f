breaks_after <- function(text) says(text, error = "Overloaded")
thinks <- "<think>\n```json\n41\n```\n</think>\n\n42"

for (backend in c("api", "claude", "copilot")) {
  test_that(paste("a stream that was tried again is not part of the reply:", backend), {
    local_backend(backend, breaks_after("The mean is 2"), says("The mean is 20.1."))
    pieces <- NULL
    chat <- hal_chat(on_text = \(text) pieces <<- c(pieces, text))
    expect_equal(hush(chat$chat("Go")), "The mean is 20.1.")
    expect_equal(paste(pieces, collapse = ""), "The mean is 20.1.")
  })
}

test_that("on_text is told when a new attempt says something else", {
  local_model(breaks_after("The mean is 2"), says("It is 20.1."), says("The mean is 3."))
  pieces <- NULL
  chat <- hal_chat(on_text = \(text) pieces <<- c(pieces, text))
  hush(c(chat$chat("Go"), chat$chat("Again")))
  expect_equal(
    paste(pieces, collapse = ""),
    paste0("The mean is 2", restart_mark, "It is 20.1.The mean is 3.")
  )
})

test_that("a chunk, its record and an unstreamed reply hold only the last attempt", {
  attempts <- list(breaks_after("The mean is 2"), says("It is 20.1."))
  local_model(!!!attempts, !!!attempts)
  page <- hush(knitr::knit(text = hal_chunk("Go", ", record = 'r.json'"), quiet = TRUE))
  options(hal.stream = FALSE)
  for (text in list(page, read_file("r.json"), paste(output_of(hal("Go")), collapse = ""))) {
    expect_match(text, "It is 20.1.")
    expect_no_match(text, "The mean")
  }
})

for (reply in c(thinks, sub("<think>", "", thinks))) {
  test_that(paste("reasoning is never the answer:", substr(reply, 1, 7)), {
    model <- local_model(says(reply, on = ""))
    expect_equal(hush(hal_extract("How many?", type = double())), 42)
    expect_equal(hush(hal_map("a", "How many?")), "42")
    expect_equal(hush(hal_do("Give a number")), 42)
    chat <- hal_chat()
    expect_equal(c(chat$chat("Go"), chat$chat("Go")), c("42", "42"))
    expect_match(chat$last_response()$thoughts, "41")
    expect_equal(texts(model, "assistant"), "42")
  })
}

test_that("a correction quotes the levels as they are", {
  model <- local_model(says('"strong"'), says('"strong argument"'))
  levels <- c("strong argument", "weak argument")
  expect_equal(hush(hal_extract("Rate it", type = factor(levels = levels))), factor(levels)[1])
  expect_match(prompts(model)[[2]], '"strong argument","weak argument"', fixed = TRUE)
})

test_that("calls that are checked side by side each run their own code", {
  model <- local_model(calls(tool_call("toupper", x = "'a'"), tool_call("nchar", x = "'abc'")))
  tools <- hal_register_package_tools("base", c("toupper", "nchar"))
  hal_register_tools(lapply(tools, c, effect = "read"))
  ask()
  expect_equal(results(model), c('[1] "A"', "[1] 3"))
})
