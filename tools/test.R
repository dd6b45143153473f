# Rscript tools/test.R FOLDER PATTERN: runs the test files whose names match, on the installed hal.
# A skip counts as a failure. The pattern "portable" picks the files that need no Linux.

portable <- c(
  "chat",
  "help",
  "installed",
  "journal",
  "map-repeats",
  "messages",
  "objects",
  "pipeline-validate",
  "plot",
  "provider-services",
  "refusals",
  "responses",
  "results",
  "run-error",
  "secrets",
  "session-line",
  "undo-collected",
  "undo-in-place",
  "view"
)

arguments <- commandArgs(TRUE)
pattern <- arguments[[2]]
if (pattern == "portable") {
  pattern <- sprintf("^(%s)$", paste(portable, collapse = "|"))
}
# Without this, testthat skips snapshots.
Sys.setenv(NOT_CRAN = "true")
results <- testthat::test_dir(
  arguments[[1]],
  package = "hal",
  load_package = "installed",
  filter = pattern,
  reporter = "summary",
  stop_on_failure = FALSE
)
# The summary of testthat misses an error that a deferred expectation follows.
bad <- vapply(results, \(test) !all(vapply(test$results, inherits, NA, "expectation_success")), NA)
# A failure's own report can be long, so each is named again at the end.
for (test in results[bad]) {
  cat("Failed: ", test$file, ": ", test$test, "\n", sep = "")
}
cat(sum(!bad), "passed,", sum(bad), "failed\n")
quit(status = any(bad))
