# What differs between Windows and other systems, on R's side. Only this file asks which it is, so a
# test on any system can run the other's code.

is_windows <- function() {
  .Platform$OS.type == "windows"
}

# Rust's `Homes`. On Windows, R's `~` is Documents, and other programs keep their files above that.
homes <- function() {
  own <- path.expand("~")
  list(r = own, system = (if (is_windows()) first_variable("USERPROFILE")) %||% own)
}

# Where programs are looked for. An R that an editor started often lacks the shell's PATH.
program_folders <- function() {
  under <- \(variable, ...) file.path(first_variable(variable), c(...))
  usual <- if (is_windows()) {
    c(
      under("LOCALAPPDATA", "Microsoft/WinGet/Links", "GitHub CLI/copilot", "Programs/Ollama"),
      under("APPDATA", "npm")
    )
  } else {
    c("/opt/homebrew/bin", "/usr/local/bin")
  }
  folders <- c(
    strsplit(Sys.getenv("PATH"), .Platform$path.sep, fixed = TRUE)[[1]],
    file.path(homes()$system, c(".local/bin", ".npm-global/bin", ".local/share/gh/copilot")),
    usual
  )
  # A relative entry would find a program in the project.
  folders[grepl("^([/\\\\]|[A-Za-z]:)", folders)]
}

# The path of a program, or `NULL`. `Sys.which()` would start a process for each look.
program_find <- function(name) {
  # On Windows, npm also leaves a file with no ending, which only bash can run.
  files <- paste0(name, if (is_windows()) c(".exe", ".cmd") else "")
  paths <- file.path(rep(program_folders(), each = length(files)), files)
  Find(\(path) !dir.exists(path), paths[file.access(paths, 1) == 0])
}

# A line for the system's shell, or for PowerShell, that runs a command with one variable set.
terminal_command <- function(variable, command) {
  if (is_windows()) {
    quote <- \(text) paste0("'", gsub("'", "''", text, fixed = TRUE), "'", collapse = " ")
    sprintf("$env:%s = %s; & %s", names(variable), quote(variable), quote(command))
  } else {
    paste(c(paste0(names(variable), "=", shQuote(variable)), shQuote(command)), collapse = " ")
  }
}

# Where programs leave files that say how to reach them.
runtime_folder <- function() {
  first_variable(if (is_windows()) "LOCALAPPDATA" else "XDG_RUNTIME_DIR") %||%
    file.path(homes()$system, ".cache")
}

# On Windows `pskill()` would end the process, and `psnice()` only looks.
process_exists <- function(pid) {
  if (is_windows()) !is.na(tools::psnice(pid)) else tools::pskill(pid, 0)
}

# R looks for an interrupt only now and then, but on Unix always when it sleeps. Sleeping there also
# redraws plot windows, and has R look afresh at whether any input is waiting.
check_interrupt <- function() {
  if (is_windows()) interrupt_poll() else Sys.sleep(0)
}

# hal's own folder for the user's "data", "config" or "cache".
user_folder <- function(kind) {
  path.expand(tools::R_user_dir("hal", kind))
}
