# What a large object adds to a turn of one step that only looks at it.
source("bench/helpers.R")

turn_time <- function(code, rounds = 21) {
  use_model(rep(list(runs(code), says("Done.")), rounds + 1))
  times <- replicate(rounds + 1, seconds(eval(quote(hal("Go", reset = TRUE)), globalenv())))
  median(times[-1]) * 1000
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
  empty <- turn_time("1 + 1")
  assign("x", object, globalenv())
  on.exit(rm("x", envir = globalenv()))
  time <- turn_time(code)
  report(paste0(what, ": added time"), time - empty, "ms", "under 5 ms")
  report("The same, beside a turn in an empty session", time / empty, "times")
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
