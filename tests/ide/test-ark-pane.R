test_that("a turn of the pane edits a file while Ark is idle, and Stop ends its code", {
  local_model(
    uses("edit", path = "a.R", old_str = "1", new_str = "2"),
    runs("x <- 1; file.create('begun'); Sys.sleep(600)")
  )
  write_files(a.R = "a <- 1\n")
  ark <- local_ark()
  shown <- ark(run = "cat(hal_pane('nowhere'))")$stdout
  page <- start_browser()
  withr::defer(page$process$kill_tree())
  page$open(shown)
  page$ask("Go")
  wait_until(\() file.exists("begun"))
  page$click("Stop")
  page$click("Undo")
  page$see("Undone")
  expect_equal(read_file("a.R"), "a <- 1\n")
  expect_match(ark(run = "exists('x')")$stdout, "FALSE")
})
