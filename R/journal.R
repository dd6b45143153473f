# The journal lists what undo and redo can do: a checkpoint for each turn, with the one that was
# made, undone or redone last at the end. A turn that changed nothing has a checkpoint too, so that
# `hal_undo()` knows when it is about to go past a turn.

# Each checkpoint takes room of its own, however little its turn changed.
max_checkpoints <- 1000

journal_new <- function() {
  new_environment(list(
    checkpoints = list(),
    # The code that has run, for `hal_script()`: an entry for each turn that ran any.
    script = list(),
    # Whether the store has been cleared of old checkpoints in this session.
    pruned = FALSE,
    # Whether a turn has been dropped for lack of room. Then no earlier turn can be undone.
    has_gap = FALSE
  ))
}

journal_store <- function(settings) {
  if (settings$undo_days > 0) {
    file.path(user_folder("data"), "undo")
  } else {
    file.path(tempdir(), "hal-undo")
  }
}

# Adds the checkpoint of a turn that has ended.
journal_commit <- function(checkpoint, settings) {
  journal <- the$journal
  if (length(checkpoint$script$code)) {
    journal$script[[length(journal$script) + 1]] <- checkpoint$script
  }
  # Of a run of turns that changed nothing, only the latest matter.
  count <- length(journal$checkpoints)
  if (count >= 2 && all(vapply(journal$checkpoints[count - 1:0], checkpoint_is_blank, NA))) {
    journal$checkpoints[[count - 1]] <- NULL
  }
  journal$checkpoints <- c(journal$checkpoints, checkpoint)
  if (!checkpoint_is_blank(checkpoint) || !journal$pruned) {
    journal$pruned <- TRUE
    journal_trim(settings)
  }
}

# Takes back a turn as if it had never been. Returns `FALSE`, with a message, if some of it stays.
journal_roll_back <- function(checkpoint) {
  results <- suspendInterrupts({
    journal_remove(checkpoint)
    checkpoint_swap(checkpoint, undo = TRUE, force = FALSE, call = NULL)
  })
  left <- results$name[results$result != "restored"]
  if (length(left)) {
    hal_inform("The failed code was rolled back, except for: ", listed(left), ".")
  } else {
    unlink(checkpoint$files$dir, recursive = TRUE)
  }
  !length(left)
}

journal_remove <- function(checkpoint) {
  the$journal$checkpoints <- Filter(\(other) !identical(other, checkpoint), the$journal$checkpoints)
}

# Undoes or redoes a checkpoint, which then is the one that was used last.
journal_swap <- function(checkpoint, undo, force, call) {
  suspendInterrupts({
    results <- checkpoint_swap(checkpoint, undo, force, call)
    journal_remove(checkpoint)
    the$journal$checkpoints <- c(the$journal$checkpoints, checkpoint)
  })
  results
}

# The checkpoint of this session's latest turn, or `NULL`.
journal_latest <- function() {
  own <- Filter(\(checkpoint) !checkpoint$from_store, the$journal$checkpoints)
  if (length(own)) own[[which.max(vapply(own, \(checkpoint) checkpoint$time, 0))]]
}

# The checkpoints of the project's files that other sessions of R have left in the store.
journal_stored <- function(call) {
  known <- unlist(lapply(the$journal$checkpoints, \(checkpoint) checkpoint$files$dir))
  store <- journal_store(settings_read(call))
  stored <- lapply(checkpoint_files_list(store, getwd(), call), checkpoint_stored)
  Filter(
    \(checkpoint) !checkpoint$files$dir %in% known && (checkpoint$undone || !the$journal$has_gap),
    stored
  )
}

# The checkpoint that the next undo or redo is for, or `NULL`. With `force`, the changes that
# others made during a turn count too.
journal_next <- function(undo, force, call) {
  is_next <- function(checkpoint) {
    checkpoint$undone != undo &&
      (nrow(checkpoint$changes) > 0 || ((force || !undo) && !is.null(checkpoint$files)))
  }
  Find(is_next, the$journal$checkpoints, right = TRUE) %||%
    Find(is_next, journal_stored(call), right = TRUE)
}

# The turns that came after this one and are not undone. They changed nothing that undo follows.
journal_after <- function(checkpoint) {
  all <- the$journal$checkpoints
  place <- Position(\(other) identical(other, checkpoint), all, nomatch = 0)
  Filter(\(other) !other$undone, all[seq_along(all) > place])
}

# Drops the checkpoints that were used longest ago, until all that undo holds fits in the limit.
journal_trim <- function(settings) {
  journal <- the$journal
  newest_first <- rev(journal$checkpoints)
  field <- \(read, type) vapply(newest_first, read, type)
  bytes <- cells_bytes(lapply(newest_first, \(checkpoint) checkpoint$cells))
  limit <- min(settings$undo_limit, 2^53)
  on_disk <- checkpoint_files_prune(
    journal_store(settings),
    days = if (settings$undo_days > 0) min(settings$undo_days, 1e6) else 1e6,
    limit = limit - bytes[[1]],
    keep = as.character(newest_first[[1]]$files$dir)
  )
  undone <- field(\(checkpoint) checkpoint$undone, NA)
  gone <- field(\(checkpoint) !is.null(checkpoint$files) && !dir.exists(checkpoint$files$dir), NA)
  # To undo a turn from before one whose files are gone would skip a step.
  stranded <- gone | (!undone & cumsum(gone & !undone) > 0)
  blank <- field(checkpoint_is_blank, NA)
  kept <- !stranded & cumsum(bytes) + on_disk <= limit & cumsum(!blank) <= max_checkpoints
  kept[seq_len(match(FALSE, blank, 1))] <- TRUE
  for (checkpoint in newest_first[!kept]) {
    unlink(checkpoint$files$dir, recursive = TRUE)
  }
  journal$has_gap <- journal$has_gap || any(!kept & !undone & !blank)
  journal$checkpoints <- rev(newest_first[kept])
}
