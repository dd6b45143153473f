test_that("objects of the frame and the global environment go back and forth", {
  model <- local_model(runs("a <- 2; b <- NULL; rm(d); hal_test_global <<- 1"))
  withr::defer(suppressWarnings(rm("hal_test_global", envir = globalenv())))
  frame <- list2env(list(a = 1, d = "d", same = 0), parent = globalenv())
  expect_match(
    notes_of(eval(quote(hal::hal("Go")), frame)),
    "Created b, hal_test_global; changed a; removed d. hal_undo() reverts this.",
    fixed = TRUE
  )
  expect_equal(
    as.list(hal_changes()[1, ]),
    list(kind = "object", name = "a", action = "changed", undoable = TRUE),
    ignore_attr = "diffs"
  )
  hush(hal_undo())
  expect_mapequal(as.list(frame), list(a = 1, d = "d", same = 0))
  expect_false(exists("hal_test_global"))
  ask("Next")
  expect_match(prompts(model)[[2]], "^\\[The user ran hal_undo\\(\\). Undid the changes to a, b, d")
  hush(hal_redo())
  expect_mapequal(as.list(frame), list(a = 2, b = NULL, same = 0))
  expect_match(notes_of(hal_redo()), "nothing to redo")
})

test_that("turns that changed nothing are passed over", {
  local_session()
  x <- 1
  for (code in c("x <- 2", "x <- 3", "x", "x <- 3; runif(1)", "y <- 1; rm(y)")) {
    r_result(code)
  }
  hush(hal_undo(2))
  expect_equal(x, 1)
  expect_match(notes_of(hal_undo()), "nothing to undo")
  expect_error(hal_undo(0), class = "hal_error_argument")
})

test_that("a data.table goes back in place, whatever changed it by reference", {
  changes <- c(
    "dt[, c := a * 2]",
    "dt[1, a := 0]",
    "dt[, a := NULL]",
    "data.table::setorder(dt, -a)",
    "data.table::setkey(dt, b)",
    "data.table::setnames(dt, 'a', 'z')",
    "data.table::setcolorder(dt, 2:1)",
    "bump()",
    "box$dt[, a := 0]",
    "data.table::setDF(dt)"
  )
  local_session()
  for (code in changes) {
    frame <- new.env(parent = globalenv())
    evalq(
      {
        dt <- data.table::data.table(a = c(1, 2), b = factor(c("y", "x")))
        alias <- dt
        box <- list(dt = dt)
        bump <- function() dt[, a := a + 1]
      },
      frame
    )
    before <- data.table::copy(frame$dt)
    r_result(code, frame)
    after <- data.table::copy(frame$dt)
    expect_false(identical(table_state(after), table_state(before)), label = code)
    hush(hal_undo())
    expect_identical(table_state(frame$alias), table_state(before), label = code)
    hush(hal_redo())
    expect_identical(table_state(frame$dt), table_state(after), label = code)
  }
})

test_that("setDT() is undone, and a query is no change", {
  local_session()
  frame <- list2env(
    list(df = data.frame(a = c(1, 2)), dt = data.table::data.table(a = c(2, 1))),
    parent = globalenv()
  )
  r_result("data.table::setDT(df); df[1, a := 0]", frame)
  hush(hal_undo())
  expect_identical(frame$df, data.frame(a = c(1, 2)))
  r_result("dt[a == 1]", frame)
  expect_equal(nrow(hal_changes()), 0)
})

test_that("R6 fields and environments go back, private ones too", {
  local_session()
  counter <- R6::R6Class(
    public = list(
      shown = 0,
      add = function() private$n <- self$shown <- private$n + 1,
      get = function() private$n
    ),
    private = list(n = 0)
  )$new()
  cache <- new.env()
  expect_match(r_result("counter$add(); cache$a <- 1"), "changed: cache, counter")
  hush(hal_undo())
  expect_equal(c(counter$shown, counter$get(), length(cache)), c(0, 0, 0))
})

test_that("a reference class's fields go back", {
  local_session()
  account <- methods::setRefClass(
    "HalTestAccount",
    fields = list(sum = "numeric"),
    where = environment()
  )$new(sum = 1)
  r_result("account$sum <- 2")
  hush(hal_undo())
  expect_equal(account$sum, 1)
})

test_that("what a user's tool changes is undone too", {
  local_session()
  total <- 0
  hal_register_tool(function() total <<- total + 1, "add")
  result_of(uses("add"))
  hush(hal_undo())
  expect_equal(total, 0)
})

