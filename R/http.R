# Work that Rust does in the background, HTTP requests among it.

max_redirects <- 10

# The task's `value` and `bytes`. An interrupt, or an error from `check()`, cancels it.
task_wait <- function(task, call, check = \() NULL) {
  force(task)
  on.exit(task_cancel(task))
  repeat {
    result <- task_next(task, poll_milliseconds, call)
    if (!is.null(result)) {
      return(result)
    }
    check_interrupt()
    check()
  }
}

# A small JSON document.
fetch_json <- function(url, headers = list(), key = NULL, seconds = 10, call = parent.frame()) {
  task_wait(fetch_start(url, as_object(headers), key, seconds, call), call)$value
}

# The same, or `NULL` if it can't be had.
try_json <- function(...) {
  tryCatch(fetch_json(...), hal_error = \(error) NULL)
}

# The `status`, `headers` and `body` of the response, whatever its status.
http_request <- function(
  url,
  method = "GET",
  headers = list(),
  body = NULL,
  limit = 32 * 2^20,
  check = \() NULL,
  call = parent.frame()
) {
  body <- if (is.character(body)) charToRaw(as_utf8(body)) else body
  for (hop in 0:max_redirects) {
    request <- list(
      url = url,
      method = method,
      headers = as_object(headers),
      limit = min(limit, 2^53)
    )
    reply <- tryCatch(
      task_wait(request_start(request, body, call), call, check),
      # No model is involved.
      hal_transport_error = \(error) stop(error$parent)
    )
    response <- reply$value
    if (is.null(response$redirect)) {
      body <- response_body(reply$bytes, response$headers[["content-type"]] %||% "")
      return(list(status = as.integer(response$status), headers = response$headers, body = body))
    }
    url <- response$redirect
    if (
      (response$status == 303 && method != "HEAD") || (response$status < 303 && method == "POST")
    ) {
      method <- "GET"
      body <- NULL
    }
    if (!response$same_origin) {
      headers <- headers[tolower(names_of(headers)) == "content-type"]
    }
  }
  hal_stop(
    c(sprintf("The request was redirected over %d times.", max_redirects), i = "Check the URL."),
    "limit",
    call = call
  )
}

# Text, or the bytes if they are not text in the encoding that the server named.
response_body <- function(bytes, type) {
  if (any(bytes == 0)) {
    return(bytes)
  }
  named <- regmatches(type, regexec("charset=\"?([^\"; ]+)", type, ignore.case = TRUE))[[1]]
  text <- tryCatch(iconv(list(bytes), c(named[-1], "UTF-8")[[1]], "UTF-8"), error = \(error) NA)
  if (is.na(text)) bytes else sub("^\ufeff", "", text)
}
