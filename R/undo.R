#' Take back what the agent did
#'
#' Each turn that changes something is a checkpoint, whether it ends well, fails
#' or is interrupted. `hal_undo()` puts objects, options, the working directory
#' and files back as they were before it, and tells the model. `hal_redo()`
#' reverses the last undo, until a new turn changes something.
#'
#' What you have changed since is left alone, and named. So is what can't be
#' taken back, such as an unconfined shell command or a write to a database.
#' Files can be restored after a restart of R, from the same project, for
#' `undo_days`. See `vignette("safety")` for what a checkpoint covers.
#'
#' @param n The number of turns.
#' @param force Also replace what you have changed since; `hal_redo()` brings
#'   your version back. Right after an undo that left something alone, this
#'   finishes that undo.
#' @returns Invisibly, a data frame of the things that were considered: `kind`,
#'   `name`, and `result`, which is `"restored"`, `"changed since"`,
#'   `"not undoable"` or `"failed"`.
#' @seealso [hal_changes()]
#' @export
#' @examples
#' \dontrun{
#' hal("Drop the outliers from df")
#' hal_undo()
#' }
hal_undo <- function(n = 1, force = FALSE) {
  check_count(n)
  check_flag(force)
  if (!is.null(the$snapshot)) {
    stop_busy()
  }
  results <- list()
  while (length(results) < n) {
    record <- undo_next(force, first = !length(results))
    if (is.null(record)) {
      hal_inform(
        if (length(results)) "There is no earlier turn to undo." else "There is nothing to undo."
      )
      break
    }
    results <- c(results, list(record_swap(record, undo = TRUE, force)))
  }
  invisible(do.call(rbind, c(list(swap_results()), results)))
}

#' @rdname hal_undo
#' @export
hal_redo <- function() {
  if (!is.null(the$snapshot)) {
    stop_busy()
  }
  if (!length(the$undone)) {
    hal_inform("There is nothing to redo.")
    return(invisible(swap_results()))
  }
  invisible(record_swap(the$undone[[length(the$undone)]], undo = FALSE, force = FALSE))
}

undo_store <- function(settings) {
  if (settings$undo_days > 0) {
    file.path(path.expand(tools::R_user_dir("hal", "data")), "undo")
  } else {
    file.path(tempdir(), "hal-undo")
  }
}

# The changes of one turn. `files` is Rust's summary of its checkpoint.
record_new <- function(cells = list(), files = NULL, irreversible = list(), agent = NULL) {
  record <- new.env(parent = emptyenv())
  record$cells <- cells
  files$dir <- as_native(files$dir)
  record$files <- files
  record$irreversible <- unique(irreversible)
  # A conversation that has been reset need not stay in memory for this.
  record$agent <- if (!is.null(agent)) new_weakref(agent)
  record$bytes <- sum(vapply(
    cells,
    \(cell) object_bytes(cell$other) + object_bytes(cell$expected),
    0
  ))
  record$script <- new.env(parent = emptyenv())
  record
}

# Ends a turn's snapshot, and returns the line that says what changed, if anything did.
undo_record <- function(agent, snapshot, outcome, settings) {
  record <- record_new(
    snapshot_finish(snapshot),
    outcome$checkpoint,
    snapshot$irreversible,
    agent
  )
  if (length(snapshot$code)) {
    record$script$code <- snapshot$code
    the$script[[length(the$script) + 1]] <- record$script
  }
  the$last <- record
  changes <- record_changes(record)
  if (nrow(changes) || !is.null(record$files)) {
    the$done <- c(the$done, record)
  }
  if (nrow(changes) || length(outcome$put_back)) {
    the$undone <- lapply(outcome$put_back, \(files) {
      record_new(files = files, agent = agent)
    })
  }
  if (nrow(changes) || is.null(the$pruned)) {
    the$pruned <- TRUE
    undo_trim(settings, lapply(c(the$undone, record), \(record) record$files$dir))
  }
  if (nrow(changes)) changes_line(changes)
}

# Each turn's record takes room of its own, however little it changed.
max_undo_turns <- 1000

# Drops the oldest turns until all that undo holds fits in the limit.
undo_trim <- function(settings, latest) {
  sizes <- vapply(the$done, \(record) record$bytes, 0)
  newest <- sum(utils::tail(sizes, 1))
  limit <- min(settings$undo_limit, 2^53)
  days <- if (settings$undo_days > 0) min(settings$undo_days, 1e6) else 1e6
  on_disk <- checkpoints_prune(
    undo_store(settings),
    days,
    limit - newest,
    as.character(unlist(latest))
  )
  whole <- vapply(the$done, \(record) is.null(record$files) || dir.exists(record$files$dir), NA)
  age <- seq_along(sizes)
  fits <- cumsum(rev(sizes)) + on_disk <= limit & cumsum(rev(!whole)) == 0 & age <= max_undo_turns
  kept <- rev(fits | age == 1)
  # Undoing an older turn without these would skip a step.
  for (record in the$done[!kept]) {
    unlink(record$files$dir, recursive = TRUE)
    the$dropped <- TRUE
  }
  the$done <- the$done[kept]
}

