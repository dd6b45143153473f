//! The functions that R calls for the gate, egress and the audit.

use hal_core::govern::direct::{DirectCall, DirectGate, DirectSettings, predict};
use hal_core::govern::{audit, egress, gate::Answer};
use hal_core::{Homes, Policy, protocol::Effect};

use crate::{Handle, convert::to_r, handle};

bindings! {
    mod govern;

    fn gate_new(settings: DirectSettings) {
        handle(DirectGate::new(settings))
    }

    fn gate_check(gate: Handle<DirectGate>, call: DirectCall) {
        to_r(&gate.0.check(&call)?)
    }

    fn gate_answer(gate: Handle<DirectGate>, call: DirectCall, answer: Answer) {
        to_r(&gate.0.answer(&call, answer)?)
    }

    fn gate_predict(policy: Policy, effect: Effect, written: bool, approve: bool) {
        to_r(&predict(policy, effect, written, approve))
    }

    fn secret_learn(name: String, value: String) {
        to_r(&egress::learn(&name, &value))
    }

    fn text_mask(texts: Vec<Option<String>>, homes: Homes) {
        let scanner = egress::scanner_now(&homes);
        to_r(&Vec::from_iter(texts.iter().map(|text| Some(scanner.mask(text.as_ref()?)))))
    }

    fn env_value_learn(name: String, value: String) {
        to_r(&egress::env_values::learn(&name, value))
    }

    fn env_values_any() {
        to_r(&egress::env_values::any())
    }

    /// Gives `NA` for each string that has nothing to mask.
    fn env_values_mask(texts: Vec<Option<String>>) {
        to_r(&Vec::from_iter(texts.iter().map(|text| egress::env_values::mask(text.as_ref()?))))
    }

    fn audit_entries() {
        to_r(&audit::entries())
    }
}
