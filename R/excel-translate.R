# Has each formula rewritten, and checks it against the saved values.

# The report, in the order in which the columns can be computed. `read` is what the
# script's reading code gave.
excel_translate <- function(table, read, verb, tolerance, retries) {
  env <- scratch_env(read[names(read) != "data"], script_packages())
  data <- read$data[setdiff(names(read$data), names(table$formulas))]
  rows <- list()
  stopped <- NULL
  for (name in formula_order(table)) {
    formula <- table$formulas[[name]]
    row <- if (!is.null(formula$odd_rows)) {
      note <- sprintf(
        "%d of its rows have another formula or none, the first being row %d.",
        formula$odd_rows[[2]],
        formula$odd_rows[[1]]
      )
      list(status = "unverified", note = note)
    } else {
      # After one failed request the others would fail too.
      stopped %||%
        tryCatch(
          translate_column(name, table, data, verb, env, tolerance, retries),
          hal_transport_error = \(error) stopped <<- list(status = "error", note = cause_of(error)),
          hal_error_secret_blocked = \(error) list(status = "error", note = cause_of(error))
        )
    }
    if (name %in% names(table$saved)) {
      data[[name]] <- if (row$status == "verified") row$values else read$data[[name]]
    }
    hal_inform(name, ": ", row$status, if (!is.null(row$note)) ". ", row$note)
    coverage <- sprintf("%s/%d", row$matched %||% "-", nrow(data))
    rows[[name]] <- c(
      name,
      paste0("=", formula$text),
      row$status,
      coverage,
      row$code %||% "",
      row$note %||% ""
    )
  }
  fields <- c("name", "formula", "status", "coverage", "code", "note")
  report <- list2DF(set_names(
    lapply(seq_along(fields), \(i) vapply(rows, `[[`, "", i, USE.NAMES = FALSE)),
    fields
  ))
  confirm_pipeline(report, table, read$data, verb, env, tolerance)
}

# Code that matched by itself can differ in the script, where `data` has other columns. So
# the script's pipeline is run whole, and loses a column at a time until the rest all match.
confirm_pipeline <- function(report, table, data, verb, env, tolerance) {
  verified <- which(report$status == "verified")
  inputs <- list(data = data[columns_read(table, report$name[verified])])
  # Whether the first `n` steps run and give Excel's values.
  matches <- function(n) {
    steps <- verified[seq_len(n)]
    ran <- verb_run(verb, pipeline_code(report$code[steps]), scratch_env(inputs, env))
    same <- \(name) all(values_match(ran$value[[name]], table$saved[[name]], tolerance))
    ran$status == "completed" && all(vapply(report$name[steps], same, NA))
  }
  if (!length(verified) || matches(length(verified))) {
    return(report)
  }
  wrong <- verified[[Position(Negate(matches), seq_along(verified), nomatch = length(verified))]]
  note <- "It matched Excel by itself, but not as a step of the script."
  report[wrong, c("status", "coverage", "note")] <- list(
    "unverified",
    paste0("-/", nrow(data)),
    note
  )
  hal_inform(report$name[[wrong]], ": unverified. ", note)
  confirm_pipeline(report, table, data, verb, env, tolerance)
}

# Each column after those that it uses. Those in a circle come last.
formula_order <- function(table) {
  left <- names(table$formulas)
  order <- character()
  repeat {
    waits <- vapply(
      left,
      \(name) any(table$letters[setdiff(left, name)] %in% table$formulas[[name]]$uses),
      NA
    )
    if (all(waits)) {
      return(c(order, left))
    }
    order <- c(order, left[!waits][[1]])
    left <- setdiff(left, order)
  }
}

