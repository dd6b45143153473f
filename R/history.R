#' Look back at the conversation
#'
#' The turns of [hal()], with the system prompt first.
#'
#' @param role Keep only `"user"`, `"assistant"` or `"system"` turns.
#' @param pattern Keep only those that match this regular expression, in any case.
#' @param format `"console"` prints them; the others return them.
#' @param n Keep only the last `n`.
#' @returns `NULL`, invisibly; a data frame of `role`, `content` and `n_tool_calls`;
#'   or a string `"[role] content"` for each turn.
#' @export
#' @examples
#' hal_history(format = "data.frame")
hal_history <- function(
  role = NULL,
  pattern = NULL,
  format = c("console", "data.frame", "text"),
  n = NULL
) {
  formats <- c("console", "data.frame", "text")
  format <- if (identical(format, formats)) "console" else format
  check_choice(format, formats)
  check_choice(role %||% "user", c("user", "assistant", "system"), "role")
  checker(\(x) is_string(x) && is.null(rlang::catch_cnd(grepl(x, ""))), "a regular expression")(
    pattern,
    null = TRUE
  )
  checker(\(x) is_number(x, whole = TRUE), "a whole number, 0 or more")(n, null = TRUE)
  if (is.null(the$session)) {
    hal_inform("There is no conversation yet.")
    return(switch(format, console = invisible(), data.frame = data.frame(), text = character()))
  }
  turns <- agent_turns(the$session, system_prompt(settings_read()$system_prompt))
  turns <- Filter(
    \(turn) {
      turn$role == (role %||% turn$role) && grepl(pattern %||% "", turn$content, ignore.case = TRUE)
    },
    turns
  )
  turns <- utils::tail(turns, n %||% Inf)
  roles <- vapply(turns, `[[`, "", "role")
  contents <- vapply(turns, `[[`, "", "content")
  if (format == "console") {
    lapply(turns, print)
    return(invisible())
  }
  if (format == "text") {
    return(sprintf("[%s] %s", roles, contents))
  }
  list2DF(list(
    role = roles,
    content = contents,
    n_tool_calls = lengths(lapply(turns, `[[`, "tool_calls"))
  ))
}

#' Count turns, tokens and cost
#'
#' What [hal()], the other verbs and all chats have used since the last
#' [hal_reset()].
#'
#' A cost is the vendor's own figure where it gives one, as OpenRouter and Claude Code do, or that of
#' an [adapter's][hal_adapter_openai] `estimate_cost`. Otherwise it is worked out from the tokens and
#' the [list prices that hal knows][hal_models], so your bill may differ. A model that Ollama runs
#' on your own hardware costs 0. On a subscription, Claude Code's figure is what the API would have
#' charged.
#'
#' @param tiers A named vector such as `c(some_model = "1x")`: how many units one turn of each model
#'   uses. With `NULL`, the copilot backend is asked for its own figures.
#' @returns A data frame, the most used model first: `model`, `turns` (the prompts
#'   that were answered, rows and summaries included), `tier`, `units`, `input_tokens` (which include
#'   `cached_tokens`), `output_tokens` and `cost` in US dollars. What is not known is
#'   `NA`. Its attributes are `total_turns` and `total_units`.
#' @export
#' @examples
#' hal_usage()
hal_usage <- function(tiers = NULL) {
  checker(\(x) is.character(x) && is_all_named(x), "a named character vector")(tiers, null = TRUE)
  column <- function(name) vapply(the$usage, `[[`, 0, name, USE.NAMES = FALSE)
  if (is.null(tiers) && length(the$usage) && active_backend(settings_read()) == "copilot") {
    models <- tryCatch(hal_models(), hal_error = \(error) models_table(list()))
    tiers <- c(set_names(models$usage, models$id), `(default)` = models$usage[models$is_default][1])
  }
  tier <- as.character(c(character(), tiers)[names_of(the$usage)])
  usage <- list2DF(c(
    list(
      model = names_of(the$usage),
      turns = as.integer(column("turns")),
      tier = tier,
      units = column("turns") * multiplier(tier)
    ),
    lapply(set_names(c("input_tokens", "output_tokens", "cached_tokens", "cost")), column)
  ))
  usage <- usage[order(-usage$turns), ]
  structure(
    usage,
    row.names = seq_len(nrow(usage)),
    total_turns = sum(usage$turns),
    total_units = if (nrow(usage) && all(is.na(usage$units))) {
      NA_real_
    } else {
      sum(usage$units, na.rm = TRUE)
    },
    class = c("hal_usage", "data.frame")
  )
}

multiplier <- function(tier) {
  suppressWarnings(as.numeric(sub("x$", "", tier)))
}

usage_add <- function(model, outcome) {
  usage <- outcome$usage
  turns <- outcome$prompts
  if (turns > 0 || usage$input_tokens > 0) {
    counts <- c(
      turns = turns,
      unlist(usage[c("input_tokens", "output_tokens", "cached_tokens")]),
      cost = usage$cost %||% NA
    )
    the$usage[[model]] <- counts + (the$usage[[model]] %||% 0)
  }
}

#' @export
print.hal_usage <- function(x, ...) {
  if (nrow(x)) {
    print.data.frame(x, row.names = FALSE)
  } else {
    cat("No turns yet.\n")
  }
  invisible(x)
}
