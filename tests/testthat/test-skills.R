write_skill <- function(folder, description, body = "Body", name = basename(folder), more = NULL) {
  lines <- c("---", paste("name:", name), paste("description:", description), more, "---", body)
  write_files("{folder}/SKILL.md" := join_lines(lines))
}

loads <- function(name, ...) uses("skill", name = name, ...)

for (backend in all_backends) {
  test_that(paste("only names and descriptions are sent until a skill is loaded:", backend), {
    model <- local_backend(backend, says("One."), loads("weights"))
    write_skill(".agents/skills/weights", "How to weight", "Use w_final.")
    ask("One")
    expect_match(sent(model), "- weights: How to weight")
    expect_no_match(sent(model), "w_final")
    ask("Two")
    expect_match(results(model), "Use w_final.", fixed = TRUE)
    expect_equal(sum(grepl("How to weight", prompts(model))), 1)
  })
}

test_that("skills come from the project, the user and attached packages, nearest first", {
  model <- local_model()
  write_files(DESCRIPTION = "Package: a")
  write_skill("R/.claude/skills/a", "near")
  write_skill(".agents/skills/a", "planted")
  write_skill(".claude/skills/shiny-app", "root")
  write_skill("../.agents/skills/a", "planted")
  write_skill("../elsewhere/b", "linked at home")
  dir.create("../.claude/skills", recursive = TRUE)
  file.symlink(normalizePath("../elsewhere/b"), "../.claude/skills/b")
  write_skill("../library/demo/skills/c", "packaged")
  withr::local_dir("R")
  ask("One")
  package <- attach(NULL, name = "package:demo")
  withr::defer(detach("package:demo"))
  attr(package, "path") <- path.expand("~/library/demo")
  ask("Two")
  expect_match(prompts(model)[[1]], "- a: near\n- shiny-app: root\n- b: linked at home\n\nOne")
  expect_match(prompts(model)[[2]], "- c: packaged")
  expect_no_match(sent(model), "planted")
  skills <- hal_skills()
  expect_equal(skills$name, c("a", "shiny-app", "b", "c", "quarto-report", "r-package"))
  expect_equal(skills$source, c("project", "project", "user", "package", "hal", "hal"))
})

test_that("the tool's description names each of hal's own skills, and each loads", {
  model <- local_model()
  ask()
  skills <- hal_skills()
  expect_equal(skills$problem, rep(NA_character_, 3))
  for (name in skills$name) {
    expect_match(offered(last_body(model))$skill$description, name)
    expect_match(result_of(loads(name)), paste0("^\\[Instructions of the skill ", name, "\\]\n."))
  }
  expect_match(result_of(loads("shiny")), "no skill named \"shiny\". There are: .*shiny-app")
})

test_that("a skill as Windows saves it reads the same", {
  local_session()
  text <- "\ufeff---\r\nname: a\r\ndescription: >\r\n  Le café:\r\n  noir\r\n---\r\nUn\r\ndeux\r\n"
  latin <- iconv(substring(text, 2), "UTF-8", "latin1", toRaw = TRUE)[[1]]
  for (bytes in list(charToRaw(text), iconv(text, "UTF-8", "UTF-16LE", toRaw = TRUE)[[1]], latin)) {
    write_files(`.agents/skills/a/SKILL.md` = bytes)
    expect_equal(hal_skills()$description[[1]], "Le café: noir")
    expect_equal(result_of(loads("a")), "[Instructions of the skill a]\nUn\ndeux")
  }
})

test_that("a broken skill is named once and skipped", {
  model <- local_model()
  write_skill(".agents/skills/good", "Fine")
  write_files(
    `.agents/skills/bare/SKILL.md` = "# planted",
    `.agents/skills/image/SKILL.md` = as.raw(c(137, 80, 0, 0)),
    `.agents/skills/huge/SKILL.md` = strrep("a", 3e5),
    `.agents/skills/README.md` = "no skill"
  )
  said <- paste(unlist(shown(hal("One"))), collapse = " ")
  expect_match(said, "skills/bare, because it does not start.*huge.*256.*image.*not text")
  expect_no_match(paste(unlist(shown(hal("Two"))), collapse = " "), "Skipped")
  expect_match(prompts(model)[[1]], "skill tool]\n- good: Fine\n\nOne", fixed = TRUE)
  expect_equal(is.na(hal_skills()$problem[1:4]), c(FALSE, TRUE, FALSE, FALSE))
})

