# The `r_help` tool. It reads the files of installed packages and loads none of them.

# Long help is sent in parts of this size. That leaves room for a closing line about the
# other parts, within the 16 kB at which a tool's result is cut.
max_help_bytes <- 14000

help_lookup <- function(topic, package = NULL) {
  query <- help_query(topic, package)
  folders <- help_folders(query$package)
  lines <- switch(
    query$kind,
    package = help_index(folders),
    vignette = help_vignette(query$name, folders),
    help_topic(query$name, folders) %||%
      help_otherwise(query, folders)
  )
  help_part(lines %||% stop(help_missing(query, folders), call. = FALSE), query)
}

# Takes a topic as people write it: `?mean`, `stats::lm()`, `vignette("dplyr")`.
help_query <- function(topic, package) {
  topic <- trimws(topic)
  part <- if (grepl(".#[0-9]{1,6}$", topic)) as.integer(sub(".*#", "", topic))
  asked <- if (is.null(part)) topic else sub("#[0-9]+$", "", topic)
  name <- sub("^vignette\\([\"']([^\"']+)[\"'].*\\)$", "vignette:\\1", asked)
  name <- gsub("^\\?(?=[[:alpha:].`])|(?<=.)\\(\\)$", "", name, perl = TRUE)
  if (grepl("^[[:alpha:]][[:alnum:].]*:::?[^:]", name)) {
    package <- sub("::.*", "", name)
    name <- sub("^[^:]*:::?", "", name)
  }
  name <- sub("^`(.+)`$", "\\1", name)
  kind <- "topic"
  if (grepl("^(package|vignette):", name)) {
    kind <- sub(":.*", "", name)
    name <- trimws(sub("^[a-z]*:", "", name))
  }
  if (kind == "package" && nzchar(name)) {
    package <- name
  } else if (!nzchar(name)) {
    kind <- "package"
  }
  package <- if (is_text(package)) package
  if (kind == "package" && is.null(package)) {
    stop("Give a topic, or `package:NAME` for a package's index.", call. = FALSE)
  }
  list(kind = kind, name = name, package = package, part = part %||% 1L, asked = asked)
}

# The folders to look in, named by package: the attached first, as for `?`.
help_folders <- function(package = NULL) {
  folders <- list.dirs(.libPaths(), recursive = FALSE)
  names(folders) <- basename(folders)
  loaded <- unique(c(.packages(), loadedNamespaces()))
  folders <- c(set_names(find.package(loaded), loaded), folders)
  folders <- folders[file.exists(file.path(folders, "Meta", "package.rds"))]
  folders <- folders[!duplicated(names(folders))]
  if (is.null(package)) {
    return(folders)
  }
  if (!package %in% names(folders)) {
    near <- near_names(package, names(folders))
    stop(
      sprintf("The package %s is not installed.", package),
      if (length(near)) sprintf(" Similar: %s.", listed(names(folders)[near])),
      call. = FALSE
    )
  }
  folders[package]
}

help_file <- function(folder, ...) {
  path <- file.path(folder, ...)
  if (file.exists(path)) readRDS(path)
}

help_description <- function(folder) {
  as.list(help_file(folder, "Meta", "package.rds")$DESCRIPTION)
}

help_heading <- function(name, folder, title) {
  about <- help_description(folder)
  sprintf("# %s {%s %s}: %s", name, about$Package, about$Version, shorten(title, 200))
}

help_topic <- function(name, folders) {
  files <- unlist(lapply(folders, \(folder) unname(help_file(folder, "help", "aliases.rds")[name])))
  files <- files[!is.na(files)]
  # A page that only says where an object came from is of no use.
  files <- files[order(files == "reexports")]
  if (!length(files)) {
    return(NULL)
  }
  package <- names(files)[[1]]
  pages <- new.env(parent = emptyenv())
  lazyLoad(file.path(folders[[package]], "help", package), pages, \(all) all == files[[1]])
  page <- pages[[files[[1]]]]
  others <- names(files)[-1][files[-1] != "reexports"]
  c(
    help_heading(name, folders[[package]], rd_text(rd_parts(page, "\\title"))),
    if (length(others)) sprintf("[Also a topic in: %s]", listed(others)),
    if (name %in% c(package, "index")) sprintf("[For the index, ask for package:%s]", package),
    rd_lines(page)
  )
}

