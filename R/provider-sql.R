# The `SQL` provider.

sql_methods <- function() {
  statement <- c(sql = "string", params = "array")
  c(
    builtin_method("tables", "read", "Lists the database's tables."),
    builtin_method(
      "columns",
      "read",
      "Lists a table's columns and their types.",
      c(table = "string")
    ),
    builtin_method(
      "query",
      "read",
      "Runs one SELECT or WITH statement. `params` fills its placeholders.",
      statement,
      1,
      takes_sql = TRUE
    ),
    builtin_method(
      "execute",
      "write",
      "Runs a statement that changes the database. `params` fills its placeholders.",
      statement,
      1,
      takes_sql = TRUE
    )
  )
}

sql_provider <- function(call, services, own) {
  arguments <- method_arguments(call, own)
  connection <- services$sql(sql_database(call, own))
  if (inherits(connection, "Pool")) {
    connection <- pool::poolCheckout(connection)
    on.exit(pool::poolReturn(connection))
  }
  if (call$method %in% c("query", "execute")) {
    check_text(arguments$sql, arg = "sql")
  }
  switch(
    call$method,
    tables = data.frame(name = as.character(DBI::dbListTables(connection))),
    columns = sql_columns(connection, arguments$table),
    query = sql_query(connection, arguments$sql, sql_params(arguments$params)),
    execute = DBI::dbExecute(connection, arguments$sql, params = sql_params(arguments$params))
  )
}

sql_database <- function(call, own) {
  name <- call$config("connection", NULL)
  if (!is.null(name)) {
    connection <- if (is_text(name)) get0(name, own$run$source$env)
    if (!inherits(connection, c("DBIConnection", "Pool"))) {
      stop_tool_config(
        "`connection` must name a DBI connection or a pool, where `hal_pipelines()` was called."
      )
    }
    return(connection)
  }
  url <- config_main(call, "url")
  # Connecting would create the file, and a tool that only reads changes nothing.
  if (is.null(own$tool$methods$execute) && is.null(own$run$services$sql)) {
    place <- database_place(url)
    if (place$file && !file.exists(place$path)) {
      stop_tool_config("The database %s does not exist.", place$path)
    }
  }
  url
}

sql_params <- function(params) {
  if (length(params)) {
    values <- lapply(as.list(params), \(value) {
      if (inherits(value, "AsIs")) unclass(value) else value %||% NA
    })
    if (is.data.frame(params)) unname(values) else values
  }
}

sql_columns <- function(connection, table) {
  check_text(table)
  empty <- DBI::dbGetQuery(
    connection,
    paste("SELECT * FROM", DBI::dbQuoteIdentifier(connection, table), "WHERE 0 = 1")
  )
  data.frame(
    name = names(empty),
    type = vapply(empty, \(column) class(column)[[1]], "", USE.NAMES = FALSE)
  )
}

sql_query <- function(connection, sql, params) {
  if (!is_one_query(sql)) {
    stop_pipeline(
      "TOOL_ERROR",
      "`query` takes one SELECT or WITH statement. Put any value with a `;` in `params`."
    )
  }
  most <- size_limit("max_rows")
  if (in_transaction(connection)) {
    stop_pipeline(
      "TOOL_ERROR",
      "`query` needs a transaction of its own. Commit or roll back the open one first."
    )
  }
  DBI::dbBegin(connection)
  # Unwinding must not be cut short, or the connection would stay in the transaction.
  on.exit(with_clock_paused(suspendInterrupts(DBI::dbRollback(connection))))
  result <- DBI::dbSendQuery(connection, sql, params = params)
  on.exit(DBI::dbClearResult(result), add = TRUE, after = FALSE)
  rows <- DBI::dbFetch(result, n = if (most < .Machine$integer.max) most + 1 else -1)
  check_size(nrow(rows), "The query's number of rows", "max_rows")
  rows
}

# Most drivers refuse a second BEGIN. With DuckDB and Postgres, a second one could lose the open
# transaction's work, so they are asked whether one is open.
in_transaction <- function(connection) {
  constant <- if (inherits(connection, "duckdb_connection")) {
    "SELECT txid_current()"
  } else if (inherits(connection, "PqConnection")) {
    "SELECT now()::text"
  }
  read <- \() DBI::dbGetQuery(connection, constant)[[1]]
  !is.null(constant) && read() == read()
}
