//! What the host decides at the start of a turn. Nothing here changes until the turn ends.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::{Effect, Usage};

#[derive(Deserialize)]
pub struct Settings {
    pub(crate) endpoint: Endpoint,
    /// Set if the model is reached through a CLI, which then needs only the endpoint's names.
    pub(crate) cli: Option<CliSettings>,
    /// In plan mode, the one file that may be written.
    pub(crate) plan_file: Option<PathBuf>,
    pub(crate) system_prompt: String,
    /// The names of the tools to offer, or `None` for all.
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) host_tools: Vec<HostTool>,
    pub(crate) max_steps: u32,
    /// After the last step, one more request asks for an answer with the tools off.
    pub(crate) conclude: bool,
    pub(crate) sampling: Sampling,
    /// How hard the model is to think, if not as its vendor decides.
    pub(crate) effort: Option<Effort>,
    /// The host shows or keeps the model's reasoning, so a vendor that hides it is asked for it.
    #[serde(default)]
    pub(crate) wants_thoughts: bool,
    /// The most bytes of a tool's result that the model is sent, if not the default.
    pub(crate) result_limit: Option<usize>,
    /// The host can say whether an editor has unsaved changes to a file.
    pub(crate) editor: bool,
    /// The seconds that a call to an MCP server may take. With none or zero there is no limit.
    pub(crate) eval_timeout: Option<f64>,
    /// Whether an image from an MCP server goes to the model.
    pub(crate) plot_vision: Option<bool>,
    /// The JSON Schema that the last reply must fit.
    pub(crate) answer: Option<Value>,
    /// The size of the model's context window, if the user has given one.
    pub(crate) context_tokens: Option<u64>,
    /// The most that one turn may cost, in US dollars.
    pub(crate) max_cost: Option<f64>,
    /// Whether the notes of the user and the project go with the first prompt.
    #[serde(default)]
    pub(crate) sends_notes: bool,
    /// Seconds of silence after which a request fails.
    prompt_timeout: f64,
    prompt_timeout_cold: f64,
    pub(crate) permission_policy: Policy,
    pub(crate) credential_action: CredentialAction,
    pub(crate) share_data: ShareData,
    pub(crate) allowed_models: Option<Vec<String>>,
    pub(crate) private: Vec<String>,
    pub(crate) audit_file: Option<PathBuf>,
    pub(crate) places: Places,
    pub(crate) undo: UndoSettings,
}

impl Settings {
    /// How long a backend may send nothing. `cold` means that its process has yet to start.
    pub(crate) fn idle_timeout(&self, cold: bool) -> Duration {
        let seconds = if cold { self.prompt_timeout_cold } else { self.prompt_timeout };
        Duration::from_secs_f64(seconds.clamp(0.0, 1e8))
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
}

/// It serialises as the word that vendors use.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effort {
    Low,
    Medium,
    High,
}

#[derive(Debug, Hash, Deserialize)]
pub(crate) struct CliSettings {
    pub kind: CliKind,
    pub program: PathBuf,
    /// Where hal keeps this CLI's sign-in.
    pub home: PathBuf,
}

#[derive(Debug, Clone, Copy, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CliKind {
    Claude,
    Codex,
    Copilot,
}

/// Where requests go. It holds the key, so it has no `Debug`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Endpoint {
    /// The model as the user names it, prefix included.
    pub id: String,
    /// The model as the server names it. Empty for a backend's default.
    pub model: String,
    /// The name of the built-in adapter that serves it, such as "gemini". Empty for any other.
    pub vendor: String,
    pub wire: WireFormat,
    pub url: String,
    /// Set if the server may have only one of OpenAI's two formats: the address of the one that
    /// `wire` is not.
    pub other_url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub key: Option<String>,
    /// The host can say what a request cost.
    pub priced: bool,
    pub facts: Facts,
}

/// What is known of a model. An unknown model has the default.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Facts {
    /// The most tokens that a request may have.
    pub context: Option<u64>,
    pub images: Option<bool>,
    pub pdfs: Option<bool>,
    /// Whether it reasons without being told to.
    pub reasons: Option<bool>,
    /// What it says between calls is hidden unless it is asked for.
    pub hides_notes: bool,
    /// Its server never loses a call, or passes one on as text.
    pub reliable_calls: bool,
    /// For requests of each length, the shortest first. Empty if they are not known.
    pub prices: Vec<Prices>,
}

