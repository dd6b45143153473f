# The values of a run: paths and templates.

size_options <- list(max_fetch_bytes = 32 * 2^20, max_input_bytes = 2^20, max_rows = 1e5)

size_limit <- function(name) {
  option <- paste0("hal.", name)
  value <- getOption(option, size_options[[name]])
  check_limit <- checker(\(x) is_number(x, 1), "a number, 1 or more")
  as_bad_input(check_limit(value, arg = sprintf("options(%s)", option)))
  floor(min(value, 2^53))
}

# Stops if `size` is over the limit with this `name`.
check_size <- function(size, what, name) {
  limit <- size_limit(name)
  if (size > limit) {
    advice <- sprintf("Use less, or raise `options(hal.%s)`.", name)
    stop_limit("%s is over the limit of %.0f. %s", what, limit, advice)
  }
}

# What an expression of the file stands for now. `insert` makes the text of a template's values.
flow_value <- function(expression, run, insert = value_text) {
  switch(
    expression$kind,
    literal = expression$value,
    list = lapply(expression$items, flow_value, run, insert),
    path = path_value(expression, run),
    template = paste(
      vapply(
        expression$items,
        \(item) if (item$kind == "path") insert(path_value(item, run)) else item$value,
        ""
      ),
      collapse = ""
    )
  )
}

path_value <- function(path, run) {
  value <- run[[path$root]]
  for (field in path$fields) {
    if (is_string(value) && !has_name(value, field)) {
      parsed <- with_code("PATH", json_read(value))
      if (is.null(parsed)) {
        stop_pipeline(
          "PATH",
          sprintf("`%s` looks for `%s` in a string that is not JSON.", path$text, field)
        )
      }
      value <- parsed[[1]]
    }
    if (!field %in% names(value)) {
      stop_pipeline(
        "PATH",
        sprintf("`%s` looks for `%s` in %s, which has ", path$text, field, describe_value(value)),
        if (length(names(value))) paste("only", listed(names(value))) else "no fields",
        ".",
        did_you_mean(field, names(value))
      )
    }
    value <- value[[field]]
  }
  value
}

# A list that is sent as JSON. A part that JSON can't hold is an error here, not a printout.
body_json <- function(x) {
  tryCatch(json_text(plain_whole(x)), hal_not_json = function(condition) {
    stop_pipeline(
      "TOOL_ERROR",
      "Only lists, data frames and plain vectors, with distinct names, can be sent as JSON."
    )
  })
}
