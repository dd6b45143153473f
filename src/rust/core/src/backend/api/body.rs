//! Builds request bodies, encoding each message of the history once.

use serde_json::Value;

use super::wire::{Head, Wire};
use crate::{
    Error,
    attachment::Media,
    context::Context,
    govern::egress::Scanned,
    hash::hash,
    history::{History, transcript},
    net::Target,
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
    /// How many messages are in the audit already.
    audited: usize,
    /// The hash of the model that those were sent to, and of the number of summaries until then.
    audited_for: u64,
}

impl Body {
    /// Forgets the last turn's prompt if the history has since taken it out.
    pub fn begin_turn(&mut self, history: &History) {
        let earlier = history.messages().len().saturating_sub(1);
        if let Some(&start) = self.starts.get(earlier) {
            self.bytes.truncate(start);
            self.starts.truncate(earlier);
        }
        self.audited = self.audited.min(earlier);
    }

    /// The [origin](crate::history::Reasoning::origin) of any reasoning in the reply to the last
    /// request.
    pub fn origin(&self) -> u64 {
        self.origin
    }

    /// Builds the next request, and audits the text in it that is new to this model. If `last` is
    /// set, the model may make no calls.
    pub fn build(
        &mut self,
        wire: &dyn Wire,
        target: &Target,
        context: &Context,
        system: &Scanned,
        vision: bool,
        last: bool,
    ) -> Result<Vec<u8>, Error> {
        let endpoint = &context.settings.endpoint;

        let mut history = context.history();
        history.recheck(&context.egress);

        let model = hash((&endpoint.id, &endpoint.url));
        let toolless = last && !wire.can_forbid_calls();
        let options = wire.options(&context.settings, last);
        let stamps = (context.tools.stamp(), context.egress.stamp(), history.revision());
        let key = hash((&options, toolless, model, &**system, stamps, vision));
        if key != self.key {
            let mut system = system.clone();
            context.egress.recheck(&mut system);
            let tools = if toolless { Vec::new() } else { context.tools.offers()? };
            let Head { mut fields, first_message } = wire.head(&endpoint.model, &system, &tools);
            let options = options.as_object().into_iter().flatten();
            for (name, value) in options.filter(|(_, value)| !value.is_null()) {
                fields[name] = value.clone();
            }
            self.bytes = fields.to_string().into_bytes();
            self.bytes.pop();
            self.bytes.extend(format!(",\"{}\":[", wire.messages_field()).bytes());
            self.append(first_message);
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
        let seen = std::mem::replace(&mut self.audited, self.starts.len());
        let sent = Media { images: vision, pdfs: false };
        let new_text = if std::mem::replace(&mut self.audited_for, reader) == reader {
            transcript(&history.messages()[seen..], sent)
        } else {
            format!("[system] {system}\n{}", transcript(history.messages(), sent))
        };
        let body = [&self.bytes[..], b"]}"].concat();
        context.auditor.request(&context.egress, &target.origin, body.len(), new_text)?;
        Ok(body)
    }

    fn append(&mut self, messages: impl IntoIterator<Item = Value>) {
        for message in messages {
            if self.bytes.last() != Some(&b'[') {
                self.bytes.push(b',');
            }
            serde_json::to_writer(&mut self.bytes, &message).expect("JSON values serialise");
        }
    }
}
