# The real CLIs, as tools/test installs them from npm, and the real extension in
# Node. Each talks only to the scripted model.

all_backends <- c("api", "ellmer", "claude", "copilot", "codex", "vscode")
# The versions in tests/cli/oldest are the oldest that hal accepts. See `tools/test --oldest`.
cli_folder <- Sys.getenv("HAL_TEST_CLIS", "tests/cli")
cli_cache <- file.path(tempdir(), "cli-cache")

# Only tools/test installs the npm packages, and it sets this variable. There a skip is a failure.
has_npm_packages <- function() nzchar(Sys.getenv("HAL_CHECKOUT"))

skip_without_npm_packages <- function() {
  if (!has_npm_packages()) {
    testthat::skip("This needs a CLI or Node: run tools/test")
  }
}

# A file of the checkout that comes from npm, or needs what does.
real_part <- function(pattern) {
  skip_without_npm_packages()
  path <- Sys.glob(file.path(Sys.getenv("HAL_CHECKOUT"), pattern))
  if (!length(path)) {
    stop("Missing: ", pattern, ". Run the tests with tools/test.")
  }
  path[[1]]
}

real_cli <- function(backend) {
  program <- c(
    claude = "@anthropic-ai/claude-code-*64/claude",
    copilot = "@github/copilot-*/copilot",
    codex = "@openai/codex-*/vendor/*/bin/codex"
  )[[backend]]
  real_part(file.path(cli_folder, "node_modules", program))
}

# CLIs put a prefix on the names of hal's tools.
with_prefix <- function(replies, backend) {
  prefix <- switch(backend, claude = "mcp__r__", copilot = "r-", "")
  lapply(replies, function(reply) {
    reply$calls <- if (length(reply$calls)) {
      lapply(reply$calls, \(call) utils::modifyList(call, list(name = paste0(prefix, call$name))))
    }
    reply
  })
}

# Adds lines to the settings in the home that hal gives Codex.
codex_configure <- function(...) {
  dir.create(cli_home("codex"), showWarnings = FALSE, recursive = TRUE)
  cat(..., "", file = file.path(cli_home("codex"), "config.toml"), sep = "\n", append = TRUE)
}

# The variables that point a CLI at the model. Its two models are "scripted" and "other".
cli_variables <- function(model) {
  providers <- tempfile()
  jsonlite::write_json(
    list(
      providers = list(list(
        name = "mock",
        type = "anthropic",
        baseUrl = model$url,
        apiKey = "made-up-key-9"
      )),
      models = lapply(c("scripted", "other"), \(id) {
        list(id = id, provider = "mock", capabilities = list(supports = list(vision = TRUE)))
      })
    ),
    providers,
    auto_unbox = TRUE
  )
  codex_configure(
    'model_provider = "mock"',
    "[model_providers.mock]",
    'name = "mock"',
    sprintf('base_url = "%s/v1"', model$url),
    'experimental_bearer_token = "made-up-key-9"',
    # Codex reports only the retries of a whole stream.
    "request_max_retries = 0"
  )
  c(
    PATH = "/usr/bin:/bin",
    CODEX_CLI_PATH = real_cli("codex"),
    XDG_CACHE_HOME = cli_cache,
    CLAUDE_CLI_PATH = real_cli("claude"),
    ANTHROPIC_BASE_URL = model$url,
    ANTHROPIC_API_KEY = "made-up-key-9",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = "1",
    COPILOT_CLI_PATH = real_cli("copilot"),
    COPILOT_OFFLINE = "true",
    COPILOT_PROVIDERS_CONFIG = providers,
    COPILOT_MODEL = "mock/scripted"
  )
}

# A CLI inherits R's environment, so that is cleared of all that R does not need.
local_cleared_environment <- function(variables, .env = parent.frame()) {
  names <- names(Sys.getenv())
  cleared <- names[
    !grepl("^(HOME|LANG|LC_.*|R_.*|HAL_(SCRIPTED_MODEL|CHECKOUT)|TESTTHAT.*)$", names)
  ]
  cleared <- setdiff(cleared, names(variables))
  withr::local_envvar(
    c(rlang::set_names(rep(NA, length(cleared)), cleared), variables),
    .local_envir = .env
  )
}

