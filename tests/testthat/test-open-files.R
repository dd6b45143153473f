# A copy of the function is not watched, so a helper's write needs nobody's word.
write_table <- DBI::dbWriteTable

local_database <- function(name, .env = parent.frame()) {
  con <- eval(databases[[name]])
  withr::defer(if (DBI::dbIsValid(con)) DBI::dbDisconnect(con), .env)
  write_table(con, "first", data.frame(x = 1:3))
  con
}

tables_of <- function(name) in_other_r(sort(DBI::dbListTables(!!databases[[name]])))

for (system in systems) {
  for (name in names(databases)) {
    claim <- \(text) sprintf("%s: %s, as on %s", text, name, system)

    test_that(claim("R keeps its lock whatever hal reads"), {
      local_model(
        uses("grep", pattern = "first"),
        uses("view", path = "data.db"),
        uses("view", path = "link.txt"),
        uses("edit", path = "data.db", old_str = "first", new_str = "other"),
        uses("create", path = "data.db", file_text = "gone"),
        uses("bash", command = "ls data.db"),
        runs("nchar('data.db'); writeLines('a', 'a.txt')")
      )
      local_system(system)
      con <- local_database(name)
      file.link("data.db", "link.txt")
      # Outside a transaction, SQLite in its default mode holds no lock.
      DBI::dbBegin(con)
      DBI::dbExecute(con, "INSERT INTO first VALUES (4)")
      locked <- Filter(holds_lock, Sys.glob("data.db*"))
      expect_contains(locked, "data.db")

      ask()
      hal_changes()
      hush(hal_undo())
      for (read in list(hal_resume, hal_save, hal_excel)) {
        expect_error(read("data.db"), class = "hal_error")
      }
      expect_equal(Filter(holds_lock, locked), locked)
      refusal <- in_other_r({
        con <- !!databases[[name]]
        DBI::dbWriteTable(con, "intruder", cars)
      })
      expect_match(refusal, "lock")
      DBI::dbCommit(con)
      expect_equal(DBI::dbReadTable(con, "first")$x, 1:4)
    })

    test_that(claim("undo leaves an open database alone, and names it"), {
      local_model(runs("save_table(); n <- 1"))
      local_system(system)
      con <- local_database(name)
      save_table <- \() write_table(con, "second", cars)
      expect_match(
        notes_of(hal("Go")),
        "Created n. hal_undo() reverts this. Changed data.db, which undo leaves alone while open.",
        fixed = TRUE
      )
      expect_match(notes_of(hal_undo()), "Left alone, as open in R or another program: data.db.\n")
      expect_equal(hush(hal_undo(force = TRUE))$result, "open")
      DBI::dbWriteTable(con, "third", cars)
      DBI::dbDisconnect(con)
      expect_equal(tables_of(name), c("first", "second", "third"))

      # Once it is closed, it goes back whole or not at all.
      hush(hal_undo(force = TRUE))
      expect_contains(list("first", c("first", "second", "third")), list(tables_of(name)))
    })
  }

  test_that(paste("a second process's table survives a turn, as on", system), {
    local_model()
    local_system(system)
    con <- local_database("SQLite in WAL mode")
    ask()
    wal <- databases[["SQLite in WAL mode"]]
    # On closing, a process that finds no other lock deletes the log that this one is using.
    for (table in c("theirs", "later")) {
      in_other_r({
        con <- !!wal
        DBI::dbWriteTable(con, !!table, cars)
        DBI::dbDisconnect(con)
      })
      DBI::dbWriteTable(con, paste0("after_", table), cars)
    }
    DBI::dbDisconnect(con)
    expect_equal(tables_of("SQLite"), c("after_later", "after_theirs", "first", "later", "theirs"))
  })

  test_that(paste("a log that is open keeps its later lines, as on", system), {
    model <- local_model(
      runs("note('during')"),
      uses("edit", path = "run.log", old_str = "before", new_str = "edited")
    )
    local_system(system)
    log <- file("run.log", "a")
    note <- function(text) {
      writeLines(text, log)
      flush(log)
    }
    note("before")
    ask()
    expect_match(results(model)[[2]], "is open in R")
    expect_equal(hush(hal_undo())$result, "open")
    note("after")
    close(log)
    expect_equal(readLines("run.log"), c("before", "during", "after"))
  })

  test_that(paste("undo leaves a database that another process has open, as on", system), {
    local_model(runs("make()"))
    local_system(system)
    make <- \() DBI::dbDisconnect(local_database("DuckDB"))
    ask()
    other <- callr::r_session$new()
    withr::defer(other$kill())
    other$run(\(code) is.null(assign("con", eval(code), globalenv())), list(databases$DuckDB))
    expect_equal(hush(hal_undo(force = TRUE))$result, "open")
    other$close()
    hush(hal_undo(force = TRUE))
    expect_false(file.exists("data.db"))
  })
}

test_that("undo leaves a file that another program is writing", {
  local_model(uses("create", path = "job.log", file_text = "a\n"))
  ask()
  job <- processx::process$new("sh", c("-c", "exec >>job.log; echo b; exec sleep 600"))
  withr::defer(job$kill())
  wait_until(\() length(readLines("job.log")) == 2)
  expect_equal(hush(hal_undo(force = TRUE))$result, "open")
})

test_that("a database that a crash left with its log is never parted from it", {
  local_model(runs("crash()"))
  DBI::dbDisconnect(local_database("SQLite in WAL mode"))
  crash <- function() {
    try(silent = TRUE, {
      in_other_r({
        con <- !!databases[["SQLite"]]
        DBI::dbWriteTable(con, "second", cars)
        tools::pskill(Sys.getpid(), tools::SIGKILL)
      })
    })
  }
  ask()
  expect_gt(file.size("data.db-wal"), 0)
  hush(hal_undo(force = TRUE))
  expect_equal(tables_of("SQLite"), c("first", "second"))
})
