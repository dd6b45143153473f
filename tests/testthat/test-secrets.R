# What is learned stays for the whole process, so each test has values of its own.
is_known <- function(values) {
  unname(text_mask(values) == "[REDACTED]")
}

made_up_key <- function() {
  paste0(sample(letters, 12), sample(0:9, 12, replace = TRUE), collapse = "")
}

test_that("secret-named fields are learned at any depth, and other fields are not", {
  values <- sprintf("Lantern#%d", 4001:4008)
  expect_false(any(is_known(values)))
  client <- R6::R6Class(private = list(password = values[[2]]))$new()
  account <- methods::setClass("Account", list(pwd = "character"), where = environment())
  secrets_learn_objects(list(
    cfg = list(default = list(list(db = list(user = values[[8]], pwd = values[[1]])))),
    client = client,
    tagged = list(structure(1, api_key = values[[3]])),
    login = c(user = "me", password = values[[4]]),
    account = account(pwd = values[[5]]),
    users = data.frame(name = c("a", "b"), password = c(NA, values[[6]])),
    db_pass = values[[7]]
  ))
  expect_equal(is_known(values), c(rep(TRUE, 7), FALSE))
})

test_that("a list with a secret name gives up its keys, but not its other values", {
  key <- made_up_key()
  secrets_learn_objects(list(tokens = list(census = key, owner = "analyst-2024")))
  expect_equal(is_known(c(key, "analyst-2024")), c(TRUE, FALSE))
})

test_that("a table's keys and a text's tokens are not taken for secrets", {
  keys <- c(made_up_key(), made_up_key())
  secrets_learn_objects(list(d = data.frame(key = keys, token = c("covid19news", "words"))))
  expect_false(any(is_known(c(keys, "covid19news"))))
})

test_that("searching an object runs none of its code", {
  ran <- FALSE
  trap <- function(...) ran <<- TRUE
  for (generic in c("length", "names", "[", "[[", "$", "as.list", "is.na", "as.character")) {
    rlang::local_bindings(!!paste0(generic, ".trap") := trap, .env = globalenv())
  }
  env <- structure(new.env(), class = "trap")
  makeActiveBinding("token", trap, env)
  delayedAssign("password", trap(), assign.env = env)
  assign("self", env, env)
  assign(
    "inner",
    structure(list(pwd = structure("Lantern#4101", class = "trap")), class = "trap"),
    env
  )
  with_missing <- (function(pwd, ...) environment())()
  invalid <- set_names(list("\xff\xfe", 1), c("pwd", "\xe9"))
  secrets_learn_objects(list(a = with_missing, b = invalid, c = alist(x = ), d = NULL, env = env))
  expect_false(ran)
  expect_true(is_known("Lantern#4101"))
})

test_that("searching an object does not make the next write to it a copy", {
  env <- new.env()
  env$x <- c(1, 2)
  object <- list(inner = list(y = c(1, 2)), named = c(a = 1), env = env)
  object$inner$y[[1]] <- object$named[[1]] <- 0
  evalq(x[[1]] <- 0, env)
  addresses <- function() {
    c(
      obj_address(object),
      obj_address(object$inner),
      obj_address(object$inner$y),
      obj_address(object$named),
      obj_address(env$x)
    )
  }
  before <- addresses()
  values <- list(object = object)
  secrets_learn_objects(values)
  object$inner$y[[1]] <- object$named[[1]] <- 5
  evalq(x[[1]] <- 5, env)
  expect_equal(addresses(), before)
})

test_that("a huge object is searched only in part, and does not hide its neighbour", {
  # It has 2^60 leaves, so a search of all of it would never end.
  huge <- list(1)
  for (i in 1:60) {
    huge <- list(huge, huge)
  }
  wide <- lapply(1:50000, list)
  secrets_learn_objects(list(
    x = list(huge = huge, db = list(pwd = "Lantern#4201")),
    y = list(wide = wide, db = list(pwd = "Lantern#4202")),
    z = c(wide, pwd = "Lantern#4203")
  ))
  expect_equal(is_known(sprintf("Lantern#%d", 4201:4203)), c(TRUE, TRUE, FALSE))
})

test_that("a large environment is passed over, and is not kept alive", {
  large <- list2env(set_names(as.list(1:6000), paste0("k", 1:6000)))
  collected <- FALSE
  reg.finalizer(large, \(env) collected <<- TRUE)
  for (password in c("Lantern#4251", "Lantern#4252")) {
    secrets_learn_objects(list(x = list(large, list(pwd = password))))
    expect_true(is_known(password))
  }
  rm(large)
  gc()
  expect_true(collected)
})

test_that("secret-named options are learned, and searched again only when they change", {
  withr::local_options(
    lab.token = "Lantern#4301",
    lab = list(pwd = "Lantern#4302"),
    lab.title = "Lantern#4303"
  )
  secrets_learn_options()
  expect_equal(is_known(sprintf("Lantern#%d", 4301:4303)), c(TRUE, TRUE, FALSE))
  options(lab.token = "Lantern#4304")
  secrets_learn_options()
  expect_true(is_known("Lantern#4304"))

  searches <- 0
  secrets_learn_options()
  local_mocked_bindings(secrets_learn_objects = function(values) searches <<- searches + 1)
  secrets_learn_options()
  secrets_learn_options()
  expect_equal(searches, 0)
})

test_that("all that a keyring or a prompt returns is learned, even a word", {
  secrets_learn_value("keyring::key_get", "Lantern#4401")
  secrets_learn_value("keyring::key_get_raw", charToRaw("Lantern#4402"))
  secrets_learn_value("askpass::askpass", "quokka")
  secrets_learn_value("askpass::askpass", NULL)
  secrets_learn_value("keyring::key_get_raw", as.raw(c(1, 0, 2)))
  expect_true(all(is_known(c("Lantern#4401", "Lantern#4402", "quokka"))))
  expect_equal(text_mask("quokkas"), "quokkas")
})

test_that("of a configuration, only what has a secret name or looks secret is learned", {
  keys <- c(made_up_key(), made_up_key())
  settings <- list(
    host = "db-01.lab.test",
    db = list(uid = "analyst01", pwd = "lantern-4501"),
    maps = keys[[1]]
  )
  secrets_learn_value("config::get", structure(settings, class = "config"))
  secrets_learn_value("config::get", keys[[2]])
  secrets_learn_value("config::get", "warehouse-2024")
  expect_true(all(is_known(c(keys, "lantern-4501"))))
  expect_false(any(is_known(c("db-01.lab.test", "analyst01", "warehouse-2024"))))
})
