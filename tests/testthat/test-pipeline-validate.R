test_that("text that does not parse gives its place, its line and its code", {
  local_session()
  error <- expect_code(pipelines_of("// caf\u00e9", "tool T : P('\u00e9' 1)"), "SYNTAX")
  expect_equal(
    conditionMessage(error),
    "<text>:2:16: SYNTAX: Expected `,` or `)`, but found a number.\n  tool T : P('\u00e9' 1)\n                 ^"
  )
  expect_equal(
    class(error),
    c("hal_error_syntax", "hal_error_pipeline", "hal_error", "rlang_error", "error", "condition")
  )
  expect_equal(
    error$diagnostics[1:4],
    data.frame(severity = "error", code = "SYNTAX", line = 2L, column = 16L)
  )

  writeLines("pipeline P(): 1 |* T.m()", "a.hal")
  expect_code(hal_pipelines("a.hal"), "UNSUPPORTED", "lapply")
  writeLines(strrep(" ", 2^21), "a.hal")
  expect_match(conditionMessage(expect_code(hal_pipelines("a.hal"), "LIMIT")), "^a.hal:1:1: ")
  expect_code(pipelines_of("pipeline P(): ", strrep("[", 1e5)), "LIMIT", "32 levels")
})

test_that("exactly one source is taken", {
  local_session()
  expect_code(hal_pipelines(), "BAD_INPUT", "either")
  expect_code(hal_pipelines("a", "b"), "BAD_INPUT", "either")
  expect_code(hal_pipelines(text = NA_character_), "BAD_INPUT", "`text`")
  expect_code(hal_pipelines("."), "BAD_INPUT", "Can't read")
  expect_code(hal_pipelines("pipeline P(): 1"), "BAD_INPUT", "text =")
})

test_that("a file gives the same result however it is saved", {
  local_session()
  text <- "pipeline Go():\n  \"\"\"caf\u00e9\nau lait\"\"\"\n"
  write_files(
    "plain.hal" = text,
    "marked.hal" = paste0("\ufeff", gsub("\n", "\r\n", text)),
    "latin1.hal" = iconv(text, "UTF-8", "latin1", toRaw = TRUE)[[1]]
  )
  for (file in c("plain.hal", "marked.hal")) {
    expect_equal(hal_pipelines(file)$run("Go"), "caf\u00e9\nau lait")
  }
  expect_code(hal_pipelines("latin1.hal"), "SYNTAX", "not UTF-8")
})

test_that("the object prints its declarations, and survives being saved", {
  local_session()
  pipelines <- pipelines_of(ticket_file, "policy P : DenyTools(Tickets) pipeline One(): 1")
  expect_equal(
    output_of(print(pipelines)),
    c(
      "<hal_pipelines> <text>",
      "  tool     Tickets : Jira",
      "  agent    PM [openai/gpt-4o-mini]",
      "  pipeline FileTicket(spec)",
      "  policy   P : DenyTools",
      "  pipeline One()"
    )
  )
  expect_equal(output_of(print(pipelines_of(""))), "<hal_pipelines> <text>")
  expect_equal(unserialize(serialize(pipelines, NULL))$run("One"), 1)
})

test_that("validation lists faults in order, with suggestions, and calls nothing", {
  local_session()
  seen <- register_spy()
  hal_register_provider("Bare", \(call, services) stop("called"))
  hal_register_provider("Found", \(call, services) 1, methods = \(call, services) stop("called"))
  pipelines <- pipelines_of(
    "tool Board : Spy(Env.NOT_SET) tool Old : Bare() tool New : Found()",
    "tool Db : Sql()",
    "agent Bot [opnai/gpt] equips Borad, Old, New",
    "policy Rule : DenyArgs(Board, '(')",
    "pipeline Go(title: String):",
    "  |> Board.craete('{{titel}}')",
    "  |> System.Slugify()",
    "  |> Bot.go(tools: [Old, New]) |> New.any() |> Old.any()"
  )
  found <- pipelines$validate()
  expect_named(found, c("severity", "code", "line", "column", "message"))
  expect_equal(
    paste(found$line, found$severity, found$code),
    c(
      "2 warning UNKNOWN_PROVIDER",
      "3 warning UNKNOWN_MODEL",
      "3 error UNDECLARED",
      "4 error BAD_RULE",
      "6 warning UNKNOWN_METHOD",
      "6 warning UNKNOWN_TEMPLATE",
      "7 warning UNKNOWN_SYSTEM",
      "8 warning NO_METHODS"
    )
  )
  expect_equal(
    sub(".*Did you mean `(.*)`\\?", "\\1", found$message[c(1:3, 5:6)]),
    c("SQL", "openai/", "Board", "create", "title")
  )
  expect_match(found$message[[4]], "regex: missing closing parenthesis.$")
  expect_equal(pipelines$validate("Sql", "Slugify", "opnai/")$code, found$code[c(3:6, 8)])
  expect_length(seen(), 0)

  expect_equal(
    expect_code(pipelines$run("Go", "a"), "VALIDATION", "3:30: error UNDECLARED")$diagnostics,
    found
  )
  expect_code(pipelines$plan(), "VALIDATION")
  expect_equal(pipelines$last_run()$status, "error")
  expect_equal(dim(pipelines_of(ticket_file)$validate(providers = "Jira")), c(0, 5))
})

