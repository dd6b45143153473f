hal_chunk <- function(prompt, options = "") c(sprintf("```{hal%s}", options), prompt, "```", "")
r_chunk <- function(code, options = "") c(sprintf("```{r%s}", options), code, "```", "")

# Knits these lines as report.Rmd, in an environment of their own, and returns the Markdown.
knitted <- function(..., env = new.env(parent = globalenv())) {
  writeLines(c(...), "report.Rmd")
  hush(suppressMessages(knitr::knit("report.Rmd", quiet = TRUE, envir = env)))
  read_file("report.md")
}

recorded <- function(path = "report.hal.json") jsonlite::read_json(path)$chunks

# From here on, a turn has no model to go to.
stop_model <- function(model) {
  model$process$kill()
  options(hal.default_model = NULL)
}
