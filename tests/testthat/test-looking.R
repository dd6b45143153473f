local_planning <- function(.env = parent.frame()) {
  local_session(.env)
  withr::local_options(hal.mode = "plan", .local_envir = .env)
}

for (backend in all_backends) {
  test_that(paste("plan mode looks at data and changes none:", backend), {
    model <- local_backend(backend, runs("summary(d$mpg)"), runs("d$mpg <- NULL"))
    d <- mtcars
    hal_reset("plan")
    ask()
    expect_match(results(model)[[1]], "Median.*19.2")
    expect_match(results(model)[[2]], "this is plan mode")
    expect_identical(d, mtcars)
  })
}

test_that("code that only looks runs, and what it assigns is not kept", {
  local_planning()
  withr::local_pdf(NULL)
  withr::local_package("dplyr", warn.conflicts = FALSE)
  d <- data.frame(date = 1:4, system = c("a", "a", "b", "b"), y = c(2, 4, 7, 9))
  write_files(a.csv = "x\n5\n")
  looks <- c(
    "str(d); d[1, ]" = "4 obs",
    "d %>% filter(date > 1) |> group_by(system) |> summarise(across(y, mean))" = "b +8",
    "sapply(d, \\(x, digits = 1) sum(is.na(x)))" = "date +system +y",
    "df <- read.csv('a.csv'); d <- df; d$x" = "^\\[1\\] 5$",
    "fit = lm(y ~ date, d); round(coef(fit)[['date']], 1)" = "^\\[1\\] 2.4$",
    "p <- ggplot2::ggplot(d, ggplot2::aes(date, y)) + ggplot2::geom_point(); p; 'drawn'" = "drawn"
  )
  for (code in names(looks)) {
    expect_match(r_result(code), looks[[code]], label = code)
  }
  expect_equal(c(nrow(d), exists("fit", inherits = FALSE), nrow(hal_checkpoints())), c(4, 0, 0))
})

test_that("any other code is refused, however it is written", {
  local_planning()
  options(hal.permission_policy = "auto-allow")
  write_files(a.csv = "x\n5\n")
  e <- new_environment(list(n = 1, bump = function(...) e$n <- 2))
  table <- data.table::data.table(a = 1)
  head <- function(...) e$n <- 2
  for (code in c(
    "unlink('a.csv')",
    "base::unlink('a.csv')",
    "library(tools)",
    "e$n <- 2",
    "e <<- 2",
    "e$bump()",
    "head(1)",
    "lapply(1, head)",
    "str <- e$bump; str()",
    "table[, a := 2]",
    "lapply('a.csv', unlink)",
    "lapply('a.csv', 'unlink')",
    "lapply('a.csv', base::unlink)",
    "lapply('a.csv', paste0('un', 'link'))",
    "sapply(1, function(x, y = unlink('a.csv')) y)",
    "cat('x', file = 'a.csv')",
    "ggplot2::theme_set(NULL)",
    "summary(1); file.create('b')"
  )) {
    expect_match(r_result(code), "this is plan mode", label = code)
  }
  expect_equal(list(list.files(), read_file("a.csv"), e$n, table$a), list("a.csv", "x\n5\n", 1, 1))
  expect_match(
    r_result("nrow(jitter(sample(3)))"),
    "with jitter(), sample(), and this",
    fixed = TRUE
  )
})

test_that("auto-deny runs no code in plan mode either", {
  local_planning()
  options(hal.permission_policy = "auto-deny")
  expect_match(r_result("1 + 1"), "^Permission denied")
  expect_match(result_of(uses("bash", command = "echo 1")), "^Permission denied")
})

for (policy in c("guarded", "auto-allow")) {
  test_that(paste("plan mode's shell reads git's log and writes nothing:", policy), {
    local_planning()
    options(hal.permission_policy = policy)
    write_files(`tests/t.R` = "t")
    system(
      "git init -q . && git add . && git -c user.name=A -c user.email=a@example.com commit -qm First"
    )
    expect_equal(result_of(uses("bash", command = "git log --format=%s")), "First")
    for (reply in list(
      uses("bash", command = "rm tests/t.R"),
      uses("bash", command = "rm tests/t.R", unconfined = TRUE),
      uses("job", command = "rm tests/t.R")
    )) {
      expect_match(result_of(reply), "this is plan mode", ignore.case = TRUE)
    }
    expect_true(file.exists("tests/t.R"))
  })
}
