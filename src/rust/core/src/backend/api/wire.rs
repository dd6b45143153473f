//! What differs between vendors' HTTP formats.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::failure::Failure;
use crate::{
    Settings,
    context::Context,
    govern::egress::Scanned,
    history::{Message, ToolResult},
    image::Image,
    net::Target,
    protocol::{Stop, Usage},
    tool::Offer,
};

/// What a model that takes no images reads in place of one.
const UNSEEN_PLOT: &str = "\n[The user sees this plot, but you can't: this model takes no images. Work from the numbers.]";

/// A result's text, and its images if the model takes images.
pub(super) fn for_model(result: &ToolResult, vision: bool) -> (Scanned, &[Image]) {
    let mut text = result.text.clone();
    if !result.images.is_empty() && !vision {
        text.append(UNSEEN_PLOT);
    }
    (text, if vision { &result.images } else { &[] })
}

/// The part of a request that comes before the history.
pub(super) struct Head {
    /// Every field but the list of messages.
    pub fields: Value,
    /// A message that opens that list, for a format that has no field for the system prompt.
    pub first_message: Option<Value>,
}

/// A request that is ready to be sent.
pub(super) struct Outgoing<'a> {
    pub target: &'a Target,
    pub body: Vec<u8>,
    pub context: &'a Context,
}

pub(super) type Exchange<'a> = BoxFuture<'a, Result<Decoded, Failure>>;

/// One vendor's format. A request is a JSON object that ends with the list of messages.
pub(super) trait Wire: Sync {
    /// The name of the field that holds the messages.
    fn messages_field(&self) -> &'static str {
        "messages"
    }

    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head;

    /// More fields for the head, which depend on the settings. A null is left out. If `last` is
    /// set, they forbid calls.
    fn options(&self, settings: &Settings, last: bool) -> Value;

    /// Whether the format can list tools and yet forbid calls. If not, the last request lists no
    /// tools.
    fn can_forbid_calls(&self) -> bool {
        true
    }

    /// One message of the history, as the vendor's messages.
    fn encode(&self, message: &Message, origin: u64, vision: bool) -> Vec<Value>;

    /// Whether the vendor refuses its own reasoning once anything before it has changed.
    fn binds_reasoning_to_prefix(&self) -> bool {
        false
    }

    /// Sends a request and reads the reply, in whatever framing the vendor uses. The text goes to
    /// the request's `context` as it comes.
    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a>;
}

pub(super) trait Decoder: Send {
    /// Takes the data of one server-sent event.
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault>;

    /// Takes the body from a server that did not stream.
    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault>;

    /// Whether the server has sent its last event.
    fn ended(&self) -> bool;

    /// The reply, or `None` if the stream stopped short of its end.
    fn finish(self: Box<Self>) -> Option<Decoded>;
}

pub(super) enum Delta {
    Text(String),
    Thought(String),
}

pub(super) enum Fault {
    /// The server reported an error after it had answered 200.
    Reported(Value),
    /// Like `Reported`, but another attempt would not help.
    Final(Value),
    Malformed(serde_json::Error),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

/// A whole reply, less its text, which has been streamed.
pub(super) struct Decoded {
    pub calls: Vec<DecodedCall>,
    pub reasoning: Option<Value>,
    pub stop: Stop,
    pub usage: Usage,
    /// The server left the images out, since the model takes none.
    pub dropped_images: bool,
}

#[derive(Default, serde::Deserialize)]
pub(super) struct DecodedCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl DecodedCall {
    /// The arguments as an object, or what to tell the model about them.
    pub fn input(&self, stop: Stop) -> Result<Value, String> {
        crate::json::check_arguments(&self.arguments)?;
        let cut_off = "The reply hit the output token limit inside this call, so it did not run. Send less at once.";
        match (serde_json::from_str(&self.arguments), stop) {
            (_, Stop::Refusal) => {
                Err("The reply was stopped by the vendor, so this call did not run.".into())
            }
            (Ok(Value::Object(fields)), _) => Ok(fields.into()),
            (_, Stop::MaxTokens) => Err(cut_off.into()),
            (Ok(Value::Null), _) => Ok(json!({})),
            (Ok(_), _) => Err("The arguments must be a JSON object.".into()),
            (Err(_), _) if self.arguments.trim().is_empty() => Ok(json!({})),
            (Err(error), _) => Err(format!("The arguments are not valid JSON: {error}.")),
        }
    }
}
