library(testthat)
library(hal)

# Most tests are written for Linux, and need the scripted model, which setup.R builds with crates
# that a release tarball does not hold. test-installed.R needs neither.
is_release <- file.exists("../00_pkg_src/hal/src/rust/vendor.tar.xz")
has_model <- nzchar(Sys.getenv("HAL_SCRIPTED_MODEL")) || !is_release

if (Sys.info()[["sysname"]] == "Linux" && has_model) {
  # Without this, testthat skips snapshots.
  Sys.setenv(NOT_CRAN = "true")
  test_check("hal", filter = Sys.getenv("HAL_TEST_FILTER", "."))
} else {
  # Keeps setup.R from building it.
  Sys.setenv(HAL_SCRIPTED_MODEL = "unused")
  test_check("hal", filter = "^installed$")
}
