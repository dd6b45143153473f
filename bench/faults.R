# The long fault run: `bench/run faults`. HAL_FAULT_TURNS and HAL_FAULT_SEED change its length and
# its seed. It ends with an error if any check fails.

for (name in c("backend", "faults", "faults-subject", "model", "wait")) {
  source(sprintf("tests/testthat/helper-%s.R", name))
}
`%||%` <- rlang::`%||%`
rlang::global_entrace()

# In each 1,000 turns, 24 are on a CLI, where a turn takes far longer.
cycles <- ceiling(as.numeric(Sys.getenv("HAL_FAULT_TURNS", "10000")) / 1000)
rounds <- rep(c(rep(wires, 4), "claude", rep(wires, 4), "copilot"), cycles)
began <- Sys.time()
run <- fault_run(
  rounds,
  turns = ifelse(rounds %in% wires, 61, 12),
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
