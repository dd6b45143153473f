# Writes the script. All that comes from the sheet is deparsed, or in a comment.

excel_script <- function(path, table, report) {
  verified <- report$status == "verified"
  read <- columns_read(table, report$name[verified])
  others <- report[!verified, ]
  lines <- c(
    "library(dplyr)",
    "",
    reading_lines(path, table, read),
    "",
    paste("result <-", pipeline_code(report$code[verified])),
    if (nrow(others)) "",
    comment_lines(sprintf(
      "%s is %s%s: %s\n%s%s",
      others$name,
      others$status,
      ifelse(others$name %in% read, ", so its saved values are read", ""),
      others$formula,
      others$note,
      ifelse(nzchar(others$code), paste0("\n", others$code), "")
    ))
  )
  paste(lines, collapse = "\n")
}

# The inputs, and the formula columns that keep Excel's values because they were not verified.
columns_read <- function(table, verified) {
  unsaved <- setdiff(names(table$formulas), names(table$saved))
  setdiff(names(table$types), c(verified, unsaved))
}

pipeline_code <- function(steps) {
  paste(c("data", gsub("\n", "\n  ", steps, fixed = TRUE)), collapse = " |>\n  ")
}

# The part of the script that makes the lookups, and `data` with the columns named in `read`.
reading_lines <- function(path, table, read) {
  types <- rep("skip", length(table$present))
  types[which(table$present)[match(read, names(table$types))]] <- table$types[read]
  all_types <- c(types, unlist(lapply(table$lookups, `[[`, "types")))
  c(
    paste("path <-", as_source(path)),
    if (table$date1904 && "date" %in% all_types) from_1904_lines,
    comment_lines(rows_left_out(table)),
    if (length(read)) {
      range_lines("data", table, read, types, table$date1904)
    } else {
      sprintf("data <- tibble(.rows = %d)", length(table$rows) + length(table$empty_rows))
    },
    if (length(table$empty_rows)) {
      sprintf(
        "data <- data[-%s, ] # Empty rows",
        as_source(call("c", as.integer(table$empty_rows)))
      )
    },
    unlist(Map(lookup_lines, table$lookups, table$lookup_names, table$date1904))
  )
}

# What the reading code gives, as a list: `data` with every column that has values, and the
# lookups. This is hal's own code, so it does not pass the gate.
reading_run <- function(path, table, call) {
  env <- new.env(parent = script_packages())
  code <- reading_lines(path, table, columns_read(table, character()))
  tryCatch(
    # readxl warns of each cell that it converts to its column's type.
    suppressWarnings(eval(parse(text = code, keep.source = FALSE), env)),
    error = function(error) {
      hal_stop("readxl can't read the workbook.", "workbook", parent = error, call = call)
    }
  )
  as.list(env)
}

# What the script has in scope: dplyr and R's default packages.
script_packages <- function() {
  scratch_env(
    mget(getNamespaceExports("dplyr"), asNamespace("dplyr"), inherits = TRUE),
    if ("package:stats" %in% search()) as.environment("package:stats") else baseenv()
  )
}

rows_left_out <- function(table) {
  notes <- unlist(table$note_rows)
  c(
    if (!is.null(table$totals_row)) sprintf("Row %d, the totals, is left out.", table$totals_row),
    if (length(notes) == 1) sprintf("Row %d, below the table, is left out.", notes),
    if (length(notes) > 1) {
      sprintf("Rows %d to %d, below the table, are left out.", min(notes), max(notes))
    }
  )
}

from_1904_lines <- c(
  "# This workbook counts days from 1904, which readxl does not always notice.",
  "from_1904 <- function(days) {",
  '  as.POSIXct(round(as.numeric(days) * 86400, 3), tz = "UTC", origin = "1904-01-01")',
  "}"
)

# Reads the `range` of `place`, on its `sheet`, into `variable`.
range_lines <- function(variable, place, names, types, date1904) {
  # Read as text, a date is its number of days.
  as_days <- date1904 & types == "date"
  dates <- sprintf("%s[%s]", variable, as_source(names[as_days[types != "skip"]]))
  c(
    paste(
      variable,
      "<-",
      read_call(place$sheet, place$range, names, replace(types, as_days, "text"))
    ),
    if (any(as_days)) sprintf("%s <- lapply(%1$s, from_1904)", dates)
  )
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

# One cell is its value, and a range a data frame.
lookup_lines <- function(lookup, name, date1904) {
  types <- unlist(lookup$types)
  c(
    range_lines(name, lookup, paste0("V", seq_along(types)), types, date1904),
    if (lookup$one_cell) sprintf("%s <- %1$s[[1]]", name)
  )
}

comment_lines <- function(text) {
  lines <- unlist(strsplit(as.character(text), "[\r\n\f\v]+"))
  paste("#", vapply(lines, text_visible, "", USE.NAMES = FALSE), recycle0 = TRUE)
}
