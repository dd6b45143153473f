# Real writers. In each one's code `P` stands for its path, and `x` for a small table.
writer <- function(path, code, is_read_first = FALSE) {
  list(path = path, code = substitute(code), is_read_first = is_read_first)
}

writers <- list(
  writer("base.csv", write.csv(x, P)),
  writer("base.txt", cat(x$a, file = P, append = TRUE)),
  writer("base.rds", saveRDS(x, P)),
  writer("base.RData", save(x, file = P)),
  writer("base.bin", writeBin(x$a, P)),
  writer("base.R", dput(x, P)),
  writer("sunk.txt", capture.output(print(x), file = P)),
  writer("later.txt", withr::with_connection(list(con = file(P)), writeLines(format(x$a), con))),
  writer("copy.txt", file.copy(source_file, P, overwrite = TRUE)),
  writer("moved.txt", file.rename(P, tempfile(tmpdir = "."))),
  writer("removed.txt", file.remove(P)),
  writer("wild.txt", unlink(paste0(P, "*"))),
  writer("emptied.txt", file.create(P)),
  writer("inner.rds", withr::with_dir(dirname(P), saveRDS(x, basename(P)))),
  writer("readr.csv", readr::write_csv(x, P)),
  writer("readr.rds", readr::write_rds(x, P)),
  writer("table.csv", data.table::fwrite(x, P)),
  writer("mapped.csv", Map(data.table::fwrite, list(x), P)),
  writer("arrow.parquet", arrow::write_parquet(x, P)),
  writer("arrow.feather", arrow::write_feather(x, P)),
  writer("lake/part-0.parquet", arrow::write_dataset(x, dirname(P))),
  writer("haven.sav", haven::write_sav(x, P)),
  writer("haven.dta", haven::write_dta(x, P)),
  writer(
    "shape.shp",
    sf::st_write(sf::st_as_sf(x, coords = 1:2, remove = FALSE), P, append = FALSE, quiet = TRUE),
    is_read_first = TRUE
  ),
  writer("xml2.xml", xml2::write_xml(xml2::read_xml(sprintf("<a>%s</a>", x$a[1])), P)),
  writer("fs-copy.txt", fs::file_copy(source_file, P, overwrite = TRUE)),
  writer("fs/deleted.txt", fs::dir_delete(dirname(P))),
  writer("open.xlsx", openxlsx::write.xlsx(x, P)),
  writer("writexl.xlsx", writexl::write_xlsx(x, P)),
  writer("data.json", jsonlite::write_json(x, P)),
  writer("data.yml", yaml::write_yaml(x, P)),
  writer("gg.png", ggplot2::ggsave(P, ggplot2::ggplot(), width = 1, height = x$a[1])),
  writer("device.pdf", withr::with_pdf(P, plot(x))),
  writer("device.png", c(png(P), plot(x), dev.off())),
  writer("ragg.png", c(ragg::agg_png(P), plot(x), dev.off())),
  writer(
    "chunk.rds",
    knitr::knit(text = c("```{r}", sprintf("saveRDS(2, '%s')", P), "```"), quiet = TRUE)
  ),
  writer("store/objects/a", targets::tar_destroy(ask = FALSE, store = dirname(dirname(P)))),
  writer("usethis.txt", usethis::write_union(P, format(x$a), quiet = TRUE), is_read_first = TRUE)
)

project_state <- function() {
  files <- list.files(recursive = TRUE, all.files = TRUE)
  tools::md5sum(setdiff(files, "theirs.log"))
}

# The model's code for a writer. A helper that it needs goes in `frame`.
writer_code <- function(writer, way, frame) {
  with_path <- \(path) do.call(substitute, list(writer$code, list(P = path)))
  path <- file.path("data", writer$path)
  if (way == "helper") {
    name <- paste0("helper", length(frame))
    frame[[name]] <- as.function(list(with_path(path)), frame)
    return(sprintf("invisible(%s())", name))
  }
  if (way == "computed") {
    path <- call("intToUtf8", utf8ToInt(path))
  }
  deparse1(call("invisible", with_path(path)), "\n")
}

