//! MCP both ways: a [`Client`] of other servers, and hal's tools as a server, for the agent CLIs and
//! for an outside agent ([`session`]). A transport hands over each request as an [`Incoming`].

mod client;
mod content;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod http;
pub mod session;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

pub use client::{Address, Client};
pub(crate) use http::HttpServer;

use crate::{
    Error,
    conversation::Context,
    process::lock,
    tool::{Effect, Request},
};

/// Clients give up on a call that stays silent for much longer.
pub(crate) const PROGRESS: Duration = Duration::from_secs(5);

/// Newest first. What hal uses of them is the same in each.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

/// A request, and the way to send messages back about it.
pub(crate) struct Incoming {
    pub message: Value,
    /// Set once the client has cancelled it, or has gone.
    withdrawn: CancellationToken,
    send: Box<dyn Fn(Value) + Send + Sync>,
}

impl Incoming {
    pub fn new(message: Value, send: impl Fn(Value) + Send + Sync + 'static) -> Self {
        Self { message, withdrawn: CancellationToken::new(), send: Box::new(send) }
    }

    pub fn method(&self) -> &str {
        self.message["method"].as_str().unwrap_or_default()
    }

    /// The arguments of a `tools/call`.
    pub fn arguments(&self) -> Value {
        Some(&self.message["params"]["arguments"])
            .filter(|given| !given.is_null())
            .cloned()
            .unwrap_or_else(|| json!({}))
    }

    /// A `tools/call` as a model's call.
    pub fn request(&self) -> Request {
        let input = Some(self.arguments()).filter(Value::is_object);
        Request {
            id: Request::new_id(),
            name: content::text(&self.message["params"]["name"]),
            input: input
                .ok_or_else(|| "The arguments must be a JSON object.".into())
                .and_then(|input| crate::json::check_arguments(&input.to_string()).map(|()| input)),
        }
    }

    /// Answers any request but `tools/call`.
    pub fn answer(&self, tools: impl FnOnce() -> Value) {
        let result = match self.method() {
            "initialize" => {
                let asked = self.message["params"]["protocolVersion"].as_str();
                json!({
                    "protocolVersion": asked.filter(|asked| VERSIONS.contains(asked)).unwrap_or(VERSIONS[0]),
                    "capabilities": {"tools": {"listChanged": true}},
                    "serverInfo": {"name": "r", "version": env!("CARGO_PKG_VERSION")},
                })
            }
            "tools/list" => json!({"tools": tools()}),
            method if method == "ping" || self.message["id"].is_null() => json!({}),
            _ => {
                return self
                    .respond("error", json!({"code": -32601, "message": "Method not found"}));
            }
        };
        self.respond("result", result);
    }

    /// Sends the result of the call that has just run, and closes it in the history.
    pub fn answer_call(&self, context: &Context, destination: &str) -> Result<(), Error> {
        let mut history = context.history();
        if let Some(result) = history.last_open_result() {
            // The client has the image from here on, and a transcript holds only text.
            let image = result.image.take();
            let bytes = result.text.len() + image.as_ref().map_or(0, |image| image.base64().len());
            let sent = format!(
                "[result] {}{}",
                result.text,
                if image.is_some() { " [image]" } else { "" }
            );
            context.auditor.request(&context.egress, destination, bytes, sent)?;
            let mut content = vec![json!({"type": "text", "text": result.text})];
            content.extend(image.map(
                |image| json!({"type": "image", "mimeType": image.mime(), "data": image.base64()}),
            ));
            self.respond("result", json!({"content": content, "isError": result.failed}));
        }
        history.close_calls();
        Ok(())
    }

    pub fn report_progress(&self) {
        let token = &self.message["params"]["_meta"]["progressToken"];
        if !token.is_null() {
            let progress = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            (self.send)(notification(
                "notifications/progress",
                json!({"progressToken": token, "progress": progress}),
            ));
        }
    }

    fn respond(&self, field: &str, value: Value) {
        (self.send)(
            json!({"jsonrpc": "2.0", "id": self.message.get("id").unwrap_or(&json!(0)), field: value}),
        );
    }
}

pub(crate) fn list_tools(context: &Context) -> Result<Value, Error> {
    let loaded = lock(&context.state.loaded_tools).clone();
    let tools = context.catalog.offers(&loaded, &context.egress)?.into_iter().map(|tool| {
        let hints = json!({"readOnlyHint": tool.effect == Effect::Read});
        json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "annotations": hints})
    });
    Ok(tools.collect())
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
