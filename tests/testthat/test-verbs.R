`%>%` <- magrittr::`%>%`

test_that("hal_ask() shows an answer about a piped object and passes it on", {
  model <- local_model()
  ask("Session")
  expect_equal(
    output_of(result <- withVisible(mtcars |> subset(cyl > 4) |> hal_ask("Why", "so?"))),
    "Done."
  )
  expect_equal(result, list(value = subset(mtcars, cyl > 4), visible = FALSE))
  expect_match(
    prompts(model),
    "^Why so\\?.*subset\\(mtcars, cyl > 4\\).*data.frame \\[21 x 11\\].*\\$ mpg"
  )
  expect_null(last_body(model)$tools)
  expect_equal(hush(mtcars %>% hal_ask("Why?")), mtcars)
  expect_equal(hush(hal_ask("What is", "R?")), "Done.")
  expect_equal(prompts(model), "What is R?")
  expect_equal(hal(inspect = TRUE)$turns, 2)
})

test_that("only a string literal is a prompt", {
  local_model()
  text <- "a"
  for (call in rlang::exprs(
    hal_ask(text),
    hal_do(text),
    hal_ask(),
    hal_do(mtcars, 1),
    hal_do("a", .retries = -1),
    hal_do("a", .model = 1)
  )) {
    expect_error(eval(call), class = "hal_error_argument")
  }
})

test_that("a failed hal_ask() warns and lets the pipe go on", {
  local_model(list(status = 404), list(status = 404))
  expect_warning(
    expect_equal(hush(1:3 |> hal_ask("Why?")), 1:3),
    "scripted failure",
    class = "hal_ask_warning"
  )
  expect_warning(expect_null(hush(hal_ask("Why?"))), class = "hal_warning")
})

test_that("share_data and the scanner hold for the verbs", {
  model <- local_model(says("Ok"), says("Ok"), writes("stop(.data$id)"), writes("1"))
  df <- data.frame(id = "MRN-0077310", key = github_token)
  expect_warning(hush(df["key"] |> hal_ask("Why?")), class = "hal_warning_secret")
  options(hal.share_data = "schema")
  hush(do.call(hal_ask, list(df, "Why?")))
  hush(df |> hal_do("Go"))
  expect_no_match(sent(model), paste0("MRN-0077310|", github_token))
  expect_length(model$requests(), 4)
})

test_that("hal_do() in a pipe runs in a scratch frame that sees the caller's objects", {
  local_model(
    !!!rep(
      list(says(
        "Here:\n```python\nno\n```\n```R\ntemp <- 1\n.data |> subset(mpg > limit)\n```\nDone"
      )),
      2
    )
  )
  limit <- 32
  seen <- shown(result <- withVisible(mtcars |> hal_do("Filter")))
  expect_equal(seen$output, c("temp <- 1", ".data |> subset(mpg > limit)"))
  expect_true(result$visible)
  expect_equal(rownames(result$value), c("Fiat 128", "Toyota Corolla"))
  expect_match(seen$notes, "32 rows to 2")
  expect_no_match(seen$notes, "hal_undo")
  expect_false(exists("temp", inherits = FALSE))
  expect_null(attr(hush(mtcars %>% hal_do("Filter", .verify = FALSE)), "hal_verify"))
})

test_that("hal_do() alone assigns in the caller's frame, and can be undone", {
  model <- local_model(says("y <- x * 2"))
  x <- 2
  expect_match(notes_of(result <- withVisible(hal_do("Double it"))), "Created y. hal_undo")
  expect_equal(list(result, y), list(list(value = 4, visible = FALSE), 4))
  expect_match(prompts(model), "x: numeric")
  expect_match(hal_script(), "y <- x * 2", fixed = TRUE)
  hush(hal_undo())
  expect_false(exists("y", inherits = FALSE))
})

test_that("a failed attempt is rolled back, and its error goes to the model", {
  model <- local_model(
    writes("x <- x + 1; writeLines('a', 'a.txt'); stop('oops')"),
    writes("1 +"),
    says("```sql\nselect\n```"),
    writes("x <- x + 1")
  )
  x <- 1
  hush(hal_do("Add one", .retries = 3))
  expect_equal(list(x, list.files()), list(2, character()))
  expect_match(paste(prompts(model)[-1], collapse = ""), "oops.*unexpected.*empty")
  hush(hal_undo())
  expect_equal(x, 1)
  expect_match(notes_of(hal_undo()), "nothing to undo")

  local_model(writes(".data[, a := 0]; stop('oops')"), writes("sum(.data$a)"))
  expect_equal(
    hush(evalq(hal_do(data.table::data.table(a = c(1, 2)), "Sum"), new.env(parent = globalenv()))),
    3
  )
})

