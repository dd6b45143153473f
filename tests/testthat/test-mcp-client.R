awkward <- function() real_part("tests/cli/mcp-server.mjs")

# Gives `report()` each report of progress that an interactive console would show.
local_progress <- function(report, .env = parent.frame()) {
  local_mocked_bindings(screen_progress = \(screen, text) report(text), .env = .env)
}

start_over_http <- function(.env = parent.frame()) {
  port <- free_port()
  process <- processx::process$new(
    node,
    c(everything_server(), "streamableHttp"),
    env = c(PORT = port),
    stderr = "|"
  )
  withr::defer(process$kill(), .env)
  wait_until(\() any(grepl("listening", process$read_error_lines())))
  list(process = process, url = sprintf("http://127.0.0.1:%s/mcp", port))
}

for (transport in c("stdio", "http")) {
  test_that(paste("the reference server's tools work, with images and progress:", transport), {
    model <- local_model(
      uses("demo__get-sum", a = 2, b = 3),
      uses("demo__get-sum", a = "two", b = 3),
      uses("demo__get-tiny-image"),
      uses("demo__trigger-long-running-operation", duration = 0.2, steps = 2),
      uses("demo__toggle-simulated-logging")
    )
    withr::defer(server_drop("demo"))
    if (transport == "stdio") {
      local_server("demo", everything_server())
    } else {
      hush(hal_mcp_connect("demo", url = start_over_http()$url))
    }
    expect_contains(hal_tools(), "demo__echo")
    reports <- character()
    local_progress(\(text) reports <<- c(reports, text))
    ask()
    expect_match(results(model)[[1]], "The sum of 2 and 3 is 5")
    expect_match(results(model)[[2]], "`a` must be of type number")
    expect_equal(rawToChar(images(last_body(model))[[1]][2:4]), "PNG")
    expect_match(reports[[1]], "1 of 2")
    expect_match(results(model)[[4]], "completed")
    # It is not marked read-only, and there is nobody to ask.
    expect_match(results(model)[[5]], "Permission denied: this call acts outside the session")
    expect_contains(hal_mcp_disconnect("demo"), "demo__echo")
    expect_equal(hal_tools(), character())
  })
}

# The server of Python's official SDK. `revision` is "any", or "newest" for 2026-07-28 alone.
local_python_server <- function(transport, revision, .env = parent.frame()) {
  python <- real_part(".tools/python/bin/python")
  arguments <- c(real_part("tests/cli/mcp_server.py"), revision)
  withr::defer(server_drop("py"), .env)
  if (transport == "stdio") {
    return(hush(hal_mcp_connect("py", python, arguments)))
  }
  port <- free_port()
  process <- processx::process$new(python, c(arguments, port), stderr = "|")
  withr::defer(process$kill(), .env)
  wait_until(\() any(grepl("running on", process$read_error_lines())))
  hush(hal_mcp_connect("py", url = sprintf("http://127.0.0.1:%s/mcp", port)))
}

for (transport in c("stdio", "http")) {
  for (revision in c("any", "newest")) {
    test_that(paste("the Python SDK's server works:", transport, revision), {
      model <- local_model(
        uses("py__revision"),
        uses("py__squares", numbers = list(2, 3)),
        uses("py__sales"),
        uses("py__find", name = "ash"),
        uses("py__fail"),
        uses("py__grow"),
        says("Grown."),
        uses("py__grown")
      )
      local_python_server(transport, revision)
      reports <- character()
      local_progress(\(text) reports <<- c(reports, text))
      ask()
      expect_equal(reports, "1 of 2 halfway")
      wait_until(\() client_status(the$servers$py)[[2]])
      ask()
      expect_equal(
        results(model)[-5],
        c(
          if (revision == "any") "2025-11-25" else "2026-07-28",
          "4\n9",
          "Found 1 row.\n{\"rows\":[{\"town\":\"Malm\u00f6\",\"sold\":7}]}",
          "ash",
          "grew",
          "new"
        )
      )
      expect_match(results(model)[[5]], "not today")
      find <- offered(last_body(model))$py__find
      expect_equal(find$description, "Finds a tree.\nGive id, or name.")
      expect_named(find$schema, c("type", "properties"), ignore.order = TRUE)
      expect_named(find$schema$properties, c("id", "name"))
    })
  }
}

for (backend in names(cli_names)) {
  test_that(paste("a CLI reaches them through hal:", backend), {
    model <- local_backend(backend, uses("demo__echo", message = "na\u00efve"))
    local_server("demo", everything_server())
    ask()
    expect_match(sent(model), "Echo: na\u00efve")
  })
}

