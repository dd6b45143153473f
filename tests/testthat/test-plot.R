# The share of an image's pixels that are red, in its left and right halves.
redness <- function(bytes) {
  pixels <- png::readPNG(bytes)
  red <- pixels[,, 1] > 0.9 & pixels[,, 2] < 0.1
  c(mean(red[, 1:600]), mean(red[, 601:1200]))
}

plots_of <- function(..., .env = parent.frame()) {
  model <- local_model(!!!lapply(list(...), runs))
  ask(.env = .env)
  list(images = images(last_body(model)), results = results(model))
}

for (wire in wires) {
  test_that(paste("a plot travels as an image, after the results:", wire), {
    model <- local_model(
      calls(tool_call("eval_r", code = "plot(1:3)"), tool_call("eval_r", code = "1 + 1")),
      wire = wire
    )
    expect_match(output_of(hal("Go")), "Drew a plot", all = FALSE)
    expect_equal(results(model), c("[Drew a plot.]", "[1] 2"))
    pixels <- png::readPNG(images(last_body(model))[[1]])
    expect_equal(dim(pixels), c(800, 1200, 3))
    expect_equal(range(pixels), c(0, 1))
    expect_equal(pixels[1, 1, ], c(1, 1, 1))
    roles <- vapply(flat_messages(last_body(model)), `[[`, "", "role")
    expect_equal(
      roles[-seq_len(match("assistant", roles))],
      c("tool", "tool", if (wire == "openai") "user")
    )
  })

  test_that(paste("a model that rejects images gets text, from then on:", wire), {
    model <- local_model(
      fails(400, "No.", on = "base64"),
      runs("plot(1)"),
      runs("plot(2)"),
      wire = wire
    )
    expect_match(notes_of(hal("Go")), "does not take images")
    expect_equal(utils::tail(lengths(lapply(bodies(model), images)), 3), c(1, 0, 0))
    expect_match(results(model), "you can't")
  })
}

test_that("another cause of a refusal does not turn images off", {
  model <- local_model(runs("plot(1)"), !!!rep(list(list(status = 400)), 5))
  expect_error(ask(), class = "hal_error_http")
  ask()
  expect_length(images(last_body(model)), 1)
})

test_that("base, lattice and ggplot2 plots are seen", {
  seen <- plots_of(
    "plot(1, cex = 20, pch = 15, col = 'red')",
    "lattice::xyplot(1 ~ 1, cex = 20, pch = 15, col = 'red')",
    "ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg)) + ggplot2::geom_point(size = 9, colour = 'red')"
  )
  expect_length(seen$images, 3)
  expect_true(all(vapply(seen$images, \(image) sum(redness(image)) > 0.01, NA)))
})

test_that("a grid is seen whole, an addition with its plot, and several pages in order", {
  red <- "plot(1, cex = 20, pch = 15, col = 'red')"
  seen <- plots_of(
    sprintf("%s; lattice::xyplot(1 ~ 1)", red),
    sprintf("par(mfrow = c(1, 2)); %s; plot(1)", red),
    "abline(h = 1, col = 'red', lwd = 30)"
  )
  expect_equal(
    lapply(seen$images, \(image) redness(image) > 0.005),
    list(c(TRUE, TRUE), c(FALSE, FALSE), c(TRUE, FALSE), c(TRUE, TRUE))
  )
})

test_that("every page is sent up to six, and the rest are counted", {
  expect_length(plots_of("plot(lm(mpg ~ wt, mtcars))")$images, 4)
  seen <- plots_of("invisible(lapply(1:9, plot))")
  expect_length(seen$images, 6)
  expect_equal(seen$results, "[Drew 9 plots. You see only the first 6.]")
})

test_that("what was drawn before an error is sent, and once", {
  seen <- plots_of("plot(1); hist(1:3); par(mar = rep(90, 4)); plot(2)")
  expect_length(seen$images, 2)
  expect_match(seen$results, "margins too large.*Drew 2 plots before the error")
})

