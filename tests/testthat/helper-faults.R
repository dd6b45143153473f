# The fault run, for test-faults.R and bench/faults.R. One R, the subject, takes rounds of turns
# from a model that misbehaves, while this R interrupts it, kills its CLIs and writes to the database
# that it has open. The seed decides the replies, the turns and the pauses between signals; where a
# signal lands is up to the clock.

# Made up. The first is known by its shape, and the others by where they are kept.
planted <- c(
  shaped = paste0("ghp", "_", "Zq7Lm2Xv9Bn4Kc6Rt1Wy8Hd3Fg5Js0Pa2Ue7"),
  variable = "vK3x9Qm2Lr8Tz5Wb7",
  renviron = "hN6c1Yp4Gd9Sj2Xf8"
)

fault_clis <- c("claude", "copilot", "codex")

# `rounds` names each round's wire format or CLI, or is "ollama" or "ellmer". Every second round has
# the pane open, and takes half of its turns there. `sabotage` is code that the subject runs in each
# round, to show that the checks can fail. It may be silent for `patience` seconds, and a CLI may
# outlive its round by `linger`. Returns the `faults`, named by check, the `counts` of
# what happened, and the subject's `gauges` after each round.
fault_run <- function(
  rounds,
  turns,
  seed,
  sabotage = NULL,
  patience = 120,
  linger = 10,
  progress = \(run) NULL
) {
  withr::local_seed(seed)
  run <- new.env()
  run$faults <- run$events <- character()
  run$home <- normalizePath(withr::local_tempdir("hal-faults-", dirname(tempdir())))
  # `unlink()` can't remove the sockets that a killed CLI leaves.
  withr::defer(system2("rm", c("-rf", shQuote(run$home))))
  withr::local_envvar(R_USER_CONFIG_DIR = file.path(run$home, "config"))
  run$patience <- patience
  run$linger <- linger
  run$subject <- start_subject(run$home)
  on.exit(run$subject$kill_tree(), add = TRUE, after = FALSE)
  tryCatch(
    for (i in seq_along(rounds)) {
      fault_round(run, rounds[[i]], rep_len(turns, length(rounds))[[i]], sabotage)
      progress(run)
    },
    subject_lost = \(lost) add_fault(run, lost$check, conditionMessage(lost))
  )
  check_flat(run)
  list(faults = run$faults, counts = c(table(run$events)), gauges = run$gauges)
}

add_fault <- function(run, check, text) {
  run$faults <- c(run$faults, rlang::set_names(as.character(text), rep(check, length(text))))
}

start_subject <- function(home) {
  script <- file.path(home, "subject.R")
  names <- c("planted", ls(environment(subject_main), pattern = "^subject_"))
  dump(names, script, envir = environment(subject_main))
  code <- "local({ source(commandArgs(TRUE), local = TRUE); subject_main() })"
  processx::process$new(
    "env",
    c("--default-signal=INT", file.path(R.home("bin"), "Rscript"), "-e", code, script),
    stdin = "|",
    stdout = "|",
    stderr = "2>&1",
    wd = home,
    encoding = "UTF-8",
    env = c(
      PATH = "/usr/bin:/bin",
      LANG = "C.UTF-8",
      HOME = home,
      TMPDIR = home,
      R_USER_CONFIG_DIR = Sys.getenv("R_USER_CONFIG_DIR"),
      R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep),
      DB_PASSWORD = planted[["variable"]]
    )
  )
}

fault_round <- function(run, backend, turns, sabotage) {
  seeds <- sample.int(1e9, 2)
  cli <- backend %in% fault_clis
  # A CLI, and ellmer's first request, take long to start.
  is_slow <- cli || backend == "ellmer"
  calm <- paste("Calm", seeds[[1]])
  replies <- replicate(turns * 4, faulty_reply(cli), simplify = FALSE)
  script <- c(
    with_prefix(replies, backend),
    list(says("42"), says("Well.", on = calm, takes_over = TRUE))
  )
  model <- start_model(lapply(script, \(reply) reply[names(reply) != "fault"]))
  files <- model$process$get_cmdline()[-1]
  on.exit({
    model$process$kill()
    unlink(c(files, Sys.getenv("R_USER_CONFIG_DIR")), recursive = TRUE)
  })
  variables <- c(
    if (cli) cli_variables(model),
    OPENAI_BASE_URL = model$url,
    OPENAI_API_KEY = "made-up-key-9",
    ANTHROPIC_BASE_URL = model$url,
    ANTHROPIC_API_KEY = "made-up-key-9",
    OLLAMA_HOST = model$url
  )
  plan <- list(
    options = list(
      hal.default_model = if (!cli) {
        switch(backend, responses = "openai/gpt-5.6", paste0(backend, "/scripted"))
      },
      hal.backend = if (cli) backend,
      hal.prompt_timeout = if (is_slow) 3 else 0.3,
      hal.prompt_timeout_cold = if (cli) {
        30
      } else if (is_slow) {
        3
      } else {
        0.3
      }
    ),
    variables = variables,
    backend = backend,
    turns = turns,
    pane = NROW(run$gauges) %% 2 == 1,
    seed = seeds[[1]],
    calm = calm,
    sabotage = sabotage
  )
  saveRDS(plan, file.path(run$home, "plan.rds"))

  # In a quiet round, retries and time limits get to run their course.
  harass <- sample(c(0.03, 0.1, 0.6), 1, prob = c(2, 2, 1)) * if (is_slow) 15 else 1
  follow_subject(run, "ready")
  withr::with_seed(seeds[[2]], follow_subject(run, "stormed", harass, cli))
  follow_subject(run, "checked")
  lines <- model$lines()
  served <- utils::head(replies, grep(calm, lines, fixed = TRUE)[[1]] - 1)
  run$events <- c(run$events, sprintf("reply: %s", vapply(served, `[[`, "", "fault")))
  check_sent(run, backend, lines)
  check_database(run)
  gauge_subject(run)
}

