//! The hal-bridge extension, which serves an editor's language models. See bridge/README.md.

use serde_json::{Value, json};

use super::{
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Draft, Exchange, Fault, Head, Outgoing, Part, Style,
        Wire,
    },
};
use crate::{
    attachment::Media,
    govern::egress::Scanned,
    history::{Message, ToolResult},
    protocol::Stop,
    tool::Offer,
};

pub(super) struct Bridge;

impl Wire for Bridge {
    /// There is no system role.
    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let tools = tools.iter().map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters}));
        let mut fields = json!({"tools": tools.collect::<Value>()});
        if !model.is_empty() {
            fields["id"] = model.into();
        }
        let opening = (!system.is_empty()).then(|| json!({"role": "user", "content": system}));
        Head { fields, first_message: opening }
    }

    fn options(&self, _: Draft) -> Value {
        Value::Null
    }

    fn media(&self) -> Media {
        Media { images: true, pdfs: false }
    }

    fn can_forbid_calls(&self) -> bool {
        false
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        let (role, content) = match message {
            Message::Prompt(prompt) => ("user", Part::content(style.prompt(prompt), encode_part)),
            Message::Reply(reply) => {
                let text =
                    (!reply.text.is_empty()).then(|| json!({"type": "text", "value": reply.text}));
                let calls = reply.calls.iter().map(|call| json!({"type": "tool_call", "callId": call.id, "name": call.name, "input": call.input}));
                ("assistant", text.into_iter().chain(calls).collect())
            }
            Message::Results(results) => {
                ("user", results.iter().map(|result| encode_result(result, style)).collect())
            }
        };
        vec![json!({"role": role, "content": content})]
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

fn encode_part(part: Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "value": text}),
        Part::Image { mime, base64 } => json!({"type": "image", "mimeType": mime, "data": base64}),
        Part::Pdf { .. } => unreachable!("the format has no place for a PDF"),
    }
}

fn encode_result(result: &ToolResult, style: Style) -> Value {
    let (mut text, images) = (style.result_text(result), style.images(result));
    if images.len() > 1 {
        text += "\n[Only the last of these images is attached.]";
    }
    let mut part = json!({"type": "tool_result", "callId": result.call_id, "content": text});
    if let Some(image) = images.last() {
        part["image"] = json!({"mimeType": image.mime(), "data": image.base64()});
    }
    part
}

#[derive(Default)]
pub(super) struct Stream {
    calls: Vec<DecodedCall>,
    dropped_images: bool,
    ended: bool,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let event: Value = serde_json::from_str(data)?;
        let field = |name| event[name].as_str().unwrap_or_default().to_owned();
        match field("type").as_str() {
            "text" => emit(Delta::Text(field("value"))),
            "tool_call" => self.calls.push(DecodedCall {
                id: field("callId"),
                name: field("name"),
                arguments: event["input"].to_string(),
            }),
            "notice" => self.dropped_images |= event["kind"] == "no_images",
            "done" => self.ended = true,
            // The editor has made its own retries by now.
            "error" => return Err(Fault::Final(event)),
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, _: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        Err(Fault::Final(serde_json::from_str(body)?))
    }

    fn ended(&self) -> bool {
        self.ended
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        self.ended.then_some(Decoded {
            calls: self.calls,
            dropped_images: self.dropped_images,
            ..Decoded::new(Stop::EndTurn)
        })
    }
}
