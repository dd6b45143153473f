#' List and remove this project's lasting permissions
#'
#' When hal asks whether a call may run, the answer `p` allows such calls in this project for good.
#' The question says what that covers:
#'
#' | `kind` | Covers |
#' |---|---|
#' | `"prefix"` | Unconfined commands that start with these words, such as `git add` |
#' | `"command"` | That exact command, unconfined |
#' | `"read"`, `"write"` | Reading, or changing, the files at any depth in a folder outside the project |
#' | `"host"` | Fetching from that host |
#' | `"function"` | R code that uses a function on the default denylist, such as `dbExecute()` |
#' | `"tool"` | One of your tools, or an MCP server's |
#'
#' They apply only under the default `permission_policy`, `"guarded"`, and there also when nobody can
#' be asked. None is offered for a `private` path, a start-up file, notes or skills, your home folder
#' itself, a function that runs other programs, or a command that holds a secret.
#'
#' @section Prefixes:
#' Only these commands have a prefix. Any other is allowed exactly as it is written.
#'
#' * `git` with `add`, `commit`, `status`, `diff`, `log` or `show`
#' * `git` with `init`, `branch`, `switch`, `tag`, `mv`, `fetch`, `pull` or `push`, and no option but
#'   `-b`, `-c`, `-q` or `-u`. So `git push --force` still asks.
#' * `gh issue`, `gh pr` and `gh run` with `list` or `view`; `gh pr diff` and `gh pr checks`
#' * `quarto render`, `quarto preview`, `R CMD build`, `R CMD check`, `air format`, `mkdir` and `ls`
#'
#' A line of several commands needs the prefix of each, so `git add x; rm -r data` is never `git add`.
#' A command has no prefix if it has a variable, a substitution or a redirection, or names a path
#' outside the project.
#'
#' @section Where they are kept:
#' In `permissions.json` in `tools::R_user_dir("hal", "config")`, under the project's path. So a
#' project that you clone brings no permission with it, and one that you move leaves its permissions
#' behind. hal refuses a model's edit of that file.
#'
#' @param remove The ids of permissions to remove, or `TRUE` for all of this project's.
#' @returns A data frame of each permission's `id`, its `kind` and `what` it is for. After a removal
#'   it is invisible.
#' @export
#' @examples
#' hal_permissions()
hal_permissions <- function(remove = NULL) {
  call <- environment()
  kept <- permissions_list(places(call), getwd(), call)
  if (is.null(remove)) {
    return(permissions_table(kept))
  }
  gone <- ids_to_remove(remove, seq_along(kept), "hal_permissions")
  if (length(gone)) {
    permissions_remove(places(call), getwd(), kept[gone], call)
  }
  invisible(permissions_table(kept[!seq_along(kept) %in% gone]))
}

permissions_table <- function(kept) {
  list2DF(c(list(id = seq_along(kept)), records_table(kept, list(kind = "", what = ""))))
}
