bot <- "tool T : Spy() agent A [default] equips T"
bot_under <- function(rules) paste(bot, "requires P policy P :", rules)

for (backend in all_backends) {
  test_that(paste("an agent answers, and picks from only its own tools, on", backend), {
    model <- local_backend(
      backend,
      says(" First \n"),
      c(says("Looking."), uses("T__find", q = "a")),
      says("Second")
    )
    seen <- register_spy()
    expect_equal(
      flow(
        bot_under("AllowEffects(read)"),
        "|> A.one() as one |> A.two(tools: auto) |> System.Value([one, current])",
        "in"
      ),
      list("First", "Second")
    )
    expect_length(offered(bodies(model)[[1]]), 0)
    expect_match(names(offered(last_body(model))), "T__find$")
    expect_match(results(model), "did find")
    expect_equal(
      seen()[[1]][c("positional", "named", "via_agent", "chosen")],
      list(positional = list(), named = list(q = "a"), via_agent = TRUE, chosen = TRUE)
    )
  })
}

test_that("the prompt holds the task, instructions, inputs and parameters", {
  model <- local_model()
  prompt <- function(stage, x = "in") {
    flow("agent A [default]", stage, x)
    prompts(model)
  }
  expect_equal(
    prompt("|> A.title('Be brief.')"),
    "Task: title\n\nInstructions:\nBe brief.\n\nInput:\nin"
  )
  expect_equal(prompt("|> A.title('Of {{x}}.')"), "Task: title\n\nInstructions:\nOf in.")
  expect_equal(prompt("|> A.title()", NULL), "Task: title")
  expect_equal(
    prompt("'unused' |> A.join(x, [1, 2], tone: 'dry', temp: 1)", data.frame(a = 1)),
    'Task: join\n\nInput 1:\n[{"a":1}]\n\nInput 2:\n[1,2]\n\nParameters:\ntone: dry'
  )
  withr::local_options(hal.max_input_bytes = 500)
  expect_code(prompt("|> A.title()", strrep("a", 501)), "LIMIT", "hal.max_input_bytes")
  expect_code(prompt("|> A.title()", 1:1e9), "LIMIT")
  expect_length(bodies(model), 4)
})

test_that("a call's settings go over the agent's, and each stage is a new conversation", {
  model <- local_model()
  flow(
    "agent A [openai/small, temp: 0.2, top_p: 0.5] system 'Be dry.'",
    "|> A.one() |> A.two(temperature: 1, max_tokens: 50, system: 'As {{x}}.')",
    "me"
  )
  first <- bodies(model)[[1]]
  expect_equal(
    first[c("model", "temperature", "top_p")],
    list(model = "small", temperature = 0.2, top_p = 0.5)
  )
  expect_equal(first$messages[[1]]$content, "Be dry.")
  expect_equal(last_body(model)[c("temperature", "top_p")], list(temperature = 1, top_p = 0.5))
  expect_equal(last_body(model)$max_tokens %||% last_body(model)$max_completion_tokens, 50)
  expect_equal(c(texts(model, "system"), prompts(model)), c("As me.", "Task: two\n\nInput:\nDone."))
})

test_that("`tool:` calls the tool first, whatever the rules for picked calls", {
  model <- local_model()
  seen <- register_spy()
  expect_equal(
    flow(
      bot_under("DenyTools(T)"),
      "|> A.create('Say how it went.', tool: T, title: 'a', temp: 0)",
      "in"
    ),
    "Done."
  )
  expect_equal(
    seen()[[1]][c("method", "positional", "named", "via_agent", "chosen")],
    list(
      method = "create",
      positional = list("in"),
      named = list(title = "a"),
      via_agent = TRUE,
      chosen = FALSE
    )
  )
  expect_match(prompts(model), "Result of T.create:\ndid create$")
  expect_null(last_body(model)$tools)
})

