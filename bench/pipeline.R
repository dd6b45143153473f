# Parsing and validating a large file, and hal's own time for each stage of a run.
source("bench/helpers.R")

rounds <- 41

hal_register_provider(
  "Echo",
  function(call, services) call$positional[[1]],
  methods = list(list(name = "send", description = "Sends a value back.", effect = "external"))
)
hal_register_system("Keep", function(call) NULL)

declarations <- gsub(
  "#",
  "%1$d",
  'tool Board# : Echo(Env.BOARD_TOKEN, site: "lab.example.com")
policy Careful# : DenyTools("*.delete") & ApproveEffects(external)
agent Triage# [openai/gpt-4o-mini, temperature: 0]
  equips Board#
  requires Careful#
pipeline Report#(log: String) -> Result:
  log
    |> Triage#.headline("Sum up {{log}} in one line.", tools: auto) as headline
    |> Board#.send(project: "PKG", title: context.data.headline)
    |> System.Keep()'
)
writeLines(sprintf(declarations, 1:250), "large.hal")
stopifnot(nrow(hal_pipelines("large.hal")$validate()) == 0)
times <- replicate(rounds, seconds(hal_pipelines("large.hal")$validate()))
report("Parse and validate 1,000 declarations", median(times) * 1000, "ms", "under 20 ms")

# The whole run counts, its parsing and validation too.
stage_cost <- function(label, stage, stages = 500) {
  pipelines <- hal_pipelines(
    text = c("tool Board : Echo() pipeline Go(x: Number): x", rep(stage, stages))
  )
  times <- replicate(rounds, seconds(pipelines$run("Go", 1)))
  stopifnot(sum(pipelines$last_run()$calls$outcome == "ok") == stages)
  report(paste("A pipeline's stage:", label), median(times) * 1000 / stages, "ms", "at most 0.5 ms")
}

stage_cost("a tool", "|> Board.send()")
stage_cost("a tool, with a path and a template", '|> Board.send(x, title: "No. {{current}}") as y')
stage_cost("a System method", "|> System.Keep()")

# An agent's stage, beside the same request on a kept-alive connection.
model <- use_model(list(says("Done.")))
stages <- 50
pipelines <- hal_pipelines(
  text = c('agent Bot [default] pipeline Go(): "Hello"', rep("|> Bot.reply()", stages))
)
stopifnot(pipelines$run("Go") == "Done.")
handle <- curl::new_handle(
  noproxy = "*",
  postfields = jsonlite::toJSON(last_body(model), auto_unbox = TRUE)
)
floor <- function() {
  for (i in seq_len(stages)) {
    curl::curl_fetch_memory(paste0(model$url, "/chat/completions"), handle)
  }
}
times <- replicate(rounds, seconds(pipelines$run("Go")) - seconds(floor()))
report("A pipeline's stage: an agent, above the floor", median(times) * 1000 / stages, "ms")

# How long after its deadline a wait ends.
silent <- start_model(list(list(body = "{}", then = "hang")))
pipelines <- hal_pipelines(
  text = c(
    sprintf("tool Api : HTTP('%s')", silent$url),
    "pipeline Fetch(): |> Api.get('a') pipeline Sleep(): |> System.Sleep(1m)"
  )
)
late <- vapply(
  rep(c("Fetch", "Sleep"), 10),
  \(name) {
    seconds(tryCatch(pipelines$run(name, .timeout = 0.1), hal_error_timeout = identity)) - 0.1
  },
  0
)
report(
  "A pipeline's wait past its deadline, the longest of 20",
  max(late) * 1000,
  "ms",
  "under 200 ms"
)
