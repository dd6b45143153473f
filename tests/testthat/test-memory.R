test_that("hal.md and AGENTS.md go whole, once, and only with hal()", {
  model <- local_model(list(status = 404))
  write_files(hal.md = paste0("\ufeffUse café.\r\n---\r\n", github_token), AGENTS.md = "Be terse.")
  expect_error(suppressWarnings(ask("Fails")))
  suppressWarnings(ask("One"))
  ask("Two")
  expect_match(prompts(model)[[1]], "\nUse café.\n---\n\\[REDACTED\\].*Be terse.*One")
  expect_equal(prompts(model)[[2]], "Two")
  hal_chat()$chat("Three")
  expect_equal(prompts(model), "Three")
})

test_that("notes come from the user, then from the root down, and a notice names them", {
  model <- local_model()
  write_files(
    `../config/R/hal/hal.md` = "note-user",
    `../AGENTS.md` = "planted above the project",
    DESCRIPTION = "Package: a",
    AGENTS.md = "note-root",
    CLAUDE.md = "planted beside AGENTS.md",
    `R/CLAUDE.md` = "note-near",
    `tests/hal.md` = "planted in another folder"
  )
  file.symlink("AGENTS.md", "hal.md")
  withr::local_dir("R")
  notice <- "Sent the notes in ~/config/R/hal/hal.md, ../hal.md, CLAUDE.md."
  expect_match(paste(unlist(shown(hal("Go"))), collapse = " "), notice, fixed = TRUE)
  expect_equal(
    regmatches(sent(model), gregexpr("note-[a-z]+|planted", sent(model)))[[1]],
    c("note-user", "note-root", "note-near")
  )
})

test_that("a private, linked-out, empty or huge file is not sent", {
  model <- local_model()
  write_files(
    `../secret.txt` = "planted",
    AGENTS.md = "planted",
    empty.md = " \n",
    huge.md = strrep("a", 3e5)
  )
  file.symlink("../secret.txt", "hal.md")
  options(hal.private = "AGENTS.md")
  ask()
  withr::with_options(list(hal.memory_file = "empty.md"), ask(reset = TRUE))
  expect_no_match(sent(model), "planted|notes, from")
  withr::with_options(
    list(hal.memory_file = "huge.md"),
    expect_error(ask(reset = TRUE), "huge.md", class = "hal_error_limit")
  )
})

test_that("notes read the same in each encoding that Windows saves", {
  model <- local_model()
  texts <- c(latin1 = "Le café\r\nnoir", `UTF-16LE` = "\ufeffLe café\r\nnoir")
  for (encoding in names(texts)) {
    write_files(AGENTS.md = iconv(texts[[encoding]], "UTF-8", encoding, toRaw = TRUE)[[1]])
    ask(reset = TRUE)
    expect_match(prompts(model), "]\nLe café\nnoir\n[", fixed = TRUE)
  }
})

test_that("a first prompt asks nothing and makes no file", {
  local_model()
  asked <- local_user()
  ask()
  expect_equal(c(asked(), length(list.files())), c(0, 0))
})

test_that("the model asks before it writes notes, a skill or hal's configuration", {
  local_session()
  write_files(`docs/rules.txt` = "old", `../config/R/hal/hal.md` = "old", `.claude/a` = "")
  file.symlink("docs/rules.txt", "AGENTS.md")
  withr::local_options(hal.memory_file = "own.md")
  paths <- c(
    "hal.md",
    "own.md",
    "docs/claude.md",
    "AGENTS.md",
    "docs/rules.txt",
    ".claude/settings.json",
    "~/config/R/hal/hal.md"
  )
  refusal <- "instructs or configures later conversations, and there is nobody"
  for (path in c(paths, ".agents/skills/a/SKILL.md", "~/.claude/skills/a/SKILL.md")) {
    expect_match(result_of(uses("create", path = path, file_text = "new")), refusal, label = path)
  }
  for (path in paths) {
    expect_match(r_result(sprintf("writeLines('new', '%s')", path)), refusal, label = path)
  }
  expect_equal(c(list.files(), read_file("AGENTS.md")), c("AGENTS.md", "docs", "old"))

  local_user("y")
  result_of(uses("create", path = "hal.md", file_text = "new"))
  expect_equal(read_file("hal.md"), "new")
  hush(hal_undo())
  expect_false(file.exists("hal.md"))
})
