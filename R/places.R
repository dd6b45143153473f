# The folders that only R knows, as Rust's `Places` has them.

places <- function(call = parent.frame()) {
  own <- getNamespaceInfo("hal", "path")
  attached <- lapply(which(startsWith(search(), "package:")), \(at) {
    attr(as.environment(at), "path")
  })
  list(
    homes = homes(),
    temp = tempdir(),
    r_home = R.home(),
    r_bin = R.home("bin"),
    libraries = I(.libPaths()),
    caches = I(cache_folders()),
    config = user_folder("config"),
    packages = I(setdiff(as.character(unlist(attached)), own)),
    hal = own,
    notes_file = notes_file(call)
  )
}

# Where packages keep what they can make again. Code writes there with no question.
cache_folders <- function() {
  the$cache$folders <- the$cache$folders %||%
    c(dirname(user_folder("cache")), file.path(homes()$system, c(".cache", "Library/Caches")))
}
