# The cost of one tool step with default settings, beside the floor: the same
# requests on a kept-alive connection, and a plain eval().
source("bench/helpers.R")

steps <- 30
rounds <- 41
df <- mtcars

step_cost <- function(label, code) {
  turn <- c(rep(list(runs(code)), steps), list(says("Done.")))
  model <- use_model(rep(turn, 2 * rounds + 1))
  take_turn <- function() eval(quote(hal("Go", reset = TRUE)), globalenv())
  seconds(take_turn())
  bodies <- lapply(sub("^.*?,\"body\":(.*)\\}$", "\\1", model$lines(), perl = TRUE), charToRaw)

  handle <- curl::new_handle(noproxy = "*")
  curl::handle_setheaders(handle, `Content-Type` = "application/json", Expect = "")
  floor <- function() {
    for (i in seq_along(bodies)) {
      curl::handle_setopt(handle, postfields = bodies[[i]])
      curl::curl_fetch_memory(paste0(model$url, "/chat/completions"), handle)
      if (i <= steps) eval(parse(text = code), globalenv())
    }
  }
  times <- replicate(rounds, c(seconds(take_turn()), seconds(floor()))) * 1000 / steps
  stopifnot(length(model$lines()) == (2 * rounds + 1) * (steps + 1))
  report(paste0("A step of ", label, ": hal"), median(times[1, ]), "ms")
  report(paste0("A step of ", label, ": floor"), median(times[2, ]), "ms")
  report(
    paste0("A step of ", label, ": hal above the floor"),
    median(times[1, ] - times[2, ]),
    "ms",
    "at most 1 ms"
  )
  length(bodies[[1]])
}

first <- step_cost("`mean(df$mpg)`", "mean(df$mpg)")
invisible(step_cost(
  "a three-line model fit",
  "heavy <- subset(df, wt > median(wt))\nfit <- lm(mpg ~ wt + factor(cyl), data = heavy)\nround(coef(fit)[['wt']], 2)"
))
report("The first request", first, "bytes", "at most 6,000")
