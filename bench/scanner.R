# The scanner's speed and false alarms on real text, and its speed on text that is
# made to slow it down.
scanner <- normalizePath("src/rust/target/release/examples/scan")
source("bench/helpers.R")

scan_text <- function(lines) {
  file <- tempfile()
  on.exit(unlink(file))
  writeLines(lines, file, useBytes = TRUE)
  output <- system2(scanner, file, stdout = TRUE)
  list(megabytes = file.size(file) / 1e6, speed = as.numeric(output[[1]]), findings = output[-1])
}

packages <- setdiff(
  unique(rownames(utils::installed.packages())),
  c("hal", "tcltk", "translations")
)
each_package <- function(text_of) {
  unlist(lapply(packages, \(package) {
    tryCatch(suppressMessages(suppressWarnings(text_of(package))), error = \(error) NULL)
  }))
}
options(max.print = 1e6)
corpora <- list(
  datasets = each_package(function(package) {
    names <- sub(" .*", "", utils::data(package = package)$results[, "Item"])
    lapply(names, \(name) {
      utils::capture.output(print(as.data.frame(getExportedValue(package, name)))) |>
        try(silent = TRUE)
    })
  }),
  `help pages` = each_package(\(package) {
    lapply(tools::Rd_db(package), \(page) paste(page, collapse = ""))
  }),
  sources = each_package(\(package) {
    eapply(asNamespace(package), \(x) if (is.function(x)) deparse(x), all.names = TRUE)
  })
)
for (name in names(corpora)) {
  result <- scan_text(corpora[[name]])
  what <- sprintf(
    "Scanning %.0f MB of %s from %d packages",
    result$megabytes,
    name,
    length(packages)
  )
  report(paste0(what, ": speed"), result$speed, "MB/s", "300 MB/s")
  report(paste0(what, ": findings"), length(result$findings), "", "no false alarm")
  message(paste0("  ", result$findings, "\n", recycle0 = TRUE), appendLF = FALSE)
}

hostile <- c(
  "password",
  "password=",
  "pwd='",
  "sk-",
  "ghp_",
  "://",
  "://a:",
  "eyJ",
  "-----BEGIN PRIVATE KEY-----",
  "api_key: a ",
  "Bearer "
)
speeds <- vapply(
  hostile,
  \(piece) vapply(c(1e6, 1e7), \(size) scan_text(strrep(piece, size / nchar(piece)))$speed, 0),
  c(0, 0)
)
report("Scanning one trigger repeated: slowest of 11", min(speeds[2, ]), "MB/s")
report(
  "The same: largest growth in time for 10 times the text",
  max(10 * speeds[1, ] / speeds[2, ]),
  "times",
  "about 10"
)
