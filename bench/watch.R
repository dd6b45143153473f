# What the watch adds to code that uses files, and what a large project adds to a first call.
source("bench/helpers.R")

# The milliseconds from the start of a turn to the moment that its code runs, less the model's delay.
until_code_runs <- function(delay) {
  model <- use_model(list(c(runs("reached <- Sys.time()"), delay = delay), says("Done.")))
  start <- Sys.time()
  seconds(eval(quote(hal("Go", reset = TRUE)), globalenv()))
  (as.numeric(globalenv()$reached - start, units = "secs") - delay) * 1000
}
in_project <- function(name, fill, measure) {
  dir.create(name)
  withr::with_dir(name, {
    file.create(".here", "a.Rproj")
    fill()
    measure()
  })
  unlink(name, recursive = TRUE)
}
first_call <- function(what) {
  function() {
    walk <- median(replicate(5, seconds(system("find . -size +9999M")))) * 1000
    report(paste0(what, ": one walk by `find`"), walk, "ms")
    report(
      paste0(what, ": a first call, after 2 s of thought"),
      until_code_runs(2),
      "ms",
      "one walk"
    )
  }
}
invisible(until_code_runs(0))

in_project("empty", \() NULL, first_call("No files"))
in_project("many", measure = first_call("100,000 files"), function() {
  for (folder in paste0("d", 1:200)) {
    dir.create(folder)
    lapply(file.path(folder, 1:500), \(path) writeLines(strrep("x", 1000), path))
  }
})
in_project("large", measure = first_call("1 GB in 500 files"), function() {
  lapply(paste0(1:500, ".bin"), \(path) writeBin(rep(as.raw(1:250), 8000), path))
})

for (count in c(200, 2000)) {
  in_project(paste0("loop", count), \() NULL, function() {
    code <- sprintf(
      "took <- system.time(for (path in paste0(1:%d)) { writeLines('a', path); readLines(path) })",
      count
    )
    plain <- eval(str2lang(code))[["elapsed"]]
    model <- use_model(list(runs(code), says("Done.")))
    seconds(eval(quote(hal("Go", reset = TRUE)), globalenv()))
    added <- (globalenv()$took[["elapsed"]] - plain) * 1000 / count
    report(sprintf("Added to replacing and reading a file, of %d", count), added, "ms")
  })
}
