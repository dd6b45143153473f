# Undo for tables that data.table changes in place.
#
# When a call can reach a table, its attributes and the list of its columns are kept, which copies
# no data. That is enough to take back a column that is added, dropped, replaced, renamed or moved.
# A column is copied when the watch sees that it is about to be written into.

# A table of up to this size is copied at once, which also covers writers that the watch can't see.
small_table_bytes <- 2^20

# All of a table but the indexes, which a mere query adds. The columns are the table's own.
table_state <- function(table) {
  attributes <- attributes(table)
  kept <- setdiff(sort_names(names(attributes)), c("index", ".internal.selfref", "row.names"))
  list(columns = stored_values(table), attributes = rlang::duplicate(attributes[kept]))
}

table_hash <- function(table) {
  state <- table_state(table)
  on.exit(list_release(state$columns))
  or_else(list(attributes = state$attributes, columns = vapply(state$columns, rlang::hash, "")), NA)
}

# The elements of a list column stay the same objects: a table among them is kept on its own.
column_copy <- function(column) {
  rlang::duplicate(column, shallow = is_bare_list(column))
}

addresses <- function(objects) {
  vapply(objects, obj_address, "", USE.NAMES = FALSE)
}

# Starts to follow a table, and returns what is kept of it, or `NULL` if it can't be read. `originals`
# are its columns as objects, and those of `before` are the same until they are copied.
table_follow <- function(snapshot, table, label) {
  kept <- snapshot$known[[obj_address(table)]]
  if (is.null(kept)) {
    kept <- new.env(parent = emptyenv())
    kept$before <- or_else(table_state(table), NULL)
    if (is.null(kept$before)) {
      if (snapshot$may_set) {
        snapshot_lose(snapshot, label)
      }
      return(NULL)
    }
    snapshot$known[[obj_address(table)]] <- kept
    kept$table <- table
    kept$label <- label
    kept$rows <- .row_names_info(table, 0)
    kept$originals <- stored_values(table)
    kept$waiting <- addresses(kept$originals)
    found(snapshot, "tables", list(kept))
    snapshot$waiting_columns <- snapshot$waiting_columns + length(kept$waiting)
    if (object_bytes(table) <= min(small_table_bytes, snapshot$room)) {
      columns_keep(snapshot, kept, seq_along(kept$waiting))
    }
  }
  kept
}

# Copies these columns of a table that is followed. Returns `FALSE` if that can't be done.
columns_keep <- function(snapshot, kept, places) {
  columns <- kept$originals[places]
  on.exit(list_release(columns))
  bytes <- object_bytes(columns)
  copies <- if (bytes <= snapshot$room) or_else(lapply(columns, column_copy), NULL)
  if (!is.null(copies)) {
    snapshot$room <- snapshot$room - bytes
    kept$before$columns[places] <- copies
    columns_settle(snapshot, kept, places)
  }
  !is.null(copies)
}

columns_settle <- function(snapshot, kept, places) {
  kept$waiting[places] <- NA
  snapshot$waiting_columns <- snapshot$waiting_columns - length(places)
}

# data.table is about to write into these `columns` of `x`, by name or place, or with `NULL` into any.
# Other tables may hold the same columns. This is a rule of the watch, and asks if there is no room.
on_columns <- function(x, columns = NULL) {
  snapshot <- the$watch$turn$snapshot
  written <- if (is.list(x)) stored_values(x) else list(x)
  on.exit(list_release(written))
  names <- names(written)
  written_at <- addresses(written)
  if (is.character(columns) && !is.null(names)) {
    written_at <- written_at[names %in% columns]
  } else if (is.numeric(columns) && is.list(x)) {
    written_at <- written_at[seq_along(written_at) %in% columns]
  }
  # What a fork changes never reaches the session.
  for (kept in if (Sys.getpid() == the$watch$pid) snapshot$tables) {
    places <- which(kept$waiting %in% written_at)
    if (length(places) && !columns_keep(snapshot, kept, places)) {
      watch_lose(the$watch, kept$label)
      columns_settle(snapshot, kept, places)
    }
  }
}

# `x[i, j]` asks data.table's `cedta()` about its caller before it does anything else.
on_table_query <- function() {
  at <- sys.parents()[[the$watch$frame]]
  frame <- sys.frame(at)
  if (at == 0 || !identical(sys.function(at), topenv(frame)[["[.data.table"]])) {
    return(NULL)
  }
  j <- substitute(j, frame)
  builds_code <- !isTRUE(or_else(eval(quote(missing(env)), frame), TRUE))
  if (builds_code || any(c(":=", "let", "eval") %in% all.names(j))) {
    on_columns(frame$x, if (!builds_code) assigned_columns(j))
  }
}

