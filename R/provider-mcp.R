# The `MCP` provider: a server's tools, for the length of one run.

mcp_own_keys <- c("", "command", "args", "url", "token")

mcp_starts <- function(tool) {
  !has_name(tool$declaration$args, "url")
}

# Lists the server's methods. It also connects, since every call asks for the methods first.
mcp_methods <- function(call, services, own) {
  tool <- own$tool
  check <- call$signal$check
  with_code("TOOL_CONFIG", class = "hal_error_argument", {
    if (mcp_starts(tool)) {
      command <- config_main(call, "command")
      # As written, so that no value of `Env.*` is shown.
      run_gate(own$run, tool$name, "start", "external", lapply(call$tool$args, toString))
      keys <- setdiff(names_of(call$tool$args), mcp_own_keys)
      env <- lapply(set_names(keys), \(key) value_text(call$config(key)))
      args <- vapply(as.list(call$config("args", NULL)), value_text, "")
      client <- mcp_open(command, args, env = env, check = check, call = NULL)
    } else {
      token <- call$config("token", NULL)
      headers <- if (!is.null(token)) list(Authorization = paste("Bearer", token))
      client <- mcp_open(url = call$config("url"), headers = headers, check = check, call = NULL)
    }
  })
  tool$client <- client
  tool$close <- \() mcp_close(client)
  tools <- mcp_tools(client, check, NULL)
  own_names <- vapply(tools, `[[`, "", "name")
  tool$own_names <- set_names(own_names, make.unique(as_file_name(own_names), "_"))
  unname(Map(
    function(found, name) {
      effect <- if (identical(found$effect, "read")) "read" else "external"
      list(name = name, description = found$description, params = found$parameters, effect = effect)
    },
    tools,
    names(tool$own_names)
  ))
}

mcp_provider <- function(call, services, own) {
  arguments <- as_object(method_arguments(call, own))
  name <- own$tool$own_names[[call$method]]
  result <- mcp_call(own$tool$client, name, body_json(arguments), call$signal$check, call = NULL)
  if (result$failed) {
    stop_pipeline("TOOL_ERROR", result$text)
  }
  result[["value"]] %||% result$text
}
