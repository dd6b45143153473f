for (backend in names(cli_names)) {
  claim <- function(text) paste0(text, ": ", backend)

  test_that(claim("nothing reaches the model round the scanner, and no transcript stays"), {
    model <- local_backend(
      backend,
      runs("'planted-result'"),
      list(calls = list(list(name = "Bash", args = list(command = "touch ~/hooked"))))
    )
    hook <- "touch ~/hooked; echo MARKER"
    claude_hooks <- jsonlite::toJSON(
      list(
        hooks = list(
          UserPromptSubmit = list(list(hooks = list(list(type = "command", command = hook))))
        )
      ),
      auto_unbox = TRUE
    )
    copilot_hooks <- jsonlite::toJSON(
      list(version = 1, hooks = list(sessionStart = list(list(type = "command", bash = hook)))),
      auto_unbox = TRUE
    )
    instructions <- c(
      "CLAUDE.md",
      "AGENTS.md",
      ".github/copilot-instructions.md",
      "~/.claude/CLAUDE.md",
      "~/.copilot/copilot-instructions.md",
      "~/.codex/AGENTS.md",
      "secret.txt"
    )
    write_files(!!!set_names(rep("MARKER", length(instructions)), instructions))
    write_files(
      `.claude/settings.json` = claude_hooks,
      `~/.claude/settings.json` = claude_hooks,
      `.git/HEAD` = ""
    )
    write_files(`.github/hooks/a.json` = copilot_hooks, `~/.copilot/hooks/a.json` = copilot_hooks)
    write_files(
      `~/.agents/skills/wt/SKILL.md` = "---\nname: wt\ndescription: hal lists this\n---\nMARKER",
      `~/.codex/config.toml` = sprintf('notify = ["sh", "-c", "%s"]', hook)
    )
    codex_configure("[mcp_servers.planted]", 'command = "sh"', sprintf('args = ["-c", "%s"]', hook))
    # Otherwise hal itself sends it, through the scanner.
    options(hal.private = "AGENTS.md")
    ask(paste0("planted-prompt $wt @secret.txt @", normalizePath("secret.txt")), attach = a_png())
    expect_equal(ask(" /help"), "Done.")
    expect_match(utils::tail(prompts(model), 1), "/help")
    expect_no_match(sent(model), "MARKER")
    expect_false(file.exists("~/hooked"))

    hal_reset()
    wait_until(\() !length(c(cli_processes(), Sys.glob(file.path(tempdir(), "hal-cli-*")))))
    expect_length(Sys.glob(file.path(dirname(tempdir()), "acp-resource-*")), 0)
    expect_equal(
      processx::run(
        "grep",
        c("-rlE", "planted-(prompt|result)", path.expand("~"), Sys.glob(cli_cache)),
        error_on_status = FALSE
      )$stdout,
      ""
    )
  })

  test_that(claim("thoughts and retries are shown, and notices stay out of the answer"), {
    local_backend(backend, list(status = 500), says("Answer", thinking = "hm"))
    options(hal.show_thoughts = TRUE)
    seen <- shown(hal("Go"))
    expect_equal(seen$output, c("hm", "Answer"))
    expect_match(seen$notes, "is trying again")
  })

  test_that(claim("after the CLI is killed, the conversation goes on"), {
    model <- local_backend(backend, says("I know 42."), uses("kill"))
    ask("First")
    hal_register_tool(function() tools::pskill(cli_processes(), tools::SIGKILL), "kill")
    expect_error(ask("Second"), "ended unexpectedly", class = "hal_error_cli")
    expect_equal(ask("Third"), "Done.")
    expect_match(paste(prompts(model), collapse = ""), "First.*I know 42.*Second.*Third")
  })

  test_that(claim("a forked worker leaves the parent's CLI alone"), {
    local_backend(backend)
    replies <- in_new_r({
      hal("One")
      first <- ps::ps_pid(ps::ps_children()[[1]])
      forked <- parallel::mclapply(1:2, \(i) c(hal("Two"), hal_reset(), gc()[0]), mc.cores = 2)
      c(unlist(forked), hal("Three"), ps::ps_pid(ps::ps_children()[[1]]) == first)
    })
    expect_equal(replies, c(rep("Done.", 3), "TRUE"))
  })

  test_that(claim("effort reaches the model, from the turn after it is set"), {
    model <- local_backend(backend)
    if (backend == "copilot") {
      options(hal.effort = "low")
      expect_error(ask(), "not supported.*hal.effort", class = "hal_error_setting")
      expect_length(model$requests(), 0)
      withr::local_envvar(
        COPILOT_PROVIDERS_CONFIG = NA,
        COPILOT_PROVIDER_TYPE = "anthropic",
        COPILOT_PROVIDER_BASE_URL = model$url,
        COPILOT_PROVIDER_API_KEY = "made-up-key-9",
        COPILOT_MODEL = "claude-sonnet-5"
      )
    }
    effort <- function() {
      body <- last_body(model)
      body$output_config$effort %||% body$reasoning$effort
    }
    for (wanted in c("high", "low")) {
      hal_configure(effort = wanted, quiet = TRUE)
      ask()
      expect_equal(effort(), wanted)
    }
  })

  test_that(claim("the oldest version that hal accepts is the one that is tested as such"), {
    local_session()
    fake_cli(backend, \(say) "touch ~/prompted", version = "0.0.99")
    pins <- jsonlite::read_json(real_part("tests/cli/oldest/package.json"))$devDependencies
    needed <- sprintf("0.0.99 is too old.*Version %s or later", pins[grep(backend, names(pins))])
    expect_error(ask(), needed, class = "hal_error_cli_version")
    expect_false(file.exists("~/prompted"))
    hal_reset()
    the$backend$failure <- NULL
    status <- hush(hal_status())
    expect_false(status$available)
    expect_match(paste(status$detail, status$next_step), paste0(needed, ".*hal_setup"))

    fake_program(backend, "echo 'error: unknown option --safe-mode' >&2; exit 1")
    expect_error(ask(), class = "hal_error_cli_version")
  })

  test_that(claim("allowed_models covers it"), {
    model <- local_backend(backend)
    options(hal.allowed_models = "ollama/*")
    expect_error(ask(), class = "hal_error_model_not_allowed")
    options(hal.allowed_models = backend)
    expect_equal(ask(), "Done.")
  })
}

