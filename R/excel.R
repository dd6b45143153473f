#' Turn a sheet's formulas into an R script
#'
#' Reads one table from an `.xlsx` file. The model rewrites each column's formula as
#' a `mutate()`, which hal runs and compares with the values that Excel saved. The
#' script reads the inputs with readxl and computes the columns that matched. hal
#' checks them on the data that the script's own reading code gives, so it needs
#' the readxl and dplyr packages.
#'
#' The table may have notes above, beside or below it, empty rows and a row of
#' totals, which are all left out. Formulas may use each other, fixed
#' cells and ranges on any sheet, and defined names. A column whose rows have
#' different formulas is reported and not translated. An error cell is `NA`, and
#' matches any value that is not finite.
#'
#' The model gets names, types and formulas, and with `share_data = "all"` the values
#' of up to three rows that did not match. The sheets that are read may have up to 5
#' million cells, in a workbook of up to 1 GiB unpacked.
#'
#' @param path The `.xlsx` file.
#' @param sheet A sheet's name, or its place from 1.
#' @param model A model id, or an [ellmer chat][hal_ellmer]. `NULL` means `default_model`.
#' @param tolerance How much a number may differ from Excel's. It is an absolute difference for
#'   values up to 1, and a relative one for larger values. `NULL` means the option
#'   `hal.xl_tolerance`, else `1e-9`. Dates are compared by day.
#' @param retries More attempts for each column. `NULL` means the option
#'   `hal.xl_retries`, else `do_retries`.
#' @returns The script, as one string of class `hal_excel_code`. In RStudio or
#'   Positron it [replaces the call][hal_do] instead, if that is a whole statement.
#'   With no formula in the table, a message and `NULL`.
#'
#'   Its attribute `"hal_excel"` has a row for each formula column: `name`, `formula`,
#'   `status`, `coverage`, `code` and `note`. A status is `"verified"`,
#'   `"unverified"`, `"unverifiable"` (no saved values), `"blocked"` (the code was
#'   refused) or `"error"`.
#' @export
#' @examples
#' \dontrun{
#' script <- hal_excel("budget.xlsx")
#' attr(script, "hal_excel")
#' writeLines(script, "budget.R")
#' }
hal_excel <- function(path, sheet = 1, model = NULL, tolerance = NULL, retries = NULL) {
  call <- environment()
  check_text(path)
  checker(\(x) is_text(x) || is_number(x, 1, whole = TRUE), "a sheet's name or number")(sheet)
  check_model(model, null = TRUE)
  settings <- settings_read()
  tolerance <- tolerance %||% getOption("hal.xl_tolerance", 1e-9)
  checker(is_number, "a number, 0 or more")(tolerance)
  retries <- setting_check("do_retries", retries %||% getOption("hal.xl_retries"), "retries") %||%
    settings$do_retries
  for (package in c("dplyr", "readxl")) {
    if (!requireNamespace(package, quietly = TRUE)) {
      hal_stop(
        c(
          sprintf("hal_excel() needs the %s package.", package),
          i = sprintf('Install it with `install.packages("%s")`.', package)
        ),
        "package"
      )
    }
  }

  table <- excel_table(excel_read(path.expand(path), sheet, call))
  if (!length(table$formulas)) {
    hal_inform(
      "The table in \"",
      table$sheet,
      "\" has no formulas, so there is nothing to translate."
    )
    return(invisible())
  }
  read <- reading_run(path, table, call)
  verb <- verb_new(model, prompt_file("excel"), call)
  on.exit(verb_close(verb))
  report <- excel_translate(table, read, verb, tolerance, retries)
  script <- structure(
    excel_script(path, table, report),
    hal_excel = report,
    class = "hal_excel_code"
  )
  replaced <- settings$edit_in_place &&
    editor_replace(sys.call(), \(site) if (site$statement) c(unclass(script)))
  if (replaced) invisible(script) else script
}

#' @export
print.hal_excel_code <- function(x, ...) {
  print_lines(x, c(unclass(x)))
}

# Adds to Rust's table the `formulas`, the values that Excel `saved` for them, and the lookups' R names.
excel_table <- function(table) {
  table$present <- lengths(table$columns) > 0
  columns <- table$columns[table$present]
  letters <- vapply(columns, `[[`, "", "letter")
  names <- vapply(columns, `[[`, "", "name")
  # dplyr or R gives these names a special meaning, so such columns are renamed.
  unusable <- !nzchar(names) | grepl("^\\.(data|env|by|keep|before|after|\\.[.0-9]*)$", names)
  names <- make.unique(ifelse(unusable, paste0("column_", letters), substr(names, 1, 200)), "_")
  table$letters <- set_names(letters, names)
  table$types <- set_names(vapply(columns, `[[`, "", "type"), names)
  table$formulas <- Filter(length, set_names(lapply(columns, `[[`, "formula"), names))
  table$saved <- lapply(Filter(length, lapply(table$formulas, `[[`, "saved")), excel_values)
  table$columns <- NULL
  lookups <- make.unique(
    c(
      names,
      paste0(
        "cells_",
        gsub("[^A-Za-z0-9]+", "_", gsub("[$']", "", names_of(table$lookups))),
        recycle0 = TRUE
      )
    ),
    "_"
  )
  table$lookup_names <- set_names(lookups[-seq_along(names)], names_of(table$lookups))
  table
}

excel_values <- function(column) {
  values <- as.vector(
    column$values,
    switch(column$type, text = "character", logical = "logical", "double")
  )
  if (column$type == "date") .POSIXct(values, "UTC") else values
}
