test_that("a turn is undone though the collector has just closed its conversation", {
  local_model(runs("x <- 2"))
  x <- 1
  ask()
  # This leaves the pointer as its finaliser does.
  the$session$conversation <- unserialize(serialize(the$session$conversation, NULL))
  expect_match(notes_of(hal_undo()), "Undid the changes to x")
  expect_equal(x, 1)
})
