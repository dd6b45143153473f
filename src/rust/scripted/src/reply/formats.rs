//! The events of a reply, in each vendor's format.

use serde_json::{Value, json};

use super::{Reply, as_text};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    ChatCompletions,
    Responses,
    Anthropic,
    Ollama,
}

impl Format {
    pub fn of_path(path: &str) -> Self {
        let ends = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::Responses),
            ("/api/chat", Self::Ollama),
        ];
        let found = ends.into_iter().find(|(end, _)| path.ends_with(end));
        found.map_or(Self::ChatCompletions, |(_, format)| format)
    }
}

/// Vendors stream arguments in pieces.
fn halves(text: &str) -> [&str; 2] {
    text.split_at((text.len() / 2..=text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(0))
        .into()
}

impl Reply {
    pub(super) fn events_in(&self, format: Format, number: usize) -> Vec<Value> {
        match format {
            Format::ChatCompletions => self.chat_completions(number),
            Format::Responses => self.responses(number),
            Format::Anthropic => self.anthropic(number),
            Format::Ollama => self.ollama(number),
        }
    }

    fn chat_completions(&self, number: usize) -> Vec<Value> {
        let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
        let mut events = vec![delta(json!({"role": "assistant", "content": ""}))];
        events.extend(self.thinking.iter().map(|text| delta(json!({"reasoning_content": text}))));
        events.extend(self.texts().map(|text| delta(json!({"content": text}))));
        for (index, call) in self.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": ""});
            events.push(delta(json!({"tool_calls": [{"index": index, "id": format!("call_{number}_{index}"), "type": "function", "function": function}]})));
            events.extend(halves(&as_text(&call.args)).map(|half| {
                delta(json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]}))
            }));
        }
        if let Some(message) = &self.error {
            events.push(json!({"error": {"message": message}}));
        } else if self.then.is_none() {
            let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 4}});
            let end =
                json!({"choices": [{"index": 0, "delta": {}, "finish_reason": self.finish()}]});
            events.extend([end, json!({"choices": [], "usage": usage}), "[DONE]".into()]);
        }
        events
    }

    fn anthropic(&self, number: usize) -> Vec<Value> {
        let mut blocks = Vec::new();
        if let Some(text) = &self.thinking {
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": text}),
                json!({"type": "signature_delta", "signature": "signed"}),
            ];
            blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
        }
        if self.text.is_some() {
            blocks.push((
                json!({"type": "text", "text": ""}),
                self.texts().map(|text| json!({"type": "text_delta", "text": text})).collect(),
            ));
        }
        for (index, call) in self.calls.iter().enumerate() {
            let opening = json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": call.name, "input": {}});
            blocks.push((
                opening,
                halves(&as_text(&call.args))
                    .map(|half| json!({"type": "input_json_delta", "partial_json": half}))
                    .into(),
            ));
        }

        let usage = json!({"input_tokens": 4, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 4, "output_tokens": 1});
        let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
        let mut events =
            vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
        for (index, (opening, deltas)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": opening}),
            );
            events.extend(deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        if let Some(message) = &self.error {
            events.push(
                json!({"type": "error", "error": {"type": "overloaded_error", "message": message}}),
            );
        } else if self.then.is_none() {
            let reason = match self.finish() {
                "stop" => "end_turn",
                "length" => "max_tokens",
                "tool_calls" => "tool_use",
                "content_filter" => "refusal",
                other => other,
            };
            events.extend([json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}}), json!({"type": "message_stop"})]);
        }
        events
    }

    /// Each item of a response, with the events that stream it.
    fn response_items(&self, number: usize) -> Vec<(Value, Vec<Value>)> {
        let mut items = Vec::new();
        if let Some(text) = &self.thinking {
            let summary = json!([{"type": "summary_text", "text": text}]);
            items.push((
                json!({"type": "reasoning", "id": format!("rs_{number}"), "summary": summary, "encrypted_content": "sealed"}),
                vec![json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": text})],
            ));
        }
        if self.text.is_some() {
            let whole: String = self.texts().map(String::as_str).collect();
            let content = json!([{"type": "output_text", "text": whole, "annotations": []}]);
            let phase = if self.calls.is_empty() { "final_answer" } else { "commentary" };
            let delta = |text| json!({"type": "response.output_text.delta", "content_index": 0, "logprobs": [], "delta": text});
            items.push((
                json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed", "phase": phase, "content": content}),
                self.texts().map(delta).collect(),
            ));
        }
        for (index, call) in self.calls.iter().enumerate() {
            let (id, arguments) = (format!("{number}_{index}"), as_text(&call.args));
            let delta =
                |half| json!({"type": "response.function_call_arguments.delta", "delta": half});
            items.push((
                json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": format!("call_{id}"), "name": call.name, "arguments": arguments}),
                halves(&arguments).map(delta).into(),
            ));
        }
        items
    }

    fn responses(&self, number: usize) -> Vec<Value> {
        let mut response = json!({"id": format!("resp_{number}"), "object": "response", "service_tier": "default", "created_at": 0, "model": "scripted", "status": "in_progress", "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": []});
        let mut events = vec![json!({"type": "response.created", "response": response})];
        let mut output = Vec::new();
        for (index, (item, deltas)) in self.response_items(number).into_iter().enumerate() {
            let mut opening = item.clone();
            for (name, empty) in
                [("summary", json!([])), ("content", json!([])), ("arguments", json!(""))]
            {
                opening.get_mut(name).into_iter().for_each(|value| *value = empty.clone());
            }
            events.push(json!({"type": "response.output_item.added", "output_index": index, "item": opening}));
            for mut delta in deltas {
                (delta["output_index"], delta["item_id"]) = (index.into(), item["id"].clone());
                events.push(delta);
            }
            events.push(
                json!({"type": "response.output_item.done", "output_index": index, "item": item}),
            );
            output.push(item);
        }
        let status = match (&self.error, self.finish()) {
            (Some(message), _) => {
                response["error"] = json!({"code": "server_error", "message": message});
                "failed"
            }
            (_, reason @ ("length" | "content_filter")) => {
                let reason = reason.replace("length", "max_output_tokens");
                response["incomplete_details"] = json!({"reason": reason});
                "incomplete"
            }
            _ => "completed",
        };
        if self.error.is_some() || self.then.is_none() {
            (response["status"], response["output"]) = (status.into(), output.into());
            response["usage"] = json!({"input_tokens": 10, "output_tokens": 5, "total_tokens": 15, "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 2}, "output_tokens_details": {"reasoning_tokens": 0}});
            events.push(json!({"type": format!("response.{status}"), "response": response}));
        }
        for (place, event) in events.iter_mut().enumerate() {
            event["sequence_number"] = place.into();
        }
        events
    }

    fn ollama(&self, number: usize) -> Vec<Value> {
        let part = |name: &str, value: Value| {
            let mut message = json!({"role": "assistant", "content": ""});
            message[name] = value;
            json!({"model": "scripted", "message": message, "done": false})
        };
        let mut events =
            Vec::from_iter(self.thinking.iter().map(|text| part("thinking", json!(text))));
        events.extend(self.texts().map(|text| part("content", json!(text))));
        for (index, call) in self.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": call.args});
            events.push(part(
                "tool_calls",
                json!([{"id": format!("call_{number}_{index}"), "function": function}]),
            ));
        }
        if let Some(message) = &self.error {
            events.push(json!({"error": message}));
        } else if self.then.is_none() {
            let reason = self.finish().replace("tool_calls", "stop");
            events.push(json!({"model": "scripted", "message": {"role": "assistant", "content": ""}, "done": true, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 5}));
        }
        events
    }
}
