# A formula cell: its text, the value that Excel saved, and for a shared one its attributes.
fx <- function(text, value = NULL, shared = "") list(text = text, value = value, shared = shared)

# Writes an .xlsx file. A sheet is a list of cells by address, or `<row>` elements as text.
write_workbook <- function(..., date1904 = "0", names = character(), path = "book.xlsx") {
  sheets <- list(...)
  dir <- withr::local_tempdir()
  main <- "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
  relation <- "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
  relations <- function(types, targets) {
    entries <- sprintf(
      '<Relationship Id="r%d" Type="%s/%s" Target="%s"/>',
      seq_along(types),
      relation,
      types,
      targets
    )
    c(
      '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">',
      entries,
      "</Relationships>"
    )
  }
  files <- sprintf("worksheets/sheet%d.xml", seq_along(sheets))
  parts <- list(
    `[Content_Types].xml` = '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>',
    `_rels/.rels` = relations("officeDocument", "xl/workbook.xml"),
    `xl/_rels/workbook.xml.rels` = relations(
      c(rep("worksheet", length(files)), "styles"),
      c(files, "styles.xml")
    ),
    `xl/styles.xml` = sprintf(
      '<styleSheet xmlns="%s"><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
      main
    ),
    `xl/workbook.xml` = c(
      sprintf(
        '<workbook xmlns="%s" xmlns:r="%s"><workbookPr date1904="%s"/><sheets>',
        main,
        relation,
        date1904
      ),
      sprintf('<sheet name="%s" sheetId="%2$d" r:id="r%2$d"/>', names(sheets), seq_along(sheets)),
      "</sheets><definedNames>",
      sprintf('<definedName name="%s">%s</definedName>', names(names), names),
      "</definedNames></workbook>"
    )
  )
  parts[paste0("xl/", files)] <- lapply(sheets, function(cells) {
    rows <- if (is.character(cells)) cells else sheet_rows(cells, date1904 %in% c("1", "true"))
    c(sprintf('<worksheet xmlns="%s"><sheetData>', main), rows, "</sheetData></worksheet>")
  })
  for (name in names(parts)) {
    dir.create(dirname(file.path(dir, name)), showWarnings = FALSE, recursive = TRUE)
    writeLines(enc2utf8(parts[[name]]), file.path(dir, name), sep = "", useBytes = TRUE)
  }
  zip::zip(file.path(getwd(), path), names(parts), root = dir)
  path
}

sheet_rows <- function(cells, date1904) {
  escape <- function(text) gsub("<", "&lt;", gsub("&", "&amp;", text, fixed = TRUE), fixed = TRUE)
  one <- function(cell, address) {
    formula <- if (is.list(cell)) sprintf("<f %s>%s</f>", cell$shared, escape(cell$text)) else ""
    value <- if (is.list(cell)) cell$value else cell
    kind <- if (is.character(value)) {
      if (startsWith(value, "#")) "e" else "str"
    } else if (is.logical(value)) {
      "b"
    } else {
      "n"
    }
    dated <- inherits(value, "Date")
    value <- if (is.character(value)) {
      escape(value)
    } else {
      sprintf("%.17g", as.numeric(value) + dated * if (date1904) 24107 else 25569)
    }
    sprintf(
      '<c r="%s" t="%s" s="%d">%s%s</c>',
      address,
      kind,
      dated,
      formula,
      if (length(value)) paste0("<v>", value, "</v>") else ""
    )
  }
  cells <- cells[order(names(cells))]
  rows <- split(unlist(Map(one, cells, names(cells))), as.integer(sub("^[A-Z]+", "", names(cells))))
  sprintf('<row r="%s">%s</row>', names(rows), vapply(rows, paste, "", collapse = ""))
}

# The cells of one column, from `first` down. A `NULL` leaves a cell out.
down <- function(letter, first, ...) {
  cells <- list(...)
  Filter(Negate(is.null), rlang::set_names(cells, paste0(letter, first + seq_along(cells) - 1)))
}

writes <- function(code) says(paste0("```r\n", code, "\n```"))
