# Replaces a verb's call in RStudio's or Positron's editor. In any doubt it does
# nothing.

# The active document, if it is a saved file.
editor_document <- function() {
  if (
    is_interactive() &&
      is.null(the$snapshot) &&
      requireNamespace("rstudioapi", quietly = TRUE) &&
      rstudioapi::isAvailable()
  ) {
    document <- rstudioapi::getActiveDocumentContext()
    if (is_text(document$path) && !identical(document$id, "#console")) document
  }
}

editor_write <- function(document, range, text) {
  rstudioapi::modifyRange(rstudioapi::document_range(range[1:2], range[3:4]), text, document$id)
}

# `replacement(site)` gives the new text, or `NULL`. Says whether it was put in.
editor_replace <- function(call, replacement) {
  tryCatch(
    {
      document <- editor_document()
      site <- if (!is.null(document)) call_site(code_lines(document), call)
      text <- if (!is.null(site)) replacement(site)
      if (is.null(text)) {
        return(FALSE)
      }
      editor_write(document, site$range, text)
      TRUE
    },
    error = \(error) FALSE
  )
}

# The document's R code in its places. A tab would count as several columns.
code_lines <- function(document) {
  lines <- gsub("\t", " ", enc2utf8(document$contents), fixed = TRUE)
  if (grepl("\\.[rq]md$", document$path, ignore.case = TRUE)) {
    fence <- grepl("^ *```", lines)
    opened <- c(FALSE, grepl("^ *```+ *\\{[rR][ ,}]", lines[fence]))[cumsum(fence) + 1]
    lines[fence | !opened] <- ""
  }
  lines
}

# The one place in `lines` where `call` is written, or `NULL`.
call_site <- function(lines, call) {
  tokens <- utils::getParseData(parse(text = lines, keep.source = TRUE, encoding = "UTF-8"))
  parent_of <- function(id) tokens$parent[match(id, tokens$id)]
  named <- tokens$id[tokens$token == "SYMBOL_FUNCTION_CALL" & tokens$text == call_name(call)]
  sites <- lapply(parent_of(parent_of(named)), function(id) {
    node <- tokens[tokens$id == id, ]
    text <- lines[node$line1:node$line2]
    text[length(text)] <- substr(text[length(text)], 1, node$col2)
    text[1] <- substring(text[1], node$col1)
    written <- str2lang(paste(text, collapse = "\n"))
    siblings <- tokens[tokens$parent == node$parent & node$parent != 0, ]
    pipe <- identical(siblings$id[nrow(siblings)], id) && any(siblings$text %in% c("|>", "%>%"))
    ran <- if (pipe) call[-2] else call
    # Editors count a character beyond the basic plane as two columns.
    plain <- all(utf8ToInt(paste(lines[c(node$line1, node$line2)], collapse = "")) < 0x10000)
    if (identical(deparse(written), deparse(ran))) {
      range <- c(node$line1, node$col1, node$line2, node$col2 + 1)
      list(
        range = range,
        plain = plain,
        pipe = pipe,
        statement = node$parent == 0,
        argument = if (length(call) > 1) call[[2]]
      )
    }
  })
  sites <- Filter(length, sites)
  if (length(sites) == 1 && sites[[1]]$plain) sites[[1]]
}
