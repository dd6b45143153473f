quiet_ask <- function(..., .env = parent.frame()) {
  suppressWarnings(ask(..., .env = .env), classes = "hal_warning_secret")
}

test_that("a secret in .Renviron leaves by no tool", {
  model <- local_model(
    uses("view", path = ".Renviron"),
    uses("grep", pattern = "DB_"),
    uses("bash", command = "env"),
    runs("Sys.getenv('DB_PASSWORD')")
  )
  write_files(.Renviron = "DB_PASSWORD=plum-otter-4471\n")
  withr::local_envvar(DB_PASSWORD = "plum-otter-4471")
  options(hal.permission_policy = "auto-allow")
  quiet_ask()
  expect_match(results(model), "[REDACTED]", fixed = TRUE)
  expect_no_match(sent(model), "plum-otter|test-key-5583")
})

test_that("labelled secrets are redacted with a warning that does not hold them", {
  model <- local_model(uses("view", path = "config.yml"))
  write_files(config.yml = "default:\r\n  password: s3cr3t-x\r\n")
  kept <- 'unnest_tokens(word, text, token = "character_shingles")'
  secret <- c(
    'token <- "9A81F0C2B7D34E6A8C15D90B2E7F4A63"',
    'dbConnect(drv, password = "Winter2024!")',
    'PWD = "hunter22"'
  )
  warnings <- capture_warnings(ask(c(secret, kept)))
  expect_match(warnings, "Kept a secret from the model: .*a password")
  expect_no_match(c(sent(model), warnings), "9A81F0|Winter2024|hunter22|s3cr3t")
  expect_match(prompts(model), kept, fixed = TRUE)
})

test_that("a planted secret is in no request, whatever its route", {
  withr::local_seed(20270102)
  random <- function(n) paste(sample(c(letters, LETTERS, 0:9), n, replace = TRUE), collapse = "")
  for (round in 1:12) {
    local({
      secret <- random(sample(24:60, 1))
      kind <- round %% 3
      written <- c(secret, paste0("ghp_", secret), sprintf("password = \"%s\"", secret))[[kind + 1]]
      # So that the cuts of long output, and of long lines, fall inside it.
      around <- function(place) {
        paste0(strrep("-", place - sample(nchar(written), 1)), " ", written, " ")
      }
      long <- paste0(
        around(7500),
        strrep("-", sample(c(1e4, 1e6), 1)),
        " ",
        written,
        " ",
        strrep("-", 7500 - sample(nchar(written), 1))
      )
      routes <- list(
        runs("written"),
        runs("stop(written)"),
        runs("warning(written); message(written)"),
        runs("cat(long)"),
        runs("str(list(a = written), nchar.max = 34)"),
        runs("data.frame(written)"),
        runs("assign(written, 1)"),
        runs(sprintf("nchar('%s')", written)),
        uses("give"),
        uses("fail"),
        uses("view", path = "a.txt"),
        uses("grep", pattern = "^-"),
        uses("bash", command = "cat long.txt"),
        says(written)
      )
      if (kind == 0) {
        routes <- c(
          list(runs("print(dplyr::tibble(written), width = 22)"), runs("toupper(written)")),
          routes
        )
      }
      model <- local_model(
        !!!sample(routes[-length(routes)]),
        routes[[length(routes)]],
        wire = sample(wires, 1)
      )
      write_files(
        a.txt = paste(around(2000), around(400), sep = "\n"),
        long.txt = long,
        .env = if (kind == 0) paste0("A_TOKEN=", secret) else ""
      )
      hal_register_tool(function() list(written), "give", description = written)
      hal_register_tool(function() stop(written), "fail")
      options(hal.system_prompt = written, hal.audit_file = "audit.jsonl")
      quiet_ask(written)
      quiet_ask()
      pieces <- substring(secret, 1:(nchar(secret) - 7), 8:nchar(secret))
      everything <- tolower(c(sent(model), hal_audit()$content, readLines("audit.jsonl")))
      expect_no_match(everything, tolower(paste(pieces, collapse = "|")), perl = TRUE)
      expect_length(results(model), length(routes) - 1)
    })
  }
})

