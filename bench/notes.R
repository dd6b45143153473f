# What data notes cost, how many real tables get one, and what folding saves.
source("bench/helpers.R")

table_notes <- function(table) hal:::table_notes("table", list(list2env(list(table = table))))
notes_time <- function(what, table, target = "") {
  report(what, race(7, \() table_notes(table)) * 1000, "ms", target)
}

# A fifth each of keys and counts, measurements, categories, factors and dates.
mixed <- function(rows) {
  group <- function() {
    list(
      sample(rows),
      rnorm(rows),
      sample(state.name, rows, TRUE),
      factor(sample(letters, rows, TRUE)),
      Sys.Date() - sample(900, rows, TRUE)
    )
  }
  list2DF(stats::setNames(c(replicate(4, group())), c("id", paste0("x", 2:20))))
}

set.seed(1)
table <- mixed(1e6)
limit <- "at most 100 ms"
notes_time("Data notes on a million rows of 20 mixed columns", table, limit)
notes_time("The same with each row there twice", table[rep(1:5e5, 2), ], limit)
notes_time("20 columns of numbers", list2DF(replicate(20, rnorm(1e6), FALSE)), limit)
notes_time(
  "20 columns of text",
  list2DF(replicate(20, sample(state.name, 1e6, TRUE), FALSE)),
  limit
)
notes_time("Five million rows of 20 mixed columns", mixed(5e6), limit)

# Every note is printed to standard error, to be read.
sets <- data(package = .packages(all.available = TRUE))$results
noted <- apply(sets, 1, function(set) {
  env <- new.env()
  file <- sub(".*\\((.*)\\)", "\\1", set[["Item"]])
  try(suppressWarnings(data(list = file, package = set[["Package"]], envir = env)), silent = TRUE)
  table <- env[[sub(" .*", "", set[["Item"]])]]
  notes <- if (is.data.frame(table)) table_notes(table)
  if (length(notes)) {
    message(set[["Package"]], "::", set[["Item"]], ": ", paste(notes, collapse = "; "))
  }
  c(is.data.frame(table), length(notes) > 0, !all(startsWith(as.character(notes), "NA in")))
})
report("Data frames in the installed packages", sum(noted[1, ]), "")
report("Those that get a note", sum(noted[2, ]), "")
report("Those with a note on more than NA", sum(noted[3, ]), "")

model <- use_model(list(
  runs(
    "for (i in 1:9000) message(if (i == 4077) 'SKIPPED f077.csv' else sprintf('Read raw/part%d.csv in full', i))"
  ),
  says("Done.")
))
invisible(seconds(take_turn()))
stopifnot(grepl("SKIPPED", results(model)))
report(
  "The result of a 270 kB log with one rare line",
  nchar(results(model)),
  "bytes",
  "at most 1,500"
)
