test_that("a newcomer gets one message with the choices that fit the machine", {
  local_session()
  error <- expect_error(
    hal("hi"),
    "Copilot CLI is not installed.*hal_setup\\(\\).*vignette",
    class = "hal_error_model_config"
  )
  expect_error(hal_chat(), class = "hal_error_model_config")
  fake_program("claude")
  fake_program("ollama")
  withr::local_envvar(OPENAI_API_KEY = "made-up-key-9")
  expect_error(hal("hi"), "backend = \"claude\".*openai/<model>.*backend = \"ollama\"")
  status <- hush(hal_status())
  expect_equal(
    status[c(1:3, 5)],
    list(
      backend = "copilot",
      backend_source = "auto (default)",
      available = FALSE,
      session_active = FALSE
    )
  )
  expect_match(status$next_step, "claude")
})

test_that("checks never fail, whatever is asked or set", {
  local_session()
  fake_program("claude", "exit 1")
  expect_false(any(vapply(list("claude", "copilot", "api", "nothing", 1, NA), hal_available, NA)))
  options(hal.backend = "nothing")
  expect_equal(hush(hal_status())$backend, NA_character_)
})

test_that("a wrong key shows in the status", {
  local_model(list(status = 401))
  status <- hush(hal_status())
  expect_false(status$available)
  expect_match(paste(status$detail, status$next_step), "HTTP 401.*API key")
})

test_that("programs are found on the PATH, but never in the project", {
  find <- program_find
  local_session()
  path <- fake_program("hal-test-program")
  file.copy(path, ".")
  withr::with_envvar(
    c(PATH = paste0(".::", dirname(path))),
    expect_equal(find("hal-test-program"), path)
  )
  withr::with_envvar(c(PATH = "."), expect_null(find("hal-test-program")))
})

test_that("Copilot is installed and signed in only after a yes, in hal's own home", {
  local_session()
  copilot <- fake_program(
    "staged",
    "case \"$*\" in *--version*) echo 9.0.0; exit;; login) echo '{}' > \"$COPILOT_HOME/config.json\"; exit;; esac",
    "read line; echo '{\"id\":1,\"result\":{\"agentInfo\":{\"version\":\"9.0.0\"}}}'; read line",
    "[ -f \"$COPILOT_HOME/config.json\" ] && echo '{\"id\":2,\"result\":{}}'",
    "echo '{\"id\":2,\"error\":{\"message\":\"Authentication required\"}}'; read line"
  )
  fake_program("npm", "echo \"$*\" > ~/npm.log", "cp ~/bin/staged ~/bin/copilot")
  expect_match(notes_of(expect_false(hal_setup())), "npm install --global @github/copilot")
  local_user("n", "y", "n", "y")
  expect_false(hush(hal_setup()))
  expect_false(file.exists("~/npm.log"))
  expect_false(hush(hal_setup()))
  expect_equal(readLines("~/npm.log"), "install --global @github/copilot")
  expect_match(notes_of(hal("hi")), "not signed in.*hal_setup")
  expect_true(hush(hal_setup()))
  expect_true(file.exists(file.path(tools::R_user_dir("hal", "config"), "copilot", "config.json")))
  expect_true(expect_silent(hal_setup(quiet = TRUE)))
})

test_that("a sign-in that needs a terminal gets a command that works there, with the company's host", {
  local_session()
  withr::local_envvar(R_USER_CONFIG_DIR = path.expand("~/it's here"), GH_HOST = "lab.example")
  fake_program(
    "copilot",
    "case \"$1\" in --version) exit;; login) [ \"$TERMINAL\" ] && echo \"$*\" > \"$COPILOT_HOME/config.json\"; exit;; esac",
    "read line; echo '{\"id\":1,\"result\":{\"agentInfo\":{\"version\":\"9.0.0\"}}}'; read line",
    "[ -f \"$COPILOT_HOME/config.json\" ] && echo '{\"id\":2,\"result\":{}}'",
    "echo '{\"id\":2,\"error\":{\"message\":\"Authentication required\"}}'; read line"
  )
  local_user("y")
  command <- utils::tail(output_of(expect_false(hal_setup())), 1)
  expect_match(hush(hal_status())$detail, "not signed in")
  processx::run("sh", c("-c", command), env = c(TERMINAL = "yes"))
  expect_true(hal_available())
  expect_equal(
    readLines(file.path(cli_home("copilot"), "config.json")),
    "login --host https://lab.example"
  )
})

test_that("Claude Code is only explained, with the package manager that is there", {
  local_session()
  fake_program("brew", "touch ~/ran")
  local_user(character())
  expect_match(
    notes_of(expect_false(hal_setup(backend = "claude"))),
    "`brew install --cask claude-code`. If"
  )
  expect_false(file.exists("~/ran"))
})

test_that("a bare Ollama gets a model, after a yes", {
  model <- local_model()
  withr::local_envvar(OLLAMA_HOST = model$url)
  fake_program("ollama", "[ $1 = show ] && exit 1", "echo $1 $2 >> ~/log")
  local_user("n", "y")
  expect_false(hush(hal_setup(backend = "ollama")))
  expect_false(file.exists("~/log"))
  expect_true(hush(hal_setup(backend = "ollama")))
  expect_equal(readLines("~/log"), "pull qwen3:8b")
  ask()
  expect_equal(last_body(model)$model, "qwen3:8b")
})

test_that("in plan mode the plan can be written, and autopilot lifts only max_steps", {
  local_session()
  expect_message(expect_null(hal_plan()), "no plan")
  hal_reset("plan")
  file <- the$session$plan_file
  model <- start_model(list(
    uses("create", path = file, file_text = "1. Look"),
    uses("create", path = "a.R", file_text = ""),
    says("Ok")
  ))
  withr::defer(model$process$kill())
  hal_register_adapter(hal_adapter_openai("lab", "lab/", model$url))
  ask(model = "lab/m")
  expect_match(prompts(model), file, fixed = TRUE)
  expect_equal(c(read_file(hal_plan()), list.files()), "1. Look")

  model <- local_model(runs("1"), runs("2"), runs("system('true')"))
  options(hal.max_steps = 1)
  expect_equal(
    hush(hal_chat()$set_mode("autopilot")$switch_model("openai/other")$chat("Go")),
    "Done."
  )
  expect_match(results(model)[[3]], "^Permission denied")
})
