objects_for <- function(prompt, ..., use_env = NULL) {
  objects_summary(prompt, list2env(list(...)), use_env)$text
}

test_that("a prompt that names a column finds its data frame, and no value is sent", {
  model <- local_model()
  env <- list2env(list(
    df = data.frame(mpg = 21.75, wt = "planted-1", row.names = "planted-2"),
    l = list(`planted-3` = 1)
  ))
  expect_match(notes_of(evalq(hal("Plot mpg vs wt."), env)), "your objects \\(df, l\\)")
  expect_equal(
    prompts(model),
    "Plot mpg vs wt.\n\n[Objects in the R session]\ndf: data.frame [1 x 2] (mpg num, wt chr)\nl: list [1]"
  )
})

test_that("everyday words are names only when written as code", {
  expect_null(objects_for("Show all of a plot", a = 1, all = 1, show = 1))
  for (prompt in c(
    "What is `a`?",
    "What is a$b?",
    "Check a[1]",
    "Explain the fit.",
    "Is my.data ok?"
  )) {
    expect_type(objects_for(prompt, a = 1, fit = 1, my.data = 1), "character")
  }
})

test_that("a prompt finds a table by its name in capitals, or as \"my data\"", {
  for (prompt in c("Summarise Sales", "Plot my data")) {
    expect_match(objects_for(prompt, sales = data.frame(n = 1)), "sales: data.frame")
  }
  expect_null(objects_for("Plot my data", x = 1))
})

test_that("a table in a database or in arrow is listed with its columns", {
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  cars <- datasets::cars
  text <- objects_for(
    "Hello",
    lazy = dplyr::mutate(dplyr::copy_to(connection, cars), twice = 2 * speed),
    held = arrow::arrow_table(cars),
    query = dplyr::select(arrow::arrow_table(cars), dist),
    use_env = TRUE
  )
  expect_match(
    text,
    "held: Table \\(speed, dist\\)\nlazy: .* \\(speed, dist, twice\\)\nquery: .* \\(dist\\)"
  )
})

test_that("a wide table names every column, and gives the types and labels of those asked about", {
  survey <- as.data.frame(matrix(0, 1, 144))
  survey$V140 <- haven::labelled(1, label = "Household income")
  names(survey)[[143]] <- "sys_pressure"
  prompt <- "In survey, does income predict blood pressure?"
  text <- objects_summary(prompt, list2env(list(survey = survey)), NULL, labels = TRUE)$text
  expect_match(text, "V140 haven_labelled \"Household income\", sys_pressure num, V49, .*V144\\)")
  expect_no_match(objects_for(prompt, survey = survey), "Household")
})

test_that("TRUE always lists the objects, and FALSE never", {
  expect_match(
    objects_for("Hello", m = matrix(0, 2, 3), use_env = TRUE),
    "m: matrix [2 x 3]",
    fixed = TRUE
  )
  expect_null(objects_for("Explain m", m = 1, use_env = FALSE))
})

test_that("listing runs nothing of the user's", {
  frame <- (function(absent, ...) environment())()
  delayedAssign("promise", stop("forced"), assign.env = frame)
  makeActiveBinding("active", \() stop("called"), frame)
  expect_match(
    objects_summary("Hello", frame, TRUE)$text,
    "absent: not evaluated\nactive: not evaluated\npromise: not evaluated"
  )
})

test_that("the list is bounded, and has what the prompt names", {
  many <- set_names(as.list(1:5000), paste0("x", 1:5000))
  wide <- as.data.frame(matrix(0, 1, 2000))
  text <- rlang::inject(objects_for(
    "Compare x4999 with V1999",
    !!!many,
    wide = wide,
    use_env = TRUE
  ))
  expect_match(
    text,
    "x4999: integer.*V1999 num, \\.\\.\\. and 1950 more columns.*and 4971 more objects$"
  )
  tables <- set_names(rep(list(wide), 100), paste0("t", 1:100))
  expect_lt(nchar(rlang::inject(objects_for("Hello", !!!tables, use_env = TRUE))), 6500)
})

test_that("the notice counts every object that was listed", {
  local_model()
  frame <- list2env(set_names(as.list(1:11), paste0("x", 1:11)), parent = globalenv())
  expect_match(notes_of(evalq(hal::hal("Add x1 and x2"), frame)), "x1, x2, .* and 6 more")
})
