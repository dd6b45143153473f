# No test may use this machine's keys, models or proxies, or write to its home.
local({
  ambient <- grep(
    "_API_KEY$|_BASE_URL$|^OLLAMA_|^COPILOT_|^CODEX_|^GH_HOST$|^CLAUDE_|^POSITRON_|_PROXY$|^HAL_(MODEL|BACKEND|ALLOWED_MODELS|BRIDGE_FILE)$",
    names(Sys.getenv()),
    ignore.case = TRUE,
    value = TRUE
  )
  cleared <- set_names(rep(NA, length(ambient)), ambient)
  withr::local_envvar(c(cleared, R_USER_DATA_DIR = tempfile()), .local_envir = teardown_env())
})

# tools/test has built the scripted model already. `devtools::test()` and R CMD check have not.
local({
  if (nzchar(Sys.getenv("HAL_SCRIPTED_MODEL")) || is.null(source_root)) {
    return()
  }
  workspace <- file.path(source_root, "src", "rust")
  target <- Sys.getenv("CARGO_TARGET_DIR", file.path(workspace, "target"))
  withr::local_path(file.path(Sys.getenv("HOME"), ".cargo", "bin"), "suffix")
  build <- c("build", "--quiet", "--locked", "--package=hal-scripted", "--profile=scripted")
  processx::run("cargo", c(build, "--target-dir", target), wd = workspace)
  program <- file.path(target, "scripted", paste0("hal-scripted", if (is_windows()) ".exe"))
  withr::local_envvar(HAL_SCRIPTED_MODEL = program, .local_envir = teardown_env())
})

# `devtools::test()` loads hal without installing it, but many tests start another R that calls
# `library(hal)`. That R gets a temporary install, with the compiled code that this one has loaded.
local({
  if (!isNamespaceLoaded("pkgload") || !pkgload::is_dev_package("hal")) {
    return()
  }
  library <- withr::local_tempdir(.local_envir = teardown_env())
  options <- c("--no-libs", "--no-byte-compile", "--no-test-load", paste0("--library=", library))
  callr::rcmd("INSTALL", c(options, source_root), fail_on_status = TRUE)
  dir.create(libs <- file.path(library, "hal", "libs"), showWarnings = FALSE)
  file.copy(getLoadedDLLs()[["hal"]][["path"]], libs)
  withr::local_libpaths(library, "prefix", .local_envir = teardown_env())
  libraries <- paste(.libPaths(), collapse = .Platform$path.sep)
  withr::local_envvar(R_LIBS = libraries, .local_envir = teardown_env())
})