translate_column <- function(name, table, data, verb, env, tolerance, retries) {
  prompt <- column_prompt(name, table, env)
  for (attempt in 0:retries) {
    reply <- verb_ask(verb, prompt)$text
    code <- mutate_code(reply_code(reply), name)
    if (!name %in% names(table$saved) && !is.null(code)) {
      return(list(
        status = "unverifiable",
        code = code,
        note = "The workbook has no saved values; open and save it in Excel."
      ))
    }
    ran <- if (is.null(code)) {
      problem <- "The reply was not one mutate() of one column."
      list(status = "failed", problem = problem, feedback = problem, final = FALSE)
    } else {
      verb_run(verb, paste("data |>", code), scratch_env(list(data = data), env))
    }
    if (ran$status == "completed") {
      values <- ran$value[[name]]
      wrong <- which(!values_match(values, table$saved[[name]], tolerance))
      row <- list(
        status = "verified",
        code = code,
        matched = nrow(data) - length(wrong),
        values = values
      )
      if (!length(wrong)) {
        return(row)
      }
      row[c("status", "note")] <- list(
        "unverified",
        sprintf(
          "It differs from Excel in %d rows, the first being row %d.",
          length(wrong),
          table$rows[[wrong[[1]]]]
        )
      )
      ran$feedback <- c(
        row$note,
        if (verb$settings$share_data == "all") mismatch_examples(name, table, data, values, wrong)
      )
    } else {
      row <- list(
        status = if (ran$status == "denied") "blocked" else "unverified",
        code = code,
        note = ran$problem
      )
    }
    if (isTRUE(ran$final)) {
      break
    }
    prompt <- join_lines(ran$feedback, "Send it again, corrected.")
  }
  row
}

column_prompt <- function(name, table, env) {
  formula <- table$formulas[[name]]
  used <- names(table$letters)[table$letters %in% formula$uses]
  classes <- c(numeric = "numeric", date = "POSIXct", logical = "logical", text = "character")
  lookups <- table$lookup_names[intersect(formula$lookups, names(table$lookup_names))]
  join_lines(
    sprintf(
      "Column %s, %s, has this in row %d: =%s",
      table$letters[[name]],
      as_code(name),
      formula$row,
      formula$text
    ),
    sprintf("The data are rows %d to %d.", table$rows[[1]], table$rows[[length(table$rows)]]),
    sprintf(
      "Column %s is %s (%s).",
      table$letters[used],
      as_code(used),
      classes[table$types[used]]
    ),
    sprintf(
      "%s is the variable %s: %s.",
      names(lookups),
      lookups,
      vapply(lookups, \(lookup) describe_object(env[[lookup]]), "")
    )
  )
}

# The reply's one expression as a `mutate()` of this column, or `NULL`. The name is
# put in by hal, so the sheet's text never becomes code.
mutate_code <- function(code, name) {
  call <- tryCatch(str2lang(code), error = \(error) NULL)
  if (is_call(call, c("<-", "%>%"), n = 2)) {
    call <- call[[3]]
  }
  arguments <- if (is_call(call, "mutate")) as.list(call)[-1]
  arguments <- arguments[rlang::have_name(arguments)]
  if (length(arguments) == 1) {
    as_source(as.call(c(quote(dplyr::mutate), set_names(arguments, name))))
  }
}

values_match <- function(got, saved, tolerance) {
  if (!is.atomic(got) || length(got) != length(saved)) {
    return(rep_along(saved, FALSE))
  }
  blank <- if (is.numeric(got)) {
    !is.finite(got)
  } else if (is.character(got)) {
    is.na(got) | !nzchar(got)
  } else {
    is.na(got)
  }
  near <- function(got, saved) abs(got - saved) <= tolerance * pmax(1, abs(saved))
  number <- function(x) suppressWarnings(as.numeric(as.character(x)))
  day <- function(x) if (inherits(x, "POSIXct")) as.numeric(x) %/% 86400 else floor(as.numeric(x))
  same <- if (inherits(saved, "POSIXct")) {
    if (inherits(got, c("POSIXct", "Date"))) day(got) == day(saved) else FALSE
  } else if (is.character(saved)) {
    # A column of words and numbers is all text in R.
    as.character(got) == saved |
      (!all(!is.na(number(saved)) | is.na(saved)) & near(number(got), number(saved)))
  } else if (is.numeric(got) || is.logical(got) || inherits(got, "difftime")) {
    near(as.numeric(got), saved)
  } else {
    FALSE
  }
  ifelse(is.na(saved) | blank, is.na(saved) & blank, same %in% TRUE)
}

mismatch_examples <- function(name, table, data, values, wrong) {
  used <- names(table$letters)[table$letters %in% table$formulas[[name]]$uses]
  used <- intersect(used, names(data))
  shown <- function(x, i) if (is.atomic(x)) format(x[i], digits = 15) else describe_value(x)
  vapply(
    utils::head(wrong, 3),
    function(i) {
      inputs <- paste(
        as_code(used),
        "=",
        vapply(data[used], shown, "", i),
        collapse = ", ",
        recycle0 = TRUE
      )
      sprintf(
        "Row %d (%s): Excel has %s, R gave %s.",
        table$rows[[i]],
        inputs,
        shown(table$saved[[name]], i),
        shown(values, i)
      )
    },
    ""
  )
}
