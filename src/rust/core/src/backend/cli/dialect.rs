//! What differs between the agent CLIs.

use std::{io, path::Path, process::Command};

use serde_json::{Value, json};

use crate::{
    attachment::{Attachment, Media},
    govern::egress::Scanned,
    mcp::{HttpServer, Incoming},
    platform::{Environment, json_process::Writer},
    protocol::{Stop, Usage},
    settings::Effort,
};

/// What a CLI is started with.
pub(super) struct Launch<'a> {
    pub environment: &'a Environment,
    /// An empty folder that is deleted with the process.
    pub folder: &'a Path,
    /// Where hal keeps this CLI's sign-in.
    pub home: &'a Path,
    pub system: &'a Scanned,
    pub model: Option<&'a str>,
    pub effort: Option<Effort>,
    pub server: Option<&'a HttpServer>,
    /// hal's tools as MCP lists them, if they are [`Tools::Fixed`].
    pub tools: &'a Value,
    /// What the CLI printed for [`Profile::catalogue`].
    pub catalogue: &'a Value,
}

/// The facts about one CLI.
pub(super) struct Profile {
    pub name: &'static str,
    /// The oldest version that hal's tests have been run on. In an older one, hal's options may not
    /// turn off the CLI's own tools and hooks.
    pub oldest: &'static str,
    pub tools: Tools,
    /// The options with which it prints its models as JSON, if its start depends on them.
    pub catalogue: &'static [&'static str],
    /// The attachments that it takes.
    pub media: Media,
    /// Whether an image is sure to reach the model.
    pub passes_images: bool,
    /// Whether it sends the calls of one reply in any order, having announced them in order.
    pub announces_calls: bool,
    /// Whether it replaces its stored token now and then. Killed in the middle of that, it would
    /// leave the user signed out.
    pub renews_sign_in: bool,
}

/// How a CLI gets hal's tools.
#[derive(PartialEq)]
pub(super) enum Tools {
    McpOnPipes,
    McpOverHttp,
    /// In the handshake. Other tools need a new process, and so does another model: Codex would
    /// first have the conversation summarised.
    Fixed,
}

pub(super) trait Dialect: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// Adds the options and variables that turn off everything that would bypass hal's gate and
    /// egress.
    fn prepare(&mut self, command: &mut Command, launch: &Launch) -> io::Result<()>;

    /// The next request of the handshake, given the result of the last.
    fn handshake(
        &mut self,
        last: Option<&Value>,
        launch: &Launch,
    ) -> Result<Option<Value>, CliError>;

    /// What the handshake said of the CLI's version and models.
    fn about(&self) -> &About;

    /// The request that moves to this model, unless the CLI is on it.
    fn set_model(&mut self, _model: &str) -> Option<Value> {
        None
    }

    fn prompt(&mut self, text: &Scanned, attachments: &[Attachment]) -> Value;

    fn cancel(&mut self) -> Value;

    /// An MCP notification as a message on the CLI's pipes, if that is where it goes.
    fn wrap(&mut self, _notification: &Value) -> Option<Value> {
        None
    }

    fn read(&mut self, message: Value, writer: &Writer) -> Signal;
}

#[derive(Default)]
pub(super) struct About {
    pub version: Option<String>,
    /// Each has `id`, `name`, `description`, `is_default`, `usage` and `meta`.
    pub models: Vec<Value>,
}

/// What a message from a CLI means.
pub(super) enum Signal {
    Nothing,
    Text(String),
    Thought(String),
    /// It is making another request to the model.
    Step,
    /// What a request used, if the end of the turn will not count it.
    Used(Usage),
    Retry(String),
    Quota(Value),
    Mcp(Incoming),
    /// A call that it is about to make: its id and arguments.
    Announced(String, Value),
    /// An announced call that it is no longer waiting on.
    CallOver(String),
    /// It has, or has used, a tool of its own.
    OwnTool(String),
    /// The answer to hal's last request.
    Response(Result<Value, CliError>),
    Done(Result<Stop, CliError>, Usage),
}

pub(super) struct CliError {
    pub message: String,
    pub status: Option<u16>,
}

impl CliError {
    pub fn new(message: &Value, status: &Value) -> Self {
        Self {
            message: message.as_str().map_or_else(|| message.to_string(), Into::into),
            status: status.as_u64().and_then(|status| status.try_into().ok()),
        }
    }
}

/// A prompt's parts: each attachment after its label, and then the text.
pub(super) fn parts(
    text: &Scanned,
    attachments: &[Attachment],
    encode: impl Fn(&Attachment) -> Value,
) -> Value {
    let words = |text: &str| json!({"type": "text", "text": text});
    let files = attachments.iter().flat_map(|file| [words(&file.label()), encode(file)]);
    files.chain([words(text)]).collect()
}
