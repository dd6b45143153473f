# Text in the C locale, as under cron and in many containers. There paths, scripts and data are
# UTF-8 bytes that R has not marked as UTF-8, and converting them gives "<c3><a9>" or "<U+00E9>".

in_c_locale <- function() {
  Sys.getlocale("LC_CTYPE") %in% c("C", "POSIX")
}

# `enc2utf8()` for any locale.
as_utf8 <- function(x) {
  if (in_c_locale()) {
    Encoding(x[Encoding(x) == "unknown" & validUTF8(x)]) <- "UTF-8"
  }
  enc2utf8(x)
}

# A path or code from Rust, in the form that the user's own have.
as_native <- function(x) {
  if (length(x) && in_c_locale()) {
    Encoding(x) <- "unknown"
  }
  x
}

# Text that is safe to search, measure and show. A byte that is not valid is written as "<e9>".
as_valid_text <- function(x) {
  iconv(as_utf8(x), "UTF-8", "UTF-8", sub = "byte")
}

# The places of the strings that are not valid in the encoding that R has for them.
which_invalid <- function(x) {
  # `c()` writes out strings that a package would compute on demand, which Rust can't ask for.
  suspects <- strings_not_utf8(c(unclass(x), use.names = FALSE))
  suspects[is.na(iconv(x[suspects], "", "UTF-8"))]
}

# Names in an order that is the same in every locale. `sort()` fails on text that is not valid.
sort_names <- function(names) {
  names[order(as_valid_text(names), method = "radix")]
}
