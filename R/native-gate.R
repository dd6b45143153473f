# The calls into Rust for the gate and the tools.

# nolint start: object_usage_linter. The `wrap__` symbols come from the library.
builtin_tool_names <- function() {
  native(.Call(wrap__builtin_tool_names))
}
client_id <- function(client) {
  native(.Call(wrap__client_id, client))
}
gate_new <- function(settings) {
  native(.Call(wrap__gate_new, settings))
}
gate_check <- function(gate, case) {
  native(.Call(wrap__gate_check, gate, case))
}
gate_answer <- function(gate, case, answer) {
  native(.Call(wrap__gate_answer, gate, case, answer))
}
gate_foresee <- function(policy, effect, written, approve) {
  native(.Call(wrap__gate_foresee, policy, effect, written, approve))
}
# nolint end
