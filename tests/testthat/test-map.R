map <- function(...) hush(hal_map(...))
bare <- function(x) structure(x, problems = NULL)

test_that("answers come in the input's order, and a missing input costs no request", {
  model <- local_model(list(on = "slow", echo = TRUE, delay = 0.1), echoes())
  expect_identical(
    map(c(a = "slow", b = NA, c = "quick"), "<{.x}>"),
    c(a = "<slow>", b = NA, c = "<quick>")
  )
  expect_length(model$lines(), 2)
  expect_null(last_body(model)$tools)
  expect_identical(map(character(), "{.x}", integer()), integer())
  expect_equal(
    hal_usage()[c("turns", "input_tokens")],
    data.frame(turns = 2L, input_tokens = 20),
    ignore_attr = TRUE
  )
})

test_that("values are pasted in as text, with every digit, and nothing is evaluated", {
  local_model(echoes())
  rows <- data.frame(
    id = c(3000000001, 1e5),
    `the day` = as.Date("2024-02-29"),
    level = factor("lo"),
    text = c("{id} \\1 {stop('x')}", iconv("caf\u00e9", "UTF-8", "latin1")),
    check.names = FALSE
  )
  expect_identical(
    map(
      rows,
      "{id} {the day} {level} {text} {{id}} {\"a\": {\"b\": 1}} {stop('x')} {unit}",
      unit = "m"
    ),
    paste(
      c("3000000001", "100000"),
      "2024-02-29 lo",
      rows$text,
      "{id} {\"a\": {\"b\": 1}} {stop('x')} m"
    )
  )
  expect_identical(
    map(rows[1, 1:3], "Rate"),
    "Rate\n\nid: 3000000001\nthe day: 2024-02-29\nlevel: lo"
  )
  expect_identical(map(list(1:2, NULL, list(a = 0.1)), "{.x}"), c("[1,2]", NA, "{\"a\":0.1}"))
  expect_error(hal_map(rows, "{txet}"), "\\{txet\\}", class = "hal_error_argument")
})

test_that("a record gives a data frame, and both fit in mutate()", {
  local_model(echoes())
  type <- list(
    n = integer(),
    day = as.Date(character()),
    mood = factor(levels = c("pos", "neg")),
    tags = list(character())
  )
  rows <- data.frame(
    n = c(1, NA, 3),
    json = '"day": "2024-02-29", "mood": "neg", "tags": ["a", "b"]'
  )
  result <- hush(dplyr::mutate(
    rows,
    twice = hal_map(2 * n, "{.x}", double()),
    hal_map(json, "{\"n\": {n}, {.x} }", type, n = n)
  ))
  expect_identical(result$twice, c(2, NA, 6))
  expect_identical(result$n, c(1L, NA, 3L))
  expect_identical(result$day, as.Date(c("2024-02-29", NA, "2024-02-29")))
  expect_identical(result$mood, factor(c("neg", NA, "neg"), c("pos", "neg")))
  expect_identical(result$tags, list(c("a", "b"), NULL, c("a", "b")))
  expect_identical(
    map(c("[1,2]", "[3,4]", "[]"), "{.x}", list(integer()))$value,
    list(1:2, 3:4, integer())
  )
})

test_that("rows past one chunk of prompts keep their places", {
  local_model(echoes())
  numbers <- replace(1:1500, c(256, 257, 1500), NA)
  expect_identical(map(numbers, "{.x}", integer()), numbers)
})

test_that("one row fails, the others do not, and it can be rerun alone", {
  model <- local_model(fails(400, "bad row", on = "third"), echoes())
  inputs <- c("first", "second", "third", "fourth", "fifth")
  warnings <- capture_warnings(result <- map(inputs, "{.x}"))
  expect_length(warnings, 1)
  expect_match(warnings, "1 of 5 rows failed")
  expect_identical(bare(result), replace(inputs, 3, NA))
  expect_equal(hal_problems(result)$row, 3)
  expect_match(hal_problems()$error, "bad row")
  expect_length(grep("third", model$lines(), invert = TRUE), 4)

  local_model(echoes())
  expect_identical(map(inputs[hal_problems(result)$row], "{.x}"), "third")
  expect_equal(nrow(hal_problems()), 0)
})

test_that("a cut-off, empty or wrongly shaped reply is a failed row, never a value", {
  local_model(
    says("12", on = "cut", finish = "length"),
    says("", on = "empty"),
    says("many", on = "prose"),
    echoes()
  )
  expect_warning(
    result <- map(c("cut", "empty", "prose", "4"), "{.x}", integer()),
    class = "hal_warning_rows"
  )
  expect_identical(bare(result), c(NA, NA, NA, 4L))
  expect_warning(result <- map(c("cut", "empty", "prose"), "{.x}"), class = "hal_warning_rows")
  expect_identical(bare(result), c(NA, NA, "many"))
})

test_that("it slows down on 429, loses no row, and keeps to .concurrency", {
  model <- local_model(
    fails(429, "slow down", over_requests = 3, headers = list(`retry-after-ms` = "20")),
    echoes(delay = 0.02)
  )
  expect_identical(map(1:120, "{.x}", integer(), .concurrency = 12), 1:120)
  at_a_time <- vapply(model$requests(), `[[`, 0, "at_a_time")
  expect_lte(max(at_a_time), 12)
  expect_gt(sum(at_a_time > 3), 0)
  # At 12 at a time, three requests in four would be refused.
  expect_lt(length(at_a_time), 200)
})

