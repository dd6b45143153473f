# Above this many requests on a subscription, the user must agree.
max_unasked_requests <- 50
# On a CLI, each running row needs a process of its own, so few may run at a time.
max_subscription_rows <- 4

#' Ask about many rows
#'
#' Sends one prompt for each element of a vector or row of a data frame, several at a time, and
#' returns the answers in order, so it fits in `dplyr::mutate()`. No row sees another.
#'
#' A row with a missing input gives `NA` with no request. A row that fails gives `NA` too, and there
#' is one warning for the call. An error that would affect every row, such as a quota or sign-in
#' error, stops the call. After such an error, or Ctrl-C, `hal_partial()` returns the rows that were
#' finished. If the server reports a rate limit, hal halves the number of requests at a time, and
#' then raises it gradually.
#'
#' `max_cost` covers the whole call: once it is reached no more rows are begun. On a subscription
#' (Copilot, Claude Code, Codex or an editor) at most 4 rows run at a time, and hal asks you before it
#' makes more than 50 requests, unless you set `.max_requests`. Since it sends values, `hal_map()`
#' is refused if `share_data` is `"schema"`.
#'
#' @inheritSection hal_extract Types
#' @inheritSection hal Attachments
#' @param .x A vector, a list or a data frame.
#' @param prompt One string, in which `{.x}` stands for the element, and `{column}` for a row's
#'   value. Nothing is evaluated, and `{{name}}` gives `{name}`. If the prompt mentions neither
#'   `{.x}` nor a column, the element or the whole row is added at its end.
#' @param type The type of each answer. For `character()` it is the reply's text.
#' @param ... More named values for `prompt`, each of length one or as long as `.x`.
#' @param .model A model id, or an [ellmer chat][hal_ellmer]. `NULL` means `default_model`.
#' @param .concurrency The most requests at a time, up to 256.
#' @param .cache A folder that keeps each answer as it comes. A later call asks only for the rows
#'   that are not there. An answer is used again only for the same prompt, model id, `effort`, system prompt,
#'   type and tools; what a tool returned is not compared. Several processes can share the folder.
#' @param .tools The names of tools that each row may use: hal's, or your
#'   [registered ones][hal_register_tool]. Calls run one at a time, under your `permission_policy`,
#'   and each row's R code has an environment of its own.
#' @param .max_requests The most prompts to send. If more rows than this are missing from the cache,
#'   it is an error and nothing is sent. Asking the model to correct an answer of the wrong type
#'   counts as a prompt too, so leave some room for that.
#' @param .attach Files to send with the prompts: one path for each row, one path for all of them, or
#'   a list with the paths of each row. See the section on attachments. `.cache` goes by a file's
#'   contents, so a row whose file has changed is asked again.
#' @param .unique `TRUE` asks each distinct prompt once, and gives its answer to every row that has
#'   it. `FALSE` asks each row, so that repeats are separate samples. `NULL` is `TRUE` with a
#'   `.cache`; otherwise each row is asked, and a message says so if most prompts are repeats.
#' @param result What `hal_map()` returned, or `hal_partial()`. The default is the latest.
#' @returns `hal_map()` and `hal_partial()`: for a type of one value, a vector. For a record, a data
#'   frame with its fields; for a table or many values, one with the list column `value`.
#'
#'   `hal_problems()`: a data frame of the `row` and `error` of each row that has no answer. Rows
#'   with a missing input are not listed.
#' @seealso `vignette("data-work")`
#' @export
#' @examples
#' \dontrun{
#' reviews <- data.frame(text = c("Loved it", "Broke in a week"))
#' mood <- factor(levels = c("pos", "neg"))
#' reviews$mood <- hal_map(reviews, "Is this review positive? {text}", mood, .cache = "moods")
#' hal_problems()
#'
#' files <- list.files("invoices", "[.]pdf$", full.names = TRUE)
#' fields <- list(supplier = character(), total = double())
#' hal_map(basename(files), "Read the invoice {.x}.", fields, .attach = files)
#' }
hal_map <- function(
  .x,
  prompt,
  type = character(),
  ...,
  .model = NULL,
  .concurrency = 16,
  .cache = NULL,
  .tools = character(),
  .max_requests = NULL,
  .attach = NULL,
  .unique = NULL
) {
  call <- environment()
  env <- parent.frame()
  checker(\(x) TRUE, "a vector or a data frame")(.x)
  check_text(prompt)
  check_model(.model, null = TRUE)
  checker(\(x) is_number(x, 1, whole = TRUE) && x <= 256, "a whole number from 1 to 256")(
    .concurrency
  )
  check_text(.cache, null = TRUE)
  check_names(.tools)
  checker(\(x) is_number(x), "a number, 0 or more")(.max_requests, null = TRUE)
  check_flag(.unique, null = TRUE)
  template <- template_new(.x, prompt, rlang::list2(...), call)
  files <- attach_rows(.attach, NROW(.x), call)
  plain <- identical(type, character())
  type <- type_read(type, call)
  answers <- answers_new(type$empty, NROW(.x), if (!is.data.frame(.x)) names(.x))
  if (!NROW(.x)) {
    return(answers_result(the$answers <- answers))
  }

  settings <- settings_read()
  verb <- verb_new(
    .model,
    if (plain) prompt_file("map") else type_instructions(type),
    call,
    settings
  )
  agent <- verb$agent
  agent$tools <- map_tools(.tools, settings, call)
  subscription <- verb$route$backend %in% backends
  unique <- .unique %||% if (!is.null(.cache)) TRUE
  answers_share(answers, map_sources(template, files, NROW(.x), unique, settings$session_quiet))
  bar <- if (!settings$session_quiet) map_bar(NROW(.x), call)
  rows <- list(
    prompts = function(rows, sending) {
      # Left to itself, R lets a hundred megabytes of used prompts and answers pile up.
      if (rows[[length(rows)]] %% 8192 == 0) {
        gc(verbose = FALSE, full = FALSE)
      }
      is_own <- (answers$sources[rows] %||% rows) == rows
      prompts <- rep(NA_character_, length(rows))
      if (any(is_own)) {
        prompts[is_own] <- template_fill(template, rows[is_own])
      }
      prompts[vapply(files[rows], anyNA, NA)] <- NA
      if (sending) {
        if (any(!is.na(prompts))) {
          check_shareable(prompts[!is.na(prompts)], "these rows", settings, call)
        }
        answers_skip(answers, rows[is_own & is.na(prompts)])
      }
      I(prompts)
    },
    requests = \(requests) check_requests(requests, .max_requests, verb$route, call),
    ended = \(report) answers_add(answers, report)
  )
  batch <- list(
    count = NROW(.x),
    concurrency = min(.concurrency, if (subscription) max_subscription_rows),
    cache = if (!is.null(.cache)) absolute_path(path.expand(.cache)),
    attach = if (!is.null(files)) lapply(files, \(paths) I(paths[!is.na(paths)])),
    counted = subscription || !is.null(.max_requests),
    max_requests = if (!is.null(.max_requests)) floor(min(.max_requests, 2^53)),
    signature = list(
      settings$system_prompt,
      I(sort(.tools, method = "radix")),
      unname(lapply(agent$tools, tool_for_rust)),
      # These variables choose a CLI's default model, so a cached answer depends on them.
      if (subscription) Sys.getenv(c("ANTHROPIC_MODEL", "COPILOT_MODEL"))
    )
  )
  # An answer that was cached with no effort set stays valid.
  batch$signature <- c(batch$signature, settings$effort)
  request <- request_new(
    list(rows = batch),
    settings,
    verb$route,
    env,
    instructions = verb$instructions,
    tools = .tools,
    answer = if (!plain) type$schema,
    rows = rows
  )
  presenter <- presenter_and(
    console_presenter(settings, "none"),
    wait = \() map_bar_update(bar, answers),
    done = \(outcome) {
      if (outcome$stop_reason == "interrupted") hal_inform("\n", answers_kept(answers))
    }
  )
  the$answers <- answers
  outcome <- drive_now(agent, request, presenter)
  # A tool may have called `hal_map()` too.
  the$answers <- answers
  lapply(bar, cli::cli_progress_done)
  if (!is.null(outcome$error)) {
    outcome$error$hint <- paste(outcome$error$hint, answers_kept(answers))
    stop(failure_condition(outcome$error, call))
  }
  answers_warn(answers)
  answers_result(answers)
}

