# Notes what a turn changes in the session. Ordinary objects are held by reference
# and compared by address, so nothing is copied. What can change in place is
# followed only if the code can reach it: environments as in scope.R, and tables as in table.R.

max_environments <- 10000

# dbplyr keeps counters in the first three whenever it writes a query. cli sets the last as it loads.
ignored_options <- c(
  "dbplyr_column_name",
  "dbplyr_subquery_name",
  "dbplyr_table_name",
  "callr.condition_handler_cli_message"
)

snapshot_new <- function(settings) {
  snapshot <- new.env(parent = emptyenv())
  snapshot$scopes <- list()
  snapshot$tables <- list()
  # The scopes and tables again, by address.
  snapshot$known <- new.env(parent = emptyenv())
  snapshot$room <- settings$undo_limit / 2
  # How many columns of those tables have no copy.
  snapshot$waiting_columns <- 0
  snapshot$code <- character()
  snapshot$irreversible <- list()
  # How many calls are running: a tool may start a turn of its own.
  snapshot$running <- 0
  snapshot
}

# `code` is the inspection of a model's code, or has a tool's function as `fun`. Its `env` is where
# its names are looked up.
snapshot_before <- function(snapshot, env, code) {
  if (is.null(snapshot$options)) {
    snapshot$options <- all_options()
    snapshot$working_dir <- getwd()
    # hal may load these itself at any time.
    snapshot$namespaces <- c(loadedNamespaces(), "rlang", "cli", "tools", "compiler")
  }
  frames <- user_frames(code$env %||% env)
  # A promise that is about to be read and then assigned is about to be forced anyway.
  for (name in code$rewritten) {
    if (is_unforced(name, env)) {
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
  reach <- reach_find(code$exprs %||% code$fun, frames, code$symbols, max_environments)
  for (part in reach$environments) {
    snapshot_follow(snapshot, part$env, part$label, part$keys)
  }
  # A package's function may change any data.table, so all are followed.
  snapshot$may_set <- length(reach$setters) > 0
  snapshot$reached <- NULL
  for (i in if (length(reach$tables) && is_table_installed()) seq_along(reach$tables)) {
    kept <- table_follow(snapshot, reach$tables[[i]], names(reach$tables)[[i]])
    found(snapshot, "reached", c(kept))
  }
  if (snapshot$may_set && any(c("setattr", "setlevels", "setDT", "setDF") %in% reach$setters)) {
    snapshot_attributes(snapshot, peek_all(reach$symbols, frames))
    for (kept in snapshot$reached) {
      columns <- kept$originals[!is.na(kept$waiting)]
      snapshot_attributes(snapshot, set_names(columns, rep_along(columns, kept$label)))
    }
  }
  list_release(reach$tables)
  snapshot$symbols <- reach$symbols
  # The watch asks about these before the code starts.
  snapshot$beyond <- reach$beyond
  snapshot$running <- snapshot$running + 1
}

is_table_installed <- function() {
  isNamespaceLoaded("data.table") || nzchar(system.file(package = "data.table"))
}

# What the call did to each object, by its name: "created", "changed" or "removed".
snapshot_after <- function(snapshot, code) {
  snapshot$running <- snapshot$running - 1
  snapshot$text <- c(snapshot$text, code$code)
  changes <- NULL
  for (scope in snapshot$scopes) {
    changes <- c(changes, scope_compare(scope, code$assigned))
  }
  for (kept in snapshot$reached) {
    if ((snapshot$may_set || is.null(kept$is_reported)) && table_has_changed(kept)) {
      kept$is_reported <- TRUE
      changes <- c(changes, set_names("changed", kept$label))
    }
  }
  if (length(changes)) changes[!duplicated(names(changes))]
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

# Keeps the attributes of the vectors and lists among `values`, which are named by their labels.
snapshot_attributes <- function(snapshot, values) {
  on.exit(list_release(values))
  for (i in seq_along(values)) {
    key <- paste("attributes of", obj_address(values[[i]]))
    is_vector <- !is_missing(values[[i]]) && (rlang::is_atomic(values[[i]]) || is.list(values[[i]]))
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
  if (is.null(snapshot$options)) {
    return(list())
  }
  # Something other than a call's own end, such as a handler, may have stopped it.
  if (snapshot$running > 0) {
    lapply(snapshot$scopes, scope_compare, NULL)
  }
  cells <- unlist(lapply(snapshot$scopes, scope_finish), recursive = FALSE, use.names = FALSE)
  for (kept in snapshot$tables) {
    cells <- c(cells, table_finish(kept))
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
    setdiff(names_differing(snapshot$options, options), ignored_options)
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
