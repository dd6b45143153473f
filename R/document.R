# The `{hal}` chunk engine: a chunk's turn is replayed from the record while that still
# holds, and otherwise asked for. See `vignette("documents")`.

document_register <- function(...) {
  knitr::knit_engines$set(hal = document_engine)
}

document_engine <- function(options) {
  knit <- knit_state()
  is_inline <- is.null(knit)
  chunk <- chunk_new(options, knit %||% local_inline_knit(options, environment()))
  turn <- if (!isFALSE(options$eval) && nzchar(chunk$prompt)) chunk_turn(chunk)
  if (!is_inline || !in_rstudio()) {
    return(page_chunk(chunk$prompt, turn$steps, options))
  }
  inline_remember(chunk$knit, turn)
  inline_chunk(turn$steps, options)
}

# An editor leaves the lines of options in.
chunk_prompt <- function(lines) {
  lines <- as_utf8(as.character(lines))
  trimws(join_lines(lines[cumsum(!startsWith(lines, "#|")) > 0]))
}

chunk_record_path <- function(options, knit) {
  path <- options[["record"]] %||% TRUE
  if (isTRUE(path)) {
    record_path(knit)
  } else if (is_text(path)) {
    path
  }
}

chunk_new <- function(options, knit) {
  refresh <- options[["refresh"]] %||% "auto"
  check_choice(refresh, c("auto", "never", "always"), call = NULL)
  check_model(options[["model"]], null = TRUE, arg = "model", call = NULL)
  check_record <- checker(\(x) is_bool(x) || is_text(x), "a path, TRUE or FALSE")
  check_record(options[["record"]], TRUE, "record", NULL)
  prompt <- chunk_prompt(options$code)
  options$label <- options$label %||% shorten(prompt, 30)
  chunk <- list(prompt = prompt, refresh = refresh, options = options, knit = knit)
  if (options$cache > 0) {
    chunk_stop(
      chunk,
      "can't use knitr's cache, which would lose its objects and show an old reply.",
      "Set `cache = FALSE` for it. Its record saves the request already."
    )
  }
  chunk$record <- record_open(knit, chunk_record_path(options, knit))
  chunk$place <- record_claim(chunk$record, text_mask(prompt))
  chunk
}

chunk_stop <- function(chunk, problem, hint, class = "document", parent = NULL) {
  hal_stop(
    c(text_visible(sprintf("The chunk `%s` %s", chunk$options$label, problem)), i = hint),
    class,
    parent = parent,
    call = NULL
  )
}

chunk_turn <- function(chunk) {
  settings <- settings_read(NULL)
  recorded <- chunk$record$turns[[chunk$place]]
  turn <- if (chunk$refresh == "always") {
    list(stale = "`refresh` is \"always\"")
  } else if (is.null(recorded$steps)) {
    list(stale = "its prompt is not in the record")
  } else {
    chunk_replay(chunk, recorded, settings)
  }
  if (!is.null(turn$stale)) {
    turn <- chunk_ask(chunk, turn$stale, settings)
    record_put(chunk$record, chunk$place, turn)
  }
  chunk$knit$turns <- c(chunk$knit$turns, list(turn))
  turn
}

# The turn with its steps as they ran now, or why it is `stale`.
chunk_replay <- function(chunk, turn, settings) {
  objects <- objects_seen(names(turn$objects))
  changed <- names(objects)[unlist(objects) != unlist(turn$objects[names(objects)])]
  if (length(changed)) {
    return(list(stale = sprintf("the type, size or columns of %s changed", listed(changed))))
  }
  if (!all(turn$after %in% turns_seen(chunk$knit$turns))) {
    return(list(
      stale = "its reply was written after results of an earlier chunk that have changed"
    ))
  }
  if (any(vapply(turn$steps, \(step) isTRUE(step$redacted), NA))) {
    return(list(stale = "its code held a secret, which was not recorded"))
  }
  stage <- local_stage(chunk, turn$seed)
  # Whatever the record says, it can only run R and read.
  own <- names(Filter(is_replayed_tool, stage$agent$tools))
  replayed <- c("eval_r", replayed_readers, own)
  tools <- intersect(replayed, settings$tools %||% replayed)
  checkpoints <- list()
  for (i in which(vapply(turn$steps, \(step) !is.null(step$output), NA))) {
    step <- turn$steps[[i]]
    job <- list(call = list(name = step$tool, input = step$input))
    checkpoints <- c(
      stage_turn(stage, job, settings, route_none, tools = tools)$checkpoint,
      checkpoints
    )
    now <- stage$steps[[length(stage$steps)]]
    differs <- names(Filter(
      isFALSE,
      list(output = identical(now$output, step$output), plot = identical(now$plots, step$plots))
    ))
    if (length(differs)) {
      stale <- sprintf("the %s of %s changed", differs[[1]], step_label(step))
      # The model must not find the work half done.
      if (!is.null(turn_running()) || !all(vapply(checkpoints, journal_roll_back, NA))) {
        chunk_stop(
          chunk,
          sprintf(
            "is out of date, as %s, and what its code has done can't all be taken back.",
            stale
          ),
          "Knit it once with `refresh = \"always\"`."
        )
      }
      return(list(stale = stale))
    }
    turn$steps[[i]] <- now
  }
  turn
}

