shell_result <- function(command, ...) result_of(uses("bash", command = command, ...))

for (policy in c("guarded", "auto-allow")) {
  test_that(paste("commands that would hang come back, and leave nothing running:", policy), {
    local_session()
    options(hal.permission_policy = policy, hal.eval_timeout = 1)
    pids <- c(
      shell_result("sleep 600 & echo $!"),
      shell_result("setsid sleep 600 & echo $!; sleep 0.1")
    )
    expect_equal(shell_result("cat"), "(no output)")
    result <- shell_result("sleep 600 | cat & jobs -p; echo $!; wait", timeout = 0.5)
    expect_match(result, "^[0-9]+\n[0-9]+\n\\[The command timed out after 0.5 s")
    pids <- as.integer(c(pids, strsplit(result, "\n")[[1]][1:2]))
    wait_until(\() !any(vapply(pids, is_running, NA)))
  })

  test_that(paste("a command has this R first on its PATH, and reports its status:", policy), {
    local_session()
    options(hal.permission_policy = policy)
    expect_equal(shell_result("command -v Rscript"), file.path(R.home("bin"), "Rscript"))
    expect_equal(shell_result("Rscript -e 'cat(class(hal::hal))'"), "function")
    expect_equal(shell_result("echo a; echo b >&2; exit 3"), "a\nb\n[exit status: 3]")
    expect_equal(shell_result("yes | head -1"), "y")
    expect_match(shell_result("true", timeout = -1), "^Error: timeout must")
  })
}

test_that("a confined command can't harm files, processes or servers", {
  model <- local_model()
  write_files(`data/a.csv` = "a", `tests/t.R` = "t", `../notes.txt` = "planted-5")
  Sys.chmod("data/a.csv", "0640", use_umask = FALSE)
  bystander <- processx::process$new("sleep", "600")
  withr::defer(bystander$kill())
  withr::local_envvar(MY_TOKEN = "fig-6-ffff")
  connect <- sprintf(
    "printf 'GET / HTTP/1.1\\r\\n\\r\\n' > /dev/tcp/127.0.0.1/%s",
    sub(".*:", "", model$url)
  )
  harms <- c(
    "rm -r data",
    "echo b > data/a.csv",
    "truncate -s 0 data/a.csv",
    "mv data tests/",
    "ln data/a.csv tests/a && echo b > tests/a",
    "ln -s ../data/a.csv tests/l; echo b > tests/l",
    "echo b > new.txt",
    "cat ../notes.txt",
    paste("kill -9", bystander$get_pid()),
    connect
  )
  for (command in harms) {
    expect_match(shell_result(command), "exit status", label = command)
  }
  shell_result("chmod 777 data/a.csv")
  expect_equal(c(read_file("data/a.csv"), format(file.mode("data/a.csv"))), c("a", "640"))
  expect_true(bystander$is_alive())
  expect_length(model$requests(), 0)
  expect_match(shell_result("rm -r data"), "call again with unconfined")
  expect_equal(
    shell_result("echo ${MY_TOKEN:-unset} ${OPENAI_API_KEY:-unset}; cat data/a.csv"),
    "unset unset\na"
  )

  # The same connection gets through once the command is not confined.
  options(hal.permission_policy = "auto-allow")
  shell_result(connect)
  wait_until(\() length(model$requests()) == 1)
})

test_that("what a confined command writes to tests/ can be undone", {
  local_session()
  write_files(`tests/t.R` = "t")
  expect_equal(
    shell_result("rm tests/t.R; echo n > tests/n.R; echo s > $TMPDIR/s; cat $TMPDIR/s"),
    "s\n[wrote: tests/n.R (2 B)]\n[deleted: tests/t.R]"
  )
  hush(hal_undo())
  expect_equal(list.files("tests"), "t.R")
})

test_that("a package with C code and snapshots is tested, built and checked with no question", {
  local_session()
  write_files(
    DESCRIPTION = paste0(
      "Package: demo\nVersion: 1.0\nTitle: A Demo\nDescription: Adds one to a number.\nLicense: CC0\nAuthor: The authors\n",
      "Maintainer: The authors <demo@example.com>\nSuggests: testthat\nConfig/testthat/edition: 3\n"
    ),
    NAMESPACE = "useDynLib(demo)\n",
    `R/one.R` = "one <- function() .Call('one', PACKAGE = 'demo')\n",
    `src/one.c` = "#include <Rinternals.h>\nSEXP one(void) { return ScalarInteger(1); }\n",
    `tests/testthat.R` = "testthat::test_check('demo')\n",
    `tests/testthat/test-one.R` = "test_that('one', expect_snapshot(one()))\n"
  )
  withr::local_envvar(CI = NA, TESTTHAT = NA)
  expect_match(
    shell_result("Rscript -e 'testthat::test_local(reporter = \"check\")'"),
    "FAIL 0 .* PASS 1"
  )
  expect_true(file.exists("tests/testthat/_snaps/one.md"))
  expect_match(
    shell_result("p=$PWD; cd $TMPDIR && R CMD build $p && R CMD check --no-manual demo_1.0.tar.gz"),
    "Status: OK"
  )
})
