# What the benchmarks share. Each prints ratios or differences from one run.

library(hal)
source("tests/testthat/helper-model.R")
source("bench/peers.R")

# An empty project, and a store of checkpoints that is not the user's.
setwd(tempdir())
dir.create("project")
setwd("project")
Sys.setenv(R_USER_DATA_DIR = tempfile())

# A model that is collected is stopped.
kept <- new.env()

use_model <- function(replies) {
  model <- kept$model <- start_model(replies)
  hal_register_adapter(hal_adapter_openai("bench", "bench/", model$url))
  options(hal.default_model = "bench/scripted")
  model
}

# Seconds that `expr` takes, with what it shows sent to a file.
seconds <- function(expr) {
  file <- file(nullfile(), "w")
  sink(file)
  sink(file, type = "message")
  start <- Sys.time()
  failure <- tryCatch(is.null(expr), error = identity)
  time <- as.numeric(Sys.time() - start, units = "secs")
  sink(type = "message")
  sink()
  close(file)
  if (inherits(failure, "error")) {
    stop(failure)
  }
  time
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

# The median seconds of each contender, taken in turns so that all meet the same machine.
race <- function(rounds, ...) {
  contenders <- list(...)
  lapply(contenders, \(contender) seconds(contender()))
  times <- replicate(rounds, vapply(contenders, \(contender) seconds(contender()), 0))
  apply(matrix(times, length(contenders), dimnames = list(names(contenders))), 1, median)
}

# A turn at the top level, in a new conversation.
take_turn <- function(prompt = "Go", ...) {
  do.call(hal, list(prompt, reset = TRUE, ...), envir = globalenv())
}

# Megabytes, from Linux's account of this process: "VmHWM" is the peak, and "VmRSS" the present.
memory <- function(field = "VmHWM") {
  as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1000
}

# Evaluates `code` in a new R that has hal and the current model, so that its memory is its own.
apart <- function(code, model) {
  run <- function(code, url, memory) {
    library(hal)
    hal_register_adapter(hal_adapter_openai("bench", "bench/", url))
    options(hal.default_model = "bench/scripted")
    assign("memory", memory, globalenv())
    eval(code, globalenv())
  }
  callr::r(run, list(rlang::enexpr(code), model$url, memory))
}
