test_that("a tool's schema comes from its function", {
  area <- function(w, h = 1.5, n = 1L, unit = "m", round = TRUE, shift = -1, note = NULL, ...) w * h
  expect_warning(tool <- hal_tool(area), "w will be sent as a string", class = "hal_warning_tool")
  expect_named(tool, c("name", "description", "fun", "parameters"))
  expect_equal(tool$name, "area")
  expect_equal(
    unname(unlist(tool$parameters$properties)),
    c("string", "number", "integer", "string", "boolean", "number", "string")
  )
  expect_equal(
    hal_tool(function(x) x, "same", types = list(x = "number"))$parameters,
    list(type = "object", properties = list(x = list(type = "number")), required = list("x"))
  )
})

test_that("tools are registered in each documented way, at any time", {
  model <- local_model(says("Hello"), uses("b"))
  expect_message(expect_equal(hal_tools(), character()), "no session")
  ask()
  a <- function() "a"
  expect_invisible(hal_register_tool(fun = a))
  hal_register_tool(fn = function() "old", name = "b")
  expect_equal(
    hal_register_tools(list(list(name = "b", fun = function() "new"), hal_tool(a, "c"))),
    2
  )
  expect_warning(
    count <- hal_register_tool_specs(list(list(id = "d", handler = a), list(name = "e"))),
    "\"e\""
  )
  expect_equal(count, 1)
  expect_equal(hal_tools(), c("a", "b", "c", "d"))
  ask()
  expect_equal(results(model), "new")
  hal_reset()
  expect_length(hal_tools(), 4)
  hal_reset(tools = TRUE)
  expect_length(hal_tools(), 0)
})

test_that("bad tools are refused by argument", {
  local_session()
  bad <- function(expr, argument) {
    expect_error(expr, argument, fixed = TRUE, class = "hal_error_argument")
  }
  bad(hal_tool("f"), "`fn`")
  bad(hal_register_tool(), "`fun`")
  bad(hal_tool(function() 1), "`name`")
  bad(hal_tool(identity, types = list(y = "number")), "`types`")
  bad(hal_tool(identity, types = list(x = "float")), "`types$x`")
  bad(hal_tool(date, effect = "none"), "`effect`")
  bad(hal_register_tools("a"), "`tools`")
  bad(hal_register_tools(list(list(name = "a"))), "`tool$fun`")
  bad(
    hal_register_tools(list(list(name = "a", fun = date, parameters = list(f = date)))),
    "`tool$parameters`"
  )
})

received <- function(json, schema) {
  got <- NULL
  parameters <- list(type = "object", properties = list(x = schema))
  hal_register_tools(list(list(name = "take", parameters = parameters, fun = \(x) got <<- x)))
  result_of(calls(list(name = "take", args = sprintf('{"x": %s}', json))))
  got
}

test_that("arrays of scalars arrive as vectors of their declared type", {
  local_session()
  array <- function(type) list(type = "array", items = list(type = type))
  expect_identical(received('["a","b"]', array("string")), c("a", "b"))
  expect_identical(received('["a"]', array("string")), "a")
  expect_identical(received("[]", array("string")), character())
  expect_identical(received("[]", array("number")), double())
  expect_identical(received("[1, null]", array("integer")), c(1L, NA))
  expect_identical(received("3000000001", list(type = "integer")), 3000000001)
  expect_identical(received("9007199254740993", list(type = "integer")), "9007199254740993")
  expect_identical(received('[{"a": 1}, "b"]', list(type = "array")), list(list(a = 1), "b"))
  expect_null(received('"five"', list(type = "number")))
})

returned <- function(value) {
  hal_register_tool(function() value, "give")
  result_of(uses("give"))
}

