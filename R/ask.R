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

policy_name <- function(settings) {
  if (is.function(settings$permission_policy)) "ask" else settings$permission_policy
}

# What the gate would do with a call to a function. The user's own file has `written` it, or
# its rules want the user to `approve` it.
gate_decision <- function(settings, effect, written, approve = FALSE) {
  switch(
    gate_foresee(policy_name(settings), effect, written, approve),
    run = "allow",
    refuse = "deny",
    ask = if (is.function(settings$permission_policy)) "policy" else "ask"
  )
}

# Passes a call that is part of no turn. Returns "yes", "no"
# or "nobody". An "always" holds for as long as `view` is used.
gate_call <- function(settings, label, effect, input, view, written = TRUE) {
  decision <- gate_decision(settings, effect, written)
  asks <- decision %in% c("ask", "policy") && !label %in% view$always
  body <- arguments_text(input)
  answer <- if (!asks) {
    if (decision == "deny") "no" else "yes"
  } else {
    turn <- env(settings = settings, route = route_none, view = view, warnings = character())
    reply <- ask_permit(
      turn,
      list(
        tool = label,
        effect = effect,
        input = input,
        preview = list(title = "", body = text_mask(body), diff = FALSE),
        reason = if (effect == "write") "may change things" else "acts outside the session",
        always = paste("the tool", label)
      )
    )
    lapply(turn$warnings, hal_warn, "policy")
    reply$answer
  }
  if (answer == "always") {
    view$always <- c(view$always, label)
    answer <- "yes"
  }
  by <- if (answer == "nobody") {
    ": nobody to ask"
  } else if (asks) {
    " by the user"
  }
  file <- if (!is.null(settings$audit_file)) absolute_path(settings$audit_file)
  audit_decision(file, label, paste0(if (answer == "yes") "allowed" else "refused", by), body)
  answer
}

# A line for each argument: its value if that is one short thing, and else its type and size.
arguments_text <- function(input) {
  shown <- vapply(
    input,
    \(x) if (is_scalar_atomic(x) && !is.object(x)) deparse1(x) else describe_value(x),
    ""
  )
  paste0(names2(input), ifelse(have_name(input), " = ", ""), shown, collapse = "\n")
}

ask_permit <- function(turn, question) {
  policy <- turn$settings$permission_policy
  if (is.function(policy)) {
    return(ask_function(turn, policy, question))
  }
  if (!is_interactive()) {
    return(list(answer = "nobody"))
  }
  # An outside agent's question may come while the user is typing `y` or `a` as R code.
  unexpected <- turn$route$backend == "mcp"
  keys <- if (unexpected) c("yes", "no", "always") else c("y", "n", "a")
  view_question(
    turn$view,
    question,
    c(
      sprintf("This call %s. Allow it?", question$reason),
      paste(
        if (unexpected) {
          "  yes   no [reason]   always: allow"
        } else {
          "  y: yes   n [reason]: no   a: always allow"
        },
        question$always
      )
    )
  )
  prompt <- sprintf("[%s/%s/%s] ", keys[[1]], toupper(keys[[2]]), keys[[3]])
  reply <- read_choice(prompt, letters = !unexpected)
  if (reply$choice == "no") refusal(reply$reason) else list(answer = reply$choice)
}

# The user's `choice`, which is "yes", "always" or "no", and the `reason` for a no. Without
# `letters` only whole words count, and other text is taken for R code that was being typed.
read_choice <- function(prompt, letters = TRUE) {
  repeat {
    reply <- trimws(read_answer(prompt))
    words <- setdiff(
      strsplit(tolower(reply), "[ ,.!]+")[[1]],
      c("please", "thanks", "thank", "you")
    )
    yes <- c("yes", if (letters) c("y", "yeah", "yep", "ok", "okay", "sure"))
    always <- c("always", if (letters) "a")
    if (length(words) && all(words %in% c(yes, always))) {
      return(list(choice = if (any(words %in% always)) "always" else "yes"))
    }
    if (!isTRUE(words[1] %in% yes) || !letters) {
      is_reason <- letters || grepl("^no?\\b", reply, ignore.case = TRUE)
      reason <- if (is_reason) sub("^no?([ ,:.]+|$)", "", reply, ignore.case = TRUE) else ""
      return(list(choice = "no", reason = reason))
    }
    cat("A yes can't have conditions. Answer y, or n and what you want instead.\n")
  }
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
    request$toolCall <- list(
      title = question$tool,
      kind = call_kinds[[question$effect]],
      status = "pending",
      rawInput = request$input
    )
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
  if (identical(turn$route$backend, "mcp")) read_yes("[yes/NO] ", FALSE) else read_yes("[y/N] ")
}

# For the user's own values, on their way to a model in bulk.
check_shareable <- function(texts, what, settings, view, call) {
  review <- \() list(tool = what, text = text_mask(paste(texts, collapse = "\n\n")), image = FALSE)
  shareable <- switch(
    settings$share_data,
    all = TRUE,
    review = ask_review(list(view = view), review()),
    schema = FALSE
  )
  if (!shareable) {
    hal_stop(
      c(
        sprintf("Did not send %s, because `share_data` is \"%s\".", what, settings$share_data),
        i = "To send values, use `hal_configure(share_data = \"all\")`."
      ),
      "withheld",
      call = call
    )
  }
}

confirm <- function(question) {
  is_interactive() && read_yes(paste(question, "[y/N] "))
}

read_yes <- function(prompt, letters = TRUE) {
  read_choice(prompt, letters)$choice == "yes"
}

read_answer <- function(prompt) {
  readline(prompt)
}
