//! Each line is one message of a CLI. All that hal writes back is one JSON object.

use std::sync::mpsc;

use super::{
    calls::Calls,
    claude::Claude,
    codex::Codex,
    copilot::Copilot,
    dialect::{Dialect, Signal},
};
use crate::{
    fuzz::{Fuzz, values},
    govern::egress::Scanned,
    platform::json_process::Writer,
    tool::Request,
};

impl Fuzz {
    pub fn claude(bytes: &[u8]) {
        follow(&mut Claude::default(), bytes);
    }

    pub fn codex(bytes: &[u8]) {
        follow(&mut Codex::default(), bytes);
    }

    pub fn copilot(bytes: &[u8]) {
        follow(&mut Copilot::default(), bytes);
    }
}

fn follow(dialect: &mut dyn Dialect, bytes: &[u8]) {
    let (sender, written) = mpsc::channel();
    let (writer, mut calls) = (Writer(sender), Calls::default());
    dialect.prompt(&Scanned::fixed("Go"), &[]);
    for message in values(bytes) {
        match dialect.read(message, &writer) {
            Signal::Mcp(call) if call.method() == "tools/call" => calls.waiting.push(call),
            Signal::Mcp(request) => request.answer(Default::default),
            Signal::Announced(id, input) => calls.announce(id, input),
            Signal::CallOver(id) => calls.forget(&id),
            _ => {}
        }
    }
    while let Some(call) = calls.next_available() {
        assert!(Request::from(&call).input.is_err() || call.arguments().is_object());
    }
    assert!(calls.waiting.is_empty() && written.try_iter().all(|message| message.is_object()));
}
