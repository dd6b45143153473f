test_that("a package's function is described by its help page and takes R source", {
  model <- local_model(
    uses("filter", `_data` = "df", dots = "mpg > 32, cyl == 4"),
    uses("slice_head", `_data` = "df[1]", n = "1")
  )
  df <- mtcars
  tools <- expect_invisible(hal_register_package_tools("dplyr", c("filter", "slice_head", ".data")))
  expect_named(tools, c("filter", "slice_head"))
  expect_contains(output_of(hal("Go")), "  | dplyr::filter(df, mpg > 32, cyl == 4)")
  expect_equal(
    results(model)[[1]],
    paste(utils::capture.output(df[df$mpg > 32, ]), collapse = "\n")
  )
  expect_match(results(model)[[2]], "Mazda RX4 +21$")
  filter <- offered(last_body(model))$filter
  expect_match(filter$description, "^dplyr::filter\\(\\): Keep .*rows")
  expect_match(filter$schema$properties$`_data`$description, "^R source\\. A data frame")
  expect_equal(filter$schema$properties$`_preserve`$type, "boolean")
})

test_that("a large package stays out of requests until the model looks a function up", {
  model <- local_model(
    uses("find_tools", query = "arrange"),
    uses("arrange", `_data` = "data.frame(a = 2:1)", dots = "a"),
    uses("n_distinct", dots = "1:3")
  )
  expect_gt(length(hal_register_package_tools("dplyr", exclude = "filter")), 128)
  expect_false("filter" %in% hal_tools())
  ask()
  expect_lte(model$requests()[[1]]$bytes, 6000)
  expect_contains(names(offered(bodies(model)[[2]])), "arrange")
  expect_equal(results(model)[2:3], c("  a\n1 1\n2 2", "[1] 3"))
})

test_that("the whole call is governed as code is, and a string stays a string", {
  local_session()
  write_files(keep.txt = "a")
  hal_register_package_tools("base", c("system", "identity", "paste"), prefix = "b_")
  expect_match(result_of(uses("b_system", command = "'rm keep.txt'")), "Permission denied.*system")
  expect_match(
    result_of(uses("b_identity", x = "system('rm keep.txt')")),
    "Permission denied.*system"
  )
  expect_match(result_of(uses("b_identity", x = "1); unlink('keep.txt'")), "not valid R source")
  expect_equal(
    result_of(uses("b_paste", dots = "1, 2", sep = "'); unlink('keep.txt")),
    "[1] \"1'); unlink('keep.txt2\""
  )
  expect_true(file.exists("keep.txt"))
})

test_that("unknown packages and functions are named", {
  local_session()
  expect_error(hal_register_package_tools("no.such.package"), class = "hal_error_package")
  expect_warning(hal_register_package_tools("tools", c("file_ext", "nothing")), "nothing")
  expect_equal(hal_tools(), "file_ext")
})
