# The example of vignette("documents"), through the real R Markdown, pandoc and Quarto.

vignette_path <- source_path("vignettes/documents.Rmd")

vignette_chunk <- function(label) {
  blocks <- fenced_blocks(read_file(vignette_path))
  Find(\(block) grepl(sprintf("^\\{[a-z]+ %s,", label), block$info), blocks)$lines
}

local_analyst <- function(.env = parent.frame()) {
  model <- local_model(
    runs("fit <- lm(mpg ~ wt, cars)\nround(coef(fit), 1)\nplot(mpg ~ wt, cars)\nabline(fit)"),
    says("Each 1,000 lb costs about **5.3 mpg**."),
    .env = .env
  )
  withr::local_envvar(HAL_MODEL = "openai/scripted", R_TESTS = NA, .local_envir = .env)
  model
}

expect_renders_twice <- function(source, render) {
  model <- local_analyst()
  writeLines(vignette_chunk("report"), source)
  render(source)
  html <- list.files(pattern = "html$")
  page <- read_file(html)
  expect_match(
    page,
    "<blockquote.*abline.*<img.*Mileage against weight.*<strong>5.3\\smpg</strong>.*21.25"
  )
  expect_length(gregexpr(">\\s*Mileage against weight", page)[[1]], 1)
  expect_true(file.exists("fuel report.hal.json"))
  stop_model(model)
  unlink(c(html, "*_files"), recursive = TRUE)
  render(source)
  expect_identical(read_file(html), page)
  expect_length(model$requests(), 2)
}

test_that("R Markdown renders the same page again with the model stopped", {
  skip_without_program("pandoc")
  expect_renders_twice("fuel report.Rmd", \(source) {
    callr::r(rmarkdown::render, list(source, quiet = TRUE), package = TRUE)
  })
})

test_that("Quarto renders the same page again with the model stopped", {
  skip_without_program("quarto")
  expect_renders_twice("fuel report.qmd", function(source) {
    libraries <- paste(.libPaths(), collapse = .Platform$path.sep)
    processx::run(
      "quarto",
      c("render", source),
      env = c("current", R_LIBS = libraries),
      timeout = 200
    )
  })
})

test_that("the vignette builds with no model, and its record replays its example", {
  skip_without_program("pandoc")
  local_session()
  file.copy(vignette_path, ".")
  callr::r(\() rmarkdown::render("documents.Rmd", quiet = TRUE))
  expect_match(read_file("documents.html"), "```{hal}", fixed = TRUE)
  writeLines(vignette_chunk("record"), "report.hal.json")
  never <- r_chunk(vignette_chunk("never"))
  expect_match(knitted(never, vignette_chunk("report")), "5.3 mpg.*21.25")
  expect_error(knitted(never, hal_chunk("New")), "\"never\"", class = "hal_error_stale")
})
