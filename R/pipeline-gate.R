# Passes the calls that a pipeline's file wrote through the gate.

# What the gate would do with a call to a function. The user's own file has `written` it, or
# its rules want the user to `approve` it.
gate_decision <- function(policy, effect, written, approve = FALSE) {
  switch(
    gate_foresee(policy_name(policy), effect, written, approve),
    run = "allow",
    refuse = "deny",
    ask = if (is.function(policy)) "policy" else "ask"
  )
}

# Passes a call that is part of no turn. Returns "yes", "no"
# or "nobody". An "always" holds for the rest of the run.
gate_call <- function(run, policy, label, effect, input) {
  decision <- gate_decision(policy, effect, run$written)
  asks <- decision %in% c("ask", "policy") && !label %in% run$always
  body <- arguments_text(input)
  answer <- if (!asks) {
    if (decision == "deny") "no" else "yes"
  } else {
    reply <- permission_ask(
      list(
        type = "permit",
        tool = label,
        effect = effect,
        input = input,
        preview = list(title = "", body = text_mask(body), diff = FALSE),
        reason = if (effect == "write") "may change things" else "acts outside the session",
        always = paste("the tool", label)
      ),
      policy,
      console_presenter(run$settings, "none"),
      \(message) hal_warn(message, "policy")
    )
    reply$answer
  }
  if (answer == "always") {
    run$always <- c(run$always, label)
    answer <- "yes"
  }
  by <- if (answer == "nobody") {
    ": nobody to ask"
  } else if (asks) {
    " by the user"
  }
  file <- audit_path(run$settings)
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
