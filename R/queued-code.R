# Lines of code that were waiting in the console when hal asked a question. They are taken out of
# the way, and run once the command that asked has ended.

queued_add <- function(lines) {
  the$cache$queued <- c(the$cache$queued, lines)
  if (length(lines) && !"hal" %in% getTaskCallbackNames()) {
    asker <- sys.call(1)
    addTaskCallback(name = "hal", function(command, ...) {
      queued_run(is_next = grepl(deparse1(asker[[1]]), deparse1(command), fixed = TRUE))
      FALSE
    })
  }
}

# The next line that is waiting, or else what `read()` gives.
queued_or <- function(prompt, read) {
  line <- utils::head(the$cache$queued, 1)
  if (!length(line)) {
    return(read())
  }
  the$cache$queued <- the$cache$queued[-1]
  writeLines(paste0(prompt, line))
  line
}

# R calls back only after a command that ends well. Code that is no longer next must not run late.
queued_run <- function(is_next) {
  on.exit(the$cache$queued <- NULL)
  if (!is_next && length(the$cache$queued)) {
    return(hal_inform("These lines were waiting, and did not run:\n", join_lines(the$cache$queued)))
  }
  while (length(the$cache$queued)) {
    line <- queued_or(getOption("prompt"))
    if (!console_try(code_run(line, globalenv()))) {
      return(invisible())
    }
  }
}

# Runs a line as R's console would, reading on until it is whole.
code_run <- function(lines, env) {
  repeat {
    exprs <- tryCatch(parse(text = lines, keep.source = FALSE), error = identity)
    # Neither of these depends on the user's language.
    is_cut_short <- sprintf("^<text>:%d:0:|INCOMPLETE_STRING", length(lines) + 1)
    if (is.expression(exprs) || !grepl(is_cut_short, conditionMessage(exprs))) {
      break
    }
    more <- queued_or(getOption("continue"), \() read_line(getOption("continue")))
    lines <- c(lines, if (length(more)) more else stop(exprs))
  }
  for (expr in if (is.expression(exprs)) exprs else stop(exprs)) {
    result <- withVisible(eval(expr, env))
    if (result$visible) {
      print(result$value)
    }
    list_release(result)
  }
}
