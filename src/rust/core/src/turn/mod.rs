//! Conversations, and the turns that the host starts in them.

mod answer;
mod attach;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod handle;
pub mod kept;
mod memory;
mod rows;
mod run;
mod saved;
pub mod serve;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use crate::{
    Error, Settings,
    backend::{ProcessStatus, Slot},
    context::State,
    govern::egress::secrets,
    host::Listener,
    platform::{Environment, lock},
};

pub use handle::Turn;

/// What a turn is to do.
#[derive(serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    /// Answer a prompt, which is sent with `context` after it.
    Prompt {
        text: String,
        context: Option<String>,
        /// The paths of the files that go with it.
        #[serde(default)]
        attach: Vec<String>,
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
    /// A running turn holds this lock.
    backend: Arc<tokio::sync::Mutex<Slot>>,
    keeper: Mutex<kept::Keeper>,
    listener: Mutex<Option<Arc<dyn Listener>>>,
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
        run::start(self, job, settings, parent, Environment::capture())
    }

    /// Ends the backend's process and lets go of the kept file, unless a turn is running.
    pub fn close(&self) {
        if let Ok(mut backend) = self.backend.try_lock() {
            *backend = Slot::default();
            *lock(&self.keeper) = kept::Keeper::default();
        }
    }

    /// Has `listener` follow the later prompts, in place of any other.
    pub(crate) fn listen(&self, listener: Arc<dyn Listener>) {
        *lock(&self.listener) = Some(listener);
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
        secrets().scanner().mask_json(&mut records);
        records
    }

    /// Whether the backend's process is running, and what it has written to its standard error
    /// since the last `read`. `None` if the backend has no process, or is busy.
    pub fn process(&self, read: bool) -> Option<ProcessStatus> {
        let status = self.backend.try_lock().ok()?.get()?.process(read)?;
        Some(ProcessStatus { errors: secrets().scanner().mask(&status.errors), ..status })
    }

    /// The number of prompts plus the number of answers to them.
    pub fn turns(&self) -> usize {
        2 * lock(&self.state.records).len()
    }
}