#' @rdname hal_map
#' @export
hal_problems <- function(result = hal_partial()) {
  problems <- attr(result, "problems", exact = TRUE)
  list2DF(list(row = as.integer(problems$row), error = as.character(problems$error)))
}

#' @rdname hal_map
#' @export
hal_partial <- function() {
  if (is.null(the$answers)) {
    hal_stop(
      c("There are no rows.", i = "`hal_map()` has not been called in this session."),
      "no_rows"
    )
  }
  answers_result(the$answers)
}

map_tools <- function(names, settings, call) {
  tools <- if (length(names)) session_tools()
  all <- c(builtin_tool_names(), names(tools))
  offered <- intersect(all, settings$tools %||% all)
  if (!all(names %in% offered)) {
    stop_bad_argument(
      ".tools",
      sprintf("`.tools` names what is not on offer: %s.", listed(setdiff(names, offered))),
      i = sprintf("The tools are %s.", listed(offered, 20)),
      call = call
    )
  }
  as.list(tools[intersect(names(tools), names)])
}

check_requests <- function(requests, most, route, call) {
  needs <- sprintf("This needs %s requests to %s.", commas(requests), route$destination)
  allowed <- if (is.null(most)) {
    requests <= max_unasked_requests ||
      confirm(paste(needs, "Each counts against your plan. Go on?"))
  } else {
    # A model's code can't use `.max_requests` to skip the user's consent on a subscription.
    requests <= most &&
      (!is_model_calling() || !route$backend %in% backends || requests <= max_unasked_requests)
  }
  if (!allowed) {
    hal_stop(
      c(
        paste(needs, "None was sent."),
        i = sprintf("To allow them, pass `.max_requests = %.0f`.", requests)
      ),
      "max_requests",
      call = call
    )
  }
  TRUE
}

map_bar <- function(count, frame) {
  cli::cli_progress_bar(
    total = count,
    format = "{cli::pb_bar} {cli::pb_status}",
    status = "",
    auto_terminate = FALSE,
    .envir = frame
  )
}

map_bar_update <- function(bar, answers) {
  usage <- answers$usage
  if (!is.null(bar) && !is.null(usage)) {
    status <- c(
      paste0(commas(answers$finished + answers$failed), "/", commas(answers$count), " rows"),
      paste(commas(answers$failed), "failed"),
      paste(commas(usage$input_tokens + usage$output_tokens), "tokens"),
      if (!is.null(usage$cost)) sprintf("$%.2f", usage$cost)
    )
    cli::cli_progress_update(
      set = answers$finished + answers$failed,
      status = paste(status, collapse = ", "),
      id = bar
    )
  }
}