# The turn that `hal_undo()` is to undo next: this session's, or else the
# project's from the store.
undo_next <- function(force, first, call = caller_env()) {
  last <- if (length(the$undone)) the$undone[[length(the$undone)]]
  if (force && first && isTRUE(last$left_some)) {
    return(last)
  }
  has_own <- function(record) force || nrow(record_changes(record)) > 0
  record <- Find(has_own, the$done, right = TRUE)
  if (!is.null(record) || isTRUE(the$dropped)) {
    return(record)
  }
  taken <- unlist(lapply(the$undone, \(record) record$files$dir))
  saved <- checkpoints_saved(undo_store(settings_read(call)), getwd(), path.expand("~"), call)
  saved <- Filter(\(files) !files$undone && !files$dir %in% taken, saved)
  Find(has_own, lapply(saved, \(files) record_new(files = files)), right = TRUE)
}

record_swap <- function(record, undo, force, call = caller_env()) {
  suspendInterrupts({
    results <- rbind(swap_files(record, undo, force, call), swap_cells(record, undo, force))
    without <- function(records) Filter(\(other) !identical(other, record), records)
    the$done <- c(without(the$done), if (!undo) record)
    the$undone <- c(without(the$undone), if (undo) record)
  })
  for (thing in if (undo) record$irreversible) {
    results <- rbind(results, swap_results(thing$kind, thing$name, "not undoable"))
  }
  record$left_some <- undo && any(results$result %in% c("changed since", "failed"))
  record$script$undone <- undo
  agent <- if (is.null(record$agent)) the$session else wref_key(record$agent)
  swap_report(results, undo, agent$conversation)
  results
}

# Rolls back a turn as if it had never been, and says whether anything of it remains.
record_discard <- function(record) {
  results <- suspendInterrupts(rbind(
    swap_files(record, TRUE, FALSE, NULL),
    swap_cells(record, TRUE, FALSE)
  ))
  remains <- any(results$result != "restored") || length(record$irreversible) > 0
  the$done <- Filter(\(other) !identical(other, record), the$done)
  if (remains) {
    left <- c(
      results$name[results$result != "restored"],
      vapply(record$irreversible, `[[`, "", "name")
    )
    hal_inform("The failed code was rolled back, except for: ", listed(left), ".")
  }
  remains
}

swap_results <- function(kind = character(), name = character(), result = character()) {
  list2DF(list(kind = rep_along(name, kind), name = name, result = rep_along(name, result)))
}

swap_files <- function(record, undo, force, call) {
  if (is.null(record$files)) {
    return(swap_results())
  }
  # Another session may have pruned the store.
  if (!dir.exists(record$files$dir)) {
    return(swap_results("file", vapply(record$files$changes, `[[`, "", "name"), "not undoable"))
  }
  swapped <- checkpoint_swap(record$files$dir, undo, force, call)
  results <- c(
    done = "restored",
    changed_since = "changed since",
    lost = "not undoable",
    failed = "failed"
  )
  swap_results(
    "file",
    unlist(swapped, use.names = FALSE),
    unname(rep(results[names(swapped)], lengths(swapped)))
  )
}

# An object is swapped whole or not at all, however many of its fields changed.
swap_cells <- function(record, undo, force) {
  cells <- Filter(\(cell) cell$undone != undo, record$cells)
  names <- vapply(cells, \(cell) cell$name, "")
  touched <- if (!force) names[!vapply(cells, cell_is_untouched, NA)]
  errors <- vapply(cells[!names %in% touched], cell_swap, "")
  lapply(cells[!names %in% touched], cell_remember)
  failed <- names[!names %in% touched][nzchar(errors)]
  rbind(
    swap_results("object", setdiff(names, c(touched, failed)), "restored"),
    swap_results("object", unique(as.character(touched)), "changed since"),
    swap_results("object", sprintf("%s (%s)", failed, errors[nzchar(errors)]), "failed")
  )
}

swap_report <- function(results, undo, conversation) {
  line <- function(result, text) {
    names <- results$name[results$result == result]
    if (length(names)) sprintf(text, listed(names, 20))
  }
  restored <- line("restored", if (undo) "Undid the changes to %s." else "Redid the changes to %s.")
  lines <- c(
    restored,
    line("changed since", "Left alone, as changed since: %s."),
    line("not undoable", "Can't take back: %s."),
    line("failed", "Could not restore: %s.")
  )
  hint <- if (undo && any(results$result == "changed since")) {
    "hal_undo(force = TRUE) replaces those too."
  } else if (undo && any(results$result == "failed")) {
    "Once that is mended, hal_undo(force = TRUE) tries again."
  }
  hal_inform(paste(c(lines %||% "Nothing was left to change.", hint), collapse = "\n"))
  if (!is.null(restored) && !is.null(conversation)) {
    note <- sprintf(
      "[The user ran hal_%s(). %s]",
      if (undo) "undo" else "redo",
      paste(lines, collapse = " ")
    )
    # A weak reference still gives a conversation that the collector is about to close.
    tryCatch(conversation_note(conversation, note), hal_error_detached = identity)
  }
}
