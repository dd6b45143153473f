//! OpenAI's Codex CLI, over the protocol of `codex app-server`.
//!
//! Codex has no one switch for its own tools, so hal turns them off at each place that adds one:
//! the options, the entries of its catalogue of models, and the MCP servers and skills that it has
//! found. hal stops the process if it shows a tool of its own all the same.

use std::{
    collections::HashMap,
    fs, io,
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::{Map, Value, json};

use super::dialect::{About, CliError, Dialect, Launch, Profile, Signal, Tools, parts};
use crate::{
    attachment::{Attachment, Media, data_url},
    govern::egress::Scanned,
    json::{items, text},
    mcp::Incoming,
    platform::{files::private_dir, json_process::Writer, lock},
    protocol::{Stop, Usage},
    settings::Effort,
};

const PROFILE: Profile = Profile {
    name: "Codex",
    oldest: "0.160.0",
    tools: Tools::Fixed,
    catalogue: &["debug", "models", "--bundled"],
    media: Media { images: true, pdfs: false },
    passes_images: true,
    announces_calls: false,
    renews_sign_in: true,
};

const SETTINGS: [&str; 15] = [
    "web_search=disabled",
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    // These would send the model text that hal has not scanned.
    "project_doc_max_bytes=0",
    "skills.bundled.enabled=false",
    "skills.include_instructions=false",
    "include_apps_instructions=false",
    "include_collaboration_mode_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    // These would copy the conversation elsewhere.
    "analytics.enabled=false",
    "history.persistence=none",
    "notify=[]",
    "otel.log_user_prompt=false",
    "check_for_update_on_startup=false",
];

const FEATURES_OFF: [&str; 18] = [
    "apps",
    "browser_use",
    "code_mode",
    "collaboration_modes",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "plugins",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "unified_exec",
    "view_image",
];

/// The kinds of item in a turn that are no use of a tool of Codex's own.
const PLAIN_ITEMS: [&str; 5] =
    ["userMessage", "agentMessage", "reasoning", "dynamicToolCall", "contextCompaction"];

#[derive(Default)]
pub(super) struct Codex {
    about: About,
    last_request: u64,
    last_method: &'static str,
    /// The settings that turn off the MCP servers and skills that Codex has found.
    turned_off: Map<String, Value>,
    tool_names: Vec<String>,
    thread: Value,
    turn: Value,
    effort: Option<Effort>,
    /// Whether the reply that is under way has any text.
    spoke: bool,
    /// The calls that hal has taken up and Codex has not yet asked for, by id.
    calls: HashMap<String, Answer>,
    /// The names of the calls to tools that are not hal's, by id.
    foreign: HashMap<String, String>,
}

/// The answer to a call. It is sent once it has both Codex's request `id` and hal's `result`, which
/// may come in either order.
#[derive(Clone)]
struct Answer {
    fields: Arc<Mutex<Map<String, Value>>>,
    writer: Writer,
}

impl Answer {
    fn add(&self, field: &str, value: Value) {
        let mut fields = lock(&self.fields);
        fields.insert(field.into(), value);
        if fields.len() == 2 {
            self.writer.send(std::mem::take(&mut *fields).into());
        }
    }
}

impl Codex {
    fn request(&mut self, method: &'static str, params: Value) -> Value {
        (self.last_request, self.last_method) = (self.last_request + 1, method);
        json!({"id": self.last_request, "method": method, "params": params})
    }

    fn start_thread(&mut self, launch: &Launch) -> Value {
        self.tool_names = items(launch.tools).map(|tool| text(&tool["name"])).collect();
        let tools = items(launch.tools).map(|tool| json!({"type": "function", "name": tool["name"], "description": tool["description"], "inputSchema": tool["inputSchema"]}));
        let params = json!({
            "cwd": launch.folder.join("empty").to_string_lossy(),
            "model": launch.model,
            "baseInstructions": launch.system,
            "developerInstructions": "",
            "dynamicTools": tools.collect::<Value>(),
            "config": self.turned_off,
            "environments": [],
            "sandbox": "read-only",
            "approvalPolicy": "never",
            "ephemeral": true,
            "experimentalRawEvents": true,
        });
        self.request("thread/start", params)
    }

    /// The first tool in a list of those on offer that is not hal's.
    fn own_tool(&self, tools: &Value) -> Option<String> {
        items(tools).find_map(|tool| match tool["type"].as_str() {
            Some("namespace") => self.own_tool(&tool["tools"]),
            Some("function") if self.tool_names.contains(&text(&tool["name"])) => None,
            _ => Some(text(tool.get("name").unwrap_or(&tool["type"]))),
        })
    }

    /// An item of a request or a reply, as the model sees it. Codex asks for the calls of one reply
    /// in any order, and some versions only one at a time, so hal runs them from here.
    fn raw_item(&mut self, item: &Value, writer: &Writer) -> Signal {
        let (id, name) = (text(&item["call_id"]), text(&item["name"]));
        match text(&item["type"]).as_str() {
            "additional_tools" => {
                self.own_tool(&item["tools"]).map_or(Signal::Nothing, Signal::OwnTool)
            }
            "function_call" if self.tool_names.contains(&name) => {
                let Ok(arguments @ Value::Object(_)) =
                    serde_json::from_str(&text(&item["arguments"]))
                else {
                    return Signal::Nothing;
                };
                let (call, answer) = as_mcp_call(&item["name"], &arguments, writer);
                self.calls.insert(id, answer);
                Signal::Mcp(call)
            }
            "function_call" | "custom_tool_call" => {
                self.foreign.insert(id, name);
                Signal::Nothing
            }
            // A model may call a tool that it was not offered, and Codex then refuses.
            "function_call_output" | "custom_tool_call_output" => match self.foreign.remove(&id) {
                Some(name) if !text(&item["output"]).starts_with("unsupported ") => {
                    Signal::OwnTool(name)
                }
                _ => Signal::Nothing,
            },
            _ => Signal::Nothing,
        }
    }

    /// Codex asks for a call's result.
    fn call_requested(&mut self, id: &Value, call: &Value, writer: &Writer) -> Signal {
        let (signal, answer) = match self.calls.remove(&text(&call["callId"])) {
            Some(answer) => (Signal::Nothing, answer),
            None => {
                let (call, answer) = as_mcp_call(&call["tool"], &call["arguments"], writer);
                (Signal::Mcp(call), answer)
            }
        };
        answer.add("id", id.clone());
        signal
    }

    fn item_started(&mut self, kind: String) -> Signal {
        match kind.as_str() {
            "agentMessage" if std::mem::replace(&mut self.spoke, true) => {
                Signal::Text("\n\n".into())
            }
            kind if PLAIN_ITEMS.contains(&kind) => Signal::Nothing,
            _ => Signal::OwnTool(kind),
        }
    }

    fn response(&mut self, message: &Value, writer: &Writer) -> Signal {
        let result = match message.get("error") {
            Some(error) => Err(CliError::new(&error["message"], &Value::Null)),
            None => Ok(message["result"].clone()),
        };
        match (self.last_method, result) {
            ("initialize", result) => {
                writer.send(json!({"method": "initialized"}));
                Signal::Response(result)
            }
            ("turn/start", Ok(result)) => {
                self.turn = result["turn"]["id"].clone();
                Signal::Nothing
            }
            ("turn/start", Err(error)) => Signal::Done(Err(error), Usage::UNKNOWN),
            (_, result) => Signal::Response(result),
        }
    }
}

impl Dialect for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    /// Codex renews its sign-in in place, so all of hal's processes share one home. What it would
    /// keep there of a conversation goes to the process's own folder.
    fn prepare(&mut self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        private_dir(launch.home)?;
        self.effort = launch.effort;
        // The address would take the subscription's token to another server.
        command.env("CODEX_HOME", launch.home).env_remove("OPENAI_BASE_URL").arg("app-server");

        let plain = json!({"tool_mode": "direct", "shell_type": "disabled", "apply_patch_tool_type": null, "experimental_supported_tools": [], "supports_search_tool": false, "multi_agent_version": null});
        let models = items(&launch.catalogue["models"]).filter_map(Value::as_object).map(|model| {
            let changes = plain.as_object().cloned().unwrap_or_default();
            Map::from_iter(model.clone().into_iter().chain(changes))
        });
        let catalogue = launch.folder.join("models.json");
        fs::write(&catalogue, json!({"models": Vec::from_iter(models)}).to_string())?;

        let paths = [
            ("model_catalog_json", catalogue.as_path()),
            ("sqlite_home", launch.folder),
            ("log_dir", launch.folder),
        ];
        // A value that is not TOML is taken as it is, so a path needs no quotes.
        let paths = paths.map(|(name, path)| format!("{name}={}", path.display()));
        let features = FEATURES_OFF.map(|name| format!("features.{name}=false"));
        for setting in SETTINGS.map(String::from).into_iter().chain(features).chain(paths) {
            command.arg("-c").arg(setting);
        }
        Ok(())
    }

    fn handshake(
        &mut self,
        last: Option<&Value>,
        launch: &Launch,
    ) -> Result<Option<Value>, CliError> {
        let refuse = |message: String| Err(CliError { message, status: None });
        let Some(result) = last else {
            let hal = json!({"name": "hal", "version": env!("CARGO_PKG_VERSION")});
            let params = json!({"clientInfo": hal, "capabilities": {"experimentalApi": true}});
            return Ok(Some(self.request("initialize", params)));
        };
        Ok(Some(match self.last_method {
            "initialize" => {
                let agent = text(&result["userAgent"]);
                self.about.version = Some(agent.split(['/', ' ']).nth(1).unwrap_or("").into());
                self.request("account/read", json!({}))
            }
            "account/read"
                if result["requiresOpenaiAuth"] == true && result["account"].is_null() =>
            {
                return refuse("Authentication required".into());
            }
            "account/read" => self.request("model/list", json!({})),
            "model/list" => {
                let model = |model: &Value| json!({"id": model["model"], "name": model["displayName"], "description": model["description"], "is_default": model["isDefault"], "meta": model});
                self.about.models = items(&result["data"]).map(model).collect();
                self.request("config/read", json!({}))
            }
            "config/read" => {
                let servers = result["config"]["mcp_servers"].as_object().into_iter().flatten();
                let off = servers.map(|(name, _)| (name.clone(), json!({"enabled": false})));
                self.turned_off.insert("mcp_servers".into(), off.collect());
                self.request("skills/list", json!({}))
            }
            // Codex sends the model a skill's file when a prompt has `$` and its name, as R code may.
            "skills/list" => {
                let skills = items(&result["data"]).flat_map(|folder| items(&folder["skills"]));
                let off = skills.map(|skill| json!({"path": skill["path"], "enabled": false}));
                self.turned_off.insert("skills.config".into(), off.collect());
                self.start_thread(launch)
            }
            _ => {
                self.thread = result["thread"]["id"].clone();
                return items(&result["instructionSources"]).next().map_or(Ok(None), |file| {
                    refuse(format!("It would send the model {file} unscanned. Remove that file."))
                });
            }
        }))
    }

    fn about(&self) -> &About {
        &self.about
    }

    fn prompt(&mut self, text: &Scanned, attachments: &[Attachment]) -> Value {
        self.calls.clear();
        let image =
            |it: &Attachment| json!({"type": "image", "url": data_url(it.mime(), it.base64())});
        let input = parts(text, attachments, image);
        let params = json!({"threadId": self.thread, "input": input, "effort": self.effort, "summary": "auto"});
        self.request("turn/start", params)
    }

    fn cancel(&mut self) -> Value {
        self.request("turn/interrupt", json!({"threadId": self.thread, "turnId": self.turn}))
    }

    fn read(&mut self, message: Value, writer: &Writer) -> Signal {
        let (id, params) = (&message["id"], &message["params"]);
        // It numbers its own requests from 0 too, so only a message with no method is a response.
        let Some(method) = message["method"].as_str() else {
            return if *id == self.last_request {
                self.response(&message, writer)
            } else {
                Signal::Nothing
            };
        };
        match method {
            "item/tool/call" => self.call_requested(id, params, writer),
            // Its own tools would be what asks for approval or for the user's input.
            _ if method.starts_with("item/") && !id.is_null() => Signal::OwnTool(method.into()),
            _ if !id.is_null() => {
                writer.send(
                    json!({"id": id, "error": {"code": -32601, "message": "Method not found"}}),
                );
                Signal::Nothing
            }
            "item/started" => self.item_started(text(&params["item"]["type"])),
            "hook/started" => Signal::OwnTool("a hook".into()),
            "item/agentMessage/delta" => Signal::Text(text(&params["delta"])),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                Signal::Thought(text(&params["delta"]))
            }
            "rawResponseItem/completed" => self.raw_item(&params["item"], writer),
            "rawResponse/completed" => {
                let count = |name| params["usage"][name].as_u64().unwrap_or_default();
                Signal::Used(Usage {
                    input_tokens: count("inputTokens"),
                    output_tokens: count("outputTokens"),
                    cached_tokens: count("cachedInputTokens"),
                    ..Usage::UNKNOWN
                })
            }
            // The second comes once a reply's calls have all been answered.
            "turn/started" | "thread/tokenUsage/updated" => {
                self.spoke = false;
                Signal::Step
            }
            "error" if params["willRetry"] == true => {
                self.spoke = false;
                Signal::Retry(read_error(&params["error"]).message)
            }
            "turn/completed" => {
                let error = Some(&params["turn"]["error"]).filter(|error| !error.is_null());
                let ended = error.map_or(Ok(Stop::EndTurn), |error| Err(read_error(error)));
                Signal::Done(ended, Usage::UNKNOWN)
            }
            _ => Signal::Nothing,
        }
    }
}

