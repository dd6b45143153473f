# A turn of many `eval_r` steps with default settings, beside the peers and the floor.
source("bench/helpers.R")

df <- mtcars
handle <- json_handle()

step_cost <- function(label, code, steps, rounds, targets, ellmer = TRUE) {
  turns <- \(step, end, count) rep(c(rep(list(step), steps), list(end)), count)
  model <- use_model(turns(runs(code), says("Done."), 2 * rounds + 3))
  peer <- start_model(turns(whole(code = code), whole("Done."), rounds + 5))
  options(hal.max_steps = steps + 1)
  seconds(take_turn())
  bodies <- request_bodies(model)
  times <- race(
    rounds,
    hal = take_turn,
    floor = \() replay(model, handle, bodies, code),
    bare = \() bare_loop(peer, handle)
  )
  stopifnot(
    length(model$lines()) == (2 * rounds + 3) * (steps + 1),
    length(peer$lines()) == (rounds + 1) * (steps + 1)
  )
  times <- times * 1000 / steps

  label <- sprintf("%d steps of %s: ", steps, label)
  report(paste0(label, "hal"), times[["hal"]], "ms a step")
  report(
    paste0(label, "above the floor"),
    times[["hal"]] - times[["floor"]],
    "ms a step",
    targets[["floor"]]
  )
  report(
    paste0(label, "bare loop / hal"),
    times[["bare"]] / times[["hal"]],
    "times",
    targets[["bare"]]
  )
  own <- times - times[["floor"]]
  report(paste0(label, "the same, both less the floor"), own[["bare"]] / own[["hal"]], "times", "3")
  if (ellmer) {
    time <- without_jit(race(3, \() stopifnot(ellmer_chat(peer)$chat("Go") == "Done."))) *
      1000 /
      steps
    report(paste0(label, "ellmer / hal"), time / times[["hal"]], "times", "25")
  }
  bodies
}

targets <- c(floor = "at most 1 ms", bare = "3")
bodies <- step_cost("`mean(df$mpg)`", "mean(df$mpg)", 30, 31, targets)
fit <- "heavy <- subset(df, wt > median(wt))\nfit <- lm(mpg ~ wt + factor(cyl), data = heavy)\nround(coef(fit)[['wt']], 2)"
invisible(step_cost("a three-line model fit", fit, 30, 31, targets))
invisible(step_cost(
  "`mean(df$mpg)`",
  "mean(df$mpg)",
  200,
  3,
  c(floor = "", bare = "15"),
  ellmer = FALSE
))

report("The first request", length(bodies[[1]]), "bytes", "at most 6,000")
extends <- mapply(
  \(old, new) identical(head(old, -2), head(new, length(old) - 2)),
  head(bodies, -1),
  bodies[-1]
)
report("Requests that start with the whole of the last", 100 * mean(extends), "%", "100")
