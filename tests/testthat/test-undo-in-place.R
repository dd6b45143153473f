# A frame of the user's, in which data.table's syntax works.
frame_with <- function(setup) {
  frame <- new.env(parent = globalenv())
  frame$table <- function() data.table::data.table(x = c(1, 2), y = c(3, 4))
  eval(substitute(setup), frame)
  frame
}

# `code` changes the value of `state`, undo puts it back, and redo changes it again.
expect_undone <- function(setup, code, state) {
  frame <- eval(substitute(frame_with(setup)))
  state <- substitute(state)
  read <- \() rlang::duplicate(eval(state, frame))
  before <- read()
  r_result(code, frame)
  after <- read()
  expect_false(identical(after, before), label = code)
  expect_equal(unique(hush(hal_undo())$result), "restored", label = code)
  expect_identical(read(), before, label = code)
  hush(hal_redo())
  expect_identical(read(), after, label = code)
}

test_that("a table goes back wherever it lies", {
  local_session()
  expect_undone(s <- structure(list(d = table()), class = "study"), "s$d[, y := NULL]", names(s$d))
  expect_undone(
    deep <- Reduce(\(inner, i) list(inner), 1:9, table()),
    "deep[[rep(1, 9)]][1, x := 0]",
    deep[[rep(1, 9)]]$x
  )
  expect_undone(
    s <- structure(list(), d = table(), class = "study"),
    "attr(s, 'd')[1, x := 0]",
    attr(s, "d")$x
  )
  expect_undone(s <- asS4(structure(1, d = table())), "s@d[1, x := 0]", s@d$x)
  expect_undone(s <- tibble::tibble(d = list(table())), "s$d[[1]][1, x := 0]", s$d[[1]]$x)
  expect_undone(d <- table(), "for (name in 'd') get(name)[1, x := 0]", d$x)
  expect_undone(d <- table(), "get('d')[1, x := 0]", d$x)
})

test_that("every one of 300 tables or environments in a list goes back", {
  local_session()
  expect_undone(
    all <- replicate(300, table(), simplify = FALSE),
    "for (d in all) d[, y := NULL]",
    lengths(all)
  )
  expect_undone(all <- replicate(300, new.env()), "for (e in all) e$a <- 1", lengths(all))
})

test_that("what the user's functions change in place goes back, however they are reached", {
  local_session()
  expect_undone(
    {
      df <- data.frame(a = 1)
      rename <- function(d) data.table::setnames(d, "a", "b")
    },
    "rename(df)",
    names(df)
  )
  for (code in c("outer()", "do.call('outer', list())")) {
    expect_undone(
      {
        d <- table()
        inner <- function(from = d) from[1, x := 0]
        middle <- function() inner()
        outer <- function() middle()
      },
      code,
      d$x
    )
  }
  expect_undone(
    {
      log <- new.env()
      length.noisy <- function(x) log$n <- 1
      x <- structure(list(), class = "noisy")
    },
    "length(x)",
    log$n
  )
})

test_that("a closure's state goes back", {
  local_session()
  expect_undone(
    count <- local({
      n <- 0
      function() n <<- n + 1
    }),
    "count()",
    environment(count)$n
  )
  expect_undone(
    tools <- local({
      seen <- new.env()
      local(list(add = function(key) seen[[key]] <- TRUE))
    }),
    "tools$add('a')",
    ls(parent.env(environment(tools$add))$seen)
  )
  # The argument has not been evaluated yet.
  expect_undone(
    {
      d <- table()
      clear <- (function(from) function() from[1, x := 0])(d)
    },
    "clear()",
    d$x
  )
})

test_that("an environment goes back when the code names only some of its keys", {
  local_session()
  for (code in c(
    "e$a <- 2",
    "e[['new']] <- 2",
    "e$inner$b <- 2",
    "other <- e$inner; other$b <- 2",
    "e$a; rm('a', envir = e)",
    "e$set()",
    "assign('new', 2, envir = e)",
    "other <- get('inner', e); other$b <- 2",
    "mark(e) <- 2",
    "box$inn$b <- 2",
    "names(box) <- c('spare', 'inner'); box$spare$b <- 2",
    "length <- function(x) x$a <- 2; length(e)"
  )) {
    expect_undone(
      {
        e <- list2env(list(a = 1, inner = list2env(list(b = 1))))
        e$set <- function() e$a <- 3
        `mark<-` <- function(x, value) `if`(is.null(box$inner$b <- value), x, x)
        box <- list(inner = e$inner, spare = 1)
      },
      code,
      list(e$a, e$new, e$inner$b)
    )
  }
})

