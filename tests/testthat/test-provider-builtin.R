test_that("R functions are called as R's pipe would call them", {
  local_session()
  minus <- function(a, b) a - b
  fns <- "tool F : R('utils::head', 'mean', 'minus', 'stats::quantile', 'Sys.Date', 'stats::lm', effect: read)"
  expect_equal(flow(fns, "|> F.head(2)", mtcars), head(mtcars, 2))
  expect_equal(flow(fns, "|> F.mean(na_rm: true)", c(1, NA)), 1)
  expect_equal(flow(fns, "|> F.quantile(probs: [0, 1], names: false)", 1:5), c(1, 5))
  expect_equal(
    flow(fns, "|> F.minus(1) |> F.minus(10, current) |> F.minus(b: current, a: 0)", 5),
    -6
  )
  expect_equal(flow(fns, "|> F.minus(x, 2)", 5), 3)
  expect_s3_class(flow(fns, "|> F.Sys_Date()", 5), "Date")
  expect_equal(coef(flow(fns, "|> F.lm(formula: 'mpg ~ wt')", mtcars)), coef(lm(mpg ~ wt, mtcars)))
  expect_identical(flow(fns, "|> F.head(1)", quote(stop("evaluated"))), quote(stop()))
  expect_code(flow(fns, "|> F.median()"), "TOOL_CONFIG", "no method `median`")
  expect_code(flow("tool F : R('nowhere')", "|> F.nowhere()"), "TOOL_CONFIG", "Can't find")
  expect_code(flow("tool F : R('nopkg::f')", "|> F.f()"), "TOOL_CONFIG", "package nopkg")
})

test_that("R functions are described from their formals or their tool, and obey the denylist", {
  model <- local_model(uses("F__twice", n = 21))
  hal_register_tool(\(n) 2 * n, "twice", "Doubles.", list(n = "integer"))
  pad <- function(text, width = 10L, ...) NULL
  declared <- "tool F : R('twice', 'pad', 'base::unlink') agent A [default] equips F"
  flow(declared, "|> A.go(tools: auto)", .allow = "F")
  tools <- offered(last_body(model))
  expect_named(tools, c("F__twice", "F__pad"))
  expect_equal(
    c(tools$F__twice$description, tools$F__twice$schema$properties$n$type, results(model)),
    c("Doubles.", "integer", "42")
  )
  expect_equal(tools$F__pad$schema$required, list("text"))
  expect_equal(lengths(tools$F__pad$schema$properties), c(text = 0, width = 1))

  write_files(kept = "a")
  pipelines <- pipelines_of(declared, "pipeline Go(): 'kept' |> F.unlink()")
  expect_equal(
    unlist(pipelines$plan()[c("effect", "permission")]),
    c(effect = "external", permission = "deny")
  )
  expect_code(pipelines$run("Go"), "PERMISSION_DENIED", "eval_denylist")
  expect_true(file.exists("kept"))
  hal_configure(eval_denylist = "pad", quiet = TRUE)
  expect_code(flow(declared, "|> F.pad()"), "PERMISSION_DENIED")
  pipelines$run("Go")
  expect_false(file.exists("kept"))
})

test_that("HTTP sends values as values, and never the flowing one unasked", {
  local_session()
  service <- local_service(list(body = list(id = 7, tags = list("one"))))
  withr::local_envvar(API = "api-token-7731")
  api <- sprintf("tool Api : HTTP('%s/v1/', token: Env.API, write: true)", service$url)
  expect_equal(
    flow(
      api,
      "|> Api.get('/items/{{x}}?a={{x}}', q: x, n: [1, 100000], none: null)",
      "a/b?c&d #"
    )$id,
    7
  )
  escaped <- "a%2Fb%3Fc%26d%20%23"
  expect_equal(paths_of(service), sprintf("/v1/items/%1$s?a=%1$s&q=%1$s&n=1&n=100000", escaped))
  flow(
    api,
    "|> Api.post(path: 'items') as item |> Api.put('items/{{item.id}}', tags: item.tags, note: null)",
    "private"
  )
  expect_equal(
    bodies(service)[2:3],
    list(set_names(list(), character()), list(tags = list("one"), note = NULL))
  )
  expect_equal(service$requests()[[3]]$headers$authorization, "Bearer api-token-7731")

  expect_code(flow(api, "|> Api.get()", "private"), "TOOL_ERROR", "`path` is missing")
  for (path in c("../admin", "%2e%2e/admin", paste0(service$url, "/admin"))) {
    expect_code(flow(api, "|> Api.get(x)", path), "TOOL_ERROR", "under the base URL")
  }
  expect_code(flow(api, "|> Api.delete('items/{{x}}')", ".."), "TOOL_ERROR", "under the base URL")
  expect_code(
    flow(sub(", write: true", "", api), "|> Api.post('items')"),
    "TOOL_CONFIG",
    "write: true"
  )
  expect_length(service$lines(), 3)
})

