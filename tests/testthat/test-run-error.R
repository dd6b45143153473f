test_that("an error comes after what was printed, with its statement and no argument's value", {
  local_session()
  inner <- function(x) stop(sprintf("%d letters", nchar(x)))
  outer <- function(x) do.call("inner", list(x))
  id <- "patient-7731"
  expect_equal(
    r_result("cat('a'); y <- 1; outer(id); z <- 1"),
    join_lines(
      "a",
      "Error: 12 letters",
      "Calls: outer -> inner",
      "[Variables of inner(): x: character [1]]",
      "[In statement 3 of 4: outer(id). The later ones did not run.]",
      "[created: y]"
    )
  )
})

test_that("an error in a script names its file and line, and the failing function's variables", {
  local_session()
  write_files(
    `R/add.R` = "add <- function(d, k, unused) {\n  n <- 3\n  d$a + k\n}\n",
    main.R = "x <- 1\ny <- log('a')\n"
  )
  withr::local_options(keep.source = FALSE)
  expect_match(
    r_result("source('R/add.R', local = TRUE); add(data.frame(a = 1:3), 'b', stop('forced'))"),
    join_lines(
      "[Raised in d$a + k, at R/add.R:3]",
      "[Variables of add(): d: data.frame [3 x 1] (a int); k: character [1]; n: numeric [1]]"
    ),
    fixed = TRUE
  )
  expect_match(r_result("source('main.R', local = TRUE)"), "at main.R:2]", fixed = TRUE)
  expect_false(getOption("keep.source"))
})

test_that("a long chain of calls keeps the user's function, and none that only signals", {
  local_session()
  pick <- function(table) dplyr::select(table, nothing)
  tidy <- function(table) pick(table)
  result <- r_result("purrr::map(list(mtcars), \\(one) tidy(one))")
  expect_match(result, "Calls: purrr::map -> .*tidy -> pick -> dplyr::select -> \\.\\.\\.")
  expect_no_match(result, "cnd_signal|abort")
  expect_match(result, "[Variables of pick(): table: data.frame [32 x 11]", fixed = TRUE)
})
