# The calls into Rust that prepare text for the console.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
markdown_new <- function(look) {
  native(.Call(wrap__markdown_new, look))
}
markdown_push <- function(markdown, text, last) {
  native(.Call(wrap__markdown_push, markdown, text, last))
}
text_visible <- function(text) {
  native(.Call(wrap__text_visible, text))
}
# nolint end
