test_that("R takes its own window, else its workspace's, else the newest that is alive", {
  model <- local_backend("vscode")
  own <- bridge_find()$file
  dir.create("~/elsewhere")
  newer <- withr::with_dir("~/elsewhere", start_bridge(model))
  expect_equal(bridge_find()$file, own)
  withr::with_dir("~", expect_equal(bridge_find()$file, newer$file))
  withr::local_envvar(HAL_BRIDGE_FILE = newer$file)
  expect_equal(bridge_find()$file, newer$file)
  newer$process$kill()
  writeLines("{not json", file.path(dirname(own), "1.json"))
  expect_equal(bridge_find()$file, own)
  expect_true(hush(hal_bridge_status()))
})

test_that("the editor's model is chosen by id, and one that rejects images gets text", {
  model <- local_backend(
    "vscode",
    runs("plot(1)"),
    list(status = 400, body = list(error = "no images here")),
    runs("plot(2)")
  )
  expect_match(notes_of(hal("Go", model = "other")), "does not take images")
  expect_equal(lengths(lapply(bodies(model), images)), c(0, 1, 0, 0))
  expect_equal(last_body(model)$model, "other")
  expect_error(ask(model = "nothing"), "404", class = "hal_transport_error")
})

test_that("Positron's models are the default only with the extension, and their absence is explained", {
  model <- local_backend("copilot")
  options(hal.backend = NULL)
  withr::local_envvar(POSITRON_VERSION = "2026.12", COPILOT_CLI_PATH = NA, CLAUDE_CLI_PATH = NA)
  withr::with_envvar(
    c(CODEX_CLI_PATH = NA, OPENAI_API_KEY = NA, ANTHROPIC_API_KEY = NA),
    expect_error(ask(), "Copilot CLI is not installed.*backend = \"vscode\"")
  )

  bridge <- start_bridge(model)
  expect_equal(
    hush(hal_status())[1:3],
    list(backend = "vscode", backend_source = "auto (Positron detected)", available = TRUE)
  )
  bridge$process$kill()

  start_bridge(model, "--no-models")
  expect_error(ask(), "no language model.*codex.*Sign in", class = "hal_error_model_config")
  expect_false(hal_available())
  expect_match(notes_of(expect_false(hal_setup())), "Sign in to Copilot Chat")
  expect_length(model$requests(), 0)
})

test_that("effort is refused before anything is sent to the editor", {
  model <- local_backend("vscode")
  options(hal.effort = "high")
  expect_error(ask(), "no way to pass on `effort`", class = "hal_error_setting")
  expect_length(model$requests(), 0)
})

test_that("the bundled extension is installed with the editor's own command", {
  local_session()
  withr::local_envvar(XDG_RUNTIME_DIR = getwd(), TERM_PROGRAM = NA, POSITRON_BIN = NA)
  expect_false(hush(hal_bridge_status()))
  expect_error(hal_install_bridge(), "Install from VSIX", class = "hal_error_setup")
  fake_program("code", "echo \"$*\" > ~/log")
  expect_warning(vsix <- hush(hal_install_bridge(force = TRUE)), class = "hal_warning_setup")
  expect_equal(readLines("~/log"), paste("--install-extension", normalizePath(vsix), "--force"))
  expect_equal(
    jsonlite::fromJSON(utils::unzip(vsix, "extension/package.json", exdir = tempfile()))$version,
    bridge_version
  )

  withr::local_envvar(
    POSITRON_VERSION = "2026.1",
    POSITRON_BIN = fake_program("other name", "echo 'no room'; exit 1")
  )
  expect_error(hal_install_bridge(), "no room", class = "hal_error_setup")
  expect_error(hal_install_bridge("none.vsix"), class = "hal_error_argument")
})
