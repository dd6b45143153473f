//! MCP both ways: a [`Client`] of other servers, and the server's side, which the agent CLIs and
//! outside agents connect to. A transport hands over each request as an [`Incoming`].

mod client;
mod content;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod http;
mod schema;
mod transport;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::govern::egress::Scanner;

pub use client::Client;
pub(crate) use http::HttpServer;
pub use transport::Address;

/// Clients give up on a call that stays silent for much longer.
pub(crate) const PROGRESS: Duration = Duration::from_secs(5);

/// Newest first. What hal uses of them is the same in each.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];

/// A request, and the way to send messages back about it.
pub(crate) struct Incoming {
    pub message: Value,
    /// Set once the client has cancelled it, or has gone.
    pub withdrawn: CancellationToken,
    pub send: Box<dyn Fn(Value) + Send + Sync>,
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

    pub fn respond(&self, field: &str, value: Value) {
        (self.send)(
            json!({"jsonrpc": "2.0", "id": self.message.get("id").unwrap_or(&json!(0)), field: value}),
        );
    }
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

/// The end of what a failed program printed, with no secret in it, as a sentence to add to an error.
pub(crate) fn quote_output(scanner: &Scanner, output: &str) -> String {
    match scanner.tail(&scanner.mask(output), 1500) {
        "" => String::new(),
        end => format!(" Its last output:\n{end}"),
    }
}