help_otherwise <- function(query, folders) {
  if (query$name %in% names(folders)) {
    help_index(folders[query$name])
  } else if (tolower(query$name) == "index" && !is.null(query$package)) {
    help_index(folders)
  } else {
    help_vignette(query$name, folders)
  }
}

# One row for each help page that is meant for users, and one for each vignette.
help_entries <- function(folder) {
  pages <- help_file(folder, "Meta", "Rd.rds")
  public <- !vapply(pages$Keywords, \(words) "internal" %in% words, NA)
  vignettes <- help_file(folder, "Meta", "vignette.rds")
  list(
    topics = c(as.list(sprintf("vignette:%s", vignette_names(vignettes))), pages$Aliases[public]),
    titles = gsub("[[:space:]]+", " ", c(vignettes$Title, pages$Title[public]))
  )
}

help_index <- function(folder) {
  about <- help_description(folder)
  entries <- help_entries(folder)
  # S3 and S4 methods are left out, as they would crowd out the functions that users call.
  names <- vapply(
    entries$topics,
    function(topics) {
      generic <- sub("\\..*", "", topics)
      method <- endsWith(topics, "-method") | (generic != topics & generic %in% topics)
      listed(if (all(method)) topics else topics[!method], 20)
    },
    ""
  )
  c(
    help_heading("index", folder, about$Title %||% ""),
    shorten(about$Description %||% "", 600),
    if (length(names)) paste0(names, ": ", entries$titles) else "It was installed without its help."
  )
}

vignette_names <- function(vignettes) {
  tools::file_path_sans_ext(basename(as.character(vignettes$PDF)))
}

help_vignette <- function(name, folders) {
  for (folder in folders) {
    vignettes <- help_file(folder, "Meta", "vignette.rds")
    row <- match(name, vignette_names(vignettes))
    if (!is.na(row)) {
      return(c(
        help_heading(paste0("vignette:", name), folder, vignettes$Title[[row]]),
        vignette_lines(folder, vignettes$File[[row]], vignettes$PDF[[row]])
      ))
    }
  }
}

# A vignette's source is far shorter than the page that is built from it, so the source is
# read unless it takes its text from other files.
vignette_lines <- function(folder, source, built) {
  written <- grepl("\\.([rq]?md|[rs]nw|rtex)$", source, ignore.case = TRUE)
  if (written && endsWith(built, ".html") && file.exists(file.path(folder, "doc", source))) {
    lines <- readLines(file.path(folder, "doc", source), warn = FALSE, skipNul = TRUE)
    written <- length(lines) > 40 &&
      !any(grepl("^(```|#\\|).*\\bchild *[=:]", lines, useBytes = TRUE))
  }
  path <- file.path(folder, "doc", if (written) source else built)
  if (!file.exists(path) || grepl("\\.pdf$", path)) {
    return(paste(
      "It has no text that can be read here. The user can open",
      file.path(folder, "doc", built)
    ))
  }
  text <- paste(readLines(path, warn = FALSE, skipNul = TRUE), collapse = "\n")
  text <- iconv(text, help_description(folder)$Encoding %||% "UTF-8", "UTF-8", sub = "byte")
  lines <- if (written) vignette_source_lines(text) else vignette_page_lines(text)
  grep("[^[:space:]]", lines, value = TRUE)
}

# Leaves out the header or preamble, and the chunks that the reader of the vignette never sees.
vignette_source_lines <- function(text) {
  text <- sub("(?s)\\A(---\n.*?\n---\n|.*?\\\\begin\\{document\\})", "", text, perl = TRUE)
  lines <- strsplit(text, "\n", fixed = TRUE)[[1]]
  for (block in Filter(
    \(block) grepl("^\\{r.*include *= *FALSE", block$info),
    fenced_blocks(text)
  )) {
    lines[block$first_line:block$last_line] <- ""
  }
  lines
}

# The text of an HTML page.
vignette_page_lines <- function(text) {
  text <- gsub("(?s)<(head|script|style)\\b.*?</\\1>|<[^>]*+>", "", text, perl = TRUE)
  entities <- c(`&lt;` = "<", `&gt;` = ">", `&quot;` = "\"", `&#39;` = "'", `&amp;` = "&")
  for (entity in names(entities)) {
    text <- gsub(entity, entities[[entity]], text, fixed = TRUE)
  }
  strsplit(text, "\n", fixed = TRUE)[[1]]
}

