wrapped <- function() {
  table <- the$cache$wrappers
  is_wrapper <- \(env, symbol) !is.null(attr(eval(symbol, env), "hal_original"))
  as.character(table$symbols[unlist(Map(is_wrapper, table$envs, table$symbols))])
}

test_that("the wrappers are there during a call, and never after it", {
  local_session()
  options(hal.eval_timeout = 0.5)
  expect_equal(r_result("'unlink' %in% wrapped()"), "[1] TRUE")
  endings <- c(
    "stop('a')" = "Error",
    "repeat {}" = "timed out",
    "writeLines('a', '~/a.txt')" = "Permission denied",
    "invisible(loadNamespace('splines')); 'unlink' %in% wrapped()" = "TRUE"
  )
  for (code in names(endings)) {
    expect_match(r_result(code), endings[[code]])
    expect_equal(wrapped(), character(), label = code)
  }
  options(hal.eval_timeout = NULL)
  tryCatch(r_result("rlang::interrupt(); Sys.sleep(5)"), interrupt = identity)
  expect_equal(wrapped(), character())
  expect_null(the$watch)
})

test_that("a call is still watched after a turn inside it has ended", {
  local_session()
  local_model(
    runs("y <- hal::hal_do(1, 'Add one'); writeLines('a', '~/a.txt')"),
    writes(".data + 1"),
    says("Done.")
  )
  ask()
  expect_equal(y, 2)
  expect_false(file.exists("~/a.txt"))
  expect_equal(wrapped(), character())
})

test_that("a package that loads during a call is watched, and keeps no wrapper", {
  local_model(runs("fs::file_delete(paste0('a', '.txt')); loadNamespace('ragg')"))
  write_files(a.txt = "old")
  kept <- in_new_r({
    hal("Go")
    gone <- !file.exists("a.txt")
    hal_undo()
    imports <- as.list(parent.env(asNamespace("ragg")))
    c(gone, any(vapply(imports, \(x) !is.null(attr(x, "hal_original")), NA)))
  })
  expect_equal(kept, c(TRUE, FALSE))
  expect_equal(read_file("a.txt"), "old")
})

test_that("a wrapper that code has kept works outside a call, and in an R without hal", {
  local_session()
  r_result("kept <- base::file.create")
  expect_true(is.function(attr(kept, "hal_original")))
  expect_true(kept("~/a.txt"))
  saveRDS(kept, "kept.rds")
  expect_true(callr::r(\() readRDS("kept.rds")("b.txt") && !isNamespaceLoaded("hal")))
})

test_that("the watch works beside trace() and mocks", {
  local_session()
  seen <- new_environment(list(count = 0))
  count <- bquote(assign("count", .(seen)$count + 1, .(seen)))
  suppressMessages(trace("file.create", count, print = FALSE, where = baseenv()))
  expect_match(r_result("file.create('a.txt'); file.create('~/a.txt')"), "Permission denied")
  expect_equal(seen$count, 1)
  expect_s4_class(base::file.create, "functionWithTrace")
  suppressMessages(untrace("file.create", where = baseenv()))

  local({
    local_mocked_bindings(file_delete = \(path) "mocked", .package = "fs")
    expect_match(r_result("fs::file_delete('none')"), "mocked")
    expect_equal(fs::file_delete("none"), "mocked")
  })
  expect_match(r_result("fs::file_create('~/a.txt')"), "Permission denied")
  expect_equal(wrapped(), character())
})

test_that("code can't swallow a refusal, and the model is told how far it got", {
  local_session()
  said <- r_result("a <- 1; try(saveRDS(1, '~/a.rds')); a <- 2")
  expect_match(said, "1 of its 3 expressions had run")
  expect_equal(a, 1)
  expect_false(file.exists("~/a.rds"))
})

test_that("a question in mid-call is shown past captured output, and one yes covers the folder", {
  local_session()
  asked <- local_user("y")
  write_files(`../away/a.txt` = "old")
  save_both <- function() lapply(c("~/away/a.txt", "~/away/b.txt"), \(path) cat("new", file = path))
  said <- r_result("out <- capture.output(invisible(suppressMessages(save_both()))); out")
  expect_match(said, "^character\\(0\\)")
  expect_equal(c(asked(), length(list.files("~/away"))), c(1, 2))
  hush(hal_undo())
  expect_equal(c(list.files("~/away"), read_file("~/away/a.txt")), c("a.txt", "old"))
})

test_that("the time that the user takes to answer is not the code's", {
  local_session()
  options(hal.eval_timeout = 2, hal.permission_policy = function(call) {
    Sys.sleep(if (grepl("outside", call$reason)) 2.5 else 0)
    TRUE
  })
  expect_match(r_result("writeLines('a', '~/a.txt'); 1"), "^.1. 1\n.wrote")
})

