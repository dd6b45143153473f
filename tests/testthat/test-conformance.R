# What every backend must do.

last_messages <- function(model) {
  paste(vapply(flat_messages(last_body(model)), `[[`, "", "text"), collapse = "\n")
}

for (backend in all_backends) {
  claim <- function(text) paste0(text, ": ", backend)

  test_that(claim("a turn streams its text, runs calls in order, and can be undone"), {
    steps <- lapply(c("x <- 1", "x <- x + 1", "x <- x * 10", "x"), \(code) {
      tool_call("eval_r", code = code)
    })
    model <- local_backend(
      backend,
      list(text = "Looking.", calls = steps),
      says("naïve 🙂 ", repeats = 2, piece_bytes = 50)
    )
    seen <- shown(reply <- hal("First"))
    expect_equal(reply, "Looking.\n\nnaïve 🙂 naïve 🙂 ")
    expect_equal(seen$output[1:2], c("Looking.", "* eval_r"))
    expect_match(results(model)[[4]], "[1] 20", fixed = TRUE)
    expect_setequal(
      sub("^(mcp__r__|r-)", "", names(offered(last_body(model)))),
      c(
        "eval_r",
        "view",
        "look",
        "grep",
        "glob",
        "r_help",
        "edit",
        "create",
        "bash",
        "job",
        "fetch",
        "skill"
      )
    )
    expect_match(sent(model), "You are hal")
    if (backend != "vscode") {
      expect_match(seen$notes, "20 tokens in (8 cached), 10 out", fixed = TRUE)
    }

    processes <- cli_processes()
    hush(hal_undo())
    expect_false(exists("x", inherits = FALSE))
    expect_match(notes_of(hal("Second")), if (backend == "vscode") " s\\]" else "10 tokens in")
    expect_match(paste(prompts(model), collapse = ""), "First.*ran hal_undo.*Second")
    expect_equal(cli_processes(), processes)
    expect_equal(length(processes) > 0, backend %in% names(cli_names))
  })

  test_that(claim("the gate, the scanner and plots work"), {
    model <- local_backend(
      backend,
      uses("bash", command = "touch made", unconfined = TRUE),
      runs("cat(github_token, strrep('a', 1e5), 'end')"),
      runs("plot(1:3)")
    )
    requests <- list()
    options(hal.permission_policy = function(request) {
      requests <<- c(requests, list(request))
      request$tool == "eval_r"
    })
    suppressWarnings(ask(github_token))
    expect_equal(
      requests[[1]][1:2],
      list(backend = backend, tool_name = if (backend == "claude") "Bash" else "bash")
    )
    expect_false(file.exists("made"))
    expect_match(results(model)[[1]], "Permission denied")
    expect_match(results(model)[[2]], "REDACTED.*output cut.*a end")
    expect_no_match(sent(model), github_token)
    expect_length(images(last_body(model)), 1)
    expect_match(
      paste(utils::tail(hal_audit()$content, 7), collapse = ""),
      "\\[user\\] \\[REDACTED\\].*Permission denied"
    )
  })

  test_that(claim("attachments arrive and are audited, or are refused before anything is sent"), {
    model <- local_backend(backend)
    takes_pdfs <- !backend %in% c("codex", "vscode")
    if (!takes_pdfs) {
      expect_error(ask(attach = a_pdf()), "can't take PDFs", class = "hal_error_attachment")
      expect_length(model$requests(), 0)
    }
    ask("What is this?", attach = c(a_png(), if (takes_pdfs) a_pdf()))
    expect_match(utils::tail(hal_audit()$content, 1), "[Attached: shot.png", fixed = TRUE)
    # A new system prompt needs a new process, if the backend has one.
    hal_configure(system_prompt = "Be brief.", quiet = TRUE)
    ask("And now?")
    for (body in bodies(model)) {
      expect_length(setdiff(images(body), pdfs(body)), 1)
      expect_equal(pdfs(body), if (takes_pdfs) list(read_bytes("report.pdf")) else list())
    }
    expect_length(model$requests(), 2)
  })

  test_that(claim("a tool that is registered late, or looked up, can be called"), {
    model <- local_backend(
      backend,
      says("Hello"),
      uses("late"),
      uses("find_tools", query = "toTitleCase"),
      uses("toTitleCase", text = "'red fox'")
    )
    ask()
    hal_register_tool(function() "on time", "late")
    hal_register_package_tools("tools")
    ask()
    expect_match(last_messages(model), "on time.*Now callable.*Red Fox")
  })

  test_that(claim("a failure is an error, and the conversation goes on"), {
    model <- local_backend(backend, says("I know 42."), list(status = 400, on = "Poison"))
    ask("First")
    expect_error(ask("Poison"), "scripted failure", class = "hal_transport_error")
    expect_equal(ask("Third"), "Done.")
    last <- last_messages(model)
    expect_match(last, "First.*I know 42.*Third")
    expect_no_match(last, "Poison")
  })

  test_that(claim("a value that is learned later leaves the history"), {
    model <- local_backend(backend)
    value <- paste0("fig-8-", backend, "-hhhh")
    ask(paste("Try", value))
    withr::local_envvar(LATE_TOKEN = value)
    ask()
    expect_match(paste(unlist(last_body(model)), collapse = ""), "Try [REDACTED]", fixed = TRUE)
  })

  test_that(claim("max_steps stops a runaway turn, and plan mode only plans"), {
    model <- local_backend(backend, runs("1"), runs("2"), runs("made <<- 1"))
    options(hal.max_steps = 2)
    expect_warning(ask(), class = "hal_warning_max_steps")
    expect_length(model$requests(), 2)
    hal_reset("plan")
    ask()
    expect_match(results(model), "plan mode")
    expect_false(exists("made", inherits = FALSE))
  })

  test_that(claim("Ctrl-C stops code and streams, and the next prompt works"), {
    slow <- calls(
      tool_call("eval_r", code = "file.create('begun'); Sys.sleep(600)"),
      tool_call("eval_r", code = "y <- 2")
    )
    model <- local_backend(backend, slow, says("Half", then = "hang"))
    console <- local_console()
    console$type("hal('First')")
    wait_until(\() file.exists("begun"))
    processes <- cli_processes(console$process$as_ps_handle())
    console$interrupt()
    console$type("hal('Second')")
    console$wait_for("Half")
    console$interrupt()
    expect_match(console$enter("hal('Third'); exists('y')"), "Done\\..*FALSE")
    expect_match(paste(unlist(last_body(model)), collapse = ""), "may have had effects")
    expect_equal(cli_processes(console$process$as_ps_handle()), processes)

    console$process$signal(ps::signals()$SIGKILL)
    wait_until(\() !any(vapply(processes, is_running, NA)))
  })

  test_that(claim("it is reported as ready, and lists its models"), {
    listing <- list(body = list(data = list(list(id = "scripted", created = 86400))))
    model <- local_backend(backend, !!!rep(list(listing), 5))
    expect_true(hal_available())
    expect_equal(
      hush(hal_status())[c("backend", "available", "next_step")],
      list(backend = backend, available = TRUE, next_step = NULL)
    )
    models <- hal_models()
    id <- switch(
      backend,
      api = "openai/scripted",
      ellmer = "ellmer/azure/openai/scripted",
      claude = "haiku",
      copilot = "mock/other",
      codex = "gpt-5.5",
      vscode = "other"
    )
    expect_equal(hal_model_info(id)[1:10], as.list(models[models$id == id, ]))
    expect_s3_class(models$release_date, "Date")
    expect_error(hal_model_info("nothing"), class = "hal_error_argument")
    expect_length(Filter(length, bodies(model)), 0)
  })
}

test_that("one conversation goes through every backend", {
  model <- local_backend(
    "vscode",
    runs("6 * 7"),
    says("From vscode."),
    says("From claude."),
    says("From copilot."),
    says("From codex.")
  )
  ask("One")
  for (backend in c("claude", "copilot", "codex")) {
    hal_configure(backend = backend, quiet = TRUE)
    expect_equal(ask(backend), sprintf("From %s.", backend))
    expect_match(paste(prompts(model), collapse = ""), "One.*6 \\* 7.*\\[1\\] 42.*From vscode")
  }
  ask("Four", model = "openai/scripted")
  expect_equal(prompts(model), c("One", "claude", "copilot", "codex", "Four"))
  expect_equal(
    texts(model, "assistant")[-1],
    sprintf("From %s.", c("vscode", "claude", "copilot", "codex"))
  )
  wait_until(\() !length(cli_processes()))
})
