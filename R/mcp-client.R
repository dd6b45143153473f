#' Use an MCP server's tools
#'
#' Offers a server's tools to [hal()], as `name__tool`. A tool that the server marks
#' read-only just runs. Any other counts as external, so by default it asks first.
#'
#' hal starts a `command` itself, and ends it with `hal_mcp_disconnect()` or with R. It
#' runs with your privileges, but of your environment it gets only `PATH`, `HOME`, the
#' locale, the proxy and certificate variables and the like. Pass what else it needs in `env`.
#'
#' A change to the server's tools takes effect on the next turn. Progress shows in the console.
#' Ctrl-C, or `eval_timeout`, cancels a call at the server. The first image of a result goes to the
#' model, as a plot would. If the server stops, the call fails, and the next turn drops its tools
#' with a warning.
#'
#' @param name A name for the server, of letters, digits, `_` and `-`. Connecting under
#'   the same name again replaces it.
#' @param command,args The program that serves over its standard input and output, and its
#'   arguments. No shell is involved.
#' @param url In place of `command`, the address of a server that speaks streamable HTTP.
#' @param headers,env Named character vectors: HTTP headers for `url`, and environment
#'   variables for `command`. Values under secret-looking names are kept from the model.
#' @returns The names of the tools that were added or removed, invisibly.
#' @seealso `vignette("mcp")`, [hal_mcp_serve()]
#' @export
#' @examples
#' \dontrun{
#' hal_mcp_connect("demo", "npx", c("-y", "@modelcontextprotocol/server-everything"))
#' hal("Add 2 and 3 with the demo server")
#' hal_mcp_disconnect("demo")
#' }
hal_mcp_connect <- function(
  name,
  command = NULL,
  args = character(),
  url = NULL,
  headers = NULL,
  env = NULL
) {
  checker(
    \(x) is_string(x) && grepl("^[A-Za-z0-9_-]{1,40}$", x),
    "up to 40 letters, digits, _ and -"
  )(name)
  client <- mcp_open(command, args, url, headers, env)
  on.exit(mcp_close(client))
  tools <- server_tools(name, client, environment())
  server_drop(name)
  on.exit()
  the$servers[[name]] <- client
  tools_add(session(), tools)
  names <- vapply(tools, `[[`, "", "name")
  hal_inform(sprintf(
    "Connected to \"%s\": %d %s.",
    name,
    length(names),
    ngettext(length(names), "tool", "tools")
  ))
  invisible(names)
}

#' @rdname hal_mcp_connect
#' @export
hal_mcp_disconnect <- function(name) {
  check_text(name)
  if (is.null(the$servers[[name]])) {
    known <- if (length(the$servers)) listed(names(the$servers)) else "none"
    stop_bad_argument(
      "name",
      sprintf("No server is connected as \"%s\".", name),
      i = paste0("Connected: ", known, ".")
    )
  }
  invisible(server_drop(name))
}

# A turn calls these tools in Rust, which finds the client by its id.
server_tools <- function(name, client, call) {
  id <- client_id(client)
  lapply(mcp_tools(client, call = call), function(tool) {
    tool$server <- list(connection = name, client = id, name = tool$name)
    tool$name <- paste0(name, "__", tool$name)
    tool
  })
}

server_remove_tools <- function(name) {
  own <- vapply(the$session$tools, \(tool) identical(tool[["server"]]$connection, name), NA)
  if (any(own)) {
    the$session$tools <- the$session$tools[!own]
  }
  as.character(names(which(own)))
}

server_drop <- function(name) {
  client <- the$servers[[name]]
  the$servers[[name]] <- NULL
  if (!is.null(client)) {
    mcp_close(client)
  }
  server_remove_tools(name)
}

# Brings the session's tools up to date with its servers.
servers_refresh <- function() {
  for (name in names(the$servers)) {
    client <- the$servers[[name]]
    tryCatch(
      if (!identical(client_status(client), c(TRUE, FALSE))) {
        tools <- server_tools(name, client, NULL)
        server_remove_tools(name)
        tools_add(the$session, tools)
      },
      hal_error_mcp = function(error) {
        server_drop(name)
        hal_warn(c(sprintf("Dropped the tools of \"%s\".", name), plain_message(error)), "mcp")
      }
    )
  }
}

# The one client, which pipelines use too. `check()` is called during each wait, and an error from
# it cancels the work.
mcp_open <- function(
  command = NULL,
  args = character(),
  url = NULL,
  headers = NULL,
  env = NULL,
  check = \() NULL,
  call = parent.frame()
) {
  check_text(command, null = TRUE, call = call)
  checker(\(x) is.character(x) && !anyNA(x), "a character vector")(args, null = TRUE, call = call)
  check_text(url, null = TRUE, call = call)
  check_fields <- checker(
    \(x) is_all_named(x) && all(vapply(x, is_string, NA)),
    "a named character vector"
  )
  check_fields(headers, null = TRUE, call = call)
  check_fields(env, null = TRUE, call = call)
  if (is.null(command) == is.null(url)) {
    stop_bad_argument("command", "Give either `command` or `url`.", call = call)
  }
  # An R that an editor started often lacks the shell's PATH.
  if (!is.null(command)) {
    command <- (if (basename(command) == command) program_find(command)) %||% path.expand(command)
  }
  address <- list(
    command = command,
    args = I(as.character(args)),
    env = as_object(env),
    url = url,
    headers = as_object(headers)
  )
  client <- client_new()
  on.exit(mcp_close(client))
  task_wait(client_open(client, address, call), call, check)
  on.exit()
  client
}

mcp_tools <- function(client, check = \() NULL, call = parent.frame()) {
  json_parse(task_wait(client_tools(client, call), call, check)$value, arrays = "list")
}

# A call that is part of no turn. `json` has its arguments.
mcp_call <- function(client, name, json, check = \() NULL, call = parent.frame()) {
  task_wait(client_call(client, name, json, call), call, check)$value
}

mcp_close <- function(client) {
  tryCatch(task_wait(client_close(client), NULL), hal_error = identity)
  invisible()
}
