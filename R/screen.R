# What the console shows of a turn. This runs for each piece of text and each
# step, so it uses plain `cat()`: cli's formatting costs milliseconds a call.

max_body_lines <- 40
max_result_lines <- 4
# A line of a result that starts with this is always shown, and whole.
data_notes_start <- "[Data notes"

screen_new <- function(settings, echo, streams = settings$stream) {
  attended <- is_interactive()
  screen <- new.env(parent = emptyenv())
  screen$echo <- echo
  screen$colour <- attended && settings$use_colors && cli::num_ansi_colors() > 1
  screen$width <- screen_width()
  screen$spins <- echo != "none" && !is.null(screen$width)
  screen$marks <- if (attended && cli::is_utf8_output()) {
    list(
      call = "\u25cf",
      bar = "\u2502",
      end = "\u2514",
      spin = intToUtf8(0x2800 + c(11, 25, 57, 56, 60, 52, 38, 39, 7, 15), TRUE)
    )
  } else {
    list(call = "*", bar = "|", end = "=", spin = c("-", "\\", "|", "/"))
  }
  screen$markdown <- if (screen$colour || screen$spins) {
    markdown_new(list(colour = screen$colour, width = screen$width))
  }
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

# The console's width, or `NULL` if output is not going to one.
screen_width <- function() {
  if (is_interactive() && sink.number() == 0 && cli::is_dynamic_tty(stdout())) {
    max(20, cli::console_width())
  }
}

# Breaks long lines after a space where it can, and drops no character.
text_fold <- function(lines, width) {
  long <- if (!is.null(width)) which(nchar(lines, "width") > width)
  if (!length(long)) {
    return(lines)
  }
  pieces <- as.list(lines)
  pieces[long] <- lapply(lines[long], function(line) {
    # A character may take two columns.
    most <- if (nchar(line, "width") > nchar(line)) width %/% 2 else width
    pattern <- sprintf(".{1,%1$d}$|.{0,%2$d}\\S |.{1,%1$d}", most, most - 2)
    regmatches(line, gregexpr(pattern, line, perl = TRUE))[[1]]
  })
  unlist(pieces, use.names = FALSE)
}

# A notice that fits the console.
screen_inform <- function(..., width = screen_width()) {
  hal_inform(paste(text_fold(text_lines(paste0(...)), width), collapse = "\n"))
}

now <- function() {
  unclass(Sys.time())
}

paint <- function(screen, text, code) {
  if (screen$colour) paste0("\033[", code, "m", text, "\033[0m") else text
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
  } else {
    cat(paint(screen, text_visible(gsub("\r", "", text, fixed = TRUE)), 2))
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
    cat("\r", strrep(" ", 12), "\r", sep = "")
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
    frame <- screen$marks$spin[[floor(time * 10) %% length(screen$marks$spin) + 1]]
    cat(
      "\r",
      paint(screen, sprintf("%s %d s", frame, as.integer(time - screen$started)), 2),
      " ",
      sep = ""
    )
    screen_flush(screen, time)
  } else if (screen$unflushed) {
    screen_flush(screen, time)
  }
}

screen_call <- function(screen, event) {
  screen_break(screen)
  screen$shown <- NULL
  screen$active <- now()
  if (screen$echo == "all" && screen_block(screen, event, max_body_lines)) {
    screen$shown <- event[c("tool", "preview")]
  }
  screen$call <- event$call
}

# What a running call says of its progress.
screen_progress <- function(screen, text) {
  if (screen$echo == "all") {
    # The watchdog's clock may be on this line.
    cat(if (screen$spins && isatty(stderr())) "\r\033[K")
    screen_notice(screen, "    ", text)
  }
}

