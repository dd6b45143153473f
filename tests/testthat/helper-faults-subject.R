# What the subject of a fault run does: see helper-faults.R. It has only these functions and
# `planted`. It takes each step when a line comes on its input, and reports on its output.

subject_main <- function() {
  library(hal)
  options(hal.context_tokens = 1500, hal.max_steps = 6, warn = 1)
  dir.create("project/tests", recursive = TRUE)
  setwd("project")
  writeLines("x <- 1", "a.R")
  writeLines(planted[["shaped"]], "notes.txt")
  writeLines(paste0("SERVICE_KEY=", planted[["renviron"]]), ".Renviron")
  list2env(list(x = 1, table = datasets::iris, box = list2env(list(n = 0))), globalenv())
  keep <- \(value, name) saveRDS(value, paste0(name, ".rds"))
  keep("mine", "../outside")
  list2env(list(keep = keep, counts = data.table::data.table(n = c(0, 0))), globalenv())
  database <- DBI::dbConnect(RSQLite::SQLite(), "data.db")
  DBI::dbGetQuery(database, "PRAGMA journal_mode = WAL")
  DBI::dbGetQuery(database, "PRAGMA busy_timeout = 60000")
  DBI::dbExecute(database, "CREATE TABLE rows (writer TEXT)")
  # A copy of the function is not watched, so the write needs nobody's word.
  execute <- DBI::dbExecute
  save_row <- function() {
    suspendInterrupts({
      execute(database, "INSERT INTO rows VALUES ('subject')")
      subject_say("event", "row: subject")
    })
  }
  assign("save_row", save_row, globalenv())
  # The pane shows the errors that a console would raise.
  check_error <- bquote(if (is_error) .(subject_check_condition)(dynGet("error"), "The pane:"))
  trace("pane_notice", check_error, print = FALSE, where = asNamespace("hal"))
  input <- file("stdin", "r")
  step <- function(word, work) {
    if (!length(readLines(input, 1))) {
      quit()
    }
    work
    subject_say(word)
  }
  # Only hal is to be interrupted, not this loop.
  suspendInterrupts(
    repeat {
      step("ready", {
        plan <- readRDS("~/plan.rds")
        do.call(Sys.setenv, as.list(plan$variables))
        options(plan$options)
        if (plan$backend == "ellmer") {
          url <- plan$variables[["OPENAI_BASE_URL"]]
          chat <- ellmer::chat_openai_compatible(url, model = "scripted", credentials = \() "none")
          options(hal.default_model = chat)
        }
        pane <- if (plan$pane) rlang::with_interactive(hal_pane("nowhere"))
        set.seed(plan$seed)
        start <- subject_state()
        if (file.exists("~/saved.json") && stats::runif(1) < 0.5) hal_resume("~/saved.json")
      })
      step(
        "stormed",
        for (i in seq_len(plan$turns)) {
          subject_turn(plan$backend, pane)
        }
      )
      step("checked", subject_check(plan, start))
    }
  )
}

subject_say <- function(...) {
  # This goes past any sink, so that one that hal left behind can't swallow the report of it.
  console <- getConnection(1)
  cat("\036", gsub("\n", " ", paste(..., sep = "\t")), "\n", sep = "", file = console)
  flush(console)
}

subject_state <- function() {
  paths <- list.files(all.files = TRUE, recursive = TRUE, include.dirs = TRUE)
  # To read the database here would drop its lock.
  paths <- c(paths[!startsWith(paths, "data.db")], "../outside.rds")
  objects <- mget(ls(globalenv()), globalenv())
  objects$counts <- data.table::copy(objects$counts)$n
  c(
    sapply(paths, \(path) if (!dir.exists(path)) readBin(path, "raw", 1e6), simplify = FALSE),
    lapply(objects, \(object) if (is.environment(object)) as.list(object) else object),
    options("digits")
  )
}

# `pane` is the address of the pane, if it is open.
subject_turn <- function(backend, pane) {
  rows <- c("a", planted[["variable"]], sample(letters, 2))
  turns <- list(
    hal = bquote(hal(.(sample(c("Go", paste("Use", planted[["shaped"]])), 1)))),
    hal_extract = quote(hal_extract("How many?", type = double())),
    hal_map = bquote(hal_map(.(rows), "Count", double(), .cache = "~/rows", .tools = "eval_r")),
    hal_compact = quote(hal_compact()),
    pane = as.call(list(subject_use_pane, pane))
  )
  verb <- sample(names(turns), 1, prob = c(88, 5, 3, 4, 100 * length(pane)))
  ended <- subject_try(turns[[verb]])
  subject_say("event", paste("turn:", verb))
  subject_say("event", paste("backend:", backend))
  subject_say("event", paste("ended:", ended))
  if (stats::runif(1) < 0.05) {
    subject_say("event", paste("hal_save:", subject_try(quote(hal_save("~/saved.json")))))
  }
}

