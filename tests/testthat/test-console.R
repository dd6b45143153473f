# These drive a real interactive R on a terminal, and send it real signals.

test_that("Ctrl-C in R code returns to the prompt and leaves a valid history", {
  model <- local_model(calls(
    tool_call("eval_r", code = "x <- 1; file.create('begun'); Sys.sleep(600)"),
    tool_call("eval_r", code = "y <- 2")
  ))
  console <- local_console()
  console$type("for (i in 1:2) hal('Go')")
  wait_until(\() file.exists("begun"))
  expect_match(console$interrupt(), "hal_undo")
  expect_length(model$requests(), 1)
  expect_match(console$enter("c(exists('x'), exists('y'), sink.number() == 0)"), "TRUE FALSE  TRUE")
  expect_match(console$enter("hal('Next')"), "Done.")
  expect_match(results(model)[[1]], "interrupted.*may have had effects")
  expect_match(results(model)[[2]], "did not run")
  console$type("hal_undo(); exists('x')")
  console$wait_for("Undo that turn\\? \\[y/N\\] ")
  expect_match(console$enter("y"), "FALSE")
})

test_that("Ctrl-C ends a stream, a wait for the model and a wait to try again", {
  model <- local_model(
    says("Half", then = "hang"),
    says("late", delay = 600),
    list(status = 429, headers = list(`retry-after` = "60"))
  )
  console <- local_console()
  console$type("hal('Stream')")
  console$wait_for("Half")
  console$interrupt()
  console$type("hal('Wait')")
  console$wait_for("[0-9] s")
  console$interrupt()
  console$type("hal('Retry')")
  console$wait_for("Trying again")
  console$interrupt()
  expect_match(console$enter("hal('Next')"), "Done.")
  expect_equal(prompts(model), c("Stream", "Next"))
  expect_match(texts(model, "assistant"), "^Half.*interrupted")
})

test_that("Ctrl-C ends a shell command and all that it started", {
  model <- local_model(uses(
    "bash",
    command = "sleep 600 & echo $! $$ > pids.tmp; mv pids.tmp pids; wait",
    unconfined = TRUE
  ))
  console <- local_console()
  console$type("hal('Go')")
  expect_match(console$wait_for("\\[y/N/a/p\\] "), "sleep 600 & echo")
  console$type("y")
  wait_until(\() file.exists("pids"))
  console$interrupt()
  pids <- scan("pids", quiet = TRUE)
  wait_until(\() !any(vapply(pids, is_running, NA)))
  expect_match(console$enter("hal('Next')"), "Done.")
  expect_match(results(model), "interrupted")
})

test_that("Ctrl-C at a question runs nothing", {
  model <- local_model(runs("system('rm keep.txt')"))
  write_files(keep.txt = "a")
  console <- local_console()
  console$type("hal('Go')")
  console$wait_for("\\[y/N/a\\] ")
  console$interrupt()
  console$enter("hal('Next')")
  expect_true(file.exists("keep.txt"))
  expect_match(results(model), "did not run")
})

test_that("Ctrl-C keeps a loop's rows and the script that was saved meanwhile", {
  local_model(runs(
    "for (i in 1:9) { write(i, 'results.csv', append = TRUE); if (i == 3) Sys.sleep(600) }"
  ))
  write_files(results.csv = "", script.R = "old")
  console <- local_console()
  console$type("hal('Go')")
  wait_until(\() identical(read_file("results.csv"), "1\n2\n3\n"))
  write_files(script.R = "saved")
  expect_match(console$interrupt(), "half written:.*results.csv")
  expect_equal(c(read_file("results.csv"), read_file("script.R")), c("1\n2\n3\n", "saved"))
  console$enter("hal_undo()")
  expect_equal(read_file("results.csv"), "")
})

test_that("no command outlives an R that is killed", {
  local_model(uses("bash", command = "sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait"))
  console <- local_console()
  console$type("options(hal.permission_policy = 'auto-allow'); hal('Go')")
  wait_until(\() file.exists("pid"))
  pid <- scan("pid", quiet = TRUE)
  expect_true(is_running(pid))
  console$process$signal(ps::signals()$SIGKILL)
  wait_until(\() !is_running(pid))
})

test_that("a terminal gets a spinner, styled text, the call and a footer", {
  local_model(c(runs("mean(1:3)"), delay = 0.5), says("It is **two**.\033[2J"))
  console <- local_console()
  screen <- console$enter("hal('Go')")
  expect_match(screen, "\r\033\\[[0-9;]+m. 0 s")
  expect_match(screen, "eval_r.*mean\\(\033\\[36m1.*\\[1\\] 2")
  expect_no_match(screen, "\033[2m", fixed = TRUE)
  expect_match(screen, "It is \033[1mtwo\033[22m.<U+001B>[2J", fixed = TRUE)
  expect_match(screen, "tokens in")
})

