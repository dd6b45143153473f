# A help page as plain text. `tools::Rd2txt()` would run the page's `\Sexpr` code,
# and spends a third of its characters on layout.

# Until `rd_prose()` has joined the source's lines, these stand for a line break and
# a space that must stay. Both count as white space.
hard_break <- "\f"
hard_space <- "\v"

rd_sections <- c(
  "description",
  "usage",
  "arguments",
  "format",
  "details",
  "value",
  "section",
  "note",
  "seealso",
  "examples"
)

rd_lines <- function(page) {
  sections <- lapply(rd_sections, function(name) {
    lapply(rd_parts(page, paste0("\\", name)), function(part) {
      title <- if (name == "section") {
        rd_prose(part[[1]])
      } else {
        sub("^(.)", "\\U\\1", name, perl = TRUE)
      }
      body <- switch(
        name,
        section = rd_prose(part[[2]]),
        usage = gsub("(\\()\n +|\n(\\))|\n +( )", "\\1\\2\\3", rd_code(part)),
        examples = gsub("(^|\n)##+", "\\1#", rd_code(part)),
        rd_prose(part)
      )
      c(paste("##", sub("^Seealso$", "See also", title)), strsplit(body, "\n", fixed = TRUE)[[1]])
    })
  })
  unlist(sections)
}

rd_prose <- function(rd) {
  text <- gsub("\n[ \t]*\n", hard_break, rd_text(rd))
  text <- gsub("[ \t\n]+", " ", text)
  text <- gsub(sprintf("[ %1$s]*%1$s[ %1$s]*", hard_break), "\n", text)
  trimws(gsub(hard_space, " ", text, fixed = TRUE))
}

rd_code <- function(rd) {
  trimws(gsub("[ \t]*\n([ \t]*\n)*", "\n", rd_text(rd)))
}

rd_parts <- function(rd, tag) {
  Filter(\(part) identical(attr(part, "Rd_tag"), tag), rd)
}

rd_text <- function(rd) {
  tag <- attr(rd, "Rd_tag") %||% ""
  all <- function() {
    if (is.list(rd)) paste(vapply(rd, rd_text, ""), collapse = "") else paste(rd, collapse = "")
  }
  line <- function(...) paste0(hard_break, ..., hard_break)
  for_text <- function() grepl("\\b(text|TRUE)\\b", rd_text(rd[[1]]))
  switch(
    tag,
    COMMENT = ,
    USERMACRO = ,
    `\\Sexpr` = ,
    `\\figure` = ,
    `\\dontshow` = ,
    `\\testonly` = ,
    `\\out` = "",
    `\\dots` = ,
    `\\ldots` = "...",
    `\\R` = "R",
    `\\cr` = hard_break,
    `\\tab` = " | ",
    `\\enc` = rd_text(rd[[1]]),
    `\\href` = ,
    `\\eqn` = rd_text(rd[[length(rd)]]),
    `\\deqn` = ,
    `\\tabular` = line(rd_text(rd[[length(rd)]])),
    `\\if` = if (for_text()) rd_text(rd[[2]]) else "",
    `\\ifelse` = rd_text(rd[[if (for_text()) 2 else 3]]),
    `\\method` = ,
    `\\S3method` = paste0(rd_text(rd[[1]]), ".", rd_text(rd[[2]])),
    `\\S4method` = sprintf("# For %s\n%s", rd_text(rd[[2]]), rd_text(rd[[1]])),
    `\\item` = if (length(rd) == 2) {
      line("- ", rd_text(rd[[1]]), ": ", trimws(rd_text(rd[[2]])))
    } else {
      paste0(hard_break, "- ")
    },
    `\\itemize` = ,
    `\\enumerate` = line(all()),
    `\\subsection` = paste0(line("### ", rd_text(rd[[1]])), rd_text(rd[[2]])),
    `\\preformatted` = line(chartr("\n ", paste0(hard_break, hard_space), all())),
    all()
  )
}
