#' List or delete the kept conversations
#'
#' In an interactive session, hal saves the conversation of [hal()] as each turn ends, so a restart
#' or a crash of R does not lose it. `hal_conversations()` lists those of this project, and
#' [hal_resume()] goes on from one.
#'
#' They are in `conversations/` under `tools::R_user_dir("hal", "data")`, where only you can read
#' them. Each has the prompts, replies, tool results and R code, less recognised secrets, and the
#' paths of attached images and PDFs. It is deleted `history_days` (30) after its last turn.
#'
#' Nothing is kept under Rscript, or with `history_days = 0`. Unless you set `history_days`, a
#' conversation is also not kept from the first turn at which `undo_days` is 0 or `share_data` is
#' not `"all"`. See `vignette("data-governance")`.
#'
#' @param remove The numbers of the rows to delete, or `"all"`. A conversation that goes on is saved
#'   again, whole, at its next turn; [hal_reset()] ends it.
#' @returns A data frame with the newest first: the `time` of the last turn, the number of `turns`,
#'   the start of the first `prompt`, and the `path` of the file. With `remove` it has those that
#'   are left, and is invisible.
#' @export
#' @examples
#' hal_conversations()
#'
#' \dontrun{
#' hal_resume(2)
#' hal_conversations(remove = "all")
#' }
hal_conversations <- function(remove = NULL) {
  is_rows <- \(x) is.numeric(x) && all(vapply(x, is_number, NA, 1, whole = TRUE))
  checker(\(x) is_rows(x) || identical(x, "all"), "row numbers or \"all\"")(remove, null = TRUE)
  kept <- conversations_table()
  if (is.null(remove)) {
    return(kept)
  }
  check_not_model()
  rows <- if (is.numeric(remove)) unique(remove) else seq_len(nrow(kept))
  for (path in conversations_paths(kept, rows, "remove")) {
    kept_remove(path, environment())
  }
  hal_inform("Deleted ", counted(length(rows), "conversation"), ".")
  invisible(conversations_table())
}

#' @export
print.hal_conversations <- function(x, ...) {
  if (!nrow(x)) {
    cat("No conversation is kept for this project.\n")
    return(invisible(x))
  }
  shown <- as.data.frame(x)[setdiff(names(x), "path")]
  if (!is.null(shown$time)) {
    shown$time <- format(shown$time, "%Y-%m-%d %H:%M")
  }
  if (!is.null(shown$prompt)) {
    shown$prompt <- text_visible(cli::ansi_strtrim(shown$prompt, max(20, getOption("width") - 30)))
  }
  print.data.frame(shown, right = FALSE)
  invisible(x)
}

counted <- function(n, noun) {
  sprintf("%d %s%s", n, noun, if (isTRUE(n == 1)) "" else "s")
}

conversations_table <- function() {
  columns <- list(time = NA_real_, turns = NA_integer_, prompt = "", path = "")
  table <- records_table(conversations_list(), columns)
  table$time <- .POSIXct(table$time)
  structure(table, class = c("hal_conversations", "data.frame"))
}

conversations_paths <- function(table, rows, arg, call = parent.frame()) {
  if (any(rows > nrow(table))) {
    stop_bad_argument(
      arg,
      sprintf("There is no conversation number %d.", max(rows)),
      i = sprintf("This project has %d: see `hal_conversations()`.", nrow(table)),
      call = call
    )
  }
  table$path[rows]
}

# The project's newest conversations. Each has its `path`, `time`, `prompt` and `turns`, and is
# `open` if a session of R is in it.
conversations_list <- function(most = 1e6) {
  kept_list(conversations_store(history_days(settings_read())), most)
}

# The newest conversation that no session is in, or `NULL`.
conversations_latest <- function() {
  for (most in c(1, 20)) {
    for (kept in Filter(\(kept) !kept$open, conversations_list(most))) {
      return(kept)
    }
  }
}

conversations_store <- function(days) {
  list(
    root = file.path(user_folder("data"), "conversations"),
    working_dir = getwd() %||% tempdir(),
    homes = homes(),
    days = min(days, 1e6)
  )
}

