wait_until <- function(condition, seconds = 30) {
  deadline <- Sys.time() + seconds
  while (!isTRUE(condition())) {
    if (Sys.time() > deadline) {
      stop("Gave up waiting for: ", deparse1(body(condition)))
    }
    Sys.sleep(0.002)
  }
}

is_running <- function(pid) {
  tryCatch(ps::ps_status(ps::ps_handle(as.integer(pid))) != "zombie", error = \(error) FALSE)
}
