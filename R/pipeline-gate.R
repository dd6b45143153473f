# Passes the calls that a pipeline's file wrote through the gate. Rust decides, keeps the audit
# and remembers an "always" for the rest of the run.

# Returns if the call may run, and else raises the pipeline's error.
run_gate <- function(run, callee, method, effect, input) {
  run$gate <- run$gate %||%
    gate_new(list(
      permission_policy = policy_name(run$settings$permission_policy),
      audit_file = audit_path(run$settings),
      homes = homes()
    ))
  case <- list(
    tool = paste0(callee, ".", method),
    effect = effect,
    text = arguments_text(input),
    written = run$written,
    allowed = run_allows(run, callee, method)
  )
  verdict <- gate_check(run$gate, case)
  if (verdict$decision == "ask") {
    # The arguments may be any R values, so they have not been through Rust.
    verdict$question$input <- input
    answer <- with_clock_paused(permission_ask(
      verdict$question,
      run$settings$permission_policy,
      console_presenter(run$settings, "none"),
      \(message) hal_warn(message, "policy")
    ))
    verdict <- gate_answer(run$gate, case, answer)
  }
  if (identical(verdict$refusal$by, "nobody")) {
    stop_approval(case$tool)
  } else if (verdict$decision != "run") {
    stop_pipeline(
      "PERMISSION_DENIED",
      sprintf("The call to %s (%s) was refused.", case$tool, effect),
      " See `permission_policy` in `?hal_configure`."
    )
  }
}

# Whether the user named the call in `.allow`. A policy function is asked all the same.
run_allows <- function(run, callee, method) {
  length(run$allow) > 0 &&
    !is.function(run$settings$permission_policy) &&
    patterns_match(run$allow, callee, method)
}

stop_approval <- function(label) {
  # A model is never told how to lift a rule.
  remedy <- if (!is_model_calling()) {
    sprintf(
      " Name it in `$run(.allow = \"%1$s\")` or `--allow %1$s`, or set `permission_policy` to a function.",
      label
    )
  }
  stop_pipeline("APPROVAL_NEEDED", label, " needs approval, and there is nobody to ask.", remedy)
}

# A line for each argument: its value if that is one short thing, and else its type and size.
arguments_text <- function(input) {
  shown <- vapply(
    input,
    \(x) if (rlang::is_scalar_atomic(x) && !is.object(x)) deparse1(x) else describe_value(x),
    ""
  )
  paste0(names_of(input), ifelse(rlang::have_name(input), " = ", ""), shown, collapse = "\n")
}
