//! GitHub's Copilot CLI, over the Agent Client Protocol.

use std::{collections::HashMap, fs, io, process::Command};

use serde_json::{Value, json};

use super::dialect::{About, CliError, Dialect, Launch, Profile, Signal, Tools, parts};
use crate::{
    attachment::{Attachment, Media},
    govern::egress::Scanned,
    json::{items, text},
    mcp::notification,
    platform::{files::private_dir, json_process::Writer},
    protocol::{Stop, Usage},
};

const PROFILE: Profile = Profile {
    name: "Copilot",
    oldest: "1.0.102",
    tools: Tools::McpOverHttp,
    catalogue: &[],
    media: Media { images: true, pdfs: true },
    passes_images: false,
    announces_calls: true,
    renews_sign_in: false,
};
const HAL_PREFIX: &str = "r-";

/// `--no-auto-update` is not among them: it would run the version that was first installed, and
/// not the one that the CLI has updated itself to.
const OPTIONS: [&str; 7] = [
    "--acp",
    "--available-tools",
    "r",
    "--allow-tool",
    "r",
    "--disable-builtin-mcps",
    "--no-remote-export",
];

/// These would bring in instructions, skills or a project's MCP servers, or copy prompts elsewhere.
const UNSET: [&str; 5] = [
    "COPILOT_ALLOW_ALL",
    "COPILOT_CUSTOM_INSTRUCTIONS_DIRS",
    "COPILOT_SKILLS_DIRS",
    "COPILOT_OTEL_FILE_EXPORTER_PATH",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
];

#[derive(Default)]
pub(super) struct Copilot {
    about: About,
    session: Value,
    model: String,
    last_request: u64,
    prompting: bool,
    /// The CLI repeats each event as text in the reply. This is the text to leave out next.
    notice: Option<String>,
    error: Option<CliError>,
    /// The counts that the CLI last reported, which are totals for the whole process.
    counted: Usage,
    /// The titles of the calls to tools that are not hal's, by id.
    foreign: HashMap<String, String>,
}

impl Copilot {
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_request += 1;
        self.prompting = method == "session/prompt";
        json!({"jsonrpc": "2.0", "id": self.last_request, "method": method, "params": params})
    }

    /// A failed turn ends as any other does, with "Error: …" as its text. Only these events tell.
    fn event(&mut self, event: &Value) -> Signal {
        let data = &event["data"];
        let label = match text(&event["type"]).as_str() {
            "assistant.usage" => return Signal::Step,
            "session.info" => "Info",
            "session.warning" => "Warning",
            "session.error" => {
                self.error = Some(CliError::new(&data["message"], &data["statusCode"]));
                "Error"
            }
            _ => return Signal::Nothing,
        };
        self.notice = Some(format!("{label}: {}", text(&data["message"])));
        if data["infoType"] == "model_retry" {
            Signal::Retry(text(&data["message"]))
        } else {
            Signal::Nothing
        }
    }

    fn update(&mut self, update: &Value) -> Signal {
        let (id, said) = (text(&update["toolCallId"]), text(&update["content"]["text"]));
        let kind = text(&update["sessionUpdate"]);
        if kind == "tool_call" && !text(&update["title"]).starts_with(HAL_PREFIX) {
            self.foreign.insert(id.clone(), text(&update["title"]));
        }
        match (kind.as_str(), update["status"].as_str()) {
            ("agent_message_chunk", _)
                if self.notice.take().is_some_and(|notice| said.starts_with(&notice)) =>
            {
                Signal::Nothing
            }
            ("agent_message_chunk", _) => Signal::Text(said),
            ("agent_thought_chunk", _) => Signal::Thought(said),
            ("tool_call" | "tool_call_update", Some("completed")) => {
                self.foreign.remove(&id).map_or(Signal::CallOver(id), Signal::OwnTool)
            }
            ("tool_call" | "tool_call_update", Some("failed")) => Signal::CallOver(id),
            ("tool_call", _) if !self.foreign.contains_key(&id) => {
                Signal::Announced(id, update["rawInput"].clone())
            }
            _ => Signal::Nothing,
        }
    }

    fn response(&mut self, message: &Value) -> Signal {
        let result = match message.get("error") {
            Some(error) => Err(CliError::new(&error["message"], &Value::Null)),
            None => Ok(message["result"].clone()),
        };
        if !self.prompting {
            return Signal::Response(result);
        }
        let mut usage = Usage::UNKNOWN;
        let totals = &message["result"]["usage"];
        for (name, total, turn) in [
            ("inputTokens", &mut self.counted.input_tokens, &mut usage.input_tokens),
            ("outputTokens", &mut self.counted.output_tokens, &mut usage.output_tokens),
            ("cachedReadTokens", &mut self.counted.cached_tokens, &mut usage.cached_tokens),
        ] {
            let now = totals[name].as_u64().unwrap_or(*total);
            *turn = now.saturating_sub(std::mem::replace(total, now));
        }
        let stop = |result: Value| match result["stopReason"].as_str() {
            Some("max_tokens") => Stop::MaxTokens,
            Some("max_turn_requests") => Stop::MaxSteps,
            Some("refusal") => Stop::Refusal,
            _ => Stop::EndTurn,
        };
        Signal::Done(self.error.take().map_or(result.map(stop), Err), usage)
    }
}

