accented <- "caf\u00e9 \u00fcber"

# A session that is installed in, lives in and works on paths with spaces and accents. Its code is
# read from a file of UTF-8, as a user's script is.
for (locale in c("C.UTF-8", "C")) {
  test_that(paste("hal works in paths with spaces and accents, in the locale", locale), {
    model <- local_model(
      calls(
        tool_call("edit", path = "r\u00e9sum\u00e9 1.R", old_str = "\u00e9", new_str = "\u00e8"),
        tool_call("eval_r", code = "n <- nrow(d[d$word == '\u00e9t\u00e9', , drop = FALSE]); n"),
        tool_call("eval_r", code = "writeLines('\u00e9', '\u00f6.txt'); cat(d$word[[1]]); plot(1)"),
        tool_call("bash", command = "cat r*.R"),
        tool_call("r_help", topic = "mean")
      ),
      says("Voil\u00e0."),
      list(on = "Row", echo = TRUE)
    )
    home <- file.path(path.expand("~"), accented)
    folders <- file.path(home, c("library", "temp", "project", "data"))
    lapply(folders, dir.create, recursive = TRUE)
    file.copy(find.package("hal", .libPaths()), folders[[1]], recursive = TRUE)
    withr::local_dir(folders[[3]])
    write_files(
      "r\u00e9sum\u00e9 1.R" := "# \u00e9\n",
      d.csv = "word\n\u00e9t\u00e9\n",
      "../script.R" := paste(
        "d <- read.csv('d.csv')",
        "reply <- hal('R\u00e9sume')",
        "names <- hal_changes()$name",
        "bytes <- readBin(dir(pattern = 'txt'), 'raw', 9)",
        "hal_save('../\u00e9.json')",
        "undone <- hal_undo()$result",
        "hal_resume('../\u00e9.json')",
        "row <- hal_map(d, 'Row \u00e0 {word}', .cache = '../\u00e9')",
        sep = "\n"
      )
    )
    seen <- in_shell(
      'exec "$@"',
      {
        source("../script.R")
        c(
          mget(c("reply", "bytes", "undone", "row")),
          library = basename(dirname(system.file(package = "hal")))
        )
      },
      c(
        LC_ALL = locale,
        HOME = home,
        TMPDIR = withr::local_tempdir("t\u00e9mp"),
        R_USER_DATA_DIR = folders[[4]],
        R_LIBS = paste(c(folders[[1]], .libPaths()), collapse = .Platform$path.sep)
      )
    )
    turn <- flat_messages(bodies(model)[[2]])
    said <- \(role) unlist(lapply(turn, \(message) if (message$role == role) message$text))
    expect_match(said("user")[[1]], "^R\u00e9sume")
    expect_match(said("tool")[[2]], "[1] 1", fixed = TRUE)
    expect_match(said("tool")[[3]], "\u00e9t\u00e9")
    expect_match(said("tool")[[4]], "# \u00e8")
    expect_match(said("tool")[[5]], "Arithmetic Mean")
    expect_length(images(bodies(model)[[2]]), 1)
    expect_equal(seen$library, "library")
    expect_equal(seen$reply, "Voil\u00e0.")
    expect_equal(seen$bytes, charToRaw("\u00e9\n"))
    expect_equal(unique(seen$undone), "restored")
    expect_equal(seen$row, "Row \u00e0 \u00e9t\u00e9")
    expect_equal(read_file("r\u00e9sum\u00e9 1.R"), "# \u00e9\n")
    expect_setequal(setdiff(dir(), "Rplots.pdf"), c("r\u00e9sum\u00e9 1.R", "d.csv"))
    expect_contains(dir(home), c("\u00e9.json", "\u00e9"))
  })
}
