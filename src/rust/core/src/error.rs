//! The errors that end a turn or a call from the host. A tool's failure is not one of them: it
//! goes back to the model as text.

use std::{io, path::PathBuf};

use serde::{Serialize, Serializer};
use serde_json::json;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Can't reach {origin}: {cause}")]
    Connect { origin: String, cause: String },
    #[error("The certificate of {origin} is not trusted: {cause}")]
    Certificate { origin: String, cause: String },
    #[error("{origin} sent nothing for {seconds} seconds.")]
    Silent { origin: String, seconds: f64 },
    #[error("{origin} answered with HTTP {status}: {message}")]
    Status { origin: String, status: u16, message: String },
    #[error("The reply from {origin} failed: {cause}")]
    Reply { origin: String, cause: String },
    #[error("{origin} refused the API key: {message}")]
    Key { origin: String, message: String },
    #[error("Can't attach {name}: {cause}.")]
    Attachment { name: String, cause: String },
    #[error("Did not attach {name}, because the setting `{setting}` keeps it from the model.")]
    Withheld { name: String, setting: &'static str },
    #[error("Nothing was sent, because \"{model}\" can't take {kind}, such as {name}.")]
    CannotTake { model: String, kind: &'static str, name: String },
    #[error("The MCP server {0}")]
    Mcp(String),
    #[error("The adapter failed: {0}")]
    Adapter(String),
    #[error("The ellmer chat failed: {0}")]
    Ellmer(String),
    #[error("{0} has no such setting as `temperature`, `top_p` or `max_tokens`.")]
    Sampling(String),
    #[error("{cli} {cause}")]
    Cli { cli: &'static str, cause: String },
    #[error("{cli} could not be started: {source}")]
    CliStart { cli: &'static str, source: io::Error },
    #[error("{cli} is not signed in: {message}")]
    SignIn { cli: &'static str, message: String },
    #[error(
        "{cli} {found} is too old for hal to keep its hooks and files away from the model. Version {needed} or later is needed."
    )]
    CliTooOld { cli: &'static str, found: String, needed: &'static str },
    #[error(
        "{0} never asked for hal's tools. The likely cause is an organisation's policy that turns MCP servers off."
    )]
    NoTools(&'static str),
    #[error(
        "{cli} has or used a tool of its own (\"{tool}\"), which hal's gate and scanner do not see. It was stopped."
    )]
    OwnTool { cli: &'static str, tool: String },
    #[error("The conversation is too long for the model: {0}")]
    Context(String),
    #[error(
        "The model's vendor takes this prompt alone, but not with the rest of the conversation. {0}"
    )]
    History(String),
    #[error("Ollama {0} is too old: it would cut a long request without saying so.")]
    OllamaTooOld(String),
    #[error("The model did not finish its summary, so the conversation was not shortened.")]
    Summary,
    #[error("The first {rows} rows all failed, so no more were asked for. {cause}")]
    NoRowWorks { rows: usize, cause: String },
    #[error("Can't read the private paths in {}: {cause}.", path.display())]
    PrivateList { path: PathBuf, cause: String },
    #[error("Can't read the lasting permissions in {}: {cause}.", path.display())]
    Permissions { path: PathBuf, cause: String },
    #[error("The notes in {} are not text of at most 256 KiB.", .0.display())]
    Notes(PathBuf),
    #[error("Nothing was sent, because the text holds a secret ({0}).")]
    Blocked(String),
    #[error("Nothing was sent, because `allowed_models` does not allow \"{0}\".")]
    ModelNotAllowed(String),
    #[error("This conversation is already in the middle of a turn.")]
    Busy,
    #[error("{what} is over the limit of {limit}.")]
    Limit { what: &'static str, limit: &'static str },
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    Workbook(String),
    #[error("Can't use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("Can't resume from {}: {cause}.", path.display())]
    Saved { path: PathBuf, cause: String },
    #[error("The model gave no answer of the asked type. {0}")]
    Answer(String),
    #[error("{} has format version {version}, which is from a newer hal.", path.display())]
    Format { path: PathBuf, version: u64 },
    #[error("This conversation was made in another R process.")]
    Detached,
    #[error("Internal error: {0}")]
    Internal(String),
}

