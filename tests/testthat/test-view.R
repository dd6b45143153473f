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
      "    [created: x: integer 2]",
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

test_that("a console that is no terminal, as RStudio's, gets only colours and returns", {
  local_model(c(runs("mean(1:3)"), delay = 0.3), says("It is **two**."))
  in_new_r(stdout = "screen", stderr = "2>&1", {
    options(
      rlang_interactive = TRUE,
      cli.dynamic = TRUE,
      cli.num_colors = 256
    )
    hal("Go")
  })
  screen <- read_file("screen")
  expect_match(screen, "\r\033\\[[0-9;]+m. 0 s.*\r +\r.*eval_r.*It is \033\\[1mtwo")
  expect_no_match(gsub("\033\\[[0-9;]+m|[\r\n]", "", screen), "[[:cntrl:]]")
})

test_that("a folded line keeps every character and fits", {
  for (line in c(strrep("ab ", 30), strrep("x", 50), paste0("    ", strrep("日本 ", 20)))) {
    pieces <- text_lines(look_notice(list(width = 16), line, "plain"))
    expect_equal(paste(pieces, collapse = ""), line)
    expect_lte(max(nchar(pieces, "width")), 16)
  }
})
