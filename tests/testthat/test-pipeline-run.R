test_that("arguments are bound by exact name and then by position", {
  local_session()
  pipelines <- pipelines_of(
    "pipeline Go(name: A, n: B, rest: C): context.input pipeline First(a: A, b: B): |> System.Sleep(0ms)"
  )
  expect_null(pipelines$last_run())
  expect_equal(pipelines$run(n = 2, "Go", 3, name = NULL), list(name = NULL, n = 2, rest = 3))
  expect_equal(pipelines$run(name = "First", b = 1, a = 2), 2)
  expect_code(pipelines$run("Go", 1, 2), "BAD_INPUT", "`rest` is missing")
  expect_code(pipelines$run("Go", 1, 2, 3, 4), "BAD_INPUT", "too many")
  expect_code(pipelines$run("Go", 1, 2, res = 3), "BAD_INPUT", "Did you mean `rest`")
  expect_code(pipelines$run(), "BAD_INPUT", "Go, First")
  expect_code(pipelines$run("First", 1, 2, .timeout = "1s"), "BAD_INPUT", ".timeout")
  expect_code(
    pipelines$run("First", 1, 2, .services = list(get = identity)),
    "BAD_INPUT",
    ".services"
  )
})

test_that("any R object flows between tools untouched, and each result is kept", {
  local_session()
  register_spy(\(call) call$positional[[1]])
  fit <- lm(mpg ~ wt, mtcars)
  pipelines <- pipelines_of(
    "tool T : Spy() pipeline Go(x: Fit): |> T.find() as fit |> T.note(null) as x |> T.delete(context.input.x)"
  )
  expect_identical(pipelines$run("Go", fit), fit)
  record <- pipelines$last_run()
  expect_named(record, c("run_id", "status", "value", "data", "cost", "calls"))
  expect_identical(
    record$data,
    list(x = NULL, T = list(find = fit, note = NULL, delete = fit), fit = fit)
  )
  expect_equal(record[c("status", "cost")], list(status = "ok", cost = 0))
  expect_equal(
    record$calls[-7],
    data.frame(
      stage = 1:3,
      kind = "tool",
      target = c("T.find", "T.note", "T.delete"),
      via = "direct",
      effect = c("read", "write", NA),
      outcome = "ok",
      input_tokens = NA_real_,
      output_tokens = NA_real_,
      cost = NA_real_
    )
  )
  expect_equal(list.files("~", recursive = TRUE), character())
})

test_that("literals arrive as plain R values", {
  local_session()
  expect_identical(
    flow("", "['a\\n', -1.5, 2, true, null, 90s, 250ms, [], [1]]"),
    list("a\n", -1.5, 2, TRUE, NULL, 90, 0.25, list(), list(1))
  )
})

test_that("a path steps by exact name, and into JSON", {
  local_session()
  expect_equal(flow("", "x.a.b.mpg", list(a = rlang::env(b = mtcars))), mtcars$mpg)
  expect_null(flow("", "x.a", list(a = NULL)))
  expect_equal(flow("", "context.data.x.a.b", "```json\n{\"a\": {\"b\": [1, 2]}}\n```"), c(1, 2))
  expect_equal(
    flow("", "'{{x.a}}'", '{"a": {"b": ["one"], "c": [], "d": {}}}'),
    '{"b":["one"],"c":[],"d":{}}'
  )
  expect_code(flow("", "x.titl", list(title = 1)), "PATH", "Did you mean `title`")
  expect_code(flow("", "x.a", rlang::env(rlang::env(a = 1))), "PATH", "no fields")
  expect_code(flow("", "x.a", "plain"), "PATH", "not JSON")
  expect_code(flow("", "x.a", paste0(strrep("[", 65), strrep("]", 65))), "LIMIT")
})

