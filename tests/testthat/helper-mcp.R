# Real MCP peers, on the official TypeScript SDK.

everything_server <- function() {
  real_part("tests/cli/node_modules/@modelcontextprotocol/server-everything/dist/index.js")
}

local_server <- function(name, script, ..., .env = parent.frame()) {
  withr::defer(server_drop(name), .env)
  hush(hal_mcp_connect(name, unname(node), script, ...))
}

# `server` is an address, or a command. `$send()` asks without waiting, and `$receive()` waits for
# the reply.
start_sdk_client <- function(server) {
  process <- processx::process$new(
    node,
    c(real_part("tests/cli/mcp-client.mjs"), server),
    stdin = "|",
    stdout = "|"
  )
  send <- function(...) {
    request <- rlang::set_names(list(...), rlang::names2(list(...)))
    process$write_input(paste0(jsonlite::toJSON(request, auto_unbox = TRUE), "\n"))
  }
  receive <- function() {
    line <- NULL
    wait_until(\() length(line <<- process$read_output_lines(1)) > 0)
    jsonlite::parse_json(line)
  }
  ask <- function(...) {
    send(...)
    receive()
  }
  list(
    process = process,
    send = send,
    receive = receive,
    ask = ask,
    tools = \() vapply(ask()$tools, `[[`, "", "name"),
    run = \(code) ask(name = "eval_r", arguments = list(code = code))$content[[1]]$text
  )
}

served_url <- function(text) {
  regmatches(text, regexpr("http://127.0.0.1:[0-9]+/mcp/[A-Za-z0-9_-]+", text))
}
