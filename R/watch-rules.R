# The functions that are wrapped while a call runs, by package. A rule takes some of the function's
# arguments, by their names, and says what it is about to do: see watch-actions.R.
#
# Most packages need no rule, since their paths pass through base R. One that hands a path straight
# to compiled code does.

# Rules that need the function's name. `make(name)` gives each.
named_rules <- function(names, make) {
  lapply(set_names(words(names)), make)
}

# Rules for functions whose effects no checkpoint covers.
lasting_rules <- function(names) {
  named_rules(names, \(name) \() on_lasting(name))
}

# A rule that makes the call itself, as `.original(...)`.
around <- function(rule) {
  structure(rule, class = c("hal_around", "function"))
}

# A package that loads would import the wrappers for good, and may have functions to wrap itself.
without_wrappers <- around(function(.original, ...) {
  suspendInterrupts({
    wrappers_off()
    on.exit(suspendInterrupts(wrappers_on()))
  })
  .original(...)
})

learns_secret <- function(source) {
  force(source)
  around(function(.original, ...) {
    value <- .original(...)
    # The name of one of config's settings says whether it is a secret.
    name <- if (source == "config" && ...length() && is_text(..1)) ..1
    if (Sys.getpid() == the$watch$pid) {
      secrets_learn_value(source, if (is.null(name)) value else set_names(list(value), name))
    }
    value
  })
}

# A server would keep the session busy until the user stopped it. One that the user's own tool starts
# is left alone, since that may be a gadget for them to fill in.
steered_to_job <- around(function(.original, ...) {
  if (is.null(the$watch$code$exprs)) {
    return(.original(...))
  }
  stop(
    "This would serve an app from the user's session and block it, so it was not started. Put the app ",
    "in a file, and run that with the job tool: Rscript -e 'shiny::runApp(\"app\")'",
    call. = FALSE
  )
})

