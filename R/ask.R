# The gate's and the review's questions, put to the user or to their function.

# What Claude Code calls its own tools, and so what policy functions test for.
claude_tool_names <- list(
  view = "Read",
  grep = "Grep",
  glob = "Glob",
  edit = "Edit",
  create = "Write",
  bash = "Bash"
)

ask_permit <- function(turn, question) {
  policy <- turn$settings$permission_policy
  if (is.function(policy)) {
    return(ask_function(turn, policy, question))
  }
  if (!is_interactive()) {
    return(list(answer = "nobody"))
  }
  view_question(
    turn$view,
    question,
    c(
      sprintf("This call %s. Allow it?", question$reason),
      sprintf("  y: yes   n [reason]: no   a: always allow %s", question$always)
    )
  )
  reply <- trimws(read_answer("[y/N/a] "))
  switch(
    tolower(reply),
    y = ,
    yes = list(answer = "yes"),
    a = ,
    always = list(answer = "always"),
    refusal(sub("^no?([ ,:.]+|$)", "", reply, ignore.case = TRUE))
  )
}

ask_function <- function(turn, policy, question) {
  request <- list(
    backend = turn$route$backend,
    tool_name = (if (turn$route$backend == "claude") claude_tool_names[[question$tool]]) %||%
      question$tool,
    tool = question$tool,
    effect = question$effect,
    input = as.list(question$input),
    reason = question$reason,
    preview = question$preview$body
  )
  if (turn$route$backend == "copilot") {
    kinds <- c("allow_once", "reject_once")
    request$sessionId <- turn$agent$id
    request$toolCall <- list(title = question$tool, rawInput = request$input)
    request$options <- lapply(kinds, \(kind) list(optionId = kind, kind = kind))
  }
  snapshot_pause(the$snapshot)
  reply <- tryCatch(policy(request), error = function(error) {
    problem <- paste(
      "`permission_policy` failed, so the call was refused:",
      plain_message(error)
    )
    turn$warnings <- c(turn$warnings, policy = problem)
    NULL
  })
  if (isTRUE(reply) || (is_string(reply) && grepl("^allow", reply, ignore.case = TRUE))) {
    return(list(answer = "yes"))
  }
  refusal(if (is_string(reply)) sub("^[^:]*(: *|$)", "", reply) else "")
}

refusal <- function(reason) {
  list(answer = "no", reason = if (nzchar(reason)) reason)
}

ask_review <- function(turn, question) {
  if (!is_interactive()) {
    view_notice(
      turn$view,
      sprintf("Withheld the result of `%s`: there is nobody to review it.", question$tool),
      " To send results unreviewed, change `share_data`."
    )
    return(FALSE)
  }
  view_question(
    turn$view,
    list(
      tool = paste("Result of", question$tool),
      preview = list(title = "", body = question$text, diff = FALSE)
    ),
    paste0("Send this", if (question$image) " and the plot", " to the model?")
  )
  read_yes("[y/N] ")
}

confirm <- function(question) {
  is_interactive() && read_yes(paste(question, "[y/N] "))
}

read_yes <- function(prompt) {
  tolower(trimws(read_answer(prompt))) %in% c("y", "yes")
}

read_answer <- function(prompt) {
  readline(prompt)
}