test_that("an HTTP error is an error, and a model's arrays stay arrays", {
  local_model(uses("Api__post", path = "items", tags = list("one")))
  service <- local_service(list(body = "made"), list(status = 404, body = "No such item"))
  api <- sprintf("tool Api : HTTP('%s', write: true) agent A [default] equips Api", service$url)
  flow(api, "|> A.go(tools: auto)", .allow = "Api.post")
  expect_equal(last_body(service), list(tags = list("one")))
  expect_code(flow(api, "|> Api.get('items')"), "TOOL_ERROR", "404: No such item")
})

for (scheme in c("sqlite", "duckdb")) {
  test_that(paste("SQL reads, writes and keeps values as values on", scheme), {
    local_session()
    withr::defer(connections_close())
    db <- sprintf(
      "tool Db : SQL('%1$s:lab.db', write: true) tool Read : SQL('%1$s:lab.db')",
      scheme
    )
    expect_code(flow(db, "|> Read.tables()"), "TOOL_CONFIG", "does not exist")
    flow(db, "|> Db.execute('CREATE TABLE \"my runs\" (id INTEGER, note TEXT)')")
    notes <- data.frame(id = 1:2, note = c("caf\u00e9", "'); DROP TABLE x; --"))
    expect_equal(
      flow(db, "|> Db.execute('INSERT INTO \"my runs\" VALUES (?, ?)', params: x)", notes),
      2
    )
    expect_equal(flow(db, "|> Read.tables()", "ignored"), data.frame(name = "my runs"))
    expect_equal(
      flow(db, "|> Read.columns()", "my runs"),
      data.frame(name = c("id", "note"), type = c("integer", "character"))
    )
    expect_equal(
      flow(
        db,
        "|> Read.query('SELECT id FROM \"my runs\" WHERE note = ?', [x])",
        notes$note[[2]]
      )$id,
      2
    )

    for (sql in c('DELETE FROM "my runs"', 'SELECT 1; COMMIT; DELETE FROM "my runs"')) {
      expect_code(flow(db, "|> Read.query()", sql), "TOOL_ERROR", "one SELECT")
    }
    suppressWarnings(flow(db, "|> Read.query()", 'WITH a AS (SELECT 1) DELETE FROM "my runs"'))
    expect_code(flow(db, "|> Read.query('SELECT * FROM nowhere')"), "TOOL_ERROR", "nowhere")
    expect_code(flow(db, "|> Read.execute('DROP TABLE x')"), "TOOL_CONFIG", "write: true")
    everything <- \() flow(db, "|> Read.query()", 'SELECT * FROM "my runs"')
    withr::with_options(list(hal.max_rows = 1), expect_code(everything(), "LIMIT", "hal.max_rows"))
    withr::with_options(list(hal.max_rows = 2), expect_equal(everything(), notes))
  })

  test_that(paste("a connection is kept, reopened and closed on", scheme), {
    local_session()
    hal_register_provider("Db", \(call, services) services$sql(call$positional[[1]]))
    open <- \(url) flow("tool T : Db()", "|> T.open()", url)
    first <- open(paste0(scheme, ":a.db"))
    expect_identical(open(paste0(scheme, ":./a.db")), first)
    expect_identical(open(first), first)
    DBI::dbDisconnect(first)
    second <- open(paste0(scheme, ":a.db"))
    expect_true(DBI::dbIsValid(second))
    connections_close()
    expect_false(DBI::dbIsValid(second))
    expect_code(open("oracle:a"), "TOOL_CONFIG", "sqlite:path")
  })

  test_that(paste("a query leaves the user's open transaction alone on", scheme), {
    local_session()
    con <- DBI::dbConnect(if (scheme == "sqlite") RSQLite::SQLite() else duckdb::duckdb())
    withr::defer(DBI::dbDisconnect(con))
    DBI::dbWriteTable(con, "t", data.frame(a = 1))
    DBI::dbBegin(con)
    DBI::dbExecute(con, "INSERT INTO t VALUES (2)")
    expect_code(
      flow("tool Db : SQL(connection: 'con')", "|> Db.query('SELECT * FROM t')"),
      "TOOL_ERROR",
      "transaction"
    )
    DBI::dbCommit(con)
    expect_equal(flow("tool Db : SQL(connection: 'con')", "|> Db.query('SELECT * FROM t')")$a, 1:2)
  })
}

