# The folder of hal's sources: the checkout, or the copy that R CMD check has unpacked.
source_root <- local({
  folders <- c(Sys.getenv("HAL_CHECKOUT"), "../..", "../../00_pkg_src/hal")
  found <- Find(\(folder) dir.exists(file.path(folder, "src", "rust")), folders[nzchar(folders)])
  if (!is.null(found)) normalizePath(found)
})

# A file or folder of the sources. A tarball leaves some of them out.
source_path <- function(path) {
  found <- file.path(source_root, path)
  if (!isTRUE(file.exists(found))) {
    skip(paste("The sources have no", path))
  }
  found
}

skip_without_program <- function(name) {
  skip_if(!nzchar(Sys.which(name)), paste(name, "is not on the PATH"))
}
