# The tests that R CMD check runs on every system, and on a release tarball. They need only R: their
# model is a few lines of R in another process.

# Makes the call that the prompt spells out in JSON, and otherwise repeats the last message.
serve_parrot <- function(log, ready) {
  server <- NULL
  while (is.null(server)) {
    port <- sample(20000:30000, 1)
    server <- tryCatch(serverSocket(port), error = \(error) NULL)
  }
  writeLines(format(port), ready)
  repeat {
    client <- socketAccept(server, blocking = TRUE, open = "r+b", timeout = 600)
    while (nzchar(header <- readLines(client, 1))) {
      if (startsWith(header, "content-length:")) size <- as.integer(sub(".*:", "", header))
    }
    body <- readBin(client, "raw", size)
    writeBin(body, log)
    last <- rev(jsonlite::read_json(log)$messages)[[1]]
    text <- paste(unlist(last$content), collapse = "")
    call <- regmatches(text, regexec("CALL (\\w+) (.*) END", text))[[1]]
    delta <- if (length(call)) {
      called <- list(name = call[[2]], arguments = call[[3]])
      list(tool_calls = list(list(index = 0, id = basename(tempfile()), `function` = called)))
    } else {
      list(content = text)
    }
    choice <- list(delta = delta, finish_reason = if (length(call)) "tool_calls" else "stop")
    reply <- c(
      "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\ndata: ",
      jsonlite::toJSON(list(choices = list(choice)), auto_unbox = TRUE),
      "\n\ndata: [DONE]\n\n"
    )
    writeLines(reply, client, sep = "", useBytes = TRUE)
    close(client)
  }
}

# A new project and conversation. Returns a function that gives the last request.
local_parrot <- function(.env = parent.frame()) {
  files <- list(log = tempfile(), ready = tempfile())
  process <- callr::r_bg(serve_parrot, files)
  withr::defer(process$kill(), .env)
  wait_until(\() isTRUE(file.size(files$ready) > 0))
  url <- paste0("http://127.0.0.1:", readLines(files$ready))
  hal_register_adapter(hal_adapter_openai("parrot", "parrot/", url))
  withr::local_dir(withr::local_tempdir(.local_envir = .env), .local_envir = .env)
  withr::local_options(hal.default_model = "parrot/one", .local_envir = .env)
  withr::defer(hal_reset(tools = TRUE), .env)
  hal_reset()
  \() readLines(files$log, warn = FALSE)
}

# What the model is told when it makes this call.
told <- function(.tool, ..., .env = parent.frame()) {
  prompt <- paste("CALL", .tool, jsonlite::toJSON(list(...), auto_unbox = TRUE), "END")
  hush(eval(call("hal", prompt, use_env = FALSE), .env))
}

test_that("the model's code runs on the caller's objects, and can be undone and redone", {
  local_parrot()
  cars <- mtcars
  expect_match(told("eval_r", code = "cars <- cars[1:5, ]; nrow(cars)"), "[1] 5", fixed = TRUE)
  expect_equal(nrow(cars), 5)
  hush(hal_undo())
  expect_identical(cars, mtcars)
  hush(hal_redo())
  expect_equal(nrow(cars), 5)
})

test_that("a file is found, read, edited, and put back byte for byte", {
  local_parrot()
  original <- "size <- 1\r\nname <- \"caf\u00e9\"\r\n"
  write_files(`R/a b.R` = original)
  expect_match(told("grep", pattern = "size"), "a b.R", fixed = TRUE)
  expect_match(told("view", path = "R/a b.R"), "name <- \"caf")
  told("edit", path = "R/a b.R", old_str = "size <- 1", new_str = "size <- 2")
  expect_equal(read_bytes("R/a b.R"), charToRaw(sub("1", "2", original)))
  hush(hal_undo())
  expect_equal(read_bytes("R/a b.R"), charToRaw(original))
})

test_that("code that starts a program is refused when nobody can be asked", {
  local_parrot()
  withr::local_options(rlang_interactive = FALSE)
  write_files(keep.txt = "mine")
  expect_match(told("eval_r", code = "system('rm keep.txt')"), "system")
  expect_true(file.exists("keep.txt"))
})

test_that("a secret that the code prints is not sent", {
  request <- local_parrot()
  found <- github_token
  expect_warning(reply <- told("eval_r", code = "found"), class = "hal_warning_secret")
  expect_match(reply, "[REDACTED]", fixed = TRUE)
  expect_false(grepl(github_token, request(), fixed = TRUE))
})

test_that("a plot reaches the model as a PNG", {
  request <- local_parrot()
  withr::local_pdf(tempfile())
  told("eval_r", code = "plot(1:10)")
  expect_match(request(), "data:image/png;base64,iVBORw0KGgo", fixed = TRUE)
})

test_that("code that runs too long is stopped, and the conversation goes on", {
  local_parrot()
  withr::local_options(hal.eval_timeout = 0.2)
  expect_match(told("eval_r", code = "repeat sqrt(2)"), "^Error")
  options(hal.eval_timeout = 60)
  expect_equal(told("eval_r", code = "1 + 1"), "[1] 2")
})

test_that("the model can call the user's function, run a command and read a help page", {
  local_parrot()
  withr::local_options(hal.permission_policy = "auto-allow")
  hush(hal_register_tool(\(x = 0) x * 2, "twice", "Doubles a number."))
  expect_equal(told("twice", x = 21), "42")
  expect_match(told("bash", command = "echo hello"), "hello")
  expect_match(told("r_help", topic = "median", package = "stats"), "na.rm", fixed = TRUE)
})

test_that("hal_map() gives each row's answer in order", {
  local_parrot()
  expect_equal(hush(hal_map(c("a", NA, "c"), "{.x}!", .concurrency = 2)), c("a!", NA, "c!"))
})

test_that("a saved conversation goes on after a reset", {
  request <- local_parrot()
  hush(hal("Remember the heron."))
  hush(hal_save("talk.json"))
  hal_reset()
  hush(hal_resume("talk.json"))
  hush(hal("Which bird?"))
  expect_match(request(), "heron.*Which bird")
})

test_that("a pipeline runs, and a wrong one is refused", {
  hal_register_system("Shout", \(call) toupper(call$current))
  withr::defer(hal_register_system("Shout", NULL))
  file <- "pipeline Go(text: String) -> String:\n  text |> System.Shout()"
  expect_equal(hal_pipelines(text = file)$run("Go", "quiet"), "QUIET")
  expect_error(hal_pipelines(text = sub("|>", "|", file, fixed = TRUE)), class = "hal_error")
})
