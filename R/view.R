# What the console shows of a turn. This runs for each piece of text and each
# step, so it uses plain `cat()`: cli's formatting costs milliseconds a call.

max_body_lines <- 40
max_result_lines <- 4

view_new <- function(settings, echo) {
  attended <- is_interactive()
  view <- new.env(parent = emptyenv())
  view$echo <- echo
  view$colour <- attended && settings$use_colors && cli::num_ansi_colors() > 1
  view$width <- screen_width()
  view$spins <- echo != "none" && !is.null(view$width)
  view$marks <- if (attended && cli::is_utf8_output()) {
    list(
      call = "\u25cf",
      bar = "\u2502",
      end = "\u2514",
      spin = intToUtf8(0x2800 + c(11, 25, 57, 56, 60, 52, 38, 39, 7, 15), TRUE)
    )
  } else {
    list(call = "*", bar = "|", end = "=", spin = c("-", "\\", "|", "/"))
  }
  view$markdown <- if (view$colour || view$spins) {
    markdown_new(list(colour = view$colour, width = view$width))
  }
  # In a document, the reply may be left to the caller, or the output be taken as Markdown.
  view$mute <- view$markdown_page <- FALSE
  view$streams <- settings$stream
  view$thoughts <- settings$show_thoughts
  view$local_results <- settings$share_data == "schema"
  view$flush_every <- c(instant = 0, fast = 0.02, medium = 0.05, slow = 0.1)[[
    settings$stream_speed
  ]]
  view$started <- view$flushed <- view$active <- now()
  # What the open line holds: "text", "thought", "spinner" or nothing.
  view$open <- ""
  view$mid_line <- FALSE
  view$unflushed <- FALSE
  view$held <- character()
  view$titles <- list()
  view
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

paint <- function(view, text, code) {
  if (view$colour) paste0("\033[", code, "m", text, "\033[0m") else text
}

view_text <- function(view, text, kind) {
  if (view$echo == "none" || view$mute || (kind == "thought" && !view$thoughts)) {
    return(invisible())
  }
  if (view$open != kind) {
    view_break(view)
    view$open <- kind
  }
  view$held[[length(view$held) + 1]] <- text
  if (view$streams) {
    view_release(view, last = FALSE)
  }
}

# What has been shown of a reply can't be taken back, but what is still held can.
view_discard <- function(view) {
  view$held <- character()
  view_break(view)
}

view_release <- function(view, last) {
  text <- paste(view$held, collapse = "")
  view$held <- character()
  if (nzchar(text)) {
    view$mid_line <- !endsWith(text, "\n")
  }
  if (view$markdown_page) {
    cat("\n", markdown_safe(text), "\n\n", sep = "")
  } else if (view$open == "text" && !is.null(view$markdown)) {
    cat(markdown_push(view$markdown, text, last))
  } else {
    cat(paint(view, text_visible(gsub("\r", "", text, fixed = TRUE)), 2))
  }
  view$active <- now()
  view$unflushed <- TRUE
  if (view$active - view$flushed >= view$flush_every) {
    view_flush(view, view$active)
  }
}

view_flush <- function(view, time) {
  utils::flush.console()
  view$flushed <- time
  view$unflushed <- FALSE
}

# Ends whatever is open, so that the next output starts on a clean line.
view_break <- function(view) {
  if (view$open == "") {
    return(invisible())
  }
  if (view$open == "spinner") {
    cat("\r", strrep(" ", 12), "\r", sep = "")
  } else {
    view_release(view, last = TRUE)
    cat(if (view$mid_line) "\n")
  }
  view$open <- ""
  view$mid_line <- FALSE
}

# Called while nothing is happening.
view_wait <- function(view) {
  if (!view$spins && !view$unflushed) {
    return(invisible())
  }
  time <- now()
  if (view$spins && view$open == "" && time - view$active > 0.1) {
    view$open <- "spinner"
  }
  if (view$open == "spinner" && time - view$flushed >= 0.08) {
    frame <- view$marks$spin[[floor(time * 10) %% length(view$marks$spin) + 1]]
    cat(
      "\r",
      paint(view, sprintf("%s %d s", frame, as.integer(time - view$started)), 2),
      " ",
      sep = ""
    )
    view_flush(view, time)
  } else if (view$unflushed) {
    view_flush(view, time)
  }
}

view_call <- function(view, event) {
  view_break(view)
  view$shown <- NULL
  view$active <- now()
  if (view$markdown_page) {
    page_call(event)
  } else if (view$echo == "all" && view_block(view, event, max_body_lines)) {
    view$shown <- event[c("tool", "preview")]
  }
  view$call <- event$call
  view$titles[[event$call]] <- paste(event$tool, event$preview$title)
}

# Shows a call's name and body, and says whether that was all of it.
view_block <- function(view, event, most) {
  preview <- event$preview
  title <- if (nzchar(preview$title)) paste0(" ", text_visible(preview$title))
  lines <- text_lines(preview$body)
  left <- length(lines) - most
  if (left > 0) {
    lines <- c(lines[seq_len(most)], sprintf("... %d more lines", left))
  }
  codes <- if (view$colour && preview$diff) {
    c(`+` = 32, `-` = 31, `@` = 2)[substr(lines, 1, 1)]
  } else {
    36
  }
  bars <- view$marks$bar
  if (!is.null(view$width) && any(nchar(lines, "width") > view$width - 4)) {
    # The rest of a line has no bar, so that it does not look like a line of its own.
    pieces <- lapply(lines, text_fold, view$width - 4)
    bars <- ifelse(sequence(lengths(pieces)) == 1, bars, " ")
    codes <- rep(rep_along(lines, codes), lengths(pieces))
    lines <- unlist(pieces)
  }
  if (view$colour && length(lines)) {
    lines <- paint(view, lines, ifelse(is.na(codes), 0, codes))
  }
  cat(
    paint(view, paste(view$marks$call, text_visible(event$tool)), 1),
    title,
    "\n",
    if (length(lines)) paste0("  ", paint(view, bars, 2), " ", lines, "\n"),
    sep = ""
  )
  view_flush(view, view$active)
  left <= 0
}

view_result <- function(view, event) {
  view_break(view)
  title <- view$titles[[event$call]]
  view$titles[[event$call]] <- NULL
  view$active <- now()
  if (view$echo != "all" || view$markdown_page || !nzchar(event$output)) {
    return(invisible())
  }
  lines <- if (event$status == "denied") "Not run." else text_lines(event$output)
  if (!view$local_results) {
    lines <- result_excerpt(
      lines,
      event$status == "failed",
      (view$width %||% getOption("width")) - 4
    )
  }
  # Calls that read run side by side, so a result may not follow its own call.
  if (!identical(view$call, event$call)) {
    lines <- c(paste0(text_visible(trimws(title)), ":"), lines)
  }
  view$call <- NULL
  view$unflushed <- TRUE
  lines <- text_fold(lines, if (!is.null(view$width)) view$width - 4)
  marks <- c(view$marks$end, rep(" ", length(lines) - 1))
  cat(
    paste0(
      paint(view, paste0("  ", marks, " ", lines), if (event$status == "completed") 2 else 33),
      "\n"
    ),
    sep = ""
  )
}

# The start of a result, or for a failure its end, where the error is.
result_excerpt <- function(lines, failed, width) {
  lines <- lines[nzchar(lines)]
  left <- length(lines) - max_result_lines
  if (left > 1) {
    more <- sprintf("... %d more lines", left)
    lines <- if (failed) {
      c(more, lines[-seq_len(left)])
    } else {
      c(lines[seq_len(max_result_lines)], more)
    }
  }
  most <- max(16, width) * if (failed) 4 else 1
  long <- nchar(lines, "width") > most
  if (any(long)) {
    lines[long] <- paste0(strtrim(lines[long], most - 3), "...")
  }
  lines
}

text_lines <- function(text) {
  strsplit(text_visible(text), "\n", fixed = TRUE)[[1]]
}

# Shows all of what is being asked about, unless it is on the screen already.
view_question <- function(view, subject, lines) {
  view_break(view)
  if (!identical(view$shown, subject[c("tool", "preview")])) {
    view_block(view, subject, Inf)
  }
  lines <- lapply(lines, \(line) text_fold(text_lines(line), view$width))
  cat(paste0(c(paint(view, lines[[1]], "1;33"), unlist(lines[-1])), "\n"), sep = "")
}

view_notice <- function(view, ...) {
  view_break(view)
  screen_inform(..., width = view$width)
  view$active <- now()
}

view_footer <- function(view, usage) {
  cached <- if (usage$cached_tokens > 0) {
    sprintf(" (%s cached)", commas(usage$cached_tokens))
  } else {
    ""
  }
  tokens <- if (usage$input_tokens + usage$output_tokens > 0) {
    sprintf(
      ", %s tokens in%s, %s out",
      commas(usage$input_tokens),
      cached,
      commas(usage$output_tokens)
    )
  }
  screen_inform(sprintf("[%.1f s", now() - view$started), tokens, "]", width = view$width)
}
