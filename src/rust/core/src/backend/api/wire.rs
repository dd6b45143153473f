//! What differs between vendors' HTTP formats.

use futures_util::future::BoxFuture;
use reqwest::{Url, header::HeaderMap};
use serde_json::{Value, json};

use super::{
    anthropic::Anthropic, bridge::Bridge, custom::Custom, ellmer::Ellmer, failure::Failure,
    form::Form, ollama::Ollama, openai::OpenAi, responses::Responses,
};
use crate::{
    Settings,
    attachment::Media,
    context::Context,
    govern::egress::Scanned,
    history::{Message, Prompt, Reply, ToolResult},
    image::Image,
    net::Target,
    protocol::{Stop, Usage},
    settings::{Facts, WireFormat},
    tool::Offer,
};

/// What a model that takes no images reads in place of one.
const UNSEEN_IMAGE: &str =
    "\n[The user can see this image, but you can't: this model takes none. Work from the numbers.]";

pub(super) fn of(format: WireFormat) -> &'static dyn Wire {
    match format {
        WireFormat::OpenAi => &OpenAi,
        WireFormat::Responses => &Responses,
        WireFormat::Anthropic => &Anthropic,
        WireFormat::Ollama => &Ollama,
        WireFormat::Bridge => &Bridge,
        WireFormat::Custom => &Custom,
        WireFormat::Ellmer => &Ellmer,
    }
}

/// All that decides a request's options.
#[derive(Clone, Copy)]
pub(super) struct Draft<'a> {
    pub settings: &'a Settings,
    pub facts: &'a Facts,
    pub form: &'a Form,
    /// The model may make no calls.
    pub last: bool,
}

impl Draft<'_> {
    /// The wire's options, less those that are not set or that the server refuses.
    pub fn options(self) -> Value {
        let mut options = of(self.form.wire).options(self);
        for field in &self.form.left_out {
            options.pointer_mut(field).map(Value::take);
        }
        remove_unset(&mut options);
        options
    }

    pub fn window(self) -> Option<u64> {
        self.settings.context_tokens.or(self.facts.context)
    }
}

/// Removes each field that is null, or that then has nothing in it.
fn remove_unset(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.values_mut().for_each(remove_unset);
        fields.retain(|_, field| !field.is_null() && *field != json!({}));
    }
}

/// How the messages of the history are written.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Only reasoning of this [origin](crate::history::Reasoning::origin) is sent back.
    pub origin: Option<u64>,
    pub media: Media,
    /// See [`Form::strict`].
    pub strict: bool,
    /// The server takes a PDF only where an image would go.
    pub pdf_as_image: bool,
}

/// A piece of a prompt or of a result.
pub(super) enum Part<'a> {
    Text(String),
    Image { mime: &'a str, base64: &'a str },
    Pdf { name: &'a str, base64: &'a str },
}

impl<'a> Part<'a> {
    fn image(image: &'a Image) -> Self {
        Self::Image { mime: image.mime(), base64: image.base64() }
    }

    /// A string if there is only text, which every server takes, and otherwise a list.
    pub fn content(parts: Vec<Self>, encode: impl Fn(Self) -> Value) -> Value {
        match &parts[..] {
            [Self::Text(text)] => json!(text),
            _ => parts.into_iter().map(encode).collect(),
        }
    }
}

