# A cell is one thing in the session that a turn changed. It holds the state that
# the thing does not have now, so undo and redo are the same swap.

# How far into an object `fingerprint()` looks for what the user has changed in place since.
max_fingerprint_depth <- 4
max_fingerprint_length <- 200

cell_new <- function(name, action, other, read, write, mark = identity) {
  cell <- new.env(parent = emptyenv())
  cell$name <- as_valid_text(name)
  cell$action <- action
  cell$other <- other
  cell$read <- read
  cell$write <- write
  # What must be the same for the thing to count as untouched since.
  cell$mark <- function() mark(read())
  cell_remember(cell)
  cell$undone <- FALSE
  cell
}

cell_remember <- function(cell) {
  cell$expected <- cell$mark()
}

cell_is_untouched <- function(cell) {
  is_same_state(cell$mark(), cell$expected)
}

# Two states that can't be compared count as different, so that neither is lost.
is_same_state <- function(first, second) {
  or_else(identical(first, second), FALSE)
}

# Returns "", or the message of the error that stopped it.
cell_swap <- function(cell) {
  tryCatch(
    {
      current <- cell$read()
      cell$other <- cell$write(cell$other, current)
      cell$undone <- !cell$undone
      ""
    },
    error = conditionMessage
  )
}

# A state is `list()` for no binding, `list(value = )`, `list(active = )`, or
# `list(promises = )` for one that is still a promise in that environment. Returns
# `NULL` if the binding is as it was.
binding_cell <- function(env, name, before, label) {
  force(env)
  force(name)
  read <- function() {
    if (!has_binding(name, env)) {
      list()
    } else if (bindingIsActive(name, env)) {
      list(active = activeBindingFunction(name, env))
    } else if (is_unforced(name, env)) {
      list(promises = before$promises)
    } else {
      list(value = .subset2(env, name))
    }
  }
  write <- function(state, current) {
    locked <- length(current) && bindingIsLocked(name, env)
    if (locked) {
      rlang::env_binding_unlock(env, name)
      on.exit(if (length(state)) rlang::env_binding_lock(env, name))
    }
    if (length(current) && !(has_name(state, "value") && has_name(current, "value"))) {
      rm(list = name, envir = env)
    }
    switch(
      names(state) %||% "none",
      value = assign(name, state$value, envir = env),
      active = makeActiveBinding(name, state$active, env),
      promises = do.call(delayedAssign, list(name, as.symbol(name), state$promises, env))
    )
    current
  }
  now <- read()
  lost <- has_name(before, "promises") && is.null(before$promises)
  if (lost || is_same_state(now, before)) {
    return(NULL)
  }
  action <- if (!is.null(label) || (length(before) && length(now))) {
    "changed"
  } else if (length(now)) {
    "created"
  } else {
    "removed"
  }
  cell <- cell_new(label %||% name, action, before, read, write, \(state) {
    lapply(state, fingerprint)
  })
  cell$is_binding <- TRUE
  cell
}

# The value itself, or for what can change in place, what it holds now.
fingerprint <- function(x, depth = 1) {
  if (missing(x)) {
    NULL
  } else if (is_table(x) && has_class(x, "data.table")) {
    table_hash(x)
  } else if (depth > max_fingerprint_depth) {
    x
  } else if (is.environment(x) && is_followable(x) && !identical(x, globalenv())) {
    values <- env_state(stored_environment(x), NULL)$values
    lapply(
      values[setdiff(sort_names(names(values)), c("self", "super", ".self"))],
      fingerprint,
      depth + 1
    )
  } else if (is_bare_list(x) && length(x) <= max_fingerprint_length) {
    list(attributes(x), lapply(x, fingerprint, depth + 1))
  } else {
    x
  }
}

attributes_cell <- function(x, before, label) {
  force(x)
  write <- function(state, current) {
    attributes_fill(x, state)
    current
  }
  cell_new(label, "changed", before, \() attributes_copy(x), write)
}

attributes_copy <- function(x) {
  rlang::duplicate(attributes(x))
}

attributes_fill <- function(x, attributes) {
  # A factor's levels can be set freely only while it has no class.
  for (name in union("class", names(attributes(x)))) {
    data.table::setattr(x, name, NULL)
  }
  for (name in names(attributes)[order(names(attributes) == "class")]) {
    data.table::setattr(x, name, attributes[[name]])
  }
}

option_cell <- function(name, before) {
  force(name)
  write <- function(state, current) {
    options(set_names(list(state), name))
    current
  }
  cell_new(sprintf("options(%s)", name), "changed", before, \() getOption(name), write)
}

directory_cell <- function(before) {
  cell_new("getwd()", "changed", before, getwd, \(state, current) setwd(state))
}

# An estimate, which leaves out the text of strings and what can't be measured.
object_bytes <- function(x) {
  group <- list(x)
  on.exit(list_release(group))
  added_bytes(group)
}

# For each element of a list, the bytes that it does not share with an earlier one.
added_bytes <- function(groups) {
  counted <- list_bytes(groups)
  on.exit(list_release(counted$objects))
  bytes <- counted$bytes
  for (i in seq_along(counted$places)) {
    at <- counted$places[[i]]
    bytes[[at]] <- bytes[[at]] + or_else(stored_bytes(counted$objects[[i]]), 0)
  }
  bytes
}

# `object.size()` reads every string, which takes long on a large table.
stored_bytes <- function(x) {
  if (is.atomic(x)) {
    stored_length(x) * switch(typeof(x), raw = 1, logical = , integer = 4, complex = 16, 8)
  } else {
    as.numeric(utils::object.size(x))
  }
}

# For each list of cells, the bytes that it holds and neither the session nor an earlier list does.
cells_bytes <- function(lists) {
  cells <- unlist(lists)
  live <- lapply(cells, \(cell) cell$read())
  on.exit(lapply(live[vapply(cells, \(cell) isTRUE(cell$is_binding), NA)], list_release))
  held <- lapply(lists, lapply, \(cell) list(cell$other, cell$expected))
  added_bytes(c(list(live), held))[-1]
}
