//! Builds request bodies, encoding each message of the history once.

use serde_json::Value;

use super::{
    form::Form,
    request::Step,
    wire::{self, Head, Style},
};
use crate::{
    Error,
    hash::hash,
    history::{History, ends_with_missing_reply, transcript},
    settings::WireFormat,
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

    /// Builds the next request, and audits the text in it that is new to this model.
    pub fn build(&mut self, step: Step, form: &Form) -> Result<Vec<u8>, Error> {
        let Step { context, target, system, last, .. } = step;
        let (endpoint, wire) = (&context.settings.endpoint, wire::of(form.wire));

        let mut history = context.history();
        history.recheck(&context.egress);

        let model = hash((&endpoint.id, &endpoint.url));
        let toolless = last && !wire.can_forbid_calls();
        let options = step.draft(form).options();
        let stamps = (context.tools.stamp(), context.egress.stamp(), history.revision());
        let key = hash((&options, toolless, model, &**system, stamps, form));
        if key != self.key {
            let mut system = system.clone();
            context.egress.recheck(&mut system);
            let tools = if toolless { Vec::new() } else { context.tools.offers()? };
            let Head { mut fields, first_message } = wire.head(&endpoint.model, &system, &tools);
            for (name, value) in options.as_object().into_iter().flatten() {
                fields[name] = value.clone();
            }
            self.bytes = fields.to_string().into_bytes();
            self.bytes.pop();
            self.bytes.extend(format!(",\"{}\":[", wire.messages_field()).bytes());
            self.append(first_message);
            self.starts.clear();
            self.key = key;
            // Claude refuses its own reasoning once anything before it has changed.
            let bound = form.wire == WireFormat::Anthropic || endpoint.model.contains("claude");
            let before = bound.then(|| (&self.bytes, history.revision(), form.media, form.strict));
            self.origin = hash((model, form.wire, form.reasoning_refusals, before));
        }
        let style = Style {
            origin: form.sends_reasoning().then_some(self.origin),
            media: form.media,
            strict: form.strict,
            pdf_as_image: endpoint.vendor == "gemini",
        };
        for (index, message) in history.messages().iter().enumerate().skip(self.starts.len()) {
            self.starts.push(self.bytes.len());
            let is_chat = form.wire == WireFormat::OpenAi;
            if form.strict && is_chat && ends_with_missing_reply(&history.messages()[..=index]) {
                self.append([super::openai::filler()]);
            }
            self.append(wire.encode(message, style));
        }

        let reader = hash((model, history.summaries()));
        let seen = std::mem::replace(&mut self.audited, self.starts.len());
        let sent = form.media;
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
