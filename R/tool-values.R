# A tool's arguments from JSON, and its result to JSON.

# Far more than fits in what a model is sent.
max_result_items <- 4000

# A call's arguments, from their JSON text, as an R function takes them.
tool_arguments <- function(tool, json) {
  json_parse(json, tool$parameters)
}

# `text` or a `value` for JSON, and the result's `shape`.
tool_result <- function(result) {
  force(result)
  shape <- paste("Value:", describe_object(result))
  # The tool has done its work, so a result that can't be shown is not a failure of the call.
  c(or_else(result_content(result), list(text = shape)), list(shape = shape))
}

result_content <- function(result) {
  scalar <- is.atomic(result) && stored_length(result) == 1
  if (is_string(result) && !is.object(result)) {
    return(list(text = as_valid_text(result)))
  }
  tryCatch(
    {
      value <- as_plain(result)
      absent <- is.null(value) || (scalar && is.na(value[[1]]) && !is.nan(value[[1]]))
      if (absent) list(text = "null") else list(value = value)
    },
    hal_not_json = \(condition) list(text = printed_form(result))
  )
}

# Some classes, such as sf's shapes, print themselves as a message.
printed_form <- function(x) {
  old <- options(digits = 15, max.print = max_result_items)
  on.exit(options(old))
  lines <- utils::capture.output(withCallingHandlers(print(x), message = function(condition) {
    cat(conditionMessage(condition))
    tryInvokeRestart("muffleMessage")
  }))
  paste(as_valid_text(lines), collapse = "\n")
}

# Bare vectors and lists, which is all that Rust converts, in at most so many `levels`. Of over
# `most` items, the two ends.
as_plain <- function(x, levels = 50, most = max_result_items) {
  if (is.list(x) && levels < 1) {
    not_json("hal_too_deep")
  }
  if (has_class(x, "POSIXlt")) {
    x <- as.POSIXct(x)
  }
  names <- attr(x, "names", exact = TRUE)
  if (!fits_json(x) || anyDuplicated(names) || anyNA(names)) {
    not_json()
  }
  if ((if (is_table(x)) stored_rows(x) else stored_length(x)) > most) {
    return(plain_ends(x, levels))
  }
  if (is_table(x)) {
    return(plain_rows(x, levels, most))
  }
  values <- if (is.list(x)) {
    lapply(stored_values(x), as_plain, levels - 1, most)
  } else {
    plain_vector(x)
  }
  if (!is.null(names)) {
    set_names(as.list(values), as_valid_text(names))
  } else if (!is.list(x) && has_class(x, "AsIs")) {
    I(values)
  } else {
    values
  }
}

# Matrices, and objects such as a fitted model, are better read as they print.
fits_json <- function(x) {
  if (!is.null(attr(x, "dim", exact = TRUE))) {
    return(FALSE)
  }
  is.null(x) || is.atomic(x) || (is.list(x) && has_class(x, c("data.frame", "AsIs", "list")))
}

# The classes named here are converted by their own methods, since what they store is a code.
plain_vector <- function(x) {
  if (is.null(x)) {
    NULL
  } else if (has_class(x, "POSIXt")) {
    plain_times(as.POSIXct(x))
  } else if (has_class(x, c("factor", "Date", "integer64", "hms"))) {
    as_valid_text(as.character(x))
  } else if (has_class(x, "difftime")) {
    ifelse(is.na(x), NA, paste(as.numeric(x), units(x)))
  } else if (is.character(x)) {
    as_valid_text(as.vector(unclass(x)))
  } else if (typeof(x) %in% c("logical", "integer", "double")) {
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
  if (!stored_rows(x)) {
    return(list())
  }
  columns <- lapply(stored_values(x), \(column) {
    named <- !is_table(column) && !is.null(attr(column, "names", exact = TRUE))
    as.list(as_plain(if (named) unname(column) else column, levels - 1, most))
  })
  names(columns) <- as_valid_text(stored_names(x))
  rows <- attr(x, "row.names")
  if (is.character(rows)) {
    columns <- c(list(`_row` = as.list(as_valid_text(rows))), columns)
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
