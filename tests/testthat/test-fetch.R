fetches <- function(site, path = "/") uses("fetch", url = paste0(site$url, path))
of_type <- function(type, body) list(headers = list(`Content-Type` = type), body = body)

site <- local_site(list(
  `/` = list(body = "<nav>Menu</nav><h1>Café</h1><script>x()</script><p>See <a href='/b'>b</a>"),
  `/data.csv` = of_type("text/csv", as.raw(c(charToRaw("a,<b>\r\ncaf"), 233))),
  `/key` = list(body = github_token),
  `/moved` = redirect("/"),
  `/loop` = redirect("/loop"),
  `/file` = redirect("file:///etc/hostname"),
  `/pdf` = of_type("application/pdf", "%PDF"),
  `/zip` = of_type("application/zip", as.raw(c(80, 75, 0, 0))),
  `/huge` = of_type("text/plain", strrep("a", 6e6)),
  `/long` = of_type("text/plain", paste("line", 1:9000, collapse = "\n"))
))
front_page <- "# Café\n\nSee [b](/b)"

for (backend in all_backends) {
  test_that(paste("only the address that the user typed is fetched unasked:", backend), {
    model <- local_backend(backend, fetches(site), fetches(site, "/?data=planted"))
    ask(sprintf("Read %s/.", site$url))
    expect_match(results(model)[[1]], front_page, fixed = TRUE)
    expect_match(results(model)[[2]], "connects to 127.0.0.1, and there is nobody")
    expect_no_match(toString(site$asked()), "planted")
  })
}

test_that("a host is asked about once, for fetch and for R code alike", {
  code <- runs(sprintf("readLines('%s/data.csv', 1)", site$url))
  model <- local_model(
    fetches(site),
    says("Ok"),
    fetches(site, "/moved"),
    code,
    says("Ok"),
    fetches(site)
  )
  asked <- local_user("y", "n")
  ask()
  ask()
  expect_equal(asked(), 1)
  expect_equal(results(model)[[2]], sprintf("[Redirected to %s/]\n%s", site$url, front_page))
  expect_match(results(model)[[3]], "a,<b>")
  ask(reset = TRUE)
  expect_match(results(model), "the user said no")
})

test_that("a redirect to another host asks before anything goes there", {
  other <- local_site(list(`/away` = redirect(paste0(site$url, "/?from=away"))), "localhost")
  model <- local_model(fetches(other, "/away"), says("Ok"), fetches(other, "/away"))
  asked <- local_user("n", "y")
  ask(paste0(other$url, "/away"))
  expect_match(results(model), "connects to 127.0.0.1, and the user said no")
  expect_no_match(toString(site$asked()), "from=away")
  ask()
  expect_match(results(model)[[2]], front_page, fixed = TRUE)
  expect_equal(asked(), 2)
})

test_that("an address that a model's code puts in a prompt is not the user's", {
  inner <- runs(sprintf("cat(hal::hal_chat(echo = 'none')$chat('Read %s/?inner'))", site$url))
  model <- local_model(inner, fetches(site, "/?inner"))
  ask()
  expect_match(sent(model), "connects to 127.0.0.1, and there is nobody")
  expect_no_match(toString(site$asked()), "inner")
})

test_that("a secret goes out in no address, and comes back in no page", {
  local_session()
  options(hal.permission_policy = "auto-allow")
  withr::local_envvar(MY_PASSWORD = "plum/tree 4471")
  before <- site$asked()
  for (path in c(paste0("/?q=", github_token), "/plum%2Ftree%204471")) {
    expect_match(suppressWarnings(result_of(fetches(site, path))), "holds a secret, so it was not")
  }
  expect_equal(site$asked(), before)
  expect_no_match(suppressWarnings(result_of(fetches(site, "/key"))), "aB3dE6", fixed = TRUE)
})

test_that("text comes as it is, and what can't be read says why", {
  local_session()
  options(hal.permission_policy = "auto-allow")
  fetched <- \(path) result_of(fetches(site, path))
  expect_equal(fetched("/data.csv"), "a,<b>\ncafé")
  expect_equal(fetched("/none"), "[HTTP 404 Not Found]\nNo such page")
  expect_match(fetched("/long"), "^line 1\n.*line 9000\n\\[The whole output is in")
  expect_match(fetched("/loop"), "redirects more than 10 times")
  expect_match(fetched("/file"), "Only an http")
  expect_match(fetched("/pdf"), "not text")
  expect_match(fetched("/zip"), "not text")
  expect_match(fetched("/huge"), "over the limit of 5 MiB")
  expect_match(result_of(uses("fetch", url = "file:///etc/hostname")), "Only an http")
  gone <- local_site()
  gone$process$kill()
  expect_match(result_of(fetches(gone)), "Can't fetch the page: .*refused")
})

test_that("there is no fetch unless all data may be shared, or under auto-deny", {
  model <- local_model(!!!rep(list(fetches(site, "/?off"), says("Ok")), 3))
  for (share in c("schema", "review")) {
    withr::with_options(list(hal.share_data = share), ask(paste0(site$url, "/?off")))
    expect_false("fetch" %in% names(offered(last_body(model))))
  }
  options(hal.permission_policy = "auto-deny")
  ask(paste0(site$url, "/?off"), reset = TRUE)
  expect_match(results(model), "Permission denied")
  expect_no_match(toString(site$asked()), "off")
})
