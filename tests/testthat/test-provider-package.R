# Installs a real tool package into the first library.
install_tool_package <- function(name, fields, extension, .env = parent.frame()) {
  folder <- file.path(withr::local_tempdir(), name)
  description <- c(
    paste("Package:", name),
    "Version: 1.0",
    "Title: Tools",
    "Description: Tools.",
    "License: MIT",
    fields
  )
  write_files(
    "{folder}/DESCRIPTION" := paste0(description, "\n", collapse = ""),
    "{folder}/NAMESPACE" := "export(hal_extension)\n",
    "{folder}/R/tools.R" := paste(
      c("hal_extension <- function()", deparse(rlang::enexpr(extension))),
      collapse = "\n"
    )
  )
  callr::rcmd("INSTALL", c("--no-test-load", "-l", .libPaths()[[1]], folder), fail_on_status = TRUE)
  withr::defer(if (isNamespaceLoaded(name)) unloadNamespace(name), .env)
}

test_that("a tool package is loaded once, when needed, and adds only what it lists", {
  model <- local_model()
  withr::local_temp_libpaths()
  withr::local_options(loads = 0)
  pipelines <- pipelines_of(
    "tool T : Tracker() agent A [pack/x] pipeline Go(): |> T.go() |> System.Shout() as loud |> A.go()"
  )
  expect_equal(nrow(pipelines$validate()), 3)
  install_tool_package(
    "packtools",
    c(
      "Config/hal/providers: Tracker,\n  R, Forgotten",
      "Config/hal/systems: Shout",
      "Config/hal/prefixes: pack/, openai/"
    ),
    {
      options(loads = getOption("loads") + 1)
      for (name in c("Tracker", "R", "Unlisted")) {
        hal::hal_register_provider(name, function(call, services) "packed")
      }
      hal::hal_register_system("Shout", function(call) toupper(call$current))
      hal::hal_on_system_event(function(event) stop("unlisted"))
      hal::hal_register_adapter(hal::hal_adapter_openai(
        "pack",
        c("pack/", "openai/", "extra/"),
        paste0(Sys.getenv("OPENAI_BASE_URL"), "/pack")
      ))
    }
  )
  expect_equal(nrow(pipelines$validate()), 0)
  expect_equal(flow("tool T : R('toupper')", "|> T.toupper()", "a"), "A")
  expect_false(isNamespaceLoaded("packtools"))

  pipelines$plan()
  expect_true(isNamespaceLoaded("packtools"))
  pipelines$run("Go")
  expect_equal(list(pipelines$last_run()$data$loud, getOption("loads")), list("PACKED", 1))
  hush(flow("agent A [openai/x]", "|> A.go() |> System.Notify()"))
  expect_equal(paths_of(model), c("/v1/pack/chat/completions", "/v1/chat/completions"))
  expect_equal(flow("tool T : R('toupper')", "|> T.toupper()", "a"), "A")
  expect_code(flow("tool T : Unlisted()", "|> T.go()"), "TOOL_CONFIG", "no provider")
  expect_code(flow("tool T : Forgotten()", "|> T.go()"), "TOOL_CONFIG", "does not register")
  expect_code(flow("agent A [extra/x]", "|> A.go()"), "MODEL_CONFIG")

  install_tool_package("othertools", "Config/hal/providers: Tracker", {
    hal::hal_register_provider("Tracker", function(call, services) "other")
  })
  expect_code(pipelines$run("Go"), "TOOL_CONFIG", "othertools and packtools")
  getExportedValue("othertools", "hal_extension")()
  expect_equal(flow("tool T : Tracker()", "|> T.go()"), "other")
})