test_that("a part of a private key's file is redacted too", {
  withr::local_seed(1)
  lines <- replicate(5, paste(sample(c(letters, LETTERS, 0:9), 64, replace = TRUE), collapse = ""))
  reads <- list(
    uses("view", path = "k", offset = 3, limit = 1),
    uses("grep", pattern = "^[^-]"),
    runs("readLines('k')[3]"),
    uses("bash", command = "sed -n 3p k")
  )
  for (i in seq_along(reads)) {
    model <- local_model(reads[[i]])
    key <- chartr("a-y", paste(sample(letters[1:25]), collapse = ""), lines)
    writeLines(c(paste("-----BEGIN", "PRIVATE KEY-----"), key, "-----END PRIVATE KEY-----"), "k")
    quiet_ask()
    expect_match(results(model), "REDACTED")
    expect_no_match(sent(model), substr(key[[2]], 20, 35))
  }
})

test_that("a value that is learned later is taken out of the history", {
  model <- local_model()
  ask("Try fig-7-gggg-1234")
  withr::local_envvar(LATE_TOKEN = "fig-7-gggg-1234")
  ask("Next")
  expect_equal(prompts(model), c("Try [REDACTED]", "Next"))
})

test_that("warn sends the secret, but not after the setting is made stricter, and not to the audit", {
  model <- local_model()
  options(hal.credential_action = "warn")
  expect_warning(ask(github_token), "Sent a secret.*GitHub token", class = "hal_warning_secret")
  expect_equal(prompts(model), github_token)
  expect_no_match(hal_audit()$content, github_token)
  options(hal.credential_action = "redact")
  ask("Next")
  expect_equal(prompts(model), c("[REDACTED]", "Next"))
})

test_that("block sends nothing, and the secret does not stay to block the next prompt", {
  model <- local_model(runs("github_token"))
  options(hal.credential_action = "block")
  error <- expect_error(
    ask(github_token),
    "GitHub token in the prompt",
    class = "hal_error_secret_blocked"
  )
  expect_no_match(conditionMessage(error), github_token)
  expect_length(model$requests(), 0)
  expect_equal(quiet_ask("Next"), "Done.")
  expect_match(results(model), "^Error: Nothing was sent")
  expect_no_match(sent(model), github_token)
})

test_that("a placeholder never replaces the real value in a file", {
  model <- local_model(
    uses("create", path = "a.R", file_text = "pwd <- '[REDACTED]'\nx <- 2"),
    uses("view", path = "a.R"),
    uses("edit", path = "a.R", old_str = "pwd <- '[REDACTED]'", new_str = "pw <- '[REDACTED]'"),
    runs("writeLines(\"pwd <- '[REDACTED]'\", 'a.R')"),
    uses("edit", path = "a.R", old_str = "x <- 1", new_str = "x <- 2")
  )
  write_files(a.R = "pwd <- 'hunter22'\nx <- 1")
  quiet_ask()
  expect_match(results(model)[c(1, 3, 4)], "^Error: \\[REDACTED\\] stands for a secret")
  expect_equal(read_file("a.R"), "pwd <- 'hunter22'\nx <- 2")
})

