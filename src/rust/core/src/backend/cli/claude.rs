//! Claude Code, over its stream-json protocol. MCP travels on the same pipes.

use std::{collections::HashMap, fs, io, process::Command};

use serde_json::{Value, json};

use super::dialect::{About, CliError, Dialect, Launch, Profile, Signal, Tools, parts};
use crate::{
    attachment::{Attachment, Media},
    backend::api::anthropic::read_usage,
    govern::egress::Scanned,
    json::{items, text},
    mcp::Incoming,
    platform::json_process::Writer,
    protocol::{Stop, Usage},
};

const PROFILE: Profile = Profile {
    name: "Claude Code",
    oldest: "2.1.273",
    tools: Tools::McpOnPipes,
    catalogue: &[],
    media: Media { images: true, pdfs: true },
    passes_images: true,
    announces_calls: false,
    renews_sign_in: true,
};
const HAL_PREFIX: &str = "mcp__r__";

/// Like Anthropic's own SDK, hal leaves out `-p`, which is to imply `--bare` and so no sign-in.
const OPTIONS: [&str; 16] = [
    "--thinking-display=summarized",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    // Its own tools are off, and hal's are approved: hal's gate decides.
    "--tools=",
    "--strict-mcp-config",
    "--permission-mode",
    "dontAsk",
    "--allowedTools",
    "mcp__r",
    // `--safe-mode` stops hooks, CLAUDE.md and memory. `--setting-sources` stops a project's
    // variables.
    "--safe-mode",
    "--setting-sources=user",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--mcp-config",
];

#[derive(Default)]
pub(super) struct Claude {
    about: About,
    model: Option<String>,
    requests: u64,
    /// The cost that the CLI last reported, which is a total for the whole process.
    spent: f64,
    /// The request whose response is waited for.
    awaited: String,
    /// Whether the current message's text has come in pieces.
    streamed: bool,
    /// The names of the calls to tools that are not hal's, by id.
    foreign: HashMap<String, String>,
}

impl Claude {
    fn control(&mut self, request: Value) -> Value {
        self.requests += 1;
        json!({"type": "control_request", "request_id": format!("hal-{}", self.requests), "request": request})
    }

    fn awaited(&mut self, request: Value) -> Value {
        let message = self.control(request);
        self.awaited = text(&message["request_id"]);
        message
    }

    fn read_assistant(&mut self, message: &Value) -> Signal {
        let mut said = String::new();
        for block in items(&message["content"]) {
            if block["type"] == "tool_use" && !text(&block["name"]).starts_with(HAL_PREFIX) {
                self.foreign.insert(text(&block["id"]), text(&block["name"]));
            }
            said += &text(&block["text"]);
        }
        // A "<synthetic>" message is the CLI's own, such as an error.
        if self.streamed || message["model"] == "<synthetic>" {
            Signal::Nothing
        } else {
            Signal::Text(said)
        }
    }
}

impl Dialect for Claude {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn prepare(&mut self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        // In a file, since a Windows `.cmd` shim would mangle JSON in an argument.
        let config = launch.folder.join("mcp.json");
        fs::write(&config, json!({"mcpServers": {"r": {"type": "sdk", "name": "r"}}}).to_string())?;
        self.model = launch.model.map(Into::into);
        command
            .args(OPTIONS)
            .arg(config)
            .args(launch.model.map(|model| format!("--model={model}")));
        if let Some(effort) = launch.effort {
            command
                .args(["--effort", &text(&json!(effort))])
                .env_remove("CLAUDE_CODE_EFFORT_LEVEL");
        }
        // This variable stands for `--bare`.
        command.env_remove("CLAUDE_CODE_SIMPLE");
        // Tool search would add a tool of the CLI's own. The time-out would end a long call even
        // while hal reports progress.
        command.env("ENABLE_TOOL_SEARCH", "false").env_remove("MCP_TOOL_TIMEOUT");
        // Its own way of shortening a conversation may drop the first prompt.
        command.env("DISABLE_COMPACT", "1");
        if launch.environment.get("ANTHROPIC_BASE_URL").is_none_or(|url| url.is_empty()) {
            // With a key, the CLI would bill the key and not the subscription.
            command.env_remove("ANTHROPIC_API_KEY");
        }
        Ok(())
    }

    fn handshake(
        &mut self,
        last: Option<&Value>,
        launch: &Launch,
    ) -> Result<Option<Value>, CliError> {
        let Some(result) = last else {
            return Ok(Some(self.awaited(json!({"subtype": "get_binary_version"}))));
        };
        if self.about.version.is_none() {
            self.about.version = Some(text(&result["version"]));
            return Ok(Some(self.awaited(json!({"subtype": "initialize", "sdkMcpServers": ["r"], "systemPrompt": [launch.system]}))));
        }
        let model = |model: &Value| json!({"id": model["value"], "name": model["displayName"], "description": model["description"], "is_default": model["value"] == "default", "meta": model});
        self.about.models = items(&result["models"]).map(model).collect();
        Ok(None)
    }

