# What an install says when Rust will not do.

# Installs a copy of the checkout's build files, with only these programs in place of Rust's.
install_with <- function(..., .env = parent.frame()) {
  local_session(.env)
  dir.create("hal/src/rust", recursive = TRUE)
  for (path in c("DESCRIPTION", "NAMESPACE", "src/Makevars", "src/entrypoint.c")) {
    file.copy(source_path(path), file.path("hal", path))
  }
  file.copy(c(source_path("src/rust/build.sh"), source_path("src/rust/Cargo.toml")), "hal/src/rust")
  programs <- c(character(), ...)
  Map(fake_program, names(programs), programs)
  processx::run(
    file.path(R.home("bin"), "R"),
    c("CMD", "INSTALL", "--library=..", "hal"),
    env = c("current", PATH = paste0(path.expand("~/bin:"), path_without_rust()), R_TESTS = ""),
    error_on_status = FALSE,
    stderr_to_stdout = TRUE
  )
}

# Rust may share a folder with make and the compiler, so the rest of such a folder is linked.
path_without_rust <- function() {
  folders <- strsplit(Sys.getenv("PATH"), ":")[[1]]
  for (i in which(file.exists(file.path(folders, "cargo")))) {
    others <- setdiff(list.files(folders[[i]]), c("cargo", "rustc"))
    dir.create(links <- tempfile())
    file.symlink(file.path(folders[[i]], others), links)
    folders[[i]] <- links
  }
  paste(folders, collapse = ":")
}

test_that("with no Rust, the install fails and says where to get it", {
  install <- install_with()
  expect_equal(install$status, 1)
  expect_match(install$stdout, "needs Rust 1.89 or later.*no working cargo.*https://rustup.rs")
})

test_that("with an old Rust, the install names it and says how to update", {
  # As text, 1.9 would come after 1.89.
  install <- install_with(
    cargo = "echo cargo 1.100.0",
    rustc = "echo 'rustc 1.9.0 (abc 2016-05-18)'"
  )
  expect_equal(install$status, 1)
  expect_match(install$stdout, "needs Rust 1.89 or later.*bin/rustc is rustc 1.9.0.*rustup update")
})

test_that("the oldest Rust that will do is asked to build", {
  install <- install_with(cargo = "echo cargo 1.89.0 $*", rustc = "echo rustc 1.89.0")
  expect_match(install$stdout, "build --release --locked", fixed = TRUE)
  expect_no_match(install$stdout, "needs Rust")
})

test_that("DESCRIPTION asks for the Rust that the crates need", {
  needed <- grep("^rust-version", readLines(source_path("src/rust/Cargo.toml")), value = TRUE)
  expect_match(
    read.dcf(source_path("DESCRIPTION"), "SystemRequirements")[[1]],
    paste("rustc >=", gsub("[^0-9.]", "", needed)),
    fixed = TRUE
  )
})
