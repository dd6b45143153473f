# An interactive R that is serving, and the SDK's client of it.
local_served <- function(setup = "NULL", .env = parent.frame()) {
  local_session(.env)
  console <- local_console(.env)
  console$enter(paste0("invisible({", setup, "})"))
  url <- served_url(console$enter("hal_mcp_serve()"))
  client <- start_sdk_client(url)
  withr::defer(client$process$kill(), .env)
  list(console = console, client = client, url = url)
}

test_that("a client runs R, sees plots and reads help, while the console stays usable", {
  served <- local_served("x <- 20")
  client <- served$client
  expect_equal(client$tools(), c("eval_r", "r_help"))
  expect_equal(client$run("y <- x + 1; y * 2"), "[1] 42\n[created: y]")
  expect_match(
    cli::ansi_strip(served$console$wait_for("42[\\s\\S]*> $")),
    "y <- x + 1",
    fixed = TRUE
  )
  expect_match(served$console$enter("y + 1000"), "1021")
  plot <- client$ask(name = "eval_r", arguments = list(code = "plot(1:3)"))$content[[2]]
  expect_equal(dim(png::readPNG(jsonlite::base64_dec(plot$data)))[1:2], c(800, 1200))
  expect_match(
    client$ask(name = "r_help", arguments = list(topic = "median"))$content[[1]]$text,
    "na.rm"
  )
  expect_true(client$ask(name = "bash", arguments = list(command = "touch made"))$isError)
  expect_false(file.exists("made"))
})

test_that("the gate, egress and undo apply", {
  served <- local_served("x <- 1; Sys.setenv(DB_PASSWORD = 'plum-otter-4471')")
  client <- served$client
  console <- served$console
  expect_equal(client$run("Sys.getenv('DB_PASSWORD')"), "[1] \"[REDACTED]\"")
  expect_no_match(client$run(sprintf("cat('%s')", served$url)), basename(served$url), fixed = TRUE)

  write_files(kept.txt = "old")
  answered <- function(answer) {
    client$send(name = "eval_r", arguments = list(code = "system('rm kept.txt')"))
    console$wait_for("\\[yes/NO/always\\] ")
    console$type(answer)
    # The next call must wake a console that has gone back to waiting for a line.
    console$wait_for("Not run[\\s\\S]*> $")
    client$receive()$content[[1]]$text
  }
  expect_match(answered("no keep it"), "the user said no (\"keep it\")", fixed = TRUE)
  # The user was about to print `y`.
  expect_match(answered("y"), "the user said no. ", fixed = TRUE)

  client$run("x <- 2; writeLines('new', 'kept.txt')")
  console$wait_for("reverts this[\\s\\S]*> $")
  console$enter("hal_undo()")
  expect_equal(read_file("kept.txt"), "old")
  expect_match(client$run("x"), "The user ran hal_undo.*\\[1\\] 1$")
})

test_that("calls wait while R is busy, and one that is given up on never runs", {
  served <- local_served()
  client <- served$client
  served$console$type(
    "file.create('busy'); while (!file.exists('go')) Sys.sleep(0.01); x <- 'after'"
  )
  wait_until(\() file.exists("busy"))
  expect_equal(client$tools(), c("eval_r", "r_help"))
  expect_match(
    client$ask(name = "eval_r", arguments = list(code = "late <- 1"), timeout = 100)$error,
    "timed out"
  )
  client$tools()
  client$send(name = "eval_r", arguments = list(code = "c(x, exists('late'))"))
  file.create("go")
  expect_equal(client$receive()$content[[1]]$text, "[1] \"after\" \"FALSE\"")
})

