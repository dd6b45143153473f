//! Builds request bodies, encoding each message of the history once.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::wire::Wire;
use crate::{
    Error,
    conversation::{Context, History, Message},
    govern::egress::Scanned,
    process::lock,
};

#[derive(Default)]
pub(super) struct Body {
    /// The request so far, open at the end of its `messages`.
    bytes: Vec<u8>,
    /// For each encoded message of the history, where it starts in `bytes`.
    starts: Vec<usize>,
    /// The hash of all that `bytes` depends on, other than the messages.
    key: u64,
    origin: u64,
    /// How many messages, and which head, the audit has seen.
    audited: (usize, u64),
}

impl Body {
    /// Forgets the last turn's prompt if the history has since taken it out.
    pub fn begin_turn(&mut self, history: &History) {
        let earlier = history.messages().len().saturating_sub(1);
        if let Some(&start) = self.starts.get(earlier) {
            self.bytes.truncate(start);
            self.starts.truncate(earlier);
        }
        self.audited.0 = self.audited.0.min(earlier);
    }

    /// Who may be sent the reasoning in the reply to the last body.
    pub fn origin(&self) -> u64 {
        self.origin
    }

    /// The next request, and for the audit the text in it that is new to this model.
    pub fn build(
        &mut self,
        wire: &dyn Wire,
        context: &Context,
        system: &Scanned,
        vision: bool,
    ) -> Result<(Vec<u8>, String), Error> {
        let endpoint = &context.settings.endpoint;
        let loaded = lock(&context.state.loaded_tools).clone();
        let mut history = context.history();
        history.recheck(&context.egress);

        let model = hash((&endpoint.id, &endpoint.url));
        let key = hash((
            model,
            &**system,
            context.catalog.digest(),
            &loaded,
            context.egress.stamp(),
            history.revision(),
            vision,
        ));
        if key != self.key {
            let mut system = system.clone();
            context.egress.recheck(&mut system);
            let tools = context.catalog.offers(&loaded, &context.egress)?;
            let (fields, opening) = wire.head(&endpoint.model, &system, &tools);
            self.bytes = fields.to_string().into_bytes();
            self.bytes.pop();
            self.bytes.extend(b",\"messages\":[");
            self.append(opening);
            self.starts.clear();
            self.key = key;
            let bound = wire.binds_reasoning_to_prefix();
            self.origin =
                if bound { hash((model, &self.bytes, history.revision(), vision)) } else { model };
        }
        for message in &history.messages()[self.starts.len()..] {
            self.starts.push(self.bytes.len());
            self.append(wire.encode(message, self.origin, vision));
        }

        let (seen, seen_by) = std::mem::replace(&mut self.audited, (self.starts.len(), model));
        let news = if seen_by == model {
            describe(None, &history.messages()[seen..], vision)
        } else {
            describe(Some(system), history.messages(), vision)
        };
        Ok(([&self.bytes[..], b"]}"].concat(), news))
    }

    fn append(&mut self, messages: Vec<Value>) {
        for message in messages {
            if self.bytes.last() != Some(&b'[') {
                self.bytes.push(b',');
            }
            serde_json::to_writer(&mut self.bytes, &message).expect("JSON values serialise");
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn describe(system: Option<&Scanned>, messages: &[Message], vision: bool) -> String {
    let mut parts: Vec<String> = system.iter().map(|text| format!("[system] {text}")).collect();
    for message in messages {
        match message {
            Message::Prompt(text) => parts.push(format!("[user] {text}")),
            Message::Reply(reply) => {
                parts.extend(
                    (!reply.text.is_empty()).then(|| format!("[assistant] {}", reply.text)),
                );
                parts.extend(
                    reply.calls.iter().map(|call| format!("[call] {} {}", call.name, *call.input)),
                );
            }
            Message::Results(results) => parts.extend(results.iter().map(|result| {
                let image = if vision && result.image.is_some() { " [image]" } else { "" };
                format!("[result] {}{image}", result.text)
            })),
        }
    }
    parts.join("\n")
}
