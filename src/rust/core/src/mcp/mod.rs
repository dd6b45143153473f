//! hal's tools as an MCP server. A transport hands over each request as an [`Incoming`].

mod http;

use serde_json::{Value, json};

pub(crate) use http::HttpServer;

use crate::{
    Error,
    conversation::{Context, ToolResult},
    process::lock,
    tool::Effect,
};

/// Newest first. What hal uses of them is the same in each.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

/// A request, and the way to send messages back about it.
pub(crate) struct Incoming {
    pub message: Value,
    send: Box<dyn Fn(Value) + Send + Sync>,
}

impl Incoming {
    pub fn new(message: Value, send: impl Fn(Value) + Send + Sync + 'static) -> Self {
        Self { message, send: Box::new(send) }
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

    /// Answers any request but `tools/call`.
    pub fn answer(self, context: &Context) -> Result<(), Error> {
        let result = match self.method() {
            "initialize" => {
                let asked = self.message["params"]["protocolVersion"].as_str();
                json!({
                    "protocolVersion": asked.filter(|asked| VERSIONS.contains(asked)).unwrap_or(VERSIONS[0]),
                    "capabilities": {"tools": {"listChanged": true}},
                    "serverInfo": {"name": "r", "version": env!("CARGO_PKG_VERSION")},
                })
            }
            "tools/list" => {
                let loaded = lock(&context.state.loaded_tools).clone();
                let tools = context.catalog.offers(&loaded, &context.egress)?.into_iter().map(|tool| {
                    let hints = json!({"readOnlyHint": tool.effect == Effect::Read});
                    json!({"name": tool.name, "description": tool.description, "inputSchema": tool.parameters, "annotations": hints})
                });
                json!({"tools": tools.collect::<Value>()})
            }
            method if method == "ping" || self.message["id"].is_null() => json!({}),
            _ => {
                self.respond("error", json!({"code": -32601, "message": "Method not found"}));
                return Ok(());
            }
        };
        self.respond("result", result);
        Ok(())
    }

    pub fn answer_call(self, result: &ToolResult) {
        let mut content = vec![json!({"type": "text", "text": result.text})];
        content.extend(result.image.iter().map(
            |image| json!({"type": "image", "mimeType": "image/png", "data": image.base64()}),
        ));
        self.respond("result", json!({"content": content, "isError": result.failed}));
    }

    /// Clients give up on a call that stays silent.
    pub fn report_progress(&self, progress: u64) {
        let token = &self.message["params"]["_meta"]["progressToken"];
        if !token.is_null() {
            (self.send)(notification(
                "notifications/progress",
                json!({"progressToken": token, "progress": progress}),
            ));
        }
    }

    fn respond(self, field: &str, value: Value) {
        (self.send)(
            json!({"jsonrpc": "2.0", "id": self.message.get("id").unwrap_or(&json!(0)), field: value}),
        );
    }
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
