test_that("chats keep apart from each other and from the session", {
  model <- local_model()
  first <- hal_chat(system_prompt = "Be brief.")
  second <- HalChat$new("anthropic/scripted")
  first$chat("One")
  ask("Session")
  second$chat("Two")
  expect_null(last_body(model)$system)
  expect_equal(expect_visible(first$chat("Three")), "Done.")
  expect_equal(c(texts(model, "system"), prompts(model)), c("Be brief.", "One", "Three"))
})

test_that("a chat has its own tools and hal's, in the calling frame", {
  model <- local_model(calls(tool_call("twice", x = 2), tool_call("eval_r", code = "made <- 1")))
  chat <- hal_chat()
  expect_identical(chat$register_tool(hal_tool(\(x = 1) 2 * x, "twice")), chat)
  hush(chat$chat("Go"))
  expect_equal(results(model)[[1]], "4")
  expect_equal(made, 1)
  expect_output(print(chat), "twice")
})

test_that("echo says what is shown", {
  local_model(!!!rep(list(runs("1"), says("Hi")), 3))
  output <- lapply(c("none", "output", "all"), \(echo) output_of(hal_chat(echo = echo)$chat("Go")))
  expect_equal(output, list(character(), "Hi", c("* eval_r", "  | 1", "  = [1] 1", "Hi")))
})

test_that("callbacks get text, thoughts and calls, and what they change is not the turn's", {
  local_model(c(runs("1"), thinking = "hm"), runs("2"), says("a", repeats = 3))
  seen <- list()
  keep <- function(kind) \(x) seen[[kind]] <<- c(seen[[kind]], list(x))
  hal_chat(on_text = keep("text"), on_thought = keep("thought"), on_tool_call = keep("call"))$chat(
    "Go"
  )
  expect_equal(c(paste(seen$text, collapse = ""), seen$thought[[1]]), c("aaa", "hm"))
  expect_equal(
    seen$call[[2]][c("status", "input", "output")],
    list(status = "completed", input = list(code = "1"), output = "[1] 1")
  )
  expect_output(print(seen$call[[1]]), "eval_r")
  expect_equal(nrow(hal_changes()), 0)
})

test_that("an error in a callback ends the turn, and the chat goes on", {
  model <- local_model(runs("1"))
  chat <- hal_chat(on_tool_call = \(call) stop("mine"))
  expect_error(chat$chat("Go"), "mine")
  expect_equal(chat$chat("Next"), "Done.")
  expect_length(results(model), 1)
})

test_that("a failure is an error even in an interactive session", {
  local_model(says("late", delay = 30))
  rlang::local_interactive()
  expect_error(hal_chat(echo = "none")$chat("Go", timeout = 0.1), class = "hal_error_timeout")
})

test_that("a chat holds no key, and a saved one fails cleanly", {
  local_model()
  chat <- hal_chat()
  chat$chat("Go")
  expect_no_match(utils::capture.output(print(chat), str(chat)), "test-key-5583")
  expect_length(grepRaw("test-key-5583", serialize(chat, NULL), fixed = TRUE), 0)
  expect_error(unserialize(serialize(chat, NULL))$chat("Go"), class = "hal_error_detached")
})