test_that("one key of an environment and then all of it go back together", {
  local_model(runs("e$a <- 2"), runs("e$b <- 2"), runs("rm(list = ls(e), envir = e)"))
  e <- list2env(list(a = 1, b = 1, c = 1))
  ask()
  expect_length(e, 0)
  hush(hal_undo())
  expect_mapequal(as.list(e), list(a = 1, b = 1, c = 1))
})

test_that("a look at a table's size or at one key keeps nothing else", {
  frame <- frame_with({
    d <- table()
    e <- list2env(list(a = 1, d = table()))
    box <- list(e = e, n = 1)
  })
  code <- expression(
    nrow(d),
    e$a,
    length(box),
    box$n,
    dim(e$d),
    get("a", e),
    exists("b", envir = e)
  )
  reach <- reach_find(code, user_frames(frame), NULL, 100)
  expect_length(reach$tables, 0)
  expect_equal(lapply(reach$environments, `[[`, "keys"), list(c("a", "d", "b")))
})

test_that("a query leaves a database connection unchanged", {
  local_session()
  con <- DBI::dbConnect(RSQLite::SQLite())
  withr::defer(DBI::dbDisconnect(con))
  expect_no_match(r_result("DBI::dbGetQuery(con, 'SELECT 1')"), "changed|Error")
})

test_that("a change in place to a table too large to keep is asked about first", {
  local_session()
  reasons <- NULL
  options(hal.undo_limit = 10000, hal.permission_policy = function(call) {
    reasons <<- c(reasons, if (call$reason != "runs R code") call$reason)
    call$reason == "runs R code"
  })
  frame <- frame_with({
    big <- data.table::data.table(x = runif(1000))
    plain <- data.frame(x = runif(1000))
    zero <- function() big[, x := 0]
  })
  r_result("big[x > 0.5, .N]", frame)
  r_result("names(dplyr::mutate(plain, 'y' := 1))", frame)
  expect_null(reasons)
  r_result("big[, x := 0]", frame)
  r_result("zero()", frame)
  expect_length(reasons, 2)
  expect_match(reasons, "big.*too large")
  expect_true(all(frame$big$x > 0))
})

test_that("an object with too many environments to follow is asked about first", {
  local_session()
  local_mocked_bindings(max_environments = 5)
  all <- replicate(9, new.env())
  expect_match(r_result("for (e in all) e$a <- 1"), "all.*too large")
  expect_equal(sum(lengths(all)), 0)
  expect_match(r_result("length(all)"), "[1] 9", fixed = TRUE)
})

test_that("undo does not claim an object of which a part could not be kept", {
  local_session()
  options(hal.undo_limit = 10000, hal.permission_policy = \(call) TRUE)
  frame <- frame_with(both <- list(table(), data.table::data.table(x = runif(1000))))
  r_result("for (d in both) d[, x := 0]; rm(d)", frame)
  expect_equal(hal_changes()$undoable, FALSE)
  notes <- notes_of(hal_undo())
  expect_no_match(notes, "Undid")
  expect_match(notes, "Can't take back: both.", fixed = TRUE)
})

test_that("columns that the versions of a table share count once towards undo_limit", {
  local_session()
  options(hal.undo_limit = 1e5)
  wide <- tibble::as_tibble(lapply(set_names(letters[1:14]), \(name) runif(1000)))
  for (name in c("x", "y", "z")) {
    r_result(sprintf("wide$%s <- runif(1000)", name))
  }
  hush(hal_undo(3))
  expect_named(wide, letters[1:14])
})

test_that("a value that only undo still holds counts towards undo_limit", {
  local_session()
  options(hal.undo_limit = 20000)
  for (i in 1:5) {
    x <- NULL
    r_result("x <- runif(1000)")
  }
  expect_equal(nrow(hal_checkpoints()), 3)
})

test_that("following an object does not make the user's next write to it a copy", {
  local_model(runs("x <- 1"), says("Done."), runs("y <- 1; study$v[1]; box$v[1]; f()"))
  copied <- in_new_r({
    hal("Make x")
    x <- numeric(1e5)
    study <- list(v = numeric(1e5))
    class(study) <- "study"
    box <- list(v = numeric(1e5))
    v <- numeric(1e5)
    f <- function() sum(v)
    at <- rlang::obj_address
    place <- function() c(at(x), at(study$v), at(box$v), at(v))
    hal("Look")
    before <- place()
    x[1] <- study$v[1] <- box$v[1] <- v[1] <- 1
    place() != before
  })
  expect_equal(copied, rep(FALSE, 4))
})

