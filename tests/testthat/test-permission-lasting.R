unconfined <- function(command) uses("bash", command = command, unconfined = TRUE)

# Makes a call in a new conversation, in which the user gives this answer. Returns what they were shown.
answering <- function(answer, reply) {
  asked <- local_user(answer)
  said <- paste(unlist(shown(result_shown(reply))), collapse = "\n")
  expect_equal(asked(), 1)
  said
}

result_shown <- function(reply) {
  model <- start_model(list(reply, says("Done.")))
  on.exit(model$process$kill())
  hal_register_adapter(hal_adapter_openai("once", "once/", model$url))
  hal("Go", model = "once/scripted", reset = TRUE)
}

expect_runs <- function(reply) expect_no_match(result_of(reply), "Permission denied")
expect_asks <- function(reply) expect_match(result_of(reply), "nobody to approve")
permissions_file <- function() file.path(tools::R_user_dir("hal", "config"), "permissions.json")

for (backend in all_backends) {
  test_that(paste("an answer for the project holds in a later conversation:", backend), {
    local_backend(backend, unconfined("mkdir a"), says("Ok"), unconfined("mkdir b"))
    asked <- local_user("p")
    ask()
    ask(reset = TRUE)
    expect_equal(c(list.files(), asked()), c("a", "b", 1))
  })
}

test_that("a prefix covers its own commands, in this project alone, until it is removed", {
  local_session()
  write_files(`data/a.csv` = "a", x = "x", `../clone/x` = "x")
  expect_match(
    answering("p", unconfined("git init -q && git add x")),
    "`git init ...` and `git add ...`"
  )
  expect_equal(
    hal_permissions(),
    data.frame(id = 1:2, kind = "prefix", what = c("git init", "git add"))
  )
  expect_runs(unconfined("git add data"))
  expect_equal(system2("git", "ls-files", stdout = TRUE), c("data/a.csv", "x"))
  for (command in c(
    "git add x; rm -r data",
    "git add $(rm -r data)",
    "git rm -rf data",
    "git commit -m a"
  )) {
    expect_asks(unconfined(command))
  }
  expect_true(file.exists("data/a.csv"))
  withr::with_dir("../clone", {
    expect_asks(unconfined("git init"))
    expect_equal(nrow(hal_permissions()), 0)
  })
  expect_equal(setdiff(list.files(all.files = TRUE, no.. = TRUE), ".git"), c("data", "x"))

  expect_error(hal_permissions(remove = 3), class = "hal_error_argument")
  expect_equal(hal_permissions(remove = 2)$what, "git init")
  expect_asks(unconfined("git add x"))
  hal_permissions(remove = TRUE)
  expect_asks(unconfined("git init"))
})

test_that("an interpreter is allowed only for the exact command", {
  local_session()
  answering("p", unconfined("Rscript -e 1"))
  expect_equal(hal_permissions()$kind, "command")
  expect_runs(unconfined("Rscript -e 1"))
  expect_asks(unconfined("Rscript -e 1 -e 2"))
})

test_that("a folder, a host, a function and a tool can be allowed for good", {
  local_session()
  site <- local_site()
  write_files(`../shared/a` = "a", `../shared/deep/b` = "b", `../shared-not/c` = "c")
  answering("p", uses("view", path = "../shared/a"))
  expect_runs(uses("view", path = "../shared/deep/b"))
  expect_asks(uses("view", path = "../shared-not/c"))
  expect_asks(runs("writeLines('x', '../shared/a')"))

  answering("p", runs("writeLines('x', '../shared/a')"))
  expect_runs(uses("create", path = "../shared/deep/new", file_text = "x"))
  expect_asks(uses("create", path = "../shared/.Rprofile", file_text = "x"))
  expect_asks(runs("unlink('../shared', recursive = TRUE)"))

  answering("p", uses("fetch", url = site$url))
  expect_runs(uses("fetch", url = paste0(site$url, "/other")))

  withr::local_envvar(A_SETTING = NA)
  answering("p", runs("Sys.setenv(A_SETTING = 1)"))
  expect_runs(runs("Sys.setenv(A_SETTING = 2)"))
  expect_asks(runs("Sys.setenv(A_SETTING = 3); system('true')"))

  hal_register_tool(function() "sent", name = "mail", description = "Mails", effect = "external")
  answering("p", uses("mail"))
  expect_equal(result_of(uses("mail")), "sent")
  expect_equal(hal_permissions()$kind, c("read", "write", "host", "function", "tool"))
})

