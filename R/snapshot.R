# Notes what a turn changes in the session. Ordinary objects are held by reference
# and compared by address, so nothing is copied. What can change in place is
# followed only if the code can reach it: environments binding by binding, and
# data.tables by a copy.

# dbplyr keeps counters in these options, and sets them whenever it writes a query.
counter_options <- c("dbplyr_column_name", "dbplyr_subquery_name", "dbplyr_table_name")

snapshot_new <- function(settings) {
  snapshot <- new.env(parent = emptyenv())
  snapshot$scopes <- list()
  snapshot$tables <- list()
  # The scopes and tables again, by address.
  snapshot$known <- new.env(parent = emptyenv())
  snapshot$room <- settings$undo_limit / 2
  snapshot$code <- character()
  snapshot$irreversible <- list()
  # How many calls are running: a tool may start a turn of its own.
  snapshot$running <- 0
  snapshot
}

# `code` is as for `reach_of()`.
snapshot_before <- function(snapshot, env, code) {
  if (is.null(snapshot$options)) {
    snapshot$options <- all_options()
    snapshot$working_dir <- getwd()
    snapshot$namespaces <- loadedNamespaces()
  }
  frames <- user_frames(code$env %||% env)
  # A promise that is about to be read and then assigned is about to be forced anyway.
  for (name in code$rewritten) {
    if (has_binding(name, env) && env_binding_are_lazy(env, name)) {
      try(.subset2(env, name), silent = TRUE)
      snapshot_pause(snapshot)
    }
  }
  if (isTRUE(snapshot$paused)) {
    lapply(snapshot$scopes, scope_compare, assigned = NULL, keep = FALSE)
    snapshot$paused <- FALSE
  }
  for (frame in c(frames, if (!identical(code$env, env)) user_frames(env))) {
    snapshot_follow(snapshot, frame, NULL)
  }
  if (!is_reference(snapshot$foreseen$exprs, code$exprs) || is.null(code$exprs)) {
    snapshot_forget(snapshot)
  }
  reach <- snapshot$foreseen$reach %||% reach_of(code, env)
  snapshot$foreseen <- NULL
  on.exit(reach_release(reach))
  for (part in reach$environments) {
    snapshot_follow(snapshot, part$env, part$label, part$keys)
  }
  plan <- snapshot_plan(snapshot, reach)
  for (part in plan$tables) {
    snapshot_table(snapshot, part)
  }
  if (any(c("setattr", "setDT", "setDF") %in% reach$symbols)) {
    snapshot_attributes(snapshot, reach)
  }
  lapply(plan$lost, snapshot_lose, snapshot = snapshot)
  snapshot$running <- snapshot$running + 1
}

# Says what the call created, changed and removed.
snapshot_after <- function(snapshot, code) {
  snapshot$running <- snapshot$running - 1
  snapshot_forget(snapshot)
  snapshot$text <- c(snapshot$text, code$code)
  changes <- unlist(lapply(unname(snapshot$scopes), scope_compare, code$assigned))
  if (is.null(changes)) {
    return(NULL)
  }
  changes <- changes[!duplicated(names(changes))]
  names <- as_valid_text(names(changes))
  parts <- NULL
  for (action in c("created", "changed", "removed")) {
    if (any(changes == action)) {
      parts <- c(parts, paste0(action, ": ", listed(names[changes == action], 20)))
    }
  }
  paste0("[", paste(parts, collapse = "; "), "]")
}

# The user's own callback is about to run, and what it changes is not the turn's.
snapshot_pause <- function(snapshot) {
  snapshot$paused <- snapshot$running == 0
  snapshot_forget(snapshot)
}

# What was found for the gate serves the call too, unless other code may have run in between.
snapshot_forget <- function(snapshot) {
  reach_release(snapshot$foreseen$reach)
  snapshot$foreseen <- NULL
}

# Keeps the first `done` expressions of the code, for `hal_script()`.
snapshot_add_code <- function(snapshot, inspection, done) {
  code <- if (done == length(inspection$exprs)) {
    inspection$code
  } else if (done > 0) {
    sources <- attr(parse_code(inspection$code, keep_source = TRUE), "srcref")[seq_len(done)]
    paste(unlist(lapply(sources, as.character)), collapse = "\n")
  }
  snapshot$code <- c(snapshot$code, code)
}

# Adds to the gate's report what the code may change in place and undo could not keep.
snapshot_foresee <- function(snapshot, inspection) {
  if (is.null(inspection$exprs) || inspection$report$unchecked) {
    return(inspection)
  }
  snapshot_forget(snapshot)
  reach <- reach_of(inspection, inspection$env)
  snapshot$foreseen <- list(exprs = inspection$exprs, reach = reach)
  lost <- snapshot_plan(snapshot, reach)$lost
  if (length(lost)) {
    hit <- sprintf("a change in place to %s (too large for undo to keep)", listed(lost))
    inspection$report$hits <- c(inspection$report$hits, list(hit))
  }
  inspection
}

