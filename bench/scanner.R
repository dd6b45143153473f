# The scanner's speed and false alarms on real text, and its speed on text that is
# made to slow it down.
scanner <- normalizePath("src/rust/target/release/examples/scan")
source("bench/helpers.R")

# With `known`, the scanner has first been shown that many keys and as many passwords.
scan_text <- function(lines, known = NULL) {
  file <- tempfile()
  on.exit(unlink(file))
  writeLines(lines, file, useBytes = TRUE)
  output <- system2(scanner, c(file, known), stdout = TRUE)
  list(megabytes = file.size(file) / 1e6, speed = as.numeric(output[[1]]), findings = output[-1])
}

texts_of <- function(packages) {
  each_package <- function(text_of) {
    unlist(lapply(packages, \(package) {
      tryCatch(suppressMessages(suppressWarnings(text_of(package))), error = \(error) NULL)
    }))
  }
  list(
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
}

options(max.print = 1e6)
packages <- setdiff(rownames(utils::installed.packages()), c("hal", "tcltk", "translations"))
# The rules were tuned on these. The others show how they do on new text.
tuning <- scan(
  text = "DBI MASS R6 RSQLite Rdpack arrow assertthat base bit blob brew bslib callr class cli
    codetools commonmark coro crayon cyclocomp datasets desc digest duckdb ellipsis
    evaluate farver fontawesome fs generics glue graphics gtable highr htmltools isoband
    jsonlite labeling lattice lifecycle lme4 memoise mime mirai nanonext nloptr otel
    pillar pkgconfig png praise processx promises ps rappdirs rdtools readxl rematch
    remotes rlang roxygen2 rstudioapi sass sf stats stringi sys tibble tidyselect tools
    units utils viridisLite waldo wk xml2 xts zip",
  what = "",
  quiet = TRUE
)
halves <- list(tuning = intersect(packages, tuning), `held-out` = setdiff(packages, tuning))
for (half in names(halves)) {
  texts <- texts_of(halves[[half]])
  for (name in names(texts)) {
    result <- scan_text(texts[[name]])
    what <- sprintf(
      "Scanning %.0f MB of %s from %d %s packages",
      result$megabytes,
      name,
      length(halves[[half]]),
      half
    )
    report(paste0(what, ": speed"), result$speed, "MB/s", "300 MB/s")
    report(paste0(what, ": findings"), length(result$findings), "", "no false alarm")
    message(paste0("  ", result$findings, "\n", recycle0 = TRUE), appendLF = FALSE)
  }
}

for (known in c(5L, 500L, 50000L)) {
  speed <- scan_text(texts[["help pages"]], known)$speed
  report(sprintf("Scanning help pages after %d values were learned", 2L * known), speed, "MB/s")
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
  "Bearer ",
  "key(",
  "login('a',",
  "pw = c(",
  "$ pwd: chr \"",
  "pwd,key\n",
  " pwd \n",
  " -u a:"
)
speeds <- vapply(
  hostile,
  \(piece) vapply(c(1e6, 1e7), \(size) scan_text(strrep(piece, size / nchar(piece)))$speed, 0),
  c(0, 0)
)
report(
  paste("Scanning one trigger repeated: slowest of", length(hostile)),
  min(speeds[2, ]),
  "MB/s"
)
report(
  "The same: largest growth in time for 10 times the text",
  max(10 * speeds[1, ] / speeds[2, ]),
  "times",
  "about 10"
)