test_that("what is too wide or holds a secret is never kept", {
  local_session()
  write_files(`../notes.txt` = "a")
  for (reply in list(
    runs("system('true')"),
    uses("view", path = "~/notes.txt"),
    uses("create", path = ".Rprofile", file_text = ""),
    uses("create", path = "hal.md", file_text = ""),
    unconfined(paste("true", github_token))
  )) {
    expect_no_match(suppressWarnings(answering("p", reply)), "p: ")
  }
  options(hal.private = "raw")
  dir.create("raw")
  expect_no_match(answering("p", unconfined("ls")), "p: ")
  expect_false(file.exists(permissions_file()))
})

test_that("a lasting permission never overrides a stricter policy", {
  local_session()
  answering("p", unconfined("ls"))
  for (policy in list("ask", "auto-deny", function(call) FALSE)) {
    options(hal.permission_policy = policy)
    expect_match(result_of(unconfined("ls")), "Permission denied")
  }
})

test_that("the model can't write the permissions, under any policy", {
  local_session()
  answering("p", unconfined("ls"))
  before <- read_file(permissions_file())
  options(hal.permission_policy = "auto-allow", hal.eval_denylist = FALSE)
  file.symlink(permissions_file(), "link")
  for (reply in list(
    uses("create", path = permissions_file(), file_text = "{}"),
    uses("edit", path = "link", old_str = "ls", new_str = "rm"),
    runs(sprintf("writeLines('{}', '%s')", permissions_file())),
    runs(sprintf("file.rename('%s', 'moved')", dirname(permissions_file())))
  )) {
    expect_match(result_of(reply), "would change the user's lasting permissions")
  }
  expect_match(r_result("hal::hal_permissions(remove = TRUE)"), "A model's code can't do this")
  expect_equal(read_file(permissions_file()), before)
})

test_that("a damaged or newer file grants nothing, and is never overwritten", {
  local_session()
  texts <- c(
    hal_error_permissions = "{\"version\": 1, \"proj",
    hal_error_format = "{\"version\": 2}"
  )
  for (class in names(texts)) {
    write_files("{permissions_file()}" := texts[[class]])
    expect_no_match(answering("p", unconfined("ls")), "p: ")
    expect_error(hal_permissions(), "permissions.json", class = class)
    expect_equal(read_file(permissions_file()), texts[[class]])
  }
})

test_that("a file of version 1 opens", {
  local_session()
  text <- '{"version": 1, "projects": {"%s": [{"kind": "prefix", "what": "mkdir"}]}}'
  write_files("{permissions_file()}" := paste0("\ufeff", sprintf(text, getwd()), "\r\n"))
  expect_runs(unconfined("mkdir a"))
})

test_that("git status, diff and log work confined, with the user's settings and none of their tokens", {
  local_session()
  withr::local_envvar(XDG_CONFIG_HOME = NA, GIT_CONFIG_GLOBAL = NA)
  write_files(
    `../.gitconfig` = "[include]\npath = ~/.git-more\n[core]\nexcludesfile = ~/.ignored\n[github]\ntoken = planted\n",
    `../.git-more` = "[user]\nname = A \\\"B\\\" C\nemail = a@example.com\n[alias]\nlast = log -1 --format=%an:%s\n",
    `../.ignored` = "*.tmp\n",
    `pkg/DESCRIPTION` = "old\n",
    `pkg/a.tmp` = ""
  )
  system("git init -q . && git add . && git commit -qm First && git worktree add -q ../linked")
  for (folder in c(".", "pkg", "../linked")) {
    withr::with_dir(folder, {
      write_files(DESCRIPTION = "new\n")
      git <- \(command) result_of(uses("bash", command = paste("git", command)))
      expect_equal(git("status --short"), join_lines(system("git status --short", intern = TRUE)))
      expect_equal(git("last"), "A \"B\" C:First")
      expect_no_match(git("config --list"), "planted")
    })
  }
  expect_match(result_of(uses("bash", command = "git diff | tail -2")), "^-old\n\\+new$")
  expect_match(
    result_of(uses("bash", command = "git commit -am Second")),
    "call again with unconfined"
  )
})