    fn about(&self) -> &About {
        &self.about
    }

    fn set_model(&mut self, model: &str) -> Option<Value> {
        let moves = self.model.replace(model.into()).as_deref() != Some(model);
        moves.then(|| self.awaited(json!({"subtype": "set_model", "model": model})))
    }

    /// Without `client_composed`, the CLI would read and send the file that an `@name` names.
    fn prompt(&mut self, text: &Scanned, attachments: &[Attachment]) -> Value {
        let content = parts(text, attachments, |file| {
            let kind = if file.is_pdf() { "document" } else { "image" };
            json!({"type": kind, "source": {"type": "base64", "media_type": file.mime(), "data": file.base64()}})
        });
        json!({"type": "user", "client_composed": true, "message": {"role": "user", "content": content}})
    }

    fn cancel(&mut self) -> Value {
        self.control(json!({"subtype": "interrupt"}))
    }

    fn wrap(&mut self, notification: &Value) -> Option<Value> {
        Some(to_client(notification.clone()))
    }

    fn read(&mut self, message: Value, writer: &Writer) -> Signal {
        match (text(&message["type"]).as_str(), text(&message["subtype"]).as_str()) {
            ("stream_event", _) => match (&message["event"], &message["event"]["delta"]) {
                (event, _) if event["type"] == "message_start" => Signal::Step,
                (_, delta) if delta["type"] == "text_delta" => {
                    self.streamed = true;
                    Signal::Text(text(&delta["text"]))
                }
                (_, delta) if delta["type"] == "thinking_delta" => {
                    Signal::Thought(text(&delta["thinking"]))
                }
                _ => Signal::Nothing,
            },
            ("assistant", _) => self.read_assistant(&message["message"]),
            ("user", _) => {
                let mut worked = items(&message["message"]["content"])
                    .filter(|result| result["is_error"] != true);
                worked
                    .find_map(|result| self.foreign.remove(&text(&result["tool_use_id"])))
                    .map_or(Signal::Nothing, Signal::OwnTool)
            }
            ("system", "init") => items(&message["tools"])
                .map(text)
                .find(|name| !name.starts_with(HAL_PREFIX))
                .map_or(Signal::Nothing, Signal::OwnTool),
            ("system", "status") => {
                self.streamed = false;
                Signal::Nothing
            }
            ("system", "api_retry") => {
                self.streamed = false;
                let cause = message["error_status"]
                    .as_u64()
                    .map_or_else(|| text(&message["error"]), |status| format!("HTTP {status}"));
                Signal::Retry(format!(
                    "{cause}; attempt {} of {}",
                    message["attempt"], message["max_retries"]
                ))
            }
            ("rate_limit_event", _) => Signal::Quota(message["rate_limit_info"].clone()),
            ("control_request", _) => control_request(&message, writer),
            ("control_response", _) if message["response"]["request_id"] == self.awaited => {
                Signal::Response(match &message["response"] {
                    response if response["subtype"] == "success" => {
                        Ok(response["response"].clone())
                    }
                    response => Err(CliError::new(&response["error"], &Value::Null)),
                })
            }
            ("result", _) => result(&message, &mut self.spent),
            _ => Signal::Nothing,
        }
    }
}

fn to_client(notification: Value) -> Value {
    let request = json!({"subtype": "mcp_message", "server_name": "r", "message": notification});
    json!({"type": "control_request", "request_id": format!("hal-note-{}", fastrand::u64(..)), "request": request})
}

fn control_request(message: &Value, writer: &Writer) -> Signal {
    let (id, writer) = (message["request_id"].clone(), writer.clone());
    if message["request"]["subtype"] != "mcp_message" {
        writer.send(json!({"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": "Refused by hal."}}));
        return Signal::Nothing;
    }
    Signal::Mcp(Incoming::new(message["request"]["message"].clone(), move |reply| {
        writer.send(match reply.get("method") {
            Some(_) => to_client(reply),
            None => json!({"type": "control_response", "response": {"subtype": "success", "request_id": id, "response": {"mcp_response": reply}}}),
        });
    }))
}

/// A failure has the subtype "success" too.
fn result(message: &Value, spent: &mut f64) -> Signal {
    let cost = message["total_cost_usd"]
        .as_f64()
        .map_or(f64::NAN, |total| total - std::mem::replace(spent, total));
    let ended = match message["stop_reason"].as_str() {
        Some("max_tokens") => Ok(Stop::MaxTokens),
        Some("refusal") => Ok(Stop::Refusal),
        _ if message["is_error"] == true => {
            let said = ["result", "errors", "subtype"].iter().find_map(|field| message.get(field));
            Err(CliError::new(said.unwrap_or(&Value::Null), &message["api_error_status"]))
        }
        _ => Ok(Stop::EndTurn),
    };
    Signal::Done(ended, Usage { cost, ..read_usage(&message["usage"]) })
}
