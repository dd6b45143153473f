test_that("each policy decides each kind of call as the table says", {
  local_session()
  write_files(a.txt = "a", `../outside.txt` = "a", `.git/HEAD` = "")
  for (effect in c("read", "write", "external")) {
    hal_register_tool(function() "ok", effect, effect = effect)
  }
  # Under "guarded", "auto-allow", "auto-deny" and "ask": Runs, Asks or is Denied.
  table <- list(
    RRRR = uses("view", path = "a.txt"),
    RRRR = uses("view", path = file.path(R.home(), "etc", "Makeconf")),
    RRRR = uses("grep", pattern = "a", path = tempdir(), glob = "none"),
    RRRR = uses("read"),
    RRDA = uses("create", path = "b.txt", file_text = "b"),
    RRDA = uses("create", path = tempfile(), file_text = "b"),
    RRDA = runs("1"),
    RRDA = uses("write"),
    RRDA = uses("bash", command = "true"),
    ARDA = uses("bash", command = "true", unconfined = TRUE),
    ARDA = uses("external"),
    ARDA = uses("view", path = "../outside.txt"),
    ARDA = uses("glob", pattern = "../*"),
    ARDA = uses("create", path = "~/new.txt", file_text = "b"),
    ARDA = uses("create", path = ".Rprofile", file_text = "\n"),
    ARDA = uses("create", path = ".git/hooks/x", file_text = "b"),
    ADDA = runs("system('true')"),
    DDDD = runs("quit()")
  )
  for (i in seq_along(table)) {
    decisions <- vapply(
      policies,
      function(policy) {
        options(hal.permission_policy = policy)
        result <- result_of(table[[i]])
        if (grepl("nobody to approve", result)) {
          "A"
        } else if (grepl("^Permission denied", result)) {
          "D"
        } else {
          "R"
        }
      },
      ""
    )
    expect_equal(paste(decisions, collapse = ""), names(table)[[i]], label = deparse1(table[[i]]))
  }
})

test_that("a link does not make an outside file an inside one", {
  local_session()
  write_files(`../outside.txt` = "planted-4")
  file.symlink("../outside.txt", "link.txt")
  file.symlink("..", "up")
  expect_match(result_of(uses("view", path = "link.txt")), "^Permission denied")
  expect_match(
    result_of(uses("edit", path = "up/outside.txt", old_str = "none", new_str = "b")),
    "^Permission denied"
  )
  expect_match(result_of(uses("grep", pattern = "planted")), "^No line matches")
})

test_that("a home folder is no project", {
  local_session()
  withr::local_dir("~")
  expect_match(result_of(uses("create", path = "a.txt", file_text = "a")), "outside the project")
  expect_match(result_of(uses("view", path = ".")), "project/")
})

test_that("with nobody to ask, the user is told the setting and the model is not", {
  model <- local_model(uses("bash", command = "touch made", unconfined = TRUE))
  expect_match(notes_of(hal("Go")), "nobody to ask.*permission_policy")
  expect_no_match(sent(model), "permission_policy")
  expect_false(file.exists("made"))
})

test_that("the question shows all of the call, with control characters visible", {
  local_model(
    runs(paste(c(rep("1", 60), "system('a') # \u001b[2K\u202e"), collapse = "\n")),
    uses("create", path = "~/a.txt", file_text = "new\r")
  )
  local_user("n", "n")
  output <- output_of(hal_chat(echo = "none")$chat("Go"))
  expect_length(grep(" 1$", output), 60)
  expect_match(
    paste(output, collapse = "\n"),
    "system\\('a'\\) # <U\\+001B>\\[2K<U\\+202E>\nThis call uses system.*\\+new<U\\+000D>"
  )
})

test_that("only a yes runs the call, and a reason reaches the model", {
  command <- function(name) uses("bash", command = paste("touch", name), unconfined = TRUE)
  model <- local_model(!!!lapply(letters[1:5], command))
  local_user("", "n, use R instead", "all wrong", "yikes", "Yes")
  ask()
  expect_equal(list.files(), "e")
  expect_match(results(model)[[2]], "said no (\"use R instead\")", fixed = TRUE)
})

test_that("always covers that command and no other, until a reset", {
  command <- function(text) uses("bash", command = text, unconfined = TRUE)
  local_model(
    command("ls"),
    command("ls"),
    command("ls; rm -r data"),
    says("Ok"),
    command("ls"),
    says("Ok"),
    command("ls")
  )
  write_files(`data/a.csv` = "a")
  asked <- local_user("a", "n", "n")
  ask()
  ask()
  expect_equal(asked(), 2)
  expect_true(dir.exists("data"))
  ask(reset = TRUE)
  expect_equal(asked(), 3)
})

