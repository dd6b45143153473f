# What hal knows of the vendors' models. tools/model-facts makes the table.

facts_table <- function() {
  the$cache$model_facts <- the$cache$model_facts %||%
    facts_read(system.file("models.csv", package = "hal"))
}

# `read.csv()` would take several times as long.
facts_read <- function(path) {
  names <- strsplit(readLines(path, 2)[[2]], ",", fixed = TRUE)[[1]]
  types <- c(list("", 0), rep(list(NA), 4), rep(list(0), length(names) - 6))
  scan(path, set_names(types, names), sep = ",", skip = 2, quiet = TRUE)
}

# The facts about a model such as "openai/gpt-5.6", as Rust's `Facts`, or `NULL` if it is unknown.
model_facts <- function(id) {
  table <- facts_table()
  # OpenRouter has "google/gemini-3.5-flash" and "anthropic/claude-sonnet-4.6".
  id <- sub("^google/", "gemini/", sub("^openrouter/", "", id))
  names <- c(id, sub("-\\d{4}-?\\d\\d-?\\d\\d$", "", id), chartr(".", "-", id))
  rows <- match(names, table$model)
  if (all(is.na(rows))) {
    return(NULL)
  }
  row <- lapply(table, `[[`, rows[!is.na(rows)][[1]])
  kinds <- c("input", "cached", "cache_write", "output")
  prices <- list(
    c(list(above = 0), row[kinds]),
    set_names(row[paste0("long_", c("above", kinds))], c("above", kinds))
  )
  c(
    row[c("context", "images", "pdfs", "reasons", "hides_notes")],
    list(prices = Filter(\(tier) !is.na(tier$input), prices), reliable_calls = TRUE)
  )
}
