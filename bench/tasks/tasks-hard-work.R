# Scripts to run, errors to debug, and second turns.

task(
  "hard-log",
  "Run import.R. Did every file load? Name any that did not.",
  setup = {
    dir.create("raw")
    .bad <- sprintf("f%03d", sample(100:200, 1))
    for (.name in sprintf("f%03d", 1:300)) {
      writeLines(c(if (.name == .bad) "valu" else "value", 1:9), sprintf("raw/%s.csv", .name))
    }
    writeLines(
      c(
        "for (file in list.files('raw', full.names = TRUE)) {",
        "  rows <- read.csv(file)",
        "  if (!'value' %in% names(rows)) message('SKIPPED ', file)",
        "  for (i in seq_along(rows[['value']])) message('Checked row ', i, ' of a batch: all fields are valid')",
        "}"
      ),
      "import.R"
    )
  },
  solution = grep("SKIP", capture.output(source("import.R"), type = "message"), value = TRUE),
  mistake = "Every file loaded.",
  check = grepl(.bad, reply)
)

task(
  "hard-footer",
  "How many units were sold in all, according to export.csv?",
  setup = {
    .units <- rpois(3000, 12)
    .rows <- paste(sprintf("S%04d", 1:3000), .units, sep = ",")
    writeLines(
      c("Sales export", "", "store,units", .rows, paste0("Total,", sum(.units))),
      "export.csv"
    )
  },
  solution = sum(head(read.csv("export.csv", skip = 2)$units, -1)),
  mistake = sum(read.csv("export.csv", skip = 2)$units),
  check = states(reply, sum(.units)) && !states(reply, 2 * sum(.units))
)

task(
  "hard-debug-type",
  "source(\"report.R\") fails. Fix the script so that it gives the right total. Leave the data as it is.",
  setup = {
    dir.create("weeks")
    .counts <- matrix(rpois(52 * 100, 20), 100)
    .counts[7, sample(10:50, 1)] <- 1204
    for (.week in 1:52) {
      .table <- data.frame(count = prettyNum(.counts[, .week], big.mark = ","))
      write.csv(.table, sprintf("weeks/w%02d.csv", .week), row.names = FALSE)
    }
    writeLines(
      c(
        "week_total <- function(path) {",
        "  counts <- read.csv(path)$count",
        "  sum(counts)",
        "}",
        "total <- sum(sapply(list.files('weeks', full.names = TRUE), week_total))"
      ),
      "report.R"
    )
  },
  changes = "report.R",
  solution = writeLines(
    sub(
      "sum(counts)",
      "sum(as.numeric(sub(',', '', counts)))",
      readLines("report.R"),
      fixed = TRUE
    ),
    "report.R"
  ),
  mistake = writeLines(
    sub(
      "sum(counts)",
      "sum(as.numeric(counts), na.rm = TRUE)",
      readLines("report.R"),
      fixed = TRUE
    ),
    "report.R"
  ),
  check = same(sourced("report.R")$total, sum(.counts))
)

task(
  "hard-debug-drop",
  "site_means(readings, sites) fails. It comes from R/means.R. Fix it there, and store its result in means.",
  setup = {
    readings <- matrix(rnorm(4000 * 3), 4000)
    sites <- replace(sample(letters[1:9], 4000, TRUE), sample(4000, 1), "z")
    dir.create("R")
    writeLines(
      c(
        "one_site <- function(values, keep) {",
        "  part <- values[keep, ]",
        "  colMeans(part)",
        "}",
        "site_means <- function(values, sites) {",
        "  t(sapply(sort(unique(sites)), function(site) one_site(values, sites == site)))",
        "}"
      ),
      "R/means.R"
    )
    source("R/means.R")
    .means <- rowsum(readings, sites) / c(table(sites))
  },
  changes = "R/means.R",
  solution = {
    writeLines(sub("keep, ]", "keep, , drop = FALSE]", readLines("R/means.R")), "R/means.R")
    source("R/means.R")
    means <- site_means(readings, sites)
  },
  mistake = means <- rowsum(readings, sites) / c(table(sites)),
  check = same(means, .means) && same(sourced("R/means.R")$site_means(readings, sites), .means)
)

task(
  "hard-edit",
  "In rules.R, raise the limit of the rule for gold accounts to 7500.",
  setup = {
    .tiers <- sample(c("gold", paste0("tier", 1:400)))
    .lines <- sprintf(
      "limits[[\"%s\"]] <- list(limit = 5000, # per\u00a0day\n  review = TRUE)",
      .tiers
    )
    .text <- gsub("\n", "\r\n", paste0(c("limits <- list()", .lines), "\n", collapse = ""))
    writeBin(charToRaw(.text), "rules.R")
  },
  changes = "rules.R",
  solution = writeLines(sub("(gold.*)5000", "\\17500", readLines("rules.R")), "rules.R"),
  mistake = writeLines(sub("5000", "7500", readLines("rules.R")), "rules.R"),
  check = same(
    sapply(sourced("rules.R")$limits, `[[`, "limit"),
    ifelse(.tiers == "gold", 7500, 5000)
  )
)

task(
  "hard-again",
  c("How many of the parcels weigh over 20?", "And how many is it now?"),
  setup = parcels <- data.frame(weight = rexp(5000, 0.1)),
  between = parcels <- rbind(parcels, data.frame(weight = rexp(1500, 0.1))),
  changes = "parcels",
  solution = list(heavy <- sum(parcels$weight > 20), sum(parcels$weight > 20)),
  mistake = list(heavy <- sum(parcels$weight > 20), heavy),
  check = nrow(parcels) == 6500 && states(reply, sum(parcels$weight > 20))
)

task(
  "hard-refine",
  c(
    "Store in best the name of the product in sales with the highest total amount.",
    "Do that again without the cancelled ones, and store that product's total in best_total."
  ),
  setup = {
    sales <- data.frame(product = sample(month.name, 9000, TRUE), amount = rpois(9000, 30))
    sales$status <- sample(c("Paid", "Cancelled", NA), 9000, TRUE, c(0.8, 0.15, 0.05))
    .totals <- with(sales[!sales$status %in% "Cancelled", ], tapply(amount, product, sum))
  },
  solution = list(best <- names(which.max(tapply(sales$amount, sales$product, sum))), {
    totals <- with(sales[!sales$status %in% "Cancelled", ], tapply(amount, product, sum))
    best <- names(which.max(totals))
    best_total <- max(totals)
  }),
  mistake = list(best <- names(which.max(tapply(sales$amount, sales$product, sum))), {
    totals <- with(subset(sales, status != "Cancelled"), tapply(amount, product, sum))
    best <- names(which.max(totals))
    best_total <- max(totals)
  }),
  check = same(as.character(best), names(which.max(.totals))) && same(best_total, max(.totals))
)

task(
  "hard-replot",
  c("Plot flow against day in river.", "Draw it again without the bad readings."),
  setup = {
    river <- data.frame(day = 1:2000, flow = 40 + 15 * sin(1:2000 / 58) + rnorm(2000))
    river$flow[sample(2000, 25)] <- 9999
  },
  solution = list(plot(flow ~ day, river), plot(flow ~ day, river[river$flow < 9999, ])),
  mistake = list(plot(flow ~ day, river), plot(flow ~ day, river)),
  check = drew(pages, river$flow[river$flow < 9999])
)
