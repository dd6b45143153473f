# The bindings of one environment, compared from call to call.

# `label` is the name of the object that `env` is part of, or `NULL` for a frame.
# With `keys`, no other binding is looked at. None of those may be active or a promise.
scope_new <- function(env, label, keys = NULL) {
  scope <- new.env(parent = emptyenv())
  scope$env <- env
  scope$label <- label
  scope$keys <- keys
  # For each name that changed, its first state: see `binding_cell()`.
  scope$before <- new.env(parent = emptyenv())
  scope_start(scope)
  scope
}

# Looks at these keys too from now on, or with `NULL` at every binding.
scope_widen <- function(scope, keys) {
  if (!is.null(scope$keys) && (is.null(keys) || !all(keys %in% scope$keys))) {
    # A call that is still running may have changed something.
    scope_compare(scope, NULL)
    list_release(scope$values)
    scope$keys <- if (!is.null(keys)) union(scope$keys, keys)
    scope_start(scope)
  }
}

scope_start <- function(scope) {
  scope_read(scope)
  if (length(scope$values) < length(scope$names)) {
    scope$promises <- rlang::env_clone(scope$env)
  }
}

scope_read <- function(scope) {
  state <- env_state(scope$env, scope$keys)
  scope$names <- state$names
  scope$values <- state$values
}

# The changes since the last look, as actions named by object. With `keep`, the
# old states are kept for undo.
scope_compare <- function(scope, assigned, keep = TRUE) {
  old_names <- scope$names
  old <- scope$values
  on.exit(list_release(old))
  scope_read(scope)
  new <- scope$values
  same_names <- identical(names(old), names(new)) && identical(old_names, scope$names)
  same <- lists_same(new, old, if (same_names) seq_along(new) else match(names(new), names(old)))
  if (!keep || (same_names && all(same))) {
    return(NULL)
  }

  created <- if (!same_names) scope$names[!scope$names %in% old_names]
  removed <- if (!same_names) old_names[!old_names %in% scope$names]
  changed <- names(new)[!same]
  # A promise that was only forced has not changed.
  changed <- changed[changed %in% names(old) | (changed %in% assigned & !changed %in% created)]
  names <- c(created, changed, removed)
  places <- match(names, names(old))
  for (i in which(!names %in% names(scope$before))) {
    scope$before[[names[[i]]]] <- if (!is.na(places[[i]])) {
      list(value = old[[places[[i]]]])
    } else if (i <= length(created)) {
      list()
    } else if (
      has_binding(names[[i]], scope$promises %||% emptyenv()) &&
        bindingIsActive(names[[i]], scope$promises)
    ) {
      list(active = activeBindingFunction(names[[i]], scope$promises))
    } else {
      list(promises = scope$promises)
    }
  }
  if (!length(names)) {
    NULL
  } else if (is.null(scope$label)) {
    set_names(
      rep(c("created", "changed", "removed"), lengths(list(created, changed, removed))),
      names
    )
  } else {
    set_names("changed", scope$label)
  }
}

# The cells for the bindings that ended up different.
scope_finish <- function(scope) {
  list_release(scope$values)
  names <- sort_names(names(scope$before))
  if (!is.null(scope$promises)) {
    unchanged <- setdiff(ls(scope$promises, all.names = TRUE), names)
    rm(list = unchanged, envir = scope$promises)
  }
  cells <- lapply(names, \(name) binding_cell(scope$env, name, scope$before[[name]], scope$label))
  cells[lengths(cells) > 0]
}
