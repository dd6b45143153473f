for (backend in all_backends) {
  test_that(paste("a saved conversation goes on in a new session:", backend), {
    path <- withr::local_tempfile(fileext = ".json")
    local({
      local_model(
        c(runs("plot(1); 6 * 7"), thinking = "Hmm"),
        says("It is na\u00efve."),
        wire = "anthropic"
      )
      ask("Remember the apples")
      hal_save(path)
    })
    model <- local_backend(backend)
    expect_match(notes_of(hal_resume(path)), "1 turn\\.")
    expect_equal(
      hal_history(role = "assistant", format = "data.frame")$content,
      "It is na\u00efve."
    )
    expect_equal(ask("And now?"), "Done.")
    expect_match(
      sent(model),
      "Remember the apples.*6 \\* 7.*42.*no longer attached.*na\u00efve.*resumed.*And now"
    )
  })
}

test_that("the file holds no secret, even one that was sent or is only known since", {
  local_model(says("Your word is plum-otter-4471."))
  hal_configure(credential_action = "warn", quiet = TRUE)
  expect_warning(ask(paste("My token is", github_token)), class = "hal_warning_secret")
  withr::local_envvar(DB_PASSWORD = "plum-otter-4471")
  hal_save("chat.json")
  expect_no_match(read_file("chat.json"), paste0(github_token, "|plum-otter|test-key-5583"))
  expect_match(read_file("chat.json"), "My token is")
})

test_that("a file that can't be resumed is named for what it is, and changes nothing", {
  model <- local_model()
  ask("Keep me")
  hal_save("good.json")
  good <- read_file("good.json")
  write_files(
    cut.json = substr(good, 1, nchar(good) - 20),
    empty.json = "",
    foreign.json = "{\"version\": 1}",
    binary.json = serialize(1, NULL),
    deep.json = strrep("[", 1e5),
    damaged.json = sub("\"user\"", "\"robot\"", good),
    newer.json = sub("\"version\": 1", "\"version\": 2", good)
  )
  faults <- c(
    cut = "cut off",
    empty = "cut off",
    foreign = "not from",
    binary = "not JSON",
    deep = "not JSON",
    damaged = "damaged"
  )
  for (name in names(faults)) {
    expect_error(hal_resume(paste0(name, ".json")), faults[[name]], class = "hal_error_saved")
  }
  expect_error(hal_resume("newer.json"), "newer hal", class = "hal_error_format")
  expect_error(hal_resume("absent.json"), class = "hal_error_file")
  expect_error(hal_resume("."), class = "hal_error_saved")
  expect_error(hal_save("good.json/inside"), class = "hal_error_file")
  ask()
  expect_equal(prompts(model), c("Keep me", "Go"))
})

test_that("a conversation of format version 1 still opens, also with a BOM and CRLF", {
  text <- read_file(test_path("fixtures", "conversation-1.json"))
  model <- local_model()
  write_files(plain.json = text, windows.json = paste0("\xef\xbb\xbf", gsub("\n", "\r\n", text)))
  for (path in c("plain.json", "windows.json")) {
    hush(hal_resume(path))
    expect_equal(hal_history(format = "data.frame")$n_tool_calls, c(0, 0, 1))
    ask()
    expect_equal(results(model), "[1] 42")
    expect_equal(prompts(model)[[1]], "What is 6 times 7?")
  }
})

test_that("resuming stays in plan mode", {
  model <- local_model(says("Ok"), runs("x <<- 1"))
  ask()
  hal_save("chat.json")
  hal_reset("plan")
  hush(hal_resume("chat.json"))
  ask()
  expect_match(results(model), "this is plan mode")
})
