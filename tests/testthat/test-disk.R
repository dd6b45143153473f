spoilers <- c(fill = "No space left", lock = "Read-only")

for (spoiler in names(spoilers)) {
  claim <- \(text) paste0(text, ": ", spoilers[[spoiler]])
  spoil <- call(spoiler)

  test_that(claim("an edit that can't be written leaves the file as it was"), {
    model <- local_model(calls(
      tool_call("edit", path = "a.R", old_str = "old", new_str = "new"),
      tool_call("create", path = "linked.R", file_text = strrep("new", 5000)),
      tool_call("create", path = "new.R", file_text = "new")
    ))
    files <- on_small_disk({
      dir.create("~/disk/project")
      setwd("~/disk/project")
      writeLines("old", "a.R")
      writeLines("old", "linked.R")
      file.link("linked.R", "twin.R")
      !!spoil
      hal("Go")
      sapply(list.files(all.files = TRUE, no.. = TRUE), readLines)
    })
    expect_equal(files, c(a.R = "old", linked.R = "old", twin.R = "old"))
    expect_length(grep(spoilers[[spoiler]], results(model)), 3)
  })

  test_that(claim("a failed hal_save() keeps the last file and the conversation"), {
    local_model()
    seen <- on_small_disk({
      hal("One")
      hal_save("~/disk/chat.json")
      hal("Two")
      !!spoil
      error <- tryCatch(hal_save("~/disk/chat.json"), hal_error_file = conditionMessage)
      hal_save("elsewhere.json")
      prompts <- lapply(c("~/disk/chat.json", "elsewhere.json"), function(path) {
        hal_resume(path)
        hal_history("user", format = "data.frame")$content
      })
      list(error = error, prompts = prompts, files = dir("~/disk", "hal", all.files = TRUE))
    })
    expect_match(seen$error, spoilers[[spoiler]])
    expect_equal(seen$prompts, list("One", c("One", "Two")))
    expect_length(seen$files, 0)
  })

  test_that(claim("a row cache that can't be written loses no answer"), {
    model <- local_model(echoes())
    seen <- on_small_disk({
      map <- \(rows) hal_map(rows, "{.x}", .cache = "~/disk/rows", .concurrency = 1)
      map("a")
      !!spoil
      error <- tryCatch(map(c("a", "b")), hal_error_file = conditionMessage)
      partial <- as.vector(hal_partial())
      mend()
      list(error = error, partial = partial, later = map(c("a", "b")))
    })
    expect_match(seen$error, spoilers[[spoiler]])
    # A file can be made on a full disk, so there the fault shows only once a row has been asked for.
    expect_equal(seen$partial, c("a", if (spoiler == "fill") "b" else NA))
    expect_equal(seen$later, c("a", "b"))
    expect_length(model$lines(), if (spoiler == "fill") 3 else 2)
  })

  test_that(claim("a knit whose record can't be written keeps the old record"), {
    local_model()
    first <- hal_chunk("One", ", record = '~/disk/record.json'")
    second <- hal_chunk("Two", ", record = '~/disk/record.json'")
    seen <- on_small_disk({
      knit <- \(lines) knitr::knit(text = lines, quiet = TRUE)
      knit(!!first)
      before <- readLines("~/disk/record.json")
      !!spoil
      said <- tryCatch(knit(c(!!first, !!second)), hal_error_file = conditionMessage)
      list(said = said, before = before, after = readLines("~/disk/record.json"))
    })
    expect_match(seen$said, spoilers[[spoiler]])
    expect_equal(seen$after, seen$before)
  })

  test_that(claim("a turn can be undone though the store of checkpoints can't be written"), {
    local_model(uses("create", path = "a.R", file_text = "new\n"))
    write_files(a.R = "old\n")
    seen <- on_small_disk(
      {
        !!spoil
        warning <- tryCatch(hal("Go"), hal_warning_undo = conditionMessage)
        changed <- readLines("a.R")
        hal_undo()
        list(warning = warning, texts = c(changed, readLines("a.R")))
      },
      c(R_USER_DATA_DIR = path.expand("~/disk"))
    )
    expect_equal(seen$texts, c("new", "old"))
    expect_match(seen$warning, "only until R ends")
  })

  test_that(claim("an undo that can't be written changes nothing, and works later"), {
    local_model(calls(
      tool_call("create", path = "a.R", file_text = "new\n"),
      tool_call("create", path = "empty.R", file_text = "")
    ))
    write_files(a.R = "old\n")
    seen <- on_small_disk(
      {
        look <- \() c(readLines("a.R"), dir(pattern = "empty"))
        hal("Go")
        !!spoil
        error <- tryCatch(hal_undo(), hal_error_file = conditionMessage)
        failed <- look()
        mend()
        hal_undo()
        undone <- look()
        hal_redo()
        list(error = error, states = list(failed, undone, look()))
      },
      c(R_USER_DATA_DIR = path.expand("~/disk"))
    )
    expect_match(seen$error, spoilers[[spoiler]])
    expect_equal(seen$states, list(c("new", "empty.R"), "old", c("new", "empty.R")))
  })
}

test_that("a file that code ruins by filling the only disk can be brought back", {
  local_model(runs("writeLines(rep(strrep('x', 999), 5000), 'data.csv')"))
  seen <- on_small_disk(
    {
      dir.create("~/disk/project")
      setwd("~/disk/project")
      writeLines("precious", "data.csv")
      writeBin(raw(1.2e6), "~/disk/filler")
      hal("Go")
      size <- file.size("data.csv")
      mend()
      hal_undo()
      list(size = size, text = readLines("data.csv", 2))
    },
    c(TMPDIR = path.expand("~/disk"), R_USER_DATA_DIR = path.expand("~/disk/data"))
  )
  expect_gt(seen$size, 1e4)
  expect_equal(seen$text, "precious")
})

test_that("a file that could not be copied for lack of room is kept once there is room", {
  local_model(says("Nothing."), runs("cat('new', file = paste(c('a', 'R'), collapse = '.'))"))
  write_files(a.R = "old\n")
  on_small_disk(
    {
      fill()
      hal("Go")
      Sys.sleep(0.2)
      mend()
      hal("Go")
      stopifnot(readLines("a.R", warn = FALSE) == "new")
      hal_undo()
    },
    c(TMPDIR = path.expand("~/disk"))
  )
  expect_equal(read_file("a.R"), "old\n")
})
