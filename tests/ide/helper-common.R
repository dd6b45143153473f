# These tests use the scripted model and the sessions of the main suite.
ide_folder <- getwd()
for (name in c("wait", "session", "model", "sources", "mcp", "backend", "pane")) {
  source(sprintf("../testthat/helper-%s.R", name), local = TRUE)
}