test_that("offered methods carry their schemas, and bad picks go back to the model", {
  model <- local_model(calls(
    tool_call("T__create", kind = "task"),
    tool_call("T__create", title = 1),
    tool_call("T__create", title = "a", kind = "bug"),
    tool_call("T__create", title = "a", extra = 1),
    tool_call("T__create", title = "a", sizes = list("x")),
    tool_call("T__delete"),
    tool_call("eval_r", code = "1"),
    tool_call("T__note"),
    tool_call("T__create", title = "a", sizes = list(1, 2))
  ))
  seen <- register_spy(\(call) if (call$method == "note") stop("Disk full") else list(key = 7))
  pipelines <- pipelines_of(
    bot_under("DenyTools('*.delete')"),
    "pipeline Go(): |> A.go(tools: [T])"
  )
  expect_equal(pipelines$run("Go", .allow = "T.create"), "Done.")
  tools <- offered(last_body(model))
  expect_named(tools, c("T__find", "T__note", "T__create"))
  expect_equal(tools$T__create$description, "Opens an issue.")
  expect_match(model$lines()[[1]], '"enum":\\["task"\\].*"required":\\["title"\\]')
  expect_match(model$lines()[[1]], '"properties":{}', fixed = TRUE)
  expect_match(results(model)[1:8], "^Error")
  expect_equal(results(model)[8:9], c("Error: Disk full", '{"key":7}'))
  expect_equal(methods_of(seen), c("note", "create"))
  expect_identical(seen()[[2]]$named, list(title = "a", sizes = 1:2))
  calls <- pipelines$last_run()$calls
  expect_equal(
    calls$target,
    c("A.go", rep("T.create", 5), "T.delete", "eval_r", "T.note", "T.create")
  )
  expect_equal(calls$outcome, c("ok", rep("error", 5), "denied", "denied", "error", "ok"))
})

test_that("DenyArgs refuses by any scalar or by one argument", {
  model <- local_model(calls(
    tool_call("T__find", q = list(deep = list("a", "DROP it"))),
    tool_call("T__find", q = 100000),
    tool_call("T__find", q = paste0(strrep("a", 60), "!")),
    tool_call("T__note", other = "ENG"),
    tool_call("T__note", project = "eng"),
    tool_call("T__find", q = "fine")
  ))
  seen <- register_spy()
  rules <- "DenyArgs('T.find', 'drop|^100000$|^(a+)+$') & DenyArgs('*.note', 'project', '^(?!ENG$)')"
  flow(bot_under(rules), "|> A.go(tools: auto)")
  expect_equal(grepl("rule", results(model)), rep(c(TRUE, FALSE), c(4, 2)))
  expect_length(seen(), 2)
})

test_that("a picked external call needs approval, and Approve rules ask even under auto-allow", {
  model <- local_model(
    !!!rep(list(uses("T__create", title = "a")), 3),
    says("Made"),
    uses("T__find"),
    says("Refused")
  )
  seen <- register_spy()
  pipelines <- pipelines_of(bot, "pipeline Go(): |> A.go(tools: auto)")
  expect_code(pipelines$run("Go", .allow = "T.note"), "APPROVAL_NEEDED", "T.create")
  expect_equal(pipelines$last_run()$calls$outcome, c("error", "denied"))
  hal_configure(permission_policy = "auto-allow", quiet = TRUE)
  expect_code(
    flow(bot_under("ApproveEffects(external)"), "|> A.go(tools: auto)"),
    "APPROVAL_NEEDED"
  )
  expect_length(seen(), 0)

  asked <- local_user("y")
  expect_match(
    output_of(flow(bot_under("ApproveTools(T)"), "|> A.go(tools: auto)"))[[1]],
    "T.create"
  )
  expect_equal(list(asked(), methods_of(seen)), list(1, "create"))

  request <- NULL
  hal_configure(permission_policy = \(x) is.null(request <<- x), quiet = TRUE)
  expect_equal(flow(bot_under("ApproveTools(T)"), "|> A.go(tools: auto)", .allow = "T"), "Refused")
  expect_equal(request[c("tool_name", "effect")], list(tool_name = "T.find", effect = "read"))
  expect_length(seen(), 1)
})

