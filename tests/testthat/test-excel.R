translate <- function(...) hush(hal_excel(...))
statuses <- function(script) {
  set_names(attr(script, "hal_excel")$status, attr(script, "hal_excel")$name)
}

# `result`, when the script runs in a new R.
run_script <- function(script) {
  writeLines(script, "script.R")
  as.list(callr::r(function() {
    source("script.R", encoding = "UTF-8")
    result
  }))
}

doubled <- function() {
  write_workbook(S = c(down("A", 1, "x", 1, 2), down("B", 1, "y", fx("A2*2", 2), fx("A3*2", 4))))
}

test_that("a real sheet becomes a script that reproduces its values in a new R", {
  model <- local_model(
    writes("dplyr::mutate(net = `Unit price` * qty)"),
    writes("data |> mutate(anything = net * (1 + cells_D2))"),
    writes("mutate(ratio = if_else(qty == 0, NA, gross / qty))"),
    writes("mutate(label = cells_Codes_A1_B2$V2[match(qty > 0, cells_Codes_A1_B2$V1)])")
  )
  shared <- function(...) fx(..., shared = 't="shared" si="0"')
  sales <- c(
    list(B1 = "Sales 2026", C2 = "Tax", D2 = 0.25),
    down(
      "B",
      4,
      "gross",
      fx("E5*(1+tax)", 5),
      fx("E6*(1+tax)", 0),
      NULL,
      fx("E8*(1+tax)", 18.75),
      fx("SUM(B5:B8)", 23.75)
    ),
    down("C", 4, "Unit\nprice", 2, 3, NULL, 5),
    down("D", 4, "qty", 2, 0, NULL, 3),
    down(
      "E",
      4,
      "net",
      fx("C5*D5", 4, 't="shared" ref="E5:E8" si="0"'),
      shared("", 0),
      NULL,
      shared("", 15)
    ),
    down("F", 4, "ratio", fx("B5/D5", 2.5), fx("B6/D6", "#DIV/0!"), NULL, fx("B8/D8", 6.25)),
    down(
      "G",
      4,
      "label",
      fx("VLOOKUP(D5>0,Codes!$A$1:$B$2,2)", "café"),
      fx("VLOOKUP(D6>0,Codes!$A$1:$B$2,2)", "none"),
      NULL,
      fx("VLOOKUP(D8>0,Codes!$A$1:$B$2,2)", "café")
    )
  )
  path <- write_workbook(
    Codes = list(A1 = FALSE, B1 = "none", A2 = TRUE, B2 = "café"),
    Sales = sales,
    names = c(tax = "$D$2")
  )
  script <- translate(path, "sales")
  expect_equal(
    statuses(script),
    c(net = "verified", gross = "verified", ratio = "verified", label = "verified")
  )
  expect_equal(
    attr(script, "hal_excel")[1, c("formula", "coverage")],
    data.frame(formula = "=C5*D5", coverage = "3/3")
  )
  expect_mapequal(
    run_script(script),
    list(
      `Unit price` = c(2, 3, 5),
      qty = c(2, 0, 3),
      net = c(4, 0, 15),
      gross = c(5, 0, 18.75),
      ratio = c(2.5, NA, 6.25),
      label = c("café", "none", "café")
    )
  )
  expect_output(print(script), "Row 9, the totals")
  expect_no_match(sent(model), "18.75|café")
})

test_that("dates are right in both date systems", {
  for (date1904 in c("0", "1")) {
    local_model(writes("mutate(due = as.Date(day) + 30)"))
    days <- as.Date(c("2024-02-29", "1950-01-01"))
    sheet <- c(
      down("A", 1, "day", days[1], days[2]),
      down("B", 1, "due", fx("A2+30", days[1] + 30), fx("A3+30", days[2] + 30))
    )
    script <- translate(write_workbook(S = sheet, date1904 = date1904))
    expect_equal(statuses(script), c(due = "verified"))
    expect_equal(run_script(script)$due, days + 30)
  }
})

test_that("a mismatch goes back to the model, with values only if they may leave", {
  model <- local_model(writes("mutate(y = x + 1)"), says("No idea"), writes("mutate(y = x * 2)"))
  expect_equal(statuses(translate(doubled())), c(y = "verified"))
  expect_match(prompts(model)[[2]], "Row 3 (x = 2): Excel has 4, R gave 3.", fixed = TRUE)

  model <- local_model(writes("mutate(y = x + 1)"), writes("mutate(y = x + 1)"))
  options(hal.share_data = "schema")
  script <- translate(doubled(), retries = 1)
  expect_equal(
    unlist(attr(script, "hal_excel")[c("status", "coverage")]),
    c(status = "unverified", coverage = "1/2")
  )
  expect_no_match(sent(model), "Excel has")
  expect_equal(run_script(script), list(x = c(1, 2), y = c(2, 4)))
})

