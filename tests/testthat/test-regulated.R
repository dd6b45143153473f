patient <- "MRN-0077310"

test_that("allowed_models keeps everything from other models", {
  model <- local_model()
  options(hal.allowed_models = "anthropic/*")
  expect_error(ask(patient), class = "hal_error_model_not_allowed")
  expect_error(hal_chat("openai/scripted")$chat(patient), class = "hal_error_model_not_allowed")
  expect_length(model$requests(), 0)
  expect_equal(ask(model = "anthropic/scripted"), "Done.")
})

for (policy in c("guarded", "auto-allow")) {
  test_that(paste("private paths reach the model by no tool:", policy), {
    model <- local_model(
      uses("view", path = "raw/ids.csv"),
      uses("view", path = "link.csv"),
      uses("view", path = "x/../b.sav"),
      uses("grep", pattern = "MRN", path = "raw"),
      uses("edit", path = "b.sav", old_str = "M", new_str = "m"),
      runs("readLines('raw/ids.csv')"),
      runs("readLines(file.path(folder, 'ids.csv'))"),
      runs("readLines(sprintf('raw/%s.csv', tolower('IDS')))"),
      runs("lapply(list.files('more', full.names = TRUE), readLines)"),
      uses("bash", command = "cat */*"),
      uses("grep", pattern = "MRN"),
      uses("glob", pattern = "*"),
      uses("view", path = "."),
      runs("readLines('open.txt')")
    )
    write_files(
      `raw/ids.csv` = patient,
      b.sav = patient,
      `more/c.sav` = patient,
      open.txt = "open\n",
      .halignore = "*.sav\n"
    )
    file.symlink("raw/ids.csv", "link.csv")
    folder <- "raw"
    options(hal.private = "raw/", hal.permission_policy = policy)
    ask()
    expect_no_match(sent(model), patient)
    expect_match(results(model)[1:10], "^Permission denied")
    expect_no_match(results(model)[11:13], "raw|sav")
    expect_equal(results(model)[[14]], "[1] \"open\"")
  })
}

test_that("private files are never copied for undo", {
  local_session()
  write_files(`raw/ids.csv` = patient)
  options(hal.private = "raw", hal.permission_policy = \(request) TRUE)
  r_result("writeLines('new', 'raw/ids.csv'); writeLines('a', 'a.txt')")
  copies <- list.files(
    c("~/data", Sys.glob(file.path(tempdir(), "hal-mirror-*"))),
    recursive = TRUE,
    full.names = TRUE
  )
  expect_gt(length(copies), 0)
  expect_length(unlist(lapply(copies, \(copy) grepRaw(patient, read_bytes(copy)))), 0)
})

test_that("under schema only code, names, types and sizes leave, and output shows locally", {
  model <- local_model(
    runs("df"),
    runs("stop(df$id)"),
    runs("warning(df$id); cat(df$id); split(df, df$id)"),
    runs("plot(1, main = df$id)"),
    runs("do.call(function(x) log(x), list(df$id))"),
    uses("give"),
    uses("fail"),
    uses("view", path = "a.csv"),
    uses("grep", pattern = "MRN|1"),
    uses("bash", command = "cat a.csv"),
    uses("view", path = "a.R"),
    runs("saveRDS(1, paste0('~/', patient))")
  )
  df <- data.frame(id = patient, row.names = patient)
  write_files(a.csv = patient, a.R = "x <- 1")
  hal_register_tool(function() df, "give")
  hal_register_tool(function() stop(patient), "fail")
  options(hal.share_data = "schema")
  output <- output_of(hal("Look at df"))
  expect_no_match(sent(model), patient)
  expect_length(images(last_body(model)), 0)
  expect_equal(
    results(model)[c(1, 6, 11)],
    c(rep("Value: data.frame [1 x 1] (id chr)", 2), "1\tx <- 1")
  )
  expect_match(results(model)[[2]], "^Error: of class simpleError")
  expect_gte(length(grep(patient, output)), 6)
})

test_that("under review each result is shown first, and leaves only on a yes", {
  model <- local_model(runs("patient"), runs("plot(1)"), runs("1 + 1"))
  options(hal.share_data = "review")
  local_user("", "n", "y")
  output <- paste(output_of(hal_chat(echo = "none")$chat("Go")), collapse = "\n")
  expect_match(output, paste0(patient, ".*Send this to the model.*and the plot"))
  expect_equal(results(model), c(rep("The user withheld this result.", 2), "[1] 2"))
  expect_length(images(last_body(model)), 0)

  rlang::local_interactive(FALSE)
  expect_equal(r_result("patient"), "The user withheld this result.")
})

test_that("a list of private paths holds as people save it, and in any folder", {
  lists <- list(
    list(.halignore = "raw\\p.csv\r\n"),
    list(.halignore = "# ours\rraw\\\r"),
    list(.halignore = "raw\\*.csv"),
    list(
      .halignore = c(as.raw(c(0xff, 0xfe)), iconv("raw/\n", "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]])
    ),
    list(`raw/.halignore` = "p.csv")
  )
  for (files in lists) {
    model <- local_model(
      uses("view", path = "raw/p.csv"),
      uses("grep", pattern = "MRN"),
      uses("bash", command = "cat */*"),
      runs("readLines('raw/p.csv')")
    )
    write_files(`raw/p.csv` = patient, !!!files)
    ask()
    expect_length(results(model), 4)
    expect_no_match(sent(model), patient)
  }
})

test_that("a list of private paths that can't be read stops the turn", {
  for (folder in c(".", "raw")) {
    for (text in list("donn\xe9es.csv\n", as.raw(c(0x70, 0, 0x0a, 0)), "p{.csv")) {
      model <- local_model(uses("grep", pattern = "MRN"))
      write_files(`raw/p.csv` = patient, "{folder}/.halignore" := text)
      expect_error(ask(), "halignore|p\\{", class = "hal_error_setting")
      expect_no_match(sent(model), patient)
    }
  }
})
