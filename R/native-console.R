# The calls into Rust that read Markdown, and prepare text for the console or for a page.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
markdown_new <- function(look) {
  native(.Call(wrap__markdown_new, look))
}
markdown_push <- function(markdown, text, last) {
  native(.Call(wrap__markdown_push, markdown, text, last))
}
markdown_blocks <- function(text) {
  native(.Call(wrap__markdown_blocks, text))
}
markdown_for_page <- function(text) {
  native(.Call(wrap__markdown_for_page, text))
}
text_visible <- function(text) {
  native(.Call(wrap__text_visible, text))
}
# nolint end
