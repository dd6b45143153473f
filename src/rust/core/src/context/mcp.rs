//! Offers a conversation's tools to an MCP client, and gives it the results of its calls.

use serde_json::{Value, json};

use super::Context;
use crate::{Error, json::check_arguments, mcp::Incoming, protocol::Effect, tool::Request};

impl From<&Incoming> for Request {
    fn from(call: &Incoming) -> Self {
        let input = match call.arguments() {
            input if input.is_object() => check_arguments(&input.to_string()).map(|()| input),
            _ => Err("The arguments must be a JSON object.".into()),
        };
        let name = call.message["params"]["name"].as_str().unwrap_or_default();
        Self { id: Self::new_id(), name: name.into(), input }
    }
}

impl Context {
    pub fn mcp_tools(&self) -> Result<Value, Error> {
        let tools = self.tools.offers()?.into_iter().map(|tool| {
            let hints = json!({"readOnlyHint": tool.effect == Effect::Read});
            json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "annotations": hints})
        });
        Ok(tools.collect())
    }

    /// Sends the result of the call that has just run, and closes it in the history.
    pub fn answer_mcp_call(&self, call: &Incoming, destination: &str) -> Result<(), Error> {
        let mut history = self.history();
        if let Some(result) = history.last_open_result() {
            // The client has the images from here on, and a transcript holds only text.
            let images = std::mem::take(&mut result.images);
            let bytes =
                result.text.len() + images.iter().map(|image| image.base64().len()).sum::<usize>();
            let sent = format!("[result] {}{}", result.text, " [image]".repeat(images.len()));
            self.auditor.request(&self.egress, destination, bytes, sent)?;
            let mut content = vec![json!({"type": "text", "text": result.text})];
            content.extend(images.iter().map(
                |image| json!({"type": "image", "mimeType": image.mime(), "data": image.base64()}),
            ));
            call.respond("result", json!({"content": content, "isError": result.failed}));
        }
        history.close_calls();
        Ok(())
    }
}
