# A checkpoint is what one turn changed: `cells` for the things in the session, and Rust's summary
# of the `files`. Both hold the state that is not in place now, so undo and redo are the same swap.

checkpoint_new <- function(
  cells = list(),
  files = NULL,
  irreversible = list(),
  prompt = "",
  time = now()
) {
  files$dir <- as_native(files$dir)
  checkpoint <- new_environment(list(
    cells = cells,
    files = files,
    irreversible = unique(irreversible),
    prompt = prompt,
    time = time,
    script = new.env(parent = emptyenv()),
    undone = FALSE,
    from_store = FALSE
  ))
  checkpoint$changes <- checkpoint_changes(checkpoint)
  checkpoint
}

# The checkpoint of a turn that has ended. `agent` is told when it is undone.
checkpoint_of_turn <- function(snapshot, outcome, agent) {
  cells <- snapshot_finish(snapshot)
  checkpoint <- checkpoint_new(cells, outcome$files, snapshot$irreversible, outcome$title)
  checkpoint$script$code <- snapshot$code
  # The turn's number in its conversation.
  checkpoint$turn <- if (outcome$kind == "prompt" && outcome$answered) {
    conversation_turns(agent$conversation) / 2
  }
  if (!is.null(snapshot$search)) {
    checkpoint$attached <- sub("^package:", "", setdiff(search(), snapshot$search))
  }
  # A conversation that has been reset need not stay in memory for this.
  checkpoint$agent <- if (!is.null(agent)) weak_new(agent)
  checkpoint
}

# The checkpoint of a turn of another R session, of which only the files are left.
checkpoint_stored <- function(files) {
  checkpoint <- checkpoint_new(
    files = files,
    prompt = files$prompt,
    time = files$time %||% NA_real_
  )
  checkpoint$undone <- files$undone
  checkpoint$from_store <- TRUE
  checkpoint
}

checkpoint_is_blank <- function(checkpoint) {
  is.null(checkpoint$files) && !length(checkpoint$cells) && !length(checkpoint$irreversible)
}

# The changed files with one of these causes: the turn's own "call", probably a "program" that it
# started, something "unknown" while it ran, or some "other" at a time when it ran nothing.
checkpoint_files <- function(checkpoint, causes) {
  Filter(\(file) file$cause %in% causes, as.list(checkpoint$files$changes))
}

checkpoint_file_names <- function(checkpoint, causes) {
  vapply(checkpoint_files(checkpoint, causes), \(file) file$name, "")
}

# What the turn changed, as a data frame. What others changed during the turn is left out.
checkpoint_changes <- function(checkpoint) {
  column <- function(things, name, type = "") vapply(things, \(thing) thing[[name]], type)
  files <- checkpoint_files(checkpoint, c("call", "program"))
  cells <- checkpoint$cells[!duplicated(column(checkpoint$cells, "name"))]
  others <- checkpoint$irreversible
  cells <- cells[!column(cells, "name") %in% checkpoint_lost(checkpoint)]
  open <- column(files, "open", NA)
  list2DF(list(
    kind = c(rep_along(cells, "object"), rep_along(files, "file"), column(others, "kind")),
    name = column(c(cells, files, others), "name"),
    action = c(
      column(c(cells, files), "action"),
      ifelse(column(others, "kind") == "object", "changed", "ran")
    ),
    undoable = c(
      rep_along(cells, TRUE),
      column(files, "undoable", NA) & !open,
      rep_along(others, FALSE)
    ),
    open = c(rep_along(cells, FALSE), open, rep_along(others, FALSE))
  ))
}

# Undoes or redoes it, and returns the result for each thing in it.
checkpoint_swap <- function(checkpoint, undo, force, call) {
  results <- rbind(swap_files(checkpoint, undo, force, call), swap_cells(checkpoint, undo, force))
  for (thing in if (undo) checkpoint$irreversible) {
    results <- rbind(results, swap_results(thing$kind, thing$name, "not undoable"))
  }
  checkpoint$undone <- checkpoint$script$undone <- undo
  checkpoint$results <- results
  checkpoint$unfinished <- any(results$result %in% c("changed since", "open", "unsaved", "failed"))
  results
}

swap_results <- function(kind = character(), name = character(), result = character()) {
  list2DF(list(kind = rep_along(name, kind), name = name, result = rep_along(name, result)))
}

swap_files <- function(checkpoint, undo, force, call) {
  files <- checkpoint$files
  if (is.null(files)) {
    return(swap_results())
  }
  # Another session may have pruned the store.
  if (!dir.exists(files$dir)) {
    return(swap_results("file", vapply(files$changes, `[[`, "", "name"), "not undoable"))
  }
  unsaved <- if (editor_at_hand()) editor_unsaved_paths()
  swapped <- checkpoint_files_swap(files$dir, undo, force, as.character(unsaved), call)
  results <- c(
    done = "restored",
    changed_since = "changed since",
    open = "open",
    unsaved = "unsaved",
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
swap_cells <- function(checkpoint, undo, force) {
  cells <- Filter(\(cell) cell$undone != undo, checkpoint$cells)
  names <- vapply(cells, \(cell) cell$name, "")
  touched <- if (!force) names[!vapply(cells, cell_is_untouched, NA)]
  errors <- vapply(cells[!names %in% touched], cell_swap, "")
  lapply(cells[!names %in% touched], cell_remember)
  failed <- names[!names %in% touched][nzchar(errors)]
  lost <- if (undo) checkpoint_lost(checkpoint)
  rbind(
    swap_results("object", setdiff(names, c(touched, failed, lost)), "restored"),
    swap_results("object", unique(as.character(touched)), "changed since"),
    swap_results("object", sprintf("%s (%s)", failed, errors[nzchar(errors)]), "failed")
  )
}

# The objects of which a part could not be kept. Undo puts back the other parts, and claims none.
checkpoint_lost <- function(checkpoint) {
  unlist(lapply(checkpoint$irreversible, \(thing) if (thing$kind == "object") thing$name))
}
