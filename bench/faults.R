# The long fault run: `bench/run faults`. HAL_FAULT_TURNS and HAL_FAULT_SEED change its length and
# its seed. It ends with an error if any check fails.

for (name in c("backend", "database", "faults", "faults-subject", "model", "wait")) {
  source(sprintf("tests/testthat/helper-%s.R", name))
}
`%||%` <- rlang::`%||%`
cli_home <- asNamespace("hal")$cli_home
rlang::global_entrace()

# Of each 1,000 turns, 70 are on a CLI or an ellmer chat, where a turn takes far longer. A cycle has
# an odd number of rounds, so that each backend meets the pane.
cycles <- ceiling(as.numeric(Sys.getenv("HAL_FAULT_TURNS", "10000")) / 1000)
slow <- c(ellmer = 34, claude = 12, copilot = 12, codex = 12)
turns <- rep(
  c(slow, rep(c(openai = 62, responses = 62, anthropic = 62, ollama = 62), length = 15)),
  cycles
)
rounds <- names(turns)
began <- Sys.time()
run <- fault_run(
  rounds,
  turns,
  seed = as.numeric(Sys.getenv("HAL_FAULT_SEED", "1")),
  progress = function(run) {
    message("Round ", nrow(run$gauges), " of ", length(rounds), ": ", length(run$faults), " faults")
  }
)

row <- function(what, result, target = "") {
  cat(sprintf("| %s | %s | %s |\n", what, result, target), sep = "")
}
row("Fault run: minutes", round(as.numeric(Sys.time() - began, units = "mins"), 1))
row(names(run$counts), prettyNum(run$counts, big.mark = ","))
for (name in colnames(run$gauges)) {
  values <- run$gauges[, name]
  thirds <- split(values, ceiling(3 * seq_along(values) / length(values)))
  ranges <- vapply(thirds, \(third) paste(unique(range(third)), collapse = " to "), "")
  row(paste(name, "in each third of the run"), paste(ranges, collapse = "; "), "flat")
}
row("Faults", length(run$faults), "0")
if (length(run$faults)) {
  message(paste(unique(paste0(names(run$faults), ": ", run$faults)), collapse = "\n"))
  quit(status = 1)
}
