# The record beside a document. Text is kept as an array of lines, so that it reads
# and diffs well.

record_format <- "hal document record"
record_version <- 1

record_path <- function(knit) {
  input <- if (!isTRUE(knitr::opts_knit$get("child"))) knit$input
  input <- input %||% if (!is.null(knitr::current_input())) knitr::current_input(dir = TRUE)
  if (!is.null(input)) paste0(tools::file_path_sans_ext(input), ".hal.json")
}

# A file is read once in a knit. With no `path`, nothing is kept.
record_open <- function(knit, path) {
  path <- if (!is.null(path)) absolute_path(path)
  key <- path %||% "none"
  knit$records[[key]] %||%
    {
      record <- new.env(parent = emptyenv())
      record$path <- path
      record$turns <- if (!is.null(path) && file.exists(path)) record_read(path) else list()
      # The places of the turns that this knit's chunks have taken, in their order.
      record$claimed <- integer()
      knit$records <- c(knit$records, set_names(list(record), key))
      record
    }
}

# A chunk's turn is found by its prompt, so chunks can be added, moved and renamed.
record_claim <- function(record, prompt) {
  same <- which(vapply(record$turns, \(turn) turn$prompt == prompt, NA))
  place <- c(setdiff(same, record$claimed), length(record$turns) + 1L)[[1]]
  if (place > length(record$turns)) {
    record$turns[[place]] <- list(prompt = prompt)
  }
  record$claimed <- c(record$claimed, place)
  place
}

# Each turn is written as it comes, so a later chunk's failure loses none.
record_put <- function(record, place, turn) {
  record$turns[[place]] <- turn
  record$changed <- TRUE
  record_write(record, union(record$claimed, seq_along(record$turns)))
}

# Only a whole knit shows which prompts are gone. One that asked nothing writes nothing.
records_prune <- function(knit, finished) {
  for (record in knit$records) {
    if (finished && isTRUE(record$changed)) {
      record_write(record, record$claimed)
    }
  }
}

record_write <- function(record, places) {
  if (!is.null(record$path)) {
    turns <- Filter(\(turn) !is.null(turn$steps), record$turns[places])
    json <- list(
      format = record_format,
      version = record_version,
      chunks = lapply(turns, turn_to_json)
    )
    file_replace(record$path, paste0(json_text(json, pretty = TRUE), "\n"), NULL)
  }
}

turn_to_json <- function(turn) {
  as_lines <- function(text) as.list(strsplit(paste0(text, "\n"), "\n", fixed = TRUE)[[1]])
  steps <- lapply(turn$steps, function(step) {
    if (!is.null(step$text)) {
      return(list(reply = as_lines(step$text)))
    }
    call <- if (step$tool == "eval_r") {
      list(code = as_lines(step$input$code))
    } else {
      list(tool = step$tool, title = step$title, input = step$input)
    }
    marks <- Filter(isTRUE, step[c("failed", "redacted")])
    Filter(length, c(call, list(output = step$output, plots = as.list(step$plots)), marks))
  })
  c(
    list(prompt = as_lines(turn$prompt), model = turn$model, seed = turn$seed),
    Filter(length, list(objects = turn$objects, after = as.list(turn$after))),
    list(steps = steps)
  )
}

record_read <- function(path) {
  fail <- function(problem, hint = "Restore it, or delete it to have the model asked again.") {
    hal_stop(
      c(sprintf("Can't use the record %s: %s.", path, problem), i = hint),
      "file",
      call = NULL
    )
  }
  lines <- tryCatch(
    readLines(path, warn = FALSE, encoding = "UTF-8"),
    condition = \(problem) fail("it can't be read")
  )
  text <- paste(lines, collapse = "\n")
  json <- if (validUTF8(text)) json_parse(sub("^\ufeff", "", text), arrays = "list")
  if (is.null(json)) {
    fail("it is not whole JSON in UTF-8, as after a merge conflict")
  }
  if (
    !is.list(json) || !identical(json[["format"]], record_format) || !is_number(json[["version"]])
  ) {
    fail("hal did not write it", "Move it away, or name another with the chunk option `record`.")
  }
  if (json$version > record_version) {
    fail("a newer hal wrote it", "Update hal.")
  }
  tryCatch(lapply(json[["chunks"]], turn_from_json), error = \(error) {
    fail("a part of it is damaged")
  })
}

turn_from_json <- function(json) {
  strings <- function(x) if (length(x)) vapply(x, identity, "", USE.NAMES = FALSE)
  as_text <- function(lines) paste(strings(lines), collapse = "\n")
  steps <- lapply(json[["steps"]], function(step) {
    if (!is.null(step[["reply"]])) {
      return(list(text = as_text(step$reply)))
    }
    is_code <- !is.null(step[["code"]])
    stopifnot(
      if (is_code) is_text(step[["output"]]) else is_text(step[["tool"]]) && step$tool != "eval_r"
    )
    list(
      tool = if (is_code) "eval_r" else step$tool,
      title = strings(step[["title"]]),
      input = if (is_code) {
        list(code = as_text(step$code))
      } else {
        step[["input"]] %||% set_names(list())
      },
      output = strings(step[["output"]]),
      plots = strings(step[["plots"]]),
      failed = isTRUE(step[["failed"]]),
      redacted = isTRUE(step[["redacted"]])
    )
  })
  stopifnot(
    is_number(json[["seed"]], whole = TRUE),
    length(json[["prompt"]]) > 0,
    is.list(json[["steps"]])
  )
  list(
    prompt = as_text(json$prompt),
    model = strings(json[["model"]]),
    seed = as.integer(json$seed),
    objects = lapply(json[["objects"]], strings),
    after = as.character(strings(json[["after"]])),
    steps = steps
  )
}
