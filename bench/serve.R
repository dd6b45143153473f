# hal_mcp_serve() in an interactive R on a terminal, called by the official SDK's client.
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

  cpu <- \() sum(console$process$get_cpu_times()[c("user", "system")])
  before <- cpu()
  Sys.sleep(10)
  report("CPU while serving and idle", 100 * (cpu() - before) / 10, "% of a core", "under 1%")
})
