test_that("the ticket is filed from the command line", {
  local_model(says("Export to CSV"))
  tracker <- local_service(list(status = 201, body = list(key = "ENG-7")))
  withr::local_envvar(JIRA_TOKEN = "tracker-token-31")
  writeLines(ticket_file, "ticket.hal")
  writeLines(c(jira_setup(tracker), "print('set up')"), "tools.R")
  script <- system.file("exec", "hal", package = "hal")
  ran <- command(
    "run",
    "ticket.hal",
    "--setup",
    "tools.R",
    "--arg",
    "spec=Users need CSV.",
    "--json",
    program = script
  )
  expect_equal(ran$status, 0)
  expect_equal(jsonlite::parse_json(ran$out), list(key = "ENG-7"))
  expect_match(ran$err, "[FileTicket 2/2] Tickets.create_issue", fixed = TRUE)
  expect_equal(tracker$requests()[[1]]$body$title, "Export to CSV")

  plan <- jsonlite::fromJSON(
    command("plan", "ticket.hal", "FileTicket", "--setup=tools.R", "--json")$out
  )
  expect_equal(plan$target, c("PM.title", "Tickets.create_issue"))
  failed <- command("run", "ticket.hal", "--arg", "spec=a")
  expect_equal(failed[1:2], list(status = 1L, out = character()))
  expect_match(failed$err, "^ticket.hal:9:8: TOOL_CONFIG")
})

# The status and output of a command in this process.
command_here <- function(...) {
  rlang::local_interactive()
  err <- utils::capture.output(
    out <- output_of(status <- hal_pipelines_cli(c(...))),
    type = "message"
  )
  list(status = status, out = out, err = paste(err, collapse = "\n"))
}

test_that("validate prints diagnostics, and fails on errors or under --strict", {
  local_session()
  writeLines(ticket_file, "a.hal")
  warned <- "a.hal:1:16: warning UNKNOWN_PROVIDER: No provider `Jira` is registered."
  expect_equal(command_here("validate", "a.hal")[1:2], list(status = 0L, out = warned))
  expect_equal(command_here("validate", "a.hal", "--strict")[1:2], list(status = 1L, out = warned))
  clean <- command_here("validate", "a.hal", "--strict", "--providers", "Other,Jira", "--json")
  expect_equal(clean[1:2], list(status = 0L, out = "[]"))
  writeLines("store S", "a.hal")
  broken <- command_here("validate", "a.hal")
  expect_equal(broken$status, 1)
  expect_match(broken$out, "^a.hal:1:1: error UNSUPPORTED: ")
})

test_that("arguments come as text, a file's text or JSON", {
  local_session()
  write_files(
    "a.hal" = "pipeline Go(a: A, b: B, c: C): '{{a}}|{{b}}|{{c}}'",
    "b.txt" = "\ufeffcaf\u00e9\r\ntwo"
  )
  ran <- command_here(
    "run",
    "a.hal",
    "--arg",
    "a=x=1",
    "--arg=b=@b.txt",
    "--arg-json",
    'c={"n": [1]}'
  )
  expect_equal(ran[1:2], list(status = 0L, out = c("x=1|caf\u00e9", 'two|{"n":[1]}')))
})

test_that("--allow and --timeout reach the run", {
  local_session()
  hal_configure(permission_policy = "ask", quiet = TRUE)
  writeLines("pipeline Send(): |> System.Notify() pipeline Wait(): |> System.Sleep(1m)", "a.hal")
  expect_equal(command_here("run", "a.hal", "Send", "--allow", "System.Notify")$status, 0)
  expect_match(command_here("run", "a.hal", "Wait", "--timeout", "0.05")$err, "TIMEOUT")
})

test_that("bad usage has status 2, and says what is wrong", {
  local_session()
  write_files("a.hal" = "pipeline A(x: X): x pipeline B(): 2", "latin1.txt" = as.raw(c(99, 233)))
  for (case in list(
    c("Did you mean `plan`", "paln"),
    c("takes a file", "run"),
    c("Can't read", "plan", "none.hal"),
    c("Name the pipeline", "run", "a.hal"),
    c("no option --strict", "run", "a.hal", "--strict"),
    c("needs a value", "run", "a.hal", "--arg"),
    c("name=value", "run", "a.hal", "A", "--arg", "x"),
    c("not JSON", "run", "a.hal", "A", "--arg-json", "x={"),
    c("not UTF-8", "run", "a.hal", "A", "--arg", "x=@latin1.txt"),
    c("seconds", "run", "a.hal", "B", "--timeout", "soon")
  )) {
    ran <- command_here(case[-1])
    expect_equal(ran$status, 2)
    expect_match(ran$err, case[[1]])
  }
  expect_equal(command()$status, 2)
  expect_equal(command_here("--help")$out[[1]], "Usage:")
})

test_that("an interrupt has status 130", {
  local_session()
  writeLines("pipeline Wait(): |> System.Sleep(10m)", "a.hal")
  process <- start_command("run", "a.hal")
  withr::defer(process$kill())
  wait_until(\() file.size(process$get_error_file()) > 0)
  process$interrupt()
  expect_equal(command_ending(process)$status, 130)
})
