# Runs `run` as if from an editor that holds `lines`, and returns its text afterwards.
edited <- function(lines, code, run = lines, path = "a.R", id = "doc") {
  local_model(writes(code))
  local_interactive()
  local_mocked_bindings(
    isAvailable = \(...) TRUE,
    getActiveDocumentContext = \() list(id = id, path = path, contents = lines),
    modifyRange = function(range, text, id) {
      from <- range$start
      to <- range$end
      middle <- paste0(
        substr(lines[[from[[1]]]], 1, from[[2]] - 1),
        text,
        substring(lines[[to[[1]]]], to[[2]])
      )
      lines <<- c(lines[seq_len(from[[1]] - 1)], middle, lines[-seq_len(to[[1]])])
    },
    .package = "rstudioapi"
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
