# Takes the README's picture. Run it with tools/picture. RSTUDIO_THEME chooses another theme.
test_that("the picture is taken", {
  file <- file.path(Sys.getenv("HAL_CHECKOUT"), "man", "figures", "rstudio.png")
  code <- c(
    "fit <- lm(mpg ~ wt + hp, cars)",
    "summary(fit)",
    "plot(mpg ~ wt, cars, pch = 19, col = \"steelblue\")",
    "abline(lm(mpg ~ wt, cars)) # weight alone"
  )
  reply <- c(
    "`cars` has no column `hq`: it is a slip for **`hp`**. I fitted the model as `fit`.",
    "",
    "| More of | Changes mpg by |",
    "|---|---|",
    "| Weight, 1,000 lb | -3.9 |",
    "| Power, 100 hp | -3.2 |"
  )
  local_model(runs(join_lines(code)), says(join_lines(reply)))
  ide <- local_rstudio(editor_theme = Sys.getenv("RSTUDIO_THEME", "Textmate (default)"))
  # The scripted model's name, times and counts of tokens mean nothing.
  ide$enter("options(hal.init_quiet = TRUE, hal.session_quiet = TRUE)")
  # conda-forge's fontconfig prints a warning with any first plot.
  ide$enter("png(tempfile()); plot(1); dev.off()")
  ide$keys("ctrl+l")
  steps <- c(
    "cars <- mtcars" = "mtcars",
    "fit <- lm(mpg ~ wt + hq, cars)" = "not found",
    "hal(\"why did that fail? fix it, and show me\")" = "reverts this"
  )
  for (line in names(steps)) {
    ide$type(line)
    ide$wait_for(steps[[line]])
  }
  ide$wait(ide$shows_plot)
  Sys.sleep(1)
  ide$picture(file)
  expect_gt(file.size(file), 10000)
})
