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

    pub fn settle(&mut self, id: &str) {
        self.announced.retain(|(other, _)| other != id);
    }

    /// The call that was announced first, if it has come.
    pub fn in_order(&mut self) -> Option<Incoming> {
        let at = self.place_of(&self.announced.front()?.1)?;
        self.announced.pop_front();
        Some(self.waiting.remove(at))
    }

    /// The best call to run when that one is not going to come.
    pub fn any(&mut self) -> Option<Incoming> {
        while !self.announced.is_empty() {
            match self.in_order() {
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