test_that("a write through a link to a folder is undone", {
  local_session()
  local_user("y")
  write_files(`../away/a.txt` = "old")
  file.symlink(normalizePath("../away"), "data")
  helper <- function() cat("new", file = "data/a.txt")
  r_result("helper()")
  expect_equal(read_file("../away/a.txt"), "new")
  hush(hal_undo())
  expect_equal(read_file("../away/a.txt"), "old")
})

test_that("clearing the temporary folder asks, since undo keeps its copies there", {
  local_session()
  write_files(a.txt = "old")
  code <- "cat('new', file = 'a.txt'); unlink(file.path(tempdir(), 'hal-mirror*'), recursive = TRUE)"
  expect_match(r_result(code), "which undo needs")
  hush(hal_undo())
  expect_equal(read_file("a.txt"), "old")
})

test_that("a fork can't replace a file outside the project", {
  local_session()
  write_files(`../a.txt` = "old")
  said <- r_result("parallel::mclapply(1:2, \\(i) cat('new', file = '~/a.txt'), mc.cores = 2)")
  expect_match(said, "parallel worker can't replace")
  expect_equal(read_file("../a.txt"), "old")
})

test_that("a fork can't read a private file", {
  local_session()
  options(hal.private = "raw/")
  write_files(`raw/a.csv` = "unseen\n")
  path <- "raw/a.csv"
  said <- r_result("parallel::mclapply(c(path, path), readLines, mc.cores = 2)")
  expect_match(said, "which is private")
  expect_no_match(said, "unseen")
})

test_that("a file outside the project that a program or a worker is given is kept", {
  local_session()
  write_files(`../away/a b.txt` = "old", new.txt = "new")
  path <- normalizePath("../away/a b.txt")
  cluster <- parallel::makeCluster(1)
  withr::defer(parallel::stopCluster(cluster))
  helpers <- list(
    \() system(paste("cp new.txt", shQuote(path))),
    \() system("echo new >'../away/a b.txt'"),
    \() system2("cat", "new.txt", stdout = path),
    \() processx::run("dd", c("if=new.txt", paste0("of=", path))),
    \() callr::r(\(to) cat("new", file = to), list(path)),
    \() parallel::clusterCall(cluster, cat, "new", file = path)
  )
  for (helper in helpers) {
    expect_no_match(r_result("invisible(helper())"), "denied|Error")
    expect_match(read_file(path), "new", label = deparse1(helper))
    hush(hal_undo())
    expect_equal(read_file(path), "old", label = deparse1(helper))
  }
})

test_that("a folder outside the project is asked about before a program gets it", {
  local_session()
  write_files(`../away/a.txt` = "old")
  clear <- function() system("rm -r ../away")
  expect_match(r_result("clear()"), "program that may change .*away, which is outside")
  local_user("y")
  r_result("clear()")
  expect_false(dir.exists("../away"))
  hush(hal_undo())
  expect_equal(read_file("../away/a.txt"), "old")
})

test_that("a helper's write to a database asks, and its reads and scratch tables do not", {
  local_session()
  con <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite(), "../a.db"))
  memory <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  DBI::dbWriteTable(con, "t", data.frame(a = 1:3))
  query <- function(sql) DBI::dbGetQuery(con, sql)
  for (helper in list(
    \() query("DELETE FROM t"),
    \() lapply("DROP TABLE t", DBI::dbExecute, conn = con),
    \() DBI::dbWriteTable(con, "t", cars, overwrite = TRUE),
    \() DBI::dbRemoveTable(con, "t"),
    \() dplyr::copy_to(con, cars, "t", overwrite = TRUE, temporary = FALSE),
    \() dplyr::rows_append(dplyr::tbl(con, "t"), dplyr::tbl(con, "t"), in_place = TRUE)
  )) {
    expect_match(
      r_result("helper()"),
      "Permission denied.*can't be undone",
      label = deparse1(helper)
    )
  }
  for (helper in list(
    \() query("SELECT 'delete' FROM t"),
    \() DBI::dbWriteTable(con, "a", cars, temporary = TRUE),
    \() DBI::dbWriteTable(memory, "a", cars),
    \() dplyr::compute(dplyr::copy_to(con, cars, "b")),
    \() DBI::dbDisconnect(DBI::dbConnect(RSQLite::SQLite(), "../a.db"))
  )) {
    expect_no_match(r_result("helper()"), "denied|Error", label = deparse1(helper))
  }
  expect_equal(query("SELECT a FROM t")$a, 1:3)

  local_user("y")
  r_result("query('DELETE FROM t RETURNING a')")
  expect_equal(nrow(query("SELECT a FROM t")), 0)
  expect_match(notes_of(hal_undo()), "Can't take back: dbGetQuery")
})

test_that("what another process saves during a call is named and left alone", {
  local_model(runs(
    "cat(1, file = 'ours.txt'); file.create(go); while (file.exists(go)) Sys.sleep(0.01)"
  ))
  write_files(theirs.txt = "old")
  go <- withr::local_tempfile()
  other <- callr::r_bg(args = list(go), function(go) {
    while (!file.exists(go)) {
      Sys.sleep(0.01)
    }
    cat("saved", file = "theirs.txt")
    cat("new", file = "new.txt")
    unlink(go)
  })
  withr::defer(other$kill())
  expect_match(notes_of(hal("Go")), "Also changed meanwhile: new.txt, theirs.txt", all = FALSE)
  expect_equal(hush(hal_undo())$name, "ours.txt")
  expect_equal(c(read_file("theirs.txt"), read_file("new.txt")), c("saved", "new"))
})

