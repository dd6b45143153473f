# What a model should know once it has changed a file of R code.

# `old` and `new` are the file's text before and after, and the model's code runs in `env`.
edit_remarks <- function(path, old, new, env) {
  before <- code_parsed(path, old)
  after <- code_parsed(path, new)
  if (is.character(after)) {
    verb <- if (is.character(before)) "still has" else "now has"
    return(sprintf("[The file %s a syntax error, at %s.]", verb, after))
  }
  defined <- function_definitions(after)
  earlier <- function_definitions(before)
  names <- union(names(earlier), names(defined))
  edited <- Filter(\(name) !identical(earlier[[name]], defined[[name]]), names)
  # A package that is loaded from its source is on the search path.
  attached <- Filter(\(env) isTRUE(attr(env, "path") == getwd()), lapply(search(), as.environment))
  is_stale <- function(name) {
    held <- peek(name, c(user_frames(env), attached))
    rlang::is_closure(held) && !identical(function_text(formals(held), body(held)), defined[[name]])
  }
  stale <- Filter(is_stale, edited)
  if (length(stale)) {
    sprintf(
      "[The session still has the old %s, until the file is run or loaded again.]",
      listed(paste0(as_valid_text(stale), "()"))
    )
  }
}

# The expressions of a script or of a document's chunks, or else the place and kind of the fault.
code_parsed <- function(path, text) {
  lines <- strsplit(sub("^\ufeff", "", text), "\r\n?|\n")[[1]]
  code <- join_lines(code_lines(list(path = path, contents = lines)))
  tryCatch(suppressWarnings(parse_code(code)), error = function(error) {
    # The lines after the first quote the file, and may cut a secret from its label.
    first <- sub("(?s)\n.*", "", as_valid_text(conditionMessage(error)), perl = TRUE)
    first <- sub(
      "^(.*) \\(<(?:text|input)>:([0-9]+):([0-9]+)\\)$",
      "<text>:\\2:\\3: \\1",
      first,
      perl = TRUE
    )
    sub("^<text>:([0-9]+):([0-9]+): ", "line \\1, column \\2: ", first)
  })
}

# The text of each function that is assigned at the top level, by its name.
function_definitions <- function(exprs) {
  definitions <- list()
  for (expr in if (is.expression(exprs)) exprs) {
    if (is_call(expr, c("<-", "="), 2) && is.symbol(expr[[2]]) && is_call(expr[[3]], "function")) {
      definitions[[as.character(expr[[2]])]] <- function_text(expr[[3]][[2]], expr[[3]][[3]])
    }
  }
  definitions
}

function_text <- function(arguments, body) {
  deparse(call("function", arguments, body))
}
