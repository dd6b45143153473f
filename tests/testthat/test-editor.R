# Runs `run` as if from an editor that holds `lines`, and returns its text afterwards.
edited <- function(lines, code, run = lines, path = "a.R", id = "doc") {
  local_model(writes(code))
  local_editor(
    getActiveDocumentContext = \() list(id = id, path = path, contents = lines),
    modifyRange = \(range, text, id) lines <<- range_replaced(lines, range, text)
  )
  `%>%` <- magrittr::`%>%`
  df <- data.frame(a = 1:3)
  hush(eval(parse(text = run)))
  paste(lines, collapse = "\n")
}

test_that("only the call is replaced, and what surrounds it stays", {
  lines <- c(
    "é <- df |>",
    "\thal_do(",
    "    'Top two'",
    "  ) |> nrow() # hal_do('Top two')",
    "if (FALSE) df |> hal_do('Other')"
  )
  expect_equal(
    edited(lines, ".data |> head(2)"),
    "é <- df |>\n\thead(2) |> nrow() # hal_do('Top two')\nif (FALSE) df |> hal_do('Other')"
  )
  expect_equal(
    edited("x <- 'é'; df %>% hal::hal_do('Top')", ".data |> head(2)"),
    "x <- 'é'; df %>% head(2)"
  )
  expect_equal(edited("hal_do(df, 'Top')", ".data |> head(2)"), "df |> head(2)")
  expect_equal(edited("hal_do('Set y')", "y <- 1\nz <- 2"), "y <- 1\nz <- 2")
})

test_that("code that is no simple pipe is wrapped so that it means the same", {
  expect_equal(
    edited("df |> hal_do('Count') |> sqrt()", ".data |> nrow() + 1"),
    "df |> (function(.data) {\n.data |> nrow() + 1\n})() |> sqrt()"
  )
  expect_equal(edited("n <- 2 * hal_do('Add')", "1 + 1 # two"), "n <- 2 * {\n1 + 1 # two\n}")
})

test_that("a chunk of a document is edited, and its prose is not", {
  lines <- c("Try hal_do('Set').", "```{r}", "hal_do('Set')", "```")
  expect_equal(
    edited(lines, "y <- 1", run = lines[[3]], path = "a.qmd"),
    "Try hal_do('Set').\n```{r}\ny <- 1\n```"
  )
})

test_that("in doubt, nothing is edited", {
  call <- "hal_do('Set')"
  unchanged <- function(lines, ...) {
    expect_equal(edited(lines, "y <- 1", run = call, ...), paste(lines, collapse = "\n"))
  }
  unchanged(c(call, call))
  unchanged("hal_do('Other')")
  unchanged(c(call, "broken ("))
  unchanged(paste("'🙂';", call))
  unchanged(call, id = "#console")
  unchanged(call, path = "")
  expect_equal(edited(call, "y <- 1", run = c("options(hal.edit_in_place = FALSE)", call)), call)
})

test_that("a file is unsaved if its tab differs from the disk, however it was saved", {
  local_session()
  contents <- c("# café", "x <- 1", "")
  local_editor(getSourceEditorContext = \(...) list(path = "~/project/a.R", contents = contents))
  saved <- list(
    "# café\nx <- 1",
    "\ufeff# café\r\nx <- 1\r\n",
    iconv("# café\nx <- 1\n", "UTF-8", "latin1", toRaw = TRUE)[[1]]
  )
  for (bytes in saved) {
    the$cache$tab_seen <- NULL
    write_files(a.R = bytes)
    expect_false(editor_unsaved("a.R"))
  }
  write_files(a.R = "x <- 'by hal, and not yet loaded'")
  expect_false(editor_unsaved("a.R"))
  contents <- c("# cafè", "x <- 1")
  expect_true(editor_unsaved("a.R"))
  expect_false(editor_unsaved("b.R"))
})

test_that("RStudio's other tabs count too", {
  local_session()
  local_editor(getSourceEditorContext = \(...) NULL, getActiveProject = getwd)
  write_files(
    `.Rproj.user/1A/sources/session-9f/0A1B2C3D` = '{"path": "~/project/a.R", "dirty": true}',
    `.Rproj.user/1A/sources/session-9f/0A1B2C3E` = '{"path": "~/project/b.R", "dirty": false}',
    `.Rproj.user/1A/sources/session-9f/0A1B2C3F` = '{"path": null, "dirty": true}',
    `.Rproj.user/1A/sources/session-9f/0A1B2C40` = '{"path": ',
    a.R = "",
    b.R = ""
  )
  expect_equal(c(editor_unsaved("a.R"), editor_unsaved("b.R")), c(TRUE, FALSE))
})

test_that("with no editor, rstudioapi is not even loaded", {
  expect_equal(
    in_new_r({
      options(rlang_interactive = TRUE)
      c(hal:::editor_at_hand(), isNamespaceLoaded("rstudioapi"))
    }),
    c(FALSE, FALSE)
  )
})

test_that("the model can't edit a file under unsaved changes", {
  local_session()
  write_files(a.R = "x <- 1\n")
  local_editor(getSourceEditorContext = \(...) list(path = "a.R", contents = "x <- 1 # typed"))
  expect_match(result_of(uses("edit", path = "a.R", old_str = "1", new_str = "2")), "unsaved")
  expect_match(result_of(uses("create", path = "a.R", file_text = "y")), "unsaved")
  expect_equal(read_file("a.R"), "x <- 1\n")
})
