# The calls into Rust for pipelines. See src/rust/bindings/src/pipeline.rs.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
program_parse <- function(bytes) {
  native(.Call(wrap__program_parse, bytes))
}
program_outline <- function(program) {
  native(.Call(wrap__program_outline, program))
}
program_validate <- function(program, known) {
  native(.Call(wrap__program_validate, program, utf8(known)))
}
program_steps <- function(program, name) {
  native(.Call(wrap__program_steps, program, utf8(name)))
}
program_plan <- function(program, name, methods) {
  native(.Call(wrap__program_plan, program, name, as_object(methods)))
}
program_offers <- function(program, agent, tools, methods) {
  native(.Call(wrap__program_offers, program, agent, I(tools), as_object(methods)))
}
patterns_match <- function(patterns, tool, method) {
  native(.Call(wrap__patterns_match, I(utf8(patterns)), tool, method))
}
system_names <- function() {
  native(.Call(wrap__system_names))
}
function_method <- function(name) {
  native(.Call(wrap__function_method, utf8(name)))
}
did_you_mean <- function(name, names) {
  native(.Call(wrap__did_you_mean, utf8(name), I(utf8(setdiff(as.character(names), NA)))))
}
json_read <- function(text) {
  native(.Call(wrap__json_read, utf8(text)))
}
url_escape <- function(text) {
  native(.Call(wrap__url_escape, utf8(text)))
}
url_under <- function(base, path, keys, values) {
  native(.Call(wrap__url_under, utf8(base), utf8(path), I(utf8(keys)), I(utf8(values))))
}
postgres_settings <- function(url) {
  native(.Call(wrap__postgres_settings, utf8(url)))
}
is_one_query <- function(sql) {
  native(.Call(wrap__is_one_query, utf8(sql)))
}
folder_call <- function(settings, call) {
  native(.Call(wrap__folder_call, utf8(settings), utf8(call)))
}
embed_words <- function(text) {
  t(native(.Call(wrap__embed_words, I(utf8(text)))))
}
store_new <- function(path) {
  native(.Call(wrap__store_new, utf8(path)))
}
store_add <- function(store, namespace, rows, vectors, most) {
  rows <- lapply(utf8(rows), I)
  native(.Call(wrap__store_add, store, utf8(namespace), rows, as.double(t(vectors)), most))
}
store_search <- function(store, namespace, vector, count) {
  native(.Call(wrap__store_search, store, utf8(namespace), as.double(vector), count))
}
store_delete <- function(store, namespace, ids) {
  native(.Call(wrap__store_delete, store, utf8(namespace), I(utf8(ids))))
}
store_count <- function(store, namespace) {
  native(.Call(wrap__store_count, store, utf8(namespace)))
}
# nolint end