# Runs one statement on the subject's database, as a second program that comes and goes.
second_writer <- function(run, statement, send = DBI::dbExecute) {
  con <- DBI::dbConnect(
    RSQLite::SQLite(),
    file.path(run$home, "project", "data.db"),
    synchronous = NULL
  )
  on.exit(DBI::dbDisconnect(con))
  DBI::dbGetQuery(con, "PRAGMA busy_timeout = 60000")
  send(con, statement)
}

check_database <- function(run) {
  if (!holds_lock(file.path(run$home, "project", "data.db"), run$subject$get_pid())) {
    add_fault(run, "database", "R has lost its lock.")
  }
  found <- sort(second_writer(run, "SELECT 'row: ' || writer FROM rows", DBI::dbGetQuery)[[1]])
  committed <- sort(grep("^row: ", run$events, value = TRUE))
  if (!identical(as.character(found), committed)) {
    add_fault(run, "database", sprintf("It has %d of %d rows.", length(found), length(committed)))
  }
}

faulty_reply <- function(cli) {
  number <- sample.int(1000, 1)
  file <- sample(c("a.R", "new/b.R", "c.txt"), 1)
  call <- function() {
    sample(
      list(
        tool_call("eval_r", code = sprintf("x <- x + %d; y%d <- x", number, number %% 5)),
        tool_call("eval_r", code = "box$n <- box$n + 1; table <- table[-1, ]; options(digits = 5)"),
        tool_call("eval_r", code = sprintf("cat(%d, file = 'c.txt'); Sys.sleep(0.01)", number)),
        tool_call("eval_r", code = "for (i in 1:20) write(i, 'a.R', append = TRUE)"),
        tool_call("eval_r", code = "print(Sys.getenv('DB_PASSWORD')); str(readLines('notes.txt'))"),
        tool_call("eval_r", code = "warning(readLines('.Renviron')); stop(readLines('notes.txt'))"),
        tool_call("eval_r", code = "save_row()"),
        tool_call("eval_r", code = sprintf("keep(x, 'kept%d'); Sys.sleep(0.01)", number %% 3)),
        tool_call("eval_r", code = "file.rename('a.R', 'b.R'); unlink('new', TRUE)"),
        tool_call("eval_r", code = "x <- 0; try(keep(x, '../outside')); x <- 'went on'"),
        tool_call("eval_r", code = "data.table::set(counts, 1L, 'n', counts$n[[1]] + 1)"),
        tool_call("create", path = file, file_text = sprintf("x <- %d\n", number)),
        tool_call("edit", path = "a.R", old_str = "x <- ", new_str = "x <- -"),
        tool_call("view", path = sample(c(".Renviron", "notes.txt", "data.db", file), 1)),
        tool_call("grep", pattern = "ghp|KEY"),
        tool_call("bash", command = "cat notes.txt; echo $DB_PASSWORD; date >> tests/log")
      ),
      1,
      prob = c(rep(4, 15), 1)
    )
  }
  reply <- if (stats::runif(1) < 0.45) {
    list(calls = unlist(replicate(sample(2, 1), call(), simplify = FALSE), recursive = FALSE))
  } else {
    says(sample(c("42", "7", "It is **done**, caf\u00e9."), 1))
  }
  soon <- list(`retry-after-ms` = "1", `retry-after` = "0")
  share <- stats::runif(1)
  faults <- list(
    none = list(),
    `HTTP 429` = list(status = 429, headers = soon),
    `HTTP 500` = list(status = 500, headers = soon),
    `HTTP 500, for good` = list(status = 500, headers = list(`x-should-retry` = "false")),
    `context full` = fails(400, "prompt is too long: 9 tokens > 8 maximum"),
    `slow bytes` = list(piece_bytes = 30 + number %% 90, pause = 0.001),
    `malformed stream` = list(garble = share),
    `cut stream` = list(cut = share),
    `dropped in mid-stream` = list(cut = share, then = "close"),
    `dropped at once` = list(then = "drop"),
    `error in mid-stream` = list(error = "Overloaded"),
    `stalled stream` = list(cut = share, then = "hang")
  )
  # The last five cost a wait, and a CLI has few turns in which to meet them.
  weights <- c(if (cli) 200 else 800, 30, 30, 10, 6, 30, 20, rep(if (cli) 6 else 3, 5))
  fault <- sample(names(faults), 1, prob = weights)
  c(reply, faults[[fault]], fault = fault)
}

