# What hal adds to a warm turn and to a tool call, beside the same CLI driven directly.
direct <- normalizePath("src/rust/target/scripted/examples/direct")
source("tests/testthat/helper-backend.R")
source("bench/helpers.R")

calls_per_turn <- 5
pairs <- 15

# Milliseconds for a turn of text, and for each call in a turn of calls.
measure <- function(backend, drive) {
  pair <- c(list(says("Hi")), rep(list(runs("1 + 1")), calls_per_turn), list(says("Done.")))
  model <- start_model(with_prefix(rep(pair, pairs), backend))
  on.exit(model$process$kill())
  home <- withr::local_tempdir()
  local_cleared_environment(c(cli_variables(model), HOME = home))
  times <- matrix(drive(2 * pairs), nrow = 2)[, -1] * 1000
  stopifnot(
    length(model$lines()) == pairs * length(pair),
    grepl("[1] 2", utils::tail(model$lines(), 1), fixed = TRUE)
  )
  c(median(times[1, ]), median(times[2, ] - times[1, ]) / calls_per_turn)
}

for (backend in c("claude", "copilot")) {
  options(hal.backend = backend)
  with_hal <- function(turns) {
    on.exit(hal_reset())
    replicate(turns, seconds(eval(quote(hal("Go")), globalenv())))
  }
  without <- function(turns) {
    as.numeric(system2(direct, c(backend, real_cli(backend), turns), stdout = TRUE))
  }
  rounds <- replicate(5, c(measure(backend, with_hal), measure(backend, without)))
  for (i in 1:2) {
    what <- paste0(backend, ", ", c("a warm turn", "a tool call")[[i]])
    report(paste0(what, ": the CLI alone"), median(rounds[i + 2, ]), "ms")
    report(
      paste0(what, ": added by hal"),
      median(rounds[i, ] - rounds[i + 2, ]),
      "ms",
      "at most 5 ms"
    )
  }
}
