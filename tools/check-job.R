# hal's main job, against the scripted model. tools/check runs it on each install.

paths <- commandArgs(TRUE)
library(hal, lib.loc = paths[[2]])
source(file.path(paths[[1]], "tests/testthat/helper-model.R"))
dir.create(project <- tempfile())
setwd(project)

model <- start_model(list(
  runs("plot(mpg ~ wt, cars)\ncars$ratio <- cars$mpg / cars$wt\nmean(cars$mpg)"),
  says("The mean is 20.1.")
))
hal_register_adapter(hal_adapter_openai("check", "check/", model$url))
hal_configure(default_model = "check/scripted", undo_days = 0, quiet = TRUE)

cars <- mtcars
reply <- hal("Plot cars, add mpg per weight, and give the mean of mpg")
stopifnot(
  reply == "The mean is 20.1.",
  grepl("[1] 20.09062", sent(model), fixed = TRUE),
  length(images(last_body(model))) == 1,
  identical(cars$ratio, mtcars$mpg / mtcars$wt)
)
hal_undo()
stopifnot(identical(cars, mtcars))
