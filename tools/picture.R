# Types into R in tmux, and draws what is on the screen as an SVG. Run it with tools/picture.

source("tests/testthat/helper-model.R")
source("tests/testthat/helper-wait.R")

columns <- 84

replies <- list(
  runs("fit <- lm(mpg ~ wt + hp, cars)\nround(coef(fit), 2)"),
  says(paste(
    "`cars` has no column `hq`: it is a slip for **`hp`**. I fitted the model as `fit`.",
    "At the same horsepower, each 1,000 lb costs 3.9 mpg."
  )),
  runs("system(\"rm old-results.csv\")"),
  says("I left `old-results.csv` where it is.")
)

# What is typed, and how the screen ends when R is ready for more.
typing <- c(
  "cars <- mtcars" = ">",
  "fit <- lm(mpg ~ wt + hq, cars)" = ">",
  "hal(\"why did that fail? fix it\")" = ">",
  "hal_undo()" = ">",
  "hal(\"delete the old results\")" = "[y/N/a",
  "n" = ">"
)

screen_after <- function(typing, replies) {
  model <- start_model(replies)
  home <- withr::local_tempdir("hal-picture-", dirname(tempdir()))
  dir.create(file.path(home, "project"))
  tmux <- function(...) {
    processx::run("tmux", c("-u", "-S", file.path(home, "tmux"), "-f", "/dev/null", ...))$stdout
  }
  variables <- c(
    Sys.getenv(c("PATH", "R_LIBS")),
    HOME = home,
    LANG = "C.UTF-8",
    TERM = "xterm-256color",
    HAL_MODEL = "openai/scripted",
    OPENAI_BASE_URL = model$url,
    OPENAI_API_KEY = "made-up"
  )
  tmux(
    "new-session",
    "-d",
    "-x",
    columns,
    "-y",
    60,
    "-c",
    file.path(home, "project"),
    "env",
    "-i",
    paste0(names(variables), "=", variables),
    "R",
    "--quiet",
    "--no-save"
  )
  withr::defer(tmux("kill-server"))
  shown <- function(...) trimws(tmux("capture-pane", "-p", ...), "right")
  enter <- function(line, ready) {
    before <- shown()
    tmux("send-keys", "-l", line)
    tmux("send-keys", "Enter")
    wait_until(function() {
      screen <- shown()
      screen != before && endsWith(screen, paste0("\n", ready))
    })
  }
  wait_until(\() shown() == ">")
  enter("library(hal); options(hal.init_quiet = TRUE)", ">")
  # The scripted model's times and counts of tokens mean nothing.
  enter("options(hal.session_quiet = TRUE)", ">")
  tmux("send-keys", "C-l")
  wait_until(\() shown() == ">")
  Map(enter, names(typing), typing)
  strsplit(shown("-e"), "\n")[[1]]
}

as_svg <- function(lines) {
  colours <- c(
    `31` = "#f48771",
    `32` = "#89d185",
    `33` = "#e5c07b",
    `36` = "#6fc3df",
    `39` = "#e6e6e6"
  )
  plain <- list(colour = "39", bold = FALSE, dim = FALSE)
  style <- plain
  restyle <- function(code) {
    if (code == "0") {
      style <<- plain
    }
    if (code %in% c("1", "22")) {
      style$bold <<- code == "1"
    }
    if (code %in% c("2", "22")) {
      style$dim <<- code == "2"
    }
    if (code %in% names(colours)) style$colour <<- code
  }
  span <- function(piece) {
    if (startsWith(piece, "\033")) {
      lapply(strsplit(gsub("[^0-9;]", "", piece), ";")[[1]], restyle)
      return("")
    }
    text <- gsub(">", "&gt;", gsub("<", "&lt;", gsub("&", "&amp;", piece)))
    fill <- if (style$dim && style$colour == "39") "#9aa0a8" else colours[[style$colour]]
    sprintf(
      "<tspan fill=\"%s\"%s>%s</tspan>",
      fill,
      if (style$bold) " font-weight=\"bold\"" else "",
      text
    )
  }
  pieces <- regmatches(lines, gregexpr("\033\\[[0-9;]*m|[^\033]+", lines))
  rows <- vapply(pieces, \(row) paste(vapply(row, span, ""), collapse = ""), "")
  size <- sprintf("width=\"%.0f\" height=\"%d\"", columns * 8.45 + 32, length(rows) * 20L + 28L)
  c(
    sprintf("<svg xmlns=\"http://www.w3.org/2000/svg\" %s font-size=\"14\"", size),
    "  font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
    sprintf("<rect %s rx=\"8\" fill=\"#1e2127\"/>", size),
    sprintf(
      "<text x=\"16\" y=\"%d\" xml:space=\"preserve\">%s</text>",
      seq_along(rows) * 20L + 8L,
      rows
    ),
    "</svg>"
  )
}

dir.create("man/figures", showWarnings = FALSE)
writeLines(as_svg(screen_after(typing, replies)), "man/figures/console.svg", useBytes = TRUE)
