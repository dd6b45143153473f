# For each file in R/, the names that it defines and the names that it uses.
source_files <- function() {
  paths <- list.files(source_path("R"), full.names = TRUE)
  lapply(set_names(paths, basename(paths)), function(path) {
    code <- parse(path, keep.source = TRUE)
    tokens <- utils::getParseData(code)
    tokens <- tokens[tokens$terminal, ]
    is_field <- c(FALSE, utils::head(tokens$token, -1) == "'$'")
    assignments <- Filter(\(expr) is_call(expr, "<-") && is.symbol(expr[[2]]), code)
    list(
      defines = vapply(assignments, \(expr) as.character(expr[[2]]), ""),
      calls = tokens$text[tokens$token == "SYMBOL_FUNCTION_CALL" & !is_field],
      lines = readLines(path)
    )
  })
}

test_that("nothing below pipelines or Excel calls into them", {
  files <- source_files()
  for (top in c("pipeline|^provider", "^excel")) {
    is_top <- grepl(top, names(files))
    defined <- unlist(lapply(files[is_top], `[[`, "defines"))
    expect_gt(length(defined), 10)
    # The package's own hooks stand above everything.
    below <- files[!is_top & names(files) != "hal-package.R"]
    expect_equal(unlist(lapply(below, \(file) intersect(file$calls, defined))), character())
  }
})

test_that("there are at most 20 globals, and none can be added", {
  expect_lte(length(the), 20)
  expect_error(the$another <- 1, "locked")
})

test_that("no code changes the settings that it has read", {
  files <- source_files()
  lines <- unlist(lapply(files[names(files) != "settings.R"], `[[`, "lines"))
  expect_equal(unname(grep("settings\\$\\w+ <- ", lines, value = TRUE)), character())
})

test_that("no table of the package has a name twice, which would hide the second entry", {
  repeated <- function(x) {
    names <- names(x)[nzchar(names(x))]
    c(names[duplicated(names)], if (is_bare_list(x)) unlist(lapply(x, repeated)))
  }
  tables <- Filter(\(x) is.atomic(x) || is_bare_list(x), as.list(asNamespace("hal")))
  expect_gt(length(tables), 50)
  expect_null(names(unlist(lapply(tables, repeated))))
})
