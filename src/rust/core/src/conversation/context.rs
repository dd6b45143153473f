//! Everything that a backend and the tools need during one turn.

use std::{
    collections::HashSet,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    Call, CallRecord, CallStatus, Event, History, Host, Notice, Reasoning, Reply, State, Usage,
    event::Irreversible,
    reasoning::{Piece, Splitter},
    rows::Row,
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
    /// The kinds of call that the user has answered "always" to.
    pub always: Arc<Mutex<HashSet<String>>>,
    pub spent: Mutex<Spent>,
}

pub(crate) struct Context {
    pub common: Arc<Common>,
    pub state: Arc<State>,
    pub catalog: Arc<Catalog>,
    pub system: String,
    pub progress: Mutex<Progress>,
    /// Whether the user follows this conversation.
    pub shown: bool,
    pub row: Option<Row>,
}

#[derive(Default)]
pub(crate) struct Spent {
    pub usage: Usage,
    pub prompts: u64,
    pub irreversible: Vec<Irreversible>,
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
    /// What the job gives, besides text.
    pub value: Value,
    pub status: Option<CallStatus>,
    pub refusal: Option<super::Refusal>,
    pub calls: Vec<CallRecord>,
    /// One for each reply.
    pub thoughts: Vec<String>,
    thinking: bool,
    /// Whether the host has been told that the reply that is streaming has started.
    started: bool,
    splitter: Splitter,
}

impl Context {
    /// A new conversation within this turn. Only a row has tools.
    pub fn aside(&self, system: String, row: Option<Row>) -> Self {
        Self {
            common: self.common.clone(),
            state: Arc::new(State { redacted: self.state.redacted.clone(), ..State::default() }),
            catalog: if row.is_some() { self.catalog.clone() } else { Arc::default() },
            progress: Mutex::default(),
            shown: false,
            system,
            row,
        }
    }

    pub fn spent(&self) -> MutexGuard<'_, Spent> {
        lock(&self.common.spent)
    }

    pub fn is_over_cost(&self) -> bool {
        self.settings.max_cost.is_some_and(|most| self.spent().usage.cost >= most)
    }

    /// For news of how the conversation is going, which is no fault.
    pub fn notice(&self, kind: Notice, message: String) {
        self.show(Event::Notice { kind, message });
    }

    fn number(&self) -> usize {
        self.row.as_ref().map_or(0, |row| row.index + 1)
    }

    pub fn emit(&self, event: Event) {
        self.host.emit_from(self.number(), event);
    }

    pub async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        question: super::Question,
    ) -> Result<T, crate::Error> {
        self.host.ask_from(self.number(), question).await
    }

    fn start_reply(&self) {
        if !std::mem::replace(&mut self.progress().started, true) {
            self.show(Event::ReplyStarted);
        }
    }

    fn show(&self, event: Event) {
        if self.shown {
            self.host.emit(event);
        }
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.state.history)
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    pub fn stream_text(&self, text: String) {
        let pieces = self.progress().splitter.push(&text);
        pieces.into_iter().for_each(|piece| self.stream_piece(piece));
    }

    /// Passes on the text that was held back in case it was the start of a tag.
    pub fn end_stream(&self) {
        let rest = std::mem::take(&mut self.progress().splitter).finish();
        rest.into_iter().for_each(|piece| self.stream_piece(piece));
    }

    fn stream_piece(&self, piece: Piece) {
        self.start_reply();
        match piece {
            Piece::Text(text) => {
                self.progress().partial.push_str(&text);
                self.show(Event::Text { text });
            }
            Piece::Thought(text) => self.stream_thought(text),
            Piece::AllWasThought => {
                let text = std::mem::take(&mut self.progress().partial);
                self.show(Event::Discard);
                self.stream_thought(text);
            }
        }
    }

    /// Forgets the reply that has been streaming, because the model will be asked again.
    pub fn discard_reply(&self) {
        let progress = &mut *self.progress();
        progress.splitter = Splitter::default();
        let had_text = !std::mem::take(&mut progress.partial).is_empty();
        let had_thought =
            std::mem::take(&mut progress.thinking) && progress.thoughts.pop().is_some();
        if had_text || had_thought {
            self.show(Event::Discard);
        }
    }

    pub fn stream_thought(&self, text: String) {
        self.start_reply();
        let progress = &mut *self.progress();
        match (progress.thoughts.last_mut(), std::mem::replace(&mut progress.thinking, true)) {
            (Some(thought), true) => thought.push_str(&text),
            _ => progress.thoughts.push(text.clone()),
        }
        self.show(Event::Thought { text });
    }

    /// Ends the reply that has been streaming, with these calls.
    pub fn record_reply(&self, requests: &[Request], reasoning: Option<Reasoning>) {
        let calls = requests.iter().map(|request| Call {
            id: request.id.clone(),
            name: self.egress.echo(tool::wire_name(&request.name)),
            input: self.egress.echo_json(request.input.clone().unwrap_or_else(|_| json!({}))),
        });
        self.end_stream();
        self.progress().thinking = false;
        self.progress().started = false;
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
        self.spent().irreversible.push(Irreversible { kind, name });
    }
}
