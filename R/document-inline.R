# A `{hal}` chunk that is run alone in the editor. It uses the record that Knit uses, so what is
# asked in one is replayed in the other.

# Stands in for the state of a knit that has come as far as this chunk. Until `frame` ends, the working
# directory is a knit's too.
local_inline_knit <- function(options, frame) {
  prompt <- chunk_prompt(options$code)
  knit <- new.env(parent = emptyenv())
  document <- if (editor_at_hand()) or_else(rstudioapi::getSourceEditorContext(), NULL)
  prompts <- chunk_prompts(document$contents)
  if (!is_text(document$path) || !prompt %in% prompts) {
    return(knit)
  }
  knit$input <- normalizePath(document$path, "/")
  old <- setwd(knitr::opts_knit$get("root.dir") %||% dirname(knit$input))
  on_exit_of(frame, \() setwd(old))
  record <- record_open(knit, chunk_record_path(options, knit))
  for (earlier in prompts[seq_len(match(prompt, prompts) - 1)]) {
    turn <- record$turns[[record_claim(record, text_mask(earlier))]]
    # The record has only the hashes of results.
    ran <- the$cache$inline_turns[[turn_key(knit, turn)]]
    knit$turns <- c(knit$turns, if (!is.null(turn$steps)) list(ran %||% turn))
  }
  knit
}

# Keeps the text of a turn's results, of which the model is told in later chunks.
inline_remember <- function(knit, turn) {
  turn$steps <- lapply(turn$steps, \(step) step[!names(step) %in% c("figures", "tables")])
  the$cache$inline_turns[turn_key(knit, turn)] <- list(turn)
}

turn_key <- function(knit, turn) {
  text_hash(c(knit$input, turn$prompt, turns_seen(list(turn))))
}

# The prompts of a document's `{hal}` chunks that Knit would run.
chunk_prompts <- function(lines) {
  is_run <- function(block) {
    options <- c(block$info, grep("^#\\|", block$lines, value = TRUE))
    grepl("^\\{hal[ ,}]", block$info) && !any(grepl("\\beval *[=:] *(FALSE|F|false)\\b", options))
  }
  blocks <- Filter(is_run, fenced_blocks(as_utf8(as.character(lines))))
  vapply(blocks, \(block) chunk_prompt(block$lines), "")
}

# RStudio takes a list of text, images and data frames. It can't render Markdown there, so the reply
# is styled as in the console.
inline_chunk <- function(steps, options) {
  look <- list(colours = 256, width = getOption("width"), unicode = TRUE)
  styled <- \(text) paste0(markdown_push(markdown_new(look), text_mask(text), TRUE), "\n\n")
  image <- function(page) {
    file <- tempfile("hal-figure-", fileext = ".png")
    grDevices::png(file, options$fig.width[[1]], options$fig.height[[1]] / 1.5, "in", res = 120)
    on.exit(grDevices::dev.off())
    grDevices::replayPlot(page)
    structure(file, class = "knit_image_paths")
  }
  table <- function(x) {
    if (inherits(x, "knitr_kable") && identical(attr(x, "format"), "pipe")) {
      return(styled(join_lines(unclass(x))))
    }
    print(x)
    styled(sprintf("*A %s is in the Viewer. Knit puts it here.*", class(x)[[1]]))
  }
  parts <- lapply(steps, function(step) {
    c(lapply(step$text, styled), lapply(step$figures, image), lapply(step$tables, table))
  })
  as.list(unlist(parts, recursive = FALSE))
}
