test_that("an edit keeps Latin-1 bytes, and reading them gives valid text", {
  local_session()
  write_files(a.R = "# caf\xe9\nx <- 1\n")
  result_of(uses("edit", path = "a.R", old_str = "x <- 1", new_str = "x <- 2"))
  expect_equal(read_bytes("a.R"), charToRaw("# caf\xe9\nx <- 2\n"))
  expect_match(result_of(uses("view", path = "a.R")), "^1\t# caf\ufffd\n2\tx <- 2\n.*not UTF-8")
  expect_equal(result_of(uses("grep", pattern = "caf")), "a.R\n1:# caf\ufffd")
})

test_that("an edit keeps a BOM and CRLF", {
  local_session()
  write_files(a.R = "\ufeffa <- 1\r\nb <- 2\r\n")
  result_of(uses(
    "edit",
    path = "a.R",
    old_str = "a <- 1\nb <- 2",
    new_str = "a <- 1\nz <- 0\nb <- 2"
  ))
  expect_equal(read_bytes("a.R"), charToRaw("\ufeffa <- 1\r\nz <- 0\r\nb <- 2\r\n"))
  expect_equal(result_of(uses("grep", pattern = "^a <- 1$")), "a.R\n1:a <- 1")
})

test_that("an edit keeps links and modes", {
  local_session()
  write_files(real.R = "x <- 1")
  Sys.chmod("real.R", "0755", use_umask = FALSE)
  file.symlink("real.R", "link.R")
  file.link("real.R", "twin.R")
  result_of(uses("edit", path = "link.R", old_str = "1", new_str = "2"))
  expect_equal(Sys.readlink("link.R"), "real.R")
  expect_equal(format(file.mode("real.R")), "755")
  expect_equal(unname(vapply(c("link.R", "real.R", "twin.R"), read_file, "")), rep("x <- 2", 3))
})

test_that("a write that fails part-way loses nothing", {
  model <- local_model(uses("create", path = "a.R", file_text = strrep("x", 2e6)))
  write_files(a.R = "old")
  code <- "library(hal); hal('Go', model = 'openai/scripted')"
  processx::run(
    "bash",
    c("-c", 'ulimit -f 1000; exec "$0" -e "$1"', file.path(R.home("bin"), "Rscript"), code)
  )
  expect_match(results(model), "^Error: Can't write a.R")
  expect_equal(read_file("a.R"), "old")
  expect_equal(list.files(all.files = TRUE, no.. = TRUE), "a.R")
})

test_that("a file that changes while its edit waits for the user is not overwritten", {
  local_session()
  write_files(a.R = "x <- 1")
  options(hal.permission_policy = function(request) {
    write_files(a.R = "x <- 1; mine")
    TRUE
  })
  expect_match(result_of(uses("edit", path = "a.R", old_str = "1", new_str = "2")), "changed while")
  expect_equal(read_file("a.R"), "x <- 1; mine")
})

test_that("create makes folders, and paths follow R's working directory and ~", {
  model <- local_model(
    uses("create", path = "new dir/é.R", file_text = "a"),
    runs("setwd('new dir')"),
    uses("view", path = "é.R"),
    uses("view", path = "~/project")
  )
  ask()
  expect_equal(results(model)[3:4], c("1\ta", "new dir/"))
})

test_that("what is not a text file is an error, not a hang", {
  local_session()
  processx::run("mkfifo", "pipe")
  write_files(a.rds = as.raw(0:9))
  expect_match(result_of(uses("view", path = "pipe")), "not a regular file")
  expect_match(result_of(uses("create", path = "pipe", file_text = "")), "special file")
  expect_match(result_of(uses("view", path = "a.rds")), "binary")
  expect_match(result_of(uses("view", path = "none")), "^Error: Can't read none")
  expect_match(result_of(uses("grep", pattern = "a")), "^No line matches.*a.rds \\(binary\\), pipe")
  expect_match(result_of(uses("grep", pattern = "(")), "^Error: Bad pattern")
})

test_that("searches skip ignored files, say so, and search what is named outright", {
  local_session()
  write_files(
    .gitignore = "data/\n*.csv\n!keep.csv\n",
    `data/.gitignore` = "*\n",
    `data/raw/a.csv` = "needle",
    `R/a.R` = "hay\nNeedle\nhay\n",
    b.csv = "needle",
    keep.csv = "needle",
    `.git/config` = "needle"
  )
  skipped <- "\n[Skipped data/ (git-ignored), b.csv (git-ignored). Name one as `path` to search it.]"
  expect_equal(result_of(uses("grep", pattern = "needle")), paste0("keep.csv\n1:needle", skipped))
  expect_equal(result_of(uses("glob", pattern = "*.csv")), paste0("keep.csv", skipped))
  expect_equal(
    result_of(uses("grep", pattern = "needle", path = "data")),
    "data/raw/a.csv\n1:needle"
  )
  expect_equal(result_of(uses("grep", pattern = "needle", path = "b.csv")), "b.csv\n1:needle")
  expect_equal(result_of(uses("glob", pattern = "data/**/*.csv")), "data/raw/a.csv")
  expect_equal(
    result_of(uses("grep", pattern = "needle", glob = "R/*.R", ignore_case = TRUE, context = 1)),
    "R/a.R\n1-hay\n2:Needle\n3-hay"
  )
})

test_that("long listings are cut in order, with a count", {
  local_session()
  write_files(!!!set_names(rep("needle\n", 2000), sprintf("file-%04d.txt", 1:2000)))
  expect_match(
    result_of(uses("glob", pattern = "*.txt")),
    "^file-0001.txt\nfile-0002.txt\n.* of 2000 files shown"
  )
  expect_match(
    result_of(uses("grep", pattern = "needle")),
    "^file-0001.txt\n1:needle\nfile-0002.*2000 files match"
  )
})

test_that("the reads of one reply run side by side, and a write waits for them", {
  local_model(calls(
    tool_call("glob", pattern = "*"),
    tool_call("view", path = "."),
    tool_call("eval_r", code = "1")
  ))
  seen <- character()
  hal_chat(on_tool_call = \(call) seen <<- c(seen, call$status))$chat("Go")
  expect_equal(seen, c("pending", "pending", "completed", "completed", "pending", "completed"))
})