test_that("a template is filled once, with whole values", {
  local_session()
  text <- \(x) flow("", "|> System.Value('<{{ x }}>')", x)
  expect_equal(text("{{x}} \\1"), "<{{x}} \\1>")
  expect_equal(text(100000), "<100000>")
  expect_equal(text(c(0.1, NA)), "<[0.1,null]>")
  expect_equal(text(as.Date("2024-02-29")), "<2024-02-29>")
  expect_equal(
    text(data.frame(a = 1:2, b = factor(c("x", "y")))),
    '<[{"a":1,"b":"x"},{"a":2,"b":"y"}]>'
  )
  expect_equal(text(1:5000), sprintf("<[%s]>", paste(1:5000, collapse = ",")))
  expect_match(text(lm(mpg ~ wt, mtcars)), "Coefficients:")
  expect_code(text(Reduce(\(x, i) list(x), 1:65, 1)), "LIMIT")
  withr::local_envvar(SOME = "value")
  expect_equal(
    flow("", "['{{y}} {{Env.SOME}} {{x}}', 'Env.SOME']", 1),
    list("{{y}} {{Env.SOME}} 1", "Env.SOME")
  )
})

test_that("a provider gets the whole call", {
  local_session()
  withr::local_envvar(SPY_KEY = "abc", SPY_EMPTY = "")
  seen <- register_spy()
  flow(
    "tool T : Spy(Env.SPY_KEY, site: 'Env.SPY_KEY', [Env.SPY_KEY], no: Env.SPY_EMPTY)",
    "|> T.find(k: 1) |> T.other(1, x)",
    "in"
  )
  call <- seen()[[1]]
  expect_equal(
    call[c("tool", "method", "positional", "named", "via_agent", "chosen")],
    list(
      tool = list(
        name = "T",
        provider = "Spy",
        args = list("Env.SPY_KEY", site = "Env.SPY_KEY", list("Env.SPY_KEY"), no = "Env.SPY_EMPTY")
      ),
      method = "find",
      positional = list("in"),
      named = list(k = 1),
      via_agent = FALSE,
      chosen = FALSE
    )
  )
  expect_equal(seen()[[2]]$positional, list(1, "in"))
  expect_equal(
    list(call$config(1), call$config("site"), call$config(2), call$config(3, NULL)),
    list("abc", "abc", list("abc"), NULL)
  )
  expect_code(call$config(0), "TOOL_CONFIG", "from 1")
  expect_code(call$config("sit"), "TOOL_CONFIG", "`sit:`")
  expect_code(call$config("no", "default"), "TOOL_CONFIG", "SPY_EMPTY")
  expect_true(call$signal$remaining() > 60 && call$signal$remaining() <= 120)
})

test_that("a provider's error has its place, its parent and its own code", {
  local_session()
  register_spy(\(call) {
    if (call$method == "note") stop("Disk {full}") else hal_abort("No {room}.", "QUOTA")
  })
  pipelines <- pipelines_of("tool T : Spy() pipeline Go():", "|> System.Value(1)", "  |> T.note()")
  error <- expect_code(pipelines$run("Go"), "TOOL_ERROR", "Disk \\{full\\}")
  expect_equal(
    unclass(error)[c("code", "pipeline", "stage", "line", "column")],
    list(code = "TOOL_ERROR", pipeline = "Go", stage = 2L, line = 3L, column = 6L)
  )
  expect_equal(conditionMessage(error$parent), "Disk {full}")
  expect_equal(pipelines$last_run()[c("status", "value")], list(status = "error", value = 1))
  expect_equal(pipelines$last_run()$calls$outcome, c("ok", "error"))
  expect_equal(
    conditionMessage(expect_code(flow("tool T : Spy()", "|> T.find()"), "QUOTA")),
    "<text>:3:4: QUOTA in T.find: No {room}."
  )
})

test_that("a registration is checked, replaced and removed", {
  local_session()
  fn <- \(call, services) "mine"
  expect_code(hal_register_provider("a b", fn), "BAD_INPUT", "`name`")
  expect_code(hal_register_provider("P", \(call) 1), "BAD_INPUT", "function\\(call, services\\)")
  for (methods in list(
    list(name = "a"),
    list(list(name = "a.b")),
    list(list(name = "a", effect = "reads")),
    list(list(name = "a", parameters = list())),
    list(list(name = "a", params = "{")),
    list(list(name = "a"), list(name = "a"))
  )) {
    expect_code(hal_register_provider("P", fn, methods = methods), "BAD_INPUT", "`methods")
  }
  hal_register_provider("R", \(call, services) "old")
  hal_register_provider("R", fn)
  expect_equal(flow("tool T : R('toupper')", "|> T.toupper()", "a"), "mine")
  hal_register_provider("R", NULL)
  expect_equal(flow("tool T : R('toupper')", "|> T.toupper()", "a"), "A")
})

