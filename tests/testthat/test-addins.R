# An editor that holds `lines`, with `range` selected. Returns a function that gives its text.
local_selection <- function(
  lines,
  range = c(1, 1, length(lines), 1000),
  request = "Tidy",
  .env = parent.frame()
) {
  range <- rstudioapi::document_range(range[1:2], range[3:4])
  whole <- paste(lines, collapse = "\n")
  around <- strsplit(
    paste0(paste(range_replaced(lines, range, "\001"), collapse = "\n"), " "),
    "\001"
  )[[1]]
  text <- substr(whole, nchar(around[[1]]) + 1, nchar(whole) - nchar(around[[2]]) + 1)
  local_editor(
    getSourceEditorContext = function(...) {
      list(
        id = "doc",
        path = "a.R",
        contents = lines,
        selection = list(list(range = range, text = text))
      )
    },
    showPrompt = \(...) request,
    modifyRange = \(range, text, id) lines <<- range_replaced(lines, range, text),
    .env = .env
  )
  \() paste(lines, collapse = "\n")
}

rewritten <- function(lines, reply, ...) {
  local_model(if (is.character(reply)) says(reply) else reply)
  text <- local_selection(lines, ...)
  suppressWarnings(hush(addin_rewrite()), classes = "hal_warning")
  text()
}

test_that("each add-in names a function that needs no argument", {
  addins <- read.dcf(system.file("rstudio", "addins.dcf", package = "hal"))
  expect_equal(nrow(addins), 5)
  for (name in addins[, "Binding"]) {
    expect_false(any(vapply(formals(get(name, asNamespace("hal"))), is_missing, NA)))
  }
})

test_that("a question about the selection joins the conversation", {
  model <- local_model()
  local_selection(c("a <- 1", "b <- 2"), c(2, 1, 2, 7), "Why two?")
  expect_equal(output_of(addin_ask()), "Done.")
  expect_equal(prompts(model), "Why two?\n\nFrom a.R, line 2:\n```\nb <- 2\n```")
  expect_equal(hal(inspect = TRUE)$turns, 2)
})

test_that("a rewrite replaces the selection alone, with no fence or prose", {
  lines <- c("f <- function() {", "  x=1", "}")
  for (reply in c(
    "Here:\r\n```r\r\n  x <- 1\r\n```\r\nBetter.",
    "~~~\n  x <- 1\n~~~",
    "````{r}\n  x <- 1\n",
    "  x <- 1"
  )) {
    expect_equal(rewritten(lines, reply, c(2, 1, 3, 1)), "f <- function() {\n  x <- 1\n}")
  }
  expect_equal(rewritten("y <- é+b # c", "```\né + b\n```", c(1, 6, 1, 9)), "y <- é + b # c")
})

test_that("the fences of a selected chunk stay, and the reply's own do not", {
  chunk <- c("```{r}", "x=1", "```")
  expect_equal(rewritten(chunk, "````\n```{r}\nx <- 1\n```\n````"), "```{r}\nx <- 1\n```")
  expect_equal(rewritten(chunk, "```{r}\nx <- 1\n```"), "```{r}\nx=1\n```")
})

test_that("nothing is edited by a refusal, a choice, half a reply or a placeholder", {
  replies <- list(
    "I can't do that.",
    "Sorry",
    "```\na\n```\nor\n```\nb\n```",
    says("```r\nx <-", finish = "length")
  )
  for (reply in replies) {
    expect_equal(rewritten("x=1", reply), "x=1")
  }
  line <- sprintf("key='%s'", github_token)
  expect_equal(rewritten(line, "```\nkey <- '[REDACTED]'\n```"), line)
})

test_that("a rewrite is printed, not written, if the user has typed meanwhile", {
  local_model(says("```\nx <- 1\n```"))
  text <- local_selection("x=1")
  typing <- function(message) {
    if (grepl("Rewriting", conditionMessage(message))) {
      rstudioapi::modifyRange(rstudioapi::document_range(c(1, 1), c(1, 1)), "y; ")
    }
  }
  seen <- shown(withCallingHandlers(addin_rewrite(), message = typing))
  expect_equal(text(), "y; x=1")
  expect_match(seen$notes, "the document has changed")
  expect_contains(seen$output, "x <- 1")
})

test_that("with no editor, selection or request, nothing is sent", {
  model <- local_model()
  expect_error(addin_ask(), "RStudio or Positron", class = "hal_error_editor")
  local_selection("x", c(1, 1, 1, 1))
  expect_error(addin_rewrite(), "Select", class = "hal_error_editor")
  local_selection("x", request = NULL)
  addin_ask()
  addin_rewrite()
  expect_length(model$requests(), 0)
})

test_that("the last error is explained, if there is one", {
  model <- local_model()
  console <- local_console()
  expect_match(console$enter("hal:::addin_explain()"), "no error")
  console$enter("log(-'a')")
  console$enter("hal:::addin_explain()")
  expect_match(prompts(model), "^Explain the last error.*invalid argument to unary operator")
})
