# What the pane shows besides the conversation, as the plain data of pane/src/types.d.ts.

# Brings the page up to date with the session.
pane_sync <- function(pane) {
  agent <- session()
  if (!identical(pane$conversation, agent$conversation)) {
    board_show(pane$board, agent$conversation)
    pane$conversation <- agent$conversation
    pane$journal_end <- pane$cards <- NULL
  }
  board_set(pane$board, "session", session_summary(agent, settings_read(NULL)))

  # Whatever changes in the journal, its last checkpoint does.
  last <- utils::tail(the$journal$checkpoints, 1)
  end <- lapply(last, \(checkpoint) list(checkpoint$time, checkpoint$undone, checkpoint$results))
  if (!identical(end, pane$journal_end)) {
    pane$journal_end <- end
    pane_sync_cards(pane)
  }
}

session_summary <- function(agent, settings) {
  total <- \(name) sum(vapply(the$usage, \(counts) counts[[name]], 0))
  list(
    model = model_id(session_model(settings)) %||% paste0(settings$backend, "'s default model"),
    plan = identical(agent$mode, "plan"),
    # Positron does not answer rstudioapi while R is idle.
    has_editor = in_rstudio() && editor_at_hand(),
    shows_thoughts = settings$show_thoughts,
    input_tokens = total("input_tokens"),
    output_tokens = total("output_tokens"),
    cost = total("cost")
  )
}

# The checkpoints of the turns of the session's conversation that changed something.
pane_checkpoints <- function() {
  is_shown <- function(checkpoint) {
    !is.null(checkpoint$turn) &&
      identical(weak_key(checkpoint$agent), the$session) &&
      length(checkpoint$changes$name) > 0
  }
  Filter(is_shown, the$journal$checkpoints)
}

# A turn's card is made again only when its checkpoint has been swapped, or dropped for lack of room.
pane_sync_cards <- function(pane) {
  old <- as.list(pane$cards)
  checkpoints <- pane_checkpoints()
  names(checkpoints) <- vapply(
    checkpoints,
    \(checkpoint) sprintf("changes/%d", checkpoint$turn),
    ""
  )
  pane$cards <- Map(
    function(checkpoint, name, card) {
      state <- list(checkpoint$undone, checkpoint$results)
      if (!identical(card$state, state)) {
        card <- list(state = state, facts = changes_facts(checkpoint))
        board_set(pane$board, name, card$facts)
      }
      card
    },
    checkpoints,
    names(checkpoints),
    old[names(checkpoints)]
  )
  for (name in setdiff(names(old), names(checkpoints))) {
    board_set(pane$board, name, replace(old[[name]]$facts, c("can_undo", "can_force"), FALSE))
  }
}

changes_facts <- function(checkpoint) {
  changes <- checkpoint$changes
  results <- checkpoint$results %||% swap_results()
  result <- results$result[match(
    paste(changes$kind, changes$name),
    paste(results$kind, results$name)
  )]
  left <- c(
    `changed since` = "left alone: changed since",
    open = "left alone: it is open",
    unsaved = "left alone: unsaved in the editor",
    failed = "could not be restored",
    `not undoable` = "can't be undone"
  )
  remarks <- unname(left[result])
  remarks[is.na(result) & !changes$undoable] <- "can't be undone"
  remarks[is.na(result) & changes$open] <- "left alone while it is open"
  list(
    things = unname(Map(
      \(kind, name, action, remark) {
        list(kind = kind, name = text_visible(name), action = action, remark = remark)
      },
      changes$kind,
      changes$name,
      changes$action,
      remarks
    )),
    can_undo = any(changes$undoable | changes$open),
    undone = checkpoint$undone,
    can_force = isTRUE(checkpoint$unfinished)
  )
}

# With no `id`, the question is being asked on the console.
question_facts <- function(question, id) {
  choice <- \(answer, label) list(answer = answer, label = label)
  is_permit <- question$type == "permit"
  preview <- question$preview %||% list(title = "", body = question$text, diff = FALSE)
  preview[c("title", "body")] <- lapply(preview[c("title", "body")], text_visible)
  list(
    id = id,
    heading = if (is_permit) {
      text_visible(sprintf("This call %s. Allow it?", question$reason))
    } else {
      paste0("Send this result", if (question$image) " and its plot", " to the model?")
    },
    tool = if (is_permit) question$tool else paste("Result of", question$tool),
    preview = preview,
    choices = if (is_permit) {
      c(
        list(choice("yes", "Allow"), choice("no", "Refuse"), choice("always", "Always")),
        if (isTRUE(question$lasting)) list(choice("project", "Always in this project"))
      )
    } else {
      list(choice("yes", "Send it"), choice("no", "Withhold it"))
    },
    footnote = if (is_permit) text_visible(sprintf("\"Always\" allows %s.", question$always)),
    takes_reason = is_permit
  )
}