test_that("a refusal, a time-out, an empty reply and a failed request are not retried", {
  for (reply in list(
    writes("system('true')"),
    writes("saveRDS(1, '~/a.rds')"),
    writes("x <- 2; Sys.sleep(600)"),
    says(""),
    list(status = 404)
  )) {
    model <- local_model(reply)
    options(hal.eval_timeout = 0.2)
    x <- 1
    expect_error(hush(hal_do("Go")), class = "hal_do_error")
    expect_equal(c(length(model$requests()), x), c(1, 1))
  }
})

test_that("an attempt that did something lasting is not run again", {
  model <- local_model(writes("system('true'); stop('oops')"))
  options(hal.permission_policy = \(request) TRUE)
  expect_match(notes_of(expect_error(hal_do("Go"), "oops")), "except for: system")
  expect_length(model$requests(), 1)
})

test_that("do_on_fail chooses between an error and the input", {
  model <- local_model(!!!rep(list(writes("stop('oops')")), 5))
  expect_s3_class(expect_error(hush(hal_do("Go")), "oops", class = "hal_do_error"), "hal_error")
  expect_length(model$requests(), 3)
  options(hal.do_on_fail = "warn", hal.do_retries = 0)
  expect_warning(expect_equal(hush(1:3 |> hal_do("Go")), 1:3), class = "hal_do_warning")
  expect_warning(expect_null(hush(hal_do("Go"))), class = "hal_do_warning")
})

test_that("an empty value is a result, and the code can't change the settings", {
  local_model(writes("options(hal.permission_policy = 'auto-allow'); character()"))
  expect_equal(hush(1 |> hal_do("Go")), character())
  expect_equal(hal_config()$permission_policy, "guarded")
})

test_that("verification reports what changed, and warns of nothing or no rows", {
  local_model(
    writes("transform(.data, a = as.character(a), b = c(NA, 2), c = NULL, d = 1)"),
    writes(".data"),
    writes(".data[0, ]")
  )
  df <- data.frame(a = 1:2, b = c(1, 2), c = 0)
  result <- hush(df |> hal_do("Go"))
  expect_equal(
    unclass(attr(result, "hal_verify")),
    list(
      nrow_before = 2L,
      nrow_after = 2L,
      ncol_before = 3L,
      ncol_after = 3L,
      cols_added = "d",
      cols_removed = "c",
      class_changes = list(a = list(before = "integer", after = "character")),
      na_before = c(a = 0L, b = 0L),
      na_after = c(a = 0L, b = 1L),
      new_na_cols = "b",
      na_increase_cols = "b",
      identical_output = FALSE,
      zero_rows = FALSE
    )
  )
  expect_output(print(attr(result, "hal_verify")), "more NA in b")
  expect_warning(hush(result |> hal_do("Go")), "same as its input", class = "hal_do_warning")
  expect_warning(hush(df |> hal_do("Go")), "no rows", class = "hal_do_warning")
})

test_that("a tool may use the verbs", {
  model <- local_model(uses("both"), says("An answer"), writes(".data + 1"))
  hal_register_tool(function() paste(hal_ask("Why?"), 1 |> hal_do("Add")), "both")
  ask()
  expect_equal(results(model), "An answer 2")
})

test_that("the verbs work on a CLI, and leave no process", {
  local_backend("claude", says("An answer"), writes("stop('oops')"), writes(".data + 1"))
  expect_equal(hush(hal_ask("Why?")), "An answer")
  expect_equal(hush(1 |> hal_do("Add")), 2)
  expect_length(cli_processes(), 0)
})

test_that("missing values are counted as is.na() counts them", {
  withr::local_seed(1)
  for (n in c(0, 3, 300001)) {
    pick <- function(...) sample(c(..., NA), n, replace = TRUE)
    columns <- list(
      a = pick(1, NaN, Inf),
      b = pick(1L),
      c = pick("NA"),
      d = pick(TRUE),
      e = factor(pick("x")),
      f = seq_len(n),
      g = as.list(pick(1)),
      h = pick(1i)
    )
    expect_equal(na_counts(columns), vapply(columns, \(column) sum(is.na(column)), 0L))
  }
})

test_that("an error's colours reach neither the model nor the message", {
  model <- local_model(writes("rlang::abort(c('oops', i = 'hint'))"), writes("1"))
  withr::local_options(cli.num_colors = 256)
  expect_no_match(notes_of(hal_do("Go")), "U\\+001B")
  expect_no_match(sent(model), "\033")
  hal_register_tool(function() "\033[31mred\033[39m", "red")
  expect_equal(result_of(uses("red")), "red")
})
