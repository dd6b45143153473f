# Objects of the kinds that analysts have in their sessions.

# `make` builds the object and `use` reads it. After `change`, `use` gives another value. The
# object is `x`, and the listing for a prompt must have the text `listed`.
real_object <- function(listed, make, use, change) {
  list(listed = listed, make = substitute(make), use = substitute(use), change = substitute(change))
}

# A new session, and a frame in it that holds the object as `x`.
local_real_object <- function(object, .env = parent.frame()) {
  frame <- new.env(parent = globalenv())
  frame$cleanup <- function(expr) withr::defer(expr, .env)
  frame$x <- eval(object$make, new.env(parent = frame))
  frame
}

# Every method of the class "throwing" notes that it was called, and then fails.
thrown <- new.env()
for (generic in words(
  "length lengths names dim dimnames levels row.names [ [[ $ [<- [[<- $<- names<- c rep unlist",
  "as.list as.environment as.character as.vector as.double as.integer as.data.frame xtfrm mtfrm",
  "is.na anyNA is.numeric is.array is.matrix nchar unique duplicated anyDuplicated sort rev",
  "format print toString summary all.equal Ops Math Summary"
)) {
  local({
    name <- generic
    registerS3method(name, "throwing", function(...) {
      thrown$methods <- c(thrown$methods, name)
      stop("The method ", name, " was called.")
    })
  })
}
registerS3method("str", "throwing", \(...) stop("No str()."), asNamespace("utils"))

# The methods of that class that `expr` calls, even if it catches their errors.
methods_called <- function(expr) {
  thrown$methods <- character()
  force(expr)
  unique(thrown$methods)
}

throwing_objects <- list(
  "a list whose methods throw" = real_object(
    "throwing",
    structure(list(a = 1), class = c("throwing", "list")),
    .subset2(x, "a"),
    x <- structure(list(a = 2), class = c("throwing", "list"))
  ),
  "an environment whose methods throw" = real_object(
    "throwing",
    {
      box <- list2env(list(a = 1))
      delayedAssign("promise", stop("It was forced."), assign.env = box)
      makeActiveBinding("active", \() stop("It was called."), box)
      structure(box, class = "throwing")
    },
    get("a", envir = x),
    assign("a", 2, envir = x)
  ),
  "numbers whose methods throw" = real_object(
    "throwing [3]",
    structure(c(1, NA, 3), class = "throwing"),
    .subset2(x, 1),
    x <- structure(4, class = "throwing")
  ),
  "text whose methods throw" = real_object(
    "throwing [1]",
    structure("a.csv", class = "throwing"),
    .subset2(x, 1),
    x <- structure("b.csv", class = "throwing")
  ),
  "a data frame whose methods throw" = real_object(
    "throwing [2 x 2] (a num, b throwing)",
    structure(
      list(a = c(1, 2), b = structure(c(1, NA), class = "throwing")),
      row.names = c(NA, -2L),
      class = c("throwing", "data.frame")
    ),
    .subset2(x, "a"),
    x <- structure(list(a = 5), row.names = 1L, class = c("throwing", "data.frame"))
  ),
  "a data.table whose methods throw" = real_object(
    "throwing [2 x 1] (a num)",
    data.table::setattr(
      data.table::data.table(a = c(1, 2)),
      "class",
      c("throwing", "data.table", "data.frame")
    ),
    .subset2(x, "a"),
    x <- structure(list(a = 5), row.names = 1L, class = c("throwing", "data.table", "data.frame"))
  )
)

