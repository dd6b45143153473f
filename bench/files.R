# The file tools beside ripgrep, and output that is far larger than memory should be.
source("bench/helpers.R")

dir.create("tree")
lines <- deparse(stats::lm)
for (folder in file.path("tree", 1:500)) {
  dir.create(folder)
  for (i in 1:100) {
    writeLines(
      c(lines, if (i == 1) "needle_17 <- TRUE"),
      file.path(folder, paste0(i, if (i %% 50) ".R" else ".csv"))
    )
  }
}
search <- function(label, call, arguments, expected) {
  model <- use_model(rep(list(call, says("Done.")), 20))
  times <- race(15, hal = take_turn, rg = \() processx::run("rg", arguments))
  stopifnot(grepl(expected, results(model)))
  report(paste(label, "on 50,000 files: hal's whole turn"), times[["hal"]] * 1000, "ms")
  report(
    paste(label, "on 50,000 files: hal / ripgrep"),
    times[["hal"]] / times[["rg"]],
    "times",
    "at most 1.2"
  )
}
search(
  "`grep`",
  uses("grep", pattern = "needle_\\d+"),
  c("--line-number", "needle_\\d+", "."),
  "tree/1/1.R"
)
search("`glob`", uses("glob", pattern = "*.csv"), c("--files", "--iglob", "*.csv"), "tree/1/50.csv")
unlink("tree", recursive = TRUE)

growth <- function(label, call, expected) {
  model <- use_model(list(runs("1"), says("Done."), call, says("Done.")))
  cost <- apart(model = model, {
    hal("Warm up")
    before <- memory()
    c(system.time(hal("Go"))[["elapsed"]], memory() - before)
  })
  stopifnot(grepl(expected, results(model)[[2]]))
  report(paste0(label, ": time"), cost[[1]], "s")
  report(paste0(label, ": more memory"), cost[[2]], "MB", "under 100 MB")
}
gigabyte <- "yes 'a line of forty characters, or near it' | head -c 1000000000"
system(paste(gigabyte, "> big.txt"))
growth(
  "`view` near the end of a 1 GB file",
  uses("view", path = "big.txt", offset = 25e6, limit = 5),
  "25000000"
)
unlink("big.txt")
growth("A command that prints 1 GB", uses("bash", command = gigabyte), "the output had")
growth(
  "`eval_r` that prints 1 GB",
  runs("line <- strrep('x', 9999); for (i in 1:1e5) writeLines(line)"),
  "the output had"
)
