//! OpenAI's Responses API. Nothing is stored at the vendor: each request has the whole history, with
//! the model's reasoning in the encrypted form that it came in.

use serde_json::{Value, json};

use super::{
    stream,
    wire::{
        Decoded, DecodedCall, Decoder, Delta, Draft, Exchange, Fault, Head, Outgoing, Part, Style,
        Wire, in_kept_order, pdf_name,
    },
};
use crate::{
    attachment::data_url,
    govern::egress::Scanned,
    history::{Message, Reply},
    protocol::{Stop, Usage},
    settings::Sampling,
    tool::Offer,
};

pub(super) struct Responses;

impl Wire for Responses {
    fn messages_field(&self) -> &'static str {
        "input"
    }

    fn head(&self, model: &str, system: &Scanned, tools: &[Offer]) -> Head {
        let mut fields = json!({"model": model, "stream": true, "store": false});
        if !system.is_empty() {
            fields["instructions"] = json!(system);
        }
        if !tools.is_empty() {
            // A strict tool, which is the default, can have no optional argument.
            let tool = |tool: &Offer| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false});
            fields["tools"] = tools.iter().map(tool).collect();
        }
        Head { fields, first_message: None }
    }

    fn options(&self, Draft { settings, facts, last, .. }: Draft) -> Value {
        let Sampling { temperature, top_p, max_tokens } = settings.sampling;
        let reasons = facts.reasons != Some(false);
        json!({
            "include": reasons.then_some(["reasoning.encrypted_content"]),
            "reasoning": {"effort": settings.effort, "summary": (reasons && settings.wants_thoughts).then_some("auto")},
            "temperature": temperature,
            "top_p": top_p,
            "max_output_tokens": max_tokens,
            "tool_choice": last.then_some("none"),
        })
    }

    fn encode(&self, message: &Message, style: Style) -> Vec<Value> {
        match message {
            Message::Prompt(prompt) => {
                vec![json!({"role": "user", "content": content(style.prompt(prompt))})]
            }
            Message::Reply(reply) => encode_reply(reply, style),
            Message::Results(results) => results
                .iter()
                .map(|result| json!({"type": "function_call_output", "call_id": result.call_id, "output": content(style.result(result))}))
                .collect(),
        }
    }

    fn exchange<'a>(&self, request: Outgoing<'a>) -> Exchange<'a> {
        Box::pin(stream::exchange(request, Box::<Stream>::default()))
    }
}

fn content(parts: Vec<Part>) -> Value {
    Part::content(parts, |part| match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Image { mime, base64 } => {
            json!({"type": "input_image", "detail": "auto", "image_url": data_url(mime, base64)})
        }
        Part::Pdf { name, base64 } => {
            json!({"type": "input_file", "filename": pdf_name(name), "file_data": data_url("application/pdf", base64)})
        }
    })
}

fn encode_reply(reply: &Reply, style: Style) -> Vec<Value> {
    let calls = reply.calls.iter().map(|call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.input.to_string()}));
    let text = (!reply.text.trim().is_empty()).then(|| message(&reply.text, &Value::Null));
    in_kept_order(style.reasoning(reply), text, calls)
}

/// `phase` tells a remark on the way from the answer. A model does worse if that is lost.
fn message(text: &str, phase: &Value) -> Value {
    let mut message = json!({"type": "message", "role": "assistant", "content": text});
    if phase.is_string() {
        message["phase"] = phase.clone();
    }
    message
}

#[derive(Default)]
pub(super) struct Stream {
    /// The items of the response that are complete.
    items: Vec<Value>,
    /// The item and part that the last piece of text belonged to, and the same for reasoning.
    last_text: Option<(Value, Value)>,
    last_thought: Option<(Value, Value)>,
    end: Option<(Stop, Value)>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        if data.trim() == "[DONE]" {
            return Ok(());
        }
        let mut event: Value = serde_json::from_str(data)?;
        match event["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" | "response.refusal.delta" => {
                emit(Delta::Text(paragraph(&mut self.last_text, &event)));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                emit(Delta::Thought(paragraph(&mut self.last_thought, &event)));
            }
            "response.output_item.done" => self.items.push(event["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.close(&event["response"], emit)?;
            }
            "error" => return Err(Fault::Reported(event)),
            _ if !event["error"].is_null() => return Err(Fault::Reported(event)),
            _ => {}
        }
        Ok(())
    }

