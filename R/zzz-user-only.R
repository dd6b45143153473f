# The functions of hal's that a model's code may not call. Each would change the user's
# conversation or set-up in a way that no checkpoint covers, or give the model a way round its rules.
user_only_functions <- c(
  "hal_compact",
  "hal_console",
  "hal_install_bridge",
  "hal_mcp_connect",
  "hal_mcp_disconnect",
  "hal_mcp_serve",
  "hal_mcp_stop",
  "hal_output",
  "hal_pane",
  "hal_pane_close",
  "hal_redo",
  "hal_reset",
  "hal_resume",
  "hal_setup",
  "hal_undo"
)

# Each of them is made to start with the check. This file's name puts it after their own files.
local({
  namespace <- topenv()
  for (name in user_only_functions) {
    body(namespace[[name]]) <- call("{", quote(check_not_model()), body(namespace[[name]]))
  }
})
