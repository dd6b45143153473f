# R's side of Windows, which runs here once `is_windows()` says so. Rust's side runs under Wine.

real_program_find <- program_find

# As on Windows, the home of R is a folder in the user's profile.
local_windows <- function(.env = parent.frame()) {
  profile <- path.expand("~")
  dir.create("~/Documents")
  local_mocked_bindings(is_windows = \() TRUE, .env = .env)
  withr::local_envvar(
    HOME = file.path(profile, "Documents"),
    USERPROFILE = profile,
    APPDATA = file.path(profile, "Roaming"),
    LOCALAPPDATA = file.path(profile, "Local"),
    .local_envir = .env
  )
  profile
}

test_that("on Windows, a CLI is found as a program or as npm's shim, and never as npm's script", {
  local_session()
  profile <- local_windows()
  withr::local_envvar(PATH = ".")
  paths <- c(".local/bin/claude.exe", "Roaming/npm/codex.cmd", "Roaming/npm/codex", "project/x.exe")
  paths <- file.path(profile, paths)
  write_files(!!!rep_named(paths, ""))
  Sys.chmod(paths, "0755")
  found <- lapply(c("claude", "codex", "x"), real_program_find)
  expect_equal(found, list(paths[[1]], paths[[2]], NULL))
})

test_that("on Windows, the keys and skills in the user's profile are found", {
  model <- local_model()
  local_windows()
  write_files(
    `../.git-credentials` = "https://me:plum-otter-8812@git.test\r\n",
    `../Roaming/postgresql/pgpass.conf` = "db:5432:*:me:fig-heron-3305\r\n",
    `../.claude/skills/tidy/SKILL.md` = "---\nname: tidy\ndescription: Tidies.\n---\nSteps."
  )
  expect_warning(ask("plum-otter-8812 or fig-heron-3305?"), class = "hal_warning_secret")
  expect_match(prompts(model), "- tidy: Tidies.*\\[REDACTED\\] or \\[REDACTED\\]")
})

test_that("on Windows, a profile is no project, even where Documents is on another drive", {
  local_model()
  profile <- local_windows()
  withr::local_envvar(HOME = withr::local_tempdir())
  withr::local_dir(profile)
  expect_match(result_of(uses("create", path = "a.R", file_text = "1")), "outside the project")
  expect_false(file.exists("a.R"))
})

test_that("on Windows, a command to copy is written for PowerShell", {
  local_session()
  local_windows()
  expect_equal(
    terminal_command(c(CODEX_HOME = "C:/it's"), c("C:/a b/codex.cmd", "login")),
    "$env:CODEX_HOME = 'C:/it''s'; & 'C:/a b/codex.cmd' 'login'"
  )
})

test_that("on Windows, an editor's file counts only while its process lives", {
  local_session()
  local_windows()
  process <- processx::process$new("sleep", "60")
  withr::defer(process$kill())
  about <- json_text(list(port = 1234, token = "t", pid = process$get_pid()))
  write_files(`../Local/hal-bridge/1.json` = about)
  expect_length(bridges_running(), 1)
  process$kill()
  expect_length(bridges_running(), 0)
})

test_that("on Windows, a waiting interrupt is raised without a sleep", {
  local_session()
  ended <- in_new_r(suspendInterrupts({
    utils::assignInNamespace("is_windows", \() TRUE, "hal")
    check <- hal:::check_interrupt
    tools::pskill(Sys.getpid(), tools::SIGINT)
    tryCatch(allowInterrupts(check()), interrupt = \(condition) "interrupted")
  }))
  expect_equal(ended, "interrupted")
})

test_that("where no command can be confined, one that only reads the project still asks nothing", {
  local_model()
  linux_features_use(FALSE)
  withr::defer(linux_features_use(TRUE))
  write_files(a.txt = "one\ntwo\n", `../b.txt` = "outside")
  command <- \(text) result_of(uses("bash", command = text))
  expect_equal(trimws(command("cat a.txt | tail -n 1")), "two")
  expect_equal(nrow(hal_changes()), 0)
  expect_match(command("cat ../b.txt"), "nobody")
  expect_match(command("rm a.txt"), "nobody")
  expect_true(file.exists("a.txt"))
})

test_that("only system.R asks which system this is", {
  paths <- list.files(source_path("R"), full.names = TRUE)
  asks <- vapply(paths, \(path) any(grepl("OS.type|is_windows", readLines(path))), NA)
  expect_equal(basename(paths[asks]), "system.R")
})
