# hal_map() beside a bare curl pool and ellmer, and at scale.
source("bench/helpers.R")

rows <- sprintf("Row %d", 1:320)
model <- use_model(list(whole("Yes", delay = 0.05)))
curl_pool <- function() {
  pool <- curl::new_pool(total_con = 16, host_con = 16)
  done <- 0
  for (row in rows) {
    body <- sprintf("{\"messages\":[{\"role\":\"user\",\"content\":\"%s\"}]}", row)
    handle <- curl::handle_setopt(
      json_handle(),
      url = paste0(model$url, "/chat/completions"),
      postfields = body
    )
    curl::multi_add(handle, done = \(response) done <<- done + 1, pool = pool)
  }
  curl::multi_run(pool = pool)
  stopifnot(done == length(rows))
}
with_ellmer <- function() {
  answers <- without_jit(ellmer::parallel_chat_text(
    ellmer_chat(model, FALSE),
    as.list(rows),
    max_active = 16,
    rpm = 1e6
  ))
  stopifnot(answers == "Yes")
}
times <- race(
  3,
  hal = \() stopifnot(hal_map(rows, "{.x}") == "Yes"),
  pool = curl_pool,
  ellmer = with_ellmer
)
report("320 rows of 50 ms: hal", times[["hal"]], "s")
report(
  "320 rows of 50 ms: hal / curl pool",
  times[["hal"]] / times[["pool"]],
  "times",
  "at most 1.1"
)
report("320 rows of 50 ms: ellmer / hal", times[["ellmer"]] / times[["hal"]], "times", "2")

# The server refuses the key, so the call ends at its first request.
model <- use_model(list(fails(401, "No such key.")))
text <- paste(sample(1e6), strrep("A fine kettle. ", 20))
inputs <- list(
  `a million texts` = list(text, "Rate {.x}"),
  `a million rows, each sent whole` = list(
    data.frame(day = .Date(sample(2e4, 1e6, TRUE)), price = runif(1e6), text),
    "Rate it"
  ),
  `a million rows that repeat` = list(
    data.frame(a = sample(letters, 1e6, TRUE), b = sample(1e4, 1e6, TRUE)),
    "{a} {b}"
  ),
  `a million texts, with a cache` = list(text, "Rate {.x}", .cache = tempfile())
)
for (name in names(inputs)) {
  time <- race(3, \() {
    tryCatch(stop(do.call("hal_map", inputs[[name]])), hal_transport_error = class)
  })
  report(paste("To the first request:", name), time, "s", "0.3 s")
}
rm(text, inputs)

model <- use_model(list(says(
  "{\"mood\": \"pos\", \"stars\": 4, \"why\": \"It does the job, and quietly\"}"
)))
scale <- function(count) {
  apart(model = model, {
    text <- paste(seq_len(!!count), strrep("A fine kettle. ", 20))
    type <- list(mood = factor(levels = c("pos", "neg")), stars = integer(), why = character())
    cache <- tempfile()
    rate <- \() {
      system.time(stopifnot(hal_map(text, "Rate {.x}", type, .cache = cache)$stars == 4))[[
        "elapsed"
      ]]
    }
    before <- memory()
    c(first = rate(), again = rate(), memory = memory() - before)
  })
}
small <- scale(1e4)
large <- scale(1e5)
report("100,000 typed, cached rows of an instant model", large[["first"]], "s")
report("100,000 rows / 10,000 rows", large[["first"]] / small[["first"]], "times", "about 10")
report("100,000 rows from the cache", large[["again"]], "s")
report("100,000 rows: peak memory beyond the data", large[["memory"]], "MB", "under 100 MB")
