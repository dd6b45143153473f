//! Builds request bodies, encoding each message of the history once.

use serde_json::Value;

use super::wire::Wire;
use crate::{
    Error,
    context::Context,
    govern::egress::Scanned,
    hash::hash,
    history::{History, transcript},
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

    /// The next request, and for the audit the text in it that is new to this model. The `last`
    /// allows no calls.
    pub fn build(
        &mut self,
        wire: &dyn Wire,
        context: &Context,
        system: &Scanned,
        vision: bool,
        last: bool,
    ) -> Result<(Vec<u8>, String), Error> {
        let endpoint = &context.settings.endpoint;

        let mut history = context.history();
        history.recheck(&context.egress);

        let model = hash((&endpoint.id, &endpoint.url));
        let toolless = last && !wire.can_forbid_calls();
        let options = wire.options(&context.settings, last);
        let key = hash((
            &options,
            toolless,
            model,
            &**system,
            context.tools.stamp(),
            context.egress.stamp(),
            history.revision(),
            vision,
        ));
        if key != self.key {
            let mut system = system.clone();
            context.egress.recheck(&mut system);
            let tools = if toolless { Vec::new() } else { context.tools.offers()? };
            let (mut fields, opening) = wire.head(&endpoint.model, &system, &tools);
            let options = options.as_object().into_iter().flatten();
            for (name, value) in options.filter(|(_, value)| !value.is_null()) {
                fields[name] = value.clone();
            }
            self.bytes = fields.to_string().into_bytes();
            self.bytes.pop();
            self.bytes.extend(format!(",\"{}\":[", wire.messages_field()).bytes());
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

        let reader = hash((model, history.summaries()));
        let (seen, seen_by) = std::mem::replace(&mut self.audited, (self.starts.len(), reader));
        let news = if seen_by == reader {
            transcript(&history.messages()[seen..], vision)
        } else {
            format!("[system] {system}\n{}", transcript(history.messages(), vision))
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