test_that("auto-deny denies a picked call whatever is allowed", {
  model <- local_model(uses("T__note"))
  seen <- register_spy()
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  expect_equal(flow(bot_under("ApproveTools(T)"), "|> A.go(tools: auto)", .allow = "T"), "Done.")
  expect_match(results(model), "denied")
  expect_length(seen(), 0)
})

test_that("with nothing fit to offer there is no request", {
  model <- local_model()
  register_spy()
  expect_code(
    flow(bot_under("AllowTools('T.find') & AllowEffects(write)"), "|> A.go(tools: auto)"),
    "TOOL_CONFIG",
    "no method to offer"
  )
  adapter <- hal_adapter_openai("plain", "plain/", model$url)
  adapter$supports_tools <- FALSE
  hal_register_adapter(adapter)
  expect_code(
    flow("tool T : Spy() agent A [plain/x] equips T", "|> A.go(tools: auto)"),
    "TOOL_CONFIG",
    "can't call tools"
  )
  named <- \(names) lapply(names, \(name) list(name = name))
  register_spy(methods = named(paste0("m", 1:129)))
  expect_code(flow(bot, "|> A.go(tools: auto)"), "LIMIT", "129")
  register_spy(methods = named(strrep("m", 62)))
  expect_code(flow(bot, "|> A.go(tools: auto)"), "LIMIT", "64 characters")
  register_spy(methods = \(call, services) list())
  expect_code(flow(bot, "|> A.go(tools: auto)"), "TOOL_CONFIG", "describes no methods")
  expect_length(bodies(model), 0)

  names <- c(paste0("m", 1:127), strrep("m", 61))
  register_spy(methods = named(names))
  flow(bot, "|> A.go(tools: auto)")
  expect_named(offered(last_body(model)), paste0("T__", names))
})

test_that("after max_steps a last request has no tools, and long results are cut", {
  model <- local_model(uses("T__find"), uses("T__find"), says("So far"))
  register_spy(\(call) strrep("word ", 1000))
  expect_no_warning(expect_equal(
    flow(bot, "|> A.go(tools: auto, max_steps: 2, tool_result_chars: 300)"),
    "So far"
  ))
  expect_true(is.null(last_body(model)$tools) || last_body(model)$tool_choice == "none")
  expect_lt(max(nchar(results(model))), 400)
})

test_that("only a tool's own time-out goes back to the model", {
  model <- local_model(uses("T__find"), says("Gave up"), uses("T__find"))
  register_spy(\(call) spin(20))
  expect_equal(flow(paste("@timeout(50ms)", bot), "|> A.go(tools: auto)"), "Gave up")
  expect_match(results(model), "took over 0.05 s")
  expect_code(flow(bot, "|> A.go(tools: auto)", .timeout = 1), "TIMEOUT", "The pipeline")
})

test_that("the value of a variable never reaches the model", {
  model <- local_model(uses("T__find"), uses("T__note"))
  withr::local_envvar(SITE = "sunshine")
  register_spy(\(call) {
    if (call$method == "note") stop(call$config(1)) else paste("at", call$config(1))
  })
  declared <- "tool T : Spy(Env.SITE) agent A [default] equips T"
  suppressWarnings(hush(flow(declared, "|> T.find() |> A.go(tools: auto)")))
  expect_match(prompts(model), "at [REDACTED]", fixed = TRUE)
  expect_no_match(sent(model), "sunshine")
  hal_configure(credential_action = "block", quiet = TRUE)
  expect_code(flow(declared, "|> T.find() |> A.go()"), "SECRET_BLOCKED")
})

