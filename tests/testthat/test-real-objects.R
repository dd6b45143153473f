code_of <- function(expr) deparse1(expr, collapse = "\n")
in_frame <- function(frame, expr) hush(eval(substitute(expr), frame))
as_marked <- function(text) `Encoding<-`(text, "UTF-8")

all_objects <- c(real_objects, throwing_objects)
for (kind in names(all_objects)) {
  object <- all_objects[[kind]]

  test_that(paste(kind, "is listed, used, changed and put back"), {
    model <- local_model(
      runs(code_of(object$use)),
      says("Used."),
      runs(code_of(object$change))
    )
    frame <- local_real_object(object)
    state <- function() eval(object$use, frame)
    called <- methods_called({
      ask("What is `x`?", .env = frame)
      expect_match(sub(".*\nx: ", "", prompts(model)), object$listed, fixed = TRUE)
      expect_no_match(results(model), "Error|changed:")
      expect_equal(nrow(hal_changes()), 0)

      before <- state()
      ask("Change it", .env = frame)
      expect_match(results(model)[[2]], "\\[changed: x[]:]")
      after <- state()
      expect_false(identical(after, before))
      expect_equal(hush(hal_undo())$result, "restored")
      expect_identical(state(), before)
      expect_equal(hush(hal_redo())$result, "restored")
      expect_identical(state(), after)
    })
    expect_equal(called, character())
  })

  test_that(paste(kind, "goes through hal_ask(), hal_do() and a tool"), {
    model <- local_model(says("An answer."), writes("list(.data)"), uses("fetch_it"))
    frame <- local_real_object(object)
    expect_equal(output_of(eval(quote(hal::hal_ask(x, "What is it?")), frame)), "An answer.")
    expect_match(prompts(model), "What is it\\?\n\n.*\\.data")
    wrapped <- in_frame(frame, hal::hal_do(x, "Wrap it"))
    expect_true(is_reference(wrapped[[1]], frame$x))
    hal_register_tool(function() frame$x, "fetch_it")
    ask()
    expect_no_match(results(model), "^Error|^$")
    expect_no_match(sent(model), "\ufffd")
  })
}

test_that("hal_ask() gives the class and size of an object whose str() fails", {
  model <- local_model()
  frame <- local_real_object(throwing_objects[["a data frame whose methods throw"]])
  in_frame(frame, hal::hal_ask(x, "Why?"))
  expect_match(prompts(model), ".data: throwing [2 x 2] (a num, b throwing)", fixed = TRUE)
})

test_that("hal_ask() shows the values of a table read in the wrong encoding", {
  model <- local_model()
  frame <- local_real_object(real_objects[["a table read in the wrong encoding"]])
  in_frame(frame, hal::hal_ask(x, "Why?"))
  expect_match(prompts(model), "Bern.*Z.+rich.*temp.+rature")
})

test_that("no look at a lazy table runs its query", {
  model <- local_model(says("Seen."), runs("class(lazy); class(query)"))
  connection <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(connection, shutdown = TRUE))
  # The sequence counts the rows that the database has computed.
  DBI::dbExecute(connection, "CREATE SEQUENCE rows_read")
  lazy <- dplyr::tbl(connection, dbplyr::sql("SELECT nextval('rows_read') AS n FROM range(50)"))
  batches <- 0
  query <- arrow::map_batches(
    arrow::arrow_table(mtcars),
    .schema = arrow::schema(mtcars),
    \(batch) {
      batches <<- batches + 1
      batch
    }
  ) |>
    dplyr::filter(cyl > 4)
  hush(hal_ask(list(lazy, query), "What are they?"))
  ask("What are `lazy` and `query`?")
  hush(hal_ask(lazy, "What is it?"))
  hush(hal_ask(query, "What is it?"))
  expect_equal(DBI::dbGetQuery(connection, "SELECT nextval('rows_read') AS n")$n, 1)
  expect_equal(batches, 0)
})

test_that("a turn can start in an environment whose methods throw", {
  local_model(runs("a <- a + 1"))
  frame <- structure(list2env(list(a = 1), parent = globalenv()), class = "throwing")
  called <- methods_called({
    hush(eval(quote(hal::hal("Raise `a`")), frame))
    expect_equal(get("a", envir = frame), 2)
    hush(hal_undo())
  })
  expect_equal(list(called, get("a", envir = frame)), list(character(), 1))
})