test_that("Ctrl-C ends a served call, and the next one works", {
  served <- local_served()
  served$client$send(name = "eval_r", arguments = list(code = "file.create('busy'); Sys.sleep(60)"))
  wait_until(\() file.exists("busy"))
  served$console$process$interrupt()
  expect_match(served$client$receive()$content[[1]]$text, "stopped in R")
  # Ctrl-C also refuses the calls that are waiting, until R is back at its prompt.
  served$console$type("cat('back', 'again')")
  served$console$wait_for("back again")
  expect_match(served$client$run("1"), "half written: busy.*\\[1\\] 1$")
})

test_that("a tool that is registered later is announced and works", {
  served <- local_served()
  before <- served$client$ask()$changes
  served$console$enter("hal_register_tool(function(n = 1) n * 2, 'twice', effect = 'read')")
  wait_until(\() served$client$ask()$changes > before)
  expect_equal(served$client$ask(name = "twice", arguments = list(n = 4))$content[[1]]$text, "8")
})

test_that("with two sessions open, each address reaches its own, and no other token does", {
  first <- local_served("who <- 'first'")
  second <- local_served("who <- 'second'")
  expect_equal(c(first$client$run("cat(who)"), second$client$run("cat(who)")), c("first", "second"))
  status <- \(url) http_request(url, "POST", body = "{\"id\":1,\"method\":\"ping\"}")$status
  expect_equal(status(first$url), 200)
  expect_equal(status(file.path(dirname(first$url), basename(second$url))), 401)
  expect_equal(status(dirname(first$url)), 401)
  first$console$type("hal_mcp_stop()")
  wait_until(\() inherits(try(status(first$url), silent = TRUE), "try-error"))
  expect_error(status(first$url), class = "hal_error_connection")
})

test_that("allowed_models must allow an unknown client's model", {
  local_session()
  hal_configure(allowed_models = "ollama/*", quiet = TRUE)
  expect_error(hal_mcp_serve(), class = "hal_error_model_not_allowed")
  expect_null(the$served)
})

test_that("the real Claude Code CLI uses the session, added by the printed line", {
  model <- local_backend("claude", runs("cat(x * 2)"), says("Seen."))
  console <- local_console()
  line <- console$enter("x <- 21; hal_mcp_serve('claude')")
  arguments <- strsplit(regmatches(line, regexpr("mcp add [^\r\n]+", line)), " ")[[1]]
  claude <- \(...) processx::run(real_cli("claude"), c(...), timeout = 60)$stdout
  claude(arguments)
  expect_match(claude("-p", "Go", "--allowedTools", "mcp__r__eval_r"), "Seen.")
  expect_equal(results(model), "42")
})

test_that("under Rscript it blocks, and passes the conformance scenarios for a server of tools", {
  local_session()
  server <- callr::r_bg(function() {
    schema <- list(
      `$schema` = "https://json-schema.org/draft/2020-12/schema",
      type = "object",
      `$defs` = list(address = list(type = "string")),
      properties = list(address = list(`$ref` = "#/$defs/address")),
      additionalProperties = FALSE
    )
    hal::hal_register_tool(\() "text", "test_simple_text")
    hal::hal_register_tool(\() plot(1), "test_image_content")
    hal::hal_register_tool(\() stop("on purpose"), "test_error_handling")
    hal::hal_register_tools(list(list(
      name = "json_schema_2020_12_tool",
      description = "A",
      fun = list,
      parameters = schema
    )))
    hal::hal_mcp_serve()
  })
  withr::defer(server$kill())
  url <- NULL
  wait_until(\() length(url <<- served_url(server$read_output_lines())) > 0)
  scenarios <- c(
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-error",
    "json-schema-2020-12",
    "server-sse-multiple-streams",
    "dns-rebinding-protection"
  )
  suite <- real_part("tests/cli/node_modules/@modelcontextprotocol/conformance/dist/index.js")
  report <- processx::run(
    node,
    c(suite, "server", "--url", url, "--suite", "all"),
    error_on_status = FALSE,
    timeout = 120
  )$stdout
  for (scenario in scenarios) {
    expect_match(report, paste0(" ", scenario, ": [1-9] passed, 0 failed"))
  }
})
