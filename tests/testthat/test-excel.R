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
  for (date1904 in c(FALSE, TRUE)) {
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
    writes("mutate(y = unlink('book.xlsx'))"),
    list(status = 400),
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
