test_that("the earliest deadline stops R code, which gets to clean up", {
  local_session()
  ended <- character()
  register_spy(function(call) {
    on.exit(ended <<- c(ended, "exit"))
    ended <<- c(ended, spin(20))
  })
  pipelines <- pipelines_of(
    "@timeout(100ms) tool Quick : Spy() tool Slow : Spy()",
    "@timeout(1h) pipeline A(): |> Quick.find() @timeout(100ms) pipeline B(): |> Slow.find()",
    "@timeout(1h) pipeline C(): |> System.Sleep(1m) @timeout(1ms) pipeline D(): 1 |> System.Sleep(30ms)"
  )
  expect_code(pipelines$run("A"), "TIMEOUT", "The tool Quick took over 0.1 s")
  expect_code(pipelines$run("B"), "TIMEOUT", "The pipeline")
  expect_equal(ended, c("exit", "exit"))
  expect_code(pipelines$run("C", .timeout = 0.05), "TIMEOUT")
  expect_equal(
    c(pipelines$last_run()$status, pipelines$last_run()$calls$outcome),
    c("timeout", "timeout")
  )
  expect_equal(pipelines$run("D", .timeout = 60), 1)
})

test_that("a late result is discarded, and no time limit outlives a run", {
  local_session()
  register_spy(\(call) if (call$method == "note") try(spin(20), silent = TRUE) else "quick")
  expect_code(flow("@timeout(50ms) tool T : Spy()", "|> T.note()"), "TIMEOUT")
  expect_equal(flow("@timeout(300ms) tool T : Spy()", "|> T.find()"), "quick")
  expect_equal(spin(0.6), "finished")
})

test_that("a deadline stops a wait for a server or a model", {
  model <- local_model(says("Late", delay = 600))
  service <- local_service(list(body = "{}", then = "hang"))
  expect_code(
    flow(sprintf("@timeout(100ms) tool T : HTTP('%s')", service$url), "|> T.get('a')"),
    "TIMEOUT"
  )
  expect_code(flow("@timeout(200ms) agent A [default]", "|> A.go()"), "TIMEOUT", "The agent A")
})

test_that("time at an approval prompt is not counted", {
  local_model(uses("T__create", title = "a"))
  register_spy()
  hal_configure(permission_policy = \(request) is.character(spin(1.1)), quiet = TRUE)
  expect_equal(
    flow(
      "tool T : Spy() agent A [default] equips T",
      "|> T.note() |> A.go(tools: auto)",
      .timeout = 1
    ),
    "Done."
  )
})

test_that("a provider can cancel the run", {
  local_session()
  states <- NULL
  seen <- register_spy(function(call) {
    before <- call$signal$cancelled()
    call$signal$cancel()
    states <<- c(before, call$signal$cancelled())
    expect_code(call$signal$check(), "CANCELLED")
  })
  pipelines <- pipelines_of("tool T : Spy() pipeline Go(): |> T.find() |> T.note()")
  expect_code(pipelines$run("Go"), "CANCELLED")
  expect_equal(
    list(states, methods_of(seen), pipelines$last_run()$status),
    list(c(FALSE, TRUE), "find", "cancelled")
  )
})

test_that("a nested run inherits the deadline, and nesting is limited", {
  local_session()
  depth <- 0
  pipelines <- pipelines_of(
    "pipeline Loop(): |> System.Again() pipeline Outer(): |> System.Inner() pipeline Wait(): |> System.Sleep(1m)"
  )
  hal_register_system("Again", function(call) {
    depth <<- depth + 1
    pipelines$run("Loop")
  })
  hal_register_system("Inner", \(call) pipelines$run("Wait", .timeout = 600))
  expect_code(pipelines$run("Loop"), "LIMIT", "8 deep")
  expect_equal(depth, 8)
  expect_code(pipelines$run("Outer", .timeout = 0.1), "TIMEOUT")
})

test_that("Ctrl-C runs exit handlers, is recorded and goes on as an interrupt", {
  local_session()
  service <- local_service(list(body = "{}", then = "hang"))
  console <- local_console()
  console$enter(sprintf(
    "hal_register_provider('P', function(call, services) { on.exit(left <<- TRUE); services$fetch('%s') })",
    service$url
  ))
  console$enter("p <- hal_pipelines(text = 'tool T : P() pipeline Go(): |> T.get()')")
  console$type(
    "how <- tryCatch(p$run('Go'), interrupt = function(condition) 'interrupt'); cat('\\n')"
  )
  wait_until(\() length(service$lines()) == 1)
  console$interrupt()
  expect_match(
    console$enter("cat(how, left, p$last_run()$status, p$last_run()$calls$outcome, '\\n')"),
    "interrupt TRUE cancelled cancelled"
  )
})