test_that("options and the working directory go back", {
  local_session()
  withr::local_options(digits = 7, hal_test = NULL)
  dir.create("sub")
  r_result("options(digits = 3, hal_test = 1); setwd('sub')")
  hush(hal_undo())
  expect_equal(
    list(getOption("digits"), getOption("hal_test"), basename(getwd())),
    list(7L, NULL, "project")
  )
})

test_that("what the user changed since is left alone and named, by reference too", {
  local_session()
  frame <- list2env(list(a = 1, b = 1), parent = globalenv())
  r_result("a <- 2; b <- 2; dt <- data.table::data.table(x = 1); box <- new.env()", frame)
  evalq(a <- 3, frame)
  evalq(dt[, x := 5], frame)
  frame$box$mine <- 1
  expect_match(
    notes_of(hal_undo()),
    "Undid the changes to b.\nLeft alone, as changed since: a, box, dt."
  )
  expect_equal(list(frame$a, frame$b, frame$dt$x), list(3, 1, 5))
  hush(hal_undo(force = TRUE))
  expect_mapequal(as.list(frame), list(a = 1, b = 1))
  hush(hal_redo())
  expect_equal(list(frame$a, frame$b, frame$box$mine), list(3, 2, 1))
})

test_that("a turn that failed can be undone", {
  local_model(runs("x <- 2; stop('oops')"), list(status = 404))
  x <- 1
  expect_error(ask(), class = "hal_transport_error")
  hush(hal_undo())
  expect_equal(x, 1)
})

test_that("a checkpoint forces no promise, and restores one that was overwritten", {
  local_session()
  frame <- new.env()
  forced <- character()
  for (name in c("idle", "read", "replaced")) {
    do.call(
      delayedAssign,
      list(name, bquote((forced <- c(forced, .(name)))[0]), environment(), frame)
    )
  }
  makeActiveBinding("active", \() stop("called"), frame)
  expect_match(
    r_result("invisible(read); replaced <- 1; rm(active)", frame),
    "\\[changed: replaced.*; removed: active\\]"
  )
  expect_equal(forced, "read")
  hush(hal_undo())
  expect_equal(frame$replaced, character())
  expect_true(bindingIsActive("active", frame))

  argument <- function(x) {
    r_result("x[1] <- 0")
    hush(hal_undo())
    x
  }
  expect_equal(argument(c(5, 6)), c(5, 6))
})

test_that("after a turn the user's next write in place makes no copy", {
  local_model(runs("y <- sum(big); head(big); length(box$big)"))
  copied <- in_new_r({
    big <- numeric(1e6)
    box <- list(big = numeric(1e6))
    place <- function() c(rlang::obj_address(big), rlang::obj_address(box$big))
    hal("Sum big")
    before <- place()
    big[1] <- 1
    box$big[1] <- 1
    place() != before
  })
  expect_equal(copied, c(FALSE, FALSE))
})

test_that("undo_limit drops the oldest turns and keeps the latest", {
  local_session()
  options(hal.undo_limit = 20000)
  x <- rep(0, 1000)
  for (i in 1:5) {
    r_result(sprintf("x <- rep(%d, 1000)", i))
  }
  hush(hal_undo(9))
  expect_equal(x[[1]], 3)
  options(hal.undo_limit = 0)
  r_result("x <- 9")
  hush(hal_undo())
  expect_equal(x[[1]], 3)
})

test_that("hal_script() reproduces what ran and was not undone", {
  local_session()
  r_result("a <- 1 # one")
  r_result("b <- a + 1; stop('no'); b <- 0")
  r_result("system('true'); a <- 5")
  r_result("b <- 100")
  hush(hal_undo())
  expect_equal(unclass(hal_script()), "# Written by hal_script()\n\na <- 1 # one\n\nb <- a + 1")
  hal_script("work.R")
  hal_script("work.R")
  expect_equal(callr::r(\() c(source("work.R")$value, a)), c(2, 1))
  write_files(mine.R = "mine\n")
  expect_error(hal_script("mine.R"), "exists", class = "hal_error_file")
  expect_error(hal_script("none/a.R"), class = "hal_error_file")
})

test_that("only so many turns are kept, the newest", {
  local_model(runs("x <- 1"), says("a"), runs("x <- 2"), says("b"), runs("x <- 3"))
  local_mocked_bindings(max_checkpoints = 2)
  for (turn in 1:3) {
    ask()
  }
  expect_match(notes_of(hal_undo(3)), "no earlier turn")
  expect_equal(x, 1)
})
