# Notes what a turn changes in the session. Ordinary objects are held by reference
# and compared by address, so nothing is copied. What can change in place is
# followed only if the code names it: environments and R6 objects binding by
# binding, and data.tables by a copy.

max_followed <- 200
max_follow_depth <- 4

# dbplyr keeps counters in these options, and sets them whenever it writes a query.
counter_options <- c("dbplyr_column_name", "dbplyr_subquery_name", "dbplyr_table_name")

snapshot_new <- function(settings) {
  snapshot <- new.env(parent = emptyenv())
  snapshot$scopes <- list()
  snapshot$tables <- list()
  snapshot$room <- settings$undo_limit / 2
  snapshot$code <- character()
  snapshot$irreversible <- list()
  # How many calls are running: a tool may start a turn of its own.
  snapshot$running <- 0
  snapshot
}

# `code` has the `containers` that it names, and the `env` that it finds them in.
# With `in_place` it may be using data.table's `set*()` on a plain data frame.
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
  if (length(code$containers)) {
    follow_names(snapshot, code$containers, frames, isTRUE(code$in_place))
  }
  snapshot$running <- snapshot$running + 1
}

# Says what the call created, changed and removed.
snapshot_after <- function(snapshot, code) {
  snapshot$running <- snapshot$running - 1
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

function_symbols <- function(fun) {
  home <- environment(fun)
  if (is.null(home) || isNamespace(home)) character() else unique(all.names(body(fun)))
}

may_change_in_place <- function(x, in_place) {
  if (is_table(x)) {
    in_place || has_class(x, "data.table")
  } else {
    is.environment(x) || is.function(x) || is_bare_list(x)
  }
}

# The user's own functions reach objects that the code does not name.
follow_names <- function(snapshot, names, frames, in_place, helpers = TRUE) {
  values <- peek_all(names, frames)
  on.exit(list_release(values))
  for (i in seq_along(values)) {
    if (!is.function(values[[i]])) {
      follow_value(snapshot, values[[i]], names(values)[[i]], in_place, 1)
    } else if (helpers) {
      follow_names(snapshot, function_symbols(values[[i]]), frames, in_place, FALSE)
    }
  }
}

follow_value <- function(snapshot, value, label, in_place, depth) {
  if (missing(value) || is.atomic(value)) {
    return(invisible())
  }
  if (is_table(value)) {
    if (may_change_in_place(value, in_place)) {
      snapshot_table(snapshot, value, label, in_place)
    }
  } else if (depth <= max_follow_depth && length(snapshot$scopes) < max_followed) {
    if (is_followable(value)) {
      follow_environment(snapshot, stored_environment(value), label, in_place, depth)
    } else if (is_bare_list(value)) {
      for (i in seq_len(min(length(value), max_followed))) {
        if (is.list(value[[i]]) || is.environment(value[[i]])) {
          follow_value(snapshot, value[[i]], label, in_place, depth + 1)
        }
      }
    }
  }
}

# ggplot2 changes its own objects as it draws, and a chat's state is hal's.
is_followable <- function(value) {
  is.environment(value) &&
    !has_class(
      value,
      c("ggproto", "HalChat", "HalClient", "R6ClassGenerator", "refObjectGenerator")
    ) &&
    !identical(value, emptyenv()) &&
    !is_system_env(stored_environment(value))
}

follow_environment <- function(snapshot, env, label, in_place, depth) {
  scope <- snapshot_follow(snapshot, env, label)
  names <- names(scope$values)
  # R6 keeps private fields behind `.__enclos_env__`, which is no level of its own.
  for (i in seq_len(min(length(names), max_followed))) {
    if (
      !is_missing(scope$values[[i]]) &&
        (is.list(scope$values[[i]]) || is.environment(scope$values[[i]]))
    ) {
      follow_value(
        snapshot,
        scope$values[[i]],
        label,
        in_place,
        depth + (names[[i]] != ".__enclos_env__")
      )
    }
  }
}

# Starts to follow an environment. Returns its scope if that is new.
snapshot_follow <- function(snapshot, env, label) {
  key <- obj_address(env)
  if (is.null(snapshot$scopes[[key]]) && is.null(attr(env, "hal_scratch"))) {
    snapshot$scopes[[key]] <- scope_new(env, label)
  }
}

snapshot_table <- function(snapshot, table, label, in_place) {
  key <- obj_address(table)
  if (!is.null(snapshot$tables[[key]]) || !nzchar(system.file(package = "data.table"))) {
    return(invisible())
  }
  size <- object_bytes(table)
  copy <- if (size <= snapshot$room) or_else(table_copy(table), NULL)
  if (!is.null(copy)) {
    snapshot$room <- snapshot$room - size
    snapshot$tables[[key]] <- list(table = table, copy = copy, label = label)
  } else if (in_place) {
    lost <- list(kind = "object", name = as_valid_text(label))
    snapshot$irreversible <- c(snapshot$irreversible, list(lost))
  }
}

# The turn's changes, as cells that can be swapped. The snapshot then holds nothing.
snapshot_finish <- function(snapshot) {
  if (is.null(snapshot$options)) {
    return(list())
  }
  # Something other than a call's own end, such as a handler, may have stopped it.
  if (snapshot$running > 0) {
    lapply(snapshot$scopes, scope_compare, NULL)
  }
  cells <- unlist(lapply(snapshot$scopes, scope_finish), recursive = FALSE, use.names = FALSE)
  for (kept in snapshot$tables) {
    if (!is_same_state(table_parts(kept$table), table_parts(kept$copy))) {
      cells <- c(cells, table_cell(kept$table, kept$copy, kept$label))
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
