# The checks of tools/live. Each asks for something that the model can know only if that part works.
library(hal)

random_number <- function() sample(1000:9999, 1)

# Draws a number on the current device.
draw <- function(number) {
  graphics::plot.new()
  graphics::text(0.5, 0.5, number, cex = 8)
}

drawn_file <- function(device, name, number) {
  device(name)
  on.exit(grDevices::dev.off())
  draw(number)
  name
}

# Returns `NULL` if the reply has the number, and otherwise what is wrong.
lacks <- function(reply, number) {
  if (!grepl(number, gsub(",", "", reply), fixed = TRUE)) {
    sprintf("expected %d in: %s", number, reply)
  }
}

check_attached <- function(make) {
  number <- random_number()
  # With tools, the model could read the file for itself.
  old <- options(hal.tools = character())
  on.exit(options(old))
  lacks(hal_chat()$chat("What number is in the attached file?", attach = make(number)), number)
}

checks <- list(
  `tool call` = function() {
    x <- random_number()
    lacks(hal_chat()$chat("Run the R code print(x), and tell me the number."), x)
  },
  plot = function() {
    number <- random_number()
    show <- hal_tool(\() draw(number), "show_plot", "Draws a plot")
    chat <- hal_chat(permission_policy = \(request) request$tool == "show_plot")
    chat$register_tool(show)
    lacks(chat$chat("Call show_plot, and tell me the number that the plot shows."), number)
  },
  `attached text` = function() {
    check_attached(function(number) {
      writeLines(paste("The number is", number), "note.txt")
      "note.txt"
    })
  },
  `attached image` = \() check_attached(\(number) drawn_file(grDevices::png, "a.png", number)),
  `attached PDF` = \() check_attached(\(number) drawn_file(grDevices::pdf, "a.pdf", number)),
  `typed answer` = function() {
    type <- list(name = character(), age = integer())
    answer <- hal_extract("Ada is 36 years old. Give her name and age.", type = type)
    if (!identical(answer, list(name = "Ada", age = 36L))) paste("got", deparse1(answer))
  }
)

# Runs one check, prints its line, and returns whether it failed. A kind of image or file that the
# model is known not to take is no failure.
run_check <- function(name) {
  started <- Sys.time()
  is_blind <- FALSE
  note <- function(message) {
    is_blind <<- is_blind || grepl("does not take images", conditionMessage(message))
    invokeRestart("muffleMessage")
  }
  fault <- tryCatch(withCallingHandlers(checks[[name]](), message = note), error = identity)
  verdict <- if (is_blind || inherits(fault, "hal_error_attachment")) {
    "not taken"
  } else if (is.null(fault)) {
    "passed"
  } else {
    "FAILED"
  }
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  cat(sprintf("  %-15s %-9s %5.1f s\n", name, verdict, seconds))
  if (verdict == "FAILED") {
    text <- if (is.character(fault)) fault else conditionMessage(fault)
    cat(strwrap(text, indent = 4, exdent = 4), sep = "\n")
  }
  verdict == "FAILED"
}

# The id of a model of Ollama's in each format. Ollama speaks the vendors' formats as well as its own.
local_ids <- function(model) {
  server <- paste0("http://", Sys.getenv("OLLAMA_HOST"))
  for (api in c("chat", "responses")) {
    hal_register_adapter(hal_adapter_openai(
      api,
      paste0(api, "/"),
      paste0(server, "/v1"),
      api = api
    ))
  }
  Sys.setenv(ANTHROPIC_BASE_URL = server, ANTHROPIC_API_KEY = "no-key-is-needed")
  paste0(c("ollama", "chat", "responses", "anthropic"), "/", model)
}

models <- commandArgs(TRUE)
if (identical(models[1], "--local")) {
  models <- local_ids(models[[2]])
  checks <- checks["tool call"]
}
dir.create(project <- tempfile("live"))
setwd(project)
grDevices::pdf(NULL)
options(hal.max_steps = 6, hal.history_days = 0)

failed <- FALSE
for (model in if (length(models)) models else NA) {
  if (model %in% c("claude", "codex", "copilot", "vscode")) {
    hal_configure(backend = model, quiet = TRUE)
  } else if (!is.na(model)) {
    hal_configure(default_model = model, quiet = TRUE)
  }
  cat(if (is.na(model)) "The configured model" else model, "\n", sep = "")
  failed <- any(failed, vapply(names(checks), run_check, NA))
}
cat("\n")
print(hal_usage()[c("model", "input_tokens", "cached_tokens", "output_tokens", "cost")])
quit(status = failed)
