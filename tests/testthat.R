# The tarball holds only test-installed.R. The other tests need the checkout: run tools/test.
library(testthat)
library(hal)

test_check("hal")
