//! What a turn tells its host ([`Event`]) and what it asks of it ([`Question`]).
//!
//! These types are plain data. The host receives them in their serialised form, so a change to a
//! name here is a change to the host too.

use std::{ops::AddAssign, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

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
    /// Forget the text and thoughts of the reply that is streaming. Those that follow take their
    /// place.
    Discard,
    CallStarted {
        call: String,
        tool: String,
        effect: Effect,
        input: Arguments,
        preview: Preview,
    },
    /// A running call says how it is getting on. There is at most one a second for each call.
    Output {
        call: String,
        text: String,
    },
    /// A plot that a call drew is going to the model.
    Plot,
    /// `output` is for the user, and is there even when the model is sent less.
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
    /// The turn waits for [`Turn::answer`](crate::Turn::answer) with this `id`.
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
    Inspect { call: String, index: Option<usize>, input: Arguments },
    /// May this call run?
    Permit {
        call: String,
        tool: String,
        effect: Effect,
        input: Value,
        preview: Preview,
        reason: String,
        /// What an answer of "always" would cover.
        always: String,
        /// Whether such an answer can also hold for good in this project.
        lasting: bool,
    },
    /// What do the tool's own rules say of this call?
    CheckRules { call: String, index: Option<usize>, input: Arguments },
    /// Does an editor have unsaved changes to this file?
    Unsaved { call: String, path: String },
    /// This call has changed a file of R code from `old` to `new`. What should the model know?
    Edited { call: String, path: String, old: String, new: String },
    /// What does the user have in front of them: in their plot pane, console, editor or session?
    Look { call: String, what: String },
    /// Run this call.
    Run { call: String, index: Option<usize>, input: Arguments },
    /// What does R's help say?
    Help { call: String, input: Value },
    /// What does the adapter send for this request?
    Encode { json: String },
    /// What does the adapter read in this reply?
    Decode { json: String },
    /// What more has come of the reply to a request that an ellmer chat sends? The first such
    /// question about each `stream` has the request.
    Stream { stream: String, json: Option<String> },
    /// What did a request with this usage cost?
    Price { usage: Usage },
    /// What are the prompts of the rows `from` to `to`, counted from 1? If `sending` is false, the
    /// rows are only being counted.
    Prompts { from: usize, to: usize, sending: bool },
    /// This many rows are about to be sent to the model. The host cancels the turn if that is too
    /// many.
    Requests { requests: usize },
    /// May this result go to the model?
    Review { call: String, tool: String, text: String, image: bool },
}

/// A call's arguments as JSON text. The form that they should take in the host depends on the tool's
/// schema and on whether they will be JSON again, so the host converts them where it uses them.
pub type Arguments = String;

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
    /// The model has been shown something of the user's.
    Told,
    /// A skill is broken, or was left out.
    Skill,
    /// A job goes on in the background, or its page answers.
    Job,
    NoVision,
    /// The model refused a setting, so requests go without it.
    LeftOut,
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

/// What a tool may do.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Write,
    External,
}

/// A call as the user sees it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Preview {
    pub title: String,
    /// The whole code, command or diff.
    pub body: String,
    pub diff: bool,
}

impl Preview {
    pub(crate) fn titled(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub(crate) fn code(body: impl Into<String>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// The call in one piece of text, for the audit. A diff is left out, because it holds the
    /// file's own text, which the model may never have seen.
    pub(crate) fn summary(&self) -> String {
        if self.diff {
            self.title.clone()
        } else {
            format!("{} {}", self.title, self.body).trim().into()
        }
    }
}

/// The rows that have ended since the last report, numbered from 1.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub rows: Vec<usize>,
    pub values: Vec<Value>,
    pub failed: Vec<usize>,
    pub errors: Vec<String>,
    /// The usage of the whole batch so far.
    pub usage: Usage,
}

/// The files that one turn changed.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub dir: PathBuf,
    /// Seconds since 1970.
    pub time: Option<f64>,
    pub prompt: String,
    pub changes: Vec<Changed>,
    /// Whether an undo of it has begun.
    pub undone: bool,
}

#[derive(Debug, Serialize)]
pub struct Changed {
    pub name: String,
    pub action: String,
    pub undoable: bool,
    /// It was in use when the turn ended.
    pub open: bool,
    pub cause: Cause,
    pub undone: bool,
}

/// Who changed a file, from the least to the most surely the turn's doing.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Eq, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It changed while no call was running.
    Other,
    /// It changed during a call that was not seen to write it.
    Unknown,
    /// It changed while a program that a call started was running.
    Program,
    Call,
}

/// A turn as the user saw it, kept for showing later. A model is sent the history, never this.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnRecord {
    pub prompt: String,
    pub text: String,
    pub stop_reason: Stop,
    pub thoughts: Vec<String>,
    pub calls: Vec<CallRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CallRecord {
    pub call: String,
    pub tool: String,
    pub title: String,
    pub effect: Effect,
    pub input: Value,
    pub status: CallStatus,
    pub output: String,
}
