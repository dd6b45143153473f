# How many help pages have examples that the default denylist would stop, and why.
source("bench/helpers.R")

reasons <- function(page) {
  file <- tempfile()
  on.exit(unlink(file))
  tools::Rd2ex(page, file, commentDonttest = FALSE)
  code <- if (file.exists(file)) paste(readLines(file, encoding = "UTF-8"), collapse = "\n")
  if (is.null(code) || !length(parse(text = code))) {
    return(NULL)
  }
  found <- hal:::inspect_code(code, new.env(parent = globalenv()))$report
  list(unique(unlist(c(found$blocking, found$hits))))
}

for (package in c("base", "stats", "dplyr", "ggplot2")) {
  pages <- unlist(lapply(tools::Rd_db(package), reasons), recursive = FALSE)
  report(
    sprintf("Pages of %s with examples, of %d, that the denylist stops", package, length(pages)),
    sum(lengths(pages) > 0),
    ""
  )
  counts <- sort(table(unlist(pages)), decreasing = TRUE)
  message(paste0("  ", names(counts), ": ", counts, "\n", recycle0 = TRUE), appendLF = FALSE)
}
