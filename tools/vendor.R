# Adds src/rust/vendor.tar.xz and inst/AUTHORS to the package in the working directory.
# Run it with tools/release.

targets <- c(
  "x86_64-unknown-linux-gnu",
  "aarch64-unknown-linux-gnu",
  "x86_64-unknown-linux-musl",
  "x86_64-unknown-freebsd",
  "x86_64-apple-darwin",
  "aarch64-apple-darwin",
  "x86_64-pc-windows-gnu",
  "aarch64-pc-windows-gnullvm",
  # Build scripts run on the host, which on Windows is usually this.
  "x86_64-pc-windows-msvc"
)

run <- function(program, ...) {
  output <- system2(program, c(...), stdout = TRUE)
  stopifnot(is.null(attr(output, "status")))
  `Encoding<-`(output, "UTF-8")
}

package <- setwd("src/rust")
config <- run("cargo", "vendor --locked --versioned-dirs")
writeLines(config, "vendor/config.toml")

tree <- run(
  "cargo",
  "tree --locked --package hal --edges normal,build --prefix none",
  "--format '{p} {f}'",
  paste("--target", targets)
)
crates <- jsonlite::parse_json(run("cargo", "metadata --locked --format-version 1"))$packages
crates <- Filter(\(crate) !is.null(crate$source), crates)
names(crates) <- vapply(crates, \(crate) paste0(crate$name, "-", crate$version), "")
features <- split(tree, sub("^(\\S+) v(\\S+).*", "\\1-\\2", tree))
used <- crates[names(crates) %in% names(features)]

# The bindings to Windows are most of the bytes. Each module is a feature, and few are on.
unused_modules <- function(folder) {
  top <- file.path(folder, "src", "Windows")
  modules <- list.dirs(top, full.names = FALSE)[-1]
  on <- unlist(strsplit(features[[basename(folder)]], "[ ,]"))
  file.path(top, modules[!chartr("/", "_", modules) %in% on])
}

# Cargo wants a manifest for every crate of the lock file, but sources only for those it builds.
for (folder in list.dirs("vendor", recursive = FALSE)) {
  checksums <- file.path(folder, ".cargo-checksum.json")
  checksum <- jsonlite::read_json(checksums)$package
  if (basename(folder) %in% names(used)) {
    extras <- file.path(folder, c("tests", "benches", ".github", "Cargo.lock"))
    unlink(c(extras, unused_modules(folder)), recursive = TRUE)
  } else {
    files <- list.files(folder, all.files = TRUE, no.. = TRUE, full.names = TRUE)
    unlink(files[basename(files) != "Cargo.toml"], recursive = TRUE)
    dir.create(file.path(folder, "src"))
    file.create(file.path(folder, "src", "lib.rs"))
  }
  writeLines(sprintf("{\"files\":{},\"package\":\"%s\"}", checksum), checksums)
}
Sys.setenv(XZ_OPT = "-9")
invisible(run("tar", "-cJf vendor.tar.xz vendor"))
unlink("vendor", recursive = TRUE)
setwd(package)

credit <- function(crate) {
  authors <- trimws(sub("<.*>", "", unlist(crate$authors)))
  if (!length(authors)) {
    authors <- sprintf("the contributors to %s", c(crate$repository, crate$name)[[1]])
  }
  stopifnot(is.character(crate$license))
  sprintf("%s %s (%s): %s", crate$name, crate$version, crate$license, toString(authors))
}
writeLines(
  c(
    "hal is built with these Rust crates. Their authors hold the copyright, and their sources and",
    "licence texts are in src/rust/vendor.tar.xz of the source package.",
    "",
    vapply(used, credit, "")
  ),
  "inst/AUTHORS",
  useBytes = TRUE
)
cat(
  "Copyright: The authors and licences of the included Rust crates are in inst/AUTHORS.\n",
  file = "DESCRIPTION",
  append = TRUE
)
