# The state of a new R process in the same project.
restart <- function() {
  conversation_close(session()$conversation)
  restore_state()
}

kept_text <- function() {
  paste(vapply(hal_conversations()$path, read_file, ""), collapse = "")
}

test_that("after a crash, hal mentions the conversation once and goes on from it", {
  model <- local_model(runs("fit <- lm(mpg ~ wt, mtcars); left <- 1"), says("It is fitted."))
  first <- local_console()
  first$enter("hal('Fit a model')")
  first$process$kill()

  second <- local_console()
  expect_match(second$enter("hal_script()"), "fit <- lm")
  expect_match(second$enter("hal_conversations()"), "1 +Fit a model")
  expect_match(second$enter("left <- 2; hal_resume()"), "Resumed a conversation of 1 turn")
  expect_no_match(second$enter("hal('And now?')"), "hal_resume")
  expect_equal(prompts(model)[[1]] |> startsWith("Fit a model"), TRUE)
  expect_match(
    prompts(model)[[2]],
    "R has restarted since the last turn. These objects are gone: fit.",
    fixed = TRUE
  )
  expect_match(second$enter("hal_script()"), "fit <- lm")
  expect_equal(hal_conversations()$turns, 2L)

  rlang::local_interactive()
  expect_null(conversations_latest())
  second$process$kill()
  expect_match(notes_of(.onAttach()), "hal_resume\\(\\) goes on .*\"Fit a model\"")
  expect_no_match(notes_of(ask()), "hal_resume")
})

test_that("a session that never attached hal hears of the last conversation at its first turn", {
  local_model()
  rlang::local_interactive()
  ask("Earlier")
  restart()
  said <- \() paste(unlist(shown(hal("Go"))), collapse = "")
  expect_match(said(), "hal_resume\\(\\) goes on .*Earlier")
  expect_no_match(said(), "hal_resume")
  hush(hal_resume())
  expect_equal(hal_history("user", format = "data.frame")$content, "Earlier")
})

test_that("older conversations are listed, resumed by number and removed", {
  model <- local_model()
  rlang::local_interactive()
  expect_error(hal_resume(), "no earlier conversation", class = "hal_error_saved")
  for (prompt in c("One", "Two", "Three")) {
    ask(prompt, reset = TRUE)
    Sys.setFileTime(hal_conversations()$path[[1]], Sys.time() - 100 + nrow(hal_conversations()))
  }
  expect_equal(hal_conversations()$prompt, c("Three", "Two", "One"))
  hush(hal_resume(3))
  ask("More")
  expect_match(prompts(model)[[2]], "come back to this conversation")
  expect_equal(hal_conversations()$prompt, c("One", "Three", "Two"))
  expect_equal(hal_conversations()$turns, c(2L, 1L, 1L))

  expect_error(hal_resume(4), "no conversation number 4", class = "hal_error_argument")
  expect_error(hal_conversations(remove = c(1, 4)), class = "hal_error_argument")
  expect_error(hal_conversations(remove = TRUE), class = "hal_error_argument")
  expect_equal(hush(hal_conversations(remove = 2))$prompt, c("One", "Two"))
  expect_equal(nrow(hush(hal_conversations(remove = "all"))), 0)
  ask("Again")
  expect_equal(hal_conversations()$turns, 3L)
  expect_match(r_result("hal::hal_conversations(remove = 'all')"), "can't do this")
})

test_that("each project has its own, which only the user can read", {
  local_model()
  rlang::local_interactive()
  write_files(DESCRIPTION = "Package: a", "R/a.R" = "")
  ask("Here")
  path <- hal_conversations()$path
  expect_equal(format(file.mode(c(path, dirname(path)))), c("600", "700"))
  expect_equal(withr::with_dir("R", hal_conversations()$path), path)
  dir.create("../other")
  expect_equal(withr::with_dir("../other", nrow(hal_conversations())), 0)
})

test_that("two sessions that go on from one conversation keep both of their endings", {
  local_model()
  rlang::local_interactive()
  ask("Shared")
  other <- local_console()
  other$enter("hal_resume(1); hal('Theirs')")
  ask("Mine")
  other$process$kill()
  endings <- lapply(hal_conversations()$path, function(path) {
    hush(hal_resume(path))
    hal_history("user", format = "data.frame")$content
  })
  expect_setequal(endings, list(c("Shared", "Mine"), c("Shared", "Theirs")))
})

test_that("a secret that is learned later is taken out of this conversation and of older ones", {
  local_model(says("Your word is fig-heron-9035."), says("It is still fig-heron-9035."))
  rlang::local_interactive()
  hal_configure(credential_action = "warn", quiet = TRUE)
  expect_warning(ask(paste("My token is", github_token)), class = "hal_warning_secret")
  ask(reset = TRUE)
  expect_no_match(kept_text(), github_token)
  expect_length(gregexpr("fig-heron", kept_text())[[1]], 4)
  older <- hal_conversations()[2, ]
  withr::local_envvar(DB_PASSWORD = "fig-heron-9035")
  ask()
  wait_until(\() !grepl("fig-heron", kept_text()))
  expect_equal(hal_conversations()[2, ], older)
  expect_match(notes_of(hal_resume(2)), "1 turn")
})

