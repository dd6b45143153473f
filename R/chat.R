#' A conversation of its own
#'
#' A chat has its own history, model and tools, apart from [hal()] and from other chats. It has all
#' of hal's own tools, and the same gate, secret scanner and undo. It stores no API key, since the
#' key is read at each turn. A CLI's process ends with `$get_client()$stop()`, when the chat is
#' garbage collected, or with R.
#'
#' @param model A model id, or an [ellmer chat][hal_ellmer]. `NULL` means `default_model` at each turn.
#' @param system_prompt `NULL` means the configured or built-in prompt in
#'   `hal_chat()`, and none in `HalChat$new()`.
#' @param client A [client][hal_client] whose conversation, model, policy and
#'   callbacks the chat is to use, in place of the arguments here.
#' @param echo What to show: `"none"`, `"output"` (the reply) or `"all"` (tool
#'   calls too). `NULL` is `"output"` in an interactive session, else `"none"`.
#' @param on_text,on_thought Functions called with each piece of the reply, or of
#'   the model's reasoning, as it arrives. If a broken request is tried again, they do not get the
#'   same text twice. If the new text differs, they first get the line `[The reply starts again.]`.
#' @param on_tool_call A function called with a [hal_tool_call][hal_records] when a
#'   call starts and when it ends.
#' @param mode As in [hal_reset()].
#' @param permission_policy As in [hal_configure()]. `NULL` means the configured
#'   one.
#' @param quiet Hide notices about plots, and the footer.
#' @returns A [HalChat].
#' @export
#' @examples
#' chat <- hal_chat("ollama/qwen3")
#' chat$register_tool(hal_tool(function() date(), "now", "The date and time"))
#' chat
#' \dontrun{
#' chat$chat("What day is it?")
#' }
hal_chat <- function(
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
) {
  system_prompt <- system_prompt %||% settings_read()$system_prompt %||% system_prompt(NULL)
  do.call(HalChat$new, mget(rlang::fn_fmls_names()), quote = TRUE)
}

#' The class of chats
#'
#' @description Make one with [hal_chat()]. Methods with nothing to return give the
#'   chat, invisibly. A clone shares its conversation.
#' @export
#' @examples
#' HalChat$new("ollama/qwen3", system_prompt = "Answer in French.")
# nolint next: object_name_linter.
HalChat <- R6::R6Class(
  "HalChat",
  public = list(
    #' @description Makes a chat. Nothing is sent until `$chat()`.
    #' @param model,system_prompt,client,echo,on_text,on_tool_call,on_thought,mode,permission_policy,quiet
    #'   See [hal_chat()].
    initialize = function(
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
    ) {
      check_string(system_prompt, null = TRUE)
      private$echo <- echo %||% if (is_interactive()) "output" else "none"
      check_choice(private$echo, c("none", "output", "all"), "echo")
      private$client <- client %||%
        hal_client(model, NULL, permission_policy, on_text, on_tool_call, on_thought, quiet)
      private$agent <- client_agent(client %||% private$client)
      private$agent$system_prompt <- system_prompt %||% ""
      if (!is.null(mode)) {
        self$set_mode(mode)
      }
    },

    #' @description Sends one turn. The model's code runs in the calling frame.
    #' @param ... The prompt: character vectors, joined by spaces.
    #' @param timeout Seconds of silence after which a request fails. `NULL`
    #'   means `prompt_timeout`.
    #' @param attach The paths of files to send with the prompt, as in [hal()].
    #' @returns The reply's text, visibly only with `echo = "none"`. A failure is
    #'   an error.
    chat = function(..., timeout = NULL, attach = NULL) {
      job <- prompt_job(prompt_text(list(...)), attach = attach_paths(attach))
      text <- agent_run(private$agent, job, parent.frame(), private$echo, timeout)$text
      if (private$echo == "none") text else invisible(text)
    },

    #' @description Adds a tool, or replaces the one of the same name.
    #' @param tool A tool from [hal_tool()] or `ellmer::tool()`.
    register_tool = function(tool) {
      self$register_tools(list(as_tool(tool)))
    },

    #' @description Adds several tools.
    #' @param tools A list of them.
    register_tools = function(tools) {
      private$client$register_tools(tools)
      invisible(self)
    },

    #' @description The conversation, as a list of [hal_turn][hal_records].
    #' @param include_system_prompt Put the system prompt first, if there is one.
    get_turns = function(include_system_prompt = FALSE) {
      check_flag(include_system_prompt)
      agent_turns(
        private$agent,
        if (include_system_prompt) system_prompt(private$agent$system_prompt)
      )
    },

    #' @description The last reply as a [hal_response][hal_records], or `NULL`.
    last_response = function() {
      last_response(private$agent)
    },

    #' @description The last turn of the assistant, or `NULL`.
    last_turn = function() {
      turns <- agent_turns(private$agent, last = TRUE)
      if (length(turns)) turns[[length(turns)]]
    },

    #' @description The calls of the last reply, or `NULL` before the first.
    last_tool_calls = function() {
      self$last_response()$tool_calls
    },

    #' @description Moves to another model, and keeps the conversation.
    #' @param model A model id, or an [ellmer chat][hal_ellmer].
    switch_model = function(model) {
      private$client$switch_model(model)
      invisible(self)
    },

    #' @description Changes the mode from the next turn.
    #' @param mode As in [hal_reset()].
    set_mode = function(mode = c("agent", "plan", "autopilot")) {
      private$client$set_mode(mode)
      invisible(self)
    },

    #' @description From a callback or a tool, ends the running turn with
    #'   `stop_reason = "interrupted"`.
    cancel = function() {
      private$client$cancel()
      invisible(self)
    },

    #' @description The model's id, or `NULL` if none was given.
    get_model = function() {
      model_id(private$agent$model)
    },

    #' @description The chat's [HalClient].
    get_client = function() {
      private$client
    },

    #' @description Shows the model and the names of the tools.
    #' @param ... Unused.
    print = function(...) {
      agent_print(private$agent, "HalChat")
      invisible(self)
    }
  ),
  private = list(client = NULL, agent = NULL, echo = NULL)
)
