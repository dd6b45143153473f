# No test may use this machine's keys, models or proxies, or write to its home.
local({
  ambient <- grep(
    "_API_KEY$|_BASE_URL$|^OLLAMA_|^COPILOT_|^CLAUDE_|^POSITRON_|_PROXY$|^HAL_(MODEL|BACKEND|ALLOWED_MODELS|BRIDGE_FILE)$",
    names(Sys.getenv()),
    ignore.case = TRUE,
    value = TRUE
  )
  cleared <- set_names(rep(NA, length(ambient)), ambient)
  withr::local_envvar(c(cleared, R_USER_DATA_DIR = tempfile()), .local_envir = teardown_env())
})