test_that("a model can query a pool", {
  model <- local_model(uses(
    "Db__query",
    sql = "SELECT count(*) AS n FROM cars WHERE cyl = ?",
    params = list(4)
  ))
  cars <- pool::dbPool(RSQLite::SQLite(), dbname = "cars.db")
  withr::defer(pool::poolClose(cars))
  DBI::dbWriteTable(cars, "cars", mtcars)
  flow("tool Db : SQL(connection: 'cars') agent A [default] equips Db", "|> A.go(tools: auto)")
  expect_named(offered(last_body(model)), c("Db__tables", "Db__columns", "Db__query"))
  expect_equal(results(model), '[{"n":11}]')
  expect_equal(cars$counters$taken, 0)
})

files_flow <- function(stages, x = NULL, write = "true") {
  writeLines(
    c(sprintf("tool Docs : Files('docs', write: %s) pipeline Go(x: A):", write), stages),
    "flows/a.hal"
  )
  hal_pipelines("flows/a.hal")$run("Go", x)
}

test_that("Files reads, lists, searches and changes the files under its root", {
  local_session()
  write_files(
    "flows/docs/a.md" = "\ufeffcaf\u00e9\r\ntwo\r\n",
    "flows/docs/data/b.csv" = "two,three\n",
    "flows/docs/.gitignore" = "data\n",
    "flows/docs/latin1.txt" = as.raw(c(99, 233))
  )
  expect_equal(files_flow("|> Docs.read()", "a.md"), "caf\u00e9\ntwo\n")
  expect_equal(
    files_flow("|> Docs.list()", "ignored"),
    c(".gitignore", "a.md", "data/b.csv", "latin1.txt")
  )
  expect_equal(files_flow("|> Docs.list('none/*.csv')"), character())
  expect_equal(
    files_flow("|> Docs.search('^two')"),
    data.frame(path = c("a.md", "data/b.csv"), line = 2:1, text = c("two", "two,three"))
  )
  expect_equal(dim(files_flow("|> Docs.search('absent')")), c(0, 3))
  expect_code(files_flow("|> Docs.read('latin1.txt')"), "TOOL_ERROR", "not UTF-8")
  withr::with_options(
    list(hal.max_rows = 1),
    expect_code(files_flow("|> Docs.search('two')"), "LIMIT")
  )

  expect_equal(files_flow("|> Docs.write(path: 'new/c.txt') |> Docs.read()", "text"), "text")
  files_flow("|> Docs.edit('a.md', 'two', '2\\n3')")
  expect_equal(read_bytes("flows/docs/a.md"), charToRaw("\ufeffcaf\u00e9\r\n2\r\n3\r\n"))
  expect_code(
    files_flow("|> Docs.edit('data/b.csv', 't', 'T')"),
    "TOOL_ERROR",
    "`old` occurs 2 times"
  )
  expect_code(
    files_flow("|> Docs.write('a.md', '')", write = "false"),
    "TOOL_CONFIG",
    "write: true"
  )
})

test_that("Files keeps to its root, and off private, start-up and secret-holding files", {
  local_session()
  write_files(
    "flows/out.txt" = "outside",
    "flows/docs/ids.sav" = "outside",
    "flows/docs/key.R" = paste0("x <- '", github_token, "'")
  )
  file.symlink(c("../out.txt", ".."), c("flows/docs/link", "flows/docs/up"))
  hal_configure(private = "flows/docs/*.sav", quiet = TRUE)
  for (path in c("../out.txt", "link", "up/out.txt", normalizePath("flows/out.txt"))) {
    expect_code(files_flow("|> Docs.read()", path), "TOOL_ERROR", "outside")
    expect_code(files_flow("|> Docs.write(x, 'changed')", path), "TOOL_ERROR", "outside")
  }
  expect_code(files_flow("|> Docs.list('../*')"), "TOOL_ERROR", "outside")
  expect_code(files_flow("|> Docs.read('ids.sav')"), "TOOL_ERROR", "private")
  expect_equal(files_flow("|> Docs.list()"), "key.R")
  expect_equal(nrow(files_flow("|> Docs.search('outside')")), 0)
  expect_code(files_flow("|> Docs.write('.Rprofile', 'a')"), "TOOL_ERROR", "start-up")
  expect_code(files_flow("|> Docs.write('key.R', '[REDACTED]')"), "TOOL_ERROR", "destroy")
  expect_equal(read_file("flows/out.txt"), "outside")
})

