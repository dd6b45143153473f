# What the denylist knows of functions. inspect.R finds the calls to them.

words <- function(...) {
  strsplit(paste(...), " ", fixed = TRUE)[[1]]
}

# A list that has this value under each of the names.
each <- function(names, value) {
  lapply(set_names(words(names)), \(name) value)
}

same <- function(names, ...) {
  each(names, c(...))
}

# As `hal_config()` shows it. The tables below say how each name is judged, and
# add its equivalents.
default_denylist <- words(
  "system system2 shell shell.exec unlink file.remove file.rename writeLines write write.csv write.csv2",
  "write.table writeBin saveRDS save save.image sink file.create file.copy dir.create download.file url",
  "socketConnection source .Internal .Call .External Sys.setenv Sys.unsetenv setwd rm assign",
  "install.packages remove.packages update.packages quit q"
)

# These end the session, or wait for a person. No setting allows them.
blocking_functions <- words(
  "quit q readline browser menu askYesNo select.list file.choose locator identify debug debugonce recover",
  "edit fix askpass getPass askForPassword restartSession"
)

# The watch sees these, unless they are called by a name that the user has given them.
deleting_functions <- words(
  "unlink file.remove file.rename file_delete dir_delete link_delete file_move Sys.chmod file_chmod"
)

# These run other programs or native code, so they can do anything.
program_functions <- words(
  "system system2 shell shell.exec pipe fifo Rcmd Rscript exec_wait exec_background exec_internal pskill",
  "r_bg rscript rcmd py_run_string py_run_file browseURL .Internal .Call .External .External2 .C .Fortran dyn.load"
)

# These always ask, and what they do can't be undone.
lasting_functions <- words(
  paste(program_functions, collapse = " "),
  # The network
  "download.packages socketConnection make.socket serverSocket curlGetHeaders curl curl_download",
  "curl_fetch_memory curl_fetch_disk curl_fetch_stream curl_upload multi_run multi_download GET POST PUT PATCH",
  "DELETE VERB RETRY req_perform req_perform_parallel req_perform_sequential req_perform_iterative",
  "req_perform_stream req_perform_connection getURL postForm gh",
  # The session's environment, and its packages
  "Sys.setenv Sys.unsetenv readRenviron assignInNamespace assignInMyNamespace unlockBinding install.packages",
  "remove.packages update.packages install_github install_git install_cran install_version install_local",
  "install_deps pkg_install pkg_remove pak",
  # Databases
  "dbExecute dbSendStatement dbWriteTable dbAppendTable dbCreateTable dbRemoveTable dbWriteTableArrow",
  "dbAppendTableArrow copy_to db_copy_to sqlSave sqlDrop sqlUpdate",
  # Version control, pins, drives, deploys and mail
  "git_push git_reset_hard git_reset_mixed git_reset_soft git_branch_delete git_rm git_restore git_clone git_pull",
  "pr_push pin_write pin_upload pin_delete pin_version_delete pin_versions_prune drive_upload drive_put",
  "drive_update drive_rm drive_trash drive_mv drive_share sheet_write write_sheet sheet_append range_write",
  "range_clear gs4_create put_object delete_object s3write_using s3saveRDS gcs_upload storage_upload deployApp",
  "deployDoc deploySite deployAPI quarto_publish_doc quarto_publish_site smtp_send send_mail sendmail send.mail",
  "gm_send_message"
)

# The same, for names so plain that they count only in these packages.
lasting_in_package <- list(
  run = "processx",
  process = "processx",
  r = "callr",
  push = "git2r",
  reset = "git2r",
  install = c("devtools", "BiocManager", "renv"),
  restore = "renv"
)

# With these arguments, dplyr's verbs write to a database.
lasting_with_argument <- list(
  rows_insert = list(in_place = FALSE),
  rows_append = list(in_place = FALSE),
  rows_update = list(in_place = FALSE),
  rows_patch = list(in_place = FALSE),
  rows_upsert = list(in_place = FALSE),
  rows_delete = list(in_place = FALSE),
  compute = list(temporary = TRUE)
)

# The hits that the user can allow in a project for good.
bounded_calls <- paste0(
  c(setdiff(lasting_functions, program_functions), names(lasting_with_argument)),
  "()"
)

# These run any statement, whatever their names say.
query_functions <- words("dbGetQuery dbSendQuery dbGetQueryArrow dbSendQueryArrow sqlQuery")
writing_sql <- paste0(
  "(?i)\\b(insert|update|delete|drop|create|alter|truncate|merge|grant|revoke|copy|call|exec|execute|attach|",
  "vacuum|into)\\b(?!\\s*\\()"
)

# Functions that call one of their arguments: the arguments up to that one.
callers <- c(
  same("lapply sapply vapply mclapply", "X", "FUN"),
  same("mapply mcmapply Vectorize", "FUN"),
  same("Map Reduce Filter Find Position Negate", "f"),
  same("apply tapply outer", "X", "Y", "FUN"),
  same("map walk imap iwalk pmap pwalk map_chr map_lgl map_int map_dbl map_vec", ".x", ".f"),
  same("map2 walk2", ".x", ".y", ".f"),
  same("exec call2", ".fn"),
  same("partial safely possibly quietly", ".f"),
  same("match.fun call get get0 as.name as.symbol sym getFunction getFromNamespace", "x"),
  same("getExportedValue", "ns", "name")
)

parsers <- list(
  parse = c("file", "n", "text"),
  str2lang = "s",
  str2expression = "text",
  parse_expr = "x",
  parse_exprs = "x"
)

# Names that people give to columns and variables. Such a name is a hit only
# where it is called, or given to a function that will call it.
everyday_names <- words(
  "q quit url source system shell pipe write save sink assign rm edit fix menu debug browser recover identify",
  "locator curl gh pak GET POST PUT PATCH DELETE VERB RETRY Rscript rscript"
)

watched_functions <- unique(c(
  default_denylist,
  blocking_functions,
  deleting_functions,
  lasting_functions
))

# Code that has none of these names needs no close look.
notable_names <- c(
  watched_functions,
  query_functions,
  names(c(lasting_in_package, lasting_with_argument, callers, parsers)),
  words("::: do.call invokeRestart sys.source scan readLines file library require"),
  words("baseenv asNamespace getNamespace .BaseNamespaceEnv")
)

# The close look follows these too, to know what each variable holds.
assigning_names <- words("<- = <<- for function %<>%")