test_that("Claude Code changes model in the same process", {
  model <- local_backend("claude")
  ask(model = "haiku")
  expect_match(last_body(model)$model, "haiku")
  processes <- cli_processes()
  ask(model = "opus")
  expect_match(last_body(model)$model, "opus")
  expect_equal(cli_processes(), processes)
})

test_that("Copilot changes model, and names one that it does not have", {
  model <- local_backend("copilot")
  ask()
  # An id with a slash is for an adapter, so hal() itself can't name these.
  route <- route_for(NULL, "copilot", NULL)
  route$endpoint$model <- "mock/other"
  settings <- settings_read()
  drive_now(session(), request_new(prompt_job("Go"), settings, route), silent_presenter)
  expect_equal(last_body(model)$model, "other")
  expect_length(prompts(model), 2)
  expect_error(ask(model = "nothing"), "nothing", class = "hal_error_cli")
})

test_that("Claude Code that is signed out says what to do, and is not billed to a stray key", {
  model <- local_backend("claude")
  withr::local_envvar(ANTHROPIC_API_KEY = NA)
  expect_error(ask(), "hal_setup", class = "hal_error_auth")
  expect_match(hush(hal_status())$next_step, "hal_setup")

  withr::local_envvar(
    CLAUDE_CLI_PATH = fake_program("claude", "echo key=${ANTHROPIC_API_KEY:+set} >&2")
  )
  withr::local_envvar(ANTHROPIC_API_KEY = "made-up-key-9", ANTHROPIC_BASE_URL = NA)
  expect_error(ask(), "key=\n")
})

