//! The one scanner that every byte bound for a model passes.
//!
//! The history and the wire formats take only [`Scanned`] text, and only this module makes any.

mod calls;
#[cfg(test)]
mod corpus;
pub mod env_values;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod known;
mod labels;
mod names;
mod scanner;
mod secret_files;
mod secrets;
mod shapes;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::{
    collections::HashSet,
    fmt,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
};

use serde::Serialize;
use serde_json::Value;

use super::workspace::{Workspace, find_project};
use crate::{
    Error, Homes, Settings,
    host::Host,
    platform::{Environment, PerProcess, lock},
    protocol::Notice,
    settings::CredentialAction,
};

pub(crate) use names::is_secret_name;
pub use names::may_name_secret;
pub use scanner::{Finding, PLACEHOLDER, Scanner};
pub(crate) use secrets::Secrets;

/// Text that may go to a model.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Scanned(String);

impl Scanned {
    /// Words of hal's own, fixed when it was compiled.
    pub fn fixed(text: &'static str) -> Self {
        Self(text.into())
    }

    pub fn append(&mut self, text: &'static str) {
        self.0.push_str(text);
    }
}

impl Deref for Scanned {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Scanned {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// JSON that may go to a model.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct ScannedJson(Value);

impl Deref for ScannedJson {
    type Target = Value;
    fn deref(&self) -> &Value {
        &self.0
    }
}

/// Refuses a model that matches none of the user's patterns.
pub(crate) fn check_model(id: &str, allowed: Option<&[String]>) -> Result<(), Error> {
    let matches = |pattern: &String| {
        let pattern = regex::escape(pattern).replace(r"\*", ".*");
        regex::Regex::new(&format!("^(?:{pattern})(?:/.*)?$"))
            .is_ok_and(|pattern| pattern.is_match(id))
    };
    match allowed {
        Some(patterns) if !patterns.iter().any(matches) => Err(Error::ModelNotAllowed(id.into())),
        _ => Ok(()),
    }
}

/// The secrets that this process has learned.
pub(crate) fn secrets() -> MutexGuard<'static, Secrets> {
    static SECRETS: PerProcess<Mutex<Secrets>> = PerProcess::new();
    lock(SECRETS.get())
}

/// Learns a value that is known to be secret.
pub fn learn(name: &str, value: &str) {
    secrets().learn_named(name, value);
}

/// Learns those `values` of an object's field that its name makes secret. With `any_name`, it also
/// learns those that look like secrets.
pub fn learn_field(name: &str, values: &[String], any_name: bool) {
    secrets().learn_field(name, values, any_name);
}

/// The scanner, with the secrets that the environment and the usual files hold now. Call it on the
/// host's thread.
pub fn scanner_now(homes: &Homes) -> Arc<Scanner> {
    let environment = Arc::new(Environment::capture());
    let project = find_project(&environment.working_dir, homes);
    let folders = folders_to_search(homes, project.as_deref(), &environment.working_dir);
    let mut secrets = secrets();
    secrets.refresh(&environment, &folders);
    secrets.scanner()
}

/// Where files of secrets are looked for.
fn folders_to_search(homes: &Homes, project: Option<&Path>, working_dir: &Path) -> Vec<PathBuf> {
    let mut folders =
        Vec::from_iter(homes.each().chain(project).chain([working_dir]).map(Into::into));
    folders.dedup();
    folders
}

/// Checks the text that one turn sends to a model.
pub(crate) struct Egress {
    host: Host,
    action: CredentialAction,
    key: Option<String>,
    /// The folders that files of secrets are looked for in.
    folders: Vec<PathBuf>,
    /// What the user has been told of already.
    reported: Mutex<HashSet<String>>,
    redacted: Arc<AtomicBool>,
}

impl Egress {
    pub fn new(
        settings: &Settings,
        workspace: &Workspace,
        host: Host,
        redacted: Arc<AtomicBool>,
    ) -> Self {
        let Workspace { places, project, working_dir, .. } = workspace;
        Self {
            host,
            folders: folders_to_search(&places.homes, project.as_deref(), working_dir),
            action: settings.credential_action,
            key: settings.endpoint.key.clone(),
            reported: Mutex::default(),
            redacted,
        }
    }

    /// Learns the secrets that the environment and the usual files hold now.
    pub fn refresh(&self) {
        let mut secrets = secrets();
        if let Some(key) = &self.key {
            secrets.learn("the API key", key);
        }
        secrets.refresh(&self.host.environment(), &self.folders);
    }

    /// Learns the secrets of a file that a tool is about to show a part of.
    pub fn learn_file(&self, path: &Path) {
        secrets().learn_file(path);
    }