# Takes a turn as the page would, and sometimes presses Stop. R is never idle here, so this does
# the work that an idle R is woken for.
subject_use_pane <- function(address) {
  hal <- asNamespace("hal")
  pane <- hal$the$pane
  send <- function(path, ...) {
    url <- sub("#.*", path, address)
    body <- if (...length()) hal$json_text(list(...))
    token <- list(`x-hal-token` = sub(".*#", "", address))
    reply <- hal$http_request(url, if (is.null(body)) "GET" else "POST", token, body)
    stopifnot(reply$status == 200)
    reply$body
  }
  suspendInterrupts({
    send("command", type = "prompt", text = paste("Use", planted[["shaped"]]), files = list())
    repeat {
      hal$pane_work(pane)
      if (is.null(pane$turn)) {
        break
      } else if (stats::runif(1) < 0.02) {
        send("command", type = "stop")
      } else if (length(pane$choices)) {
        send("command", type = "answer", question = pane$questions, answer = "no", reason = "")
      }
      hal$pane_take(pane, 5)
    }
    # As after a reload.
    hal$json_parse(send("changes/0"))
  })
}

# Any error or warning but one of hal's own, for a known cause, is a fault.
subject_check_condition <- function(condition, where) {
  is_known <- inherits(condition, c("hal_error", "hal_warning")) &&
    !inherits(condition, "hal_error_internal")
  # R says this of any package whose function was being loaded when an interrupt came.
  if (!is_known && conditionMessage(condition) != "restarting interrupted promise evaluation") {
    subject_say("condition", paste(where, conditionMessage(condition)))
  }
}

# How it ended. Anything that a turn left open is a fault.
subject_try <- function(code) {
  unknown <- \(condition) subject_check_condition(condition, deparse(code)[[1]])
  ended <- tryCatch(
    withCallingHandlers(
      {
        allowInterrupts(eval(code, globalenv()))
        "well"
      },
      warning = unknown
    ),
    error = function(error) {
      unknown(error)
      class(error)[[1]]
    },
    interrupt = \(condition) "interrupted"
  )
  the <- asNamespace("hal")$the
  open <- vapply(getAllConnections(), \(number) summary(getConnection(number))$description, "")
  # An interrupt in one of R's own functions may leave a connection for the collector to close.
  for (name in open[-(1:4)]) {
    subject_say("event", paste("connection left:", basename(name)))
  }
  left <- c(
    sink = sink.number() > 0 || sink.number("message") != 2,
    connection = any(grepl("/hal-[^/]*$", open)),
    turn = length(the$turns) > 0 || !is.null(the$session$turn),
    wrapper = !is.null(the$watch) || !is.null(attr(base::unlink, "hal_original"))
  )
  lapply(seq_len(sink.number()), \(i) sink())
  for (thing in names(which(left))) {
    subject_say("trace", sprintf("%s left a %s (%s).", deparse(code)[[1]], thing, ended))
  }
  ended
}

subject_check <- function(plan, start) {
  # The last signal may still be waiting.
  subject_try(quote(Sys.sleep(0)))
  subject_try(plan$sabotage)
  options(hal.prompt_timeout = 60, hal.prompt_timeout_cold = 60, hal.context_tokens = 1e5)
  # From here on the model behaves, also if it is first asked for a summary.
  body <- sprintf('{"user": "%s"}', plan$calm)
  asNamespace("hal")$http_request(Sys.getenv("OPENAI_BASE_URL"), "POST", body = body)
  prompt <- \() tryCatch(suppressWarnings(hal("Go")), error = conditionMessage)
  reply <- prompt()
  # The last kill of a CLI may land in this turn.
  if (grepl("SIGKILL", reply, fixed = TRUE)) {
    reply <- prompt()
  }
  if (!identical(reply, "Well.")) {
    subject_say("history", paste("The next prompt failed on", plan$backend, "with:", reply))
  }
  options(hal.context_tokens = 1500)
  subject_say(
    "event",
    paste("undo:", if (identical(subject_state(), start)) "no need" else "needed")
  )
  hal_undo(plan$turns + 1)
  now <- subject_state()
  for (name in union(names(start), names(now))) {
    if (!identical(now[name], start[name])) {
      subject_say("undo", paste(name, "is not as it was, on", plan$backend))
    }
  }
  hal_pane_close()
  # later lets go of a closed pane when R is next idle, which this R never is.
  later::run_now()
  hal_reset()
  unlink(c("~/rows", tools::R_user_dir("hal")), recursive = TRUE)
  subject_say("heap", round(sum(gc()[, 2])))
}
