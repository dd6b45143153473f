# The files that go with a prompt. Rust reads them, and applies the limits and the user's rules.

# The paths as Rust takes them, after a check that each is a file. `NA` is allowed if `missing` is.
attach_paths <- function(paths, missing = FALSE, arg = "attach", call = parent.frame()) {
  if (!is.null(paths) && (!is.character(paths) || (!missing && anyNA(paths)))) {
    stop_argument(paths, arg, "the paths of files", call)
  }
  paths <- as.character(paths)
  absent <- !is.na(paths) & !utils::file_test("-f", paths)
  if (any(absent)) {
    stop_bad_argument(
      arg,
      sprintf("`%s` names what is not a file: %s.", arg, listed(unique(paths[absent]), 5)),
      i = sprintf(
        "Paths start from %s. For a folder, use `list.files(full.names = TRUE)`.",
        getwd()
      ),
      call = call
    )
  }
  as_utf8(paths)
}

# A list with the paths of each of `count` rows, or `NULL`.
attach_rows <- function(attach, count, call) {
  if (is.null(attach)) {
    return(NULL)
  }
  is_paths <- \(x) is.character(x) || is.null(x)
  fits <- is.character(attach) || (is.list(attach) && all(vapply(attach, is_paths, NA)))
  if (!fits || !length(attach) %in% c(1, count)) {
    wanted <- "one path, or a path or a list element of paths for each row of `.x`"
    stop_argument(attach, ".attach", wanted, call)
  }
  paths <- attach_paths(unlist(attach, use.names = FALSE), TRUE, ".attach", call)
  rows <- factor(rep(seq_along(attach), lengths(attach)), seq_along(attach))
  rep_len(unname(split(paths, rows)), count)
}
