test_that("a join, an empty filter and a new column each say what they did to the rows", {
  local_session()
  options(hal.data_notes = FALSE)
  orders <- data.frame(key = rep(1:50, 2) + 0, n = 1)
  lookup <- data.frame(key = c(1:45, 1:20) + 0, v = "a")
  expect_equal(
    r_result("j <- merge(orders, lookup, all.x = TRUE)"),
    "[created: j: data.frame 140 x 3, from orders (100 rows), lookup (65 rows), NA in v (10)]"
  )
  expect_equal(
    r_result("e <- orders[orders$n > 1, ]"),
    "[created: e: data.frame 0 x 2, from orders (100 rows)]"
  )
  expect_equal(
    r_result("orders <- merge(orders, lookup, all.x = TRUE); orders$n <- NULL"),
    "[changed: orders: 100 rows to 140, added v, removed n, NA in v (10)]"
  )
})

test_that("a column that changes type or values is named, with what that cost", {
  local_session()
  options(hal.data_notes = FALSE)
  trial <- data.frame(dose = factor(c(10, 50, 10)), size = c("1", "x", "3"), n = c(1, 2, 3))
  expect_equal(
    r_result("trial$size <- suppressWarnings(as.numeric(trial$size)); trial$n <- 0"),
    "[changed: trial: size from character to numeric, new values in n, NA in size (1)]"
  )
  codes <- "holds the level codes of the factor"
  expect_match(
    r_result("x <- as.numeric(trial$dose)"),
    paste("^\\[created: x: numeric 3, it", codes)
  )
  expect_no_match(r_result("y <- as.numeric(as.character(trial$dose))"), codes)
  expect_match(
    r_result("trial$dose <- as.numeric(trial$dose)"),
    paste("factor to numeric, dose", codes)
  )
})

test_that("an object is compared with its sources as they were, in a loop too", {
  local_session()
  options(hal.data_notes = FALSE)
  d <- data.frame(day = c("27/08/2025", "07/09/2025"))
  expect_equal(
    r_result("for (i in 1) { first <- d[i, , drop = FALSE] }; d$day <- as.Date(d$day)"),
    join_lines(
      "[created: first: data.frame 1 x 1, from d (2 rows)]",
      "[changed: d: day from character to Date, day has 2 dates before the year 1000]",
      "[created: i]"
    )
  )
})

test_that("a table that is read has its columns, a fit its dropped rows, and a plain value no more", {
  local_session()
  write_files(a.csv = "x,y\n1,a\n2,b\n")
  expect_equal(r_result("d <- read.csv('a.csv')"), "[created: d: data.frame 2 x 2 (x int, y chr)]")
  expect_equal(
    r_result("fit <- lm(Ozone ~ Wind, airquality); n <- 1; f <- sum; m <- mean(airquality$Ozone)"),
    "[created: fit: lm, 37 of its rows dropped for NA]\n[created: m: 1 NA]\n[created: n, f]"
  )
  expect_match(
    r_result("mixed <- lme4::lmer(Ozone ~ Wind + (1 | Month), airquality)"),
    "37 of its rows"
  )
})

notes_on <- function(...) {
  table_notes("table", list(list2env(list(table = data.frame(...)))))
}

test_that("a code for a missing value is noted only if it lies apart from the rest", {
  expect_equal(
    notes_on(age = c(-99, -99, 18:90 + 0)),
    "age is -99 in 2 rows, and otherwise 18 to 90"
  )
  expect_match(
    notes_on(score = c(1:5, 1:5, 99L, 98L)),
    "98 in 1 row, 99 in 1 row, and otherwise 1 to 5"
  )
  expect_length(notes_on(age = c(18:90, 99, 99), change = c(-99, -99, seq(-108, 108, 3))), 0)
})

