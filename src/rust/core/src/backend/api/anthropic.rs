//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Exchange, Fault, Head, Outgoing, Wire, for_model,
    },
};
use crate::{
    Settings,
    govern::egress::Scanned,
    history::{Message, Reply, ToolResult},
    protocol::{Stop, Usage},
    settings::Sampling,
    tool::Offer,
};

/// The API requires a limit. Every current model allows this one.
const MAX_TOKENS: u32 = 32_000;

pub(super) struct Anthropic;

impl Wire for Anthropic {
    /// The cache mark on the system prompt caches that prompt and the tools across conversations.
    /// The mark at the top level makes the API cache up to the end of the history, so no message
    /// has to be rewritten to carry a mark.
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let cache = json!({"type": "ephemeral"});
        let mut fields = json!({"model": model, "stream": true, "cache_control": cache});
        if !tools.is_empty() {
            let tool = |tool: &Offer| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
            fields["tools"] = tools.iter().map(tool).collect();
        }
        if !system.trim().is_empty() {
            fields["system"] = json!([{"type": "text", "text": system, "cache_control": cache}]);
        }
        Head { fields, first_message: None }
    }

    fn options(&self, settings: &Settings, last: bool) -> Value {
        let Sampling { temperature, top_p, max_tokens } = settings.sampling;
        let choice = last.then(|| json!({"type": "none"}));
        json!({"max_tokens": max_tokens.unwrap_or(MAX_TOKENS), "temperature": temperature, "top_p": top_p, "tool_choice": choice})
    }

    fn encode(&self, message: &Message, origin: u64, vision: bool) -> Vec<Value> {
        let (role, content): (_, Vec<Value>) = match message {
            Message::Prompt(prompt) => ("user", vec![json!({"type": "text", "text": prompt.text})]),
            Message::Reply(reply) => ("assistant", encode_reply(reply, origin)),
            Message::Results(results) => {
                ("user", results.iter().map(|result| encode_result(result, vision)).collect())
            }
        };
        vec![json!({"role": role, "content": content})]
    }

    fn binds_reasoning_to_prefix(&self) -> bool {
        true
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

/// With thinking, the blocks go back in the order they came in; a call's place is held by a null.
fn encode_reply(reply: &Reply, origin: u64) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(
        |call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}),
    );
    if let Some(Value::Array(blocks)) = reply.reasoning_from(origin) {
        return blocks
            .iter()
            .filter_map(|block| if block.is_null() { calls.next() } else { Some(block.clone()) })
            .collect();
    }
    let text = (!reply.text.trim().is_empty()).then(|| json!({"type": "text", "text": reply.text}));
    text.into_iter().chain(calls).collect()
}

fn encode_result(result: &ToolResult, vision: bool) -> Value {
    let content = match for_model(result, vision) {
        (text, []) => json!(text),
        (text, images) => {
            let image = |image: &crate::image::Image| json!({"type": "image", "source": {"type": "base64", "media_type": image.mime(), "data": image.base64()}});
            [json!({"type": "text", "text": text})]
                .into_iter()
                .chain(images.iter().map(image))
                .collect()
        }
    };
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
        Some(Decoded { calls, reasoning, stop, usage, dropped_images: false })
    }
}

impl Stream {
    fn open(&mut self, index: u64, block: &Value, emit: &mut dyn FnMut(Delta)) {
        show(block, emit);
        self.blocks.insert(index, block.clone());
    }

    fn extend(&mut self, index: u64, delta: &Value, emit: &mut dyn FnMut(Delta)) {
        show(delta, emit);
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

fn show(part: &Value, emit: &mut dyn FnMut(Delta)) {
    if let Some(text) = part["text"].as_str() {
        emit(Delta::Text(text.into()));
    } else if let Some(text) = part["thinking"].as_str() {
        emit(Delta::Thought(text.into()));
    }
}

fn stop_of(message: &Value) -> Option<Stop> {
    Some(match message["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Stop::MaxTokens,
        "refusal" => Stop::Refusal,
        _ => Stop::EndTurn,
    })
}