test_that("undo asks before it takes back what changed while a program ran", {
  local_session()
  write_files(a.txt = "old", b.txt = "old")
  helper <- function() system("echo new > a.txt")
  r_result("helper(); cat('new', file = 'b.txt')")
  asked <- local_user("n")
  expect_equal(hush(hal_undo())$name, "b.txt")
  expect_equal(c(asked(), read_file("a.txt")), c("1", "new\n"))
})

test_that("a private file asks however its path was found", {
  local_session()
  options(hal.private = "raw/")
  write_files(`raw/a.csv` = "name\nunseen\n")
  for (reader in c("readLines", "readr::read_csv", "data.table::fread")) {
    said <- r_result(sprintf("lapply(list.files(recursive = TRUE), %s)", reader))
    expect_match(said, "Permission denied: this call uses the private path", label = reader)
    expect_no_match(said, "unseen")
  }
})

test_that("a host is asked about once, unless the user typed the address", {
  local_session()
  url <- paste0(local_service(list(on = "", body = "a\n1\n"))$url, "/a.csv")
  fetch <- \(reader) runs(sprintf("%s('%s')$a", reader, url))
  for (reader in c("read.csv", "readr::read_csv", "data.table::fread", "jsonlite::fromJSON")) {
    expect_match(result_of(fetch(reader)), "connects to 127.0.0.1", label = reader)
  }
  other <- runs(sprintf("read.csv('%s?other')$a", url))
  model <- local_model(fetch("read.csv"), says("Done."), other, other)
  ask(sprintf("Read %s.", url), reset = TRUE)
  asked <- local_user("y")
  ask("Again")
  expect_equal(results(model), rep("[1] 1", 3))
  expect_equal(asked(), 1)
})

test_that("a helper that drops a stash or a key asks first", {
  local_session()
  options(keyring_backend = "env")
  withr::defer(options(keyring_backend = NULL))
  drop_stash <- function() gert::git_stash_drop()
  drop_key <- function() keyring::key_delete("db")
  expect_match(r_result("drop_stash()"), "uses git_stash_drop\\(\\), which can't be undone")
  expect_match(r_result("drop_key()"), "uses key_delete\\(\\), which can't be undone")
})

test_that("secrets in objects, options, keyring and config are not sent when printed bare", {
  local_session()
  withr::local_options(keyring_backend = "env", my.api_token = "tk81hd0wnq")
  withr::local_envvar(store = "lantern-harbour-7")
  write_files(config.yml = "default:\n  db:\n    pwd: marmot-valley-3\n    host: example\n")
  settings <- list(db = list(password = "quince-ladder-9"))
  code <- paste(
    "cat(keyring::key_get('store'), unlist(config::get('db')), getOption('my.api_token'));",
    "settings <- settings$db[[1]]; cat('', settings)"
  )
  expect_warning(said <- r_result(code), class = "hal_warning_secret")
  expect_no_match(said, "lantern|marmot|tk81|quince")
  expect_match(said, "example")
})

test_that("fifty everyday calls ask nothing", {
  everyday <- readLines(test_path("fixtures", "everyday-calls.txt"))
  local_session()
  write_files(`data/raw.csv` = "g,v\na,1\nb,2\n", `R/clean.R` = "clean <- \\(d) na.omit(d)")
  expect_length(everyday, 50)
  reply <- do.call(calls, lapply(everyday, \(code) tool_call("eval_r", code = code)))
  said <- result_of(reply, new.env(parent = globalenv()))
  expect_length(said, 50)
  expect_equal(said[grepl("Permission denied|(^|\n)Error:", said)], character())
})

test_that("a helper that uses RStudio's terminal asks, and what its password box returns is learned", {
  local_model()
  loadNamespace("rstudioapi")
  local_mocked_bindings(callFun = \(...) "plum-otter-9035", .package = "rstudioapi")
  run_it <- \() rstudioapi::terminalExecute("ls")
  sign_in <- \() rstudioapi::askForPassword()
  expect_match(r_result("run_it()"), "terminalExecute\\(\\), which can't be undone")
  expect_warning(told <- r_result("cat(sign_in())"), class = "hal_warning_secret")
  expect_equal(told, "[REDACTED]")
})

test_that("code that outlasts its turn writes nothing, since undo would not have it", {
  local_model(runs("end_turn(); reached <- TRUE; writeLines('late', 'late.txt')"))
  end_turn <- function() {
    core_turn_cancel(turn_running()$handle)
    Sys.sleep(0.5)
  }
  ask()
  expect_true(reached)
  expect_false(file.exists("late.txt"))
})