test_that("a column with different formulas is reported, and what uses it still verifies", {
  model <- local_model(writes("mutate(w = y + z)"))
  sheet <- c(
    down("A", 1, "x", 2, 2, 2),
    down("B", 1, "y", fx("A2*2", 4), fx("A3+2", 4), fx("A4*2", 4)),
    down("C", 1, "z", fx("A2", 2), fx("A3", 2), 2),
    down("D", 1, "w", fx("B2+C2", 6), fx("B3+C3", 6), fx("B4+C4", 6))
  )
  script <- translate(write_workbook(S = sheet))
  expect_equal(statuses(script), c(y = "unverified", z = "unverified", w = "verified"))
  expect_match(attr(script, "hal_excel")$note[[1]], "another formula.*row 3")
  expect_length(model$requests(), 1)
  expect_equal(run_script(script)$w, c(6, 6, 6))
})

test_that("the other statuses are told apart", {
  local_model(
    writes("mutate(y = system('rm book.xlsx'))"),
    list(status = 404),
    writes("mutate(y = x)")
  )
  expect_equal(statuses(translate(doubled())), c(y = "blocked"))
  expect_equal(statuses(translate("book.xlsx")), c(y = "error"))
  script <- translate(write_workbook(S = c(down("A", 1, "x", 1), down("B", 1, "y", fx("A2")))))
  expect_equal(
    unlist(attr(script, "hal_excel")[c("status", "coverage")]),
    c(status = "unverifiable", coverage = "-/1")
  )
  expect_equal(run_script(script), list(x = 1))
})

test_that("the sheet's text stays text in the script", {
  local_model(writes("mutate(y = 1)"))
  evil <- "a`); file.create(\"pwned\") #\\"
  sheet <- c(
    down("A", 1, evil, 1, 1),
    down("B", 1, paste0(evil, "2"), fx("1", 1), fx("1", 1)),
    down("C", 1, "z", fx("\"x\nfile.create('pwned')\"", "a"), 1)
  )
  script <- translate(write_workbook(`It's {x}` = sheet))
  expect_named(run_script(script), c(evil, "z", paste0(evil, "2")))
  expect_false(file.exists("pwned"))
})

test_that("what can't be translated says why", {
  local_model()
  write_files(a.csv = "x,y\n1,2\n")
  path <- write_workbook(Plain = down("A", 1, "x", 1, 2), Empty = character())
  expect_message(expect_null(hal_excel(path)), "no formulas")
  expect_error(hal_excel(path, "Empty"), "no table", class = "hal_error_workbook")
  expect_error(hal_excel(path, 3), "Plain, Empty", class = "hal_error_workbook")
  expect_error(hal_excel("a.csv"), "not an .xlsx", class = "hal_error_workbook")
  expect_error(hal_excel("none.xlsx"), "none.xlsx", class = "hal_error_file")
  expect_error(hal_excel(path, tolerance = -1), "`tolerance`", class = "hal_error_argument")
})

test_that("tolerance is relative for large values, and types are not confused", {
  expect_equal(
    values_match(c(1e12 + 1, 1e-10, 1e-8, NA, Inf, 1), c(1e12, 0, 0, NA, NA, NA), 1e-9),
    c(TRUE, TRUE, FALSE, TRUE, TRUE, FALSE)
  )
  expect_false(values_match("1", 1, 0))
  expect_false(values_match("7", "007", 0))
})

test_that("what is verified is what the script gives, however the date system is spelled", {
  days <- as.Date(c("2024-02-29", "1950-01-01"))
  sheet <- c(
    down("A", 1, "day", days[1], days[2]),
    down("B", 1, "year", fx("YEAR(A2)", 2024), fx("YEAR(A3)", 1950)),
    down("C", 1, "age", fx("$F$1-A2", 1), fx("$F$1-A3", 27088)),
    down("D", 1, "odd", fx("A2", days[1]), days[2]),
    list(F1 = days[1] + 1)
  )
  for (flag in c("true", "1", "false", "0")) {
    local_model(
      writes("mutate(year = as.numeric(format(day, '%Y')))"),
      writes("mutate(age = as.numeric(cells_F1 - day, units = 'days'))")
    )
    script <- translate(write_workbook(S = sheet, date1904 = flag))
    expect_equal(statuses(script), c(year = "verified", age = "verified", odd = "unverified"))
    times <- .POSIXct(as.numeric(days) * 86400, "UTC")
    expect_mapequal(
      run_script(script),
      list(day = times, odd = times, year = c(2024, 1950), age = c(1, 27088))
    )
  }
})

