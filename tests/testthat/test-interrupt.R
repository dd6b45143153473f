# A real Ctrl-C seldom lands in a gap of microseconds. Here each function of hal's in turn is
# interrupted as it is entered, on its first call and on its last.
test_that("wherever in hal an interrupt lands, nothing is left behind and undo restores all", {
  code <- "x <- 2; rm(y); box$n <- 1; options(hal.undo_days = 3); cat('new', file = 'a.R')"
  local_model(says("Done.", on = "[changed"), c(runs(code), on = ""))
  write_files(a.R = "old\n")
  seen <- in_shell('exec "$@"', {
    hal <- asNamespace("hal")
    the <- hal$the
    probe <- new.env()
    enter <- function(name) {
      count <- probe$counts[[name]] <- (probe$counts[[name]] %||% 0) + 1
      if (identical(probe$target, list(name, count))) rlang::interrupt()
    }
    environment(enter) <- list2env(list(probe = probe), parent = hal)
    for (name in lsf.str(hal)) {
      fun <- hal[[name]]
      if (!is.primitive(fun) && !startsWith(name, "%")) {
        body(fun) <- call("{", as.call(list(enter, name)), body(fun))
        unlockBinding(name, hal)
        assign(name, fun, hal)
      }
    }
    compiler::enableJIT(0)
    attempt <- function(target) {
      frame <- list2env(list(x = 1, y = 1, box = list2env(list(n = 0))), parent = globalenv())
      probe$counts <- list()
      probe$target <- target
      tryCatch(
        {
          evalq(hal::hal("Go"), frame)
          Sys.sleep(0)
        },
        interrupt = identity
      )
      probe$target <- NULL
      probe$entered <- probe$counts
      faults <- c(
        turn = length(the$turns) > 0 || !is.null(the$session$turn),
        rules = !is.null(getOption("hal.undo_days")),
        output = sink.number() > 0 || length(getAllConnections()) > 3
      )
      the$session <- NULL
      the$turns <- list()
      options(hal.undo_days = NULL)
      closeAllConnections()
      hal_undo()
      faults <- c(
        faults,
        objects = !identical(list(frame$x, frame$y, frame$box$n), list(1, 1, 0)),
        file = !identical(readLines("a.R", warn = FALSE), "old")
      )
      writeLines("old", "a.R")
      unlink(tools::R_user_dir("hal"), recursive = TRUE)
      sprintf("%s: %s", toString(target), names(which(faults)))
    }
    attempt(NULL)
    attempt(NULL)
    counts <- probe$entered
    targets <- unique(c(Map(list, names(counts), 1), Map(list, names(counts), counts)))
    list(targets = length(targets), faults = unlist(lapply(targets, attempt)))
  })
  expect_gt(seen$targets, 100)
  expect_equal(seen$faults, character())
})
