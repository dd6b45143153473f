//! Everything that a backend and the tools need during one turn.

use std::{
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    Call, CallRecord, CallStatus, Event, History, Host, Reasoning, Reply, State, Usage,
    event::Irreversible,
};
use crate::{
    Settings,
    govern::{audit::Auditor, egress::Egress, workspace::Workspace},
    process::lock,
    tool::{self, Catalog, Request},
    undo::Recorder,
};

/// What a turn shares with the conversations that it starts on the side.
pub(crate) struct Common {
    pub settings: Settings,
    pub host: Arc<Host>,
    pub workspace: Arc<Workspace>,
    pub egress: Arc<Egress>,
    pub auditor: Auditor,
    pub recorder: Recorder,
    pub cancel: CancellationToken,
}

pub(crate) struct Context {
    pub common: Arc<Common>,
    pub state: Arc<State>,
    pub catalog: Arc<Catalog>,
    pub system: String,
    pub progress: Mutex<Progress>,
}

impl Deref for Context {
    type Target = Common;
    fn deref(&self) -> &Common {
        &self.common
    }
}

/// What the turn has done so far. It outlives a cancelled backend.
#[derive(Default)]
pub(crate) struct Progress {
    /// The text of the finished replies.
    pub replies: Vec<String>,
    /// The text of the last of them, which may be empty.
    pub last_reply: String,
    /// The text of the reply that is streaming.
    pub partial: String,
    pub usage: Usage,
    pub irreversible: Vec<Irreversible>,
    /// What the job gives, besides text.
    pub value: Value,
    pub status: Option<CallStatus>,
    pub calls: Vec<CallRecord>,
    /// One for each reply.
    pub thoughts: Vec<String>,
    thinking: bool,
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

    pub fn stream_thought(&self, text: String) {
        let progress = &mut *self.progress();
        match (progress.thoughts.last_mut(), std::mem::replace(&mut progress.thinking, true)) {
            (Some(thought), true) => thought.push_str(&text),
            _ => progress.thoughts.push(text.clone()),
        }
        self.host.emit(Event::Thought { text });
    }

    /// Ends the reply that has been streaming, with these calls.
    pub fn record_reply(&self, requests: &[Request], reasoning: Option<Reasoning>) {
        let calls = requests.iter().map(|request| Call {
            id: request.id.clone(),
            name: self.egress.echo(tool::wire_name(&request.name)),
            input: self.egress.echo_json(request.input.clone().unwrap_or_else(|_| json!({}))),
        });
        self.progress().thinking = false;
        let text = std::mem::take(&mut self.progress().partial);
        self.history().push_reply(Reply {
            text: self.egress.echo(text.clone()),
            calls: calls.collect(),
            reasoning,
        });
        self.progress().last_reply.clone_from(&text);
        if !text.trim().is_empty() {
            self.progress().replies.push(text);
        }
    }

    /// Changes whenever the tools on offer do.
    pub fn tools_stamp(&self) -> u64 {
        crate::backend::hash((self.catalog.digest(), &*lock(&self.state.loaded_tools)))
    }

    pub fn cannot_undo(&self, kind: &'static str, name: String) {
        self.progress().irreversible.push(Irreversible { kind, name });
    }
}
