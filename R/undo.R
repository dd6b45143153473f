#' Take back what the agent did
#'
#' Each turn that changes something is a checkpoint, whether it ends well, fails
#' or is interrupted. `hal_undo()` puts objects, options, the working directory
#' and files back as they were before it, and tells the model. `hal_redo()`
#' reverses the last undo, and `hal_checkpoints()` lists what both can do.
#'
#' What you have changed since is left alone, and named. So is a file that is open, and what
#' can't be taken back, such as an unconfined shell command or a write to a database.
#'
#' If the last turn changed nothing, `hal_undo()` names the earlier turn that it would undo. In an
#' interactive session it then asks whether to go on. It does the same for a turn of an earlier R
#' session, whose files are kept for `undo_days`.
#'
#' Whatever an undo replaces is kept, also after later turns, for as long as it fits in
#' `undo_limit`. See `vignette("safety")` for what a checkpoint covers.
#'
#' @param n The number of turns.
#' @param force Also replace what you have changed since. The opposite function brings your version
#'   back. Right after an undo or redo that left something alone, this finishes that one. A file
#'   that is open is never replaced.
#' @returns `hal_undo()` and `hal_redo()`: invisibly, a data frame of the things that were
#'   considered: `kind`, `name`, and `result`, which is `"restored"`, `"changed since"`, `"open"`, `"unsaved"`,
#'   `"not undoable"` or `"failed"`.
#'
#'   `hal_checkpoints()`: a data frame with the `time` of each turn, the start of its `prompt`, its
#'   `changes` and whether it is `undone`. `hal_undo()` takes the last row that is not undone, and
#'   `hal_redo()` the last that is.
#' @seealso [hal_changes()]
#' @export
#' @examples
#' hal_checkpoints()
#'
#' \dontrun{
#' hal("Drop the outliers from df")
#' hal_undo()
#' }
hal_undo <- function(n = 1, force = FALSE) {
  undo_turns(n, undo = TRUE, force)
}

#' @rdname hal_undo
#' @export
hal_redo <- function(n = 1, force = FALSE) {
  undo_turns(n, undo = FALSE, force)
}

#' @rdname hal_undo
#' @export
hal_checkpoints <- function() {
  all <- c(journal_stored(environment()), the$journal$checkpoints)
  all <- Filter(\(checkpoint) nrow(checkpoint$changes) > 0, all)
  list2DF(list(
    time = .POSIXct(vapply(all, \(checkpoint) checkpoint$time, 0)),
    prompt = vapply(all, \(checkpoint) checkpoint$prompt, ""),
    changes = vapply(all, \(checkpoint) changes_phrase(checkpoint$changes), ""),
    undone = vapply(all, \(checkpoint) checkpoint$undone, NA)
  ))
}

# Undoes or redoes `n` turns.
undo_turns <- function(n, undo, force, call = parent.frame()) {
  check_count(n, call = call)
  check_flag(force, call = call)
  check_no_turn(call)
  results <- swap_results()
  for (step in seq_len(n)) {
    unfinished <- if (force && step == 1) undo_unfinished(undo)
    checkpoint <- unfinished %||% journal_next(undo, force, call)
    if (is.null(checkpoint)) {
      what <- if (step == 1) {
        "nothing"
      } else if (undo) {
        "no earlier turn"
      } else {
        "no other turn"
      }
      hal_inform(sprintf("There is %s to %s.", what, if (undo) "undo" else "redo"))
      if (undo && step == 1) {
        undo_say_what_stays(journal_after(NULL))
      }
      break
    }
    if (undo && is.null(unfinished) && !undo_agreed(checkpoint)) {
      break
    }
    if (undo && !force) {
      undo_settle_doubts(checkpoint)
    }
    swapped <- journal_swap(checkpoint, undo, force, call)
    undo_report(checkpoint, swapped, undo)
    results <- rbind(results, swapped)
  }
  invisible(results)
}

# The checkpoint that was just undone or redone, if that left something alone.
undo_unfinished <- function(undo) {
  for (last in utils::tail(the$journal$checkpoints, 1)) {
    if (last$undone == undo && isTRUE(last$unfinished)) {
      return(last)
    }
  }
}

