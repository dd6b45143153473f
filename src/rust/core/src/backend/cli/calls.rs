//! The calls that a CLI has made and hal has not run.
//!
//! Copilot sends the calls of one reply at once, in any order, and R code depends on its order. It
//! announces them in the right one first.

use std::collections::VecDeque;

use serde_json::Value;

use crate::mcp::Incoming;

#[derive(Default)]
pub(super) struct Calls {
    announced: VecDeque<(String, Value)>,
    pub waiting: Vec<Incoming>,
}

impl Calls {
    pub fn announce(&mut self, id: String, input: Value) {
        self.announced.push_back((id, input));
    }

    /// A call that the CLI has given up on must not run: the model has been told that it failed.
    pub fn forget(&mut self, id: &str) {
        let place = self.announced.iter().position(|(other, _)| other == id);
        let input = place.and_then(|at| self.announced.remove(at)).map(|(_, input)| input);
        if let Some(at) = input.and_then(|input| self.place_of(&input)) {
            self.waiting.remove(at);
        }
    }

    /// The call that was announced first, if it has come.
    pub fn next_in_order(&mut self) -> Option<Incoming> {
        let at = self.place_of(&self.announced.front()?.1)?;
        self.announced.pop_front();
        Some(self.waiting.remove(at))
    }

    /// The next call to run, passing over announced calls that have not come.
    pub fn next_available(&mut self) -> Option<Incoming> {
        while !self.announced.is_empty() {
            match self.next_in_order() {
                Some(call) => return Some(call),
                None => drop(self.announced.pop_front()),
            }
        }
        (!self.waiting.is_empty()).then(|| self.waiting.remove(0))
    }

    fn place_of(&self, input: &Value) -> Option<usize> {
        let empty = |input: &Value| input.as_object().is_none_or(|fields| fields.is_empty());
        self.waiting.iter().position(|call| {
            call.arguments() == *input || (empty(&call.arguments()) && empty(input))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn calls_run_in_the_announced_order_unless_given_up_on() {
        let mut calls = Calls::default();
        for name in ["a", "b", "c"] {
            calls.announce(name.into(), json!({"code": name}));
        }
        let arrive = |calls: &mut Calls, name| {
            calls
                .waiting
                .push(Incoming::new(json!({"params": {"arguments": {"code": name}}}), drop))
        };
        arrive(&mut calls, "c");
        arrive(&mut calls, "b");
        assert!(calls.next_in_order().is_none());
        arrive(&mut calls, "a");
        calls.forget("b");
        let order: Vec<_> = std::iter::from_fn(|| calls.next_available())
            .map(|call| call.arguments()["code"].clone())
            .collect();
        assert_eq!(order, ["a", "c"]);
    }
}
