# What differs in RStudio.

in_rstudio <- function() {
  identical(.Platform$GUI, "RStudio")
}

# RStudio's own functions, which need no package.
rstudio_tools <- function() {
  as.environment("tools:rstudio")
}

# Its console takes queued code and answers from one queue, so an answer is typed in a dialog.
rstudio_answer <- function(prompt, about) {
  cat(prompt)
  utils::flush.console()
  message <- text_visible(paste(c(about, prompt), collapse = " "))
  reply <- rstudio_tools()$.rs.api.showPrompt("hal", message, "") %||% ""
  writeLines(text_visible(reply))
  reply
}

# RStudio offers Stop only for code that came from its console. This has the console run `code`, and
# leaves what the user is typing there as it is. Anywhere else it does nothing, and returns `FALSE`.
rstudio_hand_over <- function(code) {
  if (in_rstudio()) {
    rstudio_tools()$.rs.api.sendToConsole(code, echo = FALSE, execute = TRUE, focus = FALSE)
  }
  in_rstudio()
}

# RStudio brings its Plots tab to the front only for a plot that is the last thing a command does.
rstudio_show_plots <- function() {
  if (in_rstudio() && names(grDevices::dev.cur()) == "RStudioGD") {
    rstudio_tools()$.rs.api.executeCommand("activatePlots", quiet = TRUE)
  }
}

# While a chunk runs inline, RStudio replaces the methods that print tables with ones that draw them
# in the editor. This puts the real ones back until `frame` ends, so that the model gets the text.
local_rstudio_printing <- function(frame = parent.frame()) {
  tools <- rstudio_tools()
  methods <- as.list(tools$.rs.S3Overrides)
  methods <- methods[grepl("frame|table|tbl|_df$|kable", names(methods))]
  if (length(methods)) {
    restore <- \() Map(tools$.rs.addS3Override, names(methods), methods)
    on_exit_of(frame, restore)
    lapply(names(methods), tools$.rs.removeS3Override)
    rlang::local_options(dplyr.tibble.print = NULL, .frame = frame)
  }
}
