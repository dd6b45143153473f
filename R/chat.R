#' A conversation of its own
#'
#' A chat has its own history, model and tools, apart from [hal()] and from other
#' chats. A CLI's process ends when its chat is garbage collected, or R ends.
#' It has all of hal's own tools, and the same gate, secret scanner and
#' undo. It holds no key: that is read at each turn.
#'
#' @param model A model id. `NULL` means `default_model` at each turn.
#' @param system_prompt `NULL` means the configured or built-in prompt in
#'   `hal_chat()`, and none in `HalChat$new()`.
#' @param client Must be `NULL`.
#' @param echo What to show: `"none"`, `"output"` (the reply) or `"all"` (tool
#'   calls too). `NULL` is `"output"` in an interactive session, else `"none"`.
#' @param on_text,on_thought Functions called with each piece of the reply, or of
#'   the model's reasoning, as it arrives.
#' @param on_tool_call A function called with a `hal_tool_call` when a call starts
#'   and when it ends. That is a list of `tool_call_id`, `title`, `kind`, `status`
#'   (`"pending"`, `"completed"`, `"failed"` or `"denied"`), `input`, and at the
#'   end `output`.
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
  HalChat$new(
    model = model,
    system_prompt = system_prompt %||% settings_read()$system_prompt %||% system_prompt(NULL),
    client = client,
    echo = echo,
    on_text = on_text,
    on_tool_call = on_tool_call,
    on_thought = on_thought,
    mode = mode,
    permission_policy = permission_policy,
    quiet = quiet
  )
}

#' The class of chats
#'
#' @description Make one with [hal_chat()].
#' @export
#' @examples
#' HalChat$new("ollama/qwen3", system_prompt = "Answer in French.")
# nolint next: object_name_linter.
HalChat <- R6Class(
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
      check_text(model, null = TRUE)
      checker(is.null, "NULL")(client)
      private$echo <- echo %||% if (is_interactive()) "output" else "none"
      check_choice(private$echo, c("none", "output", "all"), "echo")
      check_function(on_text, null = TRUE)
      check_function(on_tool_call, null = TRUE)
      check_function(on_thought, null = TRUE)
      check_choice(mode %||% "agent", modes, "mode")
      check_flag(quiet)
      private$system_prompt <- setting_check("system_prompt", system_prompt) %||% ""
      private$policy <- setting_check("permission_policy", permission_policy)
      private$quiet <- quiet
      settings <- settings_read()
      # A missing CLI is an error at once. A key can still be set later.
      if (
        settings$backend != "vscode" &&
          is.null(adapter_for(model %||% settings$default_model %||% ""))
      ) {
        route_for(model %||% settings$default_model, settings$backend, current_env())
      }
      private$agent <- agent_new(model = model, mode = mode)
      private$agent$callbacks <- list(text = on_text, thought = on_thought, call = on_tool_call)
    },

    #' @description Sends one turn. The model's code runs in the calling frame.
    #' @param ... The prompt: character vectors, joined by spaces.
    #' @param timeout Seconds of silence after which a request fails. `NULL`
    #'   means `prompt_timeout`.
    #' @returns The reply's text, visibly only with `echo = "none"`. A failure is
    #'   an error.
    chat = function(..., timeout = NULL) {
      prompt <- prompt_text(list2(...))
      settings <- settings_read()
      settings$prompt_timeout <- setting_check("prompt_timeout", timeout, "timeout") %||%
        settings$prompt_timeout
      settings$prompt_timeout_cold <- timeout %||% settings$prompt_timeout_cold
      settings$system_prompt <- private$system_prompt
      settings$session_quiet <- settings$session_quiet || private$quiet || private$echo != "all"
      # A chat that a model's code makes is held to that model's policy.
      if (is.null(the$frozen)) {
        settings$permission_policy <- private$policy %||% settings$permission_policy
      }
      call <- current_env()
      route <- route_for(
        private$agent$model %||% settings$default_model,
        settings$backend,
        call
      )
      view <- view_new(settings, private$echo)
      outcome <- turn_run(private$agent, prompt, caller_env(), settings, route, view)
      if (!is.null(outcome$error)) {
        stop(failure_condition(outcome$error, call))
      }
      if (private$echo == "none") outcome$text else invisible(outcome$text)
    },

    #' @description Adds a tool, or replaces the one of the same name.
    #' @param tool A tool from [hal_tool()] or `ellmer::tool()`.
    #' @returns The chat, invisibly.
    register_tool = function(tool) {
      tools_add(private$agent, list(as_tool(tool)))
      invisible(self)
    },

    #' @description Adds several tools.
    #' @param tools A list of them.
    #' @returns The chat, invisibly.
    register_tools = function(tools) {
      tools_add(private$agent, as_tools(tools))
      invisible(self)
    },

    #' @description Moves to another model, and keeps the conversation.
    #' @param model A model id.
    #' @returns The chat, invisibly.
    switch_model = function(model) {
      check_text(model)
      private$agent$model <- model
      invisible(self)
    },

    #' @description The model's id, or `NULL` if none was given.
    get_model = function() {
      private$agent$model
    },

    #' @description Changes the mode from the next turn.
    #' @param mode As in [hal_reset()].
    #' @returns The chat, invisibly.
    set_mode = function(mode = c("agent", "plan", "autopilot")) {
      mode <- if (missing(mode)) "agent" else mode
      check_choice(mode, modes)
      agent_set_mode(private$agent, mode)
      invisible(self)
    },

    #' @description Shows the model and the names of the tools.
    #' @param ... Unused.
    print = function(...) {
      tools <- names(private$agent$tools)
      cat("<HalChat> ", private$agent$model %||% "default model", "\n", sep = "")
      if (length(tools)) {
        cat("Tools: ", listed(tools), "\n", sep = "")
      }
      invisible(self)
    }
  ),
  private = list(agent = NULL, echo = NULL, system_prompt = NULL, policy = NULL, quiet = NULL)
)

#' @export
format.hal_tool_call <- function(x, ...) {
  icon <- c(pending = ">", completed = "v", failed = "x", denied = "!")[[x$status]]
  sprintf("%s [%s] %s", icon, x$kind, x$title)
}

#' @export
print.hal_tool_call <- function(x, ...) {
  cat(text_visible(format(x)), "\n", sep = "")
  invisible(x)
}