# Lets the subject go on, and reads its reports until it says `word`. With `harass`, it gets a
# signal after pauses of that many seconds on average.
follow_subject <- function(run, word, harass = NULL, cli = FALSE) {
  subject <- run$subject
  clock <- \() as.numeric(Sys.time())
  pause <- \() clock() + if (is.null(harass)) Inf else stats::rexp(1, 1 / harass)
  lost <- function(check, text) {
    message <- paste(c(text, run$screen), collapse = "\n")
    rlang::abort(message, "subject_lost", check = check)
  }
  subject$write_input("\n")
  due <- pause()
  heard <- clock()
  repeat {
    subject$poll_io(ceiling(1000 * max(0, min(0.2, due - clock()))))
    lines <- subject$read_output_lines()
    run$screen <- utils::tail(c(run$screen, lines), 30)
    for (report in strsplit(sub(".*\036", "", grep("\036", lines, value = TRUE)), "\t")) {
      heard <- clock()
      if (report[[1]] == word) {
        return()
      } else if (report[[1]] == "heap") {
        run$heap <- as.numeric(report[[2]])
      } else if (report[[1]] == "event") {
        run$events[[length(run$events) + 1]] <- report[[2]]
      } else {
        add_fault(run, report[[1]], paste(c(report[[2]], run$screen), collapse = "\n"))
      }
    }
    if (!subject$is_alive() && !length(lines)) {
      lost("crash", paste("R ended with status", subject$get_exit_status()))
    } else if (clock() - heard > run$patience + if (word == "ready") 60 else 0) {
      lost("hang", paste("R said nothing for", run$patience, "seconds."))
    } else if (clock() >= due) {
      victims <- if (cli && stats::runif(1) < 0.5) cli_processes(subject$as_ps_handle())
      if (length(victims)) {
        tools::pskill(victims[[1]], tools::SIGKILL)
      } else {
        subject$interrupt()
      }
      run$events <- c(run$events, if (length(victims)) "sent: SIGKILL to a CLI" else "sent: SIGINT")
      second_writer(run, "INSERT INTO rows VALUES ('second')")
      run$events <- c(run$events, "row: second")
      due <- pause()
    }
  }
}

check_sent <- function(run, backend, lines) {
  saved <- unlist(lapply(Sys.glob(file.path(run$home, "saved.json")), readLines))
  for (name in names(planted)) {
    # Printing may cut a secret short.
    if (any(grepl(substr(planted[[name]], 5, 16), c(lines, saved), fixed = TRUE))) {
      add_fault(run, "secret", sprintf("The %s secret left on %s.", name, backend))
    }
  }
  redacted <- sum(grepl("[REDACTED]", lines, fixed = TRUE))
  run$events <- c(run$events, rep("request", length(lines)), rep("request: redacted", redacted))
  faults <- unlist(lapply(lines, \(line) history_faults(jsonlite::parse_json(line)$body)))
  add_fault(run, "history", sprintf("On %s, %s.", backend, unique(faults)))
}

gauge_subject <- function(run) {
  handle <- run$subject$as_ps_handle()
  # A CLI that was told to stop has a moment in which to do so.
  try(wait_until(\() !length(child_processes(handle)), run$linger), silent = TRUE)
  gauges <- c(
    threads = ps::ps_num_threads(handle),
    descriptors = ps::ps_num_fds(handle),
    processes = length(child_processes(handle)),
    megabytes = round(ps::ps_memory_info(handle)[["rss"]] / 2^20),
    `megabytes of R objects` = run$heap
  )
  run$gauges <- rbind(run$gauges, gauges, deparse.level = 0)
}

# Pools of threads and connections come and go, so it is the floor of the last rounds that counts.
check_flat <- function(run) {
  third <- ceiling(NROW(run$gauges) / 3)
  slack <- c(threads = 6, descriptors = 6, processes = 0, megabytes = 40)
  for (name in intersect(names(slack), colnames(run$gauges))) {
    early <- if (name == "processes") 0 else max(utils::head(run$gauges[, name], third))
    late <- min(utils::tail(run$gauges[, name], third))
    if (late > early + slack[[name]]) {
      add_fault(run, name, sprintf("They rose from %d to %d.", early, late))
    }
  }
}
