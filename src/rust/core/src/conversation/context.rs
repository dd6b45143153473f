//! Everything that a backend and the tools need during one turn.

use std::sync::{Arc, Mutex, MutexGuard};

use tokio_util::sync::CancellationToken;

use super::{Event, History, Host, State, Usage, event::Irreversible};
use crate::{
    Settings,
    govern::{audit::Auditor, egress::Egress, workspace::Workspace},
    process::lock,
    tool::Catalog,
    undo::Recorder,
};

pub(crate) struct Context {
    pub settings: Settings,
    pub state: Arc<State>,
    pub host: Arc<Host>,
    pub workspace: Arc<Workspace>,
    pub catalog: Catalog,
    pub egress: Arc<Egress>,
    pub auditor: Auditor,
    pub recorder: Recorder,
    pub cancel: CancellationToken,
    pub progress: Mutex<Progress>,
}

/// What the turn has done so far. It outlives a cancelled backend.
#[derive(Default)]
pub(crate) struct Progress {
    /// The text of the finished replies.
    pub replies: Vec<String>,
    /// The text of the reply that is streaming.
    pub partial: String,
    pub usage: Usage,
    pub irreversible: Vec<Irreversible>,
}

impl Context {
    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.state.history)
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    pub fn stream_text(&self, text: String) {
        self.progress().partial.push_str(&text);
        self.host.emit(Event::Text { text });
    }

    pub fn cannot_undo(&self, kind: &'static str, name: String) {
        self.progress().irreversible.push(Irreversible { kind, name });
    }
}
