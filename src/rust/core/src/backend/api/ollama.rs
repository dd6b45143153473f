//! Ollama's own API. Through the formats of other vendors, Ollama drops the oldest messages of a long
//! request and says nothing. This one can set the size of the context, and forbid the cut.

use serde_json::{Value, json};

use super::{
    failure::Failure,
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Draft, Exchange, Fault, Head, Outgoing, Part, Style,
        Wire, function_tool,
    },
};
use crate::{
    Error,
    attachment::Media,
    govern::egress::Scanned,
    history::{Message, Reply},
    json::text,
    net::Target,
    protocol::{Stop, Usage},
    settings::{Facts, Prices, Sampling},
    tool::Offer,
};

/// The context that is asked for if neither the user nor the model's own file sets one. A model's
/// whole context can take many times the memory of its weights.
const DEFAULT_CONTEXT_TOKENS: u64 = 24_576;
/// Older versions ignore `truncate`.
const OLDEST_VERSION: [u32; 2] = [0, 13];

pub(super) struct Ollama;

/// Asks the server what the model can do.
pub(super) async fn facts(target: &Target, model: &str) -> Result<Facts, Failure> {
    let beside = |name| target.url.join(name).unwrap_or_else(|_| target.url.clone());
    let about = stream::json_at(target, beside("version"), None).await?;
    let version = about["version"].as_str().unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    // A build from source is 0.0.0.
    if numbers[..] < OLDEST_VERSION[..] && numbers != [0, 0, 0] {
        return Err(Error::OllamaTooOld(version.chars().take(20).collect()).into());
    }
    let question = json!({"model": model}).to_string();
    match stream::json_at(target, beside("show"), Some(question.into())).await {
        Err(failure) if failure.status() == Some(404) => {
            let advice =
                format!("`hal_models()` lists those it has, and `ollama pull {model}` gets one.");
            Err(Error::Setting(format!("Ollama has no model \"{model}\". {advice}")).into())
        }
        shown => Ok(read_facts(&shown?)),
    }
}

fn read_facts(shown: &Value) -> Facts {
    let info = &shown["model_info"];
    let architecture = info["general.architecture"].as_str().unwrap_or_default();
    let most = info[format!("{architecture}.context_length")].as_u64();
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let own = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    // A model in Ollama's cloud takes none of this machine's memory, and is not free.
    let is_local = shown["remote_host"].is_null();
    let wanted = own.or(most.filter(|_| !is_local)).unwrap_or(DEFAULT_CONTEXT_TOKENS);
    Facts {
        context: Some(most.map_or(wanted, |most| wanted.min(most))),
        images: shown["capabilities"].as_array().map(|all| all.contains(&"vision".into())),
        prices: Vec::from_iter(is_local.then(Prices::default)),
        ..Facts::default()
    }
}

impl Wire for Ollama {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        // `shift` would drop the start of the request to make room for a long reply.
        let mut fields = json!({"model": model, "stream": true, "truncate": false, "shift": false});
        if !tools.is_empty() {
            fields["tools"] = tools.iter().map(function_tool).collect();
        }
        let opening = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
        Head { fields, first_message: opening }
    }

    fn options(&self, draft: Draft) -> Value {
        let Sampling { temperature, top_p, max_tokens } = draft.settings.sampling;
        let options = json!({"num_ctx": draft.window(), "temperature": temperature, "top_p": top_p, "num_predict": max_tokens});
        json!({"options": options, "think": draft.settings.effort})
    }

    fn can_forbid_calls(&self) -> bool {
        false
    }

    fn media(&self) -> Media {
        Media { images: true, pdfs: false }
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        match message {
            Message::Prompt(prompt) => vec![encode_parts("user", style.prompt(prompt))],
            Message::Reply(reply) => vec![encode_reply(reply, style)],
            Message::Results(results) => {
                let texts = results.iter().map(|result| json!({"role": "tool", "tool_call_id": result.call_id, "tool_name": result.tool, "content": style.result_text(result)}));
                let images = style.images_after(results).map(|parts| encode_parts("user", parts));
                texts.chain(images).collect()
            }
        }
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

fn encode_parts(role: &str, parts: Vec<Part>) -> Value {
    let (mut lines, mut images) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(text) => lines.push(text),
            Part::Image { base64, .. } => images.push(base64),
            Part::Pdf { .. } => {}
        }
    }
    let mut message = json!({"role": role, "content": lines.join("\n")});
    if !images.is_empty() {
        message["images"] = images.into();
    }
    message
}

fn encode_reply(reply: &Reply, style: Style) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if let Some(thinking) = style.reasoning(reply) {
        message["thinking"] = thinking.clone();
    }
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().map(
            |call| json!({"id": call.id, "function": {"name": call.name, "arguments": call.input}}),
        );
        message["tool_calls"] = calls.collect();
    }
    message
}

#[derive(Default)]
pub(super) struct Stream {
    calls: Vec<DecodedCall>,
    thinking: String,
    end: Option<(Stop, Usage)>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let event: Value = serde_json::from_str(data)?;
        if !event["error"].is_null() {
            return Err(Fault::Reported(event));
        }
        let message = &event["message"];
        self.thinking += &text(&message["thinking"]);
        emit(Delta::Thought(text(&message["thinking"])));
        emit(Delta::Text(text(&message["content"])));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            let arguments = &call["function"]["arguments"];
            self.calls.push(DecodedCall {
                id: text(&call["id"]),
                name: text(&call["function"]["name"]),
                arguments: arguments.as_str().map_or_else(|| arguments.to_string(), Into::into),
            });
        }
        if event["done"] == true {
            let stop =
                if event["done_reason"] == "length" { Stop::MaxTokens } else { Stop::EndTurn };
            let [input_tokens, output_tokens] =
                ["prompt_eval_count", "eval_count"].map(|name| event[name].as_u64().unwrap_or(0));
            self.end = Some((stop, Usage { input_tokens, output_tokens, ..Usage::UNKNOWN }));
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        self.event(body, emit)
    }

    fn ended(&self) -> bool {
        self.end.is_some()
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        let (stop, usage) = self.end?;
        let reasoning = (!self.thinking.is_empty()).then(|| json!(self.thinking));
        Some(Decoded { calls: self.calls, reasoning, usage, ..Decoded::new(stop) })
    }
}
