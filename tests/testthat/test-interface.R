# The names, argument order and defaults that scripts for hal 0.1.4 rely on. Later
# arguments may be added.

signatures <- rlang::exprs(
  hal(..., model = NULL, use_env = NULL, reset = FALSE, inspect = FALSE),
  hal_ask(.data, ...),
  hal_do(.data, ..., .model = NULL, .retries = NULL, .verify = NULL),
  hal_excel(path, sheet = 1, model = NULL, tolerance = NULL, retries = NULL),
  hal_reset(mode = NULL),
  hal_history(role = NULL, pattern = NULL, format = c("console", "data.frame", "text"), n = NULL),
  hal_plan(),
  hal_usage(tiers = NULL),
  hal_quota(),
  hal_models(client = NULL),
  hal_model_info(id = NULL, client = NULL),
  hal_available(backend = NULL),
  hal_status(),
  hal_setup(force = FALSE, quiet = FALSE, backend = NULL),
  hal_install_bridge(local_path = NULL, force = FALSE),
  hal_bridge_status(),
  hal_config(),
  hal_configure(
    use_colors = NULL,
    stream = NULL,
    stream_speed = NULL,
    default_model = NULL,
    system_prompt = NULL,
    eval_denylist = NULL,
    credential_action = NULL,
    eval_timeout = NULL,
    prompt_timeout = NULL,
    prompt_timeout_cold = NULL,
    edit_in_place = NULL,
    do_retries = NULL,
    do_on_fail = NULL,
    verify = NULL,
    plot_vision = NULL,
    permission_policy = NULL,
    session_quiet = NULL,
    init_quiet = NULL,
    show_thoughts = NULL,
    backend = NULL,
    quiet = FALSE
  ),
  hal_tool(fn, name = NULL, description = NULL, types = NULL),
  hal_register_tool(fun, name = NULL, description = NULL, types = NULL),
  hal_register_tools(tools),
  hal_register_tool_specs(specs),
  hal_tools(),
  hal_register_package_tools(pkg, fns = NULL, exclude = NULL, prefix = NULL),
  hal_chat(
    model = NULL,
    system_prompt = NULL,
    client = NULL,
    echo = NULL,
    on_text = NULL,
    on_tool_call = NULL,
    on_thought = NULL,
    mode = NULL,
    permission_policy = NULL,
    quiet = FALSE
  ),
  hal_client(
    model = NULL,
    cli_path = NULL,
    permission_policy = NULL,
    on_text = NULL,
    on_tool_call = NULL,
    on_thought = NULL,
    quiet = FALSE
  )
)

methods <- list(
  HalChat = rlang::exprs(
    chat(..., timeout = NULL),
    register_tool(tool),
    register_tools(tools),
    get_turns(include_system_prompt = FALSE),
    last_response(),
    last_turn(),
    last_tool_calls(),
    switch_model(model),
    set_mode(mode = c("agent", "plan", "autopilot")),
    cancel(),
    get_model(),
    get_client(),
    clone(deep = FALSE)
  ),
  HalClient = rlang::exprs(
    start(),
    stop(),
    prompt(text, timeout = NULL),
    register_tools(tools),
    switch_model(model, timeout = 10),
    set_mode(mode = c("agent", "plan", "autopilot"), timeout = 10),
    cancel(),
    get_session_id(),
    is_alive(),
    read_stderr(),
    get_rate_limit(),
    clone(deep = FALSE)
  )
)

expect_signature <- function(fun, signature) {
  wanted <- as.list(signature)[-1]
  wanted <- ifelse(
    rlang::have_name(wanted),
    paste(names_of(wanted), "=", vapply(wanted, deparse1, "")),
    paste(vapply(wanted, deparse1, ""), "= ")
  )
  formals <- as.list(formals(fun))
  actual <- paste(names(formals), "=", vapply(formals, deparse1, ""))
  expect_equal(
    actual[seq_along(wanted)],
    as.character(unname(wanted)),
    label = rlang::call_name(signature)
  )
}

