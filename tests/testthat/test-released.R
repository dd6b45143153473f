# What the released hal stored must open in this one. tools/test installs the released hal.

# Runs code in a new R that has the released hal and the test's model.
in_released <- function(code) {
  skip_without_npm_packages()
  library <- Sys.getenv("HAL_RELEASED_LIBRARY")
  in_new_r(
    {
      stopifnot(dirname(find.package("hal")) == !!library)
      !!rlang::enexpr(code)
    },
    libpath = c(library, .libPaths())
  )
}

test_that("a conversation that the released hal saved goes on", {
  model <- local_model(runs("6 * 7"), says("It is 42, café."))
  in_released({
    hal("Multiply them")
    hal_save("talk.json")
  })
  hush(hal_resume("talk.json"))
  ask("And now?")
  expect_equal(prompts(model)[[1]], "Multiply them")
  expect_equal(results(model), "[1] 42")
  expect_equal(texts(model, "assistant"), c("", "It is 42, café."))
})

test_that("rows that the released hal cached are not asked again", {
  model <- local_model(says("Yes", on = "plain"), says('{"stars": 4}', on = "typed"))
  rows <- quote(list(
    hal_map(c("a", "b"), "plain {.x}", .cache = "rows"),
    hal_map(c("a", "b"), "typed {.x}", list(stars = integer()), .cache = "rows")
  ))
  expected <- list(c("Yes", "Yes"), data.frame(stars = c(4L, 4L)))
  expect_equal(in_released(!!rows), expected)
  expect_equal(hush(eval(rows)), expected)
  expect_length(model$requests(), 4)
})

test_that("a document that the released hal recorded knits with no model", {
  model <- local_model(runs("m <- mean(df$a); m"), runs("plot(df$a)"), says("The mean is two."))
  lines <- c(r_chunk("df <- data.frame(a = 1:3)"), hal_chunk("Describe df"), r_chunk("m * 10"))
  writeLines(lines, "report.Rmd")
  in_released(knitr::knit("report.Rmd", quiet = TRUE))
  page <- read_file("report.md")
  expect_match(page, "The mean is two.*\\[1\\] 20")
  stop_model(model)
  expect_equal(knitted(lines), page)
})

test_that("files that the released hal changed are put back, and changed again", {
  local_model(
    uses("edit", path = "a.R", old_str = "1", new_str = "22"),
    uses("create", path = "new/b.R", file_text = "y <- 2"),
    runs("writeLines('new', 'c.txt')")
  )
  write_files(a.R = "x <- 1\r\n", c.txt = "old\n")
  files <- \() vapply(list.files(recursive = TRUE), read_file, "")
  before <- files()
  in_released(hal("Change them"))
  after <- files()
  expect_equal(after, c(a.R = "x <- 22\r\n", c.txt = "new\n", `new/b.R` = "y <- 2"))
  local_user("y", "y")
  hush(hal_undo())
  expect_equal(files(), before)
  hush(hal_redo())
  expect_equal(files(), after)
})

test_that("an audit file of the released hal keeps its lines, and gets more of the same form", {
  local_model(runs("1 + 1"), says("Two."), runs("1 + 1"), says("Two."))
  in_released({
    hal_configure(audit_file = "audit.jsonl")
    hal("Add")
  })
  old <- readLines("audit.jsonl")
  options(hal.audit_file = "audit.jsonl")
  ask("Add")
  all <- readLines("audit.jsonl")
  expect_equal(utils::head(all, length(old)), old)
  form <- function(lines) {
    entries <- lapply(lines, jsonlite::parse_json)
    unique(lapply(entries, \(entry) list(names(entry), entry$version, entry$event)))
  }
  expect_gt(length(form(old)), 1)
  expect_setequal(form(all[-seq_along(old)]), form(old))
})

test_that("a vector store of the released hal is searched and added to", {
  local_session()
  store <- "tool V : VectorStore(namespace: 'docs', path: 'store.jsonl', write: true)"
  in_released({
    text <- c(!!store, "pipeline Go(x: Any): |> V.add(id: ['a', 'b'])")
    hal_pipelines(text = text)$run("Go", c("red apples", "green pears"))
  })
  flow(store, "|> V.add(id: 'c')", "green grapes")
  found <- flow(store, "|> V.search(n: 3)", "Pears, green!")
  expect_equal(found$id, c("b", "c", "a"))
  expect_equal(found$score[[1]], 1)
})
