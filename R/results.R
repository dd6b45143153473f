# Tells the model what its call did to each object. Rust reads the tables and vectors.

max_described_changes <- 12

# The lines that follow a call's output, as `text` and as an `outline` that has only names, types and
# sizes. `changes` says, by name, what was "created", "changed" or "removed", and `old` has the earlier
# values of what the code assigned.
results_described <- function(turn, code, changes, old) {
  if (!all(code$symbols %in% turn$agent$names_met)) {
    turn$agent$names_met <- union(turn$agent$names_met, code$symbols)
  }
  fresh <- code$symbols[!code$symbols %in% turn$names_noted]
  if (!all(fresh %in% code$opened)) {
    fresh <- setdiff(fresh, large_tables(setdiff(fresh, code$opened), code$env))
  }
  if (length(fresh)) {
    turn$names_noted <- c(turn$names_noted, fresh)
  } else if (is.null(changes)) {
    return(NULL)
  }
  # The model is never shown the inside of the user's tools, and a failure in hal's own look at an
  # object must not end the turn.
  full <- if (!is.null(code$exprs)) or_else(results_in_full(turn, code, changes, old, fresh), NULL)
  full %||% rep_named(c("text", "outline"), list(changes_listed(changes)))
}

# Of these names, the tables that would take too long to read for code that asks only for their size.
large_tables <- function(names, env) {
  values <- peek_all(names, user_frames(env))
  on.exit(list_release(values))
  is_large <- function(i) {
    !is_missing(values[[i]]) &&
      is_table(values[[i]]) &&
      or_else(as.numeric(stored_rows(values[[i]])) * stored_length(values[[i]]) > 1e5, TRUE)
  }
  names(values)[vapply(seq_along(values), is_large, NA)]
}

results_in_full <- function(turn, code, changes, old, fresh) {
  frames <- user_frames(code$env)
  stories <- lines <- NULL
  if (!is.null(changes)) {
    changes <- changes[order(match(names(changes), code$assigned), method = "radix")]
    names <- names(changes)[changes != "removed"]
    stories <- object_stories(names, code$exprs, frames, old)
    names(stories) <- names
    lines <- changes_described(changes, stories, frames)
  }
  list(text = c(lines$text, data_notes(turn, fresh, stories, frames)), outline = lines$outline)
}

# An object of which there is something to say gets a line of its own, and the rest share one.
changes_described <- function(changes, stories, frames) {
  values <- peek_all(names(stories)[seq_along(stories) <= max_described_changes], frames)
  on.exit(list_release(values))
  text <- outline <- described <- NULL
  for (name in names(values)) {
    story <- stories[[name]]
    shape <- if (!story$is_compared) or_else(object_shape(values[[name]], story$origin), NULL)
    facts <- c(shape, story$facts, or_else(rows_dropped(values[[name]]), NULL))
    if (length(facts)) {
      start <- paste0(changes[[name]], ": ", as_valid_text(name))
      line <- \(facts) {
        paste0("[", start, if (length(facts)) ": ", paste(facts, collapse = ", "), "]")
      }
      text <- c(text, line(facts))
      outline <- c(outline, line(c(shape, story$outline)))
      described <- c(described, name)
    }
  }
  rest <- changes_listed(changes[!names(changes) %in% described])
  list(text = c(text, rest), outline = c(outline, rest))
}

changes_listed <- function(changes) {
  parts <- NULL
  for (action in c("created", "changed", "removed")) {
    names <- names(changes)[changes == action]
    if (length(names)) {
      parts <- c(parts, paste0(action, ": ", listed(as_valid_text(names), 20)))
    }
  }
  if (length(parts)) paste0("[", paste(parts, collapse = "; "), "]")
}

# A plain value of length one, a function and an environment need no more than their names.
object_shape <- function(x, origin) {
  if (origin == "read") {
    describe_object(x, size = shape_of)
  } else if (origin == "no_table" && is_table(x)) {
    # To find even its size would run its query.
    as_valid_text(class(x)[[1]])
  } else if (!is.function(x) && !is.environment(x) && !(is.atomic(x) && stored_length(x) == 1)) {
    shape_of(x)
  }
}

# "data.frame 3 x 2"
shape_of <- function(x) {
  describe_value(x, "%s %s")
}

# The rows that a fitted model left out. lme4 keeps them on its model frame.
rows_dropped <- function(x) {
  dropped <- if (isS4(x)) {
    attr(attr(x, "frame", exact = TRUE), "na.action", exact = TRUE)
  } else if (is.list(x) && is.object(x)) {
    .subset2(x, "na.action")
  }
  if (has_class(dropped, c("omit", "exclude"))) {
    sprintf("%d of its rows dropped for NA", stored_length(dropped))
  }
}
