test_that("R, the history, secrets, undo and a database come through faults and Ctrl-C on every backend", {
  skip_without_npm_packages()
  turns <- c(ellmer = 6, set_names(rep(30, 4), c(wires, "ollama")), rep_named(fault_clis, 3))
  run <- fault_run(names(turns), turns, seed = 1)
  expect_equal(run$faults, character(), ignore_attr = TRUE)
  expect_equal(sum(run$counts[startsWith(names(run$counts), "turn: ")]), 135)
  expect_contains(names(run$counts), c("sent: SIGINT", "row: subject", "row: second", "turn: pane"))
})

test_that("a fault run finds a leak, a broken history, a change that stays, and growth", {
  sabotage <- quote(local({
    call <- list(role = "assistant", tool_calls = list(list(id = "1")))
    body <- list(messages = list(call), user = Sys.getenv("DB_PASSWORD"))
    hal:::http_request(Sys.getenv("OPENAI_BASE_URL"), "POST", body = hal:::json_text(body))
    file.create("hal-stray")
    readBin("data.db", "raw")
    clients <- replicate(4, hal:::client_new())
    sleep <- list(command = "/bin/sleep", args = I("60"))
    sleep$env <- sleep$headers <- rlang::set_names(list())
    tasks <- lapply(clients, hal:::client_open, sleep, NULL)
    options(
      kept = list(getOption("kept"), clients, tasks, file("./hal-stray", "r"), stats::runif(1e7))
    )
    stop("An error with no class.")
  }))
  run <- fault_run(wires[1:2], 0, seed = 1, sabotage = sabotage, linger = 0)
  checks <- c("secret", "history", "undo", "threads", "descriptors", "processes", "megabytes")
  expect_setequal(names(run$faults), c(checks, "trace", "condition", "database"))
})

test_that("a fault run finds a crash and a hang", {
  crash <- quote(tools::pskill(Sys.getpid(), tools::SIGKILL))
  expect_named(fault_run("openai", 0, seed = 1, sabotage = crash)$faults, "crash")
  expect_named(fault_run("openai", 0, seed = 1, quote(repeat {}), patience = 1)$faults, "hang")
})
