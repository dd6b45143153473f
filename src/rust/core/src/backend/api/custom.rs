//! The format that the user's own adapter turns into its server's, and reads a reply back into.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    failure::Failure,
    stream,
    wire::{Decoded, DecodedCall, Draft, Exchange, Head, Outgoing, Style, Wire},
};
use crate::{
    Error,
    attachment::Media,
    backend::check_written,
    govern::egress::Scanned,
    history::{Call, Message},
    protocol::{Question, Stop, Usage},
    tool::Offer,
};

pub(super) struct Custom;

impl Wire for Custom {
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let tools = tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "params": tool.parameters}));
        let system = (!system.is_empty()).then_some(system);
        let fields = json!({"model": model, "system": system, "tools": tools.collect::<Value>()});
        Head { fields, first_message: None }
    }

    fn options(&self, Draft { settings, .. }: Draft) -> Value {
        let mut options = json!(settings.sampling);
        options["effort"] = json!(settings.effort);
        options
    }

    fn media(&self) -> Media {
        Media::NONE
    }

    fn can_forbid_calls(&self) -> bool {
        false
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        match message {
            Message::Prompt(prompt) => vec![json!({"role": "user", "content": prompt.labelled(Media::NONE)})],
            Message::Reply(reply) => {
                let call = |call: &Call| json!({"id": call.id, "name": call.name, "args": call.input});
                let calls = (!reply.calls.is_empty()).then(|| reply.calls.iter().map(call).collect::<Value>());
                vec![json!({"role": "assistant", "content": reply.text, "tool_calls": calls})]
            }
            Message::Results(results) => results
                .iter()
                .map(|result| json!({"role": "tool", "content": style.result_text(result), "tool_call_id": result.call_id}))
                .collect(),
        }
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(exchange(request))
    }
}

#[derive(Deserialize)]
struct Parsed {
    text: String,
    calls: Vec<DecodedCall>,
    usage: Option<[u64; 3]>,
    /// It reached the model's token limit.
    cut: bool,
}

/// The host's adapter rewrites the request before it is sent, and reads the reply.
async fn exchange(
    Outgoing { target, body, context, .. }: Outgoing<'_>,
) -> Result<Decoded, Failure> {
    let failed = |cause: String| Error::Adapter(context.egress.mask(&cause));
    let json = String::from_utf8_lossy(&body).into_owned();
    let body: Result<String, String> = context.host.ask(Question::Encode { json }).await?;
    let reply = stream::json(target, Some(body.map_err(failed)?.into())).await?;
    let parsed: Result<Parsed, String> =
        context.host.ask(Question::Decode { json: reply.to_string() }).await?;
    let Parsed { text, calls, usage, cut } = parsed.map_err(failed)?;
    check_written(text.len()).map_err(Failure::Unusable)?;
    if !text.is_empty() {
        context.stream_text(text);
    }
    let [input_tokens, output_tokens, cached_tokens] = usage.unwrap_or_default();
    stream::within_limits(Decoded {
        calls,
        usage: Usage { input_tokens, output_tokens, cached_tokens, cost: f64::NAN },
        ..Decoded::new(if cut { Stop::MaxTokens } else { Stop::EndTurn })
    })
}
