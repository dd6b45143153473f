#' The whole output of a call
#'
#' The console shows the first lines of each call's result, and a model is sent at most 16 kB of it.
#' This gives all of it, for any tool and any conversation of this R session.
#'
#' hal keeps the last 100 outputs in memory, up to 32 MiB in all. Of an output over 5 MiB it keeps
#' the first 4 MiB and the end. Secrets are not taken out, so a model's code can't call this.
#'
#' @param n Which call: 1 is the last, 2 the one before it, and so on.
#' @returns A character vector with one element for each line, which prints as plain text.
#' @export
#' @examples
#' \dontrun{
#' hal("Run the import script")
#' hal_output()
#' grep("SKIPPED", hal_output(), value = TRUE)
#' }
hal_output <- function(n = 1) {
  check_count(n)
  recent <- output_recent(n)
  if (is.null(recent$text)) {
    hal_stop(
      if (recent$count == 0) {
        c("No call has run yet.", i = "Ask for something with `hal()` first.")
      } else {
        c(
          sprintf("There is no output from %d calls ago.", n),
          i = sprintf("`n` can be at most %d.", recent$count)
        )
      },
      "no_output"
    )
  }
  structure(strsplit(recent$text, "\n", fixed = TRUE)[[1]], class = c("hal_output", "character"))
}

#' @export
print.hal_output <- function(x, ...) {
  print_lines(x, unclass(x))
}
