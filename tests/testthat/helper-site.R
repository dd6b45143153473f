# A web site on loopback, in a process of its own. Each page is a list of its `body`, and perhaps its
# `status` and `headers`. `$asked()` gives the paths that have been requested.
local_site <- function(pages = list(), host = "127.0.0.1", .env = parent.frame()) {
  log <- withr::local_tempfile(lines = character(), .local_envir = .env)
  serve <- function(pages, log) {
    answer <- function(request) {
      seen <- c(request$PATH_INFO, request$QUERY_STRING, request$HTTP_AUTHORIZATION)
      cat(seen, "\n", sep = "", file = log, append = TRUE)
      page <- list(status = 200L, headers = list(`Content-Type` = "text/html"), body = "")
      given <- pages[[request$PATH_INFO]]
      utils::modifyList(
        page,
        if (is.null(given)) list(status = 404L, body = "No such page") else given
      )
    }
    port <- httpuv::randomPort()
    httpuv::startServer("127.0.0.1", port, list(call = answer))
    cat(port, "\n", sep = "")
    flush(stdout())
    httpuv::service(0)
  }
  process <- callr::r_bg(serve, list(pages, log), stderr = NULL)
  withr::defer(process$kill(), .env)
  port <- NULL
  wait_until(\() length(port <<- process$read_output_lines(1)) == 1)
  list(
    url = sprintf("http://%s:%s", host, port),
    process = process,
    asked = \() readLines(log)
  )
}

redirect <- function(to) list(status = 302L, headers = list(Location = to))
