# Real databases in the project's file `data.db`. Each function gives the code that connects.
databases <- list(
  DuckDB = quote(DBI::dbConnect(duckdb::duckdb(), "data.db")),
  SQLite = quote(DBI::dbConnect(RSQLite::SQLite(), "data.db")),
  `SQLite in WAL mode` = quote({
    con <- DBI::dbConnect(RSQLite::SQLite(), "data.db")
    DBI::dbGetQuery(con, "PRAGMA journal_mode = WAL")
    con
  })
)

# Runs code in another R, in this folder. An error there is returned as its message.
in_other_r <- function(code) {
  callr::r(\(code) tryCatch(eval(code), error = conditionMessage), list(rlang::enexpr(code)))
}

# Whether a process holds a lock on the file, as the kernel has it.
holds_lock <- function(path, pid = Sys.getpid()) {
  inode <- system2("stat", c("-c", "%i", shQuote(path)), stdout = TRUE)
  any(grepl(sprintf(" %d \\S+:%s ", pid, inode), readLines("/proc/locks")))
}

# The ways of handling files that hal has: those of Linux, and those of the other systems.
systems <- c("Linux", "other systems")

local_system <- function(system, .env = parent.frame()) {
  linux_features_use(system == "Linux")
  withr::defer(linux_features_use(TRUE), .env)
}
