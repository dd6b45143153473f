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

test_that("rows are the same only if every column is, whatever kind of vector it is", {
  model <- local_model(echoes())
  kinds <- list(
    bit64::as.integer64(c(-1, -2, -1)),
    c(1i, 2i, 1i),
    I(list(1:2, 1:3, 1:2)),
    I(matrix(c(1, 1, 1, 1, 2, 1), 3)),
    as.character(c(10, 20, 10))
  )
  for (column in kinds) {
    rows <- data.frame(same = "a", value = column)
    answers <- hush(hal_map(rows, "Say", .unique = TRUE, .max_requests = 2))
    expect_equal(match(answers, answers), c(1, 2, 1))
  }
  expect_equal(hush(hal_map(1:3, "{.x}{more}", more = "!", .unique = TRUE)), c("1!", "2!", "3!"))
})