# Shows a call's name and body, and says whether that was all of it.
screen_block <- function(screen, event, most) {
  preview <- event$preview
  title <- if (nzchar(preview$title)) paste0(" ", text_visible(preview$title))
  lines <- text_lines(preview$body)
  left <- length(lines) - most
  if (left > 0) {
    lines <- c(lines[seq_len(most)], sprintf("... %d more lines", left))
  }
  codes <- if (screen$colour && preview$diff) {
    c(`+` = 32, `-` = 31, `@` = 2)[substr(lines, 1, 1)]
  } else {
    36
  }
  bars <- screen$marks$bar
  if (!is.null(screen$width) && any(nchar(lines, "width") > screen$width - 4)) {
    # The rest of a line has no bar, so that it does not look like a line of its own.
    pieces <- lapply(lines, text_fold, screen$width - 4)
    bars <- ifelse(sequence(lengths(pieces)) == 1, bars, " ")
    codes <- rep(rep_along(lines, codes), lengths(pieces))
    lines <- unlist(pieces)
  }
  if (screen$colour && length(lines)) {
    lines <- paint(screen, lines, ifelse(is.na(codes), 0, codes))
  }
  cat(
    paint(screen, paste(screen$marks$call, text_visible(event$tool)), 1),
    title,
    "\n",
    if (length(lines)) paste0("  ", paint(screen, bars, 2), " ", lines, "\n"),
    sep = ""
  )
  screen_flush(screen, screen$active)
  left <= 0
}

screen_result <- function(screen, event) {
  screen_break(screen)
  screen$active <- now()
  if (screen$echo != "all" || !nzchar(event$output)) {
    return(invisible())
  }
  lines <- text_lines(event$output)
  if (event$status == "denied") {
    lines <- if (stopped_line %in% lines) "Stopped there." else "Not run."
  }
  if (!screen$local_results) {
    lines <- result_excerpt(
      lines,
      event$status == "failed",
      (screen$width %||% getOption("width")) - 4
    )
  }
  # Calls that read run side by side, so a result may not follow its own call.
  if (!identical(screen$call, event$call)) {
    lines <- c(paste0(text_visible(trimws(paste(event$tool, event$preview$title))), ":"), lines)
  }
  screen$call <- NULL
  screen$unflushed <- TRUE
  lines <- text_fold(lines, if (!is.null(screen$width)) screen$width - 4)
  marks <- c(screen$marks$end, rep(" ", length(lines) - 1))
  cat(
    paste0(
      paint(screen, paste0("  ", marks, " ", lines), if (event$status == "completed") 2 else 33),
      "\n"
    ),
    sep = ""
  )
}

# The start of a result, or for a failure its end, where the error is.
result_excerpt <- function(lines, failed, width) {
  notes <- lines[startsWith(lines, data_notes_start)]
  lines <- lines[
    nzchar(lines) & !lines %in% notes & !grepl("^\\[(Variables of|In statement) ", lines)
  ]
  left <- length(lines) - max_result_lines
  if (left > 1) {
    more <- sprintf("... %d more lines", left)
    lines <- if (failed) {
      # The message of an error matters more than the notes after it.
      first <- min(left + 1, utils::tail(grep("^Error: ", lines), 1))
      shown <- lines[first - 1 + seq_len(max_result_lines)]
      if (first > 1) c(more, shown) else c(shown, more)
    } else {
      c(lines[seq_len(max_result_lines)], more)
    }
  }
  most <- max(16, width) * if (failed) 4 else 1
  long <- nchar(lines, "width") > most
  if (any(long)) {
    lines[long] <- paste0(strtrim(lines[long], most - 3), "...")
  }
  c(lines, notes)
}

text_lines <- function(text) {
  strsplit(text_visible(text), "\n", fixed = TRUE)[[1]]
}

# Shows all of what is being asked about, unless it is on the screen already.
screen_question <- function(screen, subject, lines) {
  screen_break(screen)
  if (!identical(screen$shown, subject[c("tool", "preview")])) {
    screen_block(screen, subject, Inf)
  }
  lines <- lapply(lines, \(line) text_fold(text_lines(line), screen$width))
  cat(paste0(c(paint(screen, lines[[1]], "1;33"), unlist(lines[-1])), "\n"), sep = "")
}

screen_notice <- function(screen, ...) {
  screen_break(screen)
  screen_inform(..., width = screen$width)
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
  screen_inform(seconds, tokens, cost, "]", width = screen$width)
}