impl Dialect for Copilot {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    /// Only an empty home folder keeps hooks and instructions out. The CLI also writes its
    /// transcript there, so each process gets a home of its own, with a copy of the sign-in.
    fn prepare(&mut self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let home = launch.folder.join("home");
        private_dir(&home)?;
        if launch.home.join("config.json").is_file() {
            fs::copy(launch.home.join("config.json"), home.join("config.json"))?;
        }
        fs::write(home.join("copilot-instructions.md"), &**launch.system)?;
        command.args(OPTIONS).env("COPILOT_HOME", home);
        // It leaves a copy of each attachment in its temporary folder.
        command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, launch.folder)));
        if let Some(effort) = launch.effort {
            command.args(["--reasoning-effort", &text(&json!(effort))]);
        }
        for name in UNSET {
            command.env_remove(name);
        }
        // It would send even loopback requests to a proxy, with hal's token in them.
        let exempt = launch
            .environment
            .get("NO_PROXY")
            .or(launch.environment.get("no_proxy"))
            .unwrap_or_default()
            .to_string_lossy();
        let exempt = if exempt == "*" {
            exempt.into()
        } else {
            format!("127.0.0.1,{exempt}").trim_end_matches(',').to_owned()
        };
        command.envs([("NO_PROXY", &exempt), ("no_proxy", &exempt)]);
        Ok(())
    }

    fn handshake(
        &mut self,
        last: Option<&Value>,
        launch: &Launch,
    ) -> Result<Option<Value>, CliError> {
        let Some(result) = last else {
            let events = ["session.error", "session.info", "session.warning", "assistant.usage"];
            return Ok(Some(self.request("initialize", json!({"protocolVersion": 1, "clientCapabilities": {"_meta": {"github.com/copilot": {"events": events}}}}))));
        };
        if self.about.version.is_none() {
            self.about.version = Some(text(&result["agentInfo"]["version"]));
            let servers = launch.server.map(|server| json!({"type": "http", "name": "r", "url": server.url(), "headers": [{"name": "Authorization", "value": format!("Bearer {}", server.token())}]}));
            return Ok(Some(self.request("session/new", json!({"cwd": launch.folder.join("empty").to_string_lossy(), "mcpServers": Vec::from_iter(servers)}))));
        }
        self.session = result["sessionId"].clone();
        self.model = text(&result["models"]["currentModelId"]);
        let model = |model: &Value| json!({"id": model["modelId"], "name": model["name"], "description": model["description"], "is_default": model["modelId"] == self.model, "usage": model["_meta"]["copilotUsage"], "meta": model["_meta"]});
        self.about.models = items(&result["models"]["availableModels"]).map(model).collect();
        Ok(None)
    }

    fn about(&self) -> &About {
        &self.about
    }

    fn set_model(&mut self, model: &str) -> Option<Value> {
        let moves = std::mem::replace(&mut self.model, model.into()) != model;
        moves.then(|| {
            self.request("session/set_model", json!({"sessionId": self.session, "modelId": model}))
        })
    }

    fn prompt(&mut self, text: &Scanned, attachments: &[Attachment]) -> Value {
        self.error = None;
        let prompt = parts(text, attachments, |file| match file.is_pdf() {
            true => {
                json!({"type": "resource", "resource": {"uri": file.name, "mimeType": file.mime(), "blob": file.base64()}})
            }
            false => json!({"type": "image", "mimeType": file.mime(), "data": file.base64()}),
        });
        self.request("session/prompt", json!({"sessionId": self.session, "prompt": prompt}))
    }

    fn cancel(&mut self) -> Value {
        notification("session/cancel", json!({"sessionId": self.session}))
    }

    fn read(&mut self, message: Value, writer: &Writer) -> Signal {
        // It numbers its own requests from 0 too, so only a message with no method is a response.
        match (message["method"].as_str(), &message["id"]) {
            (Some("session/update"), _) => self.update(&message["params"]["update"]),
            (Some("github.com/copilot/sessionEvent"), _) => self.event(&message["params"]),
            (None, id) if *id == self.last_request => self.response(&message),
            (Some(method), id) if !id.is_null() => {
                // hal's tools are approved already, so whatever it asks for is something else.
                writer.send(match method {
                    "session/request_permission" => json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": {"outcome": "cancelled"}}}),
                    _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
                });
                Signal::Nothing
            }
            _ => Signal::Nothing,
        }
    }
}
