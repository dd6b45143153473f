# What a provider is given to reach the world with. A run may replace any of them.

service_names <- c("fetch", "sql", "vectors", "embed")

sql_drivers <- list(
  sqlite = c("RSQLite", "SQLite"),
  duckdb = c("duckdb", "duckdb"),
  postgres = c("RPostgres", "Postgres"),
  postgresql = c("RPostgres", "Postgres")
)

services_new <- function(run, signal) {
  force(signal)
  services <- list(
    fetch = \(url, method = "GET", headers = list(), body = NULL) {
      service_fetch(url, method, headers, body, signal)
    },
    sql = service_sql,
    vectors = \(namespace = "default", path = NULL) {
      service_vectors(namespace, path, services$embed)
    },
    embed = \(text, model = getOption("hal.embed_model")) service_embed(text, model, signal)
  )
  services[names(run$services)] <- run$services
  services
}

service_fetch <- function(url, method, headers, body, signal, call = parent.frame()) {
  check_text(url, call = call)
  check_text(method, call = call)
  headers <- Filter(Negate(is.null), as.list(headers))
  is_headers <- \(x) {
    is_all_named(x) && all(vapply(x, \(value) rlang::is_scalar_atomic(value) && !is.na(value), NA))
  }
  checker(is_headers, "a named list of strings")(headers, call = call)
  checker(\(x) is_string(x) || is.raw(x) || is.list(x), "a string, a raw vector or a list")(
    body,
    TRUE,
    call = call
  )
  if (is.list(body)) {
    body <- body_json(body)
    if (!"content-type" %in% tolower(names(headers))) {
      headers[["Content-Type"]] <- "application/json"
    }
  }
  signal$check()
  http_request(
    url,
    toupper(method),
    lapply(headers, value_text),
    body,
    size_limit("max_fetch_bytes"),
    signal$check,
    call
  )
}

service_sql <- function(url) {
  need_package("DBI", "SQL")
  if (inherits(url, c("DBIConnection", "Pool"))) {
    return(url)
  }
  place <- database_place(url)
  # A forked child must not share its parent's socket.
  key <- paste(Sys.getpid(), place$scheme, place$path)
  if (
    is.null(the$services$connections[[key]]) || !DBI::dbIsValid(the$services$connections[[key]])
  ) {
    driver <- sql_drivers[[place$scheme]]
    need_package(driver[[1]], paste0("A `", place$scheme, ":` URL"))
    driver <- getExportedValue(driver[[1]], driver[[2]])
    the$services$connections[[key]] <- switch(
      place$scheme,
      sqlite = DBI::dbConnect(driver(), place$path),
      duckdb = DBI::dbConnect(driver(dbdir = place$path)),
      rlang::exec(\(...) DBI::dbConnect(driver(), ...), !!!postgres_settings(url))
    )
  }
  the$services$connections[[key]]
}

# The `scheme`, the `path`, and whether that is a `file`.
database_place <- function(url) {
  scheme <- if (is_string(url)) tolower(sub(":.*", "", url))
  if (!isTRUE(scheme %in% names(sql_drivers)) || !grepl(":.", url)) {
    stop_tool_config(
      "A database is `sqlite:path`, `duckdb:path`, `postgres://...`, a DBI connection or a pool."
    )
  }
  path <- sub("^[^:]*:(//)?", "", url)
  file <- !startsWith(scheme, "postgres") && path != ":memory:"
  list(scheme = scheme, path = if (file) absolute_path(path) else path, file = file)
}

connections_close <- function() {
  own <- startsWith(names_of(the$services$connections), paste0(Sys.getpid(), " "))
  for (connection in the$services$connections[own]) {
    try(if (DBI::dbIsValid(connection)) DBI::dbDisconnect(connection), silent = TRUE)
  }
  the$services$connections <- list()
}

check_strings <- checker(
  \(x) is.character(x) && !anyNA(x),
  "a character vector with no missing value"
)

service_embed <- function(text, model, signal, call = parent.frame()) {
  check_strings(text, call = call)
  check_text(model, null = TRUE, call = call)
  if (is.null(model) || !length(text)) {
    return(embed_words(text))
  }
  package_adapter_load(model)
  adapter_embed(model, text, signal$check, call)
}

service_vectors <- function(namespace, path, embed, call = parent.frame()) {
  check_text(namespace, call = call)
  check_text(path, null = TRUE, call = call)
  path <- if (!is.null(path)) absolute_path(in_working_folder(path))
  key <- path %||% "memory"
  store <- the$services$stores[[key]] <- the$services$stores[[key]] %||% store_new(path)
  # The store refuses a change of dimension, and a file that is not its own.
  checked <- \(expr) with_code("TOOL_CONFIG", expr, c("hal_error_setting", "hal_error_limit"))
  list(
    add = function(id, text, metadata = NULL) {
      id <- as_ids(id)
      check_strings(text)
      checker(\(x) length(x) == length(text), "as long as `text`")(id)
      check_size(length(unique(id)), "The number of texts", "max_rows")
      if (length(id)) {
        rows <- list(id, text, metadata_json(metadata, length(id)))
        vectors <- embedding(embed, text)
        checked(store_add(store, namespace, rows, vectors, size_limit("max_rows")))
      }
      invisible(id)
    },
    search = function(query, n = 5) {
      check_string(query)
      check_count(n)
      vector <- embedding(embed, query)
      found <- checked(store_search(store, namespace, vector, n))
      metadata <- lapply(found[[4]], \(json) json_read(json)[[1]])
      list2DF(list(
        id = found[[1]],
        text = found[[2]],
        score = as.double(found[[3]]),
        metadata = metadata
      ))
    },
    delete = \(id) invisible(as.integer(checked(store_delete(store, namespace, as_ids(id))))),
    count = \() as.integer(checked(store_count(store, namespace)))
  )
}

# `path` made absolute, whether or not it exists.
in_working_folder <- function(path, folder = getwd()) {
  path <- path.expand(path)
  if (grepl("^([/\\\\]|[A-Za-z]:)", path)) path else file.path(folder, path)
}

as_ids <- function(id, call = parent.frame()) {
  if ((is.numeric(id) || is.factor(id)) && !anyNA(id)) {
    id <- vapply(id, value_text, "")
  }
  check_names(id, call = call)
  as.vector(id)
}

embedding <- function(embed, text) {
  vectors <- embed(text)
  fits <- is.matrix(vectors) &&
    is.numeric(vectors) &&
    nrow(vectors) == length(text) &&
    ncol(vectors) > 0
  if (!fits || !isTRUE(all(abs(range(vectors)) < 1e38))) {
    stop_tool_config("`embed` must return a matrix of finite numbers, with a row for each string.")
  }
  vectors
}

metadata_json <- function(metadata, count, call = parent.frame()) {
  if (is.null(metadata) || (rlang::is_named(metadata) && !is.data.frame(metadata))) {
    return(rep(body_json(metadata), count))
  }
  checker(\(x) NROW(x) == count, "one named list, or have a row or element for each text")(
    metadata,
    call = call
  )
  rows <- if (is.data.frame(metadata)) {
    json_parse(body_json(metadata), arrays = "list")
  } else {
    metadata
  }
  vapply(rows, body_json, "", USE.NAMES = FALSE)
}
