for (wire in wires) {
  test_that(paste("an image and a PDF go with the prompt, and stay for later turns:", wire), {
    model <- local_model(wire = wire)
    ask("What is wrong here?", attach = c(a_png(), a_pdf()))
    ask("And now?")
    body <- last_body(model)
    expect_equal(images(body)[[1]], read_bytes("shot.png"))
    expect_equal(pdfs(body), list(read_bytes("report.pdf")))
    expect_match(prompts(model)[[1]], "shot.png.*report.pdf.*What is wrong here")
  })
}

test_that("Ollama and Gemini get attachments in their own forms", {
  model <- local_model()
  local_vendors(model)
  ask(model = "ollama/a", attach = a_png())
  expect_equal(images(last_body(model)), list(read_bytes("shot.png")))
  ask(model = "gemini/a", attach = a_pdf(), reset = TRUE)
  expect_match(last_body(model)$messages[[2]]$content[[2]]$image_url$url, "^data:application/pdf")
})

test_that("a text file passes the scanner, however it was saved", {
  model <- local_model()
  text <- "caf\u00e9 \u20ac5\npassword = 'kX9mQ2vL8pR4'\n"
  saved <- list(
    charToRaw(text),
    c(as.raw(c(0xef, 0xbb, 0xbf)), charToRaw(gsub("\n", "\r\n", text))),
    c(as.raw(c(0xff, 0xfe)), iconv(text, "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]]),
    iconv(text, "UTF-8", "CP1252", toRaw = TRUE)[[1]]
  )
  for (bytes in saved) {
    writeBin(bytes, "notes.txt")
    expect_warning(ask(attach = "notes.txt", reset = TRUE), "secret.*notes.txt")
    wanted <- "[Attached: notes.txt]\ncaf\u00e9 \u20ac5\npassword = '[REDACTED]'\n[End of notes.txt]"
    expect_match(prompts(model), wanted, fixed = TRUE)
  }
})

test_that("a private file is not attached, even through a link", {
  model <- local_model()
  hal_configure(private = "*.png", quiet = TRUE)
  file.symlink(a_png(), "link.jpg")
  for (path in c("shot.png", "link.jpg")) {
    expect_error(ask(attach = path), "`private`", class = "hal_error_withheld")
  }
  expect_length(model$requests(), 0)
})

test_that("under share_data = 'schema' only code can be attached", {
  model <- local_model()
  hal_configure(share_data = "schema", quiet = TRUE)
  writeLines("a,b", "data.csv")
  for (path in c(a_png(), a_pdf(), a_png("picture.R"), "data.csv")) {
    expect_error(ask(attach = path), "`share_data`", class = "hal_error_withheld")
  }
  expect_length(model$requests(), 0)
  writeLines("f <- sum", "code.R")
  ask(attach = "code.R")
  expect_match(prompts(model), "f <- sum")
})

test_that("under share_data = 'review' the user decides on each file", {
  model <- local_model()
  hal_configure(share_data = "review", quiet = TRUE)
  local_user("n", "y")
  expect_error(ask(attach = a_png()), class = "hal_error_withheld")
  ask(attach = "shot.png")
  expect_equal(lengths(lapply(bodies(model), images)), 1)
})

test_that("the audit names each attachment, and a saved conversation holds none", {
  model <- local_model()
  ask(attach = a_pdf())
  label <- sprintf("[Attached: report.pdf, application/pdf, %d bytes]", file.size("report.pdf"))
  expect_match(utils::tail(hal_audit()$content, 1), label, fixed = TRUE)
  hush(hal_save("talk.json"))
  hush(hal_resume("talk.json"))
  ask()
  expect_length(pdfs(last_body(model)), 0)
  expect_match(prompts(model)[[1]], "report.pdf is no longer attached")
})

test_that("what can't be attached is named, and nothing is sent", {
  model <- local_model()
  saveRDS(1, "x.rds")
  writeBin(c(charToRaw("%PDF-"), raw(8e6)), "big.pdf")
  writeBin(read_bytes(a_png())[1:40], "broken.png")
  writeLines(strrep("a", 1e6 + 1), "long.txt")
  expect_error(ask(attach = "x.rds"), "x.rds: it is not text", class = "hal_error_attachment")
  expect_error(ask(attach = rep("big.pdf", 2)), "15 MB", class = "hal_error_attachment")
  expect_error(ask(attach = "broken.png"), "broken.png", class = "hal_error_attachment")
  expect_error(ask(attach = "long.txt"), "1 MB", class = "hal_error_attachment")
  expect_error(ask(attach = rep("shot.png", 21)), "20", class = "hal_error_limit")
  for (wrong in list("nothing.png", ".", NA_character_, 1)) {
    expect_error(ask(attach = !!wrong), "`attach`", class = "hal_error_argument")
  }
  expect_length(model$requests(), 0)
})

test_that("a model that can't take an attachment says so before anything is sent", {
  model <- local_model(list(on_path = "/api/show", body = list(capabilities = list("tools"))))
  local_vendors(model)
  cannot <- function(id, path, kind) {
    expect_error(ask("Look", model = id, attach = path), kind, class = "hal_error_attachment")
  }
  cannot("openai/o3-mini", a_png(), "can't take images, such as shot.png")
  cannot("ollama/a", a_png(), "can't take images")
  cannot("ollama/a", a_pdf(), "can't take PDFs")
  expect_no_match(sent(model), "Look")
})

test_that("an attachment that the server refuses is never quietly left out", {
  for (status in c(400, 500)) {
    model <- local_model(fails(status, "No image support", on = "image_url"))
    expect_error(
      ask(attach = a_png()),
      "shot.png.*No image support",
      class = "hal_error_attachment"
    )
    expect_length(model$requests(), 1)
    expect_equal(ask(), "Done.")
  }
  local_model(fails(400, "Nope.", on = "image_url"))
  expect_error(ask(attach = a_png()), "Nope", class = "hal_error_http")
})

test_that("a later model that can't take an earlier attachment is told of it", {
  model <- local_model()
  ask(attach = a_png())
  expect_match(notes_of(hal("Go", model = "openai/o3-mini")), "does not take images")
  expect_match(prompts(model)[[1]], "shot.png is no longer attached")
})

test_that("a full context drops earlier attachments, and one that can't fit costs no history", {
  model <- local_model(fails(413, "Too large", over_bytes = 30000), runs("cat(strrep('x', 900))"))
  padded <- \(name, bytes) writeBin(c(charToRaw("%PDF-"), raw(bytes)), name)
  padded("half.pdf", 12000)
  padded("whole.pdf", 30000)
  ask(attach = "half.pdf")
  expect_error(ask(attach = "whole.pdf"), class = "hal_error_context")
  ask()
  expect_gt(nchar(results(model)), 800)
  ask(attach = "half.pdf")
  expect_length(pdfs(last_body(model)), 1)
  expect_match(prompts(model)[[1]], "no longer attached")
})

test_that("hal_extract() and a chat take attachments", {
  model <- local_model(says("12"))
  expect_equal(hush(hal_extract("The total?", type = double(), attach = a_pdf())), 12)
  hush(hal_chat()$chat("Look", attach = "report.pdf"))
  expect_equal(lengths(lapply(bodies(model), pdfs)), c(1, 1))
})

test_that("each row of hal_map() has its own files, and a bad one fails only its row", {
  model <- local_model(says('{"total": 1}', on = "a.pdf"), says('{"total": 2}', on = "b.pdf"))
  saveRDS(1, "x.rds")
  files <- c(a_pdf("a.pdf"), NA, "x.rds", a_pdf("b.pdf"))
  expect_warning(
    totals <- hush(hal_map(1:4, "Read it.", list(total = double()), .attach = files)),
    "1 of 4 rows failed"
  )
  expect_equal(totals$total, c(1, NA, NA, 2))
  expect_match(hal_problems()$error, "x.rds")
  hush(hal_map("x", "Compare.", .attach = list(c("a.pdf", "b.pdf"))))
  expect_equal(lengths(lapply(bodies(model), pdfs)), c(1, 1, 2))
  expect_error(hal_map(1:3, "Go", .attach = files), "`.attach`", class = "hal_error_argument")
})

test_that("the cache of rows goes by the contents of their files", {
  model <- local_model(says("A"), says("B"), says("C"))
  files <- c(a_png("a.png", 10), a_png("b.png", 20))
  read <- \() {
    hush(hal_map(c(1, 1), "Read it.", .attach = files, .cache = "cache", .concurrency = 1))
  }
  expect_equal(c(read(), read()), c("A", "B", "A", "B"))
  a_png("b.png", 30)
  expect_equal(read(), c("A", "C"))
})

test_that("view shows an image, by the rules for plots", {
  views <- function(...) {
    model <- local_model(uses("view", path = "shot.png"))
    hal_configure(..., quiet = TRUE)
    a_png()
    expect_no_match(notes_of(hal("Go")), "Captured")
    length(images(last_body(model)))
  }
  expect_equal(views(), 1)
  expect_equal(views(plot_vision = FALSE), 0)
  expect_equal(views(share_data = "schema"), 0)
  expect_equal(views(private = "*.png"), 0)
})