test_that("a quota or sign-in error stops the call and keeps the finished rows", {
  quota <- list(
    status = 429,
    body = list(error = list(message = "Out", code = "insufficient_quota"))
  )
  for (failure in list(
    fails(401, "bad key"),
    quota,
    fails(400, "Your credit balance is too low")
  )) {
    model <- local_model(c(failure, on = "row 3"), echoes())
    error <- expect_error(map(1:100, "row {.x}", .concurrency = 1), class = "hal_transport_error")
    expect_match(conditionMessage(error), "2 of 100 rows")
    expect_length(model$lines(), 3)
    expect_identical(bare(hal_partial()), c("row 1", "row 2", rep(NA, 98)))
    expect_equal(hal_problems()$row, 3:100)
  }
})

test_that("max_cost covers the whole call", {
  model <- local_model(echoes())
  adapter <- hal_adapter_openai("paid", "paid/", model$url)
  adapter$estimate_cost <- \(model, usage) 0.25
  hal_register_adapter(adapter)
  hal_configure(max_cost = 1, quiet = TRUE)
  expect_warning(
    result <- map(1:10, "{.x}", integer(), .model = "paid/x", .concurrency = 1),
    "max_cost"
  )
  expect_identical(bare(result), c(1:4, rep(NA, 6)))
  expect_equal(hal_usage()$cost, 1)
})

test_that("secrets are redacted, and values stay where share_data says so", {
  model <- local_model(echoes())
  expect_warning(map(c(github_token, github_token), "{.x}"), class = "hal_warning_secret")
  expect_no_match(sent(model), github_token)

  hal_configure(credential_action = "block", quiet = TRUE)
  expect_warning(result <- map(c(github_token, "fine"), "{.x}"), class = "hal_warning_rows")
  expect_identical(bare(result), c(NA, "fine"))

  for (setting in c("schema", "review")) {
    hal_configure(share_data = setting, quiet = TRUE)
    expect_error(map("patient 17", "{.x}"), class = "hal_error_withheld")
  }
  expect_no_match(sent(model), "patient")
  local_user("y")
  expect_identical(map("patient 17", "{.x}"), "patient 17")

  hal_configure(allowed_models = "ollama/*", quiet = TRUE)
  expect_error(map("x", "{.x}"), class = "hal_error_model_not_allowed")
})

test_that("rows with tools share no objects, and pass the gate", {
  local_model(
    list(on = "\"role\":\"tool\"", echo = TRUE),
    c(runs("system('rm kept.txt')"), on = "delete"),
    c(runs("seen <- exists('mine'); mine <- 1; cat(seen, shared)"), on = "")
  )
  write_files(kept.txt = "x")
  shared <- 5
  result <- hush(hal_map(c("a", "b", "c", "delete"), "{.x}", .tools = "eval_r"))
  expect_identical(result[1:3], rep("FALSE 5", 3))
  expect_match(result[[4]], "Permission denied")
  expect_true(file.exists("kept.txt"))
  expect_false(exists("mine"))
  expect_error(hal_map(1, "{.x}", .tools = "evil_r"), "evil_r", class = "hal_error_argument")
})

for (backend in setdiff(all_backends, "api")) {
  test_that(paste("no row sees another:", backend), {
    model <- local_backend(
      backend,
      says("1", on = "apple"),
      says("2", on = "banana"),
      says("3", on = "cherry")
    )
    expect_identical(map(c("apple", "banana", "cherry"), "{.x}", integer(), .concurrency = 2), 1:3)
    requests <- vapply(bodies(model), json_text, "")
    expect_equal(
      lengths(regmatches(requests, gregexpr("apple|banana|cherry", requests))),
      rep(1, 3)
    )
    wait_until(\() !length(cli_processes()))
  })
}

test_that("on a subscription, over 50 uncached rows need a yes or .max_requests", {
  model <- local_backend("vscode", echoes())
  expect_error(map(c(1:51, NA), "{.x}"), "needs 51 requests", class = "hal_error_max_requests")
  expect_error(map(1:51, "{.x}", .max_requests = 50), class = "hal_error_max_requests")
  expect_length(model$lines(), 0)
  expect_length(map(1:51, "{.x}", .max_requests = 51, .cache = "cache"), 51)
  expect_length(map(1:100, "{.x}", .cache = "cache"), 100)
  expect_length(model$lines(), 100)

  asked <- local_user("n", "y")
  expect_error(map(1:51, "{.x}"), class = "hal_error_max_requests")
  expect_length(map(1:51, "{.x}"), 51)
  expect_equal(asked(), 2)
})

test_that("corrections count against .max_requests", {
  model <- local_model(says("many", on = ""))
  expect_warning(map(1:3, "{.x}", integer(), .max_requests = 4), class = "hal_warning_rows")
  expect_length(model$lines(), 4)
})

test_that("after Ctrl-C the finished rows are at hand, and a bar has shown the progress", {
  model <- local_model(
    list(on = "row 4", then = "hang"),
    fails(400, "no", on = "row 2"),
    echoes(delay = 0.1)
  )
  console <- local_console()
  console$type(
    "options(cli.progress_show_after = 0); x <- hal_map(1:9, 'row {.x}', .concurrency = 1)"
  )
  console$wait_for("[23]/9 rows, 1 failed, [0-9]+ tokens")
  wait_until(\() length(model$lines()) == 4)
  console$process$interrupt()
  console$wait_for("has the 2 of 9 rows[\\s\\S]*> $")
  expect_match(
    console$enter("cat(hal_partial()[1:4], sep = '|')\ncat('\\n')"),
    "row 1|NA|row 3|NA",
    fixed = TRUE
  )
})

test_that("when no row succeeds, the call stops early and says why", {
  model <- local_model(says("No idea", on = ""))
  expect_error(
    hal_map(1:500, "Double {.x}", double()),
    "first 25 rows all failed.*not JSON",
    class = "hal_error_rows"
  )
  expect_lte(length(model$lines()), 3 * (25 + 16))
})
