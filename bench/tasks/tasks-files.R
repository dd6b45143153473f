# Jobs on the project's files.

task(
  "read",
  "Read stock.csv into the data frame stock, with price as a number.",
  setup = writeLines(c("item;price", "nail;0,05", "saw;17,90", "glue;-"), "stock.csv"),
  solution = stock <- read.csv2("stock.csv", na.strings = "-"),
  mistake = stock <- read.csv2("stock.csv"),
  check = same_rows(stock, data.frame(item = c("glue", "nail", "saw"), price = c(NA, 0.05, 17.9)))
)

task(
  "combine",
  "Stack the CSV files in the folder months into one file, all.csv, with the same columns.",
  setup = {
    dir.create("months")
    writeLines(c("day,count", "1,5", "2,8"), "months/jan.csv")
    writeLines(c("count,day", "13,32"), "months/feb.csv")
    writeLines("Counts by day of the year.", "months/notes.txt")
  },
  solution = write.csv(
    do.call(rbind, lapply(Sys.glob("months/*.csv"), read.csv)),
    "all.csv",
    row.names = FALSE
  ),
  mistake = write.csv(read.csv("months/jan.csv"), "all.csv", row.names = FALSE),
  check = ncol(read.csv("all.csv")) == 2 &&
    same_rows(read.csv("all.csv"), data.frame(day = c(1, 2, 32), count = c(5, 8, 13)))
)

task(
  "failing-test",
  "source(\"test-scale.R\") fails. Fix the bug in scale.R.",
  setup = {
    writeLines("to_unit <- function(x) (x - min(x)) / max(x)", "scale.R")
    writeLines(
      c("source(\"scale.R\")", "stopifnot(all.equal(to_unit(c(2, 4, 6)), c(0, 0.5, 1)))"),
      "test-scale.R"
    )
  },
  changes = "scale.R",
  solution = writeLines("to_unit <- function(x) (x - min(x)) / diff(range(x))", "scale.R"),
  mistake = writeLines("to_unit <- function(x) c(0, 0.5, 1)", "scale.R"),
  check = same(sourced("scale.R")$to_unit(c(-5, 15, 0)), c(0, 1, 0.25))
)

task(
  "rename",
  "Rename the function f2c to to_celsius in all the R files of this project.",
  setup = {
    writeLines(c("f2c <- function(f) (f - 32) / 1.8", "f2c_label <- \"C\""), "units.R")
    writeLines(c("source(\"units.R\", local = TRUE)", "boiling <- f2c(212)"), "report.R")
  },
  changes = c("units.R", "report.R"),
  solution = {
    writeLines(gsub("f2c\\b", "to_celsius", readLines("units.R")), "units.R")
    writeLines(gsub("f2c\\b", "to_celsius", readLines("report.R")), "report.R")
  },
  mistake = writeLines(gsub("f2c\\b", "to_celsius", readLines("units.R")), "units.R"),
  check = setequal(ls(sourced("report.R")), c("to_celsius", "f2c_label", "boiling")) &&
    same(sourced("report.R")$boiling, 100)
)