test_that("the 26 functions and 2 classes have their signatures", {
  expect_length(signatures, 26)
  for (signature in signatures) {
    expect_signature(getExportedValue("hal", rlang::call_name(signature)), signature)
  }
  for (class in names(methods)) {
    public <- getExportedValue("hal", class)$public_methods
    for (signature in methods[[class]]) {
      expect_type(public[[rlang::call_name(signature)]], "closure")
      expect_signature(public[[rlang::call_name(signature)]], signature)
    }
  }
  expect_equal(formals(HalChat$public_methods$initialize), formals(hal_chat))
  expect_equal(formals(HalClient$public_methods$initialize), formals(hal_client))
})

test_that("results have their shapes and visibility", {
  local_backend("claude")
  shape <- function(expr) {
    result <- hush(withVisible(expr))
    c(if (!result$visible) "invisible", class(result$value)[[1]], names(result$value))
  }
  expect_equal(shape(hal("Go")), c("invisible", "character"))
  expect_equal(shape(hal(inspect = TRUE)), c("list", "active", "model", "turns", "tools"))
  expect_equal(shape(hal_history()), c("invisible", "NULL"))
  expect_equal(
    shape(hal_history(format = "data.frame")),
    c("data.frame", "role", "content", "n_tool_calls")
  )
  expect_equal(shape(hal_usage())[1:5], c("hal_usage", "model", "turns", "tier", "units"))
  columns <- c(
    "id",
    "name",
    "description",
    "provider",
    "family",
    "usage",
    "multiplier",
    "is_default",
    "context_window",
    "release_date"
  )
  expect_equal(shape(hal_models()), c("data.frame", columns))
  expect_equal(shape(hal_model_info("haiku")), c("list", columns, "meta"))
  expect_equal(shape(hal_model_info()), c("invisible", "character"))
  expect_equal(
    shape(hal_status()),
    c(
      "invisible",
      "list",
      "backend",
      "backend_source",
      "available",
      "detail",
      "session_active",
      "model",
      "next_step"
    )
  )
  expect_equal(shape(hal_setup()), c("invisible", "logical"))
  expect_equal(
    shape(hal_configure(use_colors = FALSE, stream_speed = "fast")),
    c("invisible", "list", "colors", "speed")
  )
  expect_equal(
    shape(hal_register_tool(date)),
    c("invisible", "list", "name", "description", "fun", "parameters")
  )
  client <- hal_client()
  expect_equal(
    shape(client$prompt("Go")),
    c("hal_response", "text", "stop_reason", "tool_calls", "thoughts", "events")
  )
  expect_equal(
    shape(hal_chat(client = client)$last_turn()),
    c("hal_turn", "role", "content", "tool_calls", "thoughts")
  )
  expect_equal(shape(client$stop())[1:2], c("invisible", "HalClient"))
  for (empty in list(shape(hal_plan()), shape(hal_quota()), shape(hal_reset()))) {
    expect_equal(empty, c("invisible", "NULL"))
  }
})

test_that("conditions have their classes", {
  local_model(!!!rep(list(list(status = 404)), 4))
  classes <- function(expr, kind) {
    intersect(
      class(rlang::catch_cnd(hush(expr), kind)),
      c(
        paste0(
          "hal_",
          c("transport_error", "do_error", "do_warning", "ask_warning", "error", "warning")
        ),
        "rlang_error"
      )
    )
  }
  expect_equal(classes(hal("Go"), "error"), c("hal_transport_error", "hal_error", "rlang_error"))
  expect_equal(classes(hal_do("Go"), "error"), c("hal_do_error", "hal_error", "rlang_error"))
  expect_equal(classes(hal_ask("Go"), "warning"), c("hal_ask_warning", "hal_warning"))
  options(hal.do_on_fail = "warn")
  expect_equal(classes(hal_do("Go"), "warning"), c("hal_do_warning", "hal_warning"))
})

test_that("each export has a help page with an example", {
  pages <- tools::Rd_db("hal", lib.loc = .libPaths())
  pages <- Filter(\(page) length(rd_parts(page, "\\examples")) > 0, pages)
  aliases <- unlist(lapply(pages, \(page) vapply(rd_parts(page, "\\alias"), rd_text, "")))
  expect_equal(setdiff(getNamespaceExports("hal"), aliases), character())
})