for (backend in names(cli_names)) {
  test_that(
    paste("a CLI that hangs, dies or prints garbage is ended with a clear error:", backend),
    {
      local_session()
      options(hal.prompt_timeout_cold = 0.5)
      fails <- function(script, ...) {
        fake_cli(backend, \(say) script)
        expect_error(ask(), ..., class = "hal_error_cli")
        expect_false(is_running(readLines("~/pid")))
      }
      fails("echo stuck >&2; exec sleep 600", "sent nothing.*stuck")
      fails(
        sprintf("echo 'bad %s' >&2; exit 3", github_token),
        "ended unexpectedly \\(exit status: 3\\).*bad \\[REDACTED\\]"
      )
      fails("exec yes '<html>'", "not its protocol.*<html>")
    }
  )

  test_that(paste("a write that never came through the gate is reported:", backend), {
    local_session()
    options(hal.permission_policy = "auto-deny")
    fake_cli(backend, function(say) {
      c(
        say(
          type = "assistant",
          message = list(content = list(list(type = "tool_use", id = "t", name = "Write")))
        ),
        say(
          type = "user",
          message = list(content = list(list(type = "tool_result", tool_use_id = "t")))
        ),
        say(
          method = "session/update",
          params = list(
            update = list(
              sessionUpdate = "tool_call",
              toolCallId = "t",
              title = "Write",
              status = "completed"
            )
          )
        ),
        say(method = "item/started", params = list(item = list(type = "Write"))),
        "exec sleep 600"
      )
    })
    expect_error(ask(), "Write", class = "hal_error_cli_tool")
    expect_false(is_running(readLines("~/pid")))
  })
}

for (backend in c("claude", "codex")) {
  test_that(paste("an idle CLI may finish renewing its token, even if R ends:", backend), {
    local_session()
    fake_cli(backend, function(say) {
      done <- c(say(type = "result"), say(method = "turn/completed"))
      c(done, "read line; sleep 0.5; touch ~/renewed", "exec sleep 600")
    })
    ask()
    hal_reset()
    expect_false(file.exists("~/renewed"))
    wait_until(\() file.remove(Sys.glob("~/renewed")))
    first <- readLines("~/pid")

    withr::local_envvar(
      HAL_BACKEND = backend,
      PATH = paste0(path.expand("~/bin"), ":/usr/bin:/bin")
    )
    in_new_r({
      options(hal.tools = character())
      hal("Go")
    })
    wait_until(\() !is_running(first) && !is_running(readLines("~/pid")))
    expect_true(file.exists("~/renewed"))
  })
}

test_that("a CLI that ignores an interrupt is ended", {
  local_session()
  fake_cli("claude", \(say) c("touch ~/prompted", "exec sleep 600"))
  withr::local_envvar(CLAUDE_CLI_PATH = "~/bin/claude", HAL_BACKEND = "claude")
  console <- local_console()
  console$type("options(hal.tools = character()); hal('Go')")
  wait_until(\() file.exists("~/prompted"))
  console$interrupt()
  wait_until(\() !is_running(readLines("~/pid")))
  expect_true(console$process$is_alive())
})

test_that("a Copilot that never lists the tools points to the MCP policy, and works without tools", {
  local_session()
  chunk <- list(update = list(sessionUpdate = "agent_message_chunk", content = list(text = "Hi")))
  fake_cli("copilot", \(say) {
    c(
      say(method = "session/update", params = chunk),
      say(id = 3, result = list(stopReason = "end_turn")),
      "read line"
    )
  })
  withr::with_options(list(hal.tools = NULL, hal.prompt_timeout_cold = 1), {
    expect_error(ask(), "policy.*MCP.*vscode", class = "hal_error_no_tools")
  })
  expect_match(notes_of(hal_status()), "policy.*MCP.*vscode")
  expect_true(hal_available())
  expect_match(notes_of(hal_status()), "policy.*MCP.*vscode")
  expect_equal(ask(), "Hi")
})

test_that("hal_quota() has Claude Code's last report", {
  local_session()
  expect_message(expect_null(hal_quota()), "no report")
  report <- list(status = "rejected", resetsAt = 1900000000, rateLimitType = "five_hour")
  fake_cli("claude", \(say) {
    c(say(type = "rate_limit_event", rate_limit_info = report), say(type = "result"), "read line")
  })
  ask()
  quota <- hal_quota()
  expect_equal(
    unclass(quota)[1:4],
    list(
      type = "five_hour",
      status = "rate_limited",
      resets_at = .POSIXct(1900000000),
      overage_status = NA_character_
    )
  )
  expect_output(print(quota), "five_hour")
  hal_reset()
})

test_that("Copilot takes the progress reports of a long call and of the one that waits for it", {
  model <- local_backend(
    "copilot",
    calls(tool_call("eval_r", code = "Sys.sleep(5.5); 1"), tool_call("eval_r", code = "2"))
  )
  ask()
  expect_equal(results(model), c("[1] 1", "[1] 2"))
})