real_objects <- list(
  "an arrow table" = real_object(
    "Table",
    arrow::arrow_table(mtcars),
    c(nrow(x), names(x), nrow(dplyr::collect(dplyr::filter(x, cyl > 4)))),
    x$mpg <- NULL
  ),
  "an arrow dataset" = real_object(
    "FileSystemDataset",
    {
      arrow::write_dataset(mtcars, "cars", partitioning = "cyl")
      arrow::open_dataset("cars")
    },
    c(names(x), nrow(dplyr::collect(x))),
    x <- dplyr::filter(x, cyl > 4)
  ),
  "a dbplyr table" = real_object(
    "tbl_SQLiteConnection",
    {
      connection <- DBI::dbConnect(RSQLite::SQLite(), ":memory:")
      cleanup(DBI::dbDisconnect(connection))
      dplyr::copy_to(connection, mtcars)
    },
    nrow(dplyr::collect(x)),
    x <- dplyr::filter(x, cyl > 4)
  ),
  "an sf table" = real_object(
    "sf [2 x 2] (id int, geometry sfc_POINT)",
    sf::st_as_sf(data.frame(id = 1:2, east = c(1, 2), north = c(3, 4)), coords = 2:3),
    sf::st_coordinates(x),
    x <- x[1, ]
  ),
  "a labelled vector" = real_object(
    "haven_labelled [3]",
    haven::labelled(c(1, 2, NA), c(yes = 1, no = 2)),
    as.character(haven::as_factor(x)),
    x[1] <- 2
  ),
  "an integer64 vector" = real_object(
    "integer64 [2]",
    bit64::as.integer64(c("9007199254740993", NA)),
    as.character(x),
    x <- x + 1L
  ),
  "a sparse matrix" = real_object(
    "dgCMatrix",
    Matrix::sparseMatrix(1:2, 2:3, x = c(5, 6)),
    sum(x),
    x[1, 1] <- 7
  ),
  "an xts series" = real_object(
    "xts [3 x 1]",
    xts::xts(c(1, 2, 3), as.Date("2024-01-01") + 0:2),
    sum(x),
    x[1] <- 9
  ),
  "an lme4 fit" = real_object(
    "lmerMod",
    lme4::lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy),
    round(lme4::fixef(x)),
    x <- update(x, . ~ . - Days)
  ),
  "an S4 object" = real_object(
    "HalTestPoint",
    methods::setClass("HalTestPoint", list(a = "numeric"), where = environment())(a = 1),
    x@a,
    x@a <- 2
  ),
  "an S4 object whose package is not installed" = real_object(
    "Orphan",
    asS4(structure(list(1), class = structure("Orphan", package = "hal.not.installed"))),
    attr(x, "note"),
    attr(x, "note") <- "changed"
  ),
  "a reference class object" = real_object(
    "HalTestTally",
    methods::setRefClass(
      "HalTestTally",
      fields = list(n = "numeric"),
      methods = list(read = function() n, add = function() n <<- n + 1),
      where = environment()
    )$new(n = 1),
    x$read(),
    x$add()
  ),
  "an S7 object" = real_object(
    "Pet",
    S7::new_class("Pet", properties = list(age = S7::class_double), package = NULL)(age = 1),
    S7::prop(x, "age"),
    S7::prop(x, "age") <- 2
  ),
  "an R6 object" = real_object(
    "Tally",
    R6::R6Class(
      "Tally",
      public = list(read = function() private$n, add = function() private$n <- private$n + 1),
      private = list(n = 1)
    )$new(),
    x$read(),
    x$add()
  ),
  "a ggplot" = real_object(
    "ggplot",
    ggplot2::ggplot(mtcars, ggplot2::aes(wt, mpg)) + ggplot2::geom_point(),
    length(ggplot2::ggplot_build(x)$data),
    x <- x + ggplot2::geom_line()
  ),
  "an open connection" = real_object(
    "file [1]",
    {
      connection <- file(tempfile(), "w")
      cleanup(close(connection))
      connection
    },
    c(class(x), isOpen(x)),
    x <- stderr()
  ),
  "a dead external pointer" = real_object(
    "externalptr",
    unserialize(serialize(arrow::arrow_table(a = 1)$pointer(), NULL)),
    typeof(x),
    x <- list(x)
  ),
  "an arrow table whose pointer is dead" = real_object(
    "Table",
    unserialize(serialize(arrow::arrow_table(a = 1), NULL)),
    class(x),
    x <- list(x)
  ),
  "an environment with a name of several strings" = real_object(
    "environment",
    structure(list2env(list(a = 1)), name = c("first", "second")),
    x$a,
    x$a <- 2
  ),
  "a list of thousands of levels" = real_object(
    "list [1]",
    Reduce(\(inner, level) list(inner), 1:3000, 1),
    length(x),
    x <- list(x, 1)
  ),
  "a table read in the wrong encoding" = real_object(
    "[2 x 2] (ville chr, `temp\\xe9rature` num)",
    {
      writeBin(charToRaw("ville,temp\xe9rature\nBern,1\nZ\xfcrich,2\n"), "cities.csv")
      readr::read_csv("cities.csv", show_col_types = FALSE)
    },
    x[[2]],
    x[[2]] <- c(3, 4)
  ),
  "invalid text in names, levels and classes" = real_object(
    "caf<e9> [1 x 2] (`\\xe9t\\xe9` fct, b d<e9>j<e0>)",
    {
      invalid <- c("\xe9t\xe9", "caf\xe9", "d\xe9j\xe0")
      Encoding(invalid) <- "UTF-8"
      columns <- list(
        structure(1L, levels = invalid[[1]], class = "factor"),
        structure("Z\xfcrich", class = invalid[[3]])
      )
      structure(
        columns,
        names = c(invalid[[1]], "b"),
        row.names = "\xff",
        class = c(invalid[[2]], "data.frame")
      )
    },
    length(x),
    x[[1]] <- NULL
  ),
  "a table in Latin-1" = real_object(
    "(temp\u00e9rature chr)",
    {
      text <- iconv(c("temp\u00e9rature", "Z\u00fcrich"), "UTF-8", "latin1")
      stats::setNames(data.frame(text[[2]]), text[[1]])
    },
    x[[1]],
    x[[1]] <- "Bern"
  )
)
