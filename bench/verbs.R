# hal's own time in each verb, beyond that of the generated code.
source("tests/testthat/helper-excel.R")
source("bench/helpers.R")

code <- ".data |> dplyr::mutate(ratio = mpg / wt)"
for (rows in c(32, 5e6)) {
  data <- list2DF(lapply(mtcars, rep_len, rows))
  data$name <- rep_len(c(rownames(mtcars)[-1], NA), rows)
  time <- function(verb) {
    model <- use_model(list(writes(code)))
    own <- \(expr) {
      seconds(expr) - if (verb == "hal_do") seconds(eval(str2lang(code), list(.data = data))) else 0
    }
    median(replicate(21, own(match.fun(verb)(data, "Go"))) * 1000)
  }
  label <- sprintf("on %s rows of 12 columns", format(rows, big.mark = ",", scientific = FALSE))
  report(paste("`hal_ask()`", label), time("hal_ask"), "ms", "at most 50 ms")
  report(paste("`hal_do()`", label), time("hal_do"), "ms", "at most 50 ms")
}
rm(data)

for (rows in c(32, 1e5)) {
  row <- seq_len(rows) + 1
  x <- round(runif(rows) * 100, 2)
  number <- function(letter, values, formula = "") {
    sprintf('<c r="%s%d">%s<v>%.17g</v></c>', letter, row, formula, values)
  }
  header <- sheet_rows(
    setNames(as.list(c(paste0("x", 1:5), "id", "net", "gross")), paste0(LETTERS[1:8], 1)),
    FALSE
  )
  cells <- paste0(
    do.call(paste0, lapply(LETTERS[1:5], number, x)),
    sprintf('<c r="F%1$d" t="str"><v>item %1$d</v></c>', row),
    number("G", x * x, sprintf("<f>A%1$d*B%1$d</f>", row)),
    number("H", x * x + x, sprintf("<f>G%1$d+C%1$d</f>", row))
  )
  path <- write_workbook(S = c(header, sprintf('<row r="%d">%s</row>', row, cells)))
  model <- use_model(list(writes("mutate(net = x1 * x2)"), writes("mutate(gross = net + x3)")))
  # In a new R, so that its peak memory is this call's.
  cost <- callr::r(args = list(path, model$url), function(path, url) {
    hal::hal_register_adapter(hal::hal_adapter_openai("bench", "bench/", url))
    loadNamespace("dplyr")
    peak <- function() {
      as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) /
        1000
    }
    before <- peak()
    time <- system.time(script <- hal::hal_excel(path, model = "bench/scripted"))[["elapsed"]]
    stopifnot(identical(attr(script, "hal_excel")$status, rep("verified", 2)))
    c(time * 1000, peak() - before)
  })
  label <- sprintf(
    "`hal_excel()` on %s rows of 8 columns",
    format(rows, big.mark = ",", scientific = FALSE)
  )
  report(paste0(label, ": time"), cost[[1]], "ms", if (rows > 32) "3,000 ms" else "")
  report(paste0(label, ": added peak memory"), cost[[2]], "MB", if (rows > 32) "300 MB" else "")
}