test_that("repeats are counted in a table that has a key, and its values are never given", {
  ids <- sprintf("P%03d", 1:50)
  expect_equal(
    notes_on(patient_id = ids[c(1:50, 7, 7)], n = 1:52 + 0),
    "patient_id repeats 1 value, in 2 extra rows"
  )
  expect_equal(notes_on(patient_id = rep(ids, 2), n = 0), "50 rows repeat an earlier row")
  expect_match(notes_on(patient_id = c(ids, ids[[1]], NA, NA), n = 0)[[1]], "^at least 1 row")
  expect_length(notes_on(patient_id = rep(ids, 4), visit = rep(1:4, each = 50)), 0)
  expect_length(notes_on(sex = rep(c("f", "m"), 50), ill = TRUE, n = 1), 0)
  expect_equal(
    notes_on(n = 0, site_id = rep(c("Abc", "abc", "x"), 9)),
    "site_id has 1 value with spellings that differ in case or spaces"
  )
})

test_that("spellings, numbers held as text and missing values are noted", {
  expect_equal(
    notes_on(n = 0, city = rep(c("Oslo", "oslo ", "Lima", "", NA), c(5, 2, 5, 3, 1))),
    c('city has the spellings "Oslo" (5) / "oslo " (2) and holds the text "" (3)', "NA in city (1)")
  )
  expect_equal(
    notes_on(n = 0, price = c("1,200", "3", "4.5", "7", "tbc")),
    'price holds numbers as text, written with ",", and also "tbc" (1)'
  )
  expect_length(notes_on(n = 0, zip = c("01234", "10001", "20002"), cyl = factor(c(4, 6, 8))), 0)
  expect_no_match(notes_on(n = 0, password = rep(c("Hunter22", "hunter22"), 9)), "unter")
})

test_that("the counts in the notes are those that R gives", {
  withr::local_seed(1)
  for (i in 1:30) {
    table <- data.frame(
      id = sample(900) + 0,
      a = sample(c(1:3, NA), 900, TRUE),
      b = sample(letters, 900, TRUE)
    )
    table$id[sample(900, 20)] <- sample(900, 20)
    table <- table[sample(c(1:900, sample(900, i + 1, TRUE))), ]
    expect_equal(
      notes_on(table),
      c(
        sprintf("%d rows repeat an earlier row", sum(duplicated(table))),
        sprintf(
          "id repeats %d values, in %d extra rows",
          sum(table(table$id) > 1),
          sum(duplicated(table$id))
        ),
        sprintf("NA in a (%d)", sum(is.na(table$a)))
      )
    )
  }
})

test_that("of a huge table only the first rows are read, and the notes say so", {
  expect_equal(
    notes_on(x = rep(c(NA, 1), 6e5)),
    c("NA in x (500000)", "only the first 1000000 rows of 1 column were read")
  )
})

test_that("a table gets its notes once, the user sees them, and one made from it gets none", {
  model <- local_model(
    runs("1:9; 1; 2; 3; 4; 5; 6; mean(survey$age)"),
    runs("young <- survey[survey$age < 30, ]; nrow(survey)"),
    says("Done."),
    runs("nrow(young) + nrow(survey)"),
    says("Done."),
    runs("nrow(survey)")
  )
  survey <- data.frame(age = c(-99, -99, 18:90))
  note <- "[Data notes on survey: age is -99 in 2 rows, and otherwise 18 to 90]"
  expect_match(output_of(hal("Go")), note, fixed = TRUE, all = FALSE)
  ask()
  survey <- data.frame(age = c(NA, 1))
  ask()
  expect_equal(grepl("Data notes", results(model)), c(TRUE, FALSE, FALSE, TRUE))
  expect_match(results(model)[[1]], note, fixed = TRUE)
})

test_that("data_notes = FALSE turns the notes off", {
  local_session()
  gappy <- data.frame(x = c(NA, 1))
  expect_equal(r_result("nrow(gappy)"), "[1] 2\n[Data notes on gappy: NA in x (1)]")
  hal_configure(data_notes = FALSE, quiet = TRUE)
  expect_equal(r_result("nrow(gappy)"), "[1] 2")
})

test_that("a look at a large table's size does not read it for notes, and a later use does", {
  model <- local_model(runs("nrow(d)"), runs("mean(d$age)"))
  d <- data.frame(age = c(rep(20:59, 1500), rep(-99, 900)), id = 1:60900)
  ask()
  expect_equal(grepl("Data notes", results(model)), c(FALSE, TRUE))
})
