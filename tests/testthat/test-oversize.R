# Runs code with 1 GB of memory, and returns the message of the error of hal's that it ends in. An
# R that runs out of memory, or waits out a time limit, fails the test.
refusal_of <- function(code) {
  in_shell(
    'ulimit -d 1000000; exec "$@"',
    {
      options(hal.prompt_timeout = 600, hal.prompt_timeout_cold = 600)
      tryCatch(!!rlang::enexpr(code), hal_error = conditionMessage)
    },
    c(OPENBLAS_NUM_THREADS = "1")
  )
}

nested <- function(levels) paste0(strrep("[", levels), strrep("]", levels))

# JSON that takes far more room as values than as text, and JSON with no bottom.
monsters <- list(
  wide = list(text = '{"content": [<fill>0], "usage": [<fill>0]}', fill = list("0,", 7e6)),
  deep = list(text = '{"usage": <fill>', fill = list("[", 1e6)),
  long = list(text = '{"usage": "<fill>"}', fill = list(strrep("x", 1000), 2e5))
)
too_much <- "over [0-9,]+ (MiB|values|levels|tool calls)"

for (shape in names(monsters)) {
  monster <- monsters[[shape]]
  claim <- \(who) sprintf("a %s reply from %s is refused", shape, who)
  whole <- list(on = "", body = monster$text, fill = monster$fill)
  streamed <- list(on = "", events = list(monster$text), fill = monster$fill)

  for (wire in wires) {
    test_that(claim(wire), {
      local_model(if (wire == "openai") streamed else whole, wire = wire)
      # The child R has none of this one's adapters.
      if (wire == "responses") {
        options(hal.default_model = "openai/gpt-5.6")
      }
      expect_match(refusal_of(hal("Go")), too_much)
    })
  }

  test_that(claim("the server of a custom adapter"), {
    model <- local_model(whole)
    message <- refusal_of({
      adapter <- hal_adapter("odd", \(id) TRUE, \(id) !!model$url, \(key) list(), list, identity)
      hal_register_adapter(adapter)
      hal("Go")
    })
    expect_match(message, too_much)
  })

  test_that(claim("an MCP server over HTTP"), {
    model <- local_model(whole)
    expect_match(refusal_of(hal_mcp_connect("big", url = !!model$url)), "did not start")
  })

  # A program that answers its first request with the monster, and then says no more.
  local_monster <- function(.env = parent.frame()) {
    local_session(.env)
    parts <- strsplit(monster$text, "<fill>", fixed = TRUE)[[1]]
    fill <- sprintf("yes '%s' | head -n %.0f | tr -d '\\n'", monster$fill[[1]], monster$fill[[2]])
    lines <- utils::head(
      c(rbind(sprintf("printf '%s'", parts), fill)),
      max(2, 2 * length(parts) - 1)
    )
    fake_program("monster", "read line", lines, "echo", "exec sleep 600")
  }

  test_that(claim("a CLI"), {
    path <- local_monster()
    withr::local_envvar(CLAUDE_CLI_PATH = path, HAL_BACKEND = "claude")
    expect_match(refusal_of(hal("Go")), too_much)
  })

  test_that(claim("an MCP server over its pipes"), {
    path <- local_monster()
    expect_match(refusal_of(hal_mcp_connect("big", !!path)), too_much)
  })
}

test_that("a reply that goes on and on is refused, as text, as arguments or as calls", {
  words <- says(strrep("x", 1e5), repeats = 1000, on = "")
  arguments <- c(uses("eval_r", code = "<fill>"), list(on = "", fill = list("x", 2e7)))
  calls <- paste0('{"index":', 1:2e5, "}", collapse = ",")
  calls <- c(streams(sprintf('{"choices":[{"delta":{"tool_calls":[%s]}}]}', calls)), on = "")
  for (reply in list(words, arguments, calls)) {
    local({
      local_model(reply)
      expect_match(refusal_of(hal_extract("Go", type = double())), too_much)
    })
  }
})

test_that("a CLI that never stops talking is ended", {
  local_session()
  text <- list(
    type = "stream_event",
    event = list(delta = list(type = "text_delta", text = strrep("x", 1e4)))
  )
  fake_cli("claude", \(say) sprintf("exec yes '%s'", json_text(text)))
  withr::local_envvar(CLAUDE_CLI_PATH = "~/bin/claude", HAL_BACKEND = "claude")
  message <- refusal_of({
    options(hal.tools = character())
    hal_extract("Go", type = double())
  })
  expect_match(message, too_much)
})

for (backend in c("api", "claude")) {
  test_that(paste("deeply nested arguments don't spoil a saved conversation:", backend), {
    call <- list(
      name = "eval_r",
      args = sprintf('{"code": %s}', nested(if (backend == "api") 125 else 100))
    )
    model <- local_backend(backend, calls(call))
    ask()
    expect_match(sent(model), "nested over")
    hal_save("chat.json")
    expect_match(notes_of(hal_resume("chat.json")), "1 turn")
  })
}

test_that("an MCP server's answer that is no answer fails the call at once", {
  local_session()
  answer <- \(json) {
    c(
      "read line",
      sprintf(
        "echo \"$line\" | sed 's/.*\\(\"id\":[0-9]*\\).*/{\"jsonrpc\":\"2.0\",\\1,%s}/'",
        json
      )
    )
  }
  path <- fake_program(
    "odd",
    answer(
      '"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"odd","version":"1"}}'
    ),
    "read line",
    answer('"error":"no"'),
    "exec sleep 600"
  )
  client <- mcp_open(path)
  withr::defer(mcp_close(client))
  began <- Sys.time()
  result <- mcp_call(client, "any", "{}", check = \() stopifnot(Sys.time() < began + 30))
  expect_true(result$failed)
})

test_that("a small workbook that stands for a vast table is refused", {
  local_session()
  table <- list(A1 = "x", B1 = "y", A2 = 1, B2 = fx("SUM(Far!$A:$IV)", 1))
  write_workbook(Data = table, Far = list(A1 = 1, IV1048576 = 1), path = "lookup.xlsx")
  write_workbook(Data = c(table, A2000000000 = 1), path = "rows.xlsx")
  expect_match(refusal_of(hal:::excel_read("lookup.xlsx", 1, NULL)), "over the limit")
  expect_match(refusal_of(hal:::excel_read("rows.xlsx", 1, NULL)), "damaged")
})

test_that("a wide or deep result from an MCP server over HTTP fails its call at once", {
  hello <- '{"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}'
  answer <- \(id, result) sprintf('{"jsonrpc": "2.0", "id": %d, "result": %s}', id, result)
  result <- answer(1, '{"content": [], "structuredContent": {"a": [<fill>0]}}')
  for (reply in list(list(body = result), list(events = list(result)))) {
    for (fill in list(list("0,", 4e6), list("[", 1e6))) {
      local({
        model <- local_model(
          list(on = "notifications/", status = 202, body = ""),
          list(on = "protocolVersion\":", body = answer(0, hello)),
          c(reply, list(on = "tools/call", fill = fill))
        )
        message <- refusal_of({
          began <- Sys.time()
          client <- hal:::mcp_open(url = !!model$url)
          hal:::mcp_call(client, "any", "{}", check = \() stopifnot(Sys.time() < began + 60))
        })
        expect_match(message, "is refused|did not finish the call")
      })
    }
  }
})
