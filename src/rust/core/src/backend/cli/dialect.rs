//! What differs between the agent CLIs.

use std::{io, path::Path, process::Command};

use serde_json::Value;

use crate::{
    govern::egress::Scanned,
    mcp::{HttpServer, Incoming},
    platform::{Environment, json_process::Writer},
    protocol::{Stop, Usage},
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
    pub server: Option<&'a HttpServer>,
}

/// The facts about one CLI.
pub(super) struct Profile {
    pub name: &'static str,
    /// The oldest version in which hal's options are known to turn off the CLI's own tools and
    /// hooks.
    pub oldest: &'static str,
    /// Whether it reaches hal's tools over HTTP, and not on its own pipes.
    pub http: bool,
    /// Whether an image in a result is sure to reach the model.
    pub passes_images: bool,
    /// Whether it sends the calls of one reply in any order, having announced them in order.
    pub announces_calls: bool,
}

pub(super) trait Dialect: Send + Sync {
    fn profile(&self) -> &'static Profile;

    /// Adds the options and variables that turn off everything that would bypass hal's gate and
    /// egress.
    fn prepare(&mut self, command: &mut Command, launch: &Launch) -> io::Result<()>;

    /// The next request of the handshake, given the result of the last.
    fn handshake(&mut self, last: Option<&Value>, launch: &Launch) -> Option<Value>;

    /// What the handshake said of the CLI's version and models.
    fn about(&self) -> &About;

    /// The request that moves to this model, unless the CLI is on it.
    fn set_model(&mut self, model: &str) -> Option<Value>;

    fn prompt(&mut self, text: &Scanned) -> Value;

    fn cancel(&mut self) -> Value;

    /// An MCP notification as a message on the CLI's pipes, if that is where it goes.
    fn wrap(&mut self, notification: &Value) -> Option<Value>;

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

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
