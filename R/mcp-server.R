#' Let another agent use this R session
#'
#' Serves `eval_r` (with plots), `r_help` and [your tools][hal_register_tool] over MCP, and
#' prints the line that adds them to a client. Calls run in the global environment while R is
#' idle, and wait while it is busy, so the console stays yours. Each shows there, and passes the
#' same gate and secret scanner as in [hal()]. [hal_undo()] takes back one call at a time.
#'
#' The server listens on loopback only. Its port and the token in its address are new each time it
#' starts, so a client reaches this session or none. Whoever has the address can run R as you.
#'
#' Positron can't ask a question while R is idle, so a call that needs your word is refused there
#' unless you use `block = TRUE`. A call that its
#' client cancels is dropped if it is still waiting; stop a running one with Ctrl-C in R. If you
#' set `allowed_models`, it must include `"mcp"`, since hal can't tell which model a client uses.
#'
#' @param client Whose command to print: `"claude"`, `"copilot"` or `"codex"`. `"json"` prints an
#'   entry for any other client's settings.
#' @param block Whether to wait for calls until R is interrupted. By default it does so only where R
#'   is not interactive, and then stops serving.
#' @returns The server's address, invisibly; `NULL` from `hal_mcp_stop()`.
#' @seealso `vignette("mcp")`, [hal_mcp_connect()]
#' @export
#' @examples
#' \dontrun{
#' hal_mcp_serve("claude")
#' hal_mcp_stop()
#' }
hal_mcp_serve <- function(client = "claude", block = !is_interactive()) {
  check_choice(client, names(client_lines))
  check_flag(block)
  if (!block) {
    check_later("Serving from a console")
  }
  if (is.null(the$served)) {
    the$served <- list2env(c(served_start(environment()), list(agent = agent_new(mode = "agent"))))
    on.exit(hal_mcp_stop())
    serve_turn(environment())
    on.exit()
  }
  url <- the$served$url
  hal_inform(
    "Serving this R session until ",
    if (block) "interrupted" else "hal_mcp_stop()",
    ". Add it to your agent with:"
  )
  cat(sprintf(client_lines[[client]], url), "\n", sep = "")
  utils::flush.console()
  if (block) {
    serve_forever()
  } else {
    serve_listen()
  }
  invisible(url)
}

#' @rdname hal_mcp_serve
#' @export
hal_mcp_stop <- function() {
  if (!is.null(the$served$unlisten)) {
    the$served$unlisten()
  }
  the$served <- NULL
  served_stop()
  invisible()
}

client_lines <- c(
  claude = "claude mcp add --transport http r %s",
  copilot = "copilot mcp add --transport http r %s",
  codex = "codex mcp add r --url %s",
  json = "{\"mcpServers\": {\"r\": {\"type\": \"http\", \"url\": \"%s\"}}}"
)

# Offers the tools as they are now, and runs one call if any is waiting.
serve_turn <- function(call = NULL, can_ask = TRUE) {
  settings <- settings_read(call)
  agent <- the$served$agent
  agent$tools <- Filter(\(tool) tool_source(tool) == "session", as.list(the$session$tools))
  offered <- c("eval_r", "r_help", names(agent$tools))
  route <- list(backend = "mcp", endpoint = list(id = "mcp"))
  tools <- intersect(offered, settings$tools %||% offered)
  request <- request_new("serve", settings, route, tools = tools, call = call)
  presenter <- console_presenter(settings, "all", settings$session_quiet, unexpected = TRUE)
  if (!can_ask) {
    presenter$question <- function(question) {
      hal_inform(
        "Positron can't ask while R is idle. To be asked, run hal_mcp_serve(block = TRUE)."
      )
      silent_presenter$question(question)
    }
  }
  drive_or_stop(agent, request, presenter)
}

serve_safely <- function(can_ask = TRUE) {
  tryCatch(serve_turn(can_ask = can_ask), error = function(error) {
    served_refuse()
    hal_inform("Could not serve a call. ", plain_message(error))
  })
}

serve_forever <- function() {
  on.exit(if (is.null(the$served$unlisten)) hal_mcp_stop())
  while (!is.null(the$served)) {
    if (served_waiting(100)) {
      serve_safely()
    }
    check_interrupt()
  }
}

# Asks later to call `serve_waiting()` when a client's call arrives while R is idle.
serve_listen <- function() {
  served <- the$served
  if (!is.null(served) && is.null(served$unlisten)) {
    wake <- function(ready) {
      served$unlisten <- NULL
      if (served_waiting(0) && rstudio_hand_over("invisible(hal:::serve_waiting())")) {
        # In case the user clears the console's queue.
        later::later(serve_listen, 2, later::global_loop())
      } else {
        serve_waiting()
      }
    }
    served$unlisten <- later_on_socket(wake, served$wake_socket)
  }
}

serve_waiting <- function() {
  if (is.null(the$served)) {
    return(invisible())
  }
  # A turn's code can run later's callbacks. The call must then wait until that turn has ended.
  if (!is.null(turn_running())) {
    return(later::later(serve_waiting, 0.1, later::global_loop()))
  }
  on.exit(serve_listen())
  if (!served_waiting(0)) {
    return(serve_safely())
  }
  cat("\n")
  tryCatch(
    # Ark runs callbacks with interrupts held off.
    allowInterrupts(
      while (served_waiting(0)) {
        serve_safely(can_ask = !in_positron())
      }
    ),
    interrupt = \(condition) served_refuse()
  )
  prompt_show_again()
}