/// A call of Codex's as the MCP request that hal serves, with the result put back in Codex's form.
fn as_mcp_call(name: &Value, arguments: &Value, writer: &Writer) -> (Incoming, Answer) {
    let call = json!({"method": "tools/call", "params": {"name": name, "arguments": arguments}});
    let answer = Answer { fields: Arc::default(), writer: writer.clone() };
    let to_send = answer.clone();
    let call = Incoming::new(call, move |reply| {
        let content = items(&reply["result"]["content"]).map(|part| match part.get("data") {
            Some(data) => json!({"type": "inputImage", "imageUrl": data_url(&text(&part["mimeType"]), &text(data))}),
            None => json!({"type": "inputText", "text": part["text"]}),
        });
        let success = reply["result"]["isError"] != true;
        to_send
            .add("result", json!({"success": success, "contentItems": content.collect::<Value>()}));
    });
    (call, answer)
}

/// The kind of an error is a name, or an object with one field that may have the HTTP status.
fn read_error(error: &Value) -> CliError {
    let kind = &error["codexErrorInfo"];
    let status = match kind.as_str() {
        Some("unauthorized") => json!(401),
        Some("usageLimitExceeded") => json!(429),
        _ => kind
            .as_object()
            .and_then(|kind| kind.values().next())
            .map_or(Value::Null, |details| details["httpStatusCode"].clone()),
    };
    let details = Some(&error["additionalDetails"]).filter(|details| details.is_string());
    CliError::new(details.unwrap_or(&error["message"]), &status)
}
