test_that("hal.md and AGENTS.md go whole, once, and only with hal()", {
  model <- local_model(list(status = 404))
  write_files(hal.md = paste0("\ufeffUse café.\r\n---\r\n", github_token), AGENTS.md = "Be terse.")
  expect_error(suppressWarnings(ask("Fails")))
  suppressWarnings(ask("One"))
  ask("Two")
  expect_match(prompts(model)[[1]], "\nUse café.\n---\n\\[REDACTED\\].*Be terse.*One$")
  expect_equal(prompts(model)[[2]], "Two")
  hal_chat()$chat("Three")
  expect_equal(prompts(model), "Three")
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
  expect_equal(unique(unlist(lapply(bodies(model), \(body) body$messages[[2]]$content))), "Go")
  withr::with_options(
    list(hal.memory_file = "huge.md"),
    expect_error(ask(reset = TRUE), class = "hal_error_limit")
  )
})

test_that("the offer to create it is made once for a folder, and needs a yes", {
  local_model()
  options(hal.memory_prompt = NULL)
  asked <- local_user("", "y")
  ask()
  ask(reset = TRUE)
  expect_equal(c(asked(), length(list.files())), c(1, 0))
  dir.create("sub")
  withr::with_dir("sub", ask())
  expect_equal(utils::tail(readLines("sub/hal.md"), 1), "---")
})
