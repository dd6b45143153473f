# What a task's check may use. An environment of their own takes these to the task's R together.
checks <- local(envir = new.env(parent = baseenv()), {
  same <- function(actual, expected, tolerance = 1e-5) {
    isTRUE(all.equal(as.vector(actual), as.vector(expected), tolerance = tolerance))
  }

  # In any order of rows, with any other columns, and with factors taken as text.
  same_rows <- function(actual, expected) {
    plain <- function(table) {
      columns <- lapply(as.data.frame(table)[names(expected)], as.vector)
      lapply(columns, `[`, do.call(order, unname(columns)))
    }
    is.data.frame(actual) && same(plain(actual), plain(expected))
  }

  sourced <- function(path) {
    env <- new.env(parent = parent.env(globalenv()))
    utils::capture.output(suppressMessages(sys.source(path, env)))
    env
  }

  # Whether the reply has a number within `margin` of this one. A reply that lists dozens has not
  # answered.
  states <- function(reply, number, margin = 0) {
    found <- regmatches(reply, gregexpr("-?[0-9]+(,[0-9]{3})*(\\.[0-9]+)?", reply))[[1]]
    found <- as.numeric(gsub(",", "", found))
    length(found) <= 30 && any(abs(found - number) <= margin)
  }

  # Every vector in the record of a page.
  vectors_in <- function(x) {
    if (inherits(x, "unit")) {
      list(tryCatch(as.numeric(x), error = \(error) NULL))
    } else if (is.list(x)) {
      unlist(lapply(as.list(unclass(x)), vectors_in), recursive = FALSE, use.names = FALSE)
    } else if (is.atomic(x)) {
      list(x)
    }
  }

  # Whether one of the pages has these numbers, on any linear scale, or else these labels.
  drew <- function(pages, values) {
    is_scaled <- function(drawn) {
      is.numeric(drawn) &&
        sum(is.finite(drawn)) == length(values) &&
        isTRUE(suppressWarnings(stats::cor(sort(drawn), sort(values))) > 0.99999)
    }
    has_values <- function(page) {
      vectors <- vectors_in(page[[1]])
      if (is.character(values)) {
        all(values %in% unlist(Filter(is.character, vectors)))
      } else {
        any(vapply(vectors, is_scaled, NA))
      }
    }
    any(vapply(pages, has_values, NA))
  }

  as.list(environment())
})
