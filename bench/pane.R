# hal_pane() of an interactive R, in a headless Chromium.
source("tests/testthat/helper-wait.R")
source("tests/testthat/helper-backend.R")
source("tests/testthat/helper-console.R")
source("tests/testthat/helper-pane.R")
source("bench/helpers.R")

# The model is this process, so the time at which each word is sent is known.
word_delays <- function(page, count = 200) {
  port <- as.integer(free_port())
  server <- serverSocket(port)
  on.exit(close(server))
  console <- local_console()
  console$enter(sprintf(
    "hal_register_adapter(hal_adapter_openai('w', 'w/', 'http://127.0.0.1:%d')); options(hal.default_model = 'w/m')",
    port
  ))
  page$open(pane_address(console))
  page$run(
    "await page.evaluate(() => {
      globalThis.seen = [];
      new MutationObserver(() => {
        const words = document.querySelector('.reply')?.textContent.match(/word/g) ?? [];
        while (seen.length < words.length) seen.push(Date.now());
      }).observe(document.body, { subtree: true, childList: true });
    })"
  )
  page$ask("Go")
  socket <- socketAccept(server, blocking = TRUE, open = "r+b", options = "no-delay")
  on.exit(close(socket), add = TRUE)
  readLines(socket, 1)
  send <- \(text) writeBin(charToRaw(text), socket)
  send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
  sent <- replicate(count, {
    Sys.sleep(runif(1, 0.02, 0.05))
    time <- as.numeric(Sys.time()) * 1000
    send("data: {\"choices\":[{\"delta\":{\"content\":\"word \"}}]}\n\n")
    time
  })
  wait_until(\() page$run("return page.evaluate('seen.length')") == count)
  page$run("return page.evaluate('seen')") - sent
}

local({
  page <- start_browser()
  on.exit(page$process$kill_tree())
  delays <- word_delays(page)
  report("From a model's word to the pane's page", median(delays), "ms", "30 ms")
  report("The same: 95th percentile", quantile(delays, 0.95), "ms", "30 ms")

  reply <- says(
    "The **mean** is 20.1.\n\n| a | b |\n|---|--:|\n| x | 1 |\n\n```r\nmean(mtcars$mpg)\n```"
  )
  model <- start_model(rep(list(runs("x <- rnorm(3); summary(mtcars)"), reply), 500))
  console <- local_console()
  console$enter(sprintf(
    "hal_register_adapter(hal_adapter_openai('m', 'm/', '%s')); hal_configure(default_model = 'm/m', context_tokens = 1e7)",
    model$url
  ))
  url <- pane_address(console)
  page$open(url)
  round_trip <- "const start = performance.now(); await (await fetch('dom.js')).text(); return performance.now() - start"
  trips <- replicate(50, page$run("return page.evaluate(async () => {", round_trip, "})"))
  report("The floor: a request of the page's that is answered at once", median(trips), "ms")
  page$open("about:blank")
  console$type(
    "sink(nullfile()); for (i in 1:500) hal(paste('Turn', i)); sink(); cat('end', 'ed\\n', sep = '')"
  )
  wait_until(\() grepl("ended", console$process$read_output()), 500)
  opening <- function() {
    page$open(url)
    page$run(
      "return page.evaluate(async () => {
        const frame = () => new Promise(requestAnimationFrame);
        while (document.querySelectorAll('.changes').length < 500) await frame();
        await frame();
        await frame();
        return performance.now();
      })"
    )
  }
  report(
    "Opening the pane on 500 turns, until it is drawn",
    median(replicate(5, opening())),
    "ms",
    "1,000 ms"
  )

  processes <- c(
    list(console$process$as_ps_handle()),
    ps::ps_children(page$process$as_ps_handle(), TRUE)
  )
  cpu <- \() vapply(processes, \(process) sum(ps::ps_cpu_times(process)[c("user", "system")]), 0)
  idle <- function() {
    Sys.sleep(15)
    before <- cpu()
    Sys.sleep(30)
    100 * (cpu() - before) / 30
  }
  used <- idle()
  report("CPU of R with an idle pane", used[[1]], "% of a core", "under 1%")
  report("The same: all of Chromium's processes", sum(used[-1]), "% of a core", "under 1%")
  page$open("about:blank")
  processes <- ps::ps_children(page$process$as_ps_handle(), TRUE)
  report("The same, on a blank page", sum(idle()), "% of a core")
})
