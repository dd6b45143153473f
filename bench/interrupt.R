# From SIGINT to R's prompt, in a real interactive R on a terminal.
source("tests/testthat/helper-console.R")
source("tests/testthat/helper-wait.R")
source("bench/helpers.R")

slowest <- function(reply, busy) {
  model <- use_model(list(reply))
  options(hal.default_model = "openai/scripted")
  withr::local_envvar(OPENAI_BASE_URL = model$url, OPENAI_API_KEY = "made-up-key-1")
  console <- local_console()
  times <- replicate(20, {
    console$type("hal('Go', reset = TRUE)")
    console$wait_for(busy)
    Sys.sleep(runif(1, 0.05, 0.1))
    seconds(console$interrupt())
  })
  max(times) * 1000
}

report(
  "Ctrl-C in a stream: slowest of 20",
  slowest(says("Half", then = "hang"), "Half"),
  "ms",
  "100 ms"
)
report("Ctrl-C in a wait: slowest of 20", slowest(says("late", delay = 600), "0 s"), "ms", "100 ms")
report(
  "Ctrl-C in a shell command: slowest of 20",
  slowest(uses("bash", command = "sleep 600"), "sleep 600"),
  "ms",
  "100 ms"
)
report(
  "Ctrl-C in R code: slowest of 20",
  slowest(runs("Sys.sleep(600)"), "Sys.sleep"),
  "ms",
  "100 ms"
)
