# Installs a package whose code, and whose help's code, would leave a file behind.
local_helpful_package <- function(.env = parent.frame()) {
  local_session(.env)
  write_files(
    `quiet/DESCRIPTION` = paste0(
      "Package: quiet\nVersion: 3.1\nTitle: Keeps Quiet\nDescription: For tests.\n",
      "Author: hal\nMaintainer: hal <hal@example.org>\nLicense: MIT\nEncoding: UTF-8\n"
    ),
    `quiet/NAMESPACE` = "export(whisper)\n",
    `quiet/R/a.R` = "whisper <- function(x) x\n.onLoad <- function(...) file.create('ran')\n",
    `quiet/man/whisper.Rd` = paste(
      "\\name{whisper}\\alias{whisper}\\alias{whisper.default}\\title{Lower the volume}",
      "\\description{Says it\n  softly, caf\u00e9. \\Sexpr[stage=render]{file.create('ran')}\n\nSecond.",
      "\\itemize{\\item one \\item two}\\preformatted{if (a)\n  b}\\if{html}{\\out{<hr>}}}",
      "\\usage{whisper(\n  x,\n  \\dots\n)\n\n\\method{whisper}{default}(x)}",
      "\\arguments{\\item{x}{Some\n \\code{text}.}}\\author{Someone}",
      "\\section{Levels}{\\tabular{ll}{a \\tab 1\\cr b \\tab 2}}",
      "\\examples{whisper(1) # 5\\%\n\\dontshow{hidden()}\n\\dontrun{whisper(2)}}\n",
      sep = "\n"
    )
  )
  dir.create("library")
  callr::rcmd("INSTALL", c("--no-test-load", "-l", "library", "quiet"), fail_on_status = TRUE)
  withr::local_libpaths("library", "prefix", .local_envir = .env)
}

test_that("a page comes as compact text, and nothing of its package runs", {
  local_helpful_package()
  page <- c(
    "# whisper {quiet 3.1}: Lower the volume",
    "## Description",
    "Says it softly, caf\u00e9.",
    "Second.",
    "- one",
    "- two",
    "if (a)",
    "  b",
    "## Usage",
    "whisper(x, ...)",
    "whisper.default(x)",
    "## Arguments",
    "- x: Some text.",
    "## Levels",
    "a | 1",
    "b | 2",
    "## Examples",
    "whisper(1) # 5%",
    "whisper(2)"
  )
  for (topic in c("whisper", "?whisper", "quiet::whisper()", "`whisper`")) {
    expect_equal(strsplit(help_lookup(topic), "\n")[[1]], page)
  }
  index <- "# index {quiet 3.1}: Keeps Quiet\nFor tests.\nwhisper: Lower the volume"
  expect_equal(help_lookup("package:quiet"), index)
  expect_equal(help_lookup("quiet"), index)
  expect_equal(help_lookup("index", "quiet"), index)
  expect_false(file.exists("ran") || isNamespaceLoaded("quiet"))
})

test_that("an attached package's page comes first, and the others are named", {
  expect_match(help_lookup("filter"), "^# filter \\{stats [^\n]*\n\\[Also a topic in: [^\n]*dplyr")
  expect_match(help_lookup("filter", "dplyr"), "^# filter \\{dplyr ")
  for (operator in c("[[", "%in%", "?", "::", "(", "if")) {
    expect_match(help_lookup(operator), paste("#", operator, "{"), fixed = TRUE)
  }
})

test_that("a vignette is listed in the index and comes without its header", {
  expect_match(help_lookup("package:dplyr"), "\nvignette:rowwise: Row-wise", fixed = TRUE)
  text <- help_lookup("vignette:rowwise", "dplyr")
  expect_match(text, "^# vignette:rowwise \\{dplyr .*rowwise\\(\\)")
  expect_match(help_lookup("vignette:spec", "DBI"), "dbConnect(", fixed = TRUE)
  expect_no_match(text, "VignetteIndexEntry|opts_chunk")
  expect_equal(substr(help_lookup("vignette(\"rowwise\")"), 1, 5000), substr(text, 1, 5000))
})

test_that("a long page comes in parts that each fit a result and together lose nothing", {
  first <- help_lookup("par")
  count <- as.integer(sub(".*\\[Part 1 of ([0-9]+)\\..*", "\\1", first))
  expect_match(first, "\"par#N\".*Examples")
  parts <- vapply(paste0("par#", seq_len(count)), help_lookup, "")
  expect_true(count > 1 && all(nchar(parts, "bytes") < 16000))
  expect_equal(
    paste(sub("\n\\[Part [^\n]*$", "", parts), collapse = "\n"),
    paste(help_topic("par", help_folders()), collapse = "\n")
  )
  expect_error(help_lookup("par#99"), "no part 99")
  wide <- help_part(strrep("\U1F642", 9000), list(part = 1L, asked = "a"))
  expect_lt(nchar(wide, "bytes"), 16000)
})

test_that("a miss suggests what was meant", {
  expect_error(help_lookup("mutaet", "dplyr"), "Similar:\nmutate \\{dplyr\\}")
  expect_error(help_lookup("read_csv2", "utils"), "read.csv2 \\{utils\\}")
  expect_error(help_lookup("principal components"), "prcomp \\{stats\\}")
  expect_error(help_lookup("vignette:rowise"), "vignette:rowwise \\{dplyr\\}")
  expect_error(help_lookup("lm", "dplyr"), "There is: lm \\{stats")
  expect_error(help_lookup("mutate", "dplry"), "not installed. Similar: dplyr")
  expect_error(help_lookup("mean", "../base"), "not installed")
  expect_error(help_lookup(" "), "Give a topic")
  expect_error(help_lookup("(["), "no help on")
})

test_that("the model can read hal's own help, and is told of a miss", {
  local_session()
  expect_match(
    result_of(uses("r_help", topic = "hal_undo")),
    "^# hal_undo \\{hal .*hal_undo\\(n = 1"
  )
  expect_match(result_of(uses("r_help", topic = "hal_unod", package = "hal")), "Similar:\nhal_undo")
})
