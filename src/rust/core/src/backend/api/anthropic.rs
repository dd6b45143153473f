//! Anthropic's Messages API.

use std::collections::BTreeMap;

use reqwest::header::HeaderValue;
use serde_json::{Value, json};

use super::{
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Draft, Exchange, Fault, Head, Outgoing, Part, Style,
        Wire, in_kept_order,
    },
};
use crate::{
    govern::egress::Scanned,
    history::{Message, Reply, ToolResult},
    protocol::{Stop, Usage},
    settings::Sampling,
    tool::Offer,
};

/// The API requires a limit. Every current model allows this one.
const MAX_TOKENS: u32 = 32_000;

const UPDATES_BETA: &str = "thinking-display-updates-2026-08-18";

pub(super) struct Anthropic;

impl Wire for Anthropic {
    /// The cache mark on the system prompt caches that prompt and the tools across conversations.
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let cache = json!({"type": "ephemeral"});
        let mut fields = json!({"model": model, "stream": true});
        if !tools.is_empty() {
            let tool = |tool: &Offer| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
            fields["tools"] = tools.iter().map(tool).collect();
        }
        if !system.trim().is_empty() {
            fields["system"] = json!([{"type": "text", "text": system, "cache_control": cache}]);
        }
        Head { fields, first_message: None }
    }

    /// The cache mark at the top level makes the API cache up to the end of the history, so no
    /// message has to be rewritten to carry a mark.
    fn options(&self, Draft { settings, facts, last, .. }: Draft) -> Value {
        let Sampling { temperature, top_p, max_tokens } = settings.sampling;
        // A model that thinks by default hides that, and some hide their notes between calls too.
        let display = if settings.wants_thoughts && facts.reasons != Some(false) {
            Some("summarized")
        } else {
            facts.hides_notes.then_some("updates")
        };
        json!({
            "cache_control": {"type": "ephemeral"},
            "max_tokens": max_tokens.unwrap_or(MAX_TOKENS),
            "thinking": display.map(|display| json!({"type": "adaptive", "display": display})),
            "output_config": {"effort": settings.effort},
            "temperature": temperature,
            "top_p": top_p,
            "tool_choice": last.then(|| json!({"type": "none"})),
        })
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        let (role, content): (_, Vec<Value>) = match message {
            Message::Prompt(prompt) => {
                ("user", style.prompt(prompt).into_iter().map(encode_part).collect())
            }
            Message::Reply(reply) => ("assistant", encode_reply(reply, style)),
            Message::Results(results) => {
                ("user", results.iter().map(|result| encode_result(result, style)).collect())
            }
        };
        vec![json!({"role": role, "content": content})]
    }

    fn exchange<'a>(&self, mut request: Outgoing<'a>) -> Exchange<'a> {
        let wants_notes = request.draft.options()["thinking"]["display"] == "updates";
        if wants_notes {
            request.headers.append("anthropic-beta", HeaderValue::from_static(UPDATES_BETA));
        }
        let decoder = Stream { note: wants_notes.then(String::new), ..Stream::default() };
        Box::pin(stream::exchange(request, Box::new(decoder)))
    }
}

fn encode_part(part: Part) -> Value {
    let source = |mime, data| json!({"type": "base64", "media_type": mime, "data": data});
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { mime, base64 } => json!({"type": "image", "source": source(mime, base64)}),
        Part::Pdf { base64, .. } => {
            json!({"type": "document", "source": source("application/pdf", base64)})
        }
    }
}

fn encode_reply(reply: &Reply, style: Style) -> Vec<Value> {
    let calls = reply.calls.iter().map(
        |call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}),
    );
    let text = (!reply.text.trim().is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    in_kept_order(style.reasoning(reply), text, calls)
}

fn encode_result(result: &ToolResult, style: Style) -> Value {
    let content = Part::content(style.result(result), encode_part);
    let mut block =
        json!({"type": "tool_result", "tool_use_id": result.call_id, "content": content});
    if result.failed {
        block["is_error"] = true.into();
    }
    block
}