chunk_ask <- function(chunk, why, settings) {
  needs <- sprintf("needs the model: %s.", why)
  if (chunk$refresh == "never") {
    chunk_stop(
      chunk,
      needs,
      "`refresh` is \"never\". Knit once with `refresh = \"auto\"`.",
      "stale"
    )
  }
  unanswered <- function(error) {
    hint <- if (inherits(error, "hal_error_model_config") && !is_interactive()) {
      "Knitting starts a new R. Register your adapter and choose the model in an earlier chunk, or in .Rprofile."
    }
    chunk_stop(chunk, needs, hint %||% "Knit it where a model can be reached.", "stale", error)
  }
  route <- rlang::try_fetch(
    route_for(chunk$options[["model"]] %||% settings$default_model, settings$backend, NULL),
    hal_error = unanswered
  )
  if (!settings$init_quiet) {
    hal_inform(sprintf(
      "Asking %s for the chunk `%s`: %s.",
      route$destination,
      chunk$options$label,
      why
    ))
  }
  instructions <- paste0(system_prompt(settings$system_prompt), "\n\n", prompt_file("document"))
  objects <- objects_summary(chunk$prompt, knitr::knit_global(), NULL)
  turn <- list(
    prompt = text_mask(chunk$prompt),
    model = route$model %||% route$backend,
    # The seed comes from a hash, since a random one would change the document's own random numbers.
    seed = strtoi(substr(text_hash(c(chunk$prompt, length(chunk$knit$turns))), 1, 7), 16),
    objects = objects_seen(objects$matches),
    after = turns_seen(chunk$knit$turns)
  )
  stage <- local_stage(chunk, turn$seed)
  if (length(chunk$knit$turns)) {
    conversation_note(stage$agent$conversation, turns_transcript(chunk$knit$turns, settings))
  }
  check_tool_names(settings$tools, names(stage$agent$tools), NULL)
  job <- prompt_job(chunk$prompt, objects$text)
  outcome <- stage_turn(stage, job, settings, route, instructions = instructions, memory = TRUE)
  if (!is.null(outcome$error)) {
    unanswered(failure_condition(outcome$error, NULL))
  }
  if (outcome$stop_reason != "end_turn") {
    chunk_stop(
      chunk,
      sprintf("got a reply that was cut short (%s).", outcome$stop_reason),
      "Ask for less in one chunk, or raise the limit."
    )
  }
  turn$steps <- steps_for_record(stage$steps)
  turn
}

# The model may quote what it was told of an object without running any code.
objects_seen <- function(names) {
  values <- peek_all(as.character(names), user_frames(knitr::knit_global()))
  on.exit(list_release(values))
  hashes <- list()
  for (name in names(values)) {
    hashes[[name]] <- text_hash(describe_object(values[[name]]))
  }
  hashes
}

# A hash for each turn that had results. A later reply may rest on any of them.
turns_seen <- function(turns) {
  as.character(unlist(lapply(turns, function(turn) {
    results <- c(
      unlist(turn$objects),
      unlist(lapply(turn$steps, \(step) c(step$output, step$plots)))
    )
    if (length(results)) text_hash(results)
  })))
}

# Each chunk is a conversation of its own, so it is the same whether those before it were
# asked or replayed.
turns_transcript <- function(turns, settings) {
  told <- lapply(turns, function(turn) {
    steps <- lapply(turn$steps, function(step) {
      output <- if (settings$share_data == "all") step$shown
      c(
        if (!is.null(step$text)) paste("You:", step$text),
        if (identical(step$tool, "eval_r")) c("You ran:", fenced(step$input$code, "r")),
        if (!is.null(step$tool) && step$tool != "eval_r") paste("You used", step$title),
        if (is_text(output)) c("Result:", substr(output, 1, 2000), if (nchar(output) > 2000) "...")
      )
    })
    c(paste("User:", turn$prompt), unlist(steps), "")
  })
  join_lines("[Earlier chunks of this document]", unlist(told), "[This chunk]")
}

# What lasts for one `knit()`, its child documents included. It is kept in that call's
# frame, so that it goes when the call ends.
knit_state <- function() {
  called_by <- function(frame, fun) frame > 0 && identical(sys.function(frame), fun)
  parents <- sys.parents()
  frame <- Find(
    \(frame) called_by(frame, knitr::knit) && !called_by(parents[[frame]], knitr::knit_child),
    seq_along(parents),
    right = TRUE
  )
  if (is.null(frame)) {
    # An editor is running the chunk alone.
    return(NULL)
  }
  env <- sys.frame(frame)
  if (is.null(env$.hal)) {
    env$.hal <- knit <- new.env(parent = emptyenv())
    # rmarkdown knits a copy of a file that has a space in its name.
    if (isNamespaceLoaded("rmarkdown") && called_by(parents[[frame]], rmarkdown::render)) {
      knit$input <- sys.frame(parents[[frame]])$original_input
    }
    on_exit_of(env, \() records_prune(knit, !is.null(returnValue())))
  }
  env$.hal
}