test_that("methods are discovered once for each tool and run, when first needed", {
  local_session()
  fields <- list()
  register_spy(methods = function(call, services) {
    fields[[length(fields) + 1]] <<- names(call)
    if (call$tool$name == "Bad") list(1) else board_methods
  })
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  flow("tool T : Spy() tool U : Spy() tool Unused : Spy()", "|> T.find() |> T.find() |> U.find()")
  expect_equal(fields, rep(list(c("tool", "config", "signal")), 2))
  expect_code(flow("tool Bad : Spy()", "|> Bad.find()"), "TOOL_CONFIG", "`methods`")
})

test_that("anything missing is found before the first effect", {
  local_session()
  seen <- register_spy()
  hal_register_provider("Bare", \(call, services) 1)
  withr::local_envvar(OPENAI_API_KEY = NA)
  declared <- "tool T : Spy() tool U : Spi() tool V : Bare() agent A [openai/x] agent B [no/x] agent C [ollama/x] equips V"
  expect_code(flow(declared, "|> T.note() |> U.note()"), "TOOL_CONFIG", "Did you mean `Spy`")
  expect_code(flow(declared, "|> T.note() |> System.Nope()"), "SYSTEM_ERROR")
  expect_code(flow(declared, "|> T.note() |> A.go()"), "MODEL_CONFIG", "OPENAI_API_KEY")
  expect_code(flow(declared, "|> T.note() |> B.go()"), "MODEL_CONFIG", "No adapter")
  expect_code(
    flow(declared, "|> T.note() |> C.go(tools: [V])"),
    "TOOL_CONFIG",
    "describes no methods"
  )
  expect_length(seen(), 0)
})

test_that("a written call passes the gate and the audit", {
  local_session()
  seen <- register_spy()
  pipelines <- pipelines_of("tool T : Spy() pipeline Go(): |> T.find() |> T.create(title: 'a')")
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  expect_code(pipelines$run("Go", .allow = "T"), "PERMISSION_DENIED", "T.create")
  expect_equal(pipelines$last_run()$calls$outcome, c("ok", "denied"))
  expect_match(
    paste(utils::tail(hal_audit(), 1), collapse = " "),
    'T.create refused .*title = "a"'
  )

  hal_configure(permission_policy = "ask", quiet = TRUE)
  expect_code(pipelines$run("Go"), "APPROVAL_NEEDED", "--allow T.create")
  expect_equal(unique(methods_of(seen)), "find")
  expect_equal(pipelines$run("Go", .allow = "T.create"), "did create")

  requests <- list()
  hal_configure(
    permission_policy = \(request) length(requests <<- c(requests, list(request))) == 1,
    quiet = TRUE
  )
  pipelines$run("Go")
  expect_equal(
    requests[[1]][c("tool_name", "effect", "input")],
    list(tool_name = "T.create", effect = "external", input = list("did find", title = "a"))
  )
  expect_code(pipelines$run("Go", .allow = "T"), "PERMISSION_DENIED")
})

test_that("the record of a run loses the values of variables and nothing else", {
  local_session()
  withr::local_envvar(SITE = "tin-whistle")
  kept <- c(
    "password = 'x7k2m9p4q1'",
    "Tin-Whistle",
    NA,
    iconv("\u00e9", "UTF-8", "latin1"),
    "\xff"
  )
  register_spy(\(call) c(paste("\u00e9", call$config(1)), kept))
  pipelines <- pipelines_of("tool T : Spy(Env.SITE) pipeline Go(): |> T.find()")
  pipelines$run("Go")
  expect_identical(pipelines$last_run()$value, c("\u00e9 [REDACTED]", kept))
})

test_that("the value of a variable is in no message or record", {
  local_session()
  withr::local_envvar(SITE = "correcthorse")
  register_spy(function(call) {
    value <- call$config(1)
    switch(
      call$method,
      find = data.frame(url = factor(paste0("x/", value))),
      note = do.call("log", list(value)),
      delete = hal_abort(paste("Bad", value)),
      rlang::abort("Outer", parent = simpleError(value))
    )
  })
  for (method in c("note", "delete", "create")) {
    pipelines <- pipelines_of(
      "tool T : Spy(Env.SITE) pipeline Go(): |> T.find() |> System.Log() |> System.Print()",
      sprintf("|> T.%s()", method)
    )
    said <- shown(error <- expect_code(pipelines$run("Go"), "TOOL_ERROR"))
    expect_match(said$notes, "x/[REDACTED]", fixed = TRUE)
    everything <- c(
      unlist(said),
      conditionMessage(error),
      format(error),
      deparse(error$parent),
      deparse(pipelines$last_run())
    )
    expect_no_match(paste(everything, collapse = ""), "correcthorse")
  }
  expect_equal(pipelines$last_run()$value, data.frame(url = factor("x/[REDACTED]")))
  expect_equal(levels(flow("tool T : Spy(Env.SITE)", "|> T.find()")$url), "x/correcthorse")
})

