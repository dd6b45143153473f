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
    } else if (env_binding_are_lazy(env, name)) {
      list(promises = before$promises)
    } else {
      list(value = .subset2(env, name))
    }
  }
  write <- function(state, current) {
    locked <- length(current) && bindingIsLocked(name, env)
    if (locked) {
      env_binding_unlock(env, name)
      on.exit(if (length(state)) env_binding_lock(env, name))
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
  } else if (is_followable(x) && !identical(x, globalenv())) {
    x <- stored_environment(x)
    names <- setdiff(sort_names(state_names(x)), c("self", "super", ".self"))
    lapply(plain_bindings(x, names), fingerprint, depth + 1)
  } else if (is_bare_list(x) && length(x) <= max_fingerprint_length) {
    list(attributes(x), lapply(x, fingerprint, depth + 1))
  } else {
    x
  }
}

# All of a table but the indexes, which a mere query adds.
table_parts <- function(table) {
  attributes <- attributes(table)
  kept <- setdiff(sort_names(names(attributes)), c("index", ".internal.selfref", "row.names"))
  list(columns = stored_values(table), attributes = attributes[kept])
}

table_hash <- function(table) {
  or_else(hash(table_parts(table)), NA)
}

# What shows without a copy: all but a write into a column.
table_outline <- function(table) {
  columns <- vapply(seq_len(stored_length(table)), \(i) obj_address(.subset2(table, i)), "")
  hash(list(columns, stored_names(table), class(table), attr(table, "sorted", exact = TRUE)))
}

# A copy that shares no column with the table. `data.table::copy()` calls methods of its class.
# The elements of a list column stay the same objects: a table among them is kept on its own.
table_copy <- function(table) {
  attributes <- attributes(table)
  attributes$row.names <- .row_names_info(table, 0)
  copy <- lapply(stored_values(table), \(column) duplicate(column, shallow = is_bare_list(column)))
  attributes(copy) <- duplicate(attributes)
  copy
}

# The table is changed back in place, so that every name for it sees that.
table_cell <- function(table, copy, label) {
  force(table)
  write <- function(state, current) {
    previous <- table_copy(current)
    table_fill(table, state)
    if (!is_same_state(table_parts(table), table_parts(state))) {
      stop("data.table could not change it back in place", call. = FALSE)
    }
    previous
  }
  cell_new(label, "changed", copy, \() table, write, table_hash)
}

# Another object may share a column that was written into. So the column itself is changed back
# too, after the table has been given new ones.
column_cells <- function(columns, copy, label) {
  is_written <- function(i) {
    column <- columns[[i]]
    is.atomic(column) &&
      is.null(attr(column, "dim")) &&
      stored_length(column) == stored_length(.subset2(copy, i)) &&
      !is_same_state(column, .subset2(copy, i))
  }
  lapply(Filter(is_written, seq_along(columns)), function(i) {
    column_cell(columns[[i]], .subset2(copy, i), label)
  })
}

column_cell <- function(column, before, label) {
  force(column)
  write <- function(state, current) {
    previous <- duplicate(current)
    # With no attributes, data.table neither converts the values nor looks at a factor's levels.
    attributes_fill(column, NULL)
    on.exit(attributes_fill(column, attributes_copy(state)))
    holder <- list(column = column)
    data.table::setattr(holder, "class", c("data.table", "data.frame"))
    holder <- data.table::setalloccol(holder)
    data.table::set(holder, seq_along(column), 1L, `attributes<-`(duplicate(state), NULL))
    previous
  }
  cell_new(label, "changed", before, \() column, write, \(column) or_else(hash(column), NA))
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
  duplicate(attributes(x))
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

table_fill <- function(table, from) {
  for (name in c("sorted", "index")) {
    data.table::setattr(table, name, NULL)
  }
  extra <- setdiff(seq_len(stored_length(table)), seq_len(stored_length(from)))
  if (length(extra)) {
    data.table::set(table, j = extra, value = NULL)
  }
  # By place, since names may have been changed or repeated.
  for (i in seq_len(stored_length(from))) {
    column <- if (i <= stored_length(table)) i else paste0(".hal_column_", i)
    data.table::set(table, j = column, value = list(.subset2(from, i)))
  }
  for (name in setdiff(
    union(names(attributes(table)), names(attributes(from))),
    c(".internal.selfref", "index", "names")
  )) {
    value <- if (name == "row.names") .row_names_info(from, 0) else attr(from, name, exact = TRUE)
    data.table::setattr(table, name, value)
  }
  data.table::setnames(table, stored_names(from))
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