# The columns that this `j` of a query assigns to, or `NULL` if only running it would tell.
assigned_columns <- function(j) {
  if (!is_call(j, c(":=", "let"))) {
    return(NULL)
  }
  if (!is.null(names(j))) {
    return(names(j))
  }
  targets <- if (is_call(j[[2]], "c")) as.list(j[[2]])[-1] else list(j[[2]])
  if (is.symbol(j[[2]]) || all(vapply(targets, is_string, NA))) vapply(targets, as.character, "")
}

table_has_changed <- function(kept) {
  now <- table_state(kept$table)
  on.exit(list_release(now$columns))
  !is_same_state(now, kept$before)
}

# The cells for what has changed. The snapshot then holds nothing of the table.
table_finish <- function(kept) {
  on.exit({
    list_release(kept$originals)
    list_release(kept$before$columns)
    kept$table <- NULL
  })
  if (table_has_changed(kept)) {
    was_written <- function(i) {
      column <- kept$originals[[i]]
      is.atomic(column) &&
        is.null(attr(column, "dim")) &&
        !is_same_state(column, kept$before$columns[[i]])
    }
    # Another object may share a column that was written into. So the column itself is changed back
    # too, after the table has been given new ones.
    columns <- lapply(Filter(was_written, seq_along(kept$originals)), function(i) {
      column_cell(kept$originals[[i]], kept$before$columns[[i]], kept$label)
    })
    c(table_cell(kept$table, c(kept$before, list(rows = kept$rows)), kept$label), columns)
  }
}

# The table is changed back in place, so that every name for it sees that. A state holds only the
# columns that the other lacks. For each of the rest, `from` has its name in the other state.
table_cell <- function(table, before, label) {
  force(table)
  now <- stored_values(table)
  before$from <- unique_names(now)[match(addresses(before$columns), addresses(now))]
  before$columns <- Map(\(column, from) if (is.na(from)) column, before$columns, before$from)
  list_release(now)
  write <- function(state, current) {
    now <- c(table_state(table), list(rows = .row_names_info(table, 0)))
    shared <- !is.na(state$from)
    at <- match(state$from, unique_names(now$columns), incomparables = NA)
    # Its rows may have been sorted since, and would no longer match those of the kept columns.
    hashes <- \(hashes) hashes$columns[state$from[shared]]
    if (
      anyNA(at[shared]) ||
        !(all(shared) || identical(hashes(table_hash(table)), hashes(cell$expected)))
    ) {
      stop("columns that undo has no copy of have changed since", call. = FALSE)
    }
    state$columns[shared] <- now$columns[at[shared]]
    now$from <- unique_names(state$columns)[match(seq_along(now$columns), at)]
    now$columns <- Map(\(column, from) if (is.na(from)) column_copy(column), now$columns, now$from)
    table_fill(table, state)
    if (!is_same_state(table_state(table), state[c("columns", "attributes")])) {
      stop("data.table could not change it back in place", call. = FALSE)
    }
    now
  }
  cell <- cell_new(label, "changed", before, \() table, write, table_hash)
  cell
}

# The names of a list, with `NA` for any that is repeated.
unique_names <- function(x) {
  names <- stored_names(x)
  replace(names, names %in% names[duplicated(names)], NA)
}

table_fill <- function(table, state) {
  for (name in c("sorted", "index")) {
    data.table::setattr(table, name, NULL)
  }
  extra <- setdiff(seq_len(stored_length(table)), seq_along(state$columns))
  if (length(extra)) {
    data.table::set(table, j = extra, value = NULL)
  }
  # By place, since names may have been changed or repeated.
  for (i in seq_along(state$columns)) {
    is_new <- i > stored_length(table)
    if (is_new || !is_reference(.subset2(table, i), state$columns[[i]])) {
      column <- if (is_new) paste0(".hal_column_", i) else i
      data.table::set(table, j = column, value = list(state$columns[[i]]))
    }
  }
  attributes <- c(state$attributes, list(row.names = state$rows))
  others <- union(names(attributes(table)), names(attributes))
  for (name in setdiff(others, c(".internal.selfref", "index", "names"))) {
    data.table::setattr(table, name, attributes[[name]])
  }
  data.table::setnames(table, stored_names(state$columns))
}

column_cell <- function(column, before, label) {
  force(column)
  write <- function(state, current) {
    previous <- rlang::duplicate(current)
    # With no attributes, data.table neither converts the values nor looks at a factor's levels.
    attributes_fill(column, NULL)
    on.exit(attributes_fill(column, attributes_copy(state)))
    holder <- list(column = column)
    data.table::setattr(holder, "class", c("data.table", "data.frame"))
    holder <- data.table::setalloccol(holder)
    data.table::set(holder, seq_along(column), 1L, `attributes<-`(rlang::duplicate(state), NULL))
    previous
  }
  cell_new(label, "changed", before, \() column, write, \(column) or_else(rlang::hash(column), NA))
}