test_that("lines that were waiting do not answer a question, and still run", {
  local_model(c(runs("system('rm keep.txt')"), delay = 0.3))
  write_files(keep.txt = "a")
  console <- local_console()
  console$enter("a <- 5; y <- 6")
  console$type("hal('Go')\ny\na\nz <- c(a,\n  y)\nstop('late')\nsum(z)")
  console$wait_for("\\[y/N/a\\] $")
  console$type("n")
  expect_match(console$wait_for("\\[1\\] 11"), "Not run.*> y\\s+\\[1\\] 6.*> a\\s+\\[1\\] 5.*late")
  expect_true(file.exists("keep.txt"))
})

test_that("running code and commands show their output as it comes, and only once", {
  wait <- "while (!file.exists('go')) Sys.sleep(0.05)"
  local_model(
    runs(sprintf("cat('fold', 1, '\\n'); %s; cat('fold', 2, '\\n')", wait)),
    uses("bash", command = "echo step $((1 + 1)); while [ -e go ]; do sleep 0.05; done")
  )
  console <- local_console()
  console$type("hal('Go')")
  console$wait_for("fold 1 [^\n]*\n.* [0-9] s")
  file.create("go")
  expect_no_match(console$wait_for("step 2"), "fold 1")
  unlink("go")
  expect_no_match(console$wait_for("Done."), "step 2")
})

test_that("a result shows its coefficients or its failing test, and says where the rest is", {
  local_model(
    runs("summary(lm(mpg ~ wt, mtcars))"),
    runs("testthat::test_file('test-a.R', reporter = 'check')")
  )
  write_files(`test-a.R` = "print(matrix(1:99))\ntest_that('adds', expect_equal(1 + 1, 3))")
  screen <- cli::ansi_strip(local_console()$enter("hal('Go')"))
  expect_match(screen, "Estimate.*wt +-5.3.*R-squared.*Failure.*adds")
  expect_match(screen, "more lines: hal_output.*FAIL 1")
  expect_no_match(screen, "Residuals:|\\[50,\\]")
})

test_that("hal_console() has a history of its own, and leaves R's alone", {
  model <- local_model()
  console <- local_console(readline = TRUE)
  for (line in c("hal_console()", "First", "\033[A", "/exit", "hal_console()", "\033[A\033[A")) {
    console$type(line)
    console$wait_for(if (line == "/exit") "[^l]> $" else "hal> $")
  }
  console$enter("/exit")
  expect_equal(prompts(model), rep("First", 3))
  console$enter("savehistory('history')")
  expect_equal(readLines("history")[2:3], rep("hal_console()", 2))
})

test_that("Ctrl-C in hal_console() stops the turn and not the loop", {
  model <- local_model(runs("Sys.sleep(600)"), says("Half", then = "hang"))
  console <- local_console()
  say <- function(line) {
    console$type(line)
    console$wait_for("hal> $")
  }
  stop_turn <- function() {
    console$process$interrupt()
    expect_match(console$wait_for("hal> $"), "Stopped.")
  }
  say("hal_console()")
  console$type("Sleep")
  console$wait_for("Sys.sleep")
  stop_turn()
  console$type("Stream")
  console$wait_for("Half")
  stop_turn()
  expect_match(say("\"\"\"\nif (a)\n  b\n\nend\"\"\""), "Done.")
  expect_equal(prompts(model), c("Sleep", "Stream", "if (a)\n  b\n\nend"))
  console$process$write_input("\004")
  console$wait_for("Once more.*\\s+hal> $")
  console$process$write_input("\004")
  console$wait_for("> $")
  expect_match(console$enter("6 * 7"), "42")
})

test_that("a narrow console with no colour or Unicode gets whole words and all of the code", {
  reply <- "The **mean** of the six values is three and a half, which is also their median."
  code <- "unlink(c('~/first-file.txt', 'second-file.txt', 'third-file.txt'))"
  local_model(
    runs("stop(strrep('long ', 12))"),
    runs("1:40"),
    runs(code),
    says(reply, piece_bytes = 7)
  )
  withr::local_envvar(NO_COLOR = "1", LC_ALL = "C")
  write_files(`../first-file.txt` = "a")
  console <- local_console()
  console$enter("options(cli.width = 30)")
  console$type("hal('Go')")
  screen <- paste0(console$wait_for("\\[y/N/a\\] "), "\n", console$enter("y"))
  screen <- sub("[^\n]*> $", "", screen)
  lines <- sub(".*\r", "", strsplit(screen, "\r?\n")[[1]])
  expect_lte(max(nchar(lines)), 30)
  expect_equal(grep("[^ -~]|<U\\+", lines, value = TRUE), character())
  expect_match(paste(lines, collapse = " "), reply, fixed = TRUE)
  expect_match(paste(substring(lines, 5), collapse = ""), code, fixed = TRUE)
})
