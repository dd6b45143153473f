# How an R value reads as text.

max_json_depth <- 64

# A string is itself, plain data is JSON, and anything else is its printed form.
value_text <- function(x) {
  plain <- value_plain(x)
  if (is_string(plain) && !inherits(plain, "AsIs")) as_utf8(plain) else json_text(plain)
}

value_json <- function(x, pretty = FALSE) {
  json_text(value_plain(x), pretty)
}

# Bare vectors and lists, with nothing left out.
value_plain <- function(x) {
  tryCatch(plain_whole(x), hal_not_json = \(condition) printed_form(x))
}

plain_whole <- function(x) {
  withCallingHandlers(as_plain(x, max_json_depth, Inf), hal_too_deep = function(condition) {
    hal_stop(
      c(sprintf("A value has over %d levels of lists.", max_json_depth), i = "Flatten it first."),
      "limit",
      call = NULL
    )
  })
}

as_source <- function(x) {
  paste(
    deparse(x, 80, backtick = TRUE, control = c("keepInteger", "keepNA", "niceNames", "digits17")),
    collapse = "\n"
  )
}