test_that("a skill reaches no file outside its bounds, and none that is private", {
  local_session()
  write_skill("../outside", "planted", "planted")
  write_skill(".agents/skills/a", "Fine")
  write_skill(".agents/skills/hidden", "planted")
  write_skill("../.agents/skills/own", "Fine")
  write_files(`.agents/skills/a/notes/x.md` = "Kept", `.agents/skills/a/ids.csv` = "planted")
  file.symlink(normalizePath("../outside"), ".agents/skills/linked")
  file.symlink(normalizePath("../outside/SKILL.md"), ".agents/skills/a/link.md")
  options(hal.private = c("hidden/", "ids.csv"))
  expect_no_match(toString(hal_skills()), "planted|hidden")
  expect_match(hal_skills()$problem[[2]], "leads out of the project")
  expect_match(result_of(loads("a")), "`file`: link.md, notes/x.md]", fixed = TRUE)
  expect_equal(result_of(loads("a", file = "notes/x.md")), "Kept")
  for (file in c(
    "link.md",
    "ids.csv",
    "../../../../outside/SKILL.md",
    normalizePath("../outside/SKILL.md")
  )) {
    expect_match(result_of(loads("a", file = file)), "^Error: .*(leads out|private)", label = file)
  }
  expect_match(result_of(loads("own", file = "../../../outside/SKILL.md")), "leads out")
  expect_match(result_of(loads("linked")), "no skill named")
})

test_that("a skill grants no permission, and passes the scanner", {
  command <- uses("bash", command = "touch made", unconfined = TRUE)
  model <- local_model(loads("a"), command)
  more <- c("allowed-tools: Bash(touch *) bash", "disable-model-invocation: true")
  write_skill(".agents/skills/a", "planted", github_token, more = more)
  expect_warning(ask(), class = "hal_warning_secret")
  expect_match(results(model)[[1]], "[REDACTED]", fixed = TRUE)
  expect_match(results(model)[[2]], "nobody to approve")
  expect_no_match(sent(model), "planted")
})

test_that("the list stays within its cap, and a long skill comes in parts", {
  model <- local_model()
  for (i in 1:90) {
    write_skill(
      sprintf(".agents/skills/s%02d", i),
      strrep("word ", 100),
      sprintf("line %d", 1:2500)
    )
  }
  expect_match(paste(unlist(shown(hal("Go"))), collapse = " "), "too many skills")
  expect_lt(nchar(prompts(model), "bytes"), 8600)
  expect_match(result_of(loads("s90")), "line 1\n.*More follows: read part 2")
  expect_match(result_of(loads("s90", part = 2)), "line 2500$")
})

test_that("a loaded skill survives each shortening, and saving", {
  model <- local_model(
    says("A summary.", on = "You summarise"),
    loads("a"),
    !!!rep(list(runs("cat(sprintf('%x', as.integer(runif(700) * 1e9)))")), 8)
  )
  body <- paste("Rule", 1:100, collapse = "\n")
  write_skill(".agents/skills/a", "Rules", body)
  options(hal.context_tokens = 5000)
  has_it_once <- \() {
    expect_length(gregexpr(body, toString(unlist(last_body(model))), fixed = TRUE)[[1]], 1)
  }
  ask()
  expect_match(results(model), "Output dropped", all = FALSE)
  expect_match(prompts(model)[[1]], body, fixed = TRUE)
  hush(hal_compact())
  hush(hal_save("../saved.json"))
  hush(hal_resume("../saved.json"))
  ask("Again")
  expect_length(results(model), 0)
  expect_match(prompts(model)[[1]], body, fixed = TRUE)
  has_it_once()
})

test_that("without the tool, no skill is listed", {
  model <- local_model()
  write_skill(".agents/skills/a", "planted")
  options(hal.tools = "view")
  ask()
  expect_no_match(sent(model), "planted")
})
