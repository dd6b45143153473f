# A model's Markdown: finding its code, and making it fit to go into a page.

# The fenced blocks in `text`, which is one string or a vector of lines. Each has its `info`
# (such as "r"), its `fence`, its `code` as one string and as `lines`, its `first_line` and
# `last_line` (the fences included), and whether it was `closed`.
fenced_blocks <- function(text) {
  blocks <- markdown_blocks(paste(text, collapse = "\n"))
  lapply(blocks, \(block) c(block, list(lines = strsplit(block$code, "\n", fixed = TRUE)[[1]])))
}

# A fence that nothing in `text` can close.
fence_for <- function(text) {
  strrep("`", max(2, unlist(lapply(gregexpr("`+", text), attr, "match.length"))) + 1)
}

fenced <- function(text, info = "") {
  fence <- fence_for(text)
  join_lines(paste0(fence, info), text, fence)
}

# Emphasis, lists, tables, formulas, code and links to the web stay. What would act on the
# page around it, or fetch something into it, becomes text.
markdown_safe <- function(text) {
  markdown_for_page(page_text(text))
}

# Masks secrets, writes out control characters and breaks up Quarto's shortcodes. Code needs
# this as much as prose, since Quarto expands a shortcode such as `{{< env KEY >}}` even there.
page_text <- function(text) {
  gsub("{{<", "{{ <", text_visible(gsub("\r", "", text_mask(text), fixed = TRUE)), fixed = TRUE)
}
