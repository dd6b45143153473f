# Each file's bytes and mode, each link's target and each folder's mode.
project_state <- function() {
  paths <- list.files(all.files = TRUE, recursive = TRUE, include.dirs = TRUE)
  lapply(set_names(paths), function(path) {
    if (nzchar(Sys.readlink(path))) {
      Sys.readlink(path)
    } else {
      list(file.mode(path), if (!dir.exists(path)) read_bytes(path))
    }
  })
}

# A writer that is on no list, and whose path is named nowhere.
unlisted <- function(name, text = "new") {
  writeLines(text, paste0(tolower(name), ".txt"))
}

test_that("files go back byte for byte, whatever changed them", {
  model <- local_model(
    uses("edit", path = "a.R", old_str = "1", new_str = "2"),
    uses("create", path = "new/deep/b.R", file_text = "b"),
    runs(
      "unlisted('C'); Sys.chmod('a.R', '0600'); unlink(c('old', 'link'), recursive = TRUE); file.rename('d.txt', 'e.txt')"
    )
  )
  write_files(
    a.R = "# caf\xe9\r\nx <- 1\r\n",
    c.txt = "old\n",
    d.txt = "d",
    `old/x.bin` = as.raw(0:255),
    .gitignore = "*.txt"
  )
  Sys.chmod(c("a.R", "old"), "0750", use_umask = FALSE)
  file.symlink("a.R", "link")
  options(hal.permission_policy = \(request) TRUE)
  before <- project_state()
  ask()
  after <- project_state()
  changes <- hal_changes()
  expect_equal(
    changes$action[match(c("a.R", "new/deep/b.R", "c.txt", "old/x.bin"), changes$name)],
    c("changed", "created", "changed", "removed")
  )
  expect_match(paste(output_of(print(changes)), collapse = "\n"), "c.txt\n.*-old\n.*\\+new")
  hush(hal_undo())
  expect_equal(project_state(), before)
  hush(hal_redo())
  expect_equal(project_state(), after)
})

test_that("a file that the user changed since is left alone, and force loses nothing", {
  local_session()
  write_files(a.txt = "old")
  r_result("unlisted('A'); dir.create('out'); unlisted('OUT/B')")
  write_files(a.txt = "mine", `out/mine.txt` = "mine")
  expect_match(
    notes_of(hal_undo()),
    "Undid the changes to out/b.txt.\nLeft alone, as changed since: out, a.txt"
  )
  hush(hal_undo(force = TRUE))
  expect_equal(c(read_file("a.txt"), read_file("out/mine.txt")), c("old", "mine"))
  hush(hal_redo())
  expect_equal(read_file("a.txt"), "mine")
})

test_that("what the user saves while the model thinks is not the turn's to undo", {
  local_model(runs("unlisted('A'); unlisted('C')"), says("Ok", delay = 0.3))
  write_files(a.txt = "old", b.txt = "old", c.txt = "old")
  hal_chat(on_text = \(text) write_files(b.txt = "mine", c.txt = "mine"))$chat("Go") |> hush()
  hush(hal_undo())
  expect_equal(
    unname(vapply(c("a.txt", "b.txt", "c.txt"), read_file, "")),
    c("old", "mine", "mine")
  )
})

test_that("files come back after a restart, from copies that only the user can read", {
  local_model(runs("writeLines('one', 'a.txt')"), says("Ok"), runs("writeLines('two', 'a.txt')"))
  write_files(a.txt = "old")
  in_new_r(c(hal("One"), hal("Two")))
  stored <- list.files("~/data", recursive = TRUE, full.names = TRUE, include.dirs = TRUE)
  expect_setequal(format(file.mode(stored)), c("600", "700"))
  dir.create("../other")
  withr::with_dir("../other", expect_match(notes_of(hal_undo()), "nothing to undo"))
  expect_equal(in_new_r(hal_undo()$name), "a.txt")
  expect_equal(read_file("a.txt"), "one\n")
  expect_equal(hal_changes()$name, "a.txt")
  hush(hal_undo(2))
  expect_equal(read_file("a.txt"), "old")
})

test_that("a checkpoint of format 1 opens, and one of a later format is refused", {
  local_session()
  dir <- file.path(journal_store(hal_config()), "01798000000000000000-1")
  manifest <- function(version) {
    entry <- '{"path":"%s/a.txt","action":"removed","expected":"absent","foreign":false,"undone":false,
      "other":{"kind":"file","blob":"0f","mode":416,"modified":{"secs_since_epoch":1,"nanos_since_epoch":0}}}'
    text <- sprintf(
      '{"version":%d,"root":"%s","entries":[%s]}',
      version,
      getwd(),
      sprintf(entry, getwd())
    )
    write_files(!!!set_names(list(text, "old"), file.path(dir, c("manifest.json", "0f"))))
  }
  manifest(2)
  expect_error(hal_undo(), "version 2", class = "hal_error_format")
  manifest(1)
  hush(hal_undo())
  expect_equal(c(read_file("a.txt"), format(file.mode("a.txt"))), c("old", "640"))
})

test_that("undo_days ends old checkpoints, and at 0 nothing is stored", {
  local_session()
  stale <- file.path(journal_store(hal_config()), "01000000000000000000-1")
  dir.create(stale, recursive = TRUE)
  r_result("1")
  expect_false(dir.exists(stale))
  options(hal.undo_days = 0)
  r_result("unlisted('A')")
  expect_length(list.files("~/data", recursive = TRUE), 0)
  hush(hal_undo())
  expect_length(list.files(), 0)
})