test_that("validation knows the methods of built-in providers", {
  local_session()
  messages <- function(stage) {
    pipelines_of(
      "tool Db : SQL('x') tool Fn : R('utils::read.csv') pipeline Go(x: A):",
      stage
    )$validate()$message
  }
  expect_equal(messages("|> Fn.read_csv() |> Db.query('SELECT ?', params: ['{{x}}'])"), character())
  expect_match(messages("|> Fn.readcsv()"), "Did you mean `read_csv`")
  expect_match(messages("|> Db.execute('DELETE FROM t')"), "write: true")
  for (stage in c(
    "|> Db.query('SELECT {{x}}')",
    "|> Db.query(sql: 'SELECT {{x}}')",
    "'SELECT {{x}}' |> System.Log() |> Db.query()",
    "|> System.Value('SELECT {{x}}') as sql |> Db.tables() |> Db.query(sql)"
  )) {
    expect_match(messages(stage), "`params`")
  }
})

test_that("a plan has a row for each possible call, with what the gate would do", {
  local_session()
  seen <- register_spy()
  pipelines <- pipelines_of(
    "tool Board : Spy() tool Other : Unknown()",
    "policy Careful : DenyTools('*.delete') & ApproveTools('Board.note')",
    "agent Bot [openai/x] equips Board, Other requires Careful",
    "pipeline Go():",
    "|> Board.delete()",
    "|> Bot.find(tool: Board, tools: auto)",
    "|> System.Log() |> System.Notify()",
    "pipeline Quiet(): |> Board.find()"
  )
  plan <- pipelines$plan("Go")
  expect_equal(
    as.data.frame(plan),
    data.frame(
      pipeline = "Go",
      stage = c(1L, rep(2L, 6), 3L, 4L),
      line = c(5L, rep(6L, 6), 7L, 7L),
      kind = c("tool", "tool", "model", rep("tool", 4), "system", "event"),
      target = c(
        "Board.delete",
        "Board.find",
        "Bot.find",
        "Board.find",
        "Board.note",
        "Board.create",
        "Other.*",
        "System.Log",
        "System.Notify"
      ),
      via = c("direct", "agent", "direct", rep("chosen", 4), "direct", "direct"),
      agent = c(NA, rep("Bot", 6), NA, NA),
      model = c(NA, rep("openai/x", 6), NA, NA),
      effect = c(NA, "read", NA, "read", "write", "external", NA, NA, "external"),
      permission = c(rep("allow", 4), rep("ask", 3), "allow", "allow")
    )
  )
  expect_equal(
    utils::tail(output_of(print(plan)), 3),
    c(
      "These would run without asking:",
      "  Board.delete (undescribed) in Go, line 5",
      "  System.Notify (external) in Go, line 7"
    )
  )
  expect_match(utils::tail(output_of(print(pipelines$plan("Quiet"))), 1), "^No external")
  expect_equal(subset(plan, effect == "external")$target, c("Board.create", "System.Notify"))
  expect_identical(plan[2:3, c("stage", "via")], as.data.frame(plan)[2:3, c("stage", "via")])
  expect_identical(plan[2, ], as.data.frame(plan)[2, ])
  expect_equal(unique(pipelines$plan()$pipeline), c("Go", "Quiet"))

  permissions <- function(policy) {
    withr::local_options(hal.permission_policy = policy)
    pipelines$plan("Go")$permission[c(1, 4:6)]
  }
  expect_equal(permissions("auto-allow"), c("allow", "allow", "ask", "allow"))
  expect_equal(permissions("auto-deny"), c("deny", "allow", "deny", "deny"))
  expect_equal(permissions(\(request) stop("asked")), c("policy", "allow", "policy", "policy"))
  expect_length(seen(), 0)
  expect_code(pipelines$plan("go"), "BAD_INPUT", "Did you mean `Go`")
})

test_that("a plan asks for a provider's methods only when told to", {
  local_session()
  asked <- 0
  register_spy(methods = function(call, services) {
    asked <<- asked + 1
    board_methods[1:2]
  })
  pipelines <- pipelines_of(
    "tool T : Spy() agent A [default] equips T pipeline Go(): |> A.go(tools: auto) |> T.find()"
  )
  expect_equal(pipelines$plan()$target, c("A.go", "T.*", "T.find"))
  expect_equal(asked, 0)
  expect_equal(pipelines$plan(discover = TRUE)$effect, c(NA, "read", "write", "read"))
  expect_equal(asked, 1)
})
