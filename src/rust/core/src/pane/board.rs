//! All that the page shows: the conversation as a list of items, and facts by name.
//!
//! Each carries the version at which it last changed. A page asks for what is newer than the version
//! that it has, so opening, reloading and following a turn are the same request.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    console,
    files::unified_diff,
    markdown,
    protocol::{CallRecord, CallStatus, Event, Outcome, Preview, Stop, TurnRecord, Usage},
    tool::recent_output,
};

/// Once this much is held, a call keeps only the part of its output that a record has.
const MAX_WHOLE_OUTPUTS: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    Prompt {
        text: String,
        files: Vec<String>,
    },
    Notice {
        text: String,
        is_error: bool,
    },
    /// A page that a call made for the viewer. The host knows it by its number.
    Widget {
        number: usize,
    },
    #[serde(skip_deserializing)]
    Reply {
        #[serde(rename = "blocks", serialize_with = "as_tokens")]
        text: String,
    },
    #[serde(skip_deserializing)]
    Thought {
        text: String,
    },
    #[serde(skip_deserializing)]
    Call(Call),
    #[serde(skip_deserializing)]
    Plot {
        blob: usize,
    },
    /// `turn` is the turn's number in the conversation, if the model answered.
    #[serde(skip_deserializing)]
    End {
        turn: Option<usize>,
        stop_reason: Stop,
        usage: Option<Usage>,
    },
}

#[derive(Default, Serialize)]
pub struct Call {
    tool: String,
    preview: Preview,
    /// `None` while it runs.
    status: Option<CallStatus>,
    /// Its latest progress, or why it was refused.
    remark: String,
    /// The blob that has its output.
    output: Option<usize>,
}

fn as_tokens<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    markdown::tokens(&visible(text)).serialize(serializer)
}

#[derive(Default)]
pub(super) struct Board {
    version: u64,
    /// The version at which this conversation took the place of the last.
    cleared: u64,
    items: Vec<(u64, Item)>,
    facts: HashMap<String, (u64, Value)>,
    /// Outputs and plots, which the page fetches when it needs them.
    blobs: Vec<Bytes>,
    blob_bytes: usize,
    turns: usize,
    /// The places in `items` of what the running turn may yet change.
    reply: Option<usize>,
    thought: Option<usize>,
    calls: HashMap<String, usize>,
}

impl Board {
    pub fn version(&self) -> u64 {
        self.version
    }

    /// What has changed after `version`. With `whole`, the page must first forget what it has.
    pub fn since(&self, version: u64) -> Value {
        let whole = version < self.cleared || version > self.version;
        let is_new = |changed: u64| whole || changed > version;
        let items = self.items.iter().enumerate().filter(|(_, (changed, _))| is_new(*changed));
        let facts = self.facts.iter().filter(|(_, (changed, _))| is_new(*changed));
        json!({
            "version": self.version,
            "whole": whole,
            "items": Vec::from_iter(items.map(|(place, (_, item))| (place, item))),
            "facts": HashMap::<_, _>::from_iter(facts.map(|(name, (_, value))| (name, value))),
        })
    }

    pub fn blob(&self, number: usize) -> Option<Bytes> {
        self.blobs.get(number).cloned()
    }

    /// Begins anew, with the turns that a conversation has had so far.
    pub fn replace(&mut self, records: Vec<TurnRecord>) {
        let version = self.version + 1;
        let theme = self.facts.remove_entry("theme");
        *self =
            Self { version, cleared: version, facts: HashMap::from_iter(theme), ..Self::default() };
        for record in records {
            self.add(Item::Prompt { text: record.prompt, files: Vec::new() });
            for call in record.calls {
                let preview = preview_of(&call);
                let (status, output) = (Some(call.status), self.add_output(&call.output));
                self.add(Item::Call(Call {
                    tool: call.tool,
                    preview,
                    status,
                    output,
                    ..Call::default()
                }));
            }
            self.add(Item::Reply { text: record.text });
            self.add_end(true, record.stop_reason, None);
        }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        if self.facts.get(name).is_none_or(|(_, old)| *old != value) {
            self.version += 1;
            self.facts.insert(name.into(), (self.version, value));
        }
    }

    /// Returns the item's place. A notice that this turn has had already is left out.
    pub fn add(&mut self, item: Item) -> usize {
        if let Item::Notice { text, .. } = &item {
            let items = self.items.iter().map(|(_, item)| item).rev();
            let mut in_turn = items.take_while(|item| !matches!(item, Item::Prompt { .. }));
            if in_turn.any(|item| matches!(item, Item::Notice { text: old, .. } if old == text)) {
                return self.items.len();
            }
        }
        self.version += 1;
        self.items.push((self.version, item));
        self.items.len() - 1
    }

