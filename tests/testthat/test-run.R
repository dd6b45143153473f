test_that("code runs in the caller's frame and answers as the console would", {
  local_session()
  old <- 1
  gone <- 1
  result <- r_result(
    "old <- 2; new <- 3; rm(gone); new; invisible(4); cat('a\\n'); message('b'); factor('c')"
  )
  expect_equal(result, "[1] 3\na\nb\n[1] c\nLevels: c\n[created: new; changed: old; removed: gone]")
  expect_equal(c(old, new), c(2, 3))
  expect_false(exists("new", globalenv(), inherits = FALSE))
})

test_that("values print with the caller's methods, and S4's", {
  local_session()
  print.mine <- function(x, ...) cat("mine\n")
  expect_equal(r_result("structure(1, class = 'mine')"), "mine")
  expect_match(r_result("methods::getClass('numeric')"), "Class \"numeric\"")
})

test_that("a data.table prints unless it comes from :=", {
  model <- local_model(runs("dt <- data.table::data.table(a = 1); dt[, b := 2]"), runs("dt"))
  in_new_r(hal("Go"))
  expect_equal(results(model)[[1]], "[created: dt: data.table 1 x 2 (a num, b num)]")
  expect_match(results(model)[[2]], "a +b")
})

test_that("empty code, bad syntax and endless recursion are errors for the model", {
  local_session()
  expect_match(r_result(" "), "^Error: `code` is empty")
  expect_match(r_result("1 +* 2"), "^Error: .*unexpected")
  expect_match(r_result("f <- function() f(); f()"), "^Error: .*(too deeply|stack)")
  expect_match(r_result(paste(rep("1", 20000), collapse = " + ")), "^Error: ")
  expect_equal(r_result("invisible(1)"), "(no output)")
})

test_that("a sink that the code leaves open is closed, and the user's stays", {
  model <- local_model(
    runs("sink(tempfile()); stop('oops')"),
    runs("sink(); sink(type = 'message')"),
    runs("1 + 1")
  )
  file <- withr::local_tempfile()
  withr::with_output_sink(file, {
    before <- list(sink.number(), sink.number("message"), getAllConnections())
    suppressMessages(hal("Go"))
    after <- list(sink.number(), sink.number("message"), getAllConnections())
  })
  expect_equal(after, before)
  expect_equal(results(model)[-2], c("Error: oops\n[In statement 2 of 2: stop(\"oops\")]", "[1] 2"))
  expect_contains(readLines(file), "Done.")
})

test_that("code may close all connections, and what it prints next is still caught", {
  model <- local_model(runs("cat('a'); closeAllConnections(); cat('b')"), runs("1 + 1"))
  expect_equal(in_new_r(hal("Go")), "Done.")
  expect_equal(results(model), c("ab", "[1] 2"))
})

test_that("warnings come in order, and warn = 2 makes them errors", {
  local_session()
  code <- "cat('a\\n'); as.integer('z'); cat('b\\n')"
  expect_equal(r_result(code), "a\nWarning: NAs introduced by coercion\n[1] NA\nb")
  withr::local_options(warn = 2)
  expect_match(r_result(code), "^a\nError: .*NAs introduced by coercion\n")
  expect_equal(getOption("warn"), 2)
})

test_that("what goes to standard error is caught too, without colours", {
  local_session()
  expect_equal(
    r_result(
      "cat('\\033[31ma\\033[0m\\n', file = stderr()); rlang::inform('b'); cli::cli_text('c')"
    ),
    "a\nb\nc"
  )
})

test_that("huge output is cut between characters and says so", {
  local_session()
  options(hal.permission_policy = "auto-allow")
  for (pad in c("", "a", "ab", "abc")) {
    code <- sprintf("cat('%s', strrep('\\U1F642', 1e6), sep = '')", pad)
    for (result in c(
      r_result(code),
      result_of(uses("bash", command = paste("Rscript -e", shQuote(code))))
    )) {
      expect_lte(nchar(result, "bytes"), 16000)
      expect_match(
        result,
        paste0(
          "^",
          pad,
          "🙂+\n\\[\\.\\.\\. output cut: [0-9]+ bytes left out \\.\\.\\.\\]\n🙂+\n\\[The"
        )
      )
    }
  }
})