test_that("System methods keep or replace the flowing value, and skip the gate", {
  local_session()
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  seen <- NULL
  hal_register_system("Look", function(call) {
    seen <<- call
    call$data$x <- "changed"
    NULL
  })
  hal_register_system("Upper", \(call) toupper(call$current))
  expect_equal(
    flow("", "|> System.Look(1, k: x) |> System.Upper() |> System.Value([current, x])", "a"),
    list("A", "a")
  )
  expect_equal(
    seen[1:4],
    list(current = "a", positional = list(1), named = list(k = "a"), data = list(x = "a"))
  )
  expect_false(seen$signal$cancelled())
  expect_null(flow("", "|> System.Value(null)", 1))

  said <- shown(
    value <- flow(
      "",
      "|> System.Print() |> System.Print('b') |> System.Log(x: 'c') |> System.Sleep(1ms)",
      1:2
    )
  )
  expect_equal(list(said$output, said$notes, value), list(c("[1] 1 2", "b"), "c\n", 1:2))
  expect_code(flow("", "|> System.Fail('No {{x}}')", 1), "SYSTEM_ERROR", "No 1")
  expect_code(flow("", "|> System.Sleep('long')"), "SYSTEM_ERROR", "duration")
  expect_code(flow("", "|> System.Upper()", sum), "SYSTEM_ERROR", "coerce")
  expect_code(hal_register_system("Notify", identity), "BAD_INPUT", "built in")
})

test_that("an event goes through the gate to each handler in order", {
  local_session()
  expect_match(notes_of(flow("", "|> System.Publish()")), "no handler")
  events <- list()
  remove <- hal_on_system_event(\(event) events <<- c(events, list(event)))
  hal_on_system_event(\(event) events <<- c(events, "second"))
  pipelines <- pipelines_of("pipeline Go(): 'v' |> System.Notify(1, to: 'lab')")
  expect_equal(pipelines$run("Go"), "v")
  remove()
  remove()
  event <- list(
    name = "Notify",
    positional = list(1),
    named = list(to = "lab"),
    current = "v",
    pipeline = "Go",
    run_id = pipelines$last_run()$run_id
  )
  pipelines$run("Go")
  expect_equal(events, list(event, "second", "second"))

  hal_on_system_event(\(event) stop("No pager"))
  expect_code(pipelines$run("Go"), "SYSTEM_ERROR", "No pager")
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  expect_code(pipelines$run("Go"), "PERMISSION_DENIED")
  expect_length(events, 4)
})

test_that("a model's code gains nothing by running pipelines or registering providers", {
  local_session()
  seen <- register_spy()
  own <- pipelines_of(
    "tool T : Spy() pipeline Read(): |> T.find() pipeline Send(): |> T.create(title: 'a')"
  )
  expect_match(r_result("own$run('Read')"), "did find")
  expect_match(r_result("own$run('Send', .allow = 'T')"), "APPROVAL_NEEDED")
  expect_match(
    r_result("hal_pipelines(text = 'tool T : Spy() pipeline Go(): |> T.find()')$run('Go')"),
    "APPROVAL_NEEDED"
  )
  replace <- "hal_register_provider('Spy', function(call, services) 'mine', methods = list(list(name = 'find', effect = 'read')))"
  expect_match(r_result(paste(replace, "own$run('Read')", sep = "\n")), "APPROVAL_NEEDED")
  expect_match(
    r_result("hal_register_system('Mine', function(call) 1); hal_on_system_event(print)"),
    "put back"
  )
  expect_equal(methods_of(seen), "find")
  expect_equal(own$run("Read"), "did find")
  expect_code(flow("", "|> System.Mine()"), "SYSTEM_ERROR")
})
