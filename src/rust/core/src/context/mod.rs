//! What a backend works with during one turn: the history, the tools and the reply that is
//! streaming.

mod calls;
mod mcp;
mod pace;
mod reasoning;
mod written;

pub(crate) use pace::Pace;

use std::sync::{Arc, Mutex, MutexGuard, atomic::AtomicBool};

use serde_json::{Value, json};

use self::{
    reasoning::{Piece, Splitter},
    written::{Holder, WrittenCall},
};
use crate::{
    Settings,
    govern::{audit::Auditor, egress::Egress, gate::AlwaysAllowed},
    history::{Call, History, Reasoning, Reply},
    host::Host,
    platform::lock,
    protocol::{CallRecord, CallStatus, Event, Notice, Refusal, TurnRecord, Usage},
    tool::{self, Request, Toolbox},
};

pub(crate) struct Context {
    pub settings: Arc<Settings>,
    pub host: Host,
    pub egress: Arc<Egress>,
    pub auditor: Arc<Auditor>,
    pub tools: Toolbox,
    /// What the whole turn has used, with its conversations on the side.
    pub spent: Arc<Mutex<Spent>>,
    pub state: Arc<State>,
    pub system: String,
    pub progress: Mutex<Progress>,
    /// Whether the user follows this conversation.
    pub shown: bool,
    pub row: Option<Row>,
}

/// What a conversation keeps from one turn to the next.
#[derive(Default)]
pub(crate) struct State {
    pub history: Mutex<History>,
    pub always: AlwaysAllowed,
    /// See [`Toolbox::loaded`].
    pub loaded_tools: Arc<Mutex<Vec<String>>>,
    pub records: Mutex<Vec<TurnRecord>>,
    /// Whether the model has been sent a placeholder for a secret.
    pub redacted: Arc<AtomicBool>,
    /// What the model is told with the next prompt.
    pub notes: Mutex<Vec<String>>,
}

/// Marks a conversation as one row of a batch.
pub(crate) struct Row {
    pub index: usize,
    /// How many requests the rows may have under way at once.
    pub pace: Arc<Pace>,
    /// The host runs one row's calls at a time, and that row holds this lock.
    pub calls_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub(crate) struct Spent {
    pub usage: Usage,
    pub prompts: u64,
}

/// What the turn has done so far. It is kept outside the backend's future, so that it survives a
/// stop.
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
    pub refusal: Option<Refusal>,
    pub calls: Vec<CallRecord>,
    /// The reasoning of each reply that had any.
    pub thoughts: Vec<String>,
    thinking: bool,
    /// Whether the host has been told that the reply that is streaming has started.
    started: bool,
    splitter: Splitter,
    /// Set while calls that are written as text are looked for.
    holder: Option<Holder>,
}

impl Context {
    /// The context of a turn's own conversation.
    pub fn new(tools: Toolbox, state: Arc<State>) -> Self {
        Self {
            settings: tools.settings.clone(),
            host: tools.host.clone(),
            egress: tools.egress.clone(),
            auditor: tools.gate.auditor.clone(),
            system: tools.settings.system_prompt.clone(),
            spent: Arc::default(),
            progress: Mutex::default(),
            shown: true,
            row: None,
            tools,
            state,
        }
    }

    /// A new conversation on the side of this one, which shares its gate, egress and budget. Only a
    /// row has tools.
    pub fn side_conversation(&self, system: String, row: Option<Row>) -> Self {
        let mut side = Self::new(self.tools.clone(), Arc::default());
        side.tools.loaded = Arc::default();
        match &row {
            Some(row) => side.tools.host = self.host.for_conversation(row.index + 1),
            None => side.tools.catalog = Arc::default(),
        }
        Self {
            host: self.host.clone(),
            spent: self.spent.clone(),
            shown: false,
            system,
            row,
            ..side
        }
    }

    pub fn spent(&self) -> MutexGuard<'_, Spent> {
        lock(&self.spent)
    }

    pub fn is_over_cost(&self) -> bool {
        self.settings.max_cost.is_some_and(|most| self.spent().usage.cost >= most)
    }

    /// Tells the user how the conversation is going, unless it is one on the side.
    pub fn notice(&self, kind: Notice, message: String) {
        self.show(Event::Notice { kind, message });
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

    /// Passes on the text that was held back in case it was the start of a tag or a call.
    pub fn end_stream(&self) {
        self.show_text(self.take_holder().into_text());
    }

    /// Holds back any text of the next reply that may be a call, if the model has tools to call.
    pub fn hold_written_calls(&self) {
        self.progress().holder = (!self.tools.catalog.is_empty()).then(Holder::default);
    }

    /// Ends the reply's text, and returns the calls that were written in it.
    pub fn take_written_calls(&self) -> Vec<WrittenCall> {
        let is_tool = |name: &str| {
            self.tools.offers().is_ok_and(|all| all.iter().any(|it| &*it.name == name))
        };
        let (calls, text) = self.take_holder().into_calls(is_tool);
        self.show_text(text);
        calls
    }

    fn take_holder(&self) -> Holder {
        let rest = std::mem::take(&mut self.progress().splitter).finish();
        rest.into_iter().for_each(|piece| self.stream_piece(piece));
        self.progress().holder.take().unwrap_or_default()
    }

    fn show_text(&self, text: String) {
        if !text.is_empty() {
            self.progress().partial.push_str(&text);
            self.show(Event::Text { text });
        }
    }

    fn stream_piece(&self, piece: Piece) {
        self.start_reply();
        match piece {
            Piece::Text(text) => {
                let passed = self.progress().holder.as_mut().map(|holder| holder.push(&text));
                self.show_text(passed.unwrap_or(text));
            }
            Piece::Thought(text) => self.stream_thought(text),
            Piece::AllWasThought => {
                let held = self.progress().holder.as_mut().map(std::mem::take).unwrap_or_default();
                let text = std::mem::take(&mut self.progress().partial) + &held.into_text();
                self.show(Event::Discard);
                self.stream_thought(text);
            }
        }
    }

    /// Forgets the reply that has been streaming, because the model will be asked again.
    pub fn discard_reply(&self) {
        let progress = &mut *self.progress();
        progress.splitter = Splitter::default();
        progress.holder.as_mut().map(std::mem::take);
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
}