test_that("share_data holds back a stage's values", {
  model <- local_model(uses("T__find"))
  register_spy(\(call) data.frame(patient = "P-4471"))
  hal_configure(share_data = "schema", quiet = TRUE)
  flow(bot, "|> A.go('Look.', tools: auto)")
  for (stage in c(
    "|> A.go()",
    "|> A.go('{{x}}')",
    "null |> A.go(system: x)",
    "null |> A.find(tool: T)"
  )) {
    expect_code(flow(bot, stage, "P-4471"), "PERMISSION_DENIED", "share_data")
  }
  expect_no_match(sent(model), "4471")
})

test_that("a run's cost is known only if every request's is", {
  model <- local_model()
  adapter <- hal_adapter_openai("paid", "paid/", model$url)
  adapter$estimate_cost <- \(model, usage) 0.25
  hal_register_adapter(adapter)
  pipelines <- pipelines_of(
    "agent A [paid/x] agent B [openai/x] pipeline Paid(): |> A.a() |> A.b() pipeline Mixed(): |> A.a() |> B.b()"
  )
  pipelines$run("Paid")
  expect_equal(pipelines$last_run()$cost, 0.5)
  expect_true(all(pipelines$last_run()$calls[c("input_tokens", "output_tokens")] > 0))
  pipelines$run("Mixed")
  expect_equal(c(pipelines$last_run()$calls$cost, pipelines$last_run()$cost), c(0.25, NA, NA))
})

test_that("a model's failures have their codes", {
  local_model(list(status = 404))
  expect_code(flow("agent A [default]", "|> A.go()"), "MODEL_ERROR", "scripted failure")
  hal_configure(allowed_models = "ollama/*", quiet = TRUE)
  expect_code(flow("agent A [default]", "|> A.go()"), "MODEL_CONFIG", "allowed_models")
})

test_that("the ticket is filed from R", {
  model <- local_model(says("Export to CSV"))
  tracker <- local_service(list(status = 201, body = list(key = "ENG-7")))
  withr::local_envvar(JIRA_TOKEN = "tracker-token-31")
  eval(parse(text = jira_setup(tracker)))
  writeLines(ticket_file, "ticket.hal")
  expect_equal(
    hal_pipelines("ticket.hal")$run("FileTicket", spec = "Users need CSV."),
    list(key = "ENG-7")
  )
  request <- tracker$requests()[[1]]
  expect_equal(
    request[c("path", "body")],
    list(path = "/lab.example.com/issue", body = list(project = "ENG", title = "Export to CSV"))
  )
  expect_equal(
    request$headers[c("authorization", "content-type")],
    list(authorization = "Bearer tracker-token-31", `content-type` = "application/json")
  )
  expect_equal(last_body(model)$model, "gpt-4o-mini")
})

test_that("the vignette's code runs, and its other pipelines do with a model", {
  vignette <- source_path("vignettes/custom-tools.Rmd")
  model <- local_model(
    says("CSV export"),
    uses("Tickets__create_issue", project = "OPS", title = "a")
  )
  page <- new.env()
  text <- knitr::knit(text = readLines(vignette), envir = page, quiet = TRUE)
  expect_match(text, '(?s)#> \\[1\\] 0.*Export to CSV.*"ENG-7".*JIRA_TOKEN is not set', perl = TRUE)
  expect_no_match(text, "#> Error")

  hal_register_provider("Jira", page$jira, methods = list(list(name = "create_issue")))
  hal_register_adapter(hal_adapter_openai("lab", "lab/", model$url))
  withr::local_envvar(JIRA_TOKEN = "not-a-real-token")
  services <- list(fetch = page$fake_fetch)
  expect_match(
    output_of(page$tickets$run("FileSpec", "Export", .services = services))[[2]],
    "CSV export"
  )
  expect_length(
    output_of(page$tickets$run("FileAll", "Notes", .services = services, .allow = "Tickets")),
    0
  )
  expect_match(results(model), "rule")
})
