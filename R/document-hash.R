# Hashes of what a call showed the model. They change with the data, and not with the
# machine, the hour or what ran before.

text_hash <- function(text) {
  substr(cli::hash_sha256(as_utf8(paste(text, collapse = "\n"))), 1, 16)
}

# Output that differs from run to run. What these patterns match is left out of the hash.
volatile_output <- c(
  address = "\\b0x[0-9a-fA-F]{6,16}\\b|<(environment|bytecode|pointer): [0-9a-fA-F]+>",
  bytecode = "(?m)^<bytecode: [^>]*>$",
  temporary = "[^\\s\"'<>]*Rtmp[[:alnum:]]{6}[^\\s\"'<>]*|\\bfile[0-9a-f]{9,}\\b",
  hal_note = paste0(
    "(?m)^\\[((created|changed|removed|wrote|deleted):|Drew|The plot could not|Data notes on|Raised",
    "|Variables of|In statement|The user sees the plot,|Opened the data viewer) .*\\]$"
  ),
  system_time = "(?m)^ *(user +system +)?elapsed *\n[ 0-9.e-]+$",
  elapsed = "(?i)[0-9.]+ *(ms|s|secs?|seconds) elapsed"
)

# Durations could be the user's data, so `clock_output` is left out of the hash only if the code
# matches `clock_code`.
clock_code <- "\\b(Sys\\.time|proc\\.time|system\\.time|now|date|toc|mark|microbenchmark)\\("
clock_output <- c(
  duration = "[0-9][0-9.e-]* *(ns|[u\u00b5m]s|s|secs?|seconds|mins?)\\b",
  labelled = "(?i)\\b(elapsed|took|time)[ :=]+[0-9][0-9.e-]*"
)

output_hash <- function(text, code, began, sorted = FALSE) {
  patterns <- c(rev(volatile_output), if (any(grepl(clock_code, code))) clock_output)
  for (pattern in patterns) {
    text <- gsub(pattern, "", text, perl = TRUE)
  }
  text <- gsub(getwd(), ".", text, fixed = TRUE)
  stamps <- gregexpr(
    "[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(\\.[0-9]+)?( [A-Z]{3,4})?",
    text
  )
  regmatches(text, stamps) <- lapply(regmatches(text, stamps), function(found) {
    time <- unclass(as.POSIXct(found, format = "%Y-%m-%d %H:%M:%S"))
    replace(found, which(time >= began - 1 & time <= now()), "")
  })
  lines <- trimws(gsub("[ \t]+", " ", strsplit(text, "\r?\n")[[1]]))
  lines <- lines[nzchar(lines)]
  text_hash(if (sorted) sort(lines, method = "radix") else lines)
}

# From what the display list says to draw. An image's bytes would depend on the fonts.
plot_hash <- function(page) {
  parts <- list()
  measured <- FALSE
  last <- ""
  for (entry in as.list(page[[1]])) {
    operation <- entry[[2]][[1]]
    name <- if (inherits(operation, "NativeSymbolInfo")) operation$name else ""
    # A legend measures its text, is placed by the font, and ends by writing that text.
    if (name %in% c("C_strWidth", "C_strHeight")) {
      measured <- TRUE
      last <- name
    } else if (draws(entry)) {
      measured <- measured && name != "C_plot_window" && (last != "C_text" || name == "C_text")
      last <- name
      parts[[length(parts) + 1]] <- c(name, drawn_values(as.list(entry[[2]])[-1], !measured))
    }
  }
  text_hash(unlist(parts))
}

# In a grob, these hold counters, or sizes that come from the font.
ignored_grob_fields <- c("name", "childrenOrder", "vp", "childrenvp", "layout", "widths", "heights")

drawn_values <- function(x, numbers) {
  if (inherits(x, "unit")) {
    places <- grid::unitType(x) %in% c("native", "npc")
    if (any(places)) drawn_values(as.numeric(x[places]), numbers)
  } else if (is.double(x)) {
    if (numbers) {
      cli::hash_raw_md5(writeBin(signif(as.vector(unclass(x)), 7) + 0, raw(), endian = "little"))
    }
  } else if (is.atomic(x)) {
    as.character(x)
  } else if (is.language(x)) {
    deparse(x)
  } else if (is.list(x) && !inherits(x, c("viewport", "path"))) {
    x <- as.list(unclass(x))
    unlist(
      lapply(x[!names_of(x) %in% ignored_grob_fields], drawn_values, numbers),
      use.names = FALSE
    )
  }
}
