# What the console shows of a turn. This runs for each piece of text and each step, so Rust's
# `console` module formats it: cli's formatting costs milliseconds a call.

max_body_lines <- 40

screen_new <- function(settings, echo, streams = settings$stream) {
  screen <- new.env(parent = emptyenv())
  screen$echo <- echo
  screen$look <- console_look(settings$use_colors)
  screen$spins <- echo != "none" && !is.null(screen$look$width)
  screen$markdown <- if (screen$look$colours > 1 || screen$spins) markdown_new(screen$look)
  screen$streams <- streams
  screen$thoughts <- settings$show_thoughts
  screen$local_results <- settings$share_data == "schema"
  screen$flush_every <- c(instant = 0, fast = 0.02, medium = 0.05, slow = 0.1)[[
    settings$stream_speed
  ]]
  screen$started <- screen$flushed <- screen$active <- now()
  # What the open line holds: "text", "thought", "spinner" or nothing.
  screen$open <- ""
  screen$mid_line <- FALSE
  screen$unflushed <- FALSE
  screen$held <- character()
  screen
}

# What the console can show, as Rust's `Look`.
console_look <- function(use_colors = !isFALSE(getOption("hal.use_colors"))) {
  if (!is_interactive()) {
    return(list(colours = 1))
  }
  colours <- if (use_colors) cli::num_ansi_colors() else 1
  list(
    colours = colours,
    width = screen_width(),
    unicode = cli::is_utf8_output(),
    links = colours > 1 && cli::ansi_has_hyperlink_support()
  )
}

# The console's width, or `NULL` if output is not going to one.
screen_width <- function() {
  if (is_interactive() && sink.number() == 0 && cli::is_dynamic_tty(stdout())) {
    max(20, cli::console_width())
  }
}

now <- function() {
  unclass(Sys.time())
}

screen_text <- function(screen, text, kind) {
  if (screen$echo == "none" || (kind == "thought" && !screen$thoughts)) {
    return(invisible())
  }
  if (screen$open != kind) {
    screen_break(screen)
    screen$open <- kind
  }
  screen$held[[length(screen$held) + 1]] <- text
  if (screen$streams) {
    screen_release(screen, last = FALSE)
  }
}

# What has been shown of a reply can't be taken back, but what is still held can.
screen_discard <- function(screen) {
  screen$held <- character()
  screen_break(screen)
}

screen_release <- function(screen, last) {
  text <- paste(screen$held, collapse = "")
  screen$held <- character()
  if (nzchar(text)) {
    screen$mid_line <- !endsWith(text, "\n")
  }
  if (screen$open == "text" && !is.null(screen$markdown)) {
    cat(markdown_push(screen$markdown, text, last))
  } else if (screen$look$colours > 1) {
    cat(look_notice(screen$look["colours"], gsub("\r", "", text, fixed = TRUE), "quiet"))
  } else {
    cat(text_visible(gsub("\r", "", text, fixed = TRUE)))
  }
  screen$active <- now()
  screen$unflushed <- TRUE
  if (screen$active - screen$flushed >= screen$flush_every) {
    screen_flush(screen, screen$active)
  }
}

screen_flush <- function(screen, time) {
  utils::flush.console()
  screen$flushed <- time
  screen$unflushed <- FALSE
}

# Ends whatever is open, so that the next output starts on a clean line.
screen_break <- function(screen) {
  if (screen$open == "") {
    return(invisible())
  }
  if (screen$open == "spinner") {
    cat(look_clock(screen$look, NULL))
  } else {
    screen_release(screen, last = TRUE)
    cat(if (screen$mid_line) "\n")
  }
  screen$open <- ""
  screen$mid_line <- FALSE
}

# Called while nothing is happening.
screen_wait <- function(screen) {
  if (!screen$spins && !screen$unflushed) {
    return(invisible())
  }
  time <- now()
  if (screen$spins && screen$open == "" && time - screen$active > 0.1) {
    screen$open <- "spinner"
  }
  if (screen$open == "spinner" && time - screen$flushed >= 0.08) {
    cat(look_clock(screen$look, time - screen$started))
    screen_flush(screen, time)
  } else if (screen$unflushed) {
    screen_flush(screen, time)
  }
}

screen_call <- function(screen, event) {
  screen_break(screen)
  screen$active <- now()
  screen$shown <- if (screen$echo == "all" && screen_block(screen, event, max_body_lines)) event
  screen$call <- event$call
}

# What a running call has printed, or says of its progress.
screen_progress <- function(screen, text) {
  if (screen$echo == "all" && is_interactive()) {
    screen_break(screen)
    cat(look_progress(screen$look, text))
    screen_flush(screen, now())
  }
}

# Shows a call's name and up to `most` lines of its body, and says whether that was all of it.
screen_block <- function(screen, event, most = NULL) {
  block <- look_call(screen$look, c(event$preview, tool = event$tool, most = most))
  cat(block$text)
  screen_flush(screen, screen$active)
  block$is_whole
}

screen_result <- function(screen, event) {
  screen_break(screen)
  screen$active <- now()
  if (screen$echo != "all" || !nzchar(event$output)) {
    return(invisible())
  }
  outcome <- list(
    # Calls that read run side by side, so a result may not follow its own call.
    heading = if (!identical(screen$call, event$call)) {
      trimws(paste(event$tool, event$preview$title))
    },
    output = if (event$status != "denied") {
      event$output
    } else if (grepl(stopped_line, event$output, fixed = TRUE)) {
      "Stopped there."
    } else {
      "Not run."
    },
    failed = event$status != "completed",
    whole = screen$local_results
  )
  screen$call <- NULL
  screen$unflushed <- TRUE
  cat(look_result(screen$look, outcome))
}

text_lines <- function(text) {
  strsplit(text_visible(text), "\n", fixed = TRUE)[[1]]
}

# Shows all of what is being asked about, unless it is on the screen already.
screen_question <- function(screen, subject, question, choices = NULL) {
  screen_break(screen)
  if (!identical(screen$shown[c("tool", "preview")], subject[c("tool", "preview")])) {
    screen_block(screen, subject)
  }
  writeLines(look_notice(screen$look, question, "bold"))
  writeLines(as.character(lapply(choices, look_notice, look = screen$look, style = "plain")))
}

screen_notice <- function(screen, ..., routine = FALSE) {
  screen_break(screen)
  hal_inform(..., routine = routine)
  screen$active <- now()
}

screen_footer <- function(screen, usage) {
  cached <- if (usage$cached_tokens > 0) sprintf(" (%s cached)", commas(usage$cached_tokens))
  tokens <- if (usage$input_tokens + usage$output_tokens > 0) {
    read <- paste0(commas(usage$input_tokens), " tokens in", cached)
    sprintf(", %s, %s out", read, commas(usage$output_tokens))
  }
  cost <- if (isTRUE(usage$cost > 0)) {
    sprintf(if (usage$cost < 0.1) ", $%.4f" else ", $%.2f", usage$cost)
  }
  seconds <- sprintf("[%.1f s", now() - screen$started)
  hal_inform(seconds, tokens, cost, "]", routine = TRUE)
}
