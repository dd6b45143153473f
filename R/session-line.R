# Tells the model where it is with a conversation's first prompt, and with later ones what has changed
# since in the things that it has seen. `agent$seen` has those things as they were when its last turn
# ended: the `session`, and a description of each of the `objects` and `files`.

max_named_packages <- 15
max_followed <- 200

session_facts <- function() {
  state <- list(search(), getwd(), Sys.Date())
  if (!identical(the$cache$session_state, state)) {
    the$cache$session_facts <- session_facts_read()
    the$cache$session_state <- state
  }
  the$cache$session_facts
}

session_facts_read <- function() {
  attached <- sub("^package:", "", grep("^package:", search(), value = TRUE))
  packages <- setdiff(
    attached,
    c("base", "hal", words("stats graphics grDevices utils datasets methods"))
  )
  c(
    date = format(Sys.Date()),
    version = paste("R", getRversion(), "on", Sys.info()[["sysname"]]),
    folder = paste("in", as_valid_text(sub("/$", "", path_shown(paste0(getwd(), "/"), NULL)))),
    packages = paste(
      "attached:",
      if (length(packages)) listed(packages, max_named_packages) else "base R only"
    )
  )
}

# The lines that go with a prompt. With `use_env = FALSE` they name no object.
session_lines <- function(agent, env, use_env) {
  seen <- agent$seen
  facts <- session_facts()
  facts <- facts[!facts %in% seen$session]
  objects <- if (!isFALSE(use_env)) objects_state(names(seen$objects), env)
  is_new <- objects != seen$objects[names(objects)]
  files <- files_state(names(seen$files))
  changed <- c(
    sprintf("%s (now %s)", as_code(names_of(objects)), sub("^\\S* ", "", objects))[is_new],
    vapply(names_of(files)[files != seen$files], path_shown, "")
  )
  c(
    if (length(facts)) sprintf("[Session: %s]", paste(facts, collapse = "; ")),
    if (length(changed)) sprintf("[Changed since your last turn: %s]", listed(changed))
  )
}

# A presenter that also notes the files that the model reads and writes.
presenter_noting_files <- function(presenter, agent) {
  presenter_and(presenter, result = function(call) {
    if (call$status == "completed" && call$tool %in% c("view", "edit", "create")) {
      agent$paths_met <- c(agent$paths_met, absolute_path(as_native(call$preview$title)))
    }
  })
}

# Notes how things stand at the end of a turn, whose prompt had a list of the objects `listed`.
session_note_seen <- function(agent, env, listed) {
  paths <- as.character(agent$paths_met)
  paths <- paths[!dir.exists(paths)]
  objects <- objects_state(unique(c(agent$names_met, listed, names(agent$seen$objects))), env)
  agent$names_met <- agent$paths_met <- NULL
  agent$seen <- list(
    session = session_facts(),
    objects = utils::head(objects[objects != "- removed"], max_followed),
    files = files_state(utils::head(unique(c(paths, names(agent$seen$files))), max_followed))
  )
}

# An object is known by its address, since holding it would make the user's next write a copy.
objects_state <- function(names, env) {
  values <- peek_all(as.character(names), user_frames(env))
  on.exit(list_release(values))
  state <- rep_named(as.character(names), "- removed")
  for (i in seq_along(values)) {
    if (!is_missing(values[[i]])) {
      state[[names(values)[[i]]]] <- paste(obj_address(values[[i]]), shape_of(values[[i]]))
    }
  }
  state
}

files_state <- function(paths) {
  about <- file.info(as.character(paths), extra_cols = FALSE)
  set_names(paste(about$size, as.numeric(about$mtime)), as.character(paths))
}