    pub fn scanner(&self) -> Arc<Scanner> {
        secrets().scanner()
    }

    /// Whether the model has been sent a placeholder in this conversation.
    pub fn has_redacted(&self) -> bool {
        self.redacted.load(Ordering::Relaxed)
    }

    pub fn lets_secrets_pass(&self) -> bool {
        self.action == CredentialAction::Warn
    }

    /// Changes whenever text that passed before might not pass now.
    pub fn stamp(&self) -> u64 {
        2 * secrets().generation() + u64::from(!self.lets_secrets_pass())
    }

    /// Applies the user's `credential_action` to `text`, which comes from `source`.
    pub fn pass(&self, text: String, source: &str) -> Result<Scanned, Error> {
        self.pass_answer(text, source, "")
    }

    /// Like [`Self::pass`], for the result of `call`. The call's own text may show that a value in
    /// the result is a secret.
    pub fn pass_answer(&self, text: String, source: &str, call: &str) -> Result<Scanned, Error> {
        let mut findings = self.scanner().find(&text, call);
        if findings.is_empty() {
            return Ok(Scanned(text));
        }
        let is_new = secrets().learn_findings(&text, &findings);
        let mut kinds: Vec<&str> = findings.iter().map(|finding| &*finding.kind).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let what = format!("{} in {source}", kinds.join(", "));
        let (text, message) = match self.action {
            CredentialAction::Block => return Err(Error::Blocked(what)),
            CredentialAction::Warn => (text, format!("Sent a secret to the model: {what}.")),
            CredentialAction::Redact => {
                self.redacted.store(true, Ordering::Relaxed);
                if is_new {
                    // The same text may hold the value again, with no label.
                    findings = self.scanner().find(&text, call);
                }
                (
                    scanner::redact(&text, &findings),
                    format!("Kept a secret from the model: {what}."),
                )
            }
        };
        if lock(&self.reported).insert(what) {
            self.host.notice(Notice::Secret, message);
        }
        Ok(Scanned(text))
    }

    /// The text with no secret in it, whatever the setting: for errors and records.
    pub fn mask(&self, text: &str) -> String {
        self.scanner().mask(text)
    }

    /// Redacts text that a model wrote and that is going back to a model. Such text is never
    /// blocked, and the user is not told.
    pub fn echo(&self, text: String) -> Scanned {
        let mut text = Scanned(text);
        self.recheck(&mut text);
        text
    }

    pub fn echo_json(&self, value: Value) -> ScannedJson {
        let mut value = ScannedJson(value);
        self.recheck_json(&mut value);
        value
    }

    /// The value if it holds no secret, for data that would be useless once redacted.
    pub fn untouched(&self, value: Value) -> Option<ScannedJson> {
        let mut value = ScannedJson(value);
        (!self.recheck_json(&mut value)).then_some(value)
    }

    /// Takes out of text that has passed what would not pass now, and says whether there was any.
    pub fn recheck(&self, text: &mut Scanned) -> bool {
        !self.lets_secrets_pass() && redact_in_place(&self.scanner(), &mut text.0)
    }

    pub fn recheck_json(&self, value: &mut ScannedJson) -> bool {
        !self.lets_secrets_pass() && redact_json(&self.scanner(), &mut value.0)
    }
}

impl Scanner {
    /// For text from outside a turn, such as a saved conversation.
    pub(crate) fn cleared(&self, text: &str) -> Scanned {
        Scanned(self.mask(text))
    }

    pub(crate) fn cleared_json(&self, mut value: Value) -> ScannedJson {
        self.mask_json(&mut value);
        ScannedJson(value)
    }

    pub(crate) fn mask_json(&self, value: &mut Value) {
        redact_json(self, value);
    }
}

fn redact_in_place(scanner: &Scanner, text: &mut String) -> bool {
    let findings = scanner.find(text, "");
    if !findings.is_empty() {
        *text = scanner::redact(text, &findings);
    }
    !findings.is_empty()
}

fn redact_json(scanner: &Scanner, value: &mut Value) -> bool {
    let mut changed = false;
    match value {
        Value::String(text) => changed = redact_in_place(scanner, text),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| changed |= redact_json(scanner, item))
        }
        Value::Object(fields) => {
            let redacted = std::mem::take(fields).into_iter().map(|(mut name, mut item)| {
                changed |= redact_in_place(scanner, &mut name) | redact_json(scanner, &mut item);
                (name, item)
            });
            *fields = redacted.collect();
        }
        _ => {}
    }
    changed
}