test_that("the audit has each request and decision, in memory and in its file", {
  model <- local_model(runs("6 * 7"), runs("system('true')"))
  options(hal.audit_file = "audit.jsonl")
  ask("Audited")
  audit <- utils::tail(hal_audit(), 5)
  expect_equal(audit$event, c("request", "decision", "request", "decision", "request"))
  expect_equal(audit$decision[c(2, 4)], c("allowed", "refused: nobody to ask"))
  expect_equal(audit$bytes[c(1, 3, 5)], vapply(model$requests(), `[[`, 0, "bytes"))
  expect_equal(audit$destination[[1]], model$url)
  expect_match(audit$content[[3]], "[result] [1] 42", fixed = TRUE)
  lines <- jsonlite::stream_in(file("audit.jsonl"), verbose = FALSE)
  expect_equal(
    c(lines$content, unique(lines$version), format(file.mode("audit.jsonl"))),
    c(audit$content, 1, 600)
  )
  expect_equal(nrow(hal_changes()), 0)

  options(hal.audit_file = "missing/audit.jsonl")
  expect_error(ask(), "audit.jsonl", class = "hal_error_file")
  expect_length(model$requests(), 3)
})

test_that("a secret in one of the session's variables is redacted when code shows it", {
  model <- local_model(
    runs("cat(db_password)"),
    runs("config$token"),
    runs("ls.str(pattern = 'pwd')"),
    runs("cat(key, token)")
  )
  db_password <- "quince-88"
  config <- list(token = "0a1b2c3d4e5f6a7b")
  my_pwd <- "sunshine"
  key <- "patient_id_2024"
  token <- "words"
  quiet_ask()
  expect_equal(
    results(model),
    c("[REDACTED]", "[1] \"[REDACTED]\"", "my_pwd :  chr \"[REDACTED]\"", "patient_id_2024 words")
  )
})

test_that("a value that was redacted once is redacted when it has no label", {
  model <- local_model(
    runs("cat('pwd:', x[[1]], 'or', x[[1]])"),
    runs("cat(x[[1]])"),
    uses("view", path = "db.yml"),
    runs("cat(x[[2]])"),
    runs("unlist(cfg[[1]])"),
    runs("cfg$db$pwd"),
    runs("cat('a marigold is a flower')")
  )
  write_files(db.yml = "a:\n  pwd: Walnut#7702\nb:\n  pwd: marigold\n")
  x <- list("Walnut#7701", "Walnut#7702")
  cfg <- list(db = list(uid = "me", pwd = "marigold"))
  quiet_ask()
  expect_no_match(results(model)[1:6], "Walnut|marigold")
  expect_match(results(model)[1:6], "[REDACTED]", fixed = TRUE)
  expect_equal(results(model)[[7]], "a marigold is a flower")
})

test_that("a secret is redacted however R prints what holds it", {
  shows <- c(
    "c(user = 'me', password = %s)",
    "c(password = %s)",
    "noquote(c(user = 'me', password = %s))",
    "data.frame(password = c(%s, NA), n = 1:2)",
    "dplyr::tibble(n = 1:12, password = %s)",
    "dplyr::tibble(password = %s, user = 'me')",
    "data.table::data.table(n = 1:200, pwd = %s)",
    "cbind(user = 'me', password = %s)",
    "dplyr::glimpse(data.frame(password = %s))",
    "str(list(a = list(pwd = I(%s))))",
    "write.csv(data.frame(user = 'me', password = %s))",
    "httr2::req_options(httr2::request('https://x.test'), userpwd = %s)"
  )
  # Each is a plain word, and its own, so that only its place can mark it as secret.
  words <- paste0("juniper", letters[seq_along(shows)])
  code <- sprintf(shows, sprintf("words[[%d]]", seq_along(shows)))
  model <- local_model(!!!lapply(code, runs))
  quiet_ask()
  expect_no_match(results(model), "juniper")
  expect_match(results(model), "[REDACTED]", fixed = TRUE)
})

test_that("a file's name or kind makes its values secret", {
  model <- local_model(runs("readLines('api_token.txt')"), runs("cat(x)"))
  x <- c("w4ln7t0k3n9b2c8d5e1f", "Europe/Oslo")
  write_files(
    api_token.txt = "walnut7703\n",
    .Renviron = sprintf("MAPS=%s\nTZ=%s\n", x[[1]], x[[2]])
  )
  quiet_ask()
  expect_equal(results(model), c('[1] "[REDACTED]"', "[REDACTED] Europe/Oslo"))
})