# The part that was asked for, and where to find the rest.
help_part <- function(lines, query) {
  lines <- unlist(lapply(as_utf8(lines), function(line) {
    starts <- seq(1, max(1, nchar(line)), by = max_help_bytes / 8)
    if (nchar(line, "bytes") > max_help_bytes / 2) {
      substring(line, starts, starts + max_help_bytes / 8 - 1)
    } else {
      line
    }
  }))
  parts <- integer(length(lines))
  count <- 1L
  used <- 0
  for (i in seq_along(lines)) {
    used <- used + nchar(lines[[i]], "bytes") + 1
    if (used > max_help_bytes) {
      count <- count + 1L
      used <- nchar(lines[[i]], "bytes") + 1
    }
    parts[[i]] <- count
  }
  if (!query$part %in% parts) {
    stop(sprintf("There is no part %d: it has %d.", query$part, count), call. = FALSE)
  }
  headings <- grepl("^##+ [[:upper:]]", lines) & parts != query$part
  contents <- vapply(split(sub("^#+ ", "", lines[headings]), parts[headings]), listed, "", 6)
  guide <- sprintf(
    "[Part %d of %d. For another, ask for the topic \"%s#N\".%s]",
    query$part,
    count,
    query$asked,
    substr(
      paste0(" ", names(contents), ": ", contents, ".", collapse = "", recycle0 = TRUE),
      1,
      400
    )
  )
  join_lines(lines[parts == query$part], if (count > 1) guide)
}

# Topics with a similar name, then those whose title has all the words asked for.
help_missing <- function(query, folders) {
  entries <- lapply(folders, help_entries)
  topics <- lapply(entries, `[[`, "topics")
  pages <- unlist(unname(topics), recursive = FALSE)
  packages <- rep(names(folders), lengths(topics))
  titles <- unlist(lapply(entries, `[[`, "titles"), use.names = FALSE)
  names <- unlist(pages)
  page_of <- rep(seq_along(pages), lengths(pages))
  wanted <- utils::head(strsplit(tolower(query$name), "[^[:alnum:]]+")[[1]], 20)
  titled <- Reduce(
    \(rows, word) rows[grepl(word, tolower(titles[rows]), fixed = TRUE)],
    wanted,
    if (any(nchar(wanted) > 2)) seq_along(titles)
  )
  near <- c(near_names(query$name, sub("^vignette:", "", names)), match(titled, page_of))
  near <- utils::head(near[!is.na(near) & !duplicated(page_of[near])], 10)
  elsewhere <- if (!is.null(query$package)) help_topic(query$name, help_folders())
  join_lines(
    sprintf(
      "There is no help on \"%s\" in %s.",
      query$name,
      query$package %||% "any installed package"
    ),
    if (!is.null(elsewhere)) paste("There is:", sub("^# ", "", elsewhere[[1]])),
    if (length(near)) "Similar:",
    sprintf("%s {%s}: %s", names[near], packages[page_of[near]], titles[page_of[near]]),
    if (!is.null(query$package)) sprintf("For the index, ask for package:%s", query$package)
  )
}

# The positions in `names` of up to six that contain `name` or differ from it by a typing
# mistake, best first.
near_names <- function(name, names) {
  name <- tolower(substr(name, 1, 100))
  names <- tolower(names)
  slips <- 1 + nchar(name) %/% 6
  near <- which(
    abs(nchar(names) - nchar(name)) <= slips + 1 |
      (nchar(name) > 3 & grepl(name, names, fixed = TRUE))
  )
  distance <- drop(utils::adist(name, names[near]))
  letters_of <- function(x) vapply(strsplit(x, ""), \(chars) paste(sort(chars), collapse = ""), "")
  swapped <- distance == 2
  swapped[swapped] <- letters_of(names[near][swapped]) == letters_of(name)
  distance[swapped] <- 1
  close <- distance <= slips | (nchar(name) > 3 & grepl(name, names[near], fixed = TRUE))
  utils::head(near[close][order(distance[close])], 6)
}