test_that("results keep their meaning and every digit", {
  local_session()
  expect_equal(
    returned(data.frame(
      g = factor(c("lo", NA)),
      d = as.Date("2024-02-29"),
      p = 0.000012345,
      id = 3000000001
    )),
    '[{"g":"lo","d":"2024-02-29","p":0.000012345,"id":3000000001},{"g":null,"d":"2024-02-29","p":0.000012345,"id":3000000001}]'
  )
  values <- list(
    c("x", "y"),
    NULL,
    character(),
    list(),
    "",
    NA,
    c(a = 1 / 3),
    list(a = list(b = Inf)),
    data.frame(a = 1, row.names = "r")
  )
  expect_equal(
    vapply(values, returned, ""),
    c(
      '["x","y"]',
      "null",
      "[]",
      "[]",
      "(no output)",
      "null",
      '{"a":0.3333333333333333}',
      '{"a":{"b":"Inf"}}',
      '[{"_row":"r","a":1}]'
    )
  )
  expect_equal(
    returned(as.POSIXct("2024-02-29 12:00:00.25", "Europe/Paris")),
    '"2024-02-29T12:00:00.25+01:00"'
  )
  expect_match(returned(lm(mpg ~ wt, mtcars)), "Coefficients")
  expect_match(returned(table(c("a", "a"))), "a \n2")
  expect_match(
    returned(data.frame(i = 1:1e6)),
    '^\\["\\[The two ends of 1000000 items.*\\{"i":1000000\\}\\]\n\\[The whole output'
  )
})

test_that("an error in a tool goes to the model, and the turn goes on", {
  local_session()
  hal_register_tool(function() stop("no such ticket"), "fail")
  expect_equal(result_of(uses("fail")), "Error: no such ticket")
})

test_that("any name works, and none shadows another", {
  model <- local_model(calls(
    tool_call("gr__e", h_he = 2, na_rm = TRUE),
    tool_call("is_even"),
    tool_call("is_even_2"),
    tool_call("view_2")
  ))
  size <- eval(str2lang("function(höhe = 1, na.rm = FALSE) paste(höhe, na.rm)"))
  hal_register_tool(size, "größe")
  for (name in c("is.even", "is_even", "view", strrep("long", 20))) {
    hal_register_tool(rlang::new_function(list(), name), name)
  }
  ask()
  expect_match(names(offered(last_body(model))), "^[a-zA-Z0-9_-]{1,64}$")
  expect_equal(results(model), c("2 TRUE", "is.even", "is_even", "view"))
})

for (wire in wires) {
  test_that(paste("empty properties are an object, and required is an array:", wire), {
    model <- local_model(wire = wire)
    hal_register_tool(function() 1, "none")
    hal_register_tools(list(list(
      name = "one",
      fun = identity,
      parameters = list(properties = list(x = list(enum = "a")), required = "x")
    )))
    ask()
    expect_match(model$lines(), '{"type":"object","properties":{}}', fixed = TRUE)
    expect_equal(
      offered(last_body(model))$one$schema[c("properties", "required")],
      list(properties = list(x = list(enum = list("a"))), required = list("x"))
    )
  })
}

test_that("the tools setting narrows what is offered and what runs", {
  model <- local_model(uses("bash", command = "true"))
  hal_register_tool(date)
  options(hal.tools = c("view", "date"))
  ask()
  expect_named(offered(last_body(model)), c("view", "date"))
  expect_match(results(model), "no tool named")
})

test_that("ellmer's tools work, with their types and annotations", {
  model <- local_model(uses("plan", way = "up", rows = list(list(n = 1, tag = "a"), list(n = 2))))
  got <- NULL
  row <- ellmer::type_object(
    n = ellmer::type_integer(),
    tag = ellmer::type_string(required = FALSE)
  )
  tool <- ellmer::tool(
    function(way, rows, note = "none") {
      got <<- list(way, rows, note)
      ellmer::ContentToolResult("planned")
    },
    "Makes a plan",
    name = "plan",
    arguments = list(
      way = ellmer::type_enum(c("up", "down"), "Which way"),
      rows = ellmer::type_array(row),
      note = ellmer::type_string(required = FALSE)
    ),
    annotations = ellmer::tool_annotations(read_only_hint = TRUE)
  )
  hal_register_tools(list(tool))
  options(hal.permission_policy = "auto-deny")
  ask()
  expect_equal(results(model), "planned")
  expect_identical(got, list("up", data.frame(n = 1:2, tag = c("a", NA)), "none"))
  schema <- offered(last_body(model))$plan$schema
  expect_equal(schema$required, list("way", "rows"))
  expect_equal(
    schema$properties$way,
    list(type = "string", enum = list("up", "down"), description = "Which way")
  )
})

test_that("a tool may hold a chat of its own, but not re-enter its own", {
  model <- local_model(calls(tool_call("inner"), tool_call("again")), says("Inner answer"))
  hal_register_tool(function() hal_chat()$chat("Inner"), "inner")
  hal_register_tool(function() hal("Again"), "again")
  expect_equal(ask(), "Done.")
  expect_equal(results(model)[[1]], "Inner answer")
  expect_match(results(model)[[2]], "middle of a turn")
})
