#' A connection to a model
#'
#' A client is one conversation with a backend, and returns each reply as a record.
#' Most code wants [hal_chat()], which is built on one. It connects on first use.
#'
#' @param cli_path The program of the copilot, claude or codex backend, whichever is in
#'   use. `NULL` looks for it.
#' @inheritParams hal_chat
#' @returns A [HalClient].
#' @export
#' @examples
#' client <- hal_client("ollama/qwen3")
#' client$is_alive()
hal_client <- function(
  model = NULL,
  cli_path = NULL,
  permission_policy = NULL,
  on_text = NULL,
  on_tool_call = NULL,
  on_thought = NULL,
  quiet = FALSE
) {
  HalClient$new(model, cli_path, permission_policy, on_text, on_tool_call, on_thought, quiet)
}

#' The class of clients
#'
#' @description Make one with [hal_client()]. Methods with nothing to return give
#'   the client, invisibly.
#' @export
#' @examples
#' HalClient$new("ollama/qwen3")
# nolint next: object_name_linter.
HalClient <- R6::R6Class(
  "HalClient",
  public = list(
    #' @description Makes a client. Nothing is started.
    #' @param model,cli_path,permission_policy,on_text,on_tool_call,on_thought,quiet See [hal_client()].
    initialize = function(
      model = NULL,
      cli_path = NULL,
      permission_policy = NULL,
      on_text = NULL,
      on_tool_call = NULL,
      on_thought = NULL,
      quiet = FALSE
    ) {
      check_model(model, null = TRUE)
      checker(\(x) is_text(x) && utils::file_test("-f", x), "the path of a program")(
        cli_path,
        null = TRUE
      )
      setting_check("permission_policy", permission_policy)
      check_function(on_text, null = TRUE)
      check_function(on_tool_call, null = TRUE)
      check_function(on_thought, null = TRUE)
      check_flag(quiet)
      agent <- agent_new(model = model)
      rlang::env_bind(
        agent,
        on_text = on_text,
        on_thought = on_thought,
        on_tool_call = on_tool_call
      )
      agent$quiet <- quiet
      # A client that a model's code makes is held to that model's rules.
      if (!is_model_calling()) {
        agent$policy <- permission_policy
        agent$cli_path <- if (!is.null(cli_path)) absolute_path(cli_path)
      }
      settings <- settings_read()
      # A missing CLI is an error at once. A key can still be set later.
      if (
        settings$backend != "vscode" && is.null(model_backend(model %||% settings$default_model))
      ) {
        agent_route(agent, settings, environment())
      }
      private$agent <- agent
    },

    #' @description Starts the backend's process, if it has one and that is not running.
    start = function() {
      agent_run(private$agent, "start", globalenv(), "none", NULL)
      invisible(self)
    },

    #' @description Ends the process and forgets the conversation. Tools stay.
    stop = function() {
      agent_forget(private$agent)
      invisible(self)
    },

    #' @description Sends one turn. The model's code runs in the calling frame.
    #' @param text The prompt.
    #' @param timeout Seconds of silence after which a request fails. `NULL` means
    #'   `prompt_timeout`.
    #' @returns A [hal_response][hal_records].
    prompt = function(text, timeout = NULL) {
      check_names(text)
      agent_run(private$agent, prompt_job(prompt_text(list(text))), parent.frame(), "none", timeout)
      last_response(private$agent)
    },

    #' @description Adds tools, or replaces those of the same names.
    #' @param tools A list of tools from [hal_tool()] or `ellmer::tool()`.
    register_tools = function(tools) {
      check_list(tools)
      for (i in which(rlang::have_name(tools) & vapply(tools, is_bare_list, NA))) {
        tools[[i]]$name <- tools[[i]][["name"]] %||% names(tools)[[i]]
      }
      tools_add(private$agent, as_tools(tools))
      invisible(self)
    },

    #' @description Moves to another model from the next turn, and keeps the conversation.
    #' @param model A model id, or an [ellmer chat][hal_ellmer].
    #' @param timeout Unused: nothing is waited for.
    switch_model = function(model, timeout = 10) {
      check_model(model)
      private$agent$model <- model
      invisible(self)
    },

    #' @description Changes the mode from the next turn.
    #' @param mode As in [hal_reset()].
    #' @param timeout Unused: nothing is waited for.
    set_mode = function(mode = c("agent", "plan", "autopilot"), timeout = 10) {
      mode <- if (identical(mode, modes)) "agent" else mode
      check_choice(mode, modes)
      agent_set_mode(private$agent, mode)
      invisible(self)
    },

    #' @description From a callback or a tool, ends the running turn with
    #'   `stop_reason = "interrupted"`.
    cancel = function() {
      if (!is.null(private$agent$turn)) {
        turn_stop(private$agent$turn)
      }
      invisible(self)
    },

    #' @description The conversation's id, or `NULL` before it has begun.
    get_session_id = function() {
      private$agent$id
    },

    #' @description Whether the backend's process is running. For a backend with
    #'   none, whether the conversation has begun.
    is_alive = function() {
      conversation_process(private$agent$conversation, FALSE)[[1]] %||% !is.null(private$agent$id)
    },

    #' @description The process's unread error output, or `""`.
    read_stderr = function() {
      conversation_process(private$agent$conversation, TRUE)[[2]] %||% ""
    },

    #' @description The same as [hal_quota()].
    get_rate_limit = function() {
      hal_quota()
    },

    #' @description Shows the model and the names of the tools.
    #' @param ... Unused.
    print = function(...) {
      agent_print(private$agent, "HalClient")
      invisible(self)
    }
  ),
  private = list(agent = NULL)
)

client_agent <- function(client, call = parent.frame()) {
  checker(\(x) inherits(x, "HalClient"), "a client from `hal_client()`")(client, call = call)
  client$.__enclos_env__$private$agent
}
