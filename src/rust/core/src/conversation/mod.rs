//! Conversations and their turns.

mod context;
mod event;
mod history;
mod run;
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
pub(crate) use event::{CallStatus, Host, Notice, Question, Stop, Usage};
pub(crate) use history::{Call, History, Message, Reasoning, Reply, ToolResult, transcript};
pub use turn::Turn;

use crate::{Error, Settings, backend::Slot, process::lock};

/// One history, and what the user has allowed in it.
#[derive(Default)]
pub struct Conversation {
    state: Arc<State>,
}

#[derive(Default)]
pub(crate) struct State {
    pub history: Mutex<History>,
    /// The kinds of call that the user has answered "always" to.
    pub always: Mutex<HashSet<String>>,
    /// The tools that the model has looked up, oldest first.
    pub loaded_tools: Mutex<Vec<String>>,
    /// Whether the model has been sent a placeholder.
    redacted: Arc<AtomicBool>,
    /// What the model is told with the next prompt.
    notes: Mutex<Vec<String>>,
    /// A running turn holds this lock.
    backend: Arc<tokio::sync::Mutex<Slot>>,
}

impl State {
    pub fn has_redacted(&self) -> bool {
        self.redacted.load(Ordering::Relaxed)
    }
}

impl Conversation {
    /// Starts a turn in the background. Call it on the host's thread. With no prompt, the turn only
    /// asks the backend for its models.
    pub fn start(&self, prompt: Option<String>, settings: Settings) -> Result<Turn, Error> {
        run::start(&self.state, prompt, settings)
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

    /// The number of prompts plus the number of answers to them.
    pub fn turns(&self) -> usize {
        lock(&self.state.history).turns()
    }
}
