# Every call that a pipeline may make, and what the gate would do with it.

plan_columns <- list(
  pipeline = "",
  stage = 0L,
  line = 0L,
  kind = "",
  target = "",
  via = "",
  agent = NA_character_,
  model = NA_character_,
  effect = NA_character_,
  permission = ""
)

pipeline_plan <- function(source, name, discover) {
  as_bad_input({
    check_string(name, null = TRUE)
    check_flag(discover)
  })
  run <- run_new(source)
  rows <- with_run(run, {
    names <- name %||% pipeline_names(run$program)
    unlist(lapply(names, plan_rows, run, discover), recursive = FALSE)
  })
  programs <- Filter(
    \(tool) !is.null(tool$provider$starts) && tool$provider$starts(tool),
    run$tools
  )
  structure(
    records_table(rows, plan_columns),
    class = c("hal_pipeline_plan", "data.frame"),
    servers = if (length(programs) && plan_decision(run, "external", run$written) == "allow") {
      names(programs)
    }
  )
}

plan_rows <- function(name, run, discover) {
  run$steps <- pipeline_steps(run$program, name)
  run$name <- name
  tools <- lapply(set_names(names(run$steps$tools)), function(name) {
    run$at <- run$steps$tools[[name]]
    tool <- tool_open(run, name, needed = FALSE)
    if (discover) tool_methods(run, tool, run$deadline) else tool$methods
  })
  for (step in run$steps$stages) {
    run$at <- step
    switch(
      step$kind,
      system = system_find(step$method),
      model = package_adapter_load(step$request$model)
    )
  }
  lapply(program_plan(run$program, name, methods_for_rust(tools)), function(row) {
    c(row, list(pipeline = name, permission = plan_permission(run, row)))
  })
}

plan_permission <- function(run, row) {
  if (!row$kind %in% c("tool", "event")) {
    return("allow")
  }
  parts <- strsplit(row$target, ".", fixed = TRUE)[[1]]
  tool <- run$tools[[parts[[1]]]]
  if (!is.null(tool$methods[[parts[[2]]]]$refusal)) {
    return("deny")
  }
  written <- run$written && row$via != "chosen"
  plan_decision(run, gated_effect(tool, row$effect), written, row$approve)
}

# What the gate would do with a call, in a plan's words. The user's own file may have `written` the
# call, and its rules may want the user to `approve` it.
plan_decision <- function(run, effect, written, approve = FALSE) {
  policy <- run$settings$permission_policy
  switch(
    gate_predict(policy_name(policy), effect, written, approve),
    run = "allow",
    refuse = "deny",
    ask = if (is.function(policy)) "policy" else "ask"
  )
}

# A subset is a plain data frame, since a summary of what runs without asking would be wrong for
# only part of a plan.
#' @export
`[.hal_pipeline_plan` <- function(x, ...) {
  x <- structure(x, class = "data.frame", servers = NULL)
  x[...]
}

#' @export
print.hal_pipeline_plan <- function(x, ...) {
  table <- as.data.frame(x)
  if (!all(names(plan_columns) %in% names(x))) {
    print(table, ...)
    return(invisible(x))
  }
  loose <- x$kind %in%
    c("tool", "event") &
    x$effect %in% c("external", NA) &
    x$permission == "allow"
  calls <- c(
    sprintf(
      "  %s (%s) in %s, line %d",
      x$target,
      ifelse(is.na(x$effect), "undescribed", x$effect),
      x$pipeline,
      x$line
    )[loose],
    sprintf("  the start of %s's server", attr(x, "servers"))
  )
  table$effect[is.na(x$effect)] <- ifelse(x$kind == "tool", "undescribed", "")[is.na(x$effect)]
  table$model[x$kind != "model"] <- ""
  for (name in unique(x$pipeline)) {
    cat("Pipeline ", name, "\n", sep = "")
    shown <- table[x$pipeline == name, c("stage", "target", "via", "effect", "permission", "model")]
    print(shown[vapply(shown, \(column) any(nzchar(column)), NA)], row.names = FALSE, right = FALSE)
    cat("\n")
  }
  print_lines(
    x,
    if (length(calls)) {
      c("These would run without asking:", unique(calls))
    } else {
      "No external or undescribed call would run without asking."
    }
  )
}