test_that("a turn adds as much to the file however long the conversation is", {
  local_model(list(on = "", text = "Fine."))
  rlang::local_interactive()
  ask()
  path <- hal_conversations()$path
  start <- read_file(path)
  sizes <- vapply(1:30, \(turn) file.size(path)[length(ask())], 0)
  expect_lt(diff(range(diff(sizes))), 10)
  expect_true(startsWith(read_file(path), start))
})

test_that("a shortened conversation is resumed as it was shortened, with all its turns", {
  model <- local_model(list(on = "", text = strrep("Words. ", 300)))
  rlang::local_interactive()
  for (turn in 1:12) {
    ask(paste("Turn", turn))
  }
  expect_true(hush(hal_compact()))
  ask("Last")
  before <- prompts(model)
  restart()
  hush(hal_resume())
  ask()
  expect_equal(utils::head(prompts(model), -1), before)
  expect_lt(length(before), 13)
  expect_equal(nrow(hal_history("user", format = "data.frame")), 14)
})

test_that("the script that is kept leaves out what was undone", {
  local_model(runs("first <- 1"), says("Ok"), runs("second <- 2"))
  rlang::local_interactive()
  ask()
  ask()
  hush(hal_undo())
  restart()
  expect_equal(unclass(hal_script()), paste0(script_header, "\n\nfirst <- 1"))
  hush(hal_resume())
  hush(hal_resume(1))
  expect_equal(unclass(hal_script()), paste0(script_header, "\n\nfirst <- 1"))
})

test_that("an attached image is kept as its path", {
  local_model()
  rlang::local_interactive()
  png::writePNG(matrix(0, 50, 50), "chart.png")
  ask(attach = "chart.png")
  expect_match(kept_text(), "chart.png", fixed = TRUE)
  expect_no_match(kept_text(), "iVBOR")
})

test_that("nothing is kept under Rscript, or where the settings ask for less", {
  local_model(list(on = "", text = "Fine."))
  is_kept <- function(...) {
    withr::local_options(list(...))
    hush(hal_conversations(remove = "all"))
    ask(reset = TRUE)
    nrow(hal_conversations()) > 0
  }
  expect_false(is_kept(hal.history_days = 5))
  rlang::local_interactive()
  expect_true(is_kept(hal.stream = TRUE))
  expect_false(is_kept(hal.history_days = 0))
  expect_false(is_kept(hal.undo_days = 0))
  expect_true(is_kept(hal.share_data = "schema", hal.history_days = 5))
  expect_false(is_kept(hal.share_data = "review"))
  # The turn that was guarded is still a part of this conversation.
  ask()
  expect_equal(nrow(hal_conversations()), 0)
})

test_that("a conversation is deleted after its days, also in a project that is never opened again", {
  local_model()
  rlang::local_interactive()
  aged <- function(folder, days, age) {
    dir.create(folder)
    withr::local_dir(folder)
    withr::local_options(hal.history_days = days)
    ask(reset = TRUE)
    path <- hal_conversations()$path
    Sys.setFileTime(path, Sys.time() - age * 86400)
    path
  }
  paths <- c(aged("../long", 100, 50), aged("../short", 2, 3))
  ask(reset = TRUE)
  wait_until(\() !file.exists(paths[[2]]))
  expect_true(file.exists(paths[[1]]))
  Sys.setFileTime(hal_conversations()$path, Sys.time() - 31 * 86400)
  expect_equal(nrow(hal_conversations()), 0)
})

test_that("a store that can't be written is named once, and the turn goes on", {
  local_model()
  rlang::local_interactive()
  write_files("../data/R/hal/conversations" = "in the way")
  said <- \() paste(unlist(shown(hal("Go"))), collapse = "")
  expect_match(said(), "could not be saved")
  expect_no_match(said(), "could not be saved")
  unlink("../data/R/hal/conversations")
  ask()
  expect_equal(hal_conversations()$turns, 3L)
})

test_that("a kept conversation of format version 1 opens, also if a crash cut its last line", {
  text <- read_file(test_path("fixtures", "kept-1.jsonl"))
  model <- local_model()
  write_files(
    whole.jsonl = text,
    cut.jsonl = paste0(text, "{\"count\":3,\"fr"),
    windows.jsonl = paste0("\xef\xbb\xbf", gsub("\n", "\r\n", text)),
    damaged.jsonl = sub("\"from\":0", "\"from\":9", text),
    newer.jsonl = sub("\"version\":1", "\"version\":2", text)
  )
  for (path in c("whole.jsonl", "cut.jsonl", "windows.jsonl")) {
    expect_match(notes_of(hal_resume(path)), "2 turns")
    ask()
    expect_equal(results(model), "[created: answer]")
    expect_match(prompts(model)[[3]], "restarted.*gone: answer")
    expect_equal(unclass(hal_script()), paste0(script_header, "\n\nanswer <- 6 * 7"))
  }
  expect_error(hal_resume("damaged.jsonl"), "line 2", class = "hal_error_saved")
  expect_error(hal_resume("newer.jsonl"), class = "hal_error_format")
})
