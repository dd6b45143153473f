# The calls into Rust. See src/rust/bindings for how values are converted.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
conversation_new <- function() {
  native(.Call(wrap__conversation_new))
}
conversation_turns <- function(conversation) {
  native(.Call(wrap__conversation_turns, conversation))
}
conversation_note <- function(conversation, text) {
  native(.Call(wrap__conversation_note, conversation, text))
}
conversation_close <- function(conversation) {
  native(.Call(wrap__conversation_close, conversation))
}
conversation_records <- function(conversation, last) {
  native(.Call(wrap__conversation_records, conversation, last))
}
conversation_save <- function(conversation, path, call) {
  native(
    .Call(wrap__conversation_save, conversation, path.expand(path), path.expand("~")),
    call
  )
}
conversation_resume <- function(path, call) {
  native(.Call(wrap__conversation_resume, path.expand(path), path.expand("~")), call)
}
conversation_process <- function(conversation, read) {
  native(.Call(wrap__conversation_process, conversation, read))
}
excel_read <- function(path, sheet, call) {
  native(.Call(wrap__excel_read, path, sheet), call)
}
fetch_start <- function(url, headers, key, seconds, call) {
  native(.Call(wrap__fetch_start, url, headers, key, seconds), call)
}
request_start <- function(request, body, call) {
  native(.Call(wrap__request_start, request, body), call)
}
task_next <- function(task, milliseconds, call) {
  native(.Call(wrap__task_next, task, milliseconds), call)
}
task_cancel <- function(task) {
  native(.Call(wrap__task_cancel, task))
}
# `arrays` is "vector", "marked" or "list": see `Arrays` in convert.rs.
json_parse <- function(text, schema = NULL, arrays = "vector") {
  native(.Call(wrap__json_parse, text, schema, arrays))
}
json_text <- function(x, pretty = FALSE) {
  native(.Call(wrap__json_text, x, pretty))
}
file_replace <- function(path, text, call = caller_env()) {
  native(.Call(wrap__file_replace, path.expand(path), text), call)
}
secret_learn <- function(name, value) {
  native(.Call(wrap__secret_learn, name, value))
}
text_mask <- function(text) {
  native(.Call(wrap__text_mask, I(as.character(text)), path.expand("~")))
}
client_new <- function() {
  native(.Call(wrap__client_new))
}
client_open <- function(client, address, call) {
  native(.Call(wrap__client_open, client, address), call)
}
client_tools <- function(client, call) {
  native(.Call(wrap__client_tools, client), call)
}
client_call <- function(client, name, json, call) {
  native(.Call(wrap__client_call, client, name, json), call)
}
client_standing <- function(client) {
  native(.Call(wrap__client_standing, client))
}
client_close <- function(client) {
  native(.Call(wrap__client_close, client))
}
served_start <- function(call) {
  native(.Call(wrap__served_start), call)
}
served_waiting <- function(milliseconds) {
  native(.Call(wrap__served_waiting, milliseconds))
}
served_refuse <- function() {
  native(.Call(wrap__served_refuse))
}
served_stop <- function() {
  native(.Call(wrap__served_stop))
}
core_turn_start <- function(conversation, job, settings, parent, call) {
  native(.Call(wrap__turn_start, conversation, job, settings, parent), call)
}
core_turn_next <- function(turn, milliseconds) {
  native(.Call(wrap__turn_next, turn, milliseconds))
}
core_turn_answer <- function(turn, id, value) {
  native(.Call(wrap__turn_answer, turn, id, value))
}
core_turn_cancel <- function(turn) {
  native(.Call(wrap__turn_cancel, turn))
}
watchdog_arm <- function(watch) {
  native(.Call(wrap__watchdog_arm, watch))
}
watchdog_disarm <- function() {
  native(.Call(wrap__watchdog_disarm))
}
audit_entries <- function() {
  native(.Call(wrap__audit_entries))
}
checkpoint_files_swap <- function(dir, undo, force, call) {
  native(.Call(wrap__checkpoint_swap, dir, undo, force), call)
}
checkpoint_files_diffs <- function(dir) {
  native(.Call(wrap__checkpoint_diffs, dir))
}
checkpoint_files_list <- function(store, working_dir, home, call) {
  native(.Call(wrap__checkpoints_saved, store, working_dir, home), call)
}
checkpoint_files_prune <- function(store, days, limit, keep) {
  native(.Call(wrap__checkpoints_prune, store, days, limit, I(keep)))
}
linux_features_use <- function(wanted) {
  native(.Call(wrap__linux_features_use, wanted))
}
lists_same <- function(first, second, places) {
  native(.Call(wrap__lists_same, first, second, places))
}
list_within <- function(list) {
  native(.Call(wrap__list_within, list))
}
list_bytes <- function(list) {
  native(.Call(wrap__list_bytes, list))
}
list_release <- function(list) {
  native(.Call(wrap__list_release, list))
}
did_you_mean <- function(name, names) {
  native(.Call(wrap__did_you_mean, name, I(setdiff(as.character(names), NA))))
}
threads_stop <- function() {
  native(.Call(wrap__threads_stop))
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
  set_names(as.list(x), names2(x))
}
