whole_prompts <- function(model) texts(model, "user")

test_that("the first prompt says where the model is, and a later one only what has changed", {
  model <- local_model()
  ask("One")
  ask("Two")
  withr::local_package("tools")
  ask("Three")
  prompts <- whole_prompts(model)
  expect_match(
    prompts[[1]],
    sprintf(
      "^One\n\n\\[Session: %s; R %s on \\w+; in ~/project; attached: .*\\]$",
      Sys.Date(),
      getRversion()
    )
  )
  expect_lt(nchar(prompts[[1]]), 300)
  expect_equal(prompts[[2]], "Two")
  expect_match(prompts[[3]], "^Three\n\n\\[Session: attached: tools[^;]*\\]$")
})

test_that("a later prompt names what the user has changed, of the things that the model has seen", {
  model <- local_model(runs("made <- nrow(seen) + gone"), uses("view", path = "a.R"))
  write_files(a.R = "1", b.R = "1")
  seen <- unseen <- data.frame(x = 1)
  gone <- 1
  ask()
  ask()
  seen <- unseen <- data.frame(x = 1:2)
  rm(gone)
  write_files(a.R = "22", b.R = "22")
  ask()
  ask()
  seen <- 1
  ask(use_env = FALSE)
  expect_equal(
    whole_prompts(model)[-1],
    c(
      "Go",
      "Go\n\n[Changed since your last turn: seen (now data.frame 2 x 1), gone (now removed), a.R]",
      "Go",
      "Go"
    )
  )
})
