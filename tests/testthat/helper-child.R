# Runs code in a new R that has the test's model, and returns its value. Unlike `in_new_r()`, it
# starts R from a shell `script`, in which "$@" is the command, so that R can be given limits.
in_shell <- function(script, code, env = character()) {
  files <- withr::local_tempfile(pattern = c("code", "value"))
  saveRDS(list(rlang::enexpr(code), getOption("hal.default_model")), files[[1]])
  run <- "library(hal); local({
    job <- readRDS(commandArgs(TRUE)[[1]])
    options(hal.default_model = job[[2]], cli.condition_width = Inf)
    saveRDS(eval(job[[1]], globalenv()), commandArgs(TRUE)[[2]])
  })"
  env <- c(env, R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  ended <- processx::run(
    "bash",
    c(
      "-ec",
      script,
      "bash",
      file.path(R.home("bin"), "Rscript"),
      "-e",
      gsub("\n", ";", run),
      files
    ),
    env = c("current", env[!duplicated(names(env))]),
    error_on_status = FALSE,
    stderr_to_stdout = TRUE,
    timeout = 300
  )
  if (!identical(ended$status, 0L)) {
    stop(
      "R ended with status ",
      ended$status,
      ":\n",
      substring(ended$stdout, nchar(ended$stdout) - 2000)
    )
  }
  readRDS(files[[2]])
}

# The same, with the folder ~/disk as a file system of 2 MB that only this R sees. There
# `fill()` takes all its free room, `lock()` makes it read-only, and `mend()` takes back both.
on_small_disk <- function(code, env = character()) {
  allowed <- system("unshare --map-root-user --mount true", ignore.stderr = TRUE) == 0
  skip_if(!allowed, "This system gives a user no mounts of their own")
  dir.create("~/disk")
  script <- "unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o size=2m small ~/disk; exec \"$@\"' sh \"$@\""
  in_shell(
    script,
    {
      remount <- \(how) stopifnot(system(sprintf("mount -o remount,bind,%s ~/disk", how)) == 0)
      fill <- \() system("cat /dev/zero >> ~/disk/filler", ignore.stderr = TRUE)
      lock <- \() remount("ro")
      mend <- function() {
        remount("rw")
        unlink("~/disk/filler")
      }
      !!rlang::enexpr(code)
    },
    env
  )
}
