test_that("the pane opens in the Viewer, and a turn is asked, undone and stopped there by keyboard", {
  local_model(
    runs("fit <- lm(mpg ~ wt, mtcars)\nplot(mpg ~ wt, mtcars)\nabline(fit)"),
    says("Heavier cars use **more fuel**.\n\n```r\nsummary(fit)\n```"),
    runs("file.create('begun'); Sys.sleep(600)")
  )
  write_files(a.R = "# Notes\n")
  ide <- local_rstudio(editor_theme = "Tomorrow Night")
  ide$open("a.R")
  frame <- "document.querySelector('iframe[title=\"Viewer Pane\"]')"
  press <- function(...) {
    ide$keys("shift")
    ide$page(paste0(frame, ".contentWindow.focus()"))
    ide$keys(...)
  }
  is_true <- \(code) grepl("[1] TRUE", ide$enter(code), fixed = TRUE)
  ide$enter("hal_pane(); Sys.sleep(5)")
  expect_match(ide$page(paste0(frame, ".src")), "#[\\w-]{43}", perl = TRUE)
  press("G", "o", "Return")
  expect_match(ide$wait_for("In the pane"), "\"Go\". Created fit")
  expect_true(is_true("exists('fit')"))
  # The card of changes comes a moment after the console's line.
  Sys.sleep(1)
  if (nzchar(Sys.getenv("HAL_PANE_PICTURES"))) {
    ide$picture(file.path(Sys.getenv("HAL_PANE_PICTURES"), "rstudio.png"))
  }

  # The focus starts in the box for the prompt. Before that come Undo, and then Insert.
  press("shift+Tab", "Return")
  ide$wait(\() is_true("!exists('fit')"))
  press("shift+Tab", "shift+Tab", "Return")
  ide$wait(\() grepl("summary(fit)", ide$editor("editor.getValue()"), fixed = TRUE))

  ide$enter("NULL")
  press("M", "o", "r", "e", "Return")
  ide$wait(\() file.exists("begun"))
  press("Escape")
  expect_match(ide$wait_for("In the pane: \"More\""), "begun")
})
