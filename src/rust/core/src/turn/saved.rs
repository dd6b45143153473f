//! A conversation as a file. It holds no secret, image or vendor's data, so any backend can go on
//! from it.

use std::{collections::HashSet, fs, path::Path, sync::atomic::Ordering};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Conversation, kept};
use crate::{
    Error,
    attachment::Media,
    files::read_text,
    govern::egress::{PLACEHOLDER, Scanner},
    history::{Call, History, Message, NO_IMAGE, Reply, ToolResult},
    platform::lock,
    protocol::TurnRecord,
    replace_text,
    tool::{Request, wire_name},
};

const FORMAT: &str = "hal-conversation";
const VERSION: u64 = 1;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    format: String,
    version: u64,
    /// What the model is sent.
    pub messages: Vec<Entry>,
    /// What it is yet to be told.
    pub notes: Vec<String>,
    /// What the user saw, which is never shortened.
    pub turns: Vec<TurnRecord>,
}

/// Each call has its result with it, so a file can't hold a history that a vendor would refuse.
#[derive(Hash, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub(crate) enum Entry {
    User { text: String },
    Assistant { text: String, calls: Vec<Exchange> },
}

#[derive(Hash, Serialize, Deserialize)]
pub(crate) struct Exchange {
    tool: String,
    input: serde_json::Map<String, Value>,
    result: String,
    failed: bool,
}

impl Conversation {
    pub fn save(&self, path: &Path, scanner: &Scanner) -> Result<(), Error> {
        let _idle = self.backend.try_lock().map_err(|_| Error::Busy)?;
        let mut saved = serde_json::json!(Saved {
            format: FORMAT.into(),
            version: VERSION,
            messages: entries(lock(&self.state.history).messages()),
            notes: lock(&self.state.notes).clone(),
            turns: lock(&self.state.records).clone(),
        });
        scanner.mask_json(&mut saved);
        replace_text(path, &format!("{saved:#}\n"))
    }

    /// Reads a file of [`Self::save`] or of [`Self::keep`].
    pub fn resume(path: &Path, scanner: &Scanner) -> Result<Self, Error> {
        let damaged =
            |cause: String| Error::Saved { path: path.into(), cause: scanner.mask(&cause) };
        let text = text_of(path)?;
        let saved = match kept::read(path, &text) {
            Some(kept) => kept?.0,
            None => parse(path, &text, damaged)?,
        };
        let blank = |entry: &Entry| matches!(entry, Entry::User { text } if text.trim().is_empty());
        if matches!(saved.messages.first(), Some(Entry::Assistant { .. }))
            || saved.messages.iter().any(blank)
        {
            return Err(damaged("it is damaged (a prompt is missing)".into()));
        }
        let conversation = Self::default();
        let state = &conversation.state;
        *lock(&state.history) = history(saved.messages, scanner);
        *lock(&state.notes) = saved.notes;
        *lock(&state.records) = saved.turns;
        state.redacted.store(scanner.mask(&text).contains(PLACEHOLDER), Ordering::Relaxed);
        Ok(conversation)
    }
}

pub(super) fn text_of(path: &Path) -> Result<String, Error> {
    let meta = fs::metadata(path).map_err(Error::file(path))?;
    if !meta.is_file() || meta.len() > MAX_BYTES {
        let cause = "it is no file of at most 256 MiB".into();
        return Err(Error::Saved { path: path.into(), cause });
    }
    read_text(path).map_err(Error::file(path))
}

fn parse(path: &Path, text: &str, damaged: impl Fn(String) -> Error) -> Result<Saved, Error> {
    let json: Value = serde_json::from_str(text).map_err(|error| {
        damaged(if error.is_eof() {
            "it is cut off".into()
        } else {
            format!("it is not JSON ({error})")
        })
    })?;
    match (json["format"] == FORMAT, json["version"].as_u64()) {
        (true, Some(VERSION)) => {}
        (true, Some(version @ VERSION..)) => {
            return Err(Error::Format { path: path.into(), version });
        }
        _ => return Err(damaged("it is not from `hal_save()`".into())),
    }
    Saved::deserialize(json).map_err(|error| damaged(format!("it is damaged ({error})")))
}

pub(super) fn entries(messages: &[Message]) -> Vec<Entry> {
    let exchange = |(call, result): (&Call, &ToolResult)| Exchange {
        tool: call.name.to_string(),
        input: call.input.as_object().cloned().unwrap_or_default(),
        result: format!("{}{}", result.text, if result.images.is_empty() { "" } else { NO_IMAGE }),
        failed: result.failed,
    };
    let entry = |(index, message): (usize, &Message)| match (message, messages.get(index + 1)) {
        (Message::Prompt(prompt), _) => Some(Entry::User { text: prompt.labelled(Media::NONE) }),
        (Message::Reply(Reply { text, calls, .. }), next) => {
            let results =
                if let Some(Message::Results(results)) = next { &results[..] } else { &[] };
            Some(Entry::Assistant {
                text: text.to_string(),
                calls: calls.iter().zip(results).map(exchange).collect(),
            })
        }
        (Message::Results(_), _) => None,
    };
    messages.iter().enumerate().filter_map(entry).collect()
}

fn history(entries: Vec<Entry>, scanner: &Scanner) -> History {
    let (mut history, mut ids) = (History::default(), HashSet::new());
    for entry in entries {
        let (text, exchanges) = match entry {
            Entry::User { text } => {
                history.push_prompt(scanner.cleared(&text));
                continue;
            }
            Entry::Assistant { text, calls } => (text, calls),
        };
        let call = |exchange: &Exchange| Call {
            id: std::iter::repeat_with(Request::new_id)
                .find(|id| ids.insert(id.clone()))
                .unwrap_or_default(),
            name: scanner.cleared(&wire_name(&exchange.tool)),
            input: scanner.cleared_json(exchange.input.clone().into()),
        };
        let calls = exchanges.iter().map(call).collect();
        history.push_reply(Reply { text: scanner.cleared(&text), calls, reasoning: None });
        for (result, exchange) in history.open_results().iter_mut().zip(&exchanges) {
            (result.text, result.failed) = (scanner.cleared(&exchange.result), exchange.failed);
        }
        history.close_calls();
    }
    history
}
