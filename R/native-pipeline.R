# The calls into Rust for pipelines. See src/rust/bindings/src/pipeline.rs.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
program_parse <- function(bytes) {
  native(.Call(wrap__program_parse, bytes))
}
program_outline <- function(program) {
  native(.Call(wrap__program_outline, program))
}
program_validate <- function(program, known) {
  native(.Call(wrap__program_validate, program, known))
}
program_steps <- function(program, name) {
  native(.Call(wrap__program_steps, program, name))
}
program_plan <- function(program, name, methods) {
  native(.Call(wrap__program_plan, program, name, as_object(methods)))
}
program_offers <- function(program, agent, tools, methods) {
  native(.Call(wrap__program_offers, program, agent, I(tools), as_object(methods)))
}
patterns_match <- function(patterns, tool, method) {
  native(.Call(wrap__patterns_match, I(patterns), tool, method))
}
system_names <- function() {
  native(.Call(wrap__system_names))
}
function_method <- function(name) {
  native(.Call(wrap__function_method, name))
}
json_read <- function(text) {
  native(.Call(wrap__json_read, text))
}
env_value_learn <- function(name, value) {
  native(.Call(wrap__env_value_learn, name, value))
}
env_values_any <- function() {
  native(.Call(wrap__env_values_any))
}
env_values_mask <- function(strings) {
  native(.Call(wrap__env_values_mask, I(as.character(strings))))
}
url_escape <- function(text) {
  native(.Call(wrap__url_escape, text))
}
url_under <- function(base, path, keys, values) {
  native(.Call(wrap__url_under, base, path, I(keys), I(values)))
}
postgres_settings <- function(url) {
  native(.Call(wrap__postgres_settings, url))
}
is_one_query <- function(sql) {
  native(.Call(wrap__is_one_query, sql))
}
folder_call <- function(settings, call) {
  native(.Call(wrap__folder_call, settings, call))
}
embed_words <- function(text) {
  t(native(.Call(wrap__embed_words, I(text))))
}
store_new <- function(path) {
  native(.Call(wrap__store_new, path))
}
store_add <- function(store, namespace, rows, vectors, most) {
  rows <- lapply(rows, I)
  native(.Call(wrap__store_add, store, namespace, rows, as.double(t(vectors)), most))
}
store_search <- function(store, namespace, vector, count) {
  native(.Call(wrap__store_search, store, namespace, as.double(vector), count))
}
store_delete <- function(store, namespace, ids) {
  native(.Call(wrap__store_delete, store, namespace, I(ids)))
}
store_count <- function(store, namespace) {
  native(.Call(wrap__store_count, store, namespace))
}
# nolint end
