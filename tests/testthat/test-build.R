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

# What build.sh prints when these programs stand in for Rust's and the system's.
build_with <- function(..., env = character(), .env = parent.frame()) {
  local_session(.env)
  file.copy(c(source_path("src/rust/build.sh"), source_path("src/rust/Cargo.toml")), ".")
  programs <- c(cargo = "echo cargo 1.89.0 for $MACOSX_DEPLOYMENT_TARGET", ...)
  Map(fake_program, names(programs), programs)
  env <- c(env, PATH = paste0(path.expand("~/bin:"), path_without_rust()))
  processx::run(
    "sh",
    "build.sh",
    env = env,
    error_on_status = FALSE,
    stderr_to_stdout = TRUE
  )$stdout
}

test_that("on Windows, the install says what to do if Rust lacks R's target or a linker", {
  rustc <- \(folder) {
    sprintf("case $1 in --version) echo rustc 1.89.0;; --print) echo %s;; *) exit 1;; esac", folder)
  }
  env <- c(HAL_RUST_TARGET = "x86_64-pc-windows-gnu")
  expect_match(
    build_with(rustc = rustc("none"), env = env),
    "rustup target add x86_64-pc-windows-gnu"
  )
  expect_match(
    build_with(rustc = rustc("."), env = env),
    "Visual Studio.*rustup default stable-x86"
  )
})

test_that("on macOS, C code is built for the oldest system that Rust builds for, or the one chosen", {
  rustc <- "[ $1 = --version ] && echo rustc 1.89.0 || echo MACOSX_DEPLOYMENT_TARGET=11.0"
  expect_match(build_with(rustc = rustc, uname = "echo Darwin"), "for 11.0")
  chosen <- c(MACOSX_DEPLOYMENT_TARGET = "14.0")
  expect_match(build_with(rustc = rustc, uname = "echo Darwin", env = chosen), "for 14.0")
})
