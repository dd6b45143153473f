whole_file <- function(result) {
  sub("(?s).*\\[The whole output is in (.*)\\]$", "\\1", result, perl = TRUE)
}

test_that("a noisy log keeps its rare line in few bytes, and can be searched whole", {
  local_session()
  log <- "for (i in 1:9000) message(if (i == 4077) 'SKIPPED raw/f077.csv' else sprintf('Read raw/f%d.csv', i))"
  for (result in c(
    r_result(log),
    result_of(uses("bash", command = paste("Rscript -e", shQuote(log))))
  )) {
    expect_match(result, "similar lines ...]\nSKIPPED raw/f077.csv\n[... ", fixed = TRUE)
    expect_lt(nchar(result), 1000)
    found <- result_of(uses("grep", pattern = "f5000\\.", path = whole_file(result)))
    expect_match(found, "5000:Read raw/f5000.csv", fixed = TRUE)
  }
})

test_that("the rows of a table that fits are never folded", {
  local_session()
  expect_length(strsplit(r_result("data.frame(a = 1:300, b = 'some words here')"), "\n")[[1]], 301)
})

test_that("no row of a long table's password column is sent, however the output is shortened", {
  local_session()
  rows <- "seq_len(20000)"
  users <- sprintf(
    "data.frame(user = paste0('u', %s), password = paste0('Zq7x', %s, 'vK'))",
    rows,
    rows
  )
  # In the first the rows are alike and are folded. In the second each has words of its own.
  notes <- sprintf(
    "cbind(%s, note = chartr('0-9', 'a-j', paste(%s, %s + 1e6, %s + 2e6)))",
    users,
    rows,
    rows,
    rows
  )
  for (table in c(users, notes)) {
    for (print in c("write.csv(%s, row.names = FALSE)", "print(%s, max = 1e6)")) {
      expect_warning(result <- r_result(sprintf(print, table)), class = "hal_warning_secret")
      expect_match(result, "u20000.*REDACTED")
      expect_no_match(c(result, readLines(whole_file(result))), "Zq7x")
      expect_no_match(unlist(agent_turns(the$session, "")), "Zq7x[0-9]")
    }
  }
})

test_that("rows from the middle of a large table come with its header, and without its passwords", {
  local_session()
  users <- data.frame(user = paste0("u", 1:30000), password = paste0("Zq7x", 1:30000, "vK"))
  write.csv(users, "a.csv", row.names = FALSE)
  write.csv(rev(users), "b.csv", row.names = FALSE, quote = FALSE)
  for (path in c("a.csv", "b.csv")) {
    for (call in list(
      uses("view", path = path, offset = 20002, limit = 3),
      uses("grep", path = path, pattern = "u2100[1-3]")
    )) {
      result <- suppressWarnings(result_of(call))
      expect_match(result, "password.*u2[01]003")
      expect_no_match(result, "Zq7x")
    }
  }
})

test_that("a secret in the part that is left out still blocks the result", {
  local_session()
  options(hal.credential_action = "block")
  key <- github_token
  expect_warning(
    result <- r_result("writeLines(c(1:9000, key, 1:9000))"),
    class = "hal_warning_secret"
  )
  expect_match(result, "^Error: ")
})

test_that("a table is printed with all its columns and enough digits, and the options are kept", {
  local_session()
  withr::local_options(digits = 3, width = 60)
  before <- options()[c("digits", "width", "max.print", "pager", "pillar.sigfig")]
  long <- as.data.frame(matrix(123456, 300000, 19))
  result <- r_result("long")
  expect_match(result, "^ +V1 .* V19\n.*omitted 299990 rows")
  expect_lt(nchar(result), 2000)
  expect_match(r_result("tibble::as_tibble(long)"), "V1 .* V19\n")
  expect_match(r_result("tibble::tibble(a = 1234.567 + 0:24)"), " 1 1234.567\n.*\n25 1258.567$")
  expect_match(r_result("for (i in 1) print(tibble::tibble(a = 1234.567))"), "1234.567")
  expect_equal(r_result("1234.567"), "[1] 1234.567")
  expect_equal(options()[names(before)], before)
})

