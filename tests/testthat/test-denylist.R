hits <- function(code, ..., denylist = NULL) {
  report <- inspect_code(code, list2env(list(...), parent = globalenv()), denylist)$report
  as.character(c(report$blocking, report$forbidden, report$hits))
}

test_that("it sees through what honest code does", {
  indirect <- c(
    "system2(x)",
    "base::system2(x)",
    "base:::'system2'(x)",
    "base::'system2'(x)",
    "(system2)(x)",
    "f <- function() if (a) system2(x)",
    "do.call('system2', list(x))",
    "do.call(system2, args)",
    "name <- 'system2'; do.call(name, args)",
    "get('system2')(x)",
    "match.fun(paste0('sys', 'tem2'))(x)",
    "getExportedValue('base', 'system2')(x)",
    "f <- system2; f(x)",
    "lapply(x, system2)",
    "sapply(x, FUN = 'system2')",
    "purrr::walk(x, ~ system2(.x))",
    "x %>% system2",
    "x |> system2()",
    "eval(parse(text = 'system2(x)'))",
    "eval(str2lang('system2(x)'))",
    "eval(call('system2', x))",
    "rlang::exec('system2', x)",
    "baseenv()$system2(x)",
    "function(a = system2(x)) a",
    "alias(x)",
    "list(f = system2)$f(x)",
    "if (a) system2 <- function(x) x; base::system2(x)"
  )
  for (code in indirect) {
    expect_equal(hits(code, alias = system2), "system2()", label = code)
  }
  expect_equal(hits("alias(x)", alias = unlink), "unlink()")
  for (code in c(
    "(system)(x)",
    "lapply(x, system)",
    "f <- system",
    "Map('system', x)",
    "if (a) system <- function(x) x; system(x)"
  )) {
    expect_equal(hits(code), "system()", label = code)
  }
  expect_match(hits("eval(parse(text = readLines(x)))"), "eval\\(\\) on text")
})

test_that("names of columns, arguments and variables are no hits", {
  plain <- c(
    "df$url; df[['source']]; df$q <- 1; df$unlink",
    "dplyr::select(df, url, source, q)",
    "mutate(df, url = tolower(url), x = source)",
    "ggplot(df, aes(q, system, colour = source))",
    "lm(q ~ source + system, df)",
    "qnorm(q = 0.5); f(source = 1, url = 2)",
    "q <- quantile(x); y <- q; sapply(q, round)",
    "with(df, tapply(q, source, mean))",
    "purrr::map(x, 'url')",
    "'unlink(x)' # system('ls')",
    "fit$save(); x@source",
    "for (url in urls) y <- url",
    "function(source) { y <- source }",
    "y <- url; get('url')",
    "q <- function(p) p; q(1)",
    "run(model); r(1); reset(x)",
    "df[, 1]; switch(a, b = , c = 1)"
  )
  for (code in plain) {
    expect_equal(hits(code, url = "a"), character(), label = code)
  }
})

test_that("equivalents and calls that act outside the session are hits", {
  outside <- c(
    "pipe('ls')",
    "processx::run('ls')",
    "library(processx); run('ls')",
    "processx::process$new('ls')",
    "DBI::dbExecute(con, sql)",
    "dbGetQuery(con, 'delete from t')",
    "dbGetQuery(con, sql)",
    "copy_to(con, df, temporary = FALSE)",
    "rows_delete(t, d, in_place = TRUE)",
    "httr2::req_perform(req)",
    "httr::POST(u)",
    "gert::git_push()",
    "git2r::reset(r)",
    "pins::pin_write(b, x)",
    "drive_upload(f)",
    "rsconnect::deployApp()",
    "blastula::smtp_send(m)",
    "Sys.setenv(A = 1)"
  )
  for (code in outside) {
    expect_length(hits(code), 1)
  }
  reads <- "dbGetQuery(con, \"SELECT last_update, replace(a, 'x', 'drop') FROM t\"); dbGetQuery(con, paste('SELECT * FROM', t)); rows_delete(a, b)"
  expect_equal(hits(reads), character())
})

