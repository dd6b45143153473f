# Short descriptions from a package's help pages.

# For each name, the `title`, `description` and `arguments` of its page, or `NULL`.
help_pages <- function(pkg, names) {
  # A package may have been installed without its help.
  pages <- tryCatch(tools::Rd_db(pkg), error = \(error) list())
  aliases <- lapply(pages, \(page) vapply(rd_parts(page, "\\alias"), rd_text, ""))
  places <- rep(seq_along(pages), lengths(aliases))[match(names, unlist(aliases))]
  needed <- unique(places[!is.na(places)])
  lapply(pages[needed], help_page)[match(places, needed)]
}

help_page <- function(page) {
  arguments <- list()
  for (item in rd_parts(unlist(rd_parts(page, "\\arguments"), recursive = FALSE), "\\item")) {
    names <- trimws(strsplit(rd_text(item[[1]]), ",", fixed = TRUE)[[1]])
    arguments[names] <- shorten(rd_text(item[[2]]), 200)
  }
  list(
    title = shorten(rd_text(rd_parts(page, "\\title")), 100),
    description = shorten(rd_text(rd_parts(page, "\\description")), 300),
    arguments = arguments
  )
}

# Cuts at the end of a sentence if there is one to cut at.
shorten <- function(text, width) {
  text <- trimws(gsub("[[:space:]]+", " ", text))
  if (nchar(text) <= width) {
    return(text)
  }
  start <- substr(text, 1, width)
  if (grepl(". ", start, fixed = TRUE)) {
    sub("^(.*\\.) .*$", "\\1", start)
  } else {
    sub(" [^ ]*$", " ...", start)
  }
}