# The user may be thinking of a later turn than this one. If there is one, they are told and asked.
undo_agreed <- function(checkpoint) {
  later <- journal_after(checkpoint)
  if (!length(later) && !checkpoint$from_store) {
    return(TRUE)
  }
  if (length(later)) {
    hal_inform(
      "The last turn",
      undo_quote(later[[length(later)]]),
      " changed no object, option or file."
    )
    undo_say_what_stays(later)
  }
  which <- if (checkpoint$from_store) {
    format(.POSIXct(checkpoint$time), "A turn of another R session, on %Y-%m-%d at %H:%M")
  } else {
    "An earlier turn"
  }
  hal_inform(which, undo_quote(checkpoint), " ", changes_phrase(checkpoint$changes), ".")
  agreed <- !is_interactive() || confirm("Undo that turn?")
  if (agreed) {
    lapply(Filter(checkpoint_is_blank, later), journal_remove)
  } else {
    hal_inform("Nothing was undone.")
  }
  agreed
}

# A file that changed while a program of the turn's was running may have been another's doing.
undo_settle_doubts <- function(checkpoint) {
  names <- checkpoint_file_names(checkpoint, "program")
  if (!length(names) || !dir.exists(checkpoint$files$dir)) {
    return(invisible())
  }
  tabs <- normalizePath(as.character(unlist(lapply(editor_tabs(), \(tab) tab$path))), "/", FALSE)
  is_users <- normalizePath(names, "/", FALSE) %in% tabs
  if (!all(is_users) && is_interactive()) {
    hal_inform("These changed while the turn ran a program: ", listed(names[!is_users], 20), ".")
    is_users <- is_users | !confirm("Take them back too?")
  }
  if (any(is_users)) {
    checkpoint$files$changes <- checkpoint_disown(checkpoint$files$dir, names[is_users])$changes
    checkpoint$changes <- checkpoint_changes(checkpoint)
  }
}

undo_quote <- function(checkpoint) {
  if (nzchar(checkpoint$prompt)) sprintf(" (\"%s\")", checkpoint$prompt)
}

undo_say_what_stays <- function(checkpoints) {
  attached <- unlist(lapply(checkpoints, \(checkpoint) checkpoint$attached))
  attached <- attached[attached %in% sub("^package:", "", search())]
  if (length(attached)) {
    hal_inform("Still attached: ", listed(unique(attached)), ".")
  }
}

# Tells the user, and the model whose turn it was.
undo_report <- function(checkpoint, results, undo) {
  line <- function(result, text) {
    names <- results$name[results$result == result]
    if (length(names)) sprintf(text, listed(names, 20))
  }
  restored <- line("restored", if (undo) "Undid the changes to %s." else "Redid the changes to %s.")
  lines <- c(
    restored,
    line("changed since", "Left alone, as changed since: %s."),
    line("open", "Left alone, as open in R or another program: %s."),
    line("unsaved", "Left alone, as it has unsaved changes in the editor: %s."),
    line("not undoable", "Can't take back: %s."),
    line("failed", "Could not restore: %s.")
  )
  verb <- if (undo) "undo" else "redo"
  hint <- if (any(results$result == "changed since")) {
    sprintf("hal_%s(force = TRUE) replaces what has changed since.", verb)
  } else if (any(results$result == "failed")) {
    sprintf("Once that is mended, hal_%s(force = TRUE) tries again.", verb)
  } else if (any(results$result == "open")) {
    sprintf("Once they are closed, hal_%s(force = TRUE) tries again.", verb)
  } else if (any(results$result == "unsaved")) {
    sprintf("Save or discard them, and hal_%s(force = TRUE) tries again.", verb)
  }
  hal_inform(paste(c(lines %||% "Nothing was left to change.", hint), collapse = "\n"))
  if (undo) {
    undo_say_what_stays(list(checkpoint))
  }
  agent <- if (is.null(checkpoint$agent)) the$session else weak_key(checkpoint$agent)
  if (!is.null(restored) && !is.null(agent)) {
    note <- sprintf("[The user ran hal_%s(). %s]", verb, paste(lines, collapse = " "))
    # A weak reference still gives a conversation that the collector is about to close.
    tryCatch(conversation_note(agent$conversation, note), hal_error_detached = identity)
  }
  conversation_keep(settings_read(NULL), checkpoint)
}
