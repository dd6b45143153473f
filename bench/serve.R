# hal_mcp_serve() in an interactive R on a terminal, called by the official SDK's client, beside
# Posit's mcp-repl, which is set up as its installer sets it up for Claude Code.
source("tests/testthat/helper-wait.R")
source("tests/testthat/helper-backend.R")
source("tests/testthat/helper-console.R")
source("tests/testthat/helper-mcp.R")
source("bench/helpers.R")

local({
  console <- local_console()
  client <- start_sdk_client(served_url(console$enter("hal_mcp_serve()")))
  call <- function() {
    Sys.sleep(0.03)
    console$process$read_output()
    reply <- client$ask(name = "eval_r", arguments = list(code = "mean(mtcars$mpg)"))
    stopifnot(reply$content[[1]]$text == "[1] 20.09062")
    reply$seconds * 1000
  }
  times <- replicate(101, call())[-1]
  report("A served `eval_r` call while R is idle", median(times), "ms", "20 ms")
  report("The same: 95th percentile", quantile(times, 0.95), "ms", "20 ms")

  withr::local_envvar(HOME = withr::local_tempdir())
  options <- c("--sandbox", "workspace-write", "--oversized-output", "files", "--interpreter", "r")
  peer <- start_sdk_client(c(Sys.which("mcp-repl"), options))
  jobs <- list(
    `a sum` = c("sum(1:100)", "5050"),
    `a fit` = c("fit <- lm(mpg ~ wt + hp, mtcars); summary(fit)", "0.8268"),
    `a base plot` = c("plot(mpg ~ wt, mtcars)", "image"),
    `a ggplot` = c("ggplot2::qplot(wt, mpg, data = mtcars)", "image"),
    `1 MB of numbers` = c("cat(format(sqrt(1:1e5)), fill = 80)", "316.2"),
    `1 MB of prose` = c(
      "writeLines(rep_len(readLines(file.path(R.home('share'), 'licenses', 'GPL-3')), 2e4))",
      "GNU"
    )
  )
  for (name in names(jobs)) {
    # A reply's milliseconds, and its bytes of text.
    measure <- function(client, ...) {
      Sys.sleep(0.03)
      console$process$read_output()
      reply <- client$ask(...)
      stopifnot(any(grepl(jobs[[name]][[2]], unlist(reply$content), fixed = TRUE)))
      c(reply$seconds * 1000, sum(nchar(unlist(lapply(reply$content, `[[`, "text")), "bytes")))
    }
    both <- replicate(12, {
      c(
        measure(client, name = "eval_r", arguments = list(code = jobs[[name]][[1]])),
        measure(peer, name = "repl", arguments = list(input = jobs[[name]][[1]]))
      )
    })
    both <- apply(both[, -1], 1, median)
    label <- paste0("Served, ", name, ": ")
    report(paste0(label, "hal"), both[[1]], "ms")
    report(paste0(label, "mcp-repl / hal"), both[[3]] / both[[1]], "times", "2")
    report(paste0(label, "hal's text"), both[[2]], "bytes", sprintf("mcp-repl's: %.0f", both[[4]]))
  }

  cpu <- \() sum(console$process$get_cpu_times()[c("user", "system")])
  before <- cpu()
  Sys.sleep(10)
  report("CPU while serving and idle", 100 * (cpu() - before) / 10, "% of a core", "under 1%")
})