# The default follows the settings by which a user asks for less to be stored or shared. A
# conversation that has had a turn under those holds what they were meant to guard.
history_days <- function(settings, agent = NULL) {
  is_guarded <- settings$undo_days == 0 || settings$share_data != "all" || isTRUE(agent$is_unkept)
  settings$history_days %||% if (is_guarded) 0 else 30
}

# Saves what is new in the session's conversation, after a turn or an undo that had this checkpoint.
conversation_keep <- function(settings, checkpoint = NULL, is_own_turn = FALSE) {
  agent <- the$session
  if (is.null(agent) || !is_interactive()) {
    return(invisible())
  }
  days <- history_days(settings, agent)
  if (days == 0) {
    agent$is_unkept <- isTRUE(agent$is_unkept) || is_own_turn
    return(invisible())
  }
  changed <- checkpoint$changes$name[checkpoint$changes$kind == "object"]
  objects <- as.character(c(changed, names(agent$seen$objects)))
  addition <- list(
    session = session_id(),
    objects = I(objects[vapply(objects, has_binding, NA, globalenv())]),
    script = script_pieces(agent, checkpoint$script)
  )
  tryCatch(
    kept_save(agent$conversation, conversations_store(days), addition),
    hal_error = function(error) {
      if (!isTRUE(agent$was_told_unkept)) {
        agent$was_told_unkept <- TRUE
        hal_inform("This conversation could not be saved. ", plain_message(error))
      }
    }
  )
  invisible()
}

session_id <- function() {
  paste(Sys.getpid(), basename(tempdir()))
}

# A turn's code is kept with the conversation that the session was in when it ran.
script_pieces <- function(agent, script) {
  if (!length(script$code)) {
    return(list())
  }
  script$id <- script$id %||% sprintf("%.6f", now())
  script$agent <- script$agent %||% weak_new(agent)
  if (!identical(weak_key(script$agent), agent)) {
    return(list())
  }
  list(list(id = script$id, code = I(script$code), undone = isTRUE(script$undone)))
}

# Goes on in the file that the session's conversation has just been read from. Returns what the model
# should be told, or `NULL` if that file is not a kept one.
conversation_adopt <- function(agent, path) {
  kept <- kept_adopt(agent$conversation, conversations_store(0), path.expand(path))
  if (is.null(kept)) {
    return(NULL)
  }
  known <- unlist(lapply(the$journal$script, \(script) script$id))
  pieces <- Filter(\(piece) !piece$id %in% known, as.list(kept$script))
  the$journal$script <- c(lapply(pieces, new_environment), the$journal$script)
  ids <- unlist(lapply(kept$script, \(piece) piece$id))
  for (script in Filter(\(script) isTRUE(script$id %in% ids), the$journal$script)) {
    script$agent <- weak_new(agent)
  }

  objects <- as.character(unlist(kept$objects))
  gone <- objects[!vapply(objects, has_binding, NA, globalenv())]
  paste0(
    if (identical(kept$session, session_id())) {
      "[The user has come back to this conversation."
    } else {
      "[R has restarted since the last turn."
    },
    if (length(gone)) sprintf(" These objects are gone: %s.", listed(gone, 50)),
    if (length(gone) < length(objects)) " Objects that exist may have changed.",
    "]"
  )
}

# The code of the last conversation, for a session that has had no turn yet.
script_kept <- function() {
  is_new <- !length(the$journal$checkpoints) && is.null(the$session$id) && is_interactive()
  latest <- if (is_new) conversations_latest()
  if (!is.null(latest)) kept_extras(latest$path)$script
}

# A line about the project's last conversation, or `NULL`. A session has it only once, at its start.
conversations_mention <- function() {
  if (!is_interactive() || isTRUE(the$said$kept) || isTRUE(getOption("hal.quiet_startup"))) {
    return(NULL)
  }
  the$said$kept <- TRUE
  latest <- tryCatch(conversations_latest(), hal_error = \(error) NULL)
  if (!is.null(latest)) {
    sprintf(
      "hal_resume() goes on with your last conversation here (\"%s\", %s).",
      text_visible(cli::ansi_strtrim(latest$prompt, 40)),
      format(.POSIXct(latest$time), "%Y-%m-%d %H:%M")
    )
  }
}
