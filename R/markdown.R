# A model's Markdown: finding its code, and making it fit to go into a page.

# The runs of prose and the fenced blocks, in order. Each has its `lines`; a block also
# has its `fence` and its `info`, such as "r". One that is never closed runs to the end.
markdown_blocks <- function(text) {
  lines <- strsplit(text, "\r?\n")[[1]]
  marked <- grep("^\\s*(```+[^`]*|~~~+.*)$", lines)
  fences <- sub("^\\s*(`+|~+).*", "\\1", lines[marked])
  infos <- trimws(sub("^\\s*(`+|~+)", "", lines[marked]))
  between <- function(from, to) lines[seq_len(to - from - 1) + from]
  blocks <- list()
  from <- 0
  open <- NULL
  for (i in seq_along(marked)) {
    if (is.null(open) || (startsWith(fences[[i]], open$fence) && !nzchar(infos[[i]]))) {
      blocks[[length(blocks) + 1]] <- c(open, list(lines = between(from, marked[[i]])))
      from <- marked[[i]]
      open <- if (is.null(open)) {
        list(fence = fences[[i]], info = infos[[i]], indent = sub("\\S.*", "", lines[[from]]))
      }
    }
  }
  c(blocks, list(c(open, list(lines = between(from, length(lines) + 1)))))
}

fenced_blocks <- function(text) {
  Filter(\(block) !is.null(block$fence), markdown_blocks(text))
}

# A fence that nothing in `text` can close.
fence_for <- function(text) {
  strrep("`", max(2, unlist(lapply(gregexpr("`+", text), attr, "match.length"))) + 1)
}

fenced <- function(text, info = "") {
  fence <- fence_for(text)
  paste(c(paste0(fence, info), text, fence), collapse = "\n")
}

# Emphasis, lists, tables, code and links to the web stay. What would act on the page
# around it, or fetch something into it, becomes text.
markdown_safe <- function(text) {
  lines <- lapply(markdown_blocks(page_text(text)), function(block) {
    if (is.null(block$fence)) {
      return(prose_safe(block$lines))
    }
    language <- sub("^\\{?([[:alnum:]+-]*).*", "\\1", block$info)
    fence <- paste0(block$indent, fence_for(block$lines))
    c("", paste0(fence, language), block$lines, fence, "")
  })
  trimws(paste(unlist(lines), collapse = "\n"), whitespace = "\n")
}

# Quarto expands a shortcode such as `{{< env KEY >}}` even in code.
page_text <- function(text) {
  gsub("{{<", "{{ <", text_visible(gsub("\r", "", text_mask(text), fixed = TRUE)), fixed = TRUE)
}

prose_safe <- function(lines) {
  # Code spans and what is escaped already are passed over.
  outside_code <- "(?:\\\\.|(?<!`)(`++).+?(?<!`)\\1(?!`))(*SKIP)(*FAIL)|"
  active <- c(
    tag = "<(?!https?://)(?=[[:alpha:]/!?])",
    stray_tick = "`",
    image = "(?<=!)\\[",
    other_link = "(?<=\\])(?:\\((?!https?://|#)|:(?! *https?://))",
    attributes = "\\{(?= *([.#=]|[[:alnum:]_-]+=))",
    division = "(?<!:):(?=::+( |$|\\{))"
  )
  pattern <- paste0(outside_code, "(", paste(active, collapse = "|"), ")")
  lines <- gsub(pattern, "\\\\\\2", lines, perl = TRUE)
  # To pandoc, three dashes may open a block of metadata.
  lines <- sub("^-{3,} *$", "\n***\n", lines)
  # It also needs an empty line before a list, a table or a heading.
  starts <- grepl("^([-*+] |[0-9]+[.)] |\\||#+ )", lines)
  follows_prose <- c(FALSE, utils::head(!starts & grepl("^\\S", lines), -1))
  paste0(ifelse(starts & follows_prose, "\n", ""), lines)
}