test_that("a column that another object shares goes back there too", {
  local_session()
  for (code in c("d[1, x := 0]", "data.table::setorder(d, -x)", "d[1, x := 0][, x := NULL]")) {
    expect_undone(
      {
        d <- table()
        column <- d$x
      },
      code,
      list(column, d$x)
    )
  }
})

test_that("attributes that are set in place on a vector or a list go back", {
  local_session()
  expect_undone(v <- c(a = 1, b = 2), "data.table::setattr(v, 'names', c('c', 'd'))", v)
  expect_undone(v <- factor(c("a", "b")), "data.table::setattr(v, 'levels', c('c', 'd'))", v)
  expect_undone(v <- list(a = 1:2), "data.table::setDT(v)", list(class(v), names(attributes(v))))
})

test_that("a large table goes back and forth, whatever is done to it", {
  local_session()
  local_mocked_bindings(small_table_bytes = 0)
  for (code in c(
    "d[, z := x + y]",
    "d[, x := NULL]",
    "d[1, x := 0]",
    "d[, c('x', 'z') := .(0, 1)]",
    "d[, let(y = 0)]",
    "name <- 'y'; d[2, (name) := 0]",
    "change <- quote(x := 0); d[1, eval(change)]",
    "d[1, name := 0, env = list(name = 'x')]",
    "d[d, on = 'x', y := 0]",
    "for (i in 1:2) data.table::set(d, i, 'y', 0)",
    "data.table::set(d, j = 1L, value = 0)",
    "data.table::setorder(d, -x)",
    "d[, x := rev(x)]; data.table::setkey(d, x)",
    "data.table::setcolorder(d, 2:1)",
    "data.table::setnames(d, c('y', 'x'))",
    "data.table::setattr(d$x, 'label', 'a')",
    "view <- data.table::setDT(list(a = d$x)); view[1, a := 0]",
    "getExportedValue('data.table', paste0('set', 'orderv'))(d, 'x', -1)"
  )) {
    expect_undone(d <- table(), code, as.list(d))
  }
  expect_undone(d <- table()[1, x := NA], "data.table::setnafill(d, fill = 0)", d$x)
})

test_that("only the columns that are written into need room", {
  local_session()
  options(hal.undo_limit = 20000)
  frame <- frame_with(big <- data.table::data.table(x = 1:1000 / 2, y = 1:1000 / 4))
  expect_equal(r_result("big[x > 499, .N]", frame), "[1] 2")
  expect_match(r_result("big[, z := 1]", frame), "changed: big")
  expect_match(r_result("big[1, x := 0]", frame), "changed: big")
  expect_match(r_result("data.table::setorder(big, -y)", frame), "big.*too large")
  hush(hal_undo(2))
  expect_equal(as.list(frame$big), list(x = 1:1000 / 2, y = 1:1000 / 4))
})

test_that("a column never goes back among rows that the user has sorted since", {
  local_session()
  local_mocked_bindings(small_table_bytes = 0)
  frame <- frame_with(d <- table())
  r_result("d[, y := NULL]", frame)
  data.table::setorder(frame$d, -x)
  expect_equal(hush(hal_undo())$result, "changed since")
  expect_equal(hush(hal_undo(force = TRUE))$result, "failed")
  expect_equal(as.list(frame$d), list(x = c(2, 1)))
})

test_that("what the user adds to an object while they are asked is followed too", {
  local_session()
  box <- new.env()
  inner <- new.env()
  options(hal.permission_policy = function(call) {
    box$inner <- inner
    TRUE
  })
  r_result("for (e in as.list(box)) e$a <- 1")
  expect_equal(inner$a, 1)
  hush(hal_undo())
  expect_length(inner, 0)
})

test_that("a table inside a table goes back and forth, whichever is named first", {
  local_session()
  for (code in c("outer$d[[1]][1, x := 0]", "inner[1, x := 0]; outer")) {
    expect_undone(
      {
        inner <- table()
        outer <- data.table::setDT(list(d = list(inner)))
      },
      code,
      list(inner$x, outer$d[[1]]$x)
    )
  }
})

test_that("odd names and arguments do not stop the search for what may change", {
  frame <- (function(absent, ...) environment())(, 1)
  frame$x <- structure(list(), class = "odd")
  frame$e <- new.env()
  assign("caf\xe9", 1, frame)
  code <- "x; absent$a; length(absent); list(...)$a; ...$a; '\\u00e9'; e[['\\u00e9']]; mget('x')"
  for (locale in c(Sys.getlocale("LC_CTYPE"), "C")) {
    withr::local_locale(c(LC_CTYPE = locale))
    expect_no_condition(reach_find(inspect_code(code, frame)$exprs, list(frame), NULL, 100))
  }
})
