//! OpenAI's chat completions, and the many servers that follow it more or less closely.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Draft, Exchange, Fault, Head, Outgoing, Part, Style,
        Wire, function_tool, pdf_name,
    },
};
use crate::{
    attachment::data_url,
    govern::egress::Scanned,
    hash::hash,
    history::{Message, Reply, ToolResult},
    protocol::{Stop, Usage},
    settings::{Endpoint, Sampling},
    tool::Offer,
};

pub(super) struct OpenAi;

impl Wire for OpenAi {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let mut fields = json!({"model": model, "stream": true});
        if !tools.is_empty() {
            fields["tools"] = tools.iter().map(function_tool).collect();
        }
        let opening = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        Head { fields, first_message: opening }
    }

    fn options(&self, Draft { settings, last, .. }: Draft) -> Value {
        let Sampling { temperature, top_p, max_tokens } = settings.sampling;
        // OpenAI's reasoning models refuse the older name, and most other servers ignore the newer.
        let own = [".openai.com/", ".openai.azure.com/"]
            .iter()
            .any(|host| settings.endpoint.url.contains(host));
        let limit = if own { "max_completion_tokens" } else { "max_tokens" };
        // Claude is cached only on request.
        let Endpoint { vendor, model, .. } = &settings.endpoint;
        let cache = vendor == "openrouter" && model.contains("claude");
        json!({
            "stream_options": {"include_usage": true},
            "cache_control": cache.then(|| json!({"type": "ephemeral"})),
            "reasoning_effort": settings.effort,
            "temperature": temperature,
            "top_p": top_p,
            limit: max_tokens,
            "tool_choice": last.then_some("none"),
        })
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        match message {
            Message::Prompt(prompt) => vec![user_message(style.prompt(prompt))],
            Message::Reply(reply) => vec![encode_reply(reply, style)],
            Message::Results(results) => encode_results(results, style),
        }
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

fn user_message(parts: Vec<Part>) -> Value {
    let content = Part::content(parts, |part| match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { mime, base64 } => {
            json!({"type": "image_url", "image_url": {"url": data_url(mime, base64)}})
        }
        Part::Pdf { name, base64 } => {
            let file = json!({"filename": pdf_name(name), "file_data": data_url("application/pdf", base64)});
            json!({"type": "file", "file": file})
        }
    });
    json!({"role": "user", "content": content})
}

/// Goes before a user's message, for servers such as Mistral's that take one only after a reply.
pub(super) fn filler() -> Value {
    json!({"role": "assistant", "content": "OK."})
}

/// Mistral takes only ids of nine letters and digits.
fn call_id(id: &str, style: Style) -> String {
    if !style.strict || (id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return id.into();
    }
    let mut random = fastrand::Rng::with_seed(hash(id));
    std::iter::repeat_with(|| random.alphanumeric()).take(9).collect()
}

fn encode_reply(reply: &Reply, style: Style) -> Value {
    let kept = style.reasoning(reply).unwrap_or(&Value::Null);
    let mut message =
        json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
    for (name, value) in kept["fields"].as_object().into_iter().flatten() {
        message[name] = value.clone();
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(index, call)| {
            let function = json!({"name": call.name, "arguments": call.input.to_string()});
            let mut call =
                json!({"id": call_id(&call.id, style), "type": "function", "function": function});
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
fn encode_results(results: &[ToolResult], style: Style) -> Vec<Value> {
    let message = |result: &ToolResult| json!({"role": "tool", "tool_call_id": call_id(&result.call_id, style), "content": style.result_text(result)});
    let mut messages: Vec<Value> = results.iter().map(message).collect();
    if let Some(images) = style.images_after(results) {
        messages.extend(style.strict.then(filler).into_iter().chain([user_message(images)]));
    }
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
    delta: Option<Piece>,
    message: Option<Piece>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Piece {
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
    cache_writes: u64,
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
            self.cache_writes = count("/prompt_tokens_details/cache_write_tokens");
            // Gemini counts its thinking only in the total.
            let beyond_input = count("/total_tokens").saturating_sub(count("/prompt_tokens"));
            self.usage = Some(Usage {
                input_tokens: count("/prompt_tokens"),
                output_tokens: count("/completion_tokens").max(beyond_input),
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
            // Gemini adds its own reason after a colon.
            Some(reason) if reason.starts_with("content_filter") => Some(Stop::Refusal),
            Some(reason) if reason.to_lowercase().contains("malformed") => {
                let cause = format!("the model wrote a call that its server can't read ({reason})");
                return Err(Fault::Reported(cause.into()));
            }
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
        let cache_writes = self.cache_writes;
        Some(Decoded { calls, reasoning, usage, cache_writes, ..Decoded::new(stop) })
    }
}

impl Stream {
    fn part(&mut self, part: Piece, emit: &mut dyn FnMut(Delta)) {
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