for (system in systems) {
  test_that(paste("what a real writer replaces comes back, and no more than that, on", system), {
    local_session()
    local_system(system)
    withr::local_seed(16)
    frame <- new.env(parent = globalenv())
    frame$source_file <- withr::local_tempfile(lines = "copied")
    write_files(theirs.log = "")
    other <- callr::r_bg(function() {
      for (i in 1:1e5) {
        cat(i, "\n", file = "theirs.log", append = TRUE, sep = "")
        Sys.sleep(0.02)
      }
    })
    withr::defer(other$kill())
    wait_until(\() file.size("theirs.log") > 0)

    for (size in c(100, 3e6)) {
      frame$x <- data.frame(a = c(1, 2), b = c(3, 4))
      for (writer in writers) {
        path <- file.path("data", writer$path)
        dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
        if (writer$is_read_first) {
          suppressMessages(eval(str2lang(writer_code(writer, "direct", frame)), frame))
        } else {
          writeBin(rep_len(as.raw(sample(255)), size), path)
        }
      }
      frame$x <- data.frame(a = c(2, 9, 5), b = c(7, 8, 6))
      before <- project_state()
      for (way in c("direct", "helper", "computed")) {
        codes <- vapply(sample(writers), writer_code, "", way, frame)
        reply <- do.call(calls, lapply(codes, \(code) tool_call("eval_r", code = code)))
        said <- result_of(reply, frame)
        expect_equal(paste(codes, said)[grepl("Permission denied|Error", said)], character())
        paths <- file.path("data", vapply(writers, \(writer) writer$path, ""))
        expect_equal(paths[which(project_state()[paths] == before[paths])], character())
        hush(hal_undo())
        expect_equal(project_state(), before, label = paste(way, size))
      }
    }
    other$kill()
    lines <- scan("theirs.log", quiet = TRUE)
    expect_equal(lines, seq_along(lines))
  })

  test_that(paste("what a child process replaces comes back, on", system), {
    local_session()
    local_system(system)
    helpers <- list(
      \(path) system2("sh", c("-c", shQuote(paste("echo new >", path)))),
      \(path) callr::r(\(path) writeLines("new", path), list(path)),
      \(path) parallel::mclapply(1:2, \(i) writeLines("new", path), mc.cores = 2)
    )
    for (size in c(100, 3e6)) {
      write_files(a.txt = strrep("a", size))
      for (helper in helpers) {
        r_result("helper(paste0('a', '.txt'))")
        expect_equal(read_file("a.txt"), "new\n")
        hush(hal_undo())
        expect_equal(file.size("a.txt"), size)
      }
    }
  })
}

test_that("no real writer replaces a file outside the project unless it was kept or asked about", {
  local_session()
  frame <- new.env(parent = globalenv())
  frame$source_file <- withr::local_tempfile(lines = "copied")
  frame$x <- data.frame(a = c(2, 9), b = c(7, 8))
  outside <- lapply(writers, function(writer) {
    writer$path <- file.path("..", "..", "away", writer$path)
    writer
  })
  paths <- file.path("..", "away", vapply(writers, \(writer) writer$path, ""))
  dir.create("data")
  do.call(write_files, as.list(set_names(rep("old", length(paths)), paths)))
  codes <- vapply(outside, writer_code, "", "helper", frame)
  said <- result_of(do.call(calls, lapply(codes, \(code) tool_call("eval_r", code = code))), frame)
  # These two do not show that they will write, so their files are kept and nothing is asked.
  expect_equal(basename(paths[!grepl("Permission denied", said)]), c("later.txt", "mapped.csv"))
  hush(hal_undo())
  expect_equal(unique(vapply(paths, read_file, "", USE.NAMES = FALSE)), "old")
})
