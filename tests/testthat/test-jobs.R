starts <- function(command, ...) uses("job", command = command, ...)

# The number that the next job gets.
local_next_job <- function(.env = parent.frame()) {
  withr::defer(hal_jobs(remove = TRUE), .env)
  result <- result_of(starts("true"))
  hal_jobs(remove = TRUE)
  as.integer(gsub("[^0-9]", "", result)) + 1L
}

# Another model for the same session, under the name "here/scripted".
local_model_here <- function(..., .env = parent.frame()) {
  model <- start_model(list(..., says("Done.")))
  withr::defer(model$process$kill(), .env)
  hal_register_adapter(hal_adapter_openai("here", "here/", model$url))
  model
}

for (backend in all_backends) {
  test_that(paste("a job outlives its turn, and passes the gate:", backend), {
    model <- local_backend(
      backend,
      starts("echo begun; sleep 600", wait = 1),
      starts("touch made", unconfined = TRUE)
    )
    withr::defer(hal_jobs(remove = TRUE))
    ask()
    expect_match(results(model)[[1]], "begun\n\\[Job [0-9]+ is running")
    expect_match(results(model)[[2]], "starts a background job unconfined, and there is nobody")
    expect_equal(
      hal_jobs()[c("command", "status")],
      data.frame(command = "echo begun; sleep 600", status = "running")
    )
  })
}

test_that("the model reads only what is new, waits for the end and stops a job", {
  local_session()
  id <- local_next_job()
  job <- \(...) result_of(uses("job", ...))
  waits <- "echo one; until [ -e go ]; do sleep 0.02; done; printf two; exit 3"
  expect_equal(result_of(starts(waits, wait = 1)), sprintf("one\n[Job %d is running.]", id))
  expect_equal(job(id = id), sprintf("[Job %d is running.]", id))
  file.create("go")
  expect_equal(job(id = id, wait = 60), sprintf("two\n[Job %d failed, with exit status: 3.]", id))

  pid <- as.integer(sub(
    "\n.*",
    "",
    result_of(starts("setsid sleep 600 & echo $!; wait", wait = 1))
  ))
  expect_equal(job(id = id + 1, stop = TRUE), sprintf("[Job %d was stopped.]", id + 1))
  wait_until(\() !is_running(pid))
  expect_equal(hal_jobs()$status, c("failed", "stopped"))
  expect_match(job(id = id + 9), "There is no job .* No job is running")
  expect_match(job(wait = 1), "Give command")
  expect_match(job(id = id, wait = -1), "wait must be")
})

test_that("a confined job can't write the project, and no more than eight run", {
  local_session()
  id <- local_next_job()
  write_files(`tests/t.R` = "t")
  expect_match(result_of(starts("rm tests/t.R")), "failed.*call again with unconfined")
  for (i in 1:8) {
    result_of(starts("sleep 600", wait = 0))
  }
  expect_match(result_of(starts("true")), "At most 8 jobs")
  expect_match(r_result("hal::hal_jobs(remove = TRUE)"), "A model's code can't do this")
  expect_error(hal_jobs(remove = c(id + 1, 0)), class = "hal_error_argument")
  expect_error(hal_jobs(remove = "all"), class = "hal_error_argument")
  expect_equal(hal_jobs(remove = c(id, id + 1))$id, id + 2:8)
})

test_that("a secret that is printed in two pieces is still found", {
  local_session()
  id <- local_next_job()
  write_files(first = substr(github_token, 1, 9), second = substring(github_token, 10))
  command <- "cat first; until [ -e go ]; do sleep 0.02; done; cat second"
  expect_no_match(result_of(starts(command, wait = 0.5)), "ghp")
  file.create("go")
  expect_match(suppressWarnings(result_of(uses("job", id = id, wait = 60))), "^\\[REDACTED\\]\n")
})

test_that("a job's changes are undone with its own turn, and never with a later one", {
  local_session()
  local_next_job()
  options(hal.permission_policy = "auto-allow")
  write_files(log.txt = "old\n")
  result_of(starts("echo new > report.txt"))
  hush(hal_undo())
  expect_false(file.exists("report.txt"))

  later <- "until [ -e go ]; do sleep 0.02; done; rm log.txt; echo job > a.txt; echo job > b.txt; sleep 600"
  result_of(starts(later, wait = 0))
  model <- local_model_here(
    uses("create", path = "own.txt", file_text = "own"),
    uses("bash", command = "touch go; until [ -e b.txt ]; do sleep 0.02; done")
  )
  ask(model = "here/scripted", reset = TRUE)
  expect_no_match(results(model)[[2]], "a.txt|log.txt")
  hush(hal_undo())
  expect_equal(file.exists(c("own.txt", "log.txt", "a.txt", "b.txt")), c(FALSE, FALSE, TRUE, TRUE))
})

test_that("a Shiny app gets as far as a page that answers, and the user gets its address", {
  app <- "library(shiny)\nshinyApp(function(request) fluidPage(%s), function(input, output) NULL)\n"
  run <- starts("Rscript -e 'shiny::runApp(\"app\")'", unconfined = TRUE, wait = 60)
  local_session()
  id <- local_next_job()
  model <- local_model_here(
    uses("create", path = "app/app.R", file_text = sprintf(app, "h9('Cars')")),
    runs("source('app/app.R')$value"),
    runs("shiny::runApp('app')"),
    run,
    uses("job", id = id, stop = TRUE),
    uses("edit", path = "app/app.R", old_str = "h9", new_str = "h1"),
    run
  )
  withr::defer(if ("package:shiny" %in% search()) detach("package:shiny"))
  asked <- local_user("a")
  said <- paste(
    unlist(shown(hal("Write an app and run it", model = "here/scripted", reset = TRUE))),
    collapse = " "
  )
  expect_match(results(model)[2:3], "run that with the job tool")
  expect_match(results(model)[[4]], "could not find function \"h9\".*answers with HTTP 500")
  expect_match(results(model)[[7]], "answers with HTTP 200")
  address <- hal_jobs()$address[[2]]
  expect_match(said, paste("is at", address), fixed = TRUE)
  expect_match(toString(readLines(address, warn = FALSE)), "<h1>Cars</h1>")
  expect_equal(asked(), 1)
})

test_that("Ctrl-C ends the wait for a job, and says that the job goes on", {
  local_model(starts("touch begun; sleep 600", wait = 600, unconfined = TRUE))
  console <- local_console()
  console$enter("options(hal.permission_policy = 'auto-allow')")
  console$type("hal('Go')")
  wait_until(\() file.exists("begun"))
  expect_match(console$interrupt(), "Job 1 goes on in the background")
  expect_match(console$enter("hal_jobs()$status"), "running")
})

test_that("jobs end with R, whether it quits or is killed", {
  for (end in c("quit()", "tools::pskill(Sys.getpid(), tools::SIGKILL)")) {
    start <- if (end == "quit()") "setsid sleep 600" else "sleep 600"
    model <- local_model(starts(paste(start, "& echo $!; wait"), wait = 1))
    try(
      in_new_r({
        hal("Go")
        eval(str2lang(!!end))
      }),
      silent = TRUE
    )
    expect_match(results(model), "^[0-9]+\n.*is running")
    wait_until(\() !is_running(sub("\n.*", "", results(model))))
  }
})