test_that("a server gets only the variables that it needs, and a secret among them goes no further", {
  model <- local_model(uses("demo__get-env"))
  withr::local_envvar(MY_COLOUR = "teal", https_proxy = "http://127.0.0.1:9", SSL_CERT_DIR = "/ca")
  local_server(
    "demo",
    everything_server(),
    env = c(DEMO_TOKEN = "plum-otter-4471", DEMO_MODE = "quiet")
  )
  expect_warning(ask(), class = "hal_warning_secret")
  expect_match(results(model), "DEMO_MODE\": \"quiet")
  for (name in c("PATH", "https_proxy", "SSL_CERT_DIR")) {
    expect_match(results(model), sprintf("\"%s\"", name))
  }
  expect_no_match(results(model), "teal|OPENAI|plum-otter")
})

test_that("every page of tools is read, a change holds from the next turn, and JSON arrives as written", {
  model <- local_model(
    uses("odd__repeat", one = list(1), none = list()),
    uses("odd__refuse"),
    uses("odd__photo"),
    uses("odd__grow"),
    says("Grown."),
    uses("odd__grown")
  )
  expect_length(local_server("odd", awkward()), 7)
  ask()
  ask()
  expect_equal(results(model)[c(1, 5)], c("{\"one\":[1],\"none\":[]}", "new"))
  expect_match(results(model)[[2]], "not today")
  expect_match(sent(model), "data:image/jpeg;base64,/9j/4AAQ", fixed = TRUE)
})

test_that("a call that runs out of time is cancelled at the server", {
  model <- local_model(uses("odd__hang"), uses("odd__repeat"))
  local_server("odd", awkward())
  hal_configure(eval_timeout = 0.3, quiet = TRUE)
  ask()
  wait_until(\() file.exists("cancelled.txt"))
  expect_match(results(model)[[1]], "timed out")
  expect_equal(results(model)[[2]], "{}")
})

test_that("a server that dies fails its call, and the next turn drops its tools", {
  model <- local_model(uses("odd__die"), uses("odd__pid"))
  local_server("odd", awkward())
  expect_equal(ask(), "Done.")
  expect_match(results(model), "MCP server.*out of cheese", all = TRUE)
  expect_warning(ask(), "Dropped the tools of \"odd\"", class = "hal_warning_mcp")
  expect_no_match(names(offered(last_body(model))), "odd__")
})

test_that("a server that dies in a call over HTTP fails that call", {
  model <- local_model(uses("demo__trigger-long-running-operation", duration = 60, steps = 600))
  server <- start_over_http()
  withr::defer(server_drop("demo"))
  hush(hal_mcp_connect("demo", url = server$url))
  local_progress(\(text) server$process$kill())
  ask()
  expect_false(server$process$is_alive())
  expect_match(results(model), "^Error: .*MCP server.*did not finish the call")
})

test_that("a server ends when it is disconnected or replaced", {
  local_session()
  pid <- function() mcp_call(the$servers$odd, "pid", "{}")$text
  local_server("odd", awkward())
  first <- pid()
  local_server("odd", awkward())
  second <- pid()
  expect_equal(c(is_running(first), is_running(second)), c(FALSE, TRUE))
  hal_mcp_disconnect("odd")
  expect_false(is_running(second))
})

test_that("what is no server gets a clear error", {
  model <- local_model(fails(401, "who are you", on = ""))
  expect_error(
    hal_mcp_connect("x", "no-such-program"),
    "could not be started",
    class = "hal_error_mcp"
  )
  expect_error(
    hal_mcp_connect("x", "sh", c("-c", "echo broken >&2")),
    "broken",
    class = "hal_error_mcp"
  )
  error <- expect_error(
    hal_mcp_connect("x", url = model$url, headers = c(Authorization = "Bearer plum-otter-4471")),
    class = "hal_error_mcp"
  )
  expect_equal(model$requests()[[1]]$headers$authorization, "Bearer plum-otter-4471")
  expect_no_match(conditionMessage(error), "plum")
  expect_error(hal_mcp_connect("x"), "either", class = "hal_error_argument")
  expect_error(hal_mcp_connect("a b", "sh"), class = "hal_error_argument")
  expect_error(hal_mcp_disconnect("x"), class = "hal_error_argument")
  expect_null(the$servers$x)
})

test_that("a model's code can't start a server, or serve the session", {
  local_session()
  hal_configure(eval_denylist = FALSE, quiet = TRUE)
  expect_match(r_result("hal::hal_mcp_connect('x', 'touch', 'made')"), "A model's code can't")
  expect_match(r_result("hal::hal_mcp_serve()"), "A model's code can't")
  expect_false(file.exists("made"))
})
