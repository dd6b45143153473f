cached <- function(x, prompt = "{.x}", ...) hush(hal_map(x, prompt, ..., .cache = "cache"))

test_that("a rerun asks only for the rest, and never gets a stale answer", {
  model <- local_model(echoes())
  asked <- function(expr) {
    before <- length(model$lines())
    force(expr)
    length(model$lines()) - before
  }
  expect_equal(asked(cached(1:3)), 3)
  expect_equal(asked(expect_identical(cached(4:1), c("4", "3", "2", "1"))), 1)
  expect_equal(asked(cached(1:3, "{.x}!")), 3)
  expect_equal(asked(cached(1:3, .model = "openai/other")), 3)
  expect_equal(asked(expect_identical(cached(1:3, type = integer()), 1:3)), 3)
  expect_equal(asked(cached(1:3, type = double())), 3)
  expect_equal(asked(cached(1:3, .tools = "view")), 3)
  expect_equal(asked(cached("null", type = double())), 1)
  expect_equal(asked(expect_identical(cached("null", type = double()), NA_real_)), 0)
  hal_configure(system_prompt = "Be brief.", quiet = TRUE)
  expect_equal(asked(cached(1:3)), 3)
})

test_that("a killed R loses no finished row, even with half a line written", {
  model <- local_model(list(on = "row 6", then = "hang"), echoes())
  worker <- callr::r_bg(\() {
    hal::hal_map(1:9, "row {.x}", .model = "openai/scripted", .concurrency = 1, .cache = "cache")
  })
  withr::defer(worker$kill())
  wait_until(\() length(model$lines()) == 6)
  worker$kill()
  cat("{\"version\":1,\"prom", file = dir("cache", full.names = TRUE), append = TRUE)

  again <- start_model(list(echoes()))
  withr::defer(again$process$kill())
  withr::local_envvar(OPENAI_BASE_URL = again$url)
  expect_identical(cached(1:9, "row {.x}"), paste("row", 1:9))
  expect_length(again$lines(), 4)
})

test_that("a cache that can't be used is an error before any request", {
  model <- local_model(echoes())
  write_files(cache = "a file")
  expect_error(cached(1), class = "hal_error_file")
  expect_length(model$lines(), 0)

  unlink("cache")
  cached(1)
  cat("{\"version\":2}\n", file = dir("cache", full.names = TRUE), append = TRUE)
  expect_error(cached(1), "version 2", class = "hal_error_format")
})

test_that("a cache of format version 1 still opens", {
  fixture <- normalizePath(test_path("fixtures", "rows-1"))
  model <- local_model()
  file.copy(fixture, ".", recursive = TRUE)
  result <- hush(hal_map(
    c("one", "two"),
    "Describe {.x}",
    list(n = integer(), word = character()),
    .cache = "rows-1"
  ))
  expect_identical(result, data.frame(n = 1:2, word = c("un", NA)))
  expect_length(model$lines(), 0)
})

work <- function(rows) {
  list(
    hal::hal_map(rows, "{.x}", integer(), .cache = "cache"),
    hal::hal_chat()$chat(paste("chat", rows[[1]]))
  )
}
environment(work) <- globalenv()

workers <- list(
  mirai = quote({
    mirai::daemons(2)
    results <- mirai::mirai_map(shares, work)[]
    mirai::daemons(0)
    results
  }),
  cluster = quote({
    cluster <- parallel::makeCluster(2, master = "127.0.0.1")
    results <- parallel::parLapply(cluster, shares, work)
    parallel::stopCluster(cluster)
    results
  }),
  mclapply = quote(parallel::mclapply(shares, work, mc.cores = 2))
)

for (kind in names(workers)) {
  test_that(paste("workers share one cache and follow the session's model:", kind), {
    model <- local_model(echoes())
    shares <- list(1:40, 41:80, 81:120)
    results <- in_new_r({
      hal_configure(default_model = "openai/scripted", quiet = TRUE)
      hal("Warm up")
      work <- !!work
      shares <- !!shares
      !!workers[[kind]]
    })
    expect_identical(lapply(results, `[[`, 1), shares)
    expect_identical(vapply(results, `[[`, "", 2), paste("chat", c(1, 41, 81)))
    expect_identical(cached(1:120, type = integer()), 1:120)
    expect_length(model$lines(), 1 + 120 + 3)
  })
}
