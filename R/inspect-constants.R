# Works out the strings that code builds, as far as can be done without running it. They may be SQL,
# the name of a function, or code to parse.

# Stands for the part of a string that is not known.
unknown_part <- "\001"
max_constant_length <- 1000

# The strings that `x` may be, or `NULL`. In `scan$known` a variable is its strings, `TRUE` if it is a
# function that the code defined, and otherwise `NA`.
constant <- function(x, scan) {
  value <- if (is.character(x)) {
    x
  } else if (is.symbol(x)) {
    name <- as.character(x)
    as_constant(if (nzchar(name)) scan$known[[name]] %||% peek(name, scan$frames))
  } else if (is.call(x)) {
    constant_call(x, scan)
  }
  if (
    length(value) && length(value) <= max_constant_length && !anyNA(value) && all(validEnc(value))
  ) {
    as.vector(value)
  }
}

as_constant <- function(value) {
  if (is.character(value) && stored_length(value) <= max_constant_length) stored_values(value)
}

constant_call <- function(x, scan) {
  head <- if (is_call(x[[1]], "::")) x[[1]][[3]] else x[[1]]
  if (!is.symbol(head)) {
    return(NULL)
  }
  name <- as.character(head)
  named <- function(argument, default) {
    if (is.null(x[[argument]])) default else piece(x[[argument]], scan)
  }
  pieces <- function(drop = character()) {
    arguments <- as.list(x)[-1]
    lapply(unname(arguments[!names_of(arguments) %in% drop]), piece, scan)
  }
  joined <- function(sep) {
    parts <- pieces(c("sep", "collapse", "fsep"))
    # Recycling would miss pairs that nested loops make.
    if (length(parts) && prod(lengths(parts)) <= max_constant_length) {
      all <- do.call(paste, c(unname(expand.grid(parts, stringsAsFactors = FALSE)), sep = sep[[1]]))
      if (is.null(x[["collapse"]])) all else paste(all, collapse = named("collapse", "")[[1]])
    }
  }
  switch(
    name,
    file.path = joined("/"),
    paste = joined(named("sep", " ")),
    paste0 = ,
    str_c = joined(named("sep", "")),
    sprintf = if (length(x) > 1) constant_format(pieces()),
    glue = ,
    glue_sql = ,
    str_glue = gsub("\\{[^}]*\\}", unknown_part, paste(unlist(pieces(".con")), collapse = "")),
    c = unlist(pieces()),
    `$` = ,
    `[[` = if (length(x) == 3 && is.symbol(x[[2]]) && (name == "$" || is_string(x[[3]]))) {
      constant_field(x, scan)
    },
    if (name %in% c("(", "SQL", "sql") && length(x) > 1) {
      constant(x[[2]], scan)
    }
  )
}

piece <- function(x, scan) {
  if (is_missing(x)) {
    return(unknown_part)
  }
  if (is.numeric(x)) as.character(x) else constant(x, scan) %||% unknown_part
}

constant_format <- function(pieces) {
  text <- pieces[[1]][[1]]
  slots <- gregexpr("%[-+ 0#]*[0-9.]*[a-zA-Z]", text)
  fills <- vapply(pieces[-1], \(values) if (length(values) == 1) values else unknown_part, "")
  formats <- regmatches(text, slots)[[1]]
  fills <- fills[seq_along(formats)]
  regmatches(text, slots) <- list(ifelse(formats == "%s" & !is.na(fills), fills, unknown_part))
  text
}

# `config$out`, where `config` is a plain list in the session.
constant_field <- function(x, scan) {
  name <- as.character(x[[2]])
  value <- if (is.null(scan$known[[name]])) peek(name, scan$frames)
  if (is.list(value) && has_class(value, "list")) {
    as_constant(.subset2(value, as.character(x[[3]])[[1]]))
  }
}
