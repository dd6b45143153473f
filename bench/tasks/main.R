# What bench/tasks/run does once hal and a model are ready.
source("bench/tasks/harness.R", chdir = TRUE)

arguments <- commandArgs(TRUE)
harnesses <- arguments[-1]
if (!length(harnesses)) {
  # ellmer can't reach a model through a CLI.
  harnesses <- c("hal", if (grepl("/", Sys.getenv("HAL_MODEL"))) "ellmer")
}
harnesses <- rlang::arg_match(harnesses, names(agents), multiple = TRUE, error_call = NULL)
tasks_report(
  "bench/tasks",
  c(arguments, ".")[[1]],
  harnesses,
  ".tools/tasks",
  seconds = as.numeric(Sys.getenv("TASKS_SECONDS", 600)),
  max_steps = as.integer(Sys.getenv("TASKS_STEPS", 20)),
  seed = as.integer(Sys.getenv("TASKS_SEED", 1))
)