    pub fn add_plot(&mut self, image: Vec<u8>) {
        let blob = self.add_blob(image.into());
        self.add(Item::Plot { blob });
    }

    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::ReplyStarted => (self.reply, self.thought) = (None, None),
            Event::Text { text } => {
                let place =
                    self.reply.unwrap_or_else(|| self.add(Item::Reply { text: String::new() }));
                self.reply = Some(place);
                self.change_text(place, |old| old.push_str(text));
            }
            Event::Thought { text } => {
                let new = Item::Thought { text: String::new() };
                let place = self.thought.unwrap_or_else(|| self.add(new));
                self.thought = Some(place);
                self.change_text(place, |old| old.push_str(text));
            }
            Event::Discard => {
                for place in [self.reply.take(), self.thought.take()].into_iter().flatten() {
                    self.change_text(place, String::clear);
                }
            }
            Event::CallStarted { call, tool, preview, .. } => {
                let (tool, preview) = (tool.clone(), shown(preview));
                let place = self.add(Item::Call(Call { tool, preview, ..Call::default() }));
                self.calls.insert(call.clone(), place);
            }
            Event::Output { call, text } => {
                self.change_call(self.calls.get(call).copied(), |call| {
                    call.remark.clone_from(text)
                });
            }
            Event::CallEnded { call, status, output, refusal } => {
                // The call's whole output was remembered just before this event.
                let whole = recent_output(1).0.filter(|_| self.blob_bytes < MAX_WHOLE_OUTPUTS);
                let output = self.add_output(whole.as_ref().unwrap_or(output));
                let remark = refusal.as_ref().map(|it| it.message.clone()).unwrap_or_default();
                let place = self.calls.remove(call);
                self.change_call(place, |call| {
                    (call.status, call.output, call.remark) = (Some(*status), output, remark);
                });
            }
            Event::Notice { message, .. } => {
                self.add(Item::Notice { text: message.clone(), is_error: false });
            }
            Event::Done(outcome) => self.end_turn(outcome),
            _ => {}
        }
    }

    fn end_turn(&mut self, outcome: &Outcome) {
        (self.reply, self.thought) = (None, None);
        for place in std::mem::take(&mut self.calls).into_values() {
            self.change_call(Some(place), |call| {
                (call.status, call.remark) = (Some(CallStatus::Failed), "Stopped.".into());
            });
        }
        if let Some(error) = &outcome.error {
            let hint = json!(error)["hint"].as_str().unwrap_or_default().to_owned();
            self.add(Item::Notice { text: format!("{error}\n{hint}"), is_error: true });
        }
        self.add_end(outcome.answered, outcome.stop_reason, Some(outcome.usage));
    }

    fn add_end(&mut self, answered: bool, stop_reason: Stop, usage: Option<Usage>) {
        self.turns += usize::from(answered);
        self.add(Item::End { turn: answered.then_some(self.turns), stop_reason, usage });
    }

    fn add_output(&mut self, output: &str) -> Option<usize> {
        (!output.trim().is_empty()).then(|| self.add_blob(visible(output).into()))
    }

    fn add_blob(&mut self, bytes: Bytes) -> usize {
        self.blob_bytes += bytes.len();
        self.blobs.push(bytes);
        self.blobs.len() - 1
    }

    fn change(&mut self, place: usize) -> &mut Item {
        self.version += 1;
        self.items[place].0 = self.version;
        &mut self.items[place].1
    }

    fn change_text(&mut self, place: usize, change: impl FnOnce(&mut String)) {
        if let Item::Reply { text } | Item::Thought { text } = self.change(place) {
            change(text);
        }
    }

    fn change_call(&mut self, place: Option<usize>, change: impl FnOnce(&mut Call)) {
        if let Some(Item::Call(call)) = place.map(|place| self.change(place)) {
            change(call);
        }
    }
}

/// The text, with any character that could hide a part of it written out.
fn visible(text: &str) -> String {
    console::visible(&text.replace("\r\n", "\n"))
}

fn shown(preview: &Preview) -> Preview {
    let [title, body] = [&preview.title, &preview.body].map(|text| visible(text));
    Preview { title, body, diff: preview.diff }
}

/// A record has a call's arguments in place of its preview.
fn preview_of(call: &CallRecord) -> Preview {
    let first = |names: [&str; 2]| names.into_iter().find_map(|name| call.input[name].as_str());
    let (old, new) = (call.input["old_str"].as_str(), first(["new_str", "file_text"]));
    let diff = new.map(|new| unified_diff(old.unwrap_or_default().as_bytes(), new.as_bytes()));
    let code = first(["code", "command"]).unwrap_or_default();
    shown(&Preview {
        title: call.title.clone(),
        diff: diff.is_some(),
        body: diff.unwrap_or(code.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_gets_only_what_has_changed_since_its_version() {
        let mut board = Board::default();
        board.replace(Vec::new());
        board.add(Item::Prompt { text: "Go".into(), files: Vec::new() });
        board.follow(&Event::Text { text: "Wrong".into() });
        let version = board.version();
        board.follow(&Event::Discard);
        board.follow(&Event::Text { text: "Right".into() });
        let changes = board.since(version);
        assert_eq!(changes["items"][0], json!([1, {"type": "reply", "blocks": []}]));
        assert_eq!(changes["items"][1][1]["blocks"][0][1], "Right");
        assert_eq!((&changes["whole"], &board.since(0)["whole"]), (&json!(false), &json!(true)));
        assert_eq!(board.since(board.version())["items"], json!([]));
    }
}
