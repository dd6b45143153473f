# What the benchmarks share. Each prints ratios or differences from one run.

library(hal)
source("tests/testthat/helper-model.R")

# An empty project, and a store of checkpoints that is not the user's.
setwd(tempdir())
dir.create("project")
setwd("project")
Sys.setenv(R_USER_DATA_DIR = tempfile())

use_model <- function(replies) {
  model <- start_model(replies)
  hal_register_adapter(hal_adapter_openai("bench", "bench/", model$url))
  options(hal.default_model = "bench/scripted")
  model
}

# Seconds that `expr` takes, with what it shows sent to a file.
seconds <- function(expr) {
  file <- file(nullfile(), "w")
  sink(file)
  sink(file, type = "message")
  on.exit({
    sink(type = "message")
    sink()
    close(file)
  })
  start <- Sys.time()
  expr
  as.numeric(Sys.time() - start, units = "secs")
}

report <- function(what, value, unit, target = "") {
  cat(sprintf(
    "| %s | %s %s | %s |\n",
    what,
    format(signif(value, 3), big.mark = ","),
    unit,
    target
  ))
}
