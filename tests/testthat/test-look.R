look <- function(what, .env = parent.frame()) result_of(uses("look", what = what), .env)

# An editor in which this text is open, with the cursor at the start of `line`.
local_document <- function(path, contents, line = 1, .env = parent.frame()) {
  place <- c(row = line, column = 1)
  document <- list(
    path = if (nzchar(path)) absolute_path(path) else "",
    contents = contents,
    selection = list(list(range = list(start = place, end = place)))
  )
  local_editor(getSourceEditorContext = \(...) document, getActiveProject = getwd, .env = .env)
}

test_that("look shows the plot that the user drew, and says so", {
  model <- local_model(uses("look", what = "plot"), says("Done."), uses("look", what = "plot"))
  grDevices::pdf(NULL)
  grDevices::dev.control("enable")
  ask()
  plot(1, cex = 20, pch = 15, col = "red")
  expect_match(notes_of(hal("Improve that")), "Showed the model your plot")
  expect_match(results(model)[[1]], "^No plot is showing")
  expect_equal(png::readPNG(images(last_body(model))[[1]])[380, 620, 1:3], c(1, 0, 0))
  options(hal.plot_vision = FALSE)
  expect_equal(look("plot"), "The user keeps their plots local.")
})

test_that("look gives the open file with its cursor and unsaved text", {
  local_session()
  write_files(a.R = "x <- 1\n")
  local_document("a.R", c("x <- 1", "y <- oops"), line = 2)
  expect_equal(
    look("editor"),
    "[a.R is open, with 2 lines and unsaved changes. The cursor is at line 2, column 1.]\n1\tx <- 1\n2\ty <- oops"
  )
})

test_that("of a long file look gives the part round the cursor, with no secret", {
  local_session()
  local_document("", c("user,password", sprintf("u%d,Zq7x%dvK", 1:5000, 1:5000)), line = 3000)
  result <- look("editor")
  expect_match(result, "\n3000\tu2999,[REDACTED]\n", fixed = TRUE)
  expect_no_match(result, "Zq7x|\n1\t")
})

test_that("the open file follows the rules of view", {
  local_session()
  options(hal.private = "raw/")
  dir.create("raw")
  local_document("raw/a.R", "planted")
  expect_match(look("editor"), "^Permission denied: the user has made .* private")
  asked <- local_user("n")
  local_document("~/a.R", "planted")
  expect_no_match(look("editor"), "planted")
  expect_equal(asked(), 1)
})

test_that("look lists the objects, and says when there is no editor or no such thing", {
  local_session()
  frame <- list2env(list(d = data.frame(a = 1)))
  expect_equal(look("objects", frame), "[Objects in the R session]\nd: data.frame [1 x 1] (a num)")
  expect_match(look("editor"), "^No file is open")
  expect_match(look("moon"), "^Error: `what` must be plot, console, editor or objects")
})

test_that("an edit that breaks R's syntax says where, in a script and in a chunk", {
  local_session()
  write_files(
    a.R = "\ufefff <- function() {\r\n  1\r\n}\r\n",
    a.qmd = "Text (\n\n```{r}\nx <- 1\n```\n"
  )
  edit <- \(path, old, new) result_of(uses("edit", path = path, old_str = old, new_str = new))
  expect_equal(
    edit("a.R", "  1", "  1)"),
    "Edited at line 2.\n[The file now has a syntax error, at line 2, column 4: unexpected ')'.]"
  )
  expect_match(edit("a.R", "1)", "2)"), "still has a syntax error")
  expect_equal(edit("a.R", "2)", "2"), "Edited at line 2.")
  expect_match(edit("a.qmd", "<- 1", "<- 1 1"), "now has a syntax error, at line 4")
  expect_match(
    result_of(uses("create", path = "b.R", file_text = "'\\d'")),
    "now has a syntax error, at line 1"
  )
})

test_that("an edit says when the session still holds the old function", {
  local_session()
  write_files(a.R = "twice <- function(x) 2 * x\nhalf <- function(x) x / 2\n")
  source("a.R", local = TRUE)
  expect_match(
    result_of(uses("edit", path = "a.R", old_str = "2 * x", new_str = "x + x")),
    "[The session still has the old twice(), until",
    fixed = TRUE
  )
  expect_equal(
    result_of(uses("edit", path = "a.R", old_str = "x + x", new_str = "2 * x")),
    "Edited at line 1."
  )
})

test_that("an edit that misses is shown the nearest text and what differs, but no secret", {
  local_session()
  write_files(a.R = "a <- 1\nlimit <-\u00a05000\npassword <- 'Zq7x81vKp'\n")
  miss <- \(old) result_of(uses("edit", path = "a.R", old_str = old, new_str = "b"))
  expect_match(miss("limit <- 5000"), "In line 2, the file has `\\u{a0}5000", fixed = TRUE)
  expect_match(miss("password <- 'Zq'"), "password <- '[REDACTED]'", fixed = TRUE)
  expect_no_match(miss("password <- 'Zq'"), "7x81")
})
