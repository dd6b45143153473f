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

/// A result's text, and its image if the model takes images.
pub(super) fn as_seen(result: &ToolResult, vision: bool) -> (Scanned, Option<&Image>) {
    let mut text = result.text.clone();
    if result.image.is_some() && !vision {
        text.append(UNSEEN_PLOT);
    }
    (text, result.image.as_ref().filter(|_| vision))
}

pub(super) type Exchange<'a> = BoxFuture<'a, Result<Draft, Failure>>;

/// One vendor's format. A request is a JSON object that ends with the list of messages.
pub(super) trait Wire: Sync {
    /// The name of the field that holds the messages.
    fn messages_field(&self) -> &'static str {
        "messages"
    }

    /// The request's fields other than the messages, and the messages that open every request.
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> (Value, Vec<Value>);

    /// More such fields, of which a null is left out. `last` forbids calls.
    fn options(&self, settings: &Settings, last: bool) -> Value;

    /// Where it can't, the last request offers no tools.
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
    /// `context` as it comes.
    fn exchange<'a>(&self, target: &'a Target, body: Vec<u8>, context: &'a Context)
    -> Exchange<'a>;
}

pub(super) trait Decoder: Send {
    /// Takes the data of one server-sent event.
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault>;

    /// Takes the body from a server that did not stream.
    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault>;

    /// Whether the server has sent its last event.
    fn ended(&self) -> bool;

    /// The reply, or `None` if the stream stopped short of its end.
    fn finish(self: Box<Self>) -> Option<Draft>;
}

pub(super) enum Delta {
    Text(String),
    Thought(String),
}

pub(super) enum Fault {
    /// The server reported an error after it had answered 200.
    Reported(Value),
    /// The same, where another attempt would not help.
    Final(Value),
    Malformed(serde_json::Error),
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error)
    }
}

/// A whole reply, less its text, which has been streamed.
pub(super) struct Draft {
    pub calls: Vec<DraftCall>,
    pub reasoning: Option<Value>,
    pub stop: Stop,
    pub usage: Usage,
    /// The server left the images out, since the model takes none.
    pub dropped_images: bool,
}

#[derive(Default, serde::Deserialize)]
pub(super) struct DraftCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl DraftCall {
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
