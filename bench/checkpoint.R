# What checkpoints add to a turn of one step, in a large session and a large project.
source("bench/helpers.R")

turn_time <- function(rounds, delay = 0) {
  model <- use_model(rep(
    list(c(runs("1 + 1"), delay = delay), says("Done.", delay = delay)),
    rounds + 1
  ))
  times <- replicate(rounds + 1, seconds(eval(quote(hal("Go", reset = TRUE)), globalenv())))
  (median(times[-1]) - 2 * delay) * 1000
}
resident <- function() ps::ps_memory_info(ps::ps_handle())[["rss"]] / 1e6

bare <- turn_time(101)
report("A turn of one step, with no objects or files", bare, "ms")
invisible(list2env(lapply(setNames(nm = paste0("x", 1:1000)), \(name) runif(10)), globalenv()))
big <- runif(1e8)
invisible(gc())
before <- resident()
invisible(turn_time(1))
report(
  "With 1,000 objects and an 800 MB vector: added memory",
  resident() - before,
  "MB",
  "under 5 MB"
)
report("The same: added time", turn_time(101) - bare, "ms", "under 2 ms")
rm(list = c("big", paste0("x", 1:1000)))

waiting <- turn_time(11, delay = 0.2)
for (folder in paste0("d", 1:100)) {
  dir.create(folder)
  for (i in 1:100) {
    writeLines(strrep("x", 1000), file.path(folder, i))
  }
}
Sys.sleep(0.1)
walk <- median(replicate(11, seconds(system("find . -size +9999M")))) * 1000
report("10,000 files: one walk of them by `find`", walk, "ms")
model <- use_model(list(runs("1 + 1"), says("Done.")))
report(
  "10,000 files: the first turn, which copies them, with an instant model",
  seconds(hal("Go")) * 1000,
  "ms"
)
report(
  "10,000 files: added to a later turn, with an instant model",
  turn_time(21) - bare,
  "ms",
  "about one walk"
)
report(
  "10,000 files: added to a later turn, with a model that takes 200 ms",
  turn_time(11, delay = 0.2) - waiting,
  "ms",
  "mostly hidden"
)