#[derive(Default)]
pub(super) struct Stream {
    blocks: BTreeMap<u64, Value>,
    stop: Option<Stop>,
    /// The token counts so far, under their names in the API.
    usage: Value,
    /// Set if notes between calls were asked for, which come as thinking. It holds the thinking that
    /// has yet to be followed by a call.
    note: Option<String>,
    has_text: bool,
    ended: bool,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let event: Value = serde_json::from_str(data)?;
        let index = event["index"].as_u64().unwrap_or(0);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => self.open(index, &event["content_block"], emit),
            "content_block_delta" => self.extend(index, &event["delta"], emit),
            "message_delta" => {
                self.count(&event["usage"]);
                self.stop = stop_of(&event["delta"]).or(self.stop);
            }
            "message_stop" => self.ended = true,
            "error" => return Err(Fault::Reported(event)),
            // Pings, and the event types that the API may add.
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let message: Value = serde_json::from_str(body)?;
        if message["type"] == "error" {
            return Err(Fault::Reported(message));
        }
        for (index, block) in (0..).zip(message["content"].as_array().into_iter().flatten()) {
            self.open(index, block, emit);
        }
        self.count(&message["usage"]);
        self.stop = stop_of(&message);
        Ok(())
    }

    fn ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        let stop = self.stop.or(self.ended.then_some(Stop::EndTurn))?;
        let (mut calls, mut kept, mut thought) = (Vec::new(), Vec::new(), false);
        for block in self.blocks.into_values() {
            let field = |name| block[name].as_str().unwrap_or_default().to_owned();
            match field("type").as_str() {
                "tool_use" => {
                    let given = block["input"].as_object().filter(|input| !input.is_empty());
                    let streamed = field("partial_json");
                    let arguments = if streamed.is_empty() && given.is_some() {
                        block["input"].to_string()
                    } else {
                        streamed
                    };
                    calls.push(DecodedCall { id: field("id"), name: field("name"), arguments });
                    kept.push(Value::Null);
                }
                "text" if !field("text").trim().is_empty() => {
                    kept.push(json!({"type": "text", "text": field("text")}))
                }
                "thinking" if field("signature").is_empty() => {}
                "thinking" | "redacted_thinking" => {
                    thought = true;
                    kept.push(block);
                }
                _ => {}
            }
        }
        let (reasoning, usage) = (thought.then(|| kept.into()), read_usage(&self.usage));
        let cache_writes = self.usage["cache_creation_input_tokens"].as_u64().unwrap_or(0);
        Some(Decoded { calls, reasoning, usage, cache_writes, ..Decoded::new(stop) })
    }
}

impl Stream {
    fn open(&mut self, index: u64, block: &Value, emit: &mut dyn FnMut(Delta)) {
        let note = self.note.as_mut().map(std::mem::take).filter(|note| !note.is_empty());
        if let Some(note) = note.filter(|_| block["type"] == "tool_use") {
            let gap = if std::mem::replace(&mut self.has_text, true) { "\n\n" } else { "" };
            emit(Delta::Text(format!("{gap}{note}")));
        }
        self.show(block, emit);
        self.blocks.insert(index, block.clone());
    }

    fn extend(&mut self, index: u64, delta: &Value, emit: &mut dyn FnMut(Delta)) {
        self.show(delta, emit);
        let Some(Value::Object(block)) = self.blocks.get_mut(&index) else { return };
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[field].as_str() {
                match block.entry(field).or_insert(Value::Null) {
                    Value::String(whole) => whole.push_str(more),
                    empty => *empty = more.into(),
                }
            }
        }
    }

    fn show(&mut self, part: &Value, emit: &mut dyn FnMut(Delta)) {
        match (part["text"].as_str(), part["thinking"].as_str(), &mut self.note) {
            (Some(text), ..) => {
                self.has_text |= !text.is_empty();
                emit(Delta::Text(text.into()));
            }
            (_, Some(text), Some(note)) => note.push_str(text),
            (_, Some(text), None) => emit(Delta::Thought(text.into())),
            _ => {}
        }
    }

    /// Counts are running totals, and an event may leave any of them out.
    fn count(&mut self, usage: &Value) {
        for (name, count) in
            usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64())
        {
            self.usage[name] = count.clone();
        }
    }
}

/// Claude Code reports its usage in this form too.
pub(crate) fn read_usage(usage: &Value) -> Usage {
    let count = |name| usage[name].as_u64().unwrap_or(0);
    let cached_tokens = count("cache_read_input_tokens");
    let uncached = count("input_tokens").saturating_add(count("cache_creation_input_tokens"));
    let input_tokens = uncached.saturating_add(cached_tokens);
    Usage { input_tokens, output_tokens: count("output_tokens"), cached_tokens, cost: f64::NAN }
}

fn stop_of(message: &Value) -> Option<Stop> {
    Some(match message["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Stop::MaxTokens,
        "refusal" => Stop::Refusal,
        _ => Stop::EndTurn,
    })
}
