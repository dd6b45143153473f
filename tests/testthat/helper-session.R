restore_state <- function() {
  list2env(state_new(), the)
}

# testthat's own evaluate `object` twice, which would take two turns.
expect_match <- function(object, ..., label = deparse1(substitute(object))) {
  force(label)
  testthat::expect_match(force(object), ..., label = label)
}
expect_no_match <- function(object, ..., label = deparse1(substitute(object))) {
  force(label)
  testthat::expect_no_match(force(object), ..., label = label)
}

# Gives the test a home folder with a project in it, both outside tempdir(), and a
# session with default settings. All is put back afterwards.
local_session <- function(.env = parent.frame()) {
  home <- normalizePath(withr::local_tempdir("hal-test-", dirname(tempdir()), .local_envir = .env))
  dir.create(file.path(home, "project"))
  withr::local_dir(file.path(home, "project"), .local_envir = .env)
  withr::local_envvar(
    HOME = home,
    R_USER_DATA_DIR = file.path(home, "data"),
    R_USER_CONFIG_DIR = file.path(home, "config"),
    HAL_MODEL = NA,
    HAL_BACKEND = NA,
    HAL_ALLOWED_MODELS = NA,
    .local_envir = .env
  )
  # A `claude` or `copilot` that this machine has may be signed in.
  own_programs <- function(name) Find(file.exists, file.path(home, "bin", name))
  local_mocked_bindings(program_find = own_programs, .env = .env)
  settings <- unname(setting_options)
  withr::local_options(set_names(vector("list", length(settings)), settings), .local_envir = .env)
  restore_state()
  withr::defer(restore_state(), .env)
  devices <- grDevices::dev.list()
  withr::defer(lapply(setdiff(grDevices::dev.list(), devices), grDevices::dev.off), .env)
}

# Runs `expr` in the caller's frame, and returns what it showed.
shown <- function(expr) {
  notes <- character()
  note <- function(condition) {
    notes <<- c(notes, conditionMessage(condition))
    invokeRestart("muffleMessage")
  }
  output <- utils::capture.output(invisible(withCallingHandlers(expr, message = note)))
  list(output = output, notes = paste(notes, collapse = ""))
}

notes_of <- function(expr) shown(expr)$notes
output_of <- function(expr) shown(expr)$output

hush <- function(expr) {
  value <- NULL
  shown(value <- expr)
  invisible(value)
}

# One quiet turn in the caller's frame.
ask <- function(prompt = "Go", ..., .env = parent.frame()) {
  hush(eval(rlang::call2(hal, prompt, ...), .env))
}

# What the model is told when it makes this call.
result_of <- function(reply, .env = parent.frame()) {
  model <- start_model(list(reply, says("Done.")))
  on.exit(model$process$kill())
  hal_register_adapter(hal_adapter_openai("once", "once/", model$url))
  ask(model = "once/scripted", reset = TRUE, .env = .env)
  results(model)
}

r_result <- function(code, .env = parent.frame()) result_of(runs(code), .env)

# Makes the session interactive, with a user who types these answers.
local_user <- function(..., .env = parent.frame()) {
  answers <- c(...)
  asked <- 0
  rlang::local_interactive(TRUE, .env)
  local_mocked_bindings(read_answer = \(...) answers[[asked <<- asked + 1]], .env = .env)
  function() asked
}

write_files <- function(...) {
  files <- rlang::list2(...)
  for (path in names(files)) {
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    writeBin(if (is.raw(files[[path]])) files[[path]] else charToRaw(files[[path]]), path)
  }
}

read_bytes <- function(path) readBin(path, "raw", file.size(path))
read_file <- function(path) rawToChar(read_bytes(path))

# A made-up key, put together here so that no scanner takes it for a real one.
github_token <- paste0("ghp", "_", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")

# Runs code in a new R that has the test's model, and returns its result.
in_new_r <- function(code, ...) {
  callr::r(
    function(code, model) {
      library(hal)
      options(hal.default_model = model)
      eval(code, globalenv())
    },
    list(rlang::enexpr(code), getOption("hal.default_model")),
    timeout = 120,
    ...
  )
}
