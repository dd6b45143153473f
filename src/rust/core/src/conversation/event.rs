//! What a turn tells and asks its host.

use std::{
    collections::HashMap,
    ops::AddAssign,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
        mpsc,
    },
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::oneshot;

use super::rows::Report;
use crate::{
    Error,
    process::{Environment, lock},
    tool::{Effect, Preview},
    undo::Summary,
};

/// An event, and the conversation that it belongs to.
#[derive(Debug, Serialize)]
pub struct Envelope {
    /// 0 for the turn's own conversation, and else the number of a row.
    pub conversation: usize,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The text and thoughts that follow are a new reply's.
    ReplyStarted,
    Text {
        text: String,
    },
    Thought {
        text: String,
    },
    /// The text and thoughts of the reply that is streaming turned out not to be the reply. Those
    /// that follow take their place.
    Discard,
    CallStarted {
        call: String,
        tool: String,
        effect: Effect,
        input: Value,
        preview: Preview,
    },
    /// `output` is for the user: it is there even when the model gets less.
    CallEnded {
        call: String,
        status: CallStatus,
        output: String,
        refusal: Option<Refusal>,
    },
    Notice {
        kind: Notice,
        message: String,
    },
    /// What a subscription has left, as its CLI reports it.
    Quota {
        report: Value,
    },
    Rows(Report),
    /// The turn waits for [`Turn::answer`](super::Turn::answer) with this `id`.
    Question {
        id: u32,
        question: Question,
    },
    /// The last event of every turn.
    Done(Box<Outcome>),
}

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Question {
    /// What would this call's R code do? `index` is the tool's place among the host's tools, from
    /// 1, and `None` for `eval_r`.
    Inspect { call: String, index: Option<usize>, input: Value },
    /// May this call run?
    Permit {
        call: String,
        tool: String,
        effect: Effect,
        input: Value,
        preview: Preview,
        reason: String,
        always: String,
    },
    /// What do the tool's own rules say of this call?
    Vet { call: String, index: Option<usize>, input: Value },
    /// Does an editor have unsaved changes to this file?
    Unsaved { call: String, path: String },
    /// Run this call. `json` is the input as it was written, for a tool that passes it on.
    Run { call: String, index: Option<usize>, input: Value, json: Option<String> },
    /// What does R's help say?
    Help { call: String, input: Value },
    /// What does the adapter send for this request?
    Encode { json: String },
    /// What does the adapter read in this reply?
    Decode { json: String },
    /// What did a request with this usage cost?
    Price { usage: Usage },
    /// What are the prompts of these rows? Unless `sending`, they are only being counted.
    Prompts { from: usize, to: usize, sending: bool },
    /// So many rows are about to be asked for. The host cancels the turn if that is too many.
    Requests { requests: usize },
    /// May this result leave?
    Review { call: String, tool: String, text: String, image: bool },
}

/// Why a call did not run.
#[derive(Debug, Clone, Serialize)]
pub struct Refusal {
    pub by: RefusedBy,
    /// A sentence for the user.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RefusedBy {
    Rules,
    User,
    /// It needed an answer, and there was nobody to ask.
    Nobody,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Completed,
    Failed,
    Denied,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Retry,
    Plot,
    NoVision,
    Shortened,
    Refused,
    Secret,
    HalfWritten,
    Undo,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    EndTurn,
    MaxTokens,
    MaxSteps,
    MaxCost,
    Refusal,
    Interrupted,
    #[default]
    Error,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    /// The start of the prompt or code, with no secret in it.
    pub title: String,
    pub text: String,
    /// The text of the last reply alone.
    pub reply: String,
    pub stop_reason: Stop,
    /// Whether the turn left anything in the history.
    pub answered: bool,
    pub usage: Usage,
    /// How many prompts a model answered.
    pub prompts: u64,
    pub error: Option<Error>,
    /// The files that the turn changed.
    pub files: Option<Summary>,
    pub irreversible: Vec<Irreversible>,
    /// What the job gives besides text: models, embeddings or a typed answer.
    pub value: Value,
    /// How a job that is one call ended. If code failed, `text` may go to a model.
    pub status: Option<CallStatus>,
    pub refusal: Option<Refusal>,
}

/// Something that ran and that no checkpoint covers.
#[derive(Debug, Serialize)]
pub struct Irreversible {
    pub kind: &'static str,
    pub name: String,
}

/// `input_tokens` includes `cached_tokens`, whichever way the vendor counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    /// US dollars, or NaN if any part is not known.
    pub cost: f64,
}

impl Usage {
    pub(crate) const UNKNOWN: Self =
        Self { input_tokens: 0, output_tokens: 0, cached_tokens: 0, cost: f64::NAN };
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost += other.cost;
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
    }
}

/// The turn's end of the line to its host.
pub(crate) struct Host {
    events: mpsc::Sender<Envelope>,
    last_id: AtomicU32,
    /// With whether answering runs code that may change the environment.
    waiting: Mutex<HashMap<u32, (oneshot::Sender<Value>, bool)>>,
    environment: Mutex<Arc<Environment>>,
}

impl Host {
    pub fn new(environment: Environment) -> (Self, mpsc::Receiver<Envelope>) {
        let (events, receiver) = mpsc::channel();
        let environment = Mutex::new(Arc::new(environment));
        (
            Self { events, last_id: AtomicU32::new(0), waiting: Mutex::default(), environment },
            receiver,
        )
    }

    pub fn emit(&self, event: Event) {
        self.emit_from(0, event);
    }

    pub fn emit_from(&self, conversation: usize, event: Event) {
        // A host that has stopped listening has also cancelled the turn.
        let _ = self.events.send(Envelope { conversation, event });
    }

    pub fn notice(&self, kind: Notice, message: impl Into<String>) {
        self.emit(Event::Notice { kind, message: message.into() });
    }

    pub async fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T, Error> {
        self.ask_from(0, question).await
    }

    pub async fn ask_from<T: DeserializeOwned>(
        &self,
        conversation: usize,
        question: Question,
    ) -> Result<T, Error> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        lock(&self.waiting).insert(
            id,
            (
                sender,
                !matches!(
                    question,
                    Question::Inspect { .. } | Question::Prompts { .. } | Question::Price { .. }
                ),
            ),
        );
        self.emit_from(conversation, Event::Question { id, question });
        let answer = answer.await.map_err(|error| Error::Internal(error.to_string()))?;
        serde_json::from_value(answer)
            .map_err(|error| Error::Internal(format!("bad answer: {error}")))
    }

    /// Call it on the host's thread: whatever ran there may have changed the environment.
    pub fn answer(&self, id: u32, value: Value) {
        let Some((sender, ran_code)) = lock(&self.waiting).remove(&id) else { return };
        if let Some(now) =
            ran_code.then(Environment::capture).filter(|now| *now != *self.environment())
        {
            *lock(&self.environment) = Arc::new(now);
        }
        let _ = sender.send(value);
    }

    pub fn environment(&self) -> Arc<Environment> {
        lock(&self.environment).clone()
    }
}
