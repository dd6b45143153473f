# From the start of Rscript to the first answer, and the memory of a session.
source("bench/helpers.R")

model <- use_model(list(whole("Hello.")))
script <- function(code) {
  variables <- c(
    "current",
    OPENAI_BASE_URL = model$url,
    OPENAI_API_KEY = "made-up",
    R_ENABLE_JIT = "0"[grepl("ellmer", code)]
  )
  \() processx::run(file.path(R.home("bin"), "Rscript"), c("-e", code), env = variables)
}
times <- race(
  11,
  bare = script("1"),
  hal = script("stopifnot(hal::hal('Go', model = 'openai/scripted') == 'Hello.')"),
  ellmer = script(
    "stopifnot(ellmer::chat_openai_compatible(Sys.getenv('OPENAI_BASE_URL'), model = 'scripted', echo = 'none')$chat('Go') == 'Hello.')"
  )
)
own <- times - times[["bare"]]
report("From start to the first answer, less R's start: hal", own[["hal"]] * 1000, "ms")
report(
  "From start to the first answer, less R's start: ellmer / hal",
  own[["ellmer"]] / own[["hal"]],
  "times",
  "8"
)

started <- callr::r(function() {
  count <- \() ps::ps_num_threads() + length(ps::ps_children())
  bare <- count()
  library(hal)
  count() - bare
})
report("Threads and processes that `library(hal)` adds", started, "", "0")

bare <- callr::r(memory)
model <- use_model(c(rep(list(runs("mean(mtcars$mpg)")), 30), list(says("Done."))))
steps <- apart(model = model, {
  hal("Go")
  memory()
})
report("Peak memory of 30 steps, above bare R", steps - bare, "MB", "at most 50 MB")

model <- use_model(rep(list(runs("x <- runif(1); x"), says("Done.")), 2000))
thousands <- apart(model = model, {
  turns <- function() {
    for (i in 1:1000) {
      hal("Go", reset = TRUE)
    }
    gc()
    memory("VmRSS")
  }
  c(turns(), turns())
})
report("Memory after 1,000 turns with resets, above bare R", thousands[[1]] - bare, "MB")
report("Memory added by 1,000 more", diff(thousands), "MB", "flat")
