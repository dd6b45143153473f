# What a large object adds to a turn of one step that only looks at it.
source("bench/helpers.R")

# The milliseconds of a turn with no object, and with `object` as `x`. They take turns, so that
# other work on the machine slows both alike.
turn_times <- function(code, object, rounds = 41) {
  use_model(rep(list(runs("1 + 1"), says("Done."), runs(code), says("Done.")), rounds + 1))
  turn <- \() seconds(eval(quote(hal("Go", reset = TRUE)), globalenv()))
  times <- replicate(rounds + 1, {
    assign("x", NULL, globalenv())
    empty <- turn()
    assign("x", object, globalenv())
    c(empty = empty, full = turn())
  })
  apply(times[, -1], 1, median) * 1000
}

# The most memory that R held during a turn, over what it held before, in MB.
turn_memory <- function(code) {
  use_model(list(runs(code), says("Done.")))
  before <- sum(gc(reset = TRUE)[, 2])
  seconds(eval(quote(hal("Go", reset = TRUE)), globalenv()))
  after <- gc()
  sum(after[, ncol(after)]) - before
}

compare <- function(what, code, object) {
  times <- turn_times(code, object)
  on.exit(rm("x", envir = globalenv()))
  report(paste0(what, ": added time"), times[["full"]] - times[["empty"]], "ms", "under 5 ms")
  report("The same, beside a turn in an empty session", times[["full"]] / times[["empty"]], "times")
  report("The same: peak memory", turn_memory(code), "MB", "no copy")
}

compare(
  "nrow() of a data.table of 10 million rows",
  "nrow(x)",
  data.table::setDT(lapply(1:4, \(column) runif(1e7)))
)
keys <- \() list2env(as.list(setNames(runif(3e5), paste0("k", 1:3e5))))
compare("Reading one of 300,000 keys", "x$k7", keys())
compare("Writing one of 300,000 keys", "x[['k7']] <- runif(1)", keys())
compare(
  "length() of a list with 400,000 leaves",
  "length(x)",
  lapply(1:2000, \(i) as.list(runif(200)))
)