test_that("text in other encodings reaches the model as valid text", {
  model <- local_model(runs("cat(rawToChar(as.raw(c(0x63, 0xe9, 0x21))))"))
  ask(iconv("café", "UTF-8", "latin1"))
  expect_equal(prompts(model), "café")
  expect_equal(results(model), "c\ufffd!")
})

test_that("eval_timeout ends loops and sleeps, whatever they catch", {
  local_session()
  options(hal.eval_timeout = 0.2)
  stubborn <- c(
    "repeat {}",
    "Sys.sleep(600)",
    "repeat try(repeat {}, silent = TRUE)",
    "repeat tryCatch(Sys.sleep(600), error = identity)",
    "repeat tryCatch(Sys.sleep(600), interrupt = identity)"
  )
  for (code in stubborn) {
    expect_match(r_result(paste("cat('a\\n');", code)), "^a\nError: The code timed out after 0.2 s")
  }
  expect_equal(r_result("1 + 1"), "[1] 2")
})

test_that("a time-out that comes as the code ends never reaches the user", {
  model <- local_model(
    !!!lapply(seq(0.015, 0.025, length.out = 40), \(time) runs(sprintf("Sys.sleep(%f)", time)))
  )
  options(hal.eval_timeout = 0.02)
  expect_equal(tryCatch(ask(), interrupt = \(condition) "interrupted"), "Done.")
  expect_length(results(model), 40)
})

test_that("code that would end the session or wait for input never runs", {
  local_session()
  options(hal.eval_denylist = FALSE, hal.permission_policy = \(request) TRUE)
  for (code in c(
    "quit()",
    "base::q('no')",
    "x <- readline()",
    "browser()",
    "invokeRestart('abort')",
    "do.call('quit', list())",
    "scan()",
    "readLines('stdin')"
  )) {
    expect_match(r_result(paste("ran <- TRUE;", code)), "would end the session or wait for input")
  }
  expect_false(exists("ran", inherits = FALSE))
  expect_equal(r_result("local({ q <- function(p) p + 1; q(1) })"), "[1] 2")
})

test_that("a turn leaves no trace in the session or the project", {
  local_model(runs("1 + 1"), uses("glob", pattern = "*"), uses("bash", command = "true"))
  state <- in_new_r({
    set.seed(1)
    look <- function() {
      list(
        .Random.seed,
        options(),
        getAllConnections(),
        dev.list(),
        getwd(),
        getHook("before.plot.new"),
        Sys.getenv(),
        list.files("~", all.files = TRUE, recursive = TRUE)
      )
    }
    local({
      before <- look()
      hal("Go")
      list(before, look())
    })
  })
  expect_equal(state[[2]], state[[1]])
})

test_that("hal works in forked workers after the parent has used it", {
  local_model()
  replies <- in_new_r({
    hal("Go")
    parallel::mclapply(1:2, function(i) hal_chat()$chat("Go"), mc.cores = 2)
  })
  expect_equal(replies, list("Done.", "Done."))
})

test_that("loading hal starts no thread, and unloading it ends them", {
  local_model()
  threads <- in_new_r({
    count <- function() sum(vapply(Sys.glob("/proc/self/task/*/comm"), readLines, "") == "hal")
    before <- count()
    hal("Go")
    during <- count()
    unloadNamespace("hal")
    gc()
    Sys.sleep(0.2)
    c(before, during > 0, count())
  })
  expect_equal(threads, c(0, 1, 0))
})

test_that("stop() with any kind of condition is an error for the model", {
  model <- local_model(
    runs("tryCatch(as.integer('a'), warning = function(w) stop(w))"),
    runs("stop(simpleCondition('odd'))"),
    runs("signalCondition(simpleCondition('a')); 1")
  )
  expect_equal(in_new_r(hal("Go")), "Done.")
  expect_equal(
    sub("\n.*", "", results(model)),
    c("Error: NAs introduced by coercion", "Error: odd", "NULL")
  )
})

test_that("eval_timeout works in an R that was started in the background", {
  model <- local_model(runs("repeat {}"), runs("Sys.sleep(600)"))
  code <- "options(hal.eval_timeout = 0.2); hal::hal('Go', model = 'openai/scripted')"
  processx::run(
    "sh",
    c("-c", '"$0" -e "$1" & wait', file.path(R.home("bin"), "Rscript"), code),
    timeout = 60,
    cleanup_tree = TRUE
  )
  expect_match(results(model), "timed out")
})
