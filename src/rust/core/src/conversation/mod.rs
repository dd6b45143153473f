//! Conversations and their turns.

mod answer;
pub(crate) mod compact;
mod context;
mod event;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod history;
mod memory;
mod reasoning;
mod record;
mod rows;
mod run;
mod saved;
mod turn;

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

pub(crate) use context::Context;
pub use event::Event;
pub(crate) use event::{CallStatus, Host, Notice, Question, Refusal, RefusedBy, Stop, Usage};
pub(crate) use history::{Call, GO_ON, History, Message, Reasoning, Reply, ToolResult, transcript};
pub(crate) use record::{CallRecord, TurnRecord};
pub use turn::Turn;

use crate::{
    Error, Settings,
    backend::Slot,
    process::{lock, shared},
};

/// What a turn is to do.
#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Answer a prompt, which is sent with `context` after it.
    Prompt {
        text: String,
        context: Option<String>,
    },
    /// Run a model's R code, as `eval_r` would, with no request.
    Code(String),
    /// Run one call as if a model had made it, with no request.
    Call {
        name: String,
        input: serde_json::Value,
    },
    Rows(rows::Batch),
    /// Shorten the history.
    Compact,
    Embed(Vec<String>),
    /// Run the next call of an outside agent.
    Serve,
    /// Start the backend's process.
    Start,
    Models,
}

/// One history, and what the user has allowed in it.
#[derive(Default)]
pub struct Conversation {
    state: Arc<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub history: Mutex<History>,
    /// The kinds of call that the user has answered "always" to.
    always: Arc<Mutex<HashSet<String>>>,
    /// The tools that the model has looked up, oldest first.
    pub loaded_tools: Mutex<Vec<String>>,
    records: Mutex<Vec<TurnRecord>>,
    /// Whether the model has been sent a placeholder.
    redacted: Arc<AtomicBool>,
    /// What the model is told with the next prompt.
    notes: Mutex<Vec<String>>,
    /// A running turn holds this lock.
    backend: Arc<tokio::sync::Mutex<Slot>>,
}

impl State {
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.notes))
    }

    pub fn has_redacted(&self) -> bool {
        self.redacted.load(Ordering::Relaxed)
    }
}

impl Conversation {
    /// Starts a turn in the background. Call it on the host's thread. If a call of another turn
    /// starts this one, that turn is the `parent`, and its checkpoint covers this turn's changes.
    pub fn start(
        &self,
        job: Job,
        settings: Settings,
        parent: Option<&Turn>,
    ) -> Result<Turn, Error> {
        run::start(&self.state, job, settings, parent)
    }

    /// Ends the backend's process, if it has one and no turn is running.
    pub fn close(&self) {
        if let Ok(mut backend) = self.state.backend.try_lock() {
            backend.clear();
        }
    }

    /// Leaves the model a note, such as that the user undid its work.
    pub fn note(&self, text: String) {
        lock(&self.state.notes).push(text);
    }

    /// The turns so far, or only the `last`, with no secret in them.
    pub fn records(&self, last: bool) -> serde_json::Value {
        let all = lock(&self.state.records);
        let mut records =
            serde_json::json!(all[if last { all.len().saturating_sub(1) } else { 0 }..]);
        lock(&shared().secrets).scanner().mask_json(&mut records);
        records
    }

    /// Whether the backend's process is running, and what it has written to its standard error
    /// since the last `read`. `None` if the backend has no process, or is busy.
    pub fn process(&self, read: bool) -> Option<(bool, String)> {
        let (alive, errors) = self.state.backend.try_lock().ok()?.get()?.process(read)?;
        Some((alive, lock(&shared().secrets).scanner().mask(&errors)))
    }

    /// The number of prompts plus the number of answers to them.
    pub fn turns(&self) -> usize {
        2 * lock(&self.state.records).len()
    }
}