test_that("VectorStore adds, searches and deletes, in a file that a new session reads", {
  local_session()
  store <- "tool V : VectorStore(namespace: 'docs', path: 'store.jsonl', write: true)"
  flow(
    store,
    "|> V.add(id: ['a', 'b']) |> V.add('third text') |> V.delete()",
    c("red apples", "green pears")
  )
  expect_no_match(read_file("store.jsonl"), "third")
  restore_state()
  found <- flow(store, "|> V.search(n: 1)", "Pears, green!")
  expect_equal(found[1:3], data.frame(id = "b", text = "green pears", score = 1))
  expect_equal(nrow(flow("tool V : VectorStore(namespace: 'docs')", "|> V.search('pears')")), 0)
})

test_that("VectorStore uses the embeddings of a model that is named", {
  embedded <- \(...) {
    list(
      body = list(
        data = Map(
          \(vector, i) list(index = i - 1, embedding = vector),
          list(...),
          seq_len(...length())
        )
      )
    )
  }
  model <- local_model(embedded(c(1, 0), c(0, 1)), embedded(c(3, 4)))
  store <- "tool V : VectorStore(model: 'openai/small', write: true) tool Words : VectorStore()"
  found <- flow(store, "|> V.add() |> V.search('fruit')", c("car", "pear"))
  expect_equal(found[2:3], data.frame(text = c("pear", "car"), score = c(0.8, 0.6)))
  expect_equal(paths_of(model), rep("/v1/embeddings", 2))
  expect_code(flow(store, "|> Words.search('fruit')"), "TOOL_CONFIG", "2 dimensions")
})

everything_tool <- function() {
  sprintf("tool M : MCP('%s', args: ['%s', 'stdio'], FLAVOUR: 'mint')", node, everything_server())
}

servers_running <- function() {
  is_server <- \(child) {
    tryCatch(any(grepl("server-everything", ps::ps_cmdline(child))), error = \(error) FALSE)
  }
  length(Filter(is_server, ps::ps_children()))
}

test_that("an MCP server's tools are found and called, and it stops with the run", {
  model <- local_model(uses("M__get_sum", a = 1, b = 2))
  running <- NULL
  hal_register_system("Count", \(call) if (is.null(running <<- servers_running())) 1)
  pipelines <- pipelines_of(
    everything_tool(),
    "agent A [default] equips M pipeline Go(): 'hi' |> M.echo() as echo |> M.get_env() as env",
    "|> M.get_structured_content('Chicago') as weather |> A.go('Add.', [], tools: auto) |> System.Count()"
  )
  pipelines$run("Go")
  data <- pipelines$last_run()$data
  expect_equal(data$echo, "Echo: hi")
  expect_equal(jsonlite::parse_json(data$env)$FLAVOUR, "mint")
  expect_type(data$weather$temperature, "double")
  expect_match(results(model), "is 3")
  expect_equal(c(running, servers_running()), c(1, 0))

  expect_true("M.*" %in% pipelines$plan()$target)
  plan <- pipelines$plan(discover = TRUE)
  expect_setequal(plan$effect[plan$via == "chosen"], c("read", "external"))
  expect_match(utils::tail(output_of(print(plan)), 1), "start of M's server")
  expect_code(flow(everything_tool(), "|> M.get_sum('a', 2)"), "TOOL_ERROR")
  expect_equal(servers_running(), 0)
})

test_that("starting an MCP server passes the gate", {
  local_session()
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  server <- sprintf("tool M : MCP('%s')", fake_program("server", "touch started"))
  expect_code(flow(server, "|> M.echo()"), "PERMISSION_DENIED", "M.start")
  expect_false(file.exists("started"))
  hal_configure(permission_policy = "guarded", quiet = TRUE)
  expect_code(flow(server, "|> M.echo()"), "TOOL_ERROR")
  expect_true(file.exists("started"))
})

test_that("an MCP server is reached by its URL, with the token", {
  local_session()
  service <- local_service(list(status = 500))
  withr::local_envvar(MCP_KEY = "mcp-token-5512")
  expect_code(
    flow(sprintf("tool M : MCP(url: '%s/mcp', token: Env.MCP_KEY)", service$url), "|> M.echo()"),
    "TOOL_ERROR"
  )
  expect_equal(service$requests()[[1]]$headers$authorization, "Bearer mcp-token-5512")
})
