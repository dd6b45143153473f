# Writes the script. All that comes from the sheet is deparsed, or in a comment.

excel_script <- function(path, table, report) {
  verified <- report$status == "verified"
  # A column that was not verified keeps Excel's values, if it has any.
  computed <- report$name[verified | !vapply(table$formulas[report$name], `[[`, NA, "saved")]
  read <- !names(table$types) %in% computed
  types <- replace(
    rep("skip", length(table$present)),
    which(table$present)[read],
    table$types[read]
  )
  others <- report[!verified, ]
  lines <- c(
    "library(dplyr)",
    "",
    paste("path <-", as_source(path)),
    comment_lines(
      if (!is.null(table$totals_row)) sprintf("Row %d, the totals, is left out.", table$totals_row)
    ),
    if (any(read)) {
      paste("data <-", read_call(table$sheet, table$range, names(table$types)[read], types))
    } else {
      sprintf("data <- tibble(.rows = %d)", nrow(table$saved) + length(table$empty_rows))
    },
    if (length(table$empty_rows)) {
      sprintf(
        "data <- data[-%s, ] # Empty rows",
        as_source(call("c", as.integer(table$empty_rows)))
      )
    },
    unlist(Map(lookup_line, table$lookups, table$lookup_names)),
    "",
    paste(
      c("result <- data", gsub("\n", "\n  ", report$code[verified], fixed = TRUE)),
      collapse = " |>\n  "
    ),
    if (nrow(others)) "",
    comment_lines(sprintf(
      "%s is %s%s: %s\n%s%s",
      others$name,
      others$status,
      ifelse(others$name %in% computed, "", ", so its saved values are read"),
      others$formula,
      others$note,
      ifelse(nzchar(others$code), paste0("\n", others$code), "")
    ))
  )
  paste(lines, collapse = "\n")
}

read_call <- function(sheet, range, names, types) {
  arguments <- list(
    sheet = sheet,
    range = range,
    col_names = names,
    col_types = unname(types),
    trim_ws = FALSE,
    .name_repair = "minimal"
  )
  values <- gsub("\n", "\n  ", vapply(arguments, as_source, ""), fixed = TRUE)
  paste0(
    "readxl::read_excel(\n  path,\n",
    paste0("  ", names(arguments), " = ", values, collapse = ",\n"),
    "\n)"
  )
}

lookup_line <- function(lookup, name) {
  types <- vapply(lookup$columns, `[[`, "", "type")
  code <- read_call(lookup$sheet, lookup$range, paste0("V", seq_along(types)), types)
  paste0(name, " <- ", code, if (!is.data.frame(lookup_value(lookup))) "[[1]]")
}

comment_lines <- function(text) {
  lines <- unlist(strsplit(as.character(text), "[\r\n\f\v]+"))
  paste("#", vapply(lines, text_visible, "", USE.NAMES = FALSE), recycle0 = TRUE)
}
