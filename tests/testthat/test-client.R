test_that("a chat keeps records of its turns", {
  local_model(c(runs("1"), thinking = "hm"), says("Hi"))
  chat <- hal_chat(system_prompt = "Be brief.")
  expect_equal(
    list(chat$last_response(), chat$last_turn(), chat$last_tool_calls(), chat$get_model()),
    vector("list", 4)
  )
  chat$chat("Go")
  expect_equal(vapply(chat$get_turns(TRUE), `[[`, "", "content"), c("Be brief.", "Go", "Hi"))
  response <- chat$last_response()
  expect_equal(
    unclass(response)[-3],
    list(text = "Hi", stop_reason = "end_turn", thoughts = "hm", events = list())
  )
  expect_equal(chat$last_turn()$tool_calls, chat$last_tool_calls())
  expect_equal(
    response$tool_calls[[1]][c("status", "input", "output")],
    list(status = "completed", input = list(code = "1"), output = "[1] 1")
  )
  expect_output(print(response), "end_turn.*eval_r.*Hi")
})

test_that("cancel() from a callback ends the turn, and the chat goes on", {
  model <- local_model(says("Half", then = "hang"), runs("made <- 1"))
  chat <- hal_chat(on_text = \(text) if (text == "Half") chat$cancel(), on_tool_call = \(call) {
    chat$cancel()
  })
  expect_equal(chat$chat("One"), "Half")
  expect_equal(chat$last_response()$stop_reason, "interrupted")
  chat$chat("Two")
  expect_false(exists("made", inherits = FALSE))
  expect_equal(chat$chat("Three"), "Done.")
  expect_equal(chat$last_response()$stop_reason, "end_turn")
})

test_that("a chat on a client uses its model, policy and callbacks", {
  model <- local_model(runs("1"), says("Hi"))
  text <- NULL
  client <- hal_client("anthropic/scripted", permission_policy = "auto-deny", on_text = \(chunk) {
    text <<- chunk
  })
  chat <- hal_chat(client = client)
  chat$chat("Go")
  expect_identical(chat$get_client(), client)
  expect_equal(c(text, chat$get_model()), c("Hi", "anthropic/scripted"))
  expect_match(results(model), "^Permission denied")
  expect_error(hal_chat(client = 1), "`client`", class = "hal_error_argument")
})

for (backend in c("api", "claude", "copilot")) {
  test_that(paste("a client starts, prompts and stops:", backend), {
    model <- local_backend(backend, uses("ping"))
    client <- hal_client(cli_path = if (backend != "api") real_cli(backend))
    withr::local_envvar(CLAUDE_CLI_PATH = NA, COPILOT_CLI_PATH = NA)
    client$register_tools(list(ping = list(fun = \() "pong")))
    expect_equal(
      list(client$is_alive(), client$get_session_id(), client$read_stderr()),
      list(FALSE, NULL, "")
    )
    processes <- c(client$start()$is_alive(), cli_processes())
    expect_length(model$requests(), 0)
    expect_equal(client$start()$prompt("Remembered")$tool_calls[[1]]$output, "pong")
    expect_equal(c(TRUE, cli_processes()), processes)
    expect_type(client$get_session_id(), "character")

    expect_false(client$stop()$is_alive())
    expect_length(cli_processes(), 0)
    client$prompt("Anew")
    expect_no_match(unlist(last_body(model)), "Remembered")
    client$stop()
  })
}

test_that("chats on a CLI live side by side, and end when they are collected", {
  model <- local_backend("claude")
  chats <- list(hal_chat(), hal_chat())
  chats[[1]]$chat("One")
  chats[[2]]$chat("Two")
  chats[[1]]$chat("Three")
  expect_equal(prompts(model), c("One", "Three"))
  expect_length(cli_processes(), 2)
  rm(chats)
  wait_until(\() length(c(gc()[0], cli_processes())) == 0)
})
