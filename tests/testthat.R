library(testthat)
library(hal)

test_check("hal")
