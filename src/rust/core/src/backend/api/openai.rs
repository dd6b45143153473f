//! OpenAI's chat completions, and the many servers that follow it more or less closely.

use serde::Deserialize;
use serde_json::{Map, Value, json};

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

pub(super) struct OpenAi;

impl Wire for OpenAi {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let mut fields =
            json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
        if !tools.is_empty() {
            let function = |tool: &Offer| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            fields["tools"] = tools
                .iter()
                .map(|tool| json!({"type": "function", "function": function(tool)}))
                .collect();
        }
        let opening = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        Head { fields, first_message: opening }
    }

    fn options(&self, settings: &Settings, last: bool) -> Value {
        let Sampling { temperature, top_p, max_tokens } = settings.sampling;
        // OpenAI's reasoning models refuse the older name, and most other servers ignore the newer.
        let own = [".openai.com/", ".openai.azure.com/"]
            .iter()
            .any(|host| settings.endpoint.url.contains(host));
        let limit = if own { "max_completion_tokens" } else { "max_tokens" };
        json!({"temperature": temperature, "top_p": top_p, limit: max_tokens, "tool_choice": last.then_some("none")})
    }

    fn encode(&self, message: &Message, origin: u64, vision: bool) -> Vec<Value> {
        match message {
            Message::Prompt(prompt) => vec![json!({"role": "user", "content": prompt.text})],
            Message::Reply(reply) => vec![encode_reply(reply, origin)],
            Message::Results(results) => encode_results(results, vision),
        }
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

fn encode_reply(reply: &Reply, origin: u64) -> Value {
    let kept = reply.reasoning_from(origin).unwrap_or(&Value::Null);
    let mut message =
        json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
    for (name, value) in kept["fields"].as_object().into_iter().flatten() {
        message[name] = value.clone();
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(index, call)| {
            let function = json!({"name": call.name, "arguments": call.input.to_string()});
            let mut call = json!({"id": call.id, "type": "function", "function": function});
            if let extra @ Value::Object(_) = &kept["calls"][index] {
                call["extra_content"] = extra.clone();
            }
            call
        });
        message["tool_calls"] = calls.collect();
    }
    message
}

/// A tool message can hold only text, and nothing may come between those of one reply, so images
/// follow in a user message.
fn encode_results(results: &[ToolResult], vision: bool) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut images = Vec::new();
    for result in results {
        let (text, shown) = for_model(result, vision);
        for image in shown {
            images.extend([
                json!({"type": "text", "text": format!("The plot from call {}:", result.call_id)}),
                json!({"type": "image_url", "image_url": {"url": format!("data:{};base64,{}", image.mime(), image.base64())}}),
            ]);
        }
        messages.push(json!({"role": "tool", "tool_call_id": result.call_id, "content": text}));
    }
    messages.extend((!images.is_empty()).then(|| json!({"role": "user", "content": images})));
    messages
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Part>,
    message: Option<Part>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Part {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    /// OpenRouter's signed or encrypted reasoning.
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallPart>>,
}

#[derive(Deserialize)]
struct CallPart {
    index: Option<i64>,
    id: Option<String>,
    #[serde(default)]
    function: Value,
    /// Gemini's thought signature, without which it refuses the next request.
    extra_content: Option<Value>,
}

#[derive(Default)]
pub(super) struct Stream {
    calls: Vec<OpenCall>,
    reasoning: Map<String, Value>,
    details: Vec<Value>,
    stop: Option<Stop>,
    usage: Option<Usage>,
    ended: bool,
}

#[derive(Default)]
struct OpenCall {
    index: Option<i64>,
    call: DecodedCall,
    extra: Option<Value>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        if data.trim() == "[DONE]" {
            self.ended = true;
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(error) = chunk.error {
            return Err(Fault::Reported(error));
        }
        if let Some(usage) = chunk.usage {
            let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
            self.usage = Some(Usage {
                input_tokens: count("/prompt_tokens"),
                output_tokens: count("/completion_tokens"),
                cached_tokens: count("/prompt_tokens_details/cached_tokens"),
                // OpenRouter says what it charged.
                cost: usage["cost"].as_f64().unwrap_or(f64::NAN),
            });
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        if let Some(part) = choice.delta.or(choice.message) {
            self.part(part, emit);
        }
        self.stop = match choice.finish_reason.as_deref() {
            None | Some("") => self.stop,
            Some("error") => return Err(Fault::Reported("the server gave no reason".into())),
            Some("length") => Some(Stop::MaxTokens),
            Some("content_filter") => Some(Stop::Refusal),
            Some(_) => Some(Stop::EndTurn),
        };
        Ok(())
    }

    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        self.event(body, emit)?;
        self.ended = serde_json::from_str::<Chunk>(body)?.choices.is_some();
        Ok(())
    }