test_that("a large file is kept however the code comes to change it", {
  local_session()
  big <- as.raw(rep(0:255, 20000))
  write_files(`data/a.txt` = big, `data/b.txt` = big, c.txt = big, d.txt = big)
  folder <- "data"
  move <- function() file.rename("d.txt", "e.txt")
  name <- function(path) writeLines("new", path)
  r_result(
    "name(file.path(folder, 'a.txt')); path <- 'data/b.txt'; name(path); unlisted('C'); move()"
  )
  expect_setequal(hush(hal_undo())$result, "restored")
  expect_equal(list.files(recursive = TRUE), c("c.txt", "d.txt", "data/a.txt", "data/b.txt"))
  expect_equal(unique(lapply(list.files(recursive = TRUE), read_bytes)), list(big))
})

test_that("a file too large to keep asks before a write, but not before a read", {
  local_session()
  write_files(big.txt = strrep("a\n", 1000))
  options(hal.undo_limit = 1000)
  expect_equal(r_result("length(readLines('big.txt'))"), "[1] 1000")
  expect_match(r_result("writeLines('b', 'big.txt')"), "too large to keep")
  expect_match(result_of(uses("create", path = "big.txt", file_text = "b")), "too large to keep")
})

test_that("a time-out changes no file, names what may be half written, and can be undone", {
  model <- local_model(
    runs("writeLines('first', 'a.txt'); unlisted('C'); Sys.sleep(0.05)"),
    runs("writeLines('half', 'a.txt'); unlisted('B'); Sys.sleep(600)")
  )
  write_files(a.txt = "old", b.txt = "old", c.txt = "old")
  options(hal.eval_timeout = 0.3)
  ask()
  state <- function() unname(vapply(c("a.txt", "b.txt", "c.txt"), read_file, ""))
  expect_equal(state(), c("half\n", "new\n", "new\n"))
  expect_match(results(model)[[2]], "half written: a.txt, b.txt.", fixed = TRUE)
  hush(hal_undo())
  expect_equal(state(), rep("old", 3))
})

test_that("an approved shell command is named as beyond undo, and its files still go back", {
  local_model(uses("bash", command = "echo a > a.txt"))
  options(hal.permission_policy = "auto-allow")
  expect_match(
    notes_of(hal("Go")),
    "Created a.txt. hal_undo() reverts this. Ran `echo a > a.txt`, which can't be undone.",
    fixed = TRUE
  )
  expect_match(notes_of(hal_undo()), "Can't take back: echo a > a.txt")
  expect_false(file.exists("a.txt"))
})

test_that("any sequence of turns, then as many undos, gives back the start", {
  withr::local_seed(7)
  step <- function() {
    object <- sample(c("a", "b", "c"), 1)
    file <- sample(c("a.txt", "b.txt", "sub/c.txt"), 1)
    n <- sample(1000:9999, 1)
    code <- c(
      sprintf("%s <- %d", object, n),
      sprintf("rm(%s)", object),
      sprintf("%s[2] <- %d", object, n),
      sprintf("dt[, %s := %d]", object, n),
      "dt <- dt[-1]",
      sprintf("box$%s <- %d", object, n),
      "box <- new.env()",
      sprintf("options(hal_test = %d)", n),
      sprintf("cat(%d, file = tolower('%s'))", n, toupper(file)),
      sprintf("unlink('%s')", file),
      "unlink('sub', recursive = TRUE)",
      sprintf("file.rename('%s', 'b.txt')", file),
      sprintf("Sys.chmod('%s', '0%s')", file, sample(c(600, 755), 1)),
      "stop('oops')"
    )
    sample(c(lapply(code, runs), list(uses("create", path = file, file_text = format(n)))), 1)[[1]]
  }
  for (round in 1:25) {
    local({
      turns <- replicate(
        sample(2:5, 1),
        c(replicate(sample(4, 1), step(), simplify = FALSE), list(says("Ok"))),
        simplify = FALSE
      )
      local_model(!!!unlist(turns, recursive = FALSE))
      withr::local_options(hal_test = 0)
      options(hal.permission_policy = \(request) TRUE)
      write_files(a.txt = "1234", `sub/c.txt` = "5678")
      frame <- list2env(
        list(a = 1, b = "b", dt = data.table::data.table(a = c(1, 2, 3, 4)), box = new.env()),
        parent = globalenv()
      )
      state <- function() {
        objects <- lapply(mget(sort(names(frame)), frame), \(x) {
          if (is.environment(x)) mget(sort(names(x)), x) else as.list(data.table::copy(x))
        })
        list(objects, getOption("hal_test"), project_state())
      }
      start <- state()
      lapply(turns, \(turn) ask(.env = frame))
      end <- state()
      hush(hal_undo(length(turns)))
      expect_equal(state(), start)
      lapply(turns, \(turn) hush(hal_redo()))
      expect_equal(state(), end)
    })
  }
})

test_that("in the temporary folder itself, hal's own files are no change", {
  local_model(runs("writeLines('a', 'mine.txt'); 1"))
  changes <- in_new_r({
    setwd(tempdir())
    hal("Go")
    hal_changes()$name
  })
  expect_equal(changes, "mine.txt")
})
