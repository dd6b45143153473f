# An interactive session in an editor whose API has these functions.
local_editor <- function(..., .env = parent.frame()) {
  rlang::local_interactive(TRUE, .env)
  local_mocked_bindings(isAvailable = \(...) TRUE, ..., .package = "rstudioapi", .env = .env)
}

# `lines` with a range of them replaced.
range_replaced <- function(lines, range, text) {
  from <- range$start
  to <- range$end
  middle <- paste0(
    substr(lines[[from[[1]]]], 1, from[[2]] - 1),
    text,
    substring(lines[[to[[1]]]], to[[2]])
  )
  c(lines[seq_len(from[[1]] - 1)], middle, lines[-seq_len(to[[1]])])
}
