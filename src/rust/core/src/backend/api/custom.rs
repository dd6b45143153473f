//! The format that the user's own adapter turns into its server's, and reads a reply back into.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::Target,
    failure::Failure,
    stream,
    wire::{Decoder, Draft, DraftCall, Wire, as_seen},
};
use crate::{
    Error, Settings,
    conversation::{Context, Message, Question, Stop, Usage},
    govern::egress::Scanned,
    tool::Offer,
};

pub(super) struct Custom;

impl Wire for Custom {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> (Value, Vec<Value>) {
        let tools = tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "params": tool.parameters}));
        let system = (!system.is_empty()).then_some(system);
        (json!({"model": model, "system": system, "tools": tools.collect::<Value>()}), Vec::new())
    }

    fn options(&self, settings: &Settings, _: bool) -> Value {
        json!(settings.sampling)
    }

    fn can_forbid_calls(&self) -> bool {
        false
    }

    fn encode(&self, message: &Message, _: u64, _: bool) -> Vec<Value> {
        match message {
            Message::Prompt(text) => vec![json!({"role": "user", "content": text})],
            Message::Reply(reply) => {
                let call = |call: &crate::conversation::Call| json!({"id": call.id, "name": call.name, "args": call.input});
                let calls = (!reply.calls.is_empty()).then(|| reply.calls.iter().map(call).collect::<Value>());
                vec![json!({"role": "assistant", "content": reply.text, "tool_calls": calls})]
            }
            Message::Results(results) => results
                .iter()
                .map(|result| json!({"role": "tool", "content": as_seen(result, false).0, "tool_call_id": result.call_id}))
                .collect(),
        }
    }

    fn binds_reasoning_to_prefix(&self) -> bool {
        false
    }

    fn decoder(&self) -> Option<Box<dyn Decoder>> {
        None
    }
}

#[derive(Deserialize)]
struct Parsed {
    text: String,
    calls: Vec<DraftCall>,
    usage: Option<[u64; 3]>,
    /// It reached the model's token limit.
    cut: bool,
}

/// The outer error is the adapter's, and the inner the server's.
pub(super) async fn exchange(
    target: &Target,
    request: Vec<u8>,
    context: &Context,
) -> Result<Result<Draft, Failure>, Error> {
    let failed = |cause: String| Error::Adapter(context.egress.mask(&cause));
    let json = String::from_utf8_lossy(&request).into_owned();
    let body: Result<String, String> = context.host.ask(Question::Encode { json }).await?;
    let reply = match stream::json(target, Some(body.map_err(failed)?.into())).await {
        Ok(reply) => reply,
        Err(failure) => return Ok(Err(failure)),
    };
    let parsed: Result<Parsed, String> =
        context.host.ask(Question::Decode { json: reply.to_string() }).await?;
    let Parsed { text, calls, usage, cut } = parsed.map_err(failed)?;
    if let Err(cause) = crate::backend::check_written(text.len()) {
        return Ok(Err(Failure::Unusable(cause)));
    }
    if !text.is_empty() {
        context.stream_text(text);
    }
    let [input_tokens, output_tokens, cached_tokens] = usage.unwrap_or_default();
    Ok(stream::within_limits(Draft {
        calls,
        reasoning: None,
        stop: if cut { Stop::MaxTokens } else { Stop::EndTurn },
        usage: Usage { input_tokens, output_tokens, cached_tokens, cost: f64::NAN },
        dropped_images: context.history().has_images(),
    }))
}
