# RStudio's and Positron's editor: what is unsaved in it, and replacing a verb's call.
# In any doubt, nothing is replaced.

# Whether R is running in RStudio or Positron. The search path is checked first, so that other
# sessions never load rstudioapi.
editor_at_hand <- function() {
  (isNamespaceLoaded("rstudioapi") || any(c("tools:rstudio", "tools:positron") %in% search())) &&
    is_interactive() &&
    requireNamespace("rstudioapi", quietly = TRUE) &&
    rstudioapi::isAvailable()
}

# Whether the editor has changes to this file that are not on disk.
editor_unsaved <- function(path) {
  normalizePath(path, "/", mustWork = FALSE) %in% editor_unsaved_paths()
}

editor_unsaved_paths <- function() {
  dirty <- lapply(editor_tabs(), \(tab) if (isTRUE(tab$dirty) && is_text(tab$path)) tab$path)
  normalizePath(as.character(unlist(c(dirty, editor_active_unsaved()))), "/", mustWork = FALSE)
}

# The path of the active tab, if that differs from the disk.
editor_active_unsaved <- function() {
  # The active tab is compared with the disk, since RStudio records a change only after a delay and
  # Positron reports no other tab.
  document <- tryCatch(rstudioapi::getSourceEditorContext(), error = \(error) NULL)
  if (!is_text(document$path)) {
    return(NULL)
  }
  path <- normalizePath(document$path, "/", mustWork = FALSE)
  held <- editor_text(document$contents)
  saved <- if (file.exists(path)) readLines(path, warn = FALSE, encoding = "UTF-8", skipNul = TRUE)
  saved <- editor_text(
    if (all(validUTF8(as.character(saved)))) saved else iconv(saved, "CP1252", "UTF-8")
  )
  # An editor takes a moment to load a file that hal has just written.
  stale <- identical(the$cache$tab_seen, c(path, held))
  if (identical(held, saved)) {
    the$cache$tab_seen <- c(path, held)
  }
  if (!identical(held, saved) && !stale) path
}

# A file's text, less what an editor changes as it loads it.
editor_text <- function(lines) {
  gsub("^\ufeff|\r|\n+$", "", paste(lines, collapse = "\n"))
}

# RStudio's API has no list of the open documents, but it keeps a file on each.
editor_tabs <- function() {
  project <- tryCatch(rstudioapi::getActiveProject(), error = \(error) NULL)
  homes <- if (is.null(project)) {
    c(
      Sys.getenv("RSTUDIO_DATA_HOME"),
      file.path(Sys.getenv("XDG_DATA_HOME", "~/.local/share"), "rstudio"),
      file.path(Sys.getenv("LOCALAPPDATA"), "RStudio")
    )
  } else {
    list.dirs(file.path(project, ".Rproj.user"), recursive = FALSE)
  }
  sessions <- list.files(
    file.path(homes[nzchar(homes)], "sources"),
    "^s(ession)?-",
    full.names = TRUE
  )
  files <- if (!in_positron()) list.files(sessions, "^[0-9A-F]{8}$", full.names = TRUE)
  read <- \(file) json_parse(join_lines(readLines(file, warn = FALSE, encoding = "UTF-8")))
  Filter(is.list, lapply(files, read))
}

# The active document, if it is a saved file.
editor_document <- function() {
  if (!length(the$turns) && editor_at_hand()) {
    document <- rstudioapi::getActiveDocumentContext()
    if (is_text(document$path) && !identical(document$id, "#console")) document
  }
}

editor_write <- function(document, range, text) {
  rstudioapi::modifyRange(rstudioapi::document_range(range[1:2], range[3:4]), text, document$id)
}

# `replacement(site)` gives the new text, or `NULL`. Says whether it was put in.
editor_replace <- function(call, replacement) {
  tryCatch(
    {
      document <- editor_document()
      site <- if (!is.null(document)) call_site(code_lines(document), call)
      text <- if (!is.null(site)) replacement(site)
      if (is.null(text)) {
        return(FALSE)
      }
      editor_write(document, site$range, text)
      TRUE
    },
    error = \(error) FALSE
  )
}

# The document's R code, with each line at its own line number. Tabs become spaces, since R's parser
# counts a tab as several columns.
code_lines <- function(document) {
  lines <- gsub("\t", " ", as_utf8(document$contents), fixed = TRUE)
  if (grepl("\\.[rq]md$", document$path, ignore.case = TRUE)) {
    # A chunk in a quote is left out, since its lines start with `>`.
    is_chunk <- \(block) grepl("^ *```+ *\\{[rR][ ,}]", lines[[block$first_line]])
    chunks <- Filter(is_chunk, fenced_blocks(lines))
    code <- unlist(lapply(chunks, \(chunk) chunk$first_line + seq_along(chunk$lines)))
    lines[!seq_along(lines) %in% code] <- ""
  }
  lines
}

# The one place in `lines` where `call` is written, or `NULL`.
call_site <- function(lines, call) {
  tokens <- utils::getParseData(parse(text = lines, keep.source = TRUE, encoding = "UTF-8"))
  parent_of <- function(id) tokens$parent[match(id, tokens$id)]
  named <- tokens$id[tokens$token == "SYMBOL_FUNCTION_CALL" & tokens$text == rlang::call_name(call)]
  sites <- lapply(parent_of(parent_of(named)), function(id) {
    node <- tokens[tokens$id == id, ]
    text <- lines[node$line1:node$line2]
    text[length(text)] <- substr(text[length(text)], 1, node$col2)
    text[1] <- substring(text[1], node$col1)
    written <- str2lang(paste(text, collapse = "\n"))
    siblings <- tokens[tokens$parent == node$parent & node$parent != 0, ]
    pipe <- identical(siblings$id[nrow(siblings)], id) && any(siblings$text %in% c("|>", "%>%"))
    ran <- if (pipe) call[-2] else call
    # Editors count a character beyond the basic plane as two columns.
    plain <- all(utf8ToInt(paste(lines[c(node$line1, node$line2)], collapse = "")) < 0x10000)
    if (identical(deparse(written), deparse(ran))) {
      range <- c(node$line1, node$col1, node$line2, node$col2 + 1)
      list(
        range = range,
        plain = plain,
        pipe = pipe,
        statement = node$parent == 0,
        argument = if (length(call) > 1) call[[2]]
      )
    }
  })
  sites <- Filter(length, sites)
  if (length(sites) == 1 && sites[[1]]$plain) sites[[1]]
}