test_that("a table whose rows can't be counted is listed, and does not end the turn", {
  model <- local_model(runs("data.table::setattr(x, 'note', 1); y <- x"))
  connection <- DBI::dbConnect(duckdb::duckdb())
  withr::defer(DBI::dbDisconnect(connection, shutdown = TRUE))
  # This is how duckplyr makes a data frame whose query runs when its size is first asked for.
  duckdb <- asNamespace("duckdb")
  x <- duckdb$rel_to_altrep(duckdb$rel_from_sql(connection, "SELECT error('Gone') AS a"))
  expect_match(notes_of(hal("What is `x`?")), "Created y.*Changed x, which can't be undone")
  expect_match(prompts(model), "x: data.frame (a ", fixed = TRUE)
  hush(hal_undo())
  expect_false(exists("y", inherits = FALSE))
})

test_that("looking at an object with a class does not make the next write copy it", {
  local_model(runs("y <- 1; invisible(big); invisible(box)"))
  copied <- in_new_r({
    big <- numeric(1e6)
    class(big) <- "plain"
    box <- list(big = numeric(1e6))
    class(box) <- c("box", "list")
    place <- function() c(rlang::obj_address(big), rlang::obj_address(box$big))
    hal("Look at big")
    before <- place()
    big[1] <- 1
    box$big[1] <- 1
    place() != before
  })
  expect_equal(copied, c(FALSE, FALSE))
})

test_that("hal_do() verifies a step without the methods of the table or its columns", {
  local_session()
  x <- local_real_object(throwing_objects[["a data frame whose methods throw"]])$x
  after <- structure(c(unclass(x), d = list(1:2)), row.names = 1:2, class = class(x))
  expect_equal(methods_called(report <- verification(x, after)), character())
  expect_equal(format(report), c("2 rows to 2, 2 columns to 3", "added d"))
  expect_equal(report$na_after, c(a = 0L, b = 1L))
})

test_that("hal_do() counts the missing values of columns with a class", {
  local_model(writes(".data[c(1, NA), ]"))
  x <- tibble::tibble(
    id = bit64::as.integer64(c(-1, 0)),
    answer = haven::labelled(c(1, 2), c(yes = 1)),
    time = as.POSIXlt(c("2024-01-01", "2024-01-02"), "UTC"),
    inner = tibble::tibble(a = 1:2, b = 3:4)
  )
  x[[as_marked("\xe9t\xe9")]] <- 1:2
  expect_match(notes_of(result <- hal_do(x, "Go")), "more NA in id, answer, time, inner, <e9>t<e9>")
  report <- attr(result, "hal_verify")
  expect_equal(unname(report$na_before), rep(0L, 5))
  expect_equal(unname(report$na_after), c(1L, 1L, 1L, 2L, 1L))
})

test_that("an object whose name is not valid text is listed, changed and put back", {
  model <- local_model(runs("for (name in ls()) assign(name, 2); rm(name)"))
  frame <- new.env(parent = globalenv())
  names <- c("caf\xe9", as_marked("\xe9t\xe9"))
  for (name in names) {
    assign(name, 1, frame)
  }
  notes <- notes_of(eval(quote(hal::hal("Go", use_env = TRUE)), frame))
  expect_match(prompts(model), "`caf\\xe9`: numeric [1]", fixed = TRUE)
  expect_match(notes, "Changed <e9>t<e9>, caf<e9>.", fixed = TRUE)
  hush(hal_undo())
  expect_equal(unlist(mget(names, frame), use.names = FALSE), c(1, 1))
})

test_that("code may print, signal and name text that is not valid", {
  local_session()
  city <- as_marked("Z\xfcrich")
  for (code in c(
    "city",
    "cat(city)",
    "message(city)",
    "warning(city)",
    "stop(city)",
    "rlang::abort(city)",
    "factor(city)",
    "setwd('.'); c('Z\\xfcrich', city)",
    "paste0('Z\\xfcrich', '.csv')",
    "list(`Z\\xfcrich` = city)$`Z\\xfcrich`"
  )) {
    expect_match(r_result(code), "Z.{1,4}rich", label = code)
  }
})

