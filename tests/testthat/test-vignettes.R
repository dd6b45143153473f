# The vignettes build with no model, so most of their code runs only here. test-render.R runs that
# of "documents", and test-pipeline-agent.R that of "custom-tools".

vignette_code <- function(name) {
  blocks <- fenced_blocks(read_file(source_path(sprintf("vignettes/%s.Rmd", name))))
  shown <- Filter(\(block) grepl("^\\{r(?!.*include = FALSE)", block$info, perl = TRUE), blocks)
  parse(text = as.character(unlist(lapply(shown, `[[`, "lines"))))
}

# Runs it as the console would, and returns its objects.
vignette_run <- function(name) {
  env <- new.env(parent = globalenv())
  hush(source(exprs = vignette_code(name), local = env, print.eval = TRUE))
  env
}

test_that("every vignette with code has a test that runs it", {
  names <- tools::file_path_sans_ext(list.files(source_path("vignettes"), "Rmd$"))
  expect_setequal(
    Filter(\(name) length(vignette_code(name)) > 0, names),
    c(
      "hal",
      "agent-tools",
      "backends",
      "data-work",
      "mcp",
      "hardening",
      "documents",
      "custom-tools"
    )
  )
})

test_that("\"hal\" asks, undoes, pipes and extracts", {
  model <- local_model(
    list(body = list(data = list(list(id = "claude-sonnet-5")))),
    runs("plot(mpg ~ wt, cars)"),
    says("Heavy cars use more."),
    runs("cars <- head(cars[order(cars$wt), ], -3)"),
    says("Dropped."),
    says("cyl and gear."),
    says("```r\naggregate(mpg ~ cyl, .data, mean)\n```"),
    says("\"Lotus Europa\""),
    says("false", on = "a European car?")
  )
  withr::local_pdf(NULL)
  env <- vignette_run("hal")
  expect_match(sent(model), "changed: cars", ignore.case = TRUE)
  expect_identical(env$cars, mtcars)
  expect_equal(parse("analysis.R")[[1]], quote(plot(mpg ~ wt, cars)), ignore_attr = TRUE)
  expect_no_match(read_file("analysis.R"), "order")
  expect_equal(env$by_cylinders$cyl, c(4, 6, 8))
  expect_equal(env$lightest, "Lotus Europa")
  expect_equal(env$is_european, rep(FALSE, 3))
})

test_that("\"agent-tools\" calls each kind of tool", {
  steps <- list(
    uses("grep", pattern = "read"),
    uses("in_stock", part = "bolt"),
    uses("toTitleCase", text = "'the spring survey'"),
    uses("to_cm", inches = 10),
    uses("in_stock", part = "washer")
  )
  model <- local_model(!!!unlist(lapply(steps, list, list(echo = TRUE)), recursive = FALSE))
  write_files(report.R = "survey <- read.csv('survey.csv')\n")
  env <- vignette_run("agent-tools")
  expect_named(offered(bodies(model)[[1]]), c("view", "grep", "glob"))
  expect_match(sent(model), "survey.csv.*140.*The Spring Survey.*25\\.4")
  expect_equal(env$answer, "0")
})

test_that("\"backends\" takes one conversation through a CLI, a vendor, Ollama and an adapter", {
  skip_without_npm_packages()
  model <- local_backend("api")
  withr::local_envvar(OLLAMA_HOST = model$url, LAB_URL = paste0(model$url, "/lab"))
  vignette_run("backends")
  asked <- unlist(lapply(bodies(model), `[[`, "model"))
  expect_match(asked[[1]], "claude")
  expect_equal(utils::tail(asked, 3), c("gpt-5.6", "qwen3", "my-model"))
  expect_match(prompts(model)[[1]], "viridis")
})

test_that("\"data-work\" extracts, maps, caches, saves and resumes", {
  model <- local_model(
    says("{\"column\": \"wt\", \"r_squared\": 0.75}", on = "predicts mpg"),
    says("{\"stars\": 4, \"faulty\": false}", on = "Rate this review"),
    says("{\"supplier\": \"Acme\", \"total\": 12}", on = "application/pdf"),
    says("good", on = "Boils"),
    says("bad", on = "Flickers")
  )
  dir.create("invoices")
  a_pdf("invoices/march.pdf")
  env <- vignette_run("data-work")
  expect_equal(env$invoices$total, 12)
  expect_equal(env$best$r_squared, 0.75)
  expect_equal(as.character(env$reviews$mood), c("good", "bad", NA))
  expect_equal(as.character(env$moods), c("good", "bad", NA))
  asked <- vapply(bodies(model), \(body) grepl("good or bad", toString(body$messages)), NA)
  expect_equal(sum(asked), 2)
  expect_match(read_file("analysis.json"), "kilograms")
})

test_that("\"mcp\" uses a server and serves the session", {
  model <- local_model(uses("demo__get-sum", a = 2, b = 3))
  # The same server, as tools/test installed it.
  npx <- fake_program("npx", paste("exec", shQuote(node), shQuote(everything_server())))
  withr::local_path(dirname(npx))
  rlang::local_interactive()
  vignette_run("mcp")
  expect_match(results(model), "2 and 3 is 5")
})

test_that("the recipes of \"hardening\" take effect", {
  local_model()
  withr::defer(knitr::opts_chunk$set(refresh = NULL))
  vignette_run("hardening")
  expect_error(ask(model = "openai/scripted"), "allowed_models", class = "hal_error")
  hush(hal_configure(allowed_models = "once/*", tools = c("eval_r", "bash"), share_data = "all"))
  expect_equal(r_result("1 + 1"), "[1] 2")
  expect_match(result_of(uses("bash", command = "ls")), "not in this job")
})
