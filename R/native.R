# The calls into Rust. See src/rust/bindings for how values are converted.

# Makes the R function that calls a binding, when the package is built. Its arguments are the
# variables in `usage`, so `rust_function(store_delete(store, I(ids)))` gives
# `function(store, ids) native(.Call(wrap__store_delete, store, I(ids)))`.
# With `has_call`, it has a last argument `call`: the call that an error is reported against.
rust_function <- function(usage, has_call = FALSE) {
  usage <- substitute(usage)
  result <- as.call(c(quote(.Call), as.symbol(paste0("wrap__", usage[[1]])), as.list(usage)[-1]))
  # Most results have no class, and so can't be errors. A step makes dozens of these calls.
  checked <- if (has_call) quote(native(.result, call)) else quote(native(.result))
  body <- bquote(if (is.object(.result <- .(result))) .(checked) else .result)
  arguments <- rep_named(c(all.vars(usage), if (has_call) "call"), list(rlang::missing_arg()))
  rlang::new_function(arguments, body, topenv())
}

# The watch
watch_observe <- rust_function(watch_observe(turn, action))
watch_answer <- rust_function(watch_answer(turn, answer))
watchdog_pause <- rust_function(watchdog_pause(paused))
bindings_swap <- rust_function(bindings_swap(envs, symbols, from, to))
checkpoint_disown <- rust_function(checkpoint_disown(dir, I(names)))

# Conversations, turns, tasks, MCP and undo
conversation_new <- rust_function(conversation_new())
conversation_turns <- rust_function(conversation_turns(conversation))
conversation_note <- rust_function(conversation_note(conversation, text))
conversation_close <- rust_function(conversation_close(conversation))
conversation_records <- rust_function(conversation_records(conversation, last))
conversation_save <- rust_function(
  conversation_save(conversation, path.expand(path), homes()),
  has_call = TRUE
)
conversation_resume <- rust_function(
  conversation_resume(path.expand(path), homes()),
  has_call = TRUE
)
kept_save <- rust_function(kept_save(conversation, store, addition))
kept_adopt <- rust_function(kept_adopt(conversation, store, path))
kept_extras <- rust_function(kept_extras(path, homes()))
kept_list <- rust_function(kept_list(store, most))
kept_remove <- rust_function(kept_remove(path), has_call = TRUE)
conversation_process <- rust_function(conversation_process(conversation, read))
excel_read <- rust_function(excel_read(path, sheet), has_call = TRUE)
fetch_start <- rust_function(fetch_start(url, headers, key, seconds), has_call = TRUE)
request_start <- rust_function(request_start(request, body), has_call = TRUE)
task_next <- rust_function(task_next(task, milliseconds), has_call = TRUE)
task_cancel <- rust_function(task_cancel(task))
secret_learn <- rust_function(secret_learn(name, value))
text_mask <- rust_function(text_mask(I(as.character(text)), homes()))
client_new <- rust_function(client_new())
client_open <- rust_function(client_open(client, address), has_call = TRUE)
client_tools <- rust_function(client_tools(client), has_call = TRUE)
client_call <- rust_function(client_call(client, name, json), has_call = TRUE)
client_status <- rust_function(client_status(client))
client_close <- rust_function(client_close(client))
served_start <- rust_function(served_start(), has_call = TRUE)
served_waiting <- rust_function(served_waiting(milliseconds))
served_refuse <- rust_function(served_refuse())
served_stop <- rust_function(served_stop())
core_turn_start <- rust_function(turn_start(conversation, job, settings, parent), has_call = TRUE)
core_turn_next <- rust_function(turn_next(turn, milliseconds))
core_turn_answer <- rust_function(turn_answer(turn, id, value))
core_turn_cancel <- rust_function(turn_cancel(turn))
watchdog_arm <- rust_function(watchdog_arm(watch))
watchdog_disarm <- rust_function(watchdog_disarm())
audit_entries <- rust_function(audit_entries())
checkpoint_files_swap <- rust_function(
  checkpoint_swap(dir, undo, force, I(unsaved)),
  has_call = TRUE
)
checkpoint_files_diffs <- rust_function(checkpoint_diffs(dir))
checkpoint_files_list <- rust_function(
  checkpoints_saved(store, working_dir, homes()),
  has_call = TRUE
)
checkpoint_files_prune <- rust_function(checkpoints_prune(store, days, limit, I(keep)))
linux_features_use <- rust_function(linux_features_use(wanted))
did_you_mean <- rust_function(did_you_mean(name, I(setdiff(as.character(names), NA))))
threads_stop <- rust_function(threads_stop())

# What a model is shown
streams_divert <- rust_function(streams_divert(path))
output_so_far <- rust_function(output_so_far(path, homes()))
output_recent <- rust_function(output_recent(nth))
table_notes <- rust_function(table_notes(name, frames))
object_stories <- rust_function(object_stories(names, exprs, frames, old))

# The pane
board_open <- rust_function(board_open(setup))
board_close <- rust_function(board_close(pane))
board_address <- rust_function(board_address(pane))
board_allow_proxy <- rust_function(board_allow_proxy(pane, url))
board_show <- rust_function(board_show(pane, conversation))
board_set <- rust_function(board_set(pane, name, value))
board_add <- rust_function(board_add(pane, item))
board_add_plot <- rust_function(board_add_plot(pane, path))
board_take <- rust_function(board_take(pane, milliseconds))
board_leave <- rust_function(board_leave(pane))