test_that("a last error that is not valid text reaches the model", {
  model <- local_model()
  # `try()` itself warns of such text.
  suppressWarnings(try(stop(as_marked("No city Z\xfcrich")), silent = TRUE))
  ask("Why did that fail?")
  expect_match(prompts(model), "No city Z.{1,4}rich")
})

test_that("a tool's result shows each byte that is not valid, so no two names merge", {
  local_session()
  value <- NULL
  hal_register_tool(function() value, "give")
  value <- as_marked("Z\xfcrich")
  expect_equal(result_of(uses("give")), "Z<fc>rich")
  value <- set_names(list(value, factor(value)), as_marked(c("\xe9", "\xe8")))
  expect_equal(
    jsonlite::parse_json(result_of(uses("give"))),
    list(`<e9>` = "Z<fc>rich", `<e8>` = "Z<fc>rich")
  )
})

test_that("hal_map() refuses text that is not valid before it sends any row", {
  model <- local_model(echoes())
  cities <- local_real_object(real_objects[["a table read in the wrong encoding"]])$x
  refused <- function(x, prompt, place, ...) {
    error <- expect_error(hush(hal_map(x, prompt, ...)), class = "hal_error_encoding")
    expect_match(gsub("\\s+", " ", conditionMessage(error)), paste0(place, ".*encoding"))
  }
  refused(cities, "Where is {ville}?", "row 2 of `ville`")
  refused(cities[1, ], "Describe", "name of column 2 of `.x`")
  refused(cities[1], "Describe", "row 2 of `ville`")
  refused(factor(cities$ville, rev(cities$ville)), "{.x}", "row 2 of `.x`")
  refused(c(rep("Bern", 9000), "Z\xfcrich"), "{.x}", "row 9001 of `.x`")
  refused(list("Bern", list(to = cities$ville)), "{.x}", "row 2 of `.x`")
  refused(tibble::tibble(m = cbind("a", cities$ville)), "{m}", "row 2 of `m`")
  refused(1:2, "{.x} {city}", "row 2 of `city`", city = cities$ville)
  refused("Bern", as_marked("Near Z\xfcrich? {.x}"), "`prompt`")
  expect_error(hal_map(cities, "{temp}"), "temp<e9>rature", class = "hal_error_argument")
  expect_length(model$requests(), 0)
  # What is not sent does not matter.
  expect_equal(hush(hal_map(cities[1, ], "{ville}")), "Bern")
  expect_equal(hush(hal_map(factor(cities$ville)[1], "{.x}")), "Bern")
})

test_that("hal_map() converts text that is marked with its encoding", {
  local_model(echoes())
  frame <- local_real_object(real_objects[["a table in Latin-1"]])
  expect_equal(hush(hal_map(frame$x, "Go")), "Go\n\ntemp\u00e9rature: Z\u00fcrich")
  expect_equal(hush(hal_map(frame$x, "{temp\u00e9rature}")), "Z\u00fcrich")
})

test_that("hal_map() sends the values of columns with a class", {
  local_model(echoes())
  rows <- sf::st_sf(
    id = bit64::as.integer64("9007199254740993"),
    code = haven::labelled(100000, c(high = 100000)),
    area = sf::st_as_sfc("POLYGON ((0 0, 1 0, 1 1, 0 0))")
  )
  expect_equal(
    hush(hal_map(rows, "{id} {code} {area}")),
    "9007199254740993 100000 POLYGON ((0 0, 1 0, 1 1, 0 0))"
  )
})

test_that("hal_map() says so when it can't read rows from an object", {
  model <- local_model(echoes())
  others <- real_objects[c("an arrow table", "a dbplyr table", "a sparse matrix", "an R6 object")]
  for (object in c(throwing_objects, others)) {
    frame <- local_real_object(object)
    expect_error(in_frame(frame, hal::hal_map(x, "Go")), "`.x`", class = "hal_error_argument")
  }
  expect_length(model$requests(), 0)
})