test_that("what can be undone is no hit, and any other write asks", {
  local_session()
  out <- "output"
  config <- list(file = "~/c.csv")
  undoable <- c(
    "rm(list = character()); assign('a', 1); dir.create('output'); writeLines('a'); cat('a', file = stderr()); write.csv(1)",
    "write.csv(1, 'output/a.csv'); 1 |> saveRDS(file = file.path(out, 'a.rds')); writeLines('a', tempfile())",
    "for (i in 1:2) write.csv(i, file.path(out, paste0(i, '.csv'))); write(1, sprintf('output/%d.txt', 1L))",
    "con <- file('a.txt', 'w'); writeLines('a', con); close(con); sink('b.txt'); sink(); file.copy('a.txt', out)",
    "do.call(write.csv, list(1, 'b.csv')); setwd(out); write.csv(1, '../c.csv'); setwd('..')"
  )
  for (code in undoable) {
    expect_no_match(r_result(code), "Permission denied|Error", label = code)
  }
  lasting <- c(
    "write.csv(1, '../a.csv')",
    "write.csv(1, config$file)",
    "cat('a', file = '~/a.txt')",
    "writeLines('a', '.Rprofile')",
    "saveRDS(1, file.path(Sys.getenv('HOME'), 'a.rds'))",
    "setwd('..'); write.csv(1, 'a.csv')",
    "p <- 'a.csv'; if (TRUE) p <- '~/a.csv'; write.csv(1, p)",
    "p <- 'a.csv'; for (i in 1:2) { write.csv(1, p); p <- '~/a.csv' }",
    "lapply('~/a.csv', write.csv, x = 1)",
    "png('~/a.png')",
    "file.rename('a.txt', '~/a.txt')",
    "file('~/a.txt', 'w')",
    "hal::hal_save('~/a.json')",
    "save.image()"
  )
  for (code in lasting) {
    withr::with_dir(".", expect_match(r_result(code), "^Permission denied", label = code))
  }
  expect_equal(setdiff(list.files("~"), "data"), "project")
})

test_that("source() is judged by the file's code", {
  local_session()
  write_files(
    good.R = "\ufeffx <- 1\r\n",
    bad.R = "source('worse.R')",
    worse.R = "system('rm good.R')",
    `../far.R` = "1"
  )
  expect_match(r_result("source('good.R', local = TRUE, encoding = 'UTF-8-BOM'); x"), "^\\[1\\] 1")
  expect_match(r_result("source('bad.R')"), "uses system")
  expect_match(r_result("source('../far.R')"), "^Permission denied: this call uses source")
  for (code in c(
    "source(list.files(pattern = 'bad'))",
    "lapply('worse.R', source)",
    "writeLines('system(1)', 'good.R'); source('good.R')"
  )) {
    expect_match(r_result(code), "^Permission denied: this call uses system", label = code)
  }
  asked <- local_user("y")
  r_result("source('bad.R')")
  expect_equal(c(asked(), file.exists("good.R")), c(1, 0))
})

test_that("the user's own list is refused outright, and FALSE turns the check off", {
  local_session()
  local_user("n")
  options(hal.eval_denylist = c("stats::lm", "rm"))
  expect_match(r_result("do.call('lm', list())"), "uses lm\\(\\), which is not allowed")
  expect_match(r_result("rm(a)"), "not allowed")
  expect_match(r_result("system('true')"), "user said no")
  for (off in list(FALSE, character())) {
    options(hal.eval_denylist = off)
    expect_match(r_result("system('true'); write.csv(1, '~/a.csv')"), "^.wrote")
  }
})

test_that("reading, cleaning and saving needs no question under Rscript", {
  code <- "
    d <- read.csv('data/raw.csv') |> na.omit()
    dir.create('output', showWarnings = FALSE)
    write.csv(d, file.path('output', 'clean.csv'), row.names = FALSE)
    ggplot2::ggsave('output/plot.png', ggplot2::ggplot(d, ggplot2::aes(source, q)) + ggplot2::geom_point(), width = 3, height = 3)"
  local_model(runs(code))
  write_files(`data/raw.csv` = "source,q\na,1\nb,\n")
  in_new_r(hal("Clean it"))
  expect_equal(list.files("output"), c("clean.csv", "plot.png"))
})

test_that("a DELETE on a real database asks, and is named as beyond undo", {
  local_session()
  con <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite(), "../a.db"))
  DBI::dbWriteTable(con, "t", data.frame(a = 1:3))
  count <- "DBI::dbGetQuery(con, 'SELECT count(*) AS n FROM t')$n"
  asked <- local_user("n", "y")
  r_result("DBI::dbExecute(con, 'DELETE FROM t')")
  expect_equal(r_result(count), "[1] 3")
  r_result("DBI::dbExecute(con, 'DELETE FROM t')")
  expect_equal(asked(), 2)
  expect_match(notes_of(hal_undo()), "Can't take back: dbExecute")
})

test_that("a write to a database in memory asks nothing, unless it reaches past it", {
  local_session()
  con <- withr::local_db_connection(DBI::dbConnect(duckdb::duckdb()))
  r_result("DBI::dbWriteTable(con, 't', mtcars)")
  expect_equal(DBI::dbListTables(con), "t")
  expect_match(notes_of(hal_undo()), "Can't take back: dbWriteTable")
  copy <- "DBI::dbExecute(con, \"COPY t TO 'a.csv'\")"
  expect_match(r_result(copy), "^Permission denied")

  write_files(a.csv = "old")
  helper <- function() eval(str2lang(copy))
  expect_match(r_result("helper()"), "^.1. 32\n.wrote: a.csv")
  hush(hal_undo())
  expect_equal(read_file("a.csv"), "old")
})
