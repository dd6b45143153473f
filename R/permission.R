# Gets the answer to the gate's question, from the user's policy function or from a presenter.

# What Claude Code calls its own tools, and so what policy functions test for.
claude_tool_names <- list(
  view = "Read",
  grep = "Grep",
  glob = "Glob",
  edit = "Edit",
  create = "Write",
  bash = "Bash"
)

policy_name <- function(policy) {
  if (is.function(policy)) "ask" else policy
}

# `warn(message)` is called if the policy function fails.
permission_ask <- function(question, policy, presenter, warn, backend = "none", session_id = NULL) {
  if (!is.function(policy)) {
    return(presenter$question(question))
  }
  reply <- tryCatch(
    policy(policy_argument(question, backend, session_id)),
    error = function(error) {
      warn(paste("`permission_policy` failed, so the call was refused:", plain_message(error)))
      NULL
    }
  )
  if (isTRUE(reply) || (is_string(reply) && grepl("^allow", reply, ignore.case = TRUE))) {
    return(list(answer = "yes"))
  }
  answer_no(if (is_string(reply)) sub("^[^:]*(: *|$)", "", reply) else "")
}

# What a policy function is told of a call.
policy_argument <- function(question, backend, session_id) {
  argument <- list(
    backend = backend,
    tool_name = (if (backend == "claude") claude_tool_names[[question$tool]]) %||% question$tool,
    tool = question$tool,
    effect = question$effect,
    input = as.list(question$input),
    reason = question$reason,
    preview = question$preview$body
  )
  if (backend == "copilot") {
    argument$sessionId <- session_id
    argument$toolCall <- list(
      toolCallId = question$call,
      title = question$tool,
      kind = call_kinds[[question$effect]],
      status = "pending",
      rawInput = argument$input
    )
    argument$options <- lapply(c("allow_once", "reject_once"), \(kind) {
      list(optionId = kind, kind = kind)
    })
  }
  argument
}

answer_no <- function(reason) {
  list(answer = "no", reason = if (nzchar(reason)) reason)
}