# The `tables` to watch, each with whether a copy `fits`, and the labels of what would be `lost`.
# Any data.table is watched, as a package's function may change it.
snapshot_plan <- function(snapshot, reach) {
  plan <- new_environment(list(lost = reach$beyond))
  room <- snapshot$room
  for (part in reach$tables) {
    part$may_set <- reach_may_set(reach, part$objects[[part$at]])
    is_kept <- !is.null(snapshot$known[[obj_address(part$objects[[part$at]])]]$copy)
    may_change <- part$may_set || has_class(part$objects[[part$at]], "data.table")
    if (!is_kept && may_change && nzchar(system.file(package = "data.table"))) {
      part$bytes <- object_bytes(part$objects[[part$at]])
      part$fits <- part$bytes <= room
      part$may_set <- part$may_set || (!part$fits && reach_has_table_package(reach))
      room <- room - part$bytes * part$fits
      found(plan, "tables", list(part))
      found(plan, "lost", if (part$may_set && !part$fits) part$label)
    }
  }
  list(tables = plan$tables, lost = unique(as_valid_text(as.character(plan$lost))))
}

# Starts to follow these keys of an environment, or with `NULL` all of it.
snapshot_follow <- function(snapshot, env, label, keys = NULL) {
  scope <- snapshot$known[[obj_address(env)]]
  if (!is.null(scope)) {
    scope_widen(scope, keys)
  } else if (is.null(attr(env, "hal_scratch"))) {
    scope <- snapshot$known[[obj_address(env)]] <- scope_new(env, label, keys)
    found(snapshot, "scopes", list(scope))
  }
}

# Keeps a copy of a table. Without one, its outline at least shows most changes.
snapshot_table <- function(snapshot, part) {
  table <- part$objects[[part$at]]
  if (!is.null(snapshot$known[[obj_address(table)]])) {
    return(if (part$may_set) snapshot_lose(snapshot, part$label))
  }
  kept <- list(table = table, label = part$label)
  kept$copy <- if (part$fits) or_else(table_copy(table), NULL)
  if (!is.null(kept$copy)) {
    snapshot$room <- snapshot$room - part$bytes
    kept$columns <- stored_values(table)
  } else if (part$may_set) {
    return(snapshot_lose(snapshot, part$label))
  } else {
    kept$outline <- table_outline(table)
  }
  snapshot$known[[obj_address(table)]] <- kept
  found(snapshot, "tables", list(kept))
}

# Keeps the attributes of the vectors and lists that the code names.
snapshot_attributes <- function(snapshot, reach) {
  values <- peek_all(unique(reach$symbols), reach$frames)
  on.exit(list_release(values))
  for (i in seq_along(values)) {
    key <- paste("attributes of", obj_address(values[[i]]))
    is_vector <- !is_missing(values[[i]]) && (is_atomic(values[[i]]) || is.list(values[[i]]))
    if (is_vector && !is_table(values[[i]]) && is.null(snapshot$known[[key]])) {
      snapshot$known[[key]] <- TRUE
      kept <- list(
        x = values[[i]],
        before = attributes_copy(values[[i]]),
        label = names(values)[[i]]
      )
      found(snapshot, "vectors", list(kept))
    }
  }
}

# Notes a change to an object, or a command, that undo can't take back.
snapshot_lose <- function(snapshot, label, kind = "object") {
  lost <- list(kind = kind, name = as_valid_text(label))
  snapshot$irreversible <- unique(c(snapshot$irreversible, list(lost)))
}

# The turn's changes, as cells that can be swapped. The snapshot then holds nothing.
snapshot_finish <- function(snapshot) {
  snapshot_forget(snapshot)
  if (is.null(snapshot$options)) {
    return(list())
  }
  # Something other than a call's own end, such as a handler, may have stopped it.
  if (snapshot$running > 0) {
    lapply(snapshot$scopes, scope_compare, NULL)
  }
  cells <- unlist(lapply(snapshot$scopes, scope_finish), recursive = FALSE, use.names = FALSE)
  for (kept in snapshot$tables) {
    if (is.null(kept$copy)) {
      if (!identical(table_outline(kept$table), kept$outline)) {
        snapshot_lose(snapshot, kept$label)
      }
    } else if (!is_same_state(table_parts(kept$table), table_parts(kept$copy))) {
      cells <- c(cells, table_cell(kept$table, kept$copy, kept$label))
      cells <- c(cells, column_cells(kept$columns, kept$copy, kept$label))
    }
    list_release(kept$columns %||% list())
    list_release(kept)
  }
  for (kept in snapshot$vectors) {
    if (!is_same_state(attributes_copy(kept$x), kept$before)) {
      cells <- c(cells, attributes_cell(kept$x, kept$before, kept$label))
    }
    list_release(kept)
  }
  # A package that loads sets options of its own, and needs them to stay.
  options <- all_options()
  loaded <- !all(loadedNamespaces() %in% snapshot$namespaces)
  for (name in if (!identical(options, snapshot$options)) {
    setdiff(names_differing(snapshot$options, options), counter_options)
  }) {
    if (!loaded || any(grepl(paste0(name, " ="), gsub(" *=", " =", snapshot$text), fixed = TRUE))) {
      cells <- c(cells, option_cell(name, snapshot$options[[name]]))
    }
  }
  if (!identical(getwd(), snapshot$working_dir) && !is.null(snapshot$working_dir)) {
    cells <- c(cells, directory_cell(snapshot$working_dir))
  }
  as.list(cells)
}
