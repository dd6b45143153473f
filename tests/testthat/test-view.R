test_that("output is plain when nobody is watching", {
  local_model(
    c(runs("x <- 1:2\nx"), text = "Looking."),
    uses("edit", path = "a.R", old_str = "1", new_str = "2"),
    says("It is **two**.", delay = 0.3)
  )
  write_files(a.R = "a <- 1\n")
  seen <- shown(reply <- hal("Go"))
  expect_equal(reply, "Looking.\n\nIt is **two**.")
  expect_equal(
    seen$output,
    c(
      "Looking.",
      "* eval_r",
      "  | x <- 1:2",
      "  | x",
      "  = [1] 1 2",
      "    [created: x]",
      "* edit a.R",
      "  | @@ -1 +1 @@",
      "  | -a <- 1",
      "  | +a <- 2",
      "  = Edited at line 1.",
      "It is **two**."
    )
  )
})

test_that("the notice of where data goes comes once, and the quiet settings hide notices", {
  local_model()
  expect_match(notes_of(hal("Go")), "go to openai/scripted at 127.0.0.1")
  expect_no_match(notes_of(hal("Go")), "go to")
  options(hal.init_quiet = TRUE, hal.session_quiet = TRUE)
  expect_equal(shown(hal("Go", reset = TRUE)), list(output = "Done.", notes = ""))
})

test_that("thoughts show on request, and a reply is whole with streaming off", {
  local_model(says("a", repeats = 3, thinking = "hm"))
  options(hal.show_thoughts = TRUE, hal.stream = FALSE)
  expect_equal(output_of(hal("Go")), c("hm", "aaa"))
})

test_that("knitr gets the reply once, and the plot as a figure", {
  local_model(runs("plot(1:3)"), says("**bold**"))
  document <- in_new_r(knitr::knit(text = c("```{r}", "hal('Go')", "```"), quiet = TRUE))
  expect_length(gregexpr("**bold**", document, fixed = TRUE)[[1]], 1)
  expect_match(document, "**bold**", fixed = TRUE)
  expect_no_match(document, "[\033\r]")
  expect_length(list.files("figure"), 1)
})