/// US dollars for a million tokens, in a request of more than `above` input tokens.
#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct Prices {
    above: u64,
    input: f64,
    cached: f64,
    cache_write: f64,
    output: f64,
}

impl Facts {
    /// What one request cost, in US dollars. `cache_writes` are among the usage's input tokens. A
    /// request with no input tokens is one that the server did not count.
    pub fn cost(&self, usage: Usage, cache_writes: u64) -> Option<f64> {
        let prices = self.prices.iter().rfind(|prices| usage.input_tokens > prices.above)?;
        let plain =
            usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(cache_writes);
        let parts = [
            (plain, prices.input),
            (usage.cached_tokens, prices.cached),
            (cache_writes, prices.cache_write),
            (usage.output_tokens, prices.output),
        ];
        Some(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WireFormat {
    /// OpenAI's chat completions.
    #[default]
    OpenAi,
    /// OpenAI's Responses API.
    Responses,
    Anthropic,
    Ollama,
    Bridge,
    /// The host's adapter makes each request and reads each reply.
    Custom,
    /// The host sends each request through an ellmer chat.
    Ellmer,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ShareData {
    All,
    Review,
    Schema,
}

/// The user's home folders. They are one folder, except on Windows.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Homes {
    /// What `~` means to R. On Windows that is Documents.
    pub(crate) r: PathBuf,
    /// Where other programs keep the user's settings and keys.
    pub(crate) system: PathBuf,
}

impl Homes {
    /// Each different one.
    pub(crate) fn each(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&*self.r).chain((self.system != self.r).then_some(&*self.system))
    }

    /// Whether `dir` is one of them, or has one inside it.
    pub(crate) fn any_in(&self, dir: &Path) -> bool {
        self.each().any(|home| home.starts_with(dir))
    }

    pub(crate) fn map(&self, change: impl Fn(&Path) -> PathBuf) -> Self {
        Self { r: change(&self.r), system: change(&self.system) }
    }
}

/// Folders as the host knows them.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Places {
    pub(crate) homes: Homes,
    pub(crate) temp: PathBuf,
    pub(crate) r_home: PathBuf,
    pub(crate) r_bin: PathBuf,
    pub(crate) libraries: Vec<PathBuf>,
    /// Where packages keep what they can make again.
    #[serde(default)]
    pub(crate) caches: Vec<PathBuf>,
    /// The user's configuration of hal.
    pub(crate) config: Option<PathBuf>,
    /// The folders of the attached packages, other than hal.
    #[serde(default)]
    pub(crate) packages: Vec<PathBuf>,
    pub(crate) hal: Option<PathBuf>,
    pub(crate) notes_file: Option<String>,
}

impl Places {
    /// The name of hal's own file of notes in a project.
    pub(crate) fn notes_file(&self) -> &str {
        self.notes_file.as_deref().unwrap_or("hal.md")
    }
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct UndoSettings {
    /// The folder that checkpoints are saved in.
    pub store: PathBuf,
    pub limit: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    Guarded,
    AutoAllow,
    AutoDeny,
    /// The host asks the user, or calls the user's function.
    Ask,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CredentialAction {
    Redact,
    Warn,
    Block,
}

/// A tool that the host adds to the built-in ones.
#[derive(Debug, Deserialize)]
pub(crate) struct HostTool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    pub effect: Effect,
    /// Set if the tool is a function of this package. A call to it is then treated as R code.
    pub package: Option<String>,
    pub source: Source,
    /// Set if it is a tool of an MCP server that the turn calls itself, without asking the host.
    pub server: Option<ServerTool>,
    /// The name that the user is shown, if that differs from `name`.
    pub label: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct ServerTool {
    /// From [`Client::id`](crate::mcp::Client::id).
    pub client: u32,
    /// The tool's name at the server.
    pub name: String,
}

/// Where a function comes from.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    Session,
    /// An MCP server.
    Server,
    /// A pipeline's provider, which has rules of its own and is never rolled back.
    Provider,
}
