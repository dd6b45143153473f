extracted <- function(reply, type) {
  local_model(says(reply))
  hush(hal_extract("Go", type = type))
}

test_that("each type gives its own kind of value", {
  mood <- factor(levels = c("pos", "neg"), ordered = TRUE)
  expect_identical(extracted("0.1234567890123456", double()), 0.1234567890123456)
  expect_identical(extracted("```json\n3\n```", integer()), 3L)
  expect_identical(extracted("false", logical()), FALSE)
  expect_identical(extracted("\"na\u00efve\"", character()), "na\u00efve")
  expect_identical(extracted("neg", mood), factor("neg", levels(mood), ordered = TRUE))
  expect_identical(extracted("\"2024-02-29\"", as.Date(character())), as.Date("2024-02-29"))
  expect_identical(extracted("null", double()), NA_real_)
  expect_identical(extracted("[1, null]", list(integer())), c(1L, NA))
  expect_identical(extracted("[]", list(double())), double())
  expect_identical(
    extracted(
      "[\"2024-01-01T12:00:00Z\", \"2024-01-01T12:00:00.5\"]",
      list(as.POSIXct(character(), tz = "Asia/Tokyo"))
    ),
    as.POSIXct(c("2024-01-01 21:00:00", "2024-01-01 12:00:00.5"), tz = "Asia/Tokyo")
  )
})

test_that("records and tables nest, with their fields in the type's order", {
  table <- data.frame(id = integer(), `first name` = character(), check.names = FALSE)
  reply <- '{"rows": [{"first name": "A", "id": 1}, {"id": null, "first name": "B"}], "tags": ["x"], "n": 2}'
  expect_identical(
    extracted(reply, list(n = integer(), tags = list(character()), rows = table)),
    list(
      n = 2L,
      tags = "x",
      rows = data.frame(id = c(1L, NA), `first name` = c("A", "B"), check.names = FALSE)
    )
  )
  expect_identical(extracted("[]", table), table)
})

test_that("ellmer's types work, with their descriptions and what they require", {
  type <- ellmer::type_array(ellmer::type_object(
    kind = ellmer::type_enum(c("a", "b")),
    size = ellmer::type_number("In metres", required = FALSE)
  ))
  model <- local_model(says('[{"size": 1}]'), says('[{"kind": "b"}, {"kind": "a", "size": 2.5}]'))
  expect_identical(
    hush(hal_extract("Go", type = type)),
    data.frame(kind = factor(c("b", "a")), size = c(NA, 2.5))
  )
  expect_match(texts(model, "system"), "In metres")
  expect_match(prompts(model)[[2]], "The field `kind` is missing")
  bounded <- ellmer::type_from_schema('{"type": "number", "minimum": 1}')
  expect_error(hal_extract("Go", type = bounded), "minimum", class = "hal_error_argument")
})

for (backend in all_backends) {
  test_that(paste("tools run, and a wrong shape goes back to the model:", backend), {
    model <- local_backend(
      backend,
      c(runs("mean(df$mpg)"), text = "Looking."),
      says("\"20.09\""),
      says("20.09")
    )
    df <- mtcars
    expect_identical(hush(hal_extract("What is the mean of mpg in df?", type = double())), 20.09)
    expect_match(sent(model), "20.09062")
    expect_match(sent(model), "must be of type number or null")
    expect_match(sent(model), "only JSON that fits this schema")
    expect_equal(hal(inspect = TRUE)$turns, 0)
    expect_length(cli_processes(), 0)
  })
}

test_that("a model that never gives the shape is an error after two corrections", {
  model <- local_model(says('{"age": 1.5}'), says('{"age": 1, "name": "x"}'), says("{}"))
  expect_error(
    hush(hal_extract("Go", type = list(age = integer()))),
    "`age` is missing",
    class = "hal_error_answer"
  )
  expect_length(model$lines(), 3)

  local_model(says("12", finish = "length"))
  expect_error(hush(hal_extract("Go", type = integer())), "max_tokens", class = "hal_error_answer")
})

test_that("it has the session's tools, and what it changes can be undone", {
  local_model(uses("secret_number"), runs("made <- 1"), says("7"))
  hal_register_tool(function() 7, "secret_number", effect = "read")
  expect_identical(hush(hal_extract("Go", type = integer())), 7L)
  expect_equal(made, 1)
  hush(hal_undo())
  expect_false(exists("made", inherits = FALSE))
})

test_that("what is no type is refused before anything is sent", {
  model <- local_model()
  deep <- Reduce(\(inner, i) list(a = inner), 1:20, double())
  wrong <- list(
    "number",
    1,
    NULL,
    list(),
    factor(),
    mtcars,
    sum,
    list(a = 1),
    list(a = double(), a = double()),
    deep,
    raw()
  )
  for (type in wrong) {
    expect_error(hal_extract("Go", type = type), "empty value", class = "hal_error_argument")
  }
  expect_error(hal_extract("Go"), "`type` is missing", class = "hal_error_argument")
  expect_length(model$lines(), 0)
})