impl Style {
    /// Each attachment follows its label, and the prompt's text comes last.
    pub fn prompt(self, prompt: &Prompt) -> Vec<Part<'_>> {
        if !prompt.attachments.iter().any(|attachment| self.media.includes(attachment)) {
            return vec![Part::Text(prompt.labelled(self.media))];
        }
        let mut parts = Vec::new();
        for attachment in &prompt.attachments {
            let (name, mime, base64) = (&*attachment.name, attachment.mime(), attachment.base64());
            if !self.media.includes(attachment) {
                parts.push(Part::Text(attachment.absence()));
            } else if attachment.is_pdf() && !self.pdf_as_image {
                parts.extend([Part::Text(attachment.label()), Part::Pdf { name, base64 }]);
            } else {
                parts.extend([Part::Text(attachment.label()), Part::Image { mime, base64 }]);
            }
        }
        parts.push(Part::Text(prompt.text.to_string()));
        parts
    }

    pub fn result(self, result: &ToolResult) -> Vec<Part<'_>> {
        let images = self.images(result).iter().map(Part::image);
        [Part::Text(self.result_text(result))].into_iter().chain(images).collect()
    }

    pub fn result_text(self, result: &ToolResult) -> String {
        let unseen = !result.images.is_empty() && !self.media.images;
        format!("{}{}", result.text, if unseen { UNSEEN_IMAGE } else { "" })
    }

    pub fn images(self, result: &ToolResult) -> &[Image] {
        if self.media.images { &result.images } else { &[] }
    }

    /// The images of these results, for a format in which they must follow in a user's message.
    pub fn images_after(self, results: &[ToolResult]) -> Option<Vec<Part<'_>>> {
        let mut parts = Vec::new();
        for result in results.iter().filter(|result| !self.images(result).is_empty()) {
            parts.push(Part::Text(format!("From call {}:", result.call_id)));
            parts.extend(result.images.iter().map(Part::image));
        }
        (!parts.is_empty()).then_some(parts)
    }

    pub fn reasoning(self, reply: &Reply) -> Option<&Value> {
        reply.reasoning_from(self.origin?)
    }
}

/// The items of a reply. If its reasoning was `kept`, that is a list of them in the order that they
/// came in, with a null in the place of each call.
pub(super) fn in_kept_order(
    kept: Option<&Value>,
    text: Option<Value>,
    mut calls: impl Iterator<Item = Value>,
) -> Vec<Value> {
    let Some(Value::Array(items)) = kept else { return text.into_iter().chain(calls).collect() };
    let restore = |item: &Value| if item.is_null() { calls.next() } else { Some(item.clone()) };
    items.iter().filter_map(restore).collect()
}

/// A PDF's name without its folder. OpenAI tells the type of a file by the end of its name.
pub(super) fn pdf_name(path: &str) -> String {
    let path = std::path::Path::new(path).with_extension("pdf");
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// A tool as chat completions list it.
pub(super) fn function_tool(tool: &Offer) -> Value {
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
    json!({"type": "function", "function": function})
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
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub context: &'a Context,
    pub draft: Draft<'a>,
    /// Only whether the server accepts the request is wanted, so its reply need not be read.
    pub only_start: bool,
}

pub(super) type Exchange<'a> = BoxFuture<'a, Result<Decoded, Failure>>;

/// One vendor's format. A request is a JSON object that ends with the list of messages.
pub(super) trait Wire: Sync {
    /// The name of the field that holds the messages.
    fn messages_field(&self) -> &'static str {
        "messages"
    }

    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head;

    /// More fields for the head, which depend on the settings. A null is left out.
    fn options(&self, draft: Draft) -> Value;

    /// What the format has a place for, besides text.
    fn media(&self) -> Media {
        Media { images: true, pdfs: true }
    }

    /// Whether the format can list tools and yet forbid calls. If not, the last request lists no
    /// tools.
    fn can_forbid_calls(&self) -> bool {
        true
    }

    /// One message of the history, as the vendor's messages.
    fn encode(&self, message: &Message, style: Style) -> Vec<Value>;

    /// Sends a request and reads the reply, in whatever framing the vendor uses. The text goes to
    /// the request's `context` as it comes.
    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a>;
}

pub(super) trait Decoder: Send {
    /// Takes the data of one server-sent event, or one line of a stream of JSON.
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
    /// How many of the input tokens were written to the vendor's cache, which has a price of its own.
    pub cache_writes: u64,
}

impl Decoded {
    /// A reply with no calls, of which nothing more is known.
    pub fn new(stop: Stop) -> Self {
        let (calls, usage) = (Vec::new(), Usage::UNKNOWN);
        Self { calls, reasoning: None, stop, usage, dropped_images: false, cache_writes: 0 }
    }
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