test_that("the model gets its picture when the user's pane is too small for it", {
  local_session()
  grDevices::png("pane.png", 200, 200)
  pane <- grDevices::dev.cur()
  red <- "plot(1, cex = 20, pch = 15, col = 'red')"
  seen <- plots_of(
    sprintf("old <- par(mfrow = c(1, 4)); %s; plot(1); plot(1); plot(1)", red),
    "abline(h = 1, col = 'red', lwd = 30); par(old)"
  )
  expect_match(seen$results[[1]], "pane is too small")
  expect_equal(
    lapply(seen$images, \(image) redness(image) > 0.001),
    list(c(TRUE, FALSE), c(TRUE, TRUE))
  )
  expect_equal(grDevices::dev.list(), pane)
  expect_equal(graphics::par("mfrow"), c(1, 1))
})

test_that("with no screen, a plot goes only to the model, which can add to it in a later turn", {
  model <- local_model(
    runs("plot(1, cex = 20, pch = 15, col = 'red')"),
    says("Done."),
    runs("abline(h = 0.7)")
  )
  devices <- in_new_r({
    hal("Go")
    hal("Go")
    dev.list()
  })
  expect_null(devices)
  expect_equal(list.files(), character())
  expect_equal(results(model), rep("[Drew a plot.]", 2))
  expect_gt(sum(redness(images(last_body(model))[[2]])), 0.01)
})

test_that("code that draws nothing new attaches nothing", {
  seen <- plots_of(
    "plot(1:3)",
    "mean(1:3)",
    "par(mar = rep(1, 4))",
    "p <- lattice::xyplot(1 ~ 1)",
    "plot(1:3)"
  )
  expect_length(seen$images, 2)
})

test_that("the plot reaches the user's device, with vision on or off", {
  for (vision in c(TRUE, FALSE)) {
    model <- local_model(runs(
      "ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg)) + ggplot2::geom_point()"
    ))
    options(hal.plot_vision = vision)
    grDevices::png("mine.png")
    device <- grDevices::dev.cur()
    ask()
    expect_equal(grDevices::dev.cur(), device)
    grDevices::dev.off()
    expect_lt(min(png::readPNG("mine.png")), 0.1)
    expect_length(images(last_body(model)), as.integer(vision))
  }
})

test_that("a plot that the code saves is sent, whatever the format that ggsave() is given", {
  red <- "ggplot2::ggplot(NULL, ggplot2::aes(1, 1)) + ggplot2::geom_point(size = 30, colour = 'red')"
  seen <- plots_of(
    "png('a.png', 1200); plot(1, cex = 20, pch = 15, col = 'red'); invisible(dev.off())",
    sprintf("ggplot2::ggsave('b.png', %s, width = 4, height = 2)", red),
    sprintf("ggplot2::ggsave('c.pdf', %s, width = 10, height = 2)", red)
  )
  expect_match(seen$results, "^\\[Drew a plot.\\]\n\\[wrote: [abc].p(ng|df) \\([0-9]+ k?B\\)\\]$")
  expect_equal(vapply(seen$images, \(image) sum(redness(image)) > 0.005, NA), rep(TRUE, 3))
})

test_that("a file that the code does not draw on, or leaves open, is not sent", {
  model <- local_model(
    runs("png('old.png'); invisible(dev.off())"),
    runs("pdf('c.pdf')"),
    runs("plot(1)")
  )
  png::writePNG(matrix(0, 9, 9), "old.png")
  ask()
  expect_length(images(last_body(model)), 0)
  expect_no_match(results(model), "Error|denied|Drew")
})

test_that("a device that failed code left open is closed", {
  local_session()
  before <- grDevices::dev.list()
  expect_match(r_result("png('a.png'); plot(nothing)"), "^Error")
  expect_equal(grDevices::dev.list(), before)
})

test_that("a ggplot that fails to render reports its error", {
  seen <- plots_of("ggplot2::ggplot(mtcars, ggplot2::aes(wt, nothing)) + ggplot2::geom_point()")
  expect_match(seen$results, "^Error: .*'nothing' not found")
  expect_length(seen$images, 0)
})

test_that("old images are dropped in batches", {
  model <- local_model(!!!rep(list(runs("plot.new(); box()")), 11))
  ask()
  expect_equal(lengths(lapply(bodies(model), images)), c(0:8, 2:4))
})