impl Error {
    /// For `map_err`: names the file that an I/O error is about.
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::File { path, source }
    }

    /// The error for the payload of a caught panic.
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Internal(text.unwrap_or("panic").into())
    }

    /// The end of the R condition's class, and the user's next step.
    fn class_and_hint(&self) -> (&'static str, &'static str) {
        match self {
            Self::Connect { .. } => (
                "connection",
                "Check that the server is up, and its address and your proxy settings.",
            ),
            Self::Certificate { .. } => (
                "certificate",
                "If you trust its issuer, add the issuer's certificate to the system's, or set `NODE_EXTRA_CA_CERTS` to a file that holds it.",
            ),
            Self::Silent { .. } => {
                ("timeout", "Try again, or raise `prompt_timeout` with `hal_configure()`.")
            }
            Self::Status { status, .. } => match status {
                300..=399 => (
                    "http",
                    "hal follows no redirect, so that data goes only where you chose. Give the final address.",
                ),
                401 | 403 => ("auth", "Check your API key."),
                402 | 429 => ("rate_limit", "Wait and try again, or check your plan's quota."),
                404 => ("http", "Check the model's name and the base URL."),
                500.. => (
                    "http",
                    "Try again later. If only this conversation fails, use `hal_compact()` or `hal_reset()`.",
                ),
                _ => ("http", "Try another model, or begin anew with `hal_reset()`."),
            },
            Self::Reply { .. } => (
                "reply",
                "Try again. If it keeps failing, check the base URL, or use `hal_compact()` or `hal_reset()`.",
            ),
            Self::Key { .. } => ("auth", "Check your API key."),
            Self::Attachment { .. } => (
                "attachment",
                "`?hal` says what can be attached. For other data, let the model read the file with R.",
            ),
            Self::Withheld { .. } => ("withheld", "To send it, change that setting."),
            Self::CannotTake { .. } => {
                ("attachment", "Choose a model that can: see `vignette(\"backends\")`.")
            }
            Self::Mcp(_) => ("mcp", "Check its command or address, and connect again."),
            Self::Adapter(_) => {
                ("adapter", "See `?hal_adapter` for what its functions must return.")
            }
            Self::Ellmer(_) => (
                "ellmer",
                "Check that the chat works by itself, as in `chat$clone()$chat(\"Hi\")`.",
            ),
            Self::Sampling(_) => {
                ("model_config", "Leave the setting out, or use a model's own API.")
            }
            Self::Cli { .. } | Self::CliStart { .. } => (
                "cli",
                "Try again: the conversation goes on in a new process. `hal_status()` checks the set-up.",
            ),
            Self::SignIn { .. } => ("auth", "Run `hal_setup()` to sign in."),
            Self::CliTooOld { .. } => {
                ("cli_version", "Update it, for example with `hal_setup(force = TRUE)`.")
            }
            Self::NoTools(_) => (
                "no_tools",
                "Ask its administrator to allow MCP, or use the same models from Positron or VS Code with `hal_configure(backend = \"vscode\")`.",
            ),
            Self::OwnTool { .. } => (
                "cli_tool",
                "Check your files for changes, and report this with the CLI's version.",
            ),
            Self::Context(_) => {
                ("context", "Send a shorter prompt, or begin anew with `hal_reset()`.")
            }
            Self::History(_) => ("http", "Begin anew with `hal_reset()`, or try another model."),
            Self::OllamaTooOld(_) => ("model_config", "Update it to version 0.13 or later."),
            Self::Summary => ("context", "Try another model, or begin anew with `hal_reset()`."),
            Self::NoRowWorks { .. } => ("rows", "Try one row until it works."),
            Self::PrivateList { .. } => {
                ("setting", "Save it as UTF-8 text, with one pattern on each line.")
            }
            Self::Permissions { .. } => {
                ("permissions", "Correct the file, or delete it to be asked anew.")
            }
            Self::Notes(_) => {
                ("limit", "Move what only some tasks need into a skill: see `?hal_skills`.")
            }
            Self::Blocked(_) => {
                ("secret_blocked", "Take the secret out, or set `credential_action = \"redact\"`.")
            }
            Self::ModelNotAllowed(_) => {
                ("model_not_allowed", "Choose a model that `hal_config()$allowed_models` allows.")
            }
            Self::Busy => ("busy", "From inside a tool, use a separate `hal_chat()`."),
            Self::Limit { .. } => ("limit", "Use a smaller one."),
            Self::Workbook(_) => ("workbook", "Check `path` and `sheet`."),
            Self::Setting(_) => ("setting", "Correct it and try again."),
            Self::File { .. } => {
                ("file", "Check the path, its permissions and the free space on its disk.")
            }
            Self::Saved { .. } => (
                "saved",
                "Give a whole file that `hal_save()` wrote. The current conversation is as it was.",
            ),
            Self::Answer(_) => ("answer", "Say more exactly what you want, or try another model."),
            Self::Format { .. } => ("format", "Update hal to read it."),
            Self::Detached => ("detached", "Make a new one here with `hal_chat()`."),
            Self::Internal(_) => ("internal", "Please report this as a bug in hal."),
        }
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (class, hint) = self.class_and_hint();
        // Whether a request to the model failed, as opposed to hal refusing to make it.
        let transport = matches!(
            self,
            Self::Connect { .. }
                | Self::Certificate { .. }
                | Self::Silent { .. }
                | Self::Status { .. }
                | Self::Key { .. }
                | Self::Reply { .. }
                | Self::Ellmer(_)
                | Self::Context(_)
                | Self::History(_)
                | Self::Cli { .. }
                | Self::CliStart { .. }
                | Self::CliTooOld { .. }
                | Self::SignIn { .. }
                | Self::NoTools(_)
        );
        json!({"class": class, "message": self.to_string(), "hint": hint, "transport": transport})
            .serialize(serializer)
    }
}