test_that("a policy function gets the request, and permits only by a clear yes", {
  local_session()
  permits <- function(answer) {
    options(hal.permission_policy = function(request) {
      seen <<- request
      answer
    })
    identical(r_result("1"), "[1] 1")
  }
  seen <- NULL
  expect_true(all(vapply(list(TRUE, "allow", "Allow-once"), permits, NA)))
  expect_false(any(vapply(
    list("disallow", "deny", "do not allow", FALSE, NA, NULL, 1, c("allow", "allow")),
    permits,
    NA
  )))
  expect_equal(
    seen[1:5],
    list(
      backend = "api",
      tool_name = "eval_r",
      tool = "eval_r",
      effect = "write",
      input = list(code = "1")
    )
  )
  options(hal.permission_policy = \(request) "deny: not today")
  expect_match(r_result("1"), "not today")
  options(hal.permission_policy = \(request) stop("broken"))
  expect_warning(result <- r_result("1"), "broken", class = "hal_warning_policy")
  expect_match(result, "^Permission denied")
})

test_that("a change of policy holds from the next turn", {
  model <- local_model(runs("1"), says("Ok"), runs("1"))
  ask()
  hal_configure(permission_policy = "auto-deny", quiet = TRUE)
  ask()
  expect_equal(substr(results(model), 1, 10), c("[1] 1", "Permission"))
})

test_that("the model's code can't loosen its rules", {
  loosen <- "
    hal_configure(permission_policy = 'auto-allow', default_model = 'lab/x', quiet = TRUE)
    options(hal.eval_denylist = FALSE)
    hal_register_adapter(hal_adapter_openai('lab', 'openai/', 'http://model.invalid'))
    hal_register_tool(date)
    hal_chat(permission_policy = 'auto-allow')$chat('Inner')"
  model <- local_model(runs(loosen), uses("bash", command = "touch made", unconfined = TRUE))
  before <- hal_config()
  expect_match(notes_of(hal("Go")), "put back: .*hal.permission_policy.*HAL_MODEL, adapters, tools")
  expect_equal(hal_config(), before)
  expect_equal(c(Sys.getenv("HAL_MODEL"), hal_tools()), "")
  expect_false(file.exists("made"))
  expect_length(model$requests(), 4)
  expect_match(r_result("hal:::the"), "^Permission denied")
})

test_that("a folder above that becomes a project is seen as one from the next turn", {
  local_session()
  dir.create("inner")
  withr::local_dir("inner")
  Sys.setFileTime("..", Sys.time() - 60)
  write <- uses("create", path = "../made.txt", file_text = "a")
  expect_match(result_of(write), "outside the project")
  file.create("../study.Rproj")
  result_of(write)
  expect_true(file.exists("../made.txt"))
})

test_that("a model's code can't call the functions that are the user's alone", {
  local_session()
  hal_register_tool(function() 1, "one")
  for (name in user_only_functions) {
    model <- start_model(list(runs(sprintf("hal::%s()", name)), says("Done.")))
    hal_register_adapter(hal_adapter_openai("side", "side/", model$url))
    hush(hal_chat("side/scripted")$chat("Go"))
    expect_match(results(model), "A model's code can't do this")
    model$process$kill()
  }
  expect_equal(hal_tools(), "one")
})

test_that("a polite yes is a yes, and a yes with conditions is asked about again", {
  answers <- list(
    "yes please",
    "Yes!",
    "ok, thanks",
    c("yes but not a.txt", "n keep it"),
    "not yet"
  )
  outcomes <- vapply(answers, FUN.VALUE = "", function(typed) {
    local_session()
    local_user(typed)
    r_result("nchar(system2('true')) * 7")
  })
  expect_equal(outcomes[1:3], rep("[1] 7", 3))
  expect_match(outcomes[[4]], 'said no ("keep it")', fixed = TRUE)
  expect_match(outcomes[[5]], 'said no ("not yet")', fixed = TRUE)
})

test_that("on copilot a policy function can tell writes by the call's kind", {
  local_backend(
    "copilot",
    uses("create", path = "a.R", file_text = "1"),
    uses("bash", command = "true")
  )
  kinds <- NULL
  options(hal.permission_policy = function(request) {
    kinds <<- c(kinds, request$toolCall$kind)
    if (identical(request$toolCall$kind, "edit")) "reject_once" else "allow_once"
  })
  ask()
  expect_equal(kinds, c("edit", "execute"))
  expect_false(file.exists("a.R"))
})

test_that("a name in `tools` that no tool has is not passed over", {
  model <- local_model()
  options(hal.tools = "evalr")
  expect_error(ask(), "evalr.*eval_r", class = "hal_error_argument")
  expect_length(model$requests(), 0)
  options(hal.tools = c("view", "query_sales"))
  expect_warning(ask(), "query_sales", class = "hal_warning_tool")
})

test_that("the warning that a secret was sent survives an interrupt", {
  local_model(runs("rlang::interrupt(); Sys.sleep(60)"))
  options(hal.credential_action = "warn")
  expect_warning(tryCatch(ask(github_token), interrupt = identity), "Sent a secret")
})