test_that("what the code prints into a file has the user's own options", {
  local_session()
  withr::local_options(digits = 3)
  r_result("capture.output(print(pi), file = 'a.txt')")
  expect_equal(readLines("a.txt"), "[1] 3.14")
})

test_that("a password column is hidden in a table that is too wide for one block", {
  local_session()
  wide <- cbind(as.data.frame(matrix(123456, 3, 60)), password = paste0("Zq7x", 1:3, "vK"))
  write.csv(wide, "wide.csv", row.names = FALSE)
  for (code in c("read.csv('wide.csv')", "tibble::as_tibble(read.csv('wide.csv'))")) {
    expect_match(suppressWarnings(r_result(code)), "password.*REDACTED")
    expect_no_match(suppressWarnings(r_result(code)), "Zq7x")
  }
})

test_that("help is given as text, an S4 object is shown, and a silent one is named", {
  local_session()
  expect_match(r_result("?sd"), "Standard Deviation.*na.rm")
  home <- environment()
  methods::setClass("Shown", contains = "data.frame", where = home)
  methods::setMethod("show", "Shown", \(object) cat("shown\n"), where = home)
  expect_equal(r_result("methods::new('Shown')"), "shown")
  print.widget <- function(x, ...) invisible(x)
  expect_match(
    r_result("structure(list(), class = 'widget')"),
    "^\\[Printed a widget, which gives no text"
  )
})

test_that("a result names the files that the code wrote and deleted", {
  local_session()
  write_files(old.txt = "a")
  expect_equal(
    r_result("dir.create('out'); writeLines('abc', 'out/a.txt'); unlink('old.txt')"),
    "[wrote: out/a.txt (4 B)]\n[deleted: old.txt]"
  )
})

test_that("a program's output comes in its place, and the console has its streams back", {
  model <- local_model(runs(
    "cat('a\\n'); system('expr 600 + 66; echo b >&2'); system2('cat', input = 'c'); cat('d')"
  ))
  console <- withr::local_tempfile()
  in_new_r(
    {
      options(hal.permission_policy = \(request) TRUE)
      hal_chat(echo = "none")$chat("Go")
      system("echo after")
    },
    stdout = console
  )
  expect_equal(results(model), "a\n666\nb\nc\nd")
  expect_equal(readLines(console), "after")
})

test_that("hal_output() gives the whole output of an earlier call", {
  local_model(runs("writeLines(paste('Row', 1:9000))"), runs("1"), runs("hal::hal_output()"))
  ask()
  expect_equal(as.vector(hal_output(3)), paste("Row", 1:9000))
  expect_output(print(hal_output(2)), "^\\[1\\] 1$")
  expect_match(hal_output()[[1]], "A model's code can't do this")
  expect_error(hal_output(101), class = "hal_error_no_output")
  expect_error(hal_output(0), class = "hal_error_argument")
})

test_that("a large amount keeps its cents", {
  local_session()
  expect_equal(r_result("12345678.91"), "[1] 12345678.91")
  expect_match(r_result("tibble::tibble(total = 12345678.91)"), "12345678.91")
})

test_that("what a call had printed survives an interrupt, for the user and for the model", {
  model <- local_model(runs("cat('halfway'); rlang::interrupt(); Sys.sleep(9)"))
  expect_match(output_of(tryCatch(hal("Go"), interrupt = identity)), "= halfway", all = FALSE)
  expect_equal(as.vector(hal_output()), "halfway")
  ask("And?")
  expect_match(prompts(model)[[2]], "had printed:\nhalfway")
})

test_that("of a flood of output the model gets only enough to see what it was", {
  local_model()
  words <- withr::with_seed(1, replicate(4e4, paste(sample(letters, 9), collapse = "")))
  result <- r_result("writeLines(words)")
  expect_lte(nchar(result), 3000)
  expect_match(result, paste0("^", words[[1]], ".*", words[[4e4]], "\n\\[The whole output"))
})