# The gate and the tools
builtin_tool_names <- rust_function(builtin_tool_names())
client_id <- rust_function(client_id(client))
gate_new <- rust_function(gate_new(settings))
gate_check <- rust_function(gate_check(gate, case))
gate_answer <- rust_function(gate_answer(gate, case, answer))
gate_predict <- rust_function(gate_predict(policy, effect, written, approve))

# The user's objects.
user_frames <- rust_function(user_frames(env))
is_followable <- rust_function(is_followable(env))
peek_all <- rust_function(peek_all(names, frames))
env_state <- rust_function(env_state(env, keys))
code_parts <- rust_function(code_parts(exprs, frames))
reach_find <- rust_function(reach_find(code, frames, symbols, max_environments))
secrets_search <- rust_function(secrets_search(values, any_name, large))
obj_address <- rust_function(obj_address(x))
is_reference <- rust_function(is_reference(x, y))
weak_new <- rust_function(weak_new(env))
weak_key <- rust_function(weak_key(weak))
rows_first <- rust_function(rows_first(columns, count))
strings_not_utf8 <- rust_function(strings_not_utf8(strings))
missing_count <- rust_function(missing_count(vector))
lists_same <- rust_function(lists_same(first, second, places))
list_release <- rust_function(list_release(list))
list_bytes <- rust_function(list_bytes(list))

# Markdown, and text for the console or for a page
markdown_new <- rust_function(markdown_new(look))
markdown_push <- rust_function(markdown_push(markdown, text, last))
look_call <- rust_function(look_call(look, call))
look_result <- rust_function(look_result(look, outcome))
look_progress <- rust_function(look_progress(look, text))
look_clock <- rust_function(look_clock(look, seconds))
look_notice <- rust_function(look_notice(look, text, style))
input_waiting <- rust_function(input_waiting())
markdown_blocks <- rust_function(markdown_blocks(text))
markdown_for_page <- rust_function(markdown_for_page(text))
text_visible <- rust_function(text_visible(text))

# Skills, jobs and lasting permissions
skills_find <- rust_function(
  skills_find(places, working_dir, I(as.character(private))),
  has_call = TRUE
)
jobs_list <- rust_function(jobs_list())
jobs_remove <- rust_function(jobs_remove(if (!is.null(ids)) I(ids)))
permissions_list <- rust_function(permissions_list(places, working_dir), has_call = TRUE)
permissions_remove <- rust_function(permissions_remove(places, working_dir, gone), has_call = TRUE)

# Pipelines
program_parse <- rust_function(program_parse(bytes))
program_outline <- rust_function(program_outline(program))
program_validate <- rust_function(program_validate(program, known))
program_steps <- rust_function(program_steps(program, name))
program_plan <- rust_function(program_plan(program, name, as_object(methods)))
program_offers <- rust_function(program_offers(program, agent, I(tools), as_object(methods)))
patterns_match <- rust_function(patterns_match(I(patterns), tool, method))
system_names <- rust_function(system_names())
function_method <- rust_function(function_method(name))
json_read <- rust_function(json_read(text))
env_value_learn <- rust_function(env_value_learn(name, value))
env_values_any <- rust_function(env_values_any())
env_values_mask <- rust_function(env_values_mask(I(as.character(strings))))
url_escape <- rust_function(url_escape(text))
url_under <- rust_function(url_under(base, path, I(keys), I(values)))
postgres_settings <- rust_function(postgres_settings(url))
is_one_query <- rust_function(is_one_query(sql))
folder_call <- rust_function(folder_call(settings, call))
store_new <- rust_function(store_new(path))
store_search <- rust_function(store_search(store, namespace, as.double(vector), count))
store_delete <- rust_function(store_delete(store, namespace, I(ids)))
store_count <- rust_function(store_count(store, namespace))

# These have defaults, reshape a value, or are in C.
# nolint start: object_usage_linter. The symbols come from the library.
# `arrays` is "vector", "marked" or "list": see `Arrays` in convert.rs.
json_parse <- function(text, schema = NULL, arrays = "vector") {
  native(.Call(wrap__json_parse, text, schema, arrays))
}
json_text <- function(x, pretty = FALSE) {
  native(.Call(wrap__json_text, x, pretty))
}
file_replace <- function(path, text, call = parent.frame()) {
  native(.Call(wrap__file_replace, path.expand(path), text), call)
}
embed_words <- function(text) {
  t(native(.Call(wrap__embed_words, I(text))))
}
store_add <- function(store, namespace, rows, vectors, most) {
  rows <- lapply(rows, I)
  native(.Call(wrap__store_add, store, namespace, rows, as.double(t(vectors)), most))
}
interrupt_poll <- function() {
  invisible(.C(c_check_interrupt))
}
# nolint end

# Rust returns its errors as data.
native <- function(result, call = NULL) {
  if (inherits(result, "hal_failure")) {
    stop(failure_condition(result, call))
  }
  result
}

# A list that reaches Rust as an object, even if it is empty.
as_object <- function(x) {
  set_names(as.list(x), names_of(x))
}