watch_rules <- list(
  base = c(
    each("file gzfile bzfile xzfile zstdfile", on_connection),
    each("file.remove", \(...) on_paths("delete", c(...))),
    each("file.create", \(...) on_paths("write", c(...))),
    each("file.symlink file.link", \(from, to) on_copy(from, to, "list")),
    each("path.expand normalizePath", on_expanded),
    each("list.files dir list.dirs", \(path = ".") on_paths("list", path)),
    each("system system2", function(command, args = NULL, stdout = NULL) {
      on_command(command, args, if (is_text(stdout)) shQuote(stdout))
    }),
    shell = \(cmd) on_command(cmd),
    pipe = \(description) on_command(description),
    each("source sys.source", on_script),
    each("loadNamespace attachNamespace", without_wrappers),
    url = \(description) on_address(description),
    unlink = function(x, recursive = FALSE, expand = TRUE) {
      paths <- if (is.character(x)) unique(c(x, if (isTRUE(expand)) Sys.glob(x)))
      on_paths(
        "delete",
        if (isFALSE(recursive) && length(paths)) paths[!is_folder(paths)] else paths
      )
    },
    file.rename = \(from, to) c(on_paths("delete", from), on_paths("write", to, "tree")),
    file.copy = \(from, to) on_copy(from, to),
    file.append = \(file1, file2) c(on_paths("read", file2), on_paths("write", file1)),
    dir.create = \(path) on_new_folders(path),
    Sys.chmod = \(paths) on_paths("write", paths)
  ),
  utils = list(
    download.file = \(url, destfile = NULL) c(on_paths("read", url), on_paths("write", destfile)),
    zip = \(zipfile) on_paths("write", zipfile, "stem"),
    tar = \(tarfile) on_paths("write", tarfile),
    unzip = function(zipfile, list = FALSE, exdir = ".", junkpaths = FALSE) {
      names <- if (isFALSE(list)) or_else(utils::unzip(zipfile, list = TRUE)$Name, NULL)
      names <- if (isTRUE(junkpaths)) basename(as.character(names)) else names
      c(
        on_paths("read", zipfile),
        on_new_folders(exdir),
        on_paths("write", file.path(exdir, names))
      )
    }
  ),
  grDevices = c(
    each("png jpeg tiff bmp svg cairo_pdf cairo_ps", \(filename = "Rplot%03d") on_device(filename)),
    each("pdf postscript", \(file = "Rplots.pdf") on_device(file))
  ),
  parallel = list(mcfork = \() on_program(), sendCall = \(fun, args) on_worker(fun, args)),
  hal = list(hal_save = \(path = NULL) on_paths("write", path)),
  ggplot2 = list(ggsave = around(\(.original, ...) plots_ggsave(.original, ...))),
  ragg = each("agg_png agg_jpeg agg_tiff agg_webp", \(filename = "Rplot%03d") on_device(filename)),
  svglite = list(svglite = \(filename = "Rplot%03d") on_device(filename)),
  fs = c(
    each("file_delete dir_delete link_delete", \(path) on_paths("delete", path)),
    each("file_create file_chmod file_touch", \(path) on_paths("write", path)),
    each("dir_ls dir_map", \(path = ".") on_paths("list", path)),
    file_copy = \(path, new_path) on_copy(path, new_path),
    dir_copy = \(path, new_path) c(on_paths("read", path), on_paths("write", new_path, "tree")),
    link_create = \(new_path) on_paths("write", new_path),
    file_move = \(path, new_path) on_copy(path, new_path, "delete"),
    dir_create = \(path) on_new_folders(path)
  ),
  xml2 = each("write_xml write_html", \(file = NULL) on_paths("write", file)),
  sf = c(
    each("st_write st_delete", \(dsn = NULL) {
      on_paths("write", dsn, if (any(is_folder(dsn))) "tree" else "stem")
    }),
    st_read = \(dsn = NULL) on_paths("read", dsn)
  ),
  arrow = list(
    write_dataset = \(path) on_paths("write", path, "tree"),
    open_dataset = \(sources = NULL) on_paths("read", sources)
  ),
  data.table = list(
    cedta = \() on_table_query(),
    # With rows it is most often in a loop, which is fastest once there is nothing left to copy.
    set = \(x, i = NULL, j = NULL) on_columns(x, if (is.null(i)) j),
    setkeyv = \(x, physical = TRUE) if (!isFALSE(physical)) on_columns(x),
    setorderv = \(x) on_columns(x),
    setnafill = \(x, cols = NULL) on_columns(x, cols)
  ),
  duckdb = list(rapi_prepare = on_query),
  curl = c(
    each("curl curl_fetch_memory curl_fetch_stream curl_fetch_multi", \(url = "") on_address(url)),
    curl_fetch_disk = \(url, path) c(on_address(url), on_paths("write", path)),
    curl_download = \(url, destfile) c(on_address(url), on_paths("write", destfile))
  ),
  shiny = list(runApp = steered_to_job),
  httpuv = list(runServer = steered_to_job),
  processx = list(process_initialize = \(args, stdout) on_program(c(args, stdout))),
  sys = each("exec_wait exec_background", \(args = NULL) on_program(args)),
  callr = each("r r_bg", \(func, args = NULL) on_worker(func, args)),
  mirai = list(
    mirai = function(..., .args = NULL) {
      on_worker(substitute(.expr, sys.frame(the$watch$frame)), ..., .args)
    },
    mirai_map = \(.x, .f, ..., .args = NULL) on_worker(.x, .f, ..., .args)
  ),
  DBI = c(
    named_rules("dbExecute dbSendStatement dbGetQuery dbSendQuery", function(name) {
      function(conn, statement = "") on_database(name, conn, statement)
    }),
    named_rules("dbWriteTable dbAppendTable dbCreateTable dbRemoveTable", function(name) {
      function(conn, ..., temporary = FALSE) on_database(name, conn, temporary = temporary)
    })
  ),
  dplyr = c(
    copy_to = \(dest, ..., temporary = TRUE) on_database("copy_to", dest, temporary = temporary),
    compute = \(..., temporary = TRUE) if (isFALSE(temporary)) on_lasting("compute"),
    named_rules(
      "rows_insert rows_append rows_update rows_patch rows_upsert rows_delete",
      \(name) \(in_place = FALSE) if (isTRUE(in_place)) on_lasting(name)
    )
  ),
  gert = lasting_rules(
    "git_push git_pull git_reset_hard git_branch_delete git_stash_drop git_tag_delete git_rm git_restore"
  ),
  rstudioapi = c(
    viewer = around(\(.original, ...) (the$watch$turn$presenter$viewer %||% .original)(...)),
    lasting_rules("terminalExecute terminalSend sendToConsole jobRunScript"),
    each("askForPassword askForSecret", learns_secret("rstudioapi"))
  ),
  keyring = c(
    lasting_rules("key_delete key_set_with_value key_set_with_raw_value keyring_delete"),
    each("key_get key_get_raw", learns_secret("keyring"))
  ),
  askpass = list(askpass = learns_secret("askpass")),
  config = list(get = learns_secret("config"))
)

# A link to a folder is not one.
is_folder <- function(paths) {
  if (is.character(paths)) dir.exists(paths) & !nzchar(Sys.readlink(paths))
}
