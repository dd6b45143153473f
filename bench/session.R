# What a plot and the list of objects add to a turn.
source("bench/helpers.R")

turns <- function(code) {
  model <- use_model(rep(list(runs(code), says("Done.")), 30))
  id <- basename(tempfile("bench"))
  hal_register_adapter(hal_adapter_openai(id, paste0(id, "/"), model$url))
  list(model = model, take = \() take_turn(model = paste0(id, "/scripted")))
}

plot_cost <- function(label, code) {
  draw <- \() capture.output(eval(str2lang(code), globalenv()))
  render <- function() {
    png(tempfile(), width = 1200, height = 800, res = 120)
    draw()
    dev.off()
  }
  plotting <- turns(code)
  idle <- turns("1")
  pdf(NULL)
  dev.control("enable")
  on.exit(dev.off())
  times <- race(15, hal = plotting$take, idle = idle$take, draw = draw, render = render)
  stopifnot(length(images(last_body(plotting$model))) == 1)
  added <- times[["hal"]] - times[["idle"]] - times[["draw"]]
  report(paste0(label, ", beyond drawing it"), added * 1000, "ms")
  report(
    paste0(label, ": that / one render to PNG"),
    added / times[["render"]],
    "times",
    "at most 1.3"
  )
}
plot_cost("A base plot", "plot(mpg ~ wt, mtcars)")
plot_cost("A ggplot", "ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg)) + ggplot2::geom_point()")

# With no device open, as under Rscript.
points <- data.frame(x = rnorm(2e5), y = rnorm(2e5))
code <- "print(ggplot2::ggplot(points, ggplot2::aes(x, y)) + ggplot2::geom_point())"
plotting <- turns(code)
times <- race(3, hal = plotting$take, bare = function() {
  png(tempfile(), width = 1200, height = 800, res = 120)
  eval(str2lang(code))
  dev.off()
})
stopifnot(length(images(last_body(plotting$model))) == 1)
label <- "A ggplot of 200,000 points, with no screen"
report(label, times[["hal"]], "s")
report(paste0(label, ": hal / bare R"), times[["hal"]] / times[["bare"]], "times", "at most 1.2")
rm(points)

listing_cost <- function(label, prompt) {
  model <- use_model(list(says("Done.")))
  times <- race(21, without = \() take_turn(prompt, use_env = FALSE), with = \() {
    take_turn(prompt, use_env = TRUE)
  })
  stopifnot(grepl("Objects in the R session", prompts(model)))
  report(paste("`use_env` with", label), diff(times) * 1000, "ms", "under 20 ms")
}
table <- data.frame(id = seq_len(1e7), value = runif(1e7), group = sample(letters, 1e7, TRUE))
listing_cost("a table of 10 million rows", "Sum value by group in table")
rm(table)
invisible(list2env(
  lapply(setNames(1:1e4, paste0("x", 1:1e4)), \(i) if (i %% 10) runif(5) else mtcars),
  globalenv()
))
listing_cost("10,000 objects, 1,000 of them tables", "Compare x17 with x20 by mpg")
