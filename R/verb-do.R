#' Have the model write one step, and run it
#'
#' The model writes R for the request, in a conversation of its own and with no
#' tools. hal prints the code and runs it, under the same gate, denylist and time
#' limit as [hal()]. Code that fails is rolled back and its error goes to the model
#' for another attempt. A success can be taken back with [hal_undo()].
#'
#' Piped, the code runs in a scratch environment that holds `.data` and can see your
#' objects. Alone, it runs in the calling frame, and its assignments stay.
#'
#' A refusal, a time-out, an empty reply and a failed request are not retried, nor
#' is an attempt that did something that can't be rolled back.
#'
#' @section Edit in place:
#' After a success from a saved file in RStudio or Positron, the code replaces the
#' `hal_do()` call in the editor, unless `edit_in_place` is off. Nothing is edited
#' from the console, or if the file has that same call twice.
#'
#' @inheritParams hal_ask
#' @param ... The request: character vectors, joined by spaces.
#' @param .model A model id, or an [ellmer chat][hal_ellmer]. `NULL` means `default_model`.
#' @param .retries How many more attempts to allow. `NULL` means `do_retries`.
#' @param .verify For a data frame in and out, say what changed, and keep that as a
#'   `hal_verification` in the attribute `"hal_verify"`. A result that is unchanged
#'   or has no rows is a `hal_do_warning`. `NULL` means `verify`.
#' @returns The code's last value; invisibly when not piped. A failure is a
#'   `hal_do_error`, or with `do_on_fail = "warn"` a `hal_do_warning`, and then the
#'   result is `.data`, or `NULL` when not piped.
#' @export
#' @examples
#' \dontrun{
#' mtcars |> hal_do("Mean mpg for each number of cylinders")
#' hal_do("Fit mpg on wt in mtcars, as `fit`")
#' }
hal_do <- function(.data, ..., .model = NULL, .retries = NULL, .verify = NULL) {
  call <- environment()
  expr <- substitute(.data)
  request <- verb_request(rlang::maybe_missing(expr), list(...), call)
  check_model(.model, null = TRUE)
  check_flag(.verify, null = TRUE)
  settings <- settings_read()
  retries <- setting_check("do_retries", .retries, ".retries") %||% settings$do_retries
  env <- parent.frame()
  # Each attempt starts from a clean scratch environment.
  workplace <- if (request$piped) {
    force(.data)
    \() scratch_env(list(.data = .data), env)
  } else {
    \() env
  }

  verb <- NULL
  on.exit(verb_close(verb))
  done <- tryCatch(
    {
      verb <- verb_new(.model, prompt_file("do"), call, settings)
      about <- if (request$piped) {
        c("Start from `.data`. The last value is the result.", data_preview(.data, expr, settings))
      } else {
        objects_summary(request$prompt, env, TRUE)$text
      }
      do_attempts(verb, paste(c(request$prompt, about), collapse = "\n\n"), workplace, retries)
    },
    hal_error = \(error) list(problem = cause_of(error), parent = error)
  )
  if (!is.null(done$problem)) {
    do_failed(done, settings$do_on_fail, call)
    return(if (request$piped) .data else invisible())
  }

  if (settings$edit_in_place) {
    editor_replace(sys.call(), \(site) do_replacement(done$code, site, request$piped))
  }
  if (!request$piped) {
    return(invisible(done$value))
  }
  verifies <- .verify %||% settings$verify
  if (verifies) with_verification(.data, done$value) else done$value
}

# What is assigned here is not a change to the session.
scratch_env <- function(values, parent) {
  structure(list2env(values, parent = parent), hal_scratch = TRUE)
}

# The `code` that worked and its `value`, or the last `problem`.
do_attempts <- function(verb, prompt, workplace, retries) {
  for (attempt in 0:retries) {
    reply <- verb_ask(verb, prompt)
    if (!nzchar(trimws(reply$text)) || reply$stop_reason != "end_turn") {
      return(list(problem = "The model's reply was empty or cut short."))
    }
    code <- reply_code(reply$text)
    cat(text_visible(code), if (nzchar(code)) "\n", sep = "")
    ran <- verb_run(verb, code, workplace())
    if (ran$status == "completed") {
      if (!is.null(ran$changed)) {
        hal_inform(ran$changed)
      }
      return(list(code = code, value = ran$value))
    }
    if (ran$final || attempt == retries) {
      return(list(problem = ran$problem))
    }
    hal_inform(ran$problem, "\nTrying again.")
    prompt <- paste0(
      "That failed, and was rolled back.\n",
      ran$feedback,
      "\nSend the whole code again, corrected."
    )
  }
}

do_failed <- function(done, on_fail, call) {
  message <- c("hal_do() got no code that works.", x = text_visible(done$problem))
  if (on_fail == "warn") {
    return(rlang::warn(message, c("hal_do_warning", "hal_warning")))
  }
  rlang::abort(
    if (is.null(done$parent)) message else message[[1]],
    c("hal_do_error", "hal_error"),
    parent = done$parent,
    call = call
  )
}

# The text that does in the editor what the call did. `site` says whether the call
# is a whole `statement`, whether it follows a `pipe`, and its first `argument`.
do_replacement <- function(code, site, piped) {
  exprs <- parse_code(code, keep_source = TRUE)
  # A comment at the end would swallow the rest of the line.
  commented <- any(utils::getParseData(exprs)$token == "COMMENT")
  if (!piped) {
    return(if (site$statement && !commented) code else paste0("{\n", code, "\n}"))
  }
  rest <- sub("^\\.data\\s*\\|>\\s*", "", code)
  chain <- length(exprs) == 1 &&
    !commented &&
    rest != code &&
    sum(all.names(exprs) == ".data") == 1 &&
    is_pipe_chain(exprs[[1]])
  if (chain && site$pipe) {
    rest
  } else if (chain && is.symbol(site$argument)) {
    paste(deparse(site$argument, backtick = TRUE), "|>", rest)
  } else {
    sprintf(
      "(function(.data) {\n%s\n})(%s)",
      code,
      if (site$pipe) "" else deparse1(site$argument, collapse = "\n")
    )
  }
}

# `.data |> f() + g()` is not: a later step of the pipe would go to `g()`.
is_pipe_chain <- function(x) {
  if (!is.call(x)) {
    return(identical(x, quote(.data)))
  }
  length(x) > 1 &&
    (is_call(x[[1]], "::") || identical(make.names(deparse1(x[[1]])), deparse1(x[[1]]))) &&
    is_pipe_chain(x[[2]])
}
