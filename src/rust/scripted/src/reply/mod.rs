//! One reply of a script.

mod formats;

use std::{borrow::Cow, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::formats::Format;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Takes the reply out of the order: it answers every request that holds this text.
    on: Option<String>,
    /// The same, for every request to a path that ends with this,
    on_path: Option<String>,
    /// or of more bytes than this,
    over_bytes: Option<usize>,
    /// or that makes more than this many at a time.
    over_requests: Option<usize>,
    /// Once such a rule has answered a request, it answers all.
    pub takes_over: bool,
    /// The text is that of the request's last message.
    echo: bool,
    thinking: Option<String>,
    text: Option<String>,
    /// How many times the text is streamed.
    repeats: Option<usize>,
    calls: Vec<Call>,
    /// The finish reason, in OpenAI's words.
    finish: Option<String>,
    /// An error that follows the text, in place of the reply's end.
    error: Option<String>,
    /// The data of each event, in place of all the above. A string is sent as it is.
    events: Option<Vec<Value>>,
    /// A body that is not a stream.
    pub body: Option<Value>,
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    /// Seconds before the first byte.
    pub delay: f64,
    /// Sends the body in writes of this size, with `pause` seconds after each.
    pub piece_bytes: Option<usize>,
    pub pause: f64,
    /// Each `<fill>` in the body stands for this text, so many times over.
    fill: Option<(String, usize)>,
    /// Puts a stray quote this share of the way through the body.
    garble: Option<f64>,
    /// Sends only this share of the body.
    cut: Option<f64>,
    /// What happens in place of the reply's end.
    pub then: Option<Then>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Then {
    Hang,
    Close,
    /// Closes the connection before the first byte.
    Drop,
}

#[derive(Clone, Deserialize)]
struct Call {
    name: String,
    /// An object, or the text to send as the arguments.
    args: Value,
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl Reply {
    /// What Ollama says of itself and of a model. Unless a rule is for its path, such a request is
    /// not logged and takes no reply of the script.
    pub fn about_ollama(path: &str) -> Option<Self> {
        let body = match path {
            "/api/version" => json!({"version": "0.24.0"}),
            "/api/show" => json!({}),
            _ => return None,
        };
        Some(Self { body: Some(body), ..Self::default() })
    }

    pub fn is_for(&self, path: &str) -> bool {
        self.on_path.as_ref().is_some_and(|end| path.ends_with(end))
    }

    pub fn is_rule(&self) -> bool {
        self.on.is_some()
            || self.on_path.is_some()
            || self.over_bytes.is_some()
            || self.over_requests.is_some()
    }

    pub fn applies(&self, path: &str, request: &[u8], at_a_time: usize) -> bool {
        self.on.as_ref().is_none_or(|text| String::from_utf8_lossy(request).contains(text))
            && (self.on_path.is_none() || self.is_for(path))
            && self.over_bytes.is_none_or(|most| request.len() > most)
            && self.over_requests.is_none_or(|most| at_a_time > most)
    }

    pub fn to(&self, request: &[u8]) -> Cow<'_, Self> {
        if !self.echo {
            return Cow::Borrowed(self);
        }
        let request: Value = serde_json::from_slice(request).unwrap_or_default();
        let messages = request["messages"].as_array().or(request["input"].as_array());
        let mut messages = messages.into_iter().flatten();
        let content = &messages
            .rfind(|message| message["role"] != "system")
            .unwrap_or(&Value::Null)["content"];
        let last =
            content.as_array().and_then(|parts| parts.last()).map_or(content, |part| &part["text"]);
        Cow::Owned(Self { text: Some(as_text(last)), ..self.clone() })
    }

    pub fn body(&self, format: Format, number: usize) -> Vec<u8> {
        let mut body = self.whole(format, number);
        if let Some((text, times)) = &self.fill {
            body = body.replace("<fill>", &text.repeat(*times));
        }
        let mut body = body.into_bytes();
        let length = body.len();
        let place = |share: f64| (length as f64 * share) as usize;
        if let Some(byte) = self.garble.and_then(|share| body.get_mut(place(share))) {
            *byte = b'"';
        }
        body.truncate(self.cut.map_or(length, place));
        body
    }

    fn whole(&self, format: Format, number: usize) -> String {
        if let Some(body) = &self.body {
            return as_text(body);
        } else if self.status.is_some() {
            return json!({"error": {"message": "scripted failure"}}).to_string();
        }
        let events = self.events.clone().unwrap_or_else(|| self.events_in(format, number));
        if format == Format::Ollama {
            return events.iter().map(|event| as_text(event) + "\n").collect();
        }
        let name = |event: &Value| {
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
        };
        events.iter().map(|event| format!("{}data: {}\n\n", name(event), as_text(event))).collect()
    }

    fn finish(&self) -> &str {
        self.finish.as_deref().unwrap_or(if self.calls.is_empty() { "stop" } else { "tool_calls" })
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.text.iter().flat_map(|text| std::iter::repeat_n(text, self.repeats.unwrap_or(1)))
    }
}
