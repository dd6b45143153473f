# Tells the model what is odd in the tables that its code uses. Rust's `table` module finds that.

# A line for each such table. A table is read once, and one that the code made from others not at
# all, since it would only repeat their notes. `fresh` are the names that no earlier call of the turn
# has used, and `stories` say where the objects that this call changed came from.
data_notes <- function(turn, fresh, stories, frames) {
  request <- turn$request
  if (!request$settings$data_notes || !request$kind %in% c("prompt", "serve")) {
    return(NULL)
  }
  values <- peek_all(unique(c(fresh, names(stories))), frames)
  on.exit(list_release(values))
  lines <- NULL
  for (name in names(values)) {
    if (!is_missing(values[[name]]) && is_table(values[[name]])) {
      address <- obj_address(values[[name]])
      lines <- c(lines, table_noted(turn$agent, name, address, stories[[name]]$origin, frames))
    }
  }
  lines
}

# `agent$tables` has the address of each table that has been dealt with, and what was said of it.
table_noted <- function(agent, name, address, origin, frames) {
  known <- agent$tables[[name]]
  is_done <- switch(
    origin %||% "unchanged",
    derived = TRUE,
    updated = !is.null(known),
    read = FALSE,
    identical(known$address, address)
  )
  notes <- if (is_done) known$notes else table_notes(name, frames)
  agent$tables[[name]] <- list(address = address, notes = notes)
  if (!all(notes %in% known$notes)) {
    sprintf("[Data notes on %s: %s]", as_valid_text(name), paste(notes, collapse = "; "))
  }
}
