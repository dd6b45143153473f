# Each thing that hal tells a model unasked is sent by default, and held back by `share_data = "schema"`.

# `prepare()` sets the scene, and gives the frame for the turn. `pattern` matches what is to be held back.
expect_held_back <- function(pattern, ..., prepare = new.env, prompt = "Go", kept = NULL) {
  for (share in c("all", "schema")) {
    local({
      model <- local_model(...)
      options(hal.share_data = share, hal.permission_policy = \(request) TRUE)
      ask(prompt, .env = prepare())
      # The model's own code comes back in its history, and is left out here.
      told <- join_lines(
        texts(model, "user"),
        results(model),
        if (length(images(last_body(model)))) "(picture)"
      )
      expect_equal(grepl(pattern, told), share == "all", info = told)
      expect_true(all(grepl(kept %||% "", told)), info = told)
    })
  }
}

with_objects <- function(...) function() list2env(list(...), parent = globalenv())

test_that("data notes are held back", {
  survey <- data.frame(age = c(-99, -99, 18:90))
  expect_held_back(
    "Data notes|-99",
    runs("n <- nrow(survey)"),
    prepare = with_objects(survey = survey)
  )
})

test_that("of what became of an object, the counts of missing values are held back", {
  expect_held_back(
    "NA|new values|dropped|codes",
    runs("d$x[1] <- NA; d$f <- as.numeric(d$f); d$y <- 1; fit <- lm(x ~ f, d)"),
    prepare = with_objects(d = data.frame(x = c(1, 2, 4, 3), f = factor(c(5, 7, 9, 9)))),
    kept = "changed: d: added y, f from factor to numeric"
  )
})

test_that("every page, a saved plot and the plot that is showing are held back", {
  expect_held_back("\\(picture\\)", runs("plot(1); plot(2); stop('a')"))
  expect_held_back("\\(picture\\)", runs("png('a.png'); plot(1); dev.off()"))
  expect_held_back(
    "\\(picture\\)",
    runs("ggplot2::ggsave('a.pdf', ggplot2::ggplot(), width = 2, height = 2)")
  )
  drawn <- function() {
    grDevices::pdf(NULL)
    grDevices::dev.control("enable")
    plot(1)
    new.env()
  }
  expect_held_back("\\(picture\\)", uses("look", what = "plot"), prepare = drawn)
})

test_that("a program's output, a folded log and its file are held back", {
  expect_held_back("666", runs("system('expr 600 + 66')"))
  expect_held_back("planted|hal-output", runs("for (i in 1:9000) message('Read planted row ', i)"))
})

test_that("of an error, the message is held back, and the place and the variables' types are not", {
  expect_held_back(
    "planted",
    runs("f <- function(id) stop(id); f(value)"),
    prepare = with_objects(value = "planted"),
    kept = "Variables of f\\(\\): id: character \\[1\\]"
  )
})

test_that("the labels of columns are held back", {
  survey <- data.frame(q1 = structure(1, label = "planted"))
  expect_held_back(
    "planted",
    prepare = with_objects(survey = survey),
    prompt = "See survey",
    kept = "q1"
  )
  expect_held_back(
    "planted",
    uses("look", what = "objects"),
    prepare = with_objects(survey = survey)
  )
})

test_that("the user's commands are held back", {
  local_mocked_bindings(
    savehistory = \(file) writeLines("x <- 'planted'", file),
    .package = "utils"
  )
  expect_held_back("planted", uses("look", what = "console"))
})

test_that("a data file's text is held back from look and from an edit's hint", {
  document <- \(...) list(path = absolute_path("a.csv"), contents = "name,planted")
  local_editor(getSourceEditorContext = document, getActiveProject = getwd)
  expect_held_back("planted", uses("look", what = "editor"), kept = "a.csv is open")
  written <- function() {
    write_files(b.csv = "name,planted\n")
    new.env()
  }
  expect_held_back(
    "planted",
    uses("edit", path = "b.csv", old_str = "name,plan ", new_str = ""),
    prepare = written
  )
})

test_that("what an interrupted call had printed is held back", {
  stopped <- function() {
    frame <- list2env(list(value = "planted"), parent = globalenv())
    tryCatch(ask(.env = frame), interrupt = identity)
    frame
  }
  expect_held_back(
    "had printed:\nplanted",
    runs("cat(value); rlang::interrupt(); Sys.sleep(9)"),
    prepare = stopped
  )
})
