# A tool's arguments from JSON, and its result to JSON.

# Far more than fits in what a model is sent.
max_result_items <- 4000

tool_arguments <- function(tool, input) {
  as_declared(as.list(input), tool$parameters)
}

# Rust gives every number as a double, and every empty array as `character()`.
as_declared <- function(value, schema) {
  if (!is.list(schema)) {
    return(value)
  }
  if (is.list(value)) {
    parts <- if (is.null(names(value))) {
      list(schema[["items"]])
    } else {
      lapply(names(value), \(name) schema[["properties"]][[name]])
    }
    value[] <- Map(as_declared, value, if (length(value)) parts else list())
    return(value)
  }
  type <- if (identical(schema[["type"]], "array")) {
    schema[["items"]][["type"]]
  } else {
    schema[["type"]]
  }
  blank <- is.character(value) && all(is.na(value))
  if (
    identical(type, "integer") &&
      (blank || (is.double(value) && all(abs(value) <= .Machine$integer.max, na.rm = TRUE)))
  ) {
    as.integer(value)
  } else if (blank && is_string(type, c("number", "boolean"))) {
    as.vector(value, if (type == "number") "double" else "logical")
  } else {
    value
  }
}

# `text` or a `value` for JSON, and the result's `shape`.
tool_result <- function(result) {
  force(result)
  sent <- if (is_string(result) && !is.object(result)) {
    list(text = result)
  } else if (
    is.null(result) ||
      (is.atomic(result) && length(result) == 1 && is.na(result) && !is.nan(result))
  ) {
    list(text = "null")
  } else {
    tryCatch(list(value = as_plain(result)), hal_not_json = \(condition) {
      list(text = printed_form(result))
    })
  }
  c(sent, list(shape = paste("Value:", describe_object(result))))
}

printed_form <- function(x) {
  old <- options(digits = 15, max.print = max_result_items)
  on.exit(options(old))
  paste(utils::capture.output(print(x)), collapse = "\n")
}

# Bare vectors and lists, which is all that Rust converts, in at most so many `levels`. Of over
# `most` items, the two ends.
as_plain <- function(x, levels = 50, most = max_result_items) {
  if (is.list(x) && levels < 1) {
    not_json("hal_too_deep")
  }
  if ((!is.null(dim(x)) && !is.data.frame(x)) || anyDuplicated(names(x)) || anyNA(names(x))) {
    not_json()
  }
  if (NROW(x) > most && !is.environment(x)) {
    return(plain_ends(x, levels))
  }
  if (is.data.frame(x)) {
    return(plain_rows(x, levels, most))
  }
  if (is_bare_list(x) || (is.list(x) && inherits(x, c("AsIs", "list")))) {
    return(lapply(unclass(x), as_plain, levels - 1, most))
  }
  values <- plain_vector(x)
  if (!is.null(names(x))) {
    set_names(as.list(values), names(x))
  } else if (inherits(x, "AsIs")) {
    I(values)
  } else {
    values
  }
}

plain_vector <- function(x) {
  if (is.null(x)) {
    NULL
  } else if (inherits(x, "POSIXt")) {
    plain_times(as.POSIXct(x))
  } else if (inherits(x, c("factor", "Date", "integer64", "hms"))) {
    as.character(x)
  } else if (inherits(x, "difftime")) {
    ifelse(is.na(x), NA, paste(as.numeric(x), units(x)))
  } else if (typeof(x) %in% c("logical", "integer", "double", "character")) {
    as.vector(unclass(x))
  } else {
    not_json()
  }
}

plain_times <- function(x) {
  micros <- round(as.numeric(x) * 1e6)
  seconds <- .POSIXct(micros %/% 1e6, attr(x, "tzone"))
  fraction <- sub("\\.?0*$", "", sprintf(".%06.0f", micros %% 1e6))
  zone <- sub("^\\+00:00$", "Z", sub("(..)$", ":\\1", format(seconds, "%z")))
  ifelse(is.na(x), NA, paste0(format(seconds, "%Y-%m-%dT%H:%M:%S"), fraction, zone))
}

plain_rows <- function(x, levels, most) {
  if (!nrow(x)) {
    return(list())
  }
  columns <- lapply(x, \(column) {
    as.list(as_plain(if (is.data.frame(column)) column else unname(column), levels - 1, most))
  })
  if (is.character(attr(x, "row.names"))) {
    columns <- c(list(`_row` = as.list(rownames(x))), columns)
  }
  .mapply(list, columns, NULL)
}

# The two ends of something long, after a note of its length.
plain_ends <- function(x, levels) {
  each <- max_result_items / 2
  gap <- sprintf("[The two ends of %.0f items follow.]", NROW(x))
  ends <- list(utils::head(x, each), utils::tail(x, each))
  ends <- lapply(ends, \(end) as.list(as_plain(end, levels)))
  c(if (is.null(names(ends[[1]]))) list(gap) else list(`...` = gap), ends[[1]], ends[[2]])
}

not_json <- function(class = NULL) {
  stop(structure(list(message = "not JSON"), class = c(class, "hal_not_json", "condition")))
}
