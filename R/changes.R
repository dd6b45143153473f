#' See what the agent did
#'
#' `hal_changes()` lists what the last turn changed, and prints the diffs of
#' files. After a restart of R it lists the project's last checkpoint.
#'
#' `hal_script()` gives the R code that ran without error in this R session and
#' was not undone. After a restart it gives that of the project's [last conversation][hal_conversations],
#' until a turn is taken; [hal_resume()] carries it on. Edits to files, shell commands and calls to your own tools are
#' not R code, and are not in it.
#'
#' `hal_audit()` lists each request to a model and each decision of the gate, with
#' secrets taken out. It holds the newest 8 MiB; set `audit_file` in
#' [hal_configure()] to keep it all.
#'
#' @param file A file to write the script to. It must not exist yet, unless
#'   `hal_script()` wrote it.
#' @returns `hal_changes()`: a data frame of `kind` (`"object"`, `"file"`,
#'   `"command"` or `"tool"`), `name`, `action` and `undoable`.
#'
#'   `hal_script()`: the script as one string, invisibly if `file` is given.
#'
#'   `hal_audit()`: a data frame of `time`, `event` (`"request"` or
#'   `"decision"`), `model`, `destination`, `bytes`, `tool`, `decision` and
#'   `content`. For a request, `content` is the text that was new to that model,
#'   and `bytes` is the size of the whole request.
#' @seealso [hal_undo()]
#' @export
#' @examples
#' hal_changes()
#' hal_script()
#' hal_audit()
hal_changes <- function() {
  checkpoint <- journal_latest() %||%
    journal_next(undo = TRUE, force = FALSE, environment()) %||%
    checkpoint_new()
  dir <- checkpoint$files$dir
  structure(
    checkpoint$changes[c("kind", "name", "action", "undoable")],
    diffs = if (!is.null(dir) && dir.exists(dir)) checkpoint_files_diffs(dir),
    class = c("hal_changes", "data.frame")
  )
}

# Such as "created fit; changed a.R, b.R".
changes_phrase <- function(changes) {
  names <- changes$name
  long <- changes$kind == "command" & (nchar(names) > 40 | grepl("\n", names, fixed = TRUE))
  names[long] <- paste0(substr(sub("\n.*", "", names[long]), 1, 37), "...")
  names[changes$kind == "command"] <- paste0("`", names[changes$kind == "command"], "`")
  groups <- split(
    names,
    factor(changes$action, c("created", "changed", "removed", "ran")),
    drop = TRUE
  )
  paste(names(groups), vapply(groups, listed, "", 5), collapse = "; ")
}

# What is said at the end of a turn, or `NULL` if it changed nothing.
changes_line <- function(changes) {
  sentence <- function(rows, ending) {
    if (any(rows)) {
      text <- changes_phrase(lapply(changes, `[`, rows))
      paste0(toupper(substr(text, 1, 1)), substring(text, 2), ending)
    }
  }
  sentences <- c(
    sentence(changes$undoable, ". hal_undo() reverts this."),
    sentence(changes$open, ", which undo leaves alone while open."),
    sentence(!changes$undoable & !changes$open, ", which can't be undone.")
  )
  if (length(sentences)) paste(sentences, collapse = " ")
}

#' @export
print.hal_changes <- function(x, ...) {
  if (!nrow(x)) {
    cat("The last turn changed nothing.\n")
    return(invisible(x))
  }
  print.data.frame(x, right = FALSE, row.names = FALSE)
  screen <- screen_new(settings_read(), "all")
  diffs <- attr(x, "diffs")
  for (name in intersect(x$name[x$kind == "file"], names(diffs))) {
    screen_block(
      screen,
      list(tool = name, preview = list(title = "", body = diffs[[name]], diff = TRUE)),
      200
    )
  }
  invisible(x)
}

script_header <- "# Written by hal_script()"

#' @rdname hal_changes
#' @export
hal_script <- function(file = NULL) {
  check_text(file, null = TRUE)
  code <- unlist(lapply(script_kept() %||% the$journal$script, \(turn) {
    if (!isTRUE(turn$undone)) turn$code
  }))
  script <- structure(
    paste(c(script_header, trimws(code)), collapse = "\n\n"),
    class = "hal_script"
  )
  if (is.null(file)) {
    return(script)
  }
  fail <- function(problem) {
    hal_stop(
      c(sprintf("Can't write %s: %s", file, problem), i = "Choose another `file`."),
      "file",
      call = call
    )
  }
  call <- environment()
  if (
    dir.exists(file) ||
      (isTRUE(file.size(file) > 0) && !identical(readLines(file, 1, warn = FALSE), script_header))
  ) {
    fail("it exists, and hal_script() did not write it.")
  }
  problem <- rlang::catch_cnd(
    writeLines(as_utf8(script), file, useBytes = TRUE),
    c("warning", "error")
  )
  if (!is.null(problem)) {
    fail(conditionMessage(problem))
  }
  invisible(script)
}

#' @export
print.hal_script <- function(x, ...) {
  print_lines(x, unclass(x))
}

#' @rdname hal_changes
#' @export
hal_audit <- function() {
  columns <- list(
    time = NA_real_,
    event = "",
    model = "",
    destination = NA_character_,
    bytes = NA_real_,
    tool = NA_character_,
    decision = NA_character_,
    content = ""
  )
  entries <- records_table(audit_entries(), columns)
  entries$time <- .POSIXct(entries$time)
  entries
}

# Names the files that changed while the turn's code ran, with no sign that it was the cause.
others_line <- function(checkpoint) {
  names <- checkpoint_file_names(checkpoint, "unknown")
  if (length(names)) {
    sprintf("Also changed meanwhile: %s. Only hal_undo(force = TRUE) reverts that.", listed(names))
  }
}
