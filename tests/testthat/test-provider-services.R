# What `use(services)` gives inside a provider.
with_services <- function(use, ...) {
  hal_register_provider("User", \(call, services) use(services))
  flow("tool T : User()", "|> T.go()", ...)
}

test_that("fetch returns any status, and sends a list as JSON", {
  local_session()
  service <- local_service(list(status = 503, body = "Down", headers = list(`X-Why` = "upgrade")))
  body <- list(one = "a", many = I("a"), rows = data.frame(n = 1:5000), exact = 0.1 + 0.2)
  response <- with_services(\(services) services$fetch(service$url, "post", list(`X-N` = 1), body))
  expect_equal(
    list(response$status, response$body, response$headers$`x-why`),
    list(503L, "Down", "upgrade")
  )
  request <- service$requests()[[1]]
  expect_identical(request$body[-3], list(one = "a", many = list("a"), exact = 0.1 + 0.2))
  expect_equal(list(length(request$body$rows), request$headers$`x-n`), list(5000, "1"))

  expect_code(
    with_services(\(services) services$fetch(service$url, body = list(sum))),
    "TOOL_ERROR",
    "JSON"
  )
  expect_code(
    with_services(\(services) services$fetch(service$url, headers = list(A = "a\r\nB: b"))),
    "TOOL_ERROR"
  )
  expect_length(service$lines(), 1)
  withr::local_options(hal.max_fetch_bytes = 3)
  expect_code(with_services(\(services) services$fetch(service$url)), "LIMIT")
})

test_that("fetch drops the caller's headers at another origin", {
  local_session()
  other <- local_service(list(body = "There"))
  first <- local_service(list(status = 302, headers = list(Location = other$url)))
  expect_equal(
    with_services(\(services) services$fetch(first$url, headers = list(`X-Key` = "k")))$body,
    "There"
  )
  expect_equal(
    list(first$requests()[[1]]$headers$`x-key`, other$requests()[[1]]$headers$`x-key`),
    list("k", NULL)
  )
})

test_that("a replaced service serves one run, and no model's traffic", {
  model <- local_model()
  fetch <- \(url, method = "GET", headers = list(), body = NULL) {
    list(status = 200, headers = list(), body = "faked")
  }
  service <- local_service(list(body = "real"))
  declared <- sprintf("tool Api : HTTP('%s') agent A [default]", service$url)
  expect_equal(
    flow(declared, "|> Api.get('a') |> A.go()", .services = list(fetch = fetch)),
    "Done."
  )
  expect_match(prompts(model), "faked")
  expect_equal(flow(declared, "|> Api.get('a')"), "real")
})

test_that("the store upserts, keeps metadata and ranks by exact cosine", {
  local_session()
  withr::local_seed(1)
  vectors <- matrix(rnorm(51 * 8), 51, dimnames = list(paste0("t", 0:50)))
  embed <- \(text) vectors[text, , drop = FALSE]
  store <- with_services(\(services) services$vectors(), .services = list(embed = embed))
  store$add(1:50, rep("t1", 50))
  store$add(1:50, paste0("t", 1:50), data.frame(page = 1:50))
  cosines <- sort(
    drop(vectors[-1, ] %*% vectors[1, ]) / sqrt(rowSums(vectors[-1, ]^2) * sum(vectors[1, ]^2)),
    TRUE
  )[1:5]
  found <- store$search("t0")
  expect_equal(set_names(found$score, found$text), cosines, tolerance = 1e-6)
  expect_equal(found$metadata[[1]], list(page = as.numeric(found$id[[1]])))
  expect_equal(c(store$delete(c(found$id, "absent")), store$count()), c(5, 45))

  expect_equal(
    with_services(\(services) c(services$vectors()$count(), services$vectors("other")$count())),
    c(45, 0)
  )
  expect_code(
    with_services(\(services) services$vectors()$add("a", "words")),
    "TOOL_CONFIG",
    "8 dimensions"
  )
  expect_code(
    with_services(\(services) services$vectors()$search("a"), .services = list(embed = nchar)),
    "TOOL_CONFIG",
    "matrix"
  )
  withr::local_options(hal.max_rows = 45)
  expect_code(store$add("new", "t1"), "LIMIT")
  expect_equal(store$count(), 45)
})

test_that("the default embedding is lexical, and another kind of file is no store", {
  local_session()
  vectors <- with_services(\(services) services$embed(c("Red car", "car, red", "automobile", "")))
  expect_equal(dim(vectors), c(4, 512))
  expect_equal(drop(vectors %*% vectors[1, ]), c(1, 1, 0, 0))
  write_files("data.csv" = "a,b\n")
  expect_code(
    with_services(\(services) services$vectors(path = "data.csv")$add("a", "b")),
    "TOOL_CONFIG",
    "not a vector store"
  )
  expect_equal(read_file("data.csv"), "a,b\n")
})