    fn whole(&mut self, body: &str, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        let response: Value = serde_json::from_str(body)?;
        if response["output"].is_null() && response["error"].is_null() {
            return Ok(());
        }
        self.close(&response, emit)
    }

    fn ended(&self) -> bool {
        self.end.is_some()
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        let (stop, usage) = self.end?;
        let (mut reply, mut kept, mut worth_keeping) = (Decoded::new(stop), Vec::new(), false);
        for item in &self.items {
            let field = |name| item[name].as_str().unwrap_or_default().to_owned();
            match field("type").as_str() {
                "function_call" => {
                    let (id, name, arguments) =
                        (field("call_id"), field("name"), field("arguments"));
                    reply.calls.push(DecodedCall { id, name, arguments });
                    kept.push(Value::Null);
                }
                "message" if !text_of(item).trim().is_empty() => {
                    worth_keeping |= item["phase"].is_string();
                    kept.push(message(&text_of(item), &item["phase"]));
                }
                // Without its encrypted form, the item would only name something that was not stored.
                "reasoning" if !field("encrypted_content").is_empty() => {
                    worth_keeping = true;
                    let summary = item["summary"].as_array().cloned().unwrap_or_default();
                    kept.push(json!({"type": "reasoning", "id": item["id"], "summary": summary, "encrypted_content": item["encrypted_content"]}));
                }
                _ => {}
            }
        }
        // The API refuses reasoning that led to nothing.
        while kept.last().is_some_and(|item| item["type"] == "reasoning") {
            kept.pop();
        }
        let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        reply.reasoning = worth_keeping.then(|| kept.into());
        reply.cache_writes = count("/input_tokens_details/cache_write_tokens");
        reply.usage = Usage {
            input_tokens: count("/input_tokens"),
            output_tokens: count("/output_tokens"),
            cached_tokens: count("/input_tokens_details/cached_tokens"),
            cost: f64::NAN,
        };
        Some(reply)
    }
}

impl Stream {
    /// Takes the finished response. It repeats all the items, for a server that streamed none.
    fn close(&mut self, response: &Value, emit: &mut dyn FnMut(Delta)) -> Result<(), Fault> {
        if !response["error"].is_null() || response["status"] == "failed" {
            return Err(Fault::Reported(json!({"error": response["error"]})));
        }
        if self.items.is_empty() {
            self.items = response["output"].as_array().cloned().unwrap_or_default();
        }
        if self.last_text.is_none() {
            let messages = self.items.iter().filter(|item| item["type"] == "message");
            emit(Delta::Text(Vec::from_iter(messages.map(text_of)).join("\n\n")));
        }
        let stop = match response["incomplete_details"]["reason"].as_str() {
            Some("content_filter") => Stop::Refusal,
            _ if response["status"] == "incomplete" => Stop::MaxTokens,
            _ => Stop::EndTurn,
        };
        self.end = Some((stop, response["usage"].clone()));
        Ok(())
    }
}

/// An event's piece of text. It begins a new paragraph if it belongs to another item or part than
/// the `last` piece did.
fn paragraph(last: &mut Option<(Value, Value)>, event: &Value) -> String {
    let place = (event["output_index"].clone(), event["summary_index"].clone());
    let is_new = last.replace(place.clone()).is_some_and(|last| last != place);
    format!("{}{}", if is_new { "\n\n" } else { "" }, event["delta"].as_str().unwrap_or_default())
}

fn text_of(message: &Value) -> String {
    let parts = message["content"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str().or(part["refusal"].as_str())).collect()
}
