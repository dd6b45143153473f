test_that(".unique asks each distinct prompt once, and fills in every row", {
  model <- local_model(echoes())
  rows <- data.frame(
    a = c("x", "y", "x", NA, "x", NA),
    day = as.Date("2024-01-01") + c(0, 0, 0, 0, 1, 0),
    unused = 1:6
  )
  answers <- hush(hal_map(rows, "{a} {day}", .unique = TRUE, .max_requests = 3))
  expect_equal(answers, ifelse(is.na(rows$a), NA, paste(rows$a, rows$day)))
  expect_length(model$requests(), 3)
  expect_equal(nrow(hal_problems()), 0)
})

test_that("a prompt that fails is a problem of each row that has it", {
  local_model(fails(400, "No.", on = "Say bad"), echoes())
  words <- c("bad", "good", "bad", "good")
  expect_warning(hush(hal_map(words, "Say {.x}", .unique = TRUE)), "2 of 4 rows failed")
  expect_equal(hal_problems()$row, c(1, 3))
  expect_match(hal_problems()$error, "No.")
})

test_that("repeats are samples unless there is a cache, and most being repeats is said", {
  model <- local_model(echoes())
  words <- rep(c("a", "b"), 15)
  expect_match(notes_of(hal_map(words, "Say")), "28 of 30 prompts repeat.*`.unique = TRUE`")
  expect_length(model$requests(), 30)
  expect_no_match(notes_of(hal_map(words, "Say", .unique = FALSE)), "repeat")
  expect_no_match(notes_of(hal_map(words, "Say", .cache = "cache")), "repeat")
  expect_length(model$requests(), 62)
  expect_no_match(notes_of(hal_map(c("a", rep(NA, 30)), "Say")), "repeat")
})
