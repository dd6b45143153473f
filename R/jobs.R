#' List and stop background jobs
#'
#' The model can start a Shiny app, a render or a long script as a job, which goes on after its turn
#' while your console is free. It can read what the job prints, wait for it and stop it. When a job
#' serves a page on this machine, hal checks that the page answers and gives you its address.
#'
#' A job is a shell command in a process of its own, so it has none of your session's objects. It
#' passes the gate as any command does. A confined job runs with no question, and can neither write the
#' project nor serve a page. For more than that you are asked.
#'
#' At most 8 jobs run at once, and all end when R does. An interrupt and [hal_reset()] leave them running.
#'
#' @section Undo:
#' What a job changes in the project during the turn that started it is undone with that turn, though
#' undo does not stop the job. What it changes later belongs to no turn. While a job that can write
#' the project is running, a later turn's undo takes back only what hal saw that turn write. It names
#' the files that other programs changed, and leaves them unless you give `force = TRUE`.
#'
#' @param remove The ids of jobs to stop and take off the list, or `TRUE` for all.
#' @returns A data frame of each job's `id`, `command`, `status` (`"running"`, `"done"`, `"failed"` or
#'   `"stopped"`), `address` and when it `started`. After a removal it is invisible.
#' @export
#' @examples
#' hal_jobs()
#'
#' \dontrun{
#' hal("Write a Shiny app for mtcars, run it and fix what breaks")
#' utils::browseURL(hal_jobs()$address[[1]])
#' hal_jobs(remove = TRUE)
#' }
hal_jobs <- function(remove = NULL) {
  if (is.null(remove)) {
    return(jobs_table())
  }
  gone <- ids_to_remove(remove, jobs_table()$id, "hal_jobs")
  jobs_remove(gone)
  invisible(jobs_table())
}

jobs_table <- function() {
  text <- NA_character_
  columns <- list(
    id = NA_integer_,
    command = text,
    status = text,
    address = text,
    started = NA_real_
  )
  table <- records_table(jobs_list(), columns)
  table$started <- .POSIXct(table$started)
  table
}

# Checks the argument `remove` of the function `lister` against the `ids` that it lists.
ids_to_remove <- function(remove, ids, lister, call = parent.frame()) {
  check_not_model(call)
  if (is_bool(remove)) {
    return(if (remove) ids else integer())
  }
  if (!is.numeric(remove)) {
    stop_argument(remove, "remove", "ids from the list, or TRUE for all", call)
  }
  if (!all(remove %in% ids)) {
    stop_bad_argument(
      "remove",
      sprintf("Nothing has the id %s, so nothing was removed.", listed(setdiff(remove, ids))),
      i = sprintf("`%s()` lists the ids.", lister),
      call = call
    )
  }
  as.integer(remove)
}