test_that("code is checked on the values that the script reads", {
  # In a column of text, readxl gives a number as the file spells it.
  local_model(writes("mutate(size = nchar(code))"))
  sheet <- c(
    down("A", 1, "code", "ab", 0.1),
    down("B", 1, "size", fx("LEN(A2)", 2), fx("LEN(A3)", 3))
  )
  script <- translate(write_workbook(S = sheet), retries = 0)
  expect_equal(run_script(script)$size, c(2, 3))
})

test_that("code that matches by itself but not in the script is not verified", {
  local_model(
    writes("mutate(y = x * 2)"),
    writes("mutate(z = data$y + 1)"),
    writes("mutate(w = z * 10)")
  )
  sheet <- c(
    down("A", 1, "x", 1, 2),
    down("B", 1, "y", fx("A2*2", 2), fx("A3*2", 4)),
    down("C", 1, "z", fx("B2+1", 3), fx("B3+1", 5)),
    down("D", 1, "w", fx("C2*10", 30), fx("C3*10", 50))
  )
  script <- translate(write_workbook(S = sheet))
  expect_equal(statuses(script), c(y = "verified", z = "unverified", w = "verified"))
  expect_mapequal(run_script(script), list(x = c(1, 2), y = c(2, 4), z = c(3, 5), w = c(30, 50)))
})

test_that("readxl's example, with notes above and below its tables, is translated", {
  path <- readxl::readxl_example("deaths.xlsx")
  number <- "as.numeric(format(`Date of %s`, '%%Y%%m%%d'))"
  age <- sprintf("(%s - %s) %%/%% 10000", sprintf(number, "death"), sprintf(number, "birth"))
  for (sheet in c("arts", "other")) {
    local_model(writes(sprintf("mutate(Age = %s)", age)))
    script <- translate(path, sheet)
    expect_equal(statuses(script), c(Age = "verified"))
    expect_mapequal(run_script(script), as.list(readxl::read_excel(path, sheet, range = "A5:F15")))
    expect_match(script, "Rows 16 to 19, below the table, are left out.", fixed = TRUE)
  }
})

test_that("notes and parameters on every side of a table are left out", {
  local_model(writes("mutate(cost = price * cells_B10)"))
  sheet <- c(
    list(A1 = "Prices", B1 = "as of", C1 = "May"),
    down("A", 3, "item", "tea", "jam", "Total", "Source: the shop", NULL, NULL, "Rate"),
    down("B", 3, "price", 2, 4, NULL, NULL, NULL, NULL, 1.5),
    down("C", 3, "cost", fx("B4*$B$10", 3), fx("B5*$B$10", 6), fx("SUM(C4:C5)", 9)),
    list(E3 = 2026, E4 = "Checked", F4 = "by", G4 = "Ann", H4 = "and", I4 = "Bo")
  )
  script <- translate(write_workbook(S = sheet))
  expect_equal(statuses(script), c(cost = "verified"))
  expect_equal(run_script(script), list(item = c("tea", "jam"), price = c(2, 4), cost = c(3, 6)))
  expect_match(script, "Row 6, the totals")
})

test_that("rows of data below the last formula are not taken for notes", {
  local_model()
  sheet <- c(
    down("A", 1, "x", 1, 2, 3, NULL, 4, "Source: a guess"),
    down("B", 1, "y", fx("A2*2", 2), fx("A3*2", 4))
  )
  script <- translate(write_workbook(S = sheet))
  expect_equal(statuses(script), c(y = "unverified"))
  expect_equal(run_script(script), list(x = c(1, 2, 3, 4), y = c(2, 4, NA, NA)))
})

test_that("a table that reaches row 100,000 is read", {
  local_model(writes("mutate(y = x * 2)"))
  sheet <- list(
    A99998 = "x",
    B99998 = "y",
    A99999 = 1,
    B99999 = fx("A99999*2", 2),
    A100000 = 2,
    B100000 = fx("A100000*2", 4)
  )
  expect_equal(run_script(translate(write_workbook(S = sheet))), list(x = c(1, 2), y = c(2, 4)))
})
