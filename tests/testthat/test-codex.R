# What is particular to Codex. It is also in the tests that every backend and every CLI must pass.

test_that("no model in Codex's catalogue, or outside it, is offered a tool but hal's", {
  model <- local_backend("codex")
  codex_configure("[mcp_servers.demo]", sprintf('command = "%s"', node))
  codex_configure(sprintf('args = ["%s"]', everything_server()))
  options(hal.tools = "eval_r")
  ids <- c(hal_models()$id, "unheard-of")
  expect_gt(length(ids), 3)
  for (id in ids) {
    ask(model = id, reset = TRUE)
    expect_equal(last_body(model)$model, id)
    expect_named(offered(last_body(model)), "eval_r")
  }
  expect_length(prompts(model), 1)
  expect_lt(utils::tail(model$requests(), 1)[[1]]$bytes, 6000)
})

test_that("a call to a tool of Codex's own does nothing, and the turn goes on", {
  model <- local_backend(
    "codex",
    uses("exec_command", cmd = "touch ~/made"),
    uses("view_image", path = "a.png")
  )
  expect_equal(ask(), "Done.")
  expect_match(results(model), "^unsupported call")
  expect_false(file.exists("~/made"))
})

# Codex tells hal which tools it offers the second of these models, but not the first.
for (id in c("gpt-5.5", "gpt-5.6-sol")) {
  test_that(paste("the real Codex is stopped if it has or uses a tool of its own:", id), {
    local_backend("codex", uses("update_plan", plan = list()), runs("made <- 1"))
    # As a later version might, this one turns on a tool that hal does not know of.
    program <- fake_program(
      "codex",
      "[ $1 = app-server ] && set -- \"$@\" -c tools.update_plan.enabled=true",
      sprintf("exec %s \"$@\"", real_cli("codex"))
    )
    withr::local_envvar(CODEX_CLI_PATH = program)
    expect_error(ask(model = id), "update_plan", class = "hal_error_cli_tool")
    expect_length(cli_processes(), 0)
    expect_false(exists("made", inherits = FALSE))
  })
}

test_that("instructions that Codex would send unscanned are refused", {
  model <- local_backend("codex")
  writeLines("MARKER", file.path(cli_home("codex"), "AGENTS.md"))
  expect_error(ask(), "AGENTS.md", class = "hal_error_cli")
  expect_length(model$requests(), 0)
})

test_that("Codex that is signed out says so before a turn, and is not billed to a stray key", {
  model <- local_backend("codex")
  unlink(file.path(cli_home("codex"), "config.toml"))
  withr::local_envvar(CODEX_API_KEY = "made-up-key-9")
  expect_error(ask(), "not signed in.*hal_setup", class = "hal_error_auth")
  expect_false(hal_available())
  expect_match(output_of(expect_false(hal_setup())), "^CODEX_HOME=.*codex' 'login'")
  expect_length(model$requests(), 0)
})

test_that("a change of model keeps the whole conversation, and costs no summary", {
  model <- local_backend("codex", says("I know 42."))
  ask("First", model = "gpt-5.5")
  ask("Second", model = "gpt-5.6-sol")
  expect_equal(last_body(model)$model, "gpt-5.6-sol")
  expect_match(prompts(model), "First.*I know 42.*Second")
  expect_length(model$requests(), 2)
})
