# Where a chunk's calls run, asked or replayed alike: with a known seed, on a device of
# their own, and noted as steps. A step is a piece of `text`, or a call of a `tool`. A call
# that is replayed has its `input` and the hashes of its `output` and `plots`.

replayed_readers <- c("view", "grep", "glob")

# The user's own R functions, unless they act outside the session.
is_replayed_tool <- function(tool) {
  !is.null(tool) && tool_source(tool) == "session" && !identical(tool$effect, "external")
}

# All is put back when `frame` ends.
local_stage <- function(chunk, seed, frame = parent.frame()) {
  stage <- new.env(parent = emptyenv())
  stage$chunk <- chunk
  stage$steps <- list()
  stage$began <- now()
  stage$agent <- agent_new(tools = session_tools(), mode = "agent")
  random <- globalenv()$.Random.seed
  # How a value prints must not depend on where the document is knitted.
  old <- options(width = 80, cli.num_colors = 1, cli.unicode = FALSE, useFancyQuotes = FALSE)
  stage$figures <- figures_open(chunk$options)
  close <- function() {
    figures_close(stage$figures)
    options(old)
    if (is.null(random)) {
      rm(list = intersect(".Random.seed", names(globalenv())), envir = globalenv())
    } else {
      list2env(list(.Random.seed = random), globalenv())
    }
    conversation_close(stage$agent$conversation)
  }
  on_exit_of(frame, close)
  set.seed(seed)
  stage
}

# `...` goes to `request_new()`.
stage_turn <- function(stage, job, settings, route, ...) {
  request <- request_new(
    job,
    settings,
    route,
    knitr::knit_global(),
    ...,
    repeatable = TRUE,
    call = NULL
  )
  presenter <- presenter_with(
    console_presenter(settings, "none"),
    text = \(text) stage_text(stage, text),
    discard = \() stage_discard(stage),
    table = \(table) stage$tables <- c(stage$tables, list(table)),
    result = \(call) stage_call(stage, call),
    # Nobody undoes a knit, but the author should hear of what could not be undone.
    done = function(outcome) {
      changes <- outcome$checkpoint$changes
      lapply(changes_line(lapply(changes, `[`, which(changes$undoable %in% FALSE))), hal_inform)
    }
  )
  drive_now(stage$agent, request, presenter)
}

stage_text <- function(stage, text) {
  last <- length(stage$steps)
  if (last && !is.null(stage$steps[[last]]$text)) {
    stage$steps[[last]]$text <- paste0(stage$steps[[last]]$text, text)
  } else {
    stage$steps[[last + 1]] <- list(text = text)
  }
}

stage_discard <- function(stage) {
  last <- length(stage$steps)
  if (last && !is.null(stage$steps[[last]]$text)) {
    stage$steps[[last]] <- NULL
  }
}

stage_call <- function(stage, call) {
  # The record keeps code as text, and any other call's arguments as the JSON that they came in.
  arrays <- if (call$tool == "eval_r") "vector" else "list"
  call$input <- as.list(json_parse(call$input, arrays = arrays))
  title <- text_mask(trimws(paste(call$tool, call$preview$title)))
  step <- list(tool = call$tool, title = title, input = call$input)
  if (call$status == "denied") {
    chunk_stop(
      stage$chunk,
      sprintf(
        "was refused %s. %s",
        step_label(step),
        text_mask(call$refusal$message)
      ),
      "Reword the prompt, or allow it with `permission_policy` in an earlier chunk.",
      "refused"
    )
  }
  figures <- figures_take(stage$figures)
  tables <- stage$tables
  stage$tables <- NULL
  code <- if (call$tool == "eval_r") call$input[["code"]]
  step$shown <- text_mask(call$output)
  step$failed <- call$status == "failed"
  step$writes <- call$tool %in% c("edit", "create", "bash") && !step$failed
  if (
    is_string(code) ||
      call$tool %in% replayed_readers ||
      is_replayed_tool(stage$agent$tools[[call$tool]])
  ) {
    step$input <- rapply(call$input, text_mask, "character", how = "replace")
    step$redacted <- !identical(step$input, call$input)
    step$output <- output_hash(
      step$shown,
      code,
      stage$began,
      sorted = call$tool %in% c("grep", "glob")
    )
    step$figures <- if (!step$failed) figures
    step$tables <- if (!step$failed) tables
    step$plots <- unlist(lapply(step$figures, plot_hash))
  } else {
    step$input <- NULL
  }
  stage$steps[[length(stage$steps) + 1]] <- step
}

# The steps of a turn that has ended, as they are to be recorded.
steps_for_record <- function(steps) {
  written <- max(0, which(vapply(steps, \(step) isTRUE(step$writes), NA)))
  steps <- Map(steps, seq_along(steps), f = function(step, i) {
    if (!is.null(step$text)) {
      return(if (grepl("\\S", step$text)) list(text = text_mask(trimws(gsub("\r", "", step$text)))))
    }
    # The turn itself may have changed what it read, and that is not done again.
    if (i < written && step$tool %in% replayed_readers) {
      step[c("input", "output")] <- NULL
    }
    if (step$tool != "eval_r" || !is.null(step$output)) step
  })
  Filter(Negate(is.null), steps)
}

step_label <- function(step) {
  code <- step$input[["code"]]
  label <- if (step$tool == "eval_r" && is_string(code)) code else step$title %||% step$tool
  sprintf("`%s`", shorten(text_mask(label), 60))
}

# Records each page that is drawn, as knitr does for an R chunk.
figures_open <- function(options) {
  figures <- new.env(parent = emptyenv())
  figures$pages <- list()
  figures$before <- grDevices::dev.cur()
  figures$file <- tempfile("hal-figure-", fileext = ".png")
  open <- function(...) {
    grDevices::png(figures$file, options$fig.width[[1]], options$fig.height[[1]], "in", res = 72)
    grDevices::dev.control("enable")
    figures$device <- grDevices::dev.cur()
  }
  open()
  # In case the code closes it.
  figures$options <- options(device = open)
  figures$hooks <- lapply(set_names(page_hooks), getHook)
  turn_page <- function() {
    figures_keep(figures)
    figures$last <- NULL
  }
  on_ours <- function() identical(grDevices::dev.cur(), figures$device)
  setHook("before.plot.new", \() if (on_ours() && graphics::par("page")) turn_page())
  setHook("before.grid.newpage", \() if (on_ours()) turn_page())
  figures
}

figures_keep <- function(figures) {
  if (identical(grDevices::dev.cur(), figures$device)) {
    page <- grDevices::recordPlot()
    drawn <- sum(vapply(as.list(page[[1]]), draws, NA))
    if (drawn > (figures$last %||% 0)) {
      figures$pages[[length(figures$pages) + 1]] <- page
    }
    figures$last <- drawn
  }
}

# The pages that were drawn, or drawn on, since the last time.
figures_take <- function(figures) {
  figures_keep(figures)
  on.exit(figures$pages <- list())
  figures$pages
}

figures_close <- function(figures) {
  options(figures$options)
  for (name in page_hooks) {
    setHook(name, figures$hooks[[name]], "replace")
  }
  if (figures$device %in% grDevices::dev.list()) {
    grDevices::dev.off(figures$device)
  }
  if (figures$before %in% grDevices::dev.list()) {
    grDevices::dev.set(figures$before)
  }
  unlink(figures$file)
}