node <- Sys.which("node")

start_bridge <- function(model, ..., .env = parent.frame()) {
  bridge <- processx::process$new(
    node,
    c(real_part("bridge/test/serve.mjs"), paste0(model$url, "/v1"), ...),
    stdin = "|",
    stdout = "|"
  )
  withr::defer(bridge$kill(), .env)
  bridge$poll_io(20000)
  list(process = bridge, file = bridge$read_output_lines(1))
}

# As `local_model()`, with every backend set up and this one chosen.
local_backend <- function(backend, ..., .env = parent.frame()) {
  # An older Claude Code first checks that the server is there.
  hello <- list(on_path = "/api/hello", body = list(message = "hello"))
  model <- local_model(hello, !!!with_prefix(rlang::list2(...), backend), .env = .env)
  all_requests <- model$requests
  model$requests <- \() Filter(\(request) request$path != hello$on_path, all_requests())
  direct <- Sys.getenv(c("OPENAI_BASE_URL", "OPENAI_API_KEY"))
  clis <- if (backend != "api" || has_npm_packages()) cli_variables(model)
  local_cleared_environment(c(clis, direct, XDG_RUNTIME_DIR = path.expand("~")), .env)
  withr::defer(hal_reset(), .env)
  if (backend == "vscode") {
    start_bridge(model, .env = .env)
  }
  if (backend == "ellmer") {
    # A chat stays in the R that made it, so any other R of the test makes its own.
    choose <- bquote(options(
      hal.default_model = ellmer::chat_azure_openai(
        .(model$url),
        "scripted",
        api_version = "2024-10-21",
        credentials = \() "made-up-key-9"
      )
    ))
    writeLines(deparse(choose), "~/.Rprofile")
    eval(choose)
  } else if (backend != "api") {
    hal_configure(backend = backend, quiet = TRUE)
  }
  model
}

# ps fails now and then if any process on the machine ends while it looks.
child_processes <- function(parent, recursive = FALSE) {
  for (attempt in 1:9) {
    try(return(ps::ps_children(parent, recursive)), silent = TRUE)
  }
  ps::ps_children(parent, recursive)
}

# The processes of the CLIs that this R, or the given one, is running.
cli_processes <- function(parent = ps::ps_handle()) {
  is_cli <- function(child) {
    tryCatch(grepl("tests/cli/.*node_modules", ps::ps_exe(child)), error = \(error) FALSE)
  }
  vapply(Filter(is_cli, child_processes(parent, TRUE)), ps::ps_pid, 0L)
}

# A shell script that stands in for a program, in the only folder that tests look in.
fake_program <- function(name, ...) {
  path <- file.path(path.expand("~"), "bin", name)
  dir.create(dirname(path), showWarnings = FALSE)
  writeLines(c("#!/bin/sh", ...), path)
  Sys.chmod(path, "0755")
  path
}

# A stand-in that gets through the handshake as the real CLI does, and then runs `script`.
fake_cli <- function(backend, script, version = "9.0.0") {
  say <- function(...) sprintf("echo '%s'", jsonlite::toJSON(list(...), auto_unbox = TRUE))
  results <- switch(
    backend,
    claude = list(list(version = version), list()),
    copilot = list(list(agentInfo = list(version = version)), list(sessionId = "s")),
    codex = c(list(list(userAgent = paste0("hal/", version))), rep(list(list()), 5))
  )
  handshake <- lapply(seq_along(results), function(id) {
    response <- list(subtype = "success", request_id = paste0("hal-", id), response = results[[id]])
    c(
      "read line",
      say(id = id, result = results[[id]], type = "control_response", response = response),
      if (backend == "codex" && id == 1) "read line"
    )
  })
  fake_program(
    backend,
    "case $1 in --version) exit;; debug) echo '{}'; exit;; esac",
    "echo $$ > ~/pid",
    unlist(handshake),
    "read line || exit",
    script(say)
  )
  options(hal.backend = backend, hal.tools = character())
}
