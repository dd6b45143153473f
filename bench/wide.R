# The other exported functions, on an input of the usual size and on one ten times that. What
# reaches a model is run on each backend.
source("tests/testthat/helper-backend.R")
source("tests/testthat/helper-mcp.R")
source("bench/helpers.R")

# `prepare(size)` sets things up and returns the function to time, or a named list of them.
scaling <- function(input, size, prepare, rounds = 5) {
  times <- lapply(c(size, 10 * size), function(size) {
    hal_reset(tools = TRUE)
    work <- NULL
    seconds(work <- prepare(size))
    do.call(race, c(rounds, work)) * 1000
  })
  for (name in names(times[[1]])) {
    label <- sprintf("`%s`, %s %s", name, format(size, big.mark = ","), input)
    report(
      label,
      times[[1]][[name]],
      sprintf("ms; %.1f times that for ten times as many", times[[2]][[name]] / times[[1]][[name]])
    )
  }
}
fixed <- function(...) {
  times <- race(5, ...) * 1000
  invisible(Map(report, sprintf("`%s`", names(times)), times, "ms"))
}
numbered <- function(prefix, count) setNames(nm = paste0(prefix, seq_len(count)))

fixed(
  `hal_configure()` = \() hal_configure(max_steps = 50),
  `hal_config()` = hal_config,
  `hal_reset()` = hal_reset,
  `hal_plan()` = hal_plan,
  `hal_quota()` = hal_quota,
  `hal_tools()` = hal_tools,
  `hal_register_system()` = \() hal_register_system("X", \(call) 1),
  `hal_chat()` = \() hal_chat("ollama/x"),
  `hal_register_adapter()` = \() {
    hal_register_adapter(hal_adapter_openai("x", "x/", "http://127.0.0.1:1"))
  },
  `hal_register_provider()` = \() hal_register_provider("X", \(call, services) 1),
  `hal_register_package_tools('stats')` = \() hal_register_package_tools("stats"),
  `hal_mcp_connect(), the reference server` = \() {
    hal_mcp_connect("demo", unname(node), everything_server())
  }
)
hal_mcp_disconnect("demo")

scaling("turns so far", 30, function(size) {
  step <- list(
    on = "\"content\":\"Go\"}]",
    calls = list(tool_call("eval_r", code = "summary(mtcars$mpg)"))
  )
  use_model(list(step, says(strrep("It is so. ", 20))))
  chat <- hal_chat()
  for (turn in seq_len(size)) {
    hal("Go")
    chat$chat("Go")
  }
  hal_save("saved.json")
  list(
    `hal()` = \() hal("Go"),
    `client$prompt()` = \() chat$get_client()$prompt("Go"),
    `chat$last_turn()` = chat$last_turn,
    `hal_history()` = hal_history,
    `hal_usage()` = hal_usage,
    `hal_audit()` = hal_audit,
    `hal_script()` = hal_script,
    `hal_save()` = \() hal_save("saved.json"),
    `hal_resume()` = \() hal_resume("saved.json")
  )
})

scaling("objects and as many files changed", 30, function(size) {
  code <- sprintf(
    "for (i in 1:%d) { assign(paste0('x', i), runif(9)); dput(runif(9), paste0('f', i, '.txt')) }",
    size
  )
  use_model(rep(list(runs(code), says("Done.")), 10))
  take_turn()
  stopifnot(nrow(hal_changes()) >= 2 * size)
  list(
    `hal()` = take_turn,
    `hal_changes(), printed` = \() print(hal_changes()),
    `hal_undo() and hal_redo()` = \() {
      stopifnot(hal_undo()$result == "restored", hal_redo()$result == "restored")
    }
  )
})
rm(list = numbered("x", 300))
unlink(Sys.glob("f*.txt"))

scaling("tools", 30, function(size) {
  use_model(list(says("Done.")))
  build <- \() lapply(numbered("tool", size), \(name) hal_tool(\(a = 1, b = "x") a, name))
  tools <- build()
  hal_register_tools(tools)
  list(
    `hal_tool()` = build,
    `hal_register_tools()` = \() hal_register_tools(tools),
    `hal()` = take_turn
  )
})

scaling("rows in the answer", 1000, function(size) {
  use_model(list(says(jsonlite::toJSON(data.frame(id = seq_len(size), day = "2024-02-29")))))
  type <- data.frame(id = integer(), day = as.Date(character()))
  list(`hal_extract()` = \() stopifnot(nrow(hal_extract("Go", type = type)) == size))
})

scaling("lines of code in one call", 100, function(size) {
  code <- paste(
    sprintf("total <- sum(mtcars$mpg[mtcars$cyl > %d])", seq_len(size)),
    collapse = "\n"
  )
  use_model(rep(list(runs(code), says("Done.")), 10))
  list(`hal()` = take_turn)
})

scaling("chunks", 5, rounds = 3, function(size) {
  use_model(rep(list(runs("mean(mtcars$mpg)"), says("Done.")), size))
  name <- paste0("page", size, ".Rmd")
  writeLines(sprintf("```{hal c%1$d}\nQuestion %1$d\n```\n", seq_len(size)), name)
  list(`knit(), replayed` = \() knitr::knit(name, quiet = TRUE, envir = new.env()))
})

for (backend in all_backends) {
  local({
    model <- use_model(list(
      says("They talked.", on = "You summarise"),
      says("```r\nnrow(.data)\n```", on = "You write R code"),
      says("1", over_bytes = 0),
      list(body = list(data = list(list(id = "scripted"))))
    ))
    home <- withr::local_tempdir()
    local_cleared_environment(c(cli_variables(model), HOME = home, XDG_RUNTIME_DIR = home))
    if (backend == "vscode") {
      start_bridge(model)
    }
    if (backend != "api") {
      hal_configure(backend = backend, quiet = TRUE)
    }
    on <- \(work) setNames(work, paste(names(work), "on", backend))
    do.call(
      fixed,
      on(list(
        `hal_status()` = hal_status,
        `hal_available()` = hal_available,
        `hal_bridge_status()` = hal_bridge_status,
        `hal_model_info()` = \() hal_model_info(hal_models()$id[[1]]),
        `hal_models()` = \() suppressWarnings(hal_models()),
        `hal(), in a new conversation` = take_turn,
        `hal_ask()` = \() hal_ask(mtcars, "Go"),
        `hal_do()` = \() stopifnot(hal_do(mtcars, "Count") == 32),
        `hal_extract()` = \() hal_extract("Go", type = integer())
      ))
    )
    scaling("rows", 4, rounds = 1, \(size) {
      on(list(`hal_map()` = \() stopifnot(hal_map(seq_len(size), "{.x}") == "1")))
    })
    scaling("kB of prompt", 20, rounds = 3, function(size) {
      compact <- function() {
        take_turn()
        hal(strrep("word ", 200 * size))
        stopifnot(hal_compact())
      }
      on(list(`hal() and hal_compact()` = compact))
    })
    hal_reset()
  })
}