    fn ended(&self) -> bool {
        self.ended
    }

    fn finish(mut self: Box<Self>) -> Option<Decoded> {
        let stop = self.stop.or(self.ended.then_some(Stop::EndTurn))?;
        if !self.details.is_empty() {
            self.reasoning.insert("reasoning_details".into(), self.details.into());
        }
        let (calls, extras): (Vec<_>, Vec<_>) =
            self.calls.into_iter().map(|open| (open.call, open.extra)).unzip();
        let any = !self.reasoning.is_empty() || extras.iter().any(Option::is_some);
        let reasoning = any.then(|| json!({"fields": self.reasoning, "calls": extras}));
        let usage = self.usage.unwrap_or(Usage::UNKNOWN);
        Some(Decoded { calls, reasoning, stop, usage, dropped_images: false })
    }
}

impl Stream {
    fn part(&mut self, part: Part, emit: &mut dyn FnMut(Delta)) {
        let thought = part.reasoning_content.map(|text| ("reasoning_content", text));
        if let Some((field, text)) = thought.or(part.reasoning.map(|text| ("reasoning", text))) {
            if let Value::String(whole) = self.reasoning.entry(field).or_insert("".into()) {
                whole.push_str(&text);
            }
            emit(Delta::Thought(text));
        }
        part.reasoning_details.into_iter().flatten().for_each(|detail| self.detail(detail));
        match part.content {
            Some(Value::String(text)) => emit(Delta::Text(text)),
            Some(Value::Array(parts)) => {
                for part in parts {
                    let kind = part["type"].as_str().unwrap_or("text");
                    let delta = if kind.ends_with("text") && !kind.starts_with("reasoning") {
                        Delta::Text
                    } else {
                        Delta::Thought
                    };
                    part["text"].as_str().into_iter().for_each(|text| emit(delta(text.into())));
                }
            }
            _ => {}
        }
        part.refusal.into_iter().for_each(|text| emit(Delta::Text(text)));
        part.tool_calls.into_iter().flatten().for_each(|call| self.call(call));
    }

    /// A signature covers a whole passage of reasoning, so its pieces are joined again.
    fn detail(&mut self, detail: Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail.get("data").is_none()
        };
        let (Some(Value::Object(last)), Some(fields)) =
            (self.details.last_mut().filter(continues), detail.as_object())
        else {
            return self.details.push(detail);
        };
        for (name, value) in fields {
            match (last.get_mut(name), value) {
                (Some(Value::String(whole)), Value::String(more))
                    if name == "text" || name == "summary" =>
                {
                    whole.push_str(more)
                }
                (_, Value::Null) => {}
                _ => drop(last.insert(name.clone(), value.clone())),
            }
        }
    }

    /// Some servers give no index, or the same one to every call. There a new id, or a name with
    /// no id to tie it to the open call, starts the next call.
    fn call(&mut self, part: CallPart) {
        // The reply will be refused, and each call costs a search of the others.
        if self.calls.len() > stream::MAX_CALLS {
            return;
        }
        let id = part.id.filter(|id| !id.is_empty());
        let name = part.function["name"].as_str().filter(|name| !name.is_empty());
        let open =
            self.calls.iter().rposition(|open| part.index.is_none() || open.index == part.index);
        let open = open.filter(|&at| {
            let call = &self.calls[at].call;
            let complete =
                || serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
            let more = part.function["arguments"].as_str().is_some_and(|text| !text.is_empty());
            match (&id, name) {
                (_, None) => true,
                _ if call.name.is_empty() => true,
                (Some(id), _) => *id == call.id && !(more && complete()),
                (None, Some(name)) => {
                    name == call.name && part.index.is_some() && !(more && complete())
                }
            }
        });
        let at = open.unwrap_or_else(|| {
            self.calls.push(OpenCall { index: part.index, ..OpenCall::default() });
            self.calls.len() - 1
        });
        let open = &mut self.calls[at];
        if let Some(id) = id.filter(|_| open.call.id.is_empty()) {
            open.call.id = id;
        }
        if let Some(name) = name {
            open.call.name = name.into();
        }
        match &part.function["arguments"] {
            Value::String(text) => open.call.arguments.push_str(text),
            Value::Null => {}
            parsed => open.call.arguments = parsed.to_string(),
        }
        open.extra = part.extra_content.or(open.extra.take());
    }
}
