//! The messages of a conversation, in a form that belongs to no vendor.
//!
//! The history only grows, so vendors' prefix caches hit and a backend encodes each message once.
//! Any other change is made in one step, and raises [`History::revision`].

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    Error,
    attachment::{Attachment, Media},
    govern::egress::{Egress, Scanned, ScannedJson},
    image::Image,
    tool::skill,
};

/// When there are more images than this, all but the newest few are dropped together.
const MAX_IMAGES: usize = 8;
const IMAGES_KEPT: usize = 2;
/// Vendors refuse requests of 20 to 32 MB.
const MAX_IMAGE_BYTES: usize = 15 << 20;

pub(crate) const NO_IMAGE: &str = "\n[This plot is no longer attached.]";
const FEWER_IMAGES: &str = "\n[The first of these plots are no longer attached.]";
const DROPPED: &str = "[Output dropped to fit the context window. Ask for less of it.]";
pub(crate) const GO_ON: &str = "[Go on.]";

#[derive(Debug)]
pub(crate) enum Message {
    Prompt(Prompt),
    Reply(Reply),
    /// One for each call of the reply before it, in the same order.
    Results(Vec<ToolResult>),
}

#[derive(Debug, Clone)]
pub(crate) struct Prompt {
    pub text: Scanned,
    /// They come before the text.
    pub attachments: Vec<Attachment>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub text: Scanned,
    pub calls: Vec<Call>,
    pub reasoning: Option<Reasoning>,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub id: String,
    pub name: Scanned,
    /// Always an object: vendors refuse a history with anything else.
    pub input: ScannedJson,
}

/// Data that a vendor wants back unchanged with the next request, such as thinking signatures.
#[derive(Debug)]
pub(crate) struct Reasoning {
    /// Identifies the model, and for some vendors the start of the request, that the data came
    /// from. It is sent back only where that is the same.
    pub origin: u64,
    pub data: ScannedJson,
}

#[derive(Debug)]
pub(crate) struct ToolResult {
    pub call_id: String,
    pub tool: Scanned,
    pub text: Scanned,
    pub images: Vec<Image>,
    pub failed: bool,
    /// What is kept of a text that was dropped to save room. Only a summary is made from it.
    pub dropped: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct History {
    messages: Vec<Message>,
    /// The results of the last reply's calls, which are not yet in `messages`. At each moment they
    /// say what would be true if the turn ended then.
    open: Vec<ToolResult>,
    revision: u64,
    /// The [`Egress::stamp`] that the messages were last checked under.
    checked: u64,
    turn_start: usize,
    summaries: u64,
    measured: Measured,
    /// Whether the last summary that was asked for could not be used.
    pub summary_failed: bool,
    /// The vendor's count of input tokens for the last request.
    pub tokens: u64,
    /// For each model, the size of the history when that model last refused it as too long.
    pub refused: HashMap<String, usize>,
}

/// What the first `count` messages hold at one revision, so that each is measured only once.
#[derive(Debug, Default)]
struct Measured {
    revision: u64,
    count: usize,
    contents: Contents,
}

/// What a history's messages hold, taken together.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Contents {
    pub bytes: usize,
    pub media: Media,
    /// Whether they are more than prompts and replies in turn.
    pub irregular: bool,
    pub reasoning: bool,
}

impl History {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// How many times the history has been summarised.
    pub fn summaries(&self) -> u64 {
        self.summaries
    }

    /// The size of all the messages, in bytes.
    pub fn size(&mut self) -> usize {
        self.contents().bytes
    }

    /// The kinds of image and attachment that the messages hold.
    pub fn media(&mut self) -> Media {
        self.contents().media
    }

    pub fn contents(&mut self) -> Contents {
        if self.measured.revision != self.revision {
            self.measured = Measured { revision: self.revision, ..Measured::default() };
        }
        let Measured { count, contents, .. } = &mut self.measured;
        for index in std::mem::replace(count, self.messages.len())..self.messages.len() {
            let message = &self.messages[index];
            contents.bytes += message.size();
            contents.irregular |= ends_with_missing_reply(&self.messages[..=index]);
            match message {
                Message::Prompt(prompt) => {
                    contents.media.images |= prompt.media().images;
                    contents.media.pdfs |= prompt.media().pdfs;
                }
                Message::Reply(reply) => contents.reasoning |= reply.reasoning.is_some(),
                Message::Results(results) => {
                    contents.irregular = true;
                    contents.media.images |= results.iter().any(|it| !it.images.is_empty());
                }
            }
        }
        *contents
    }

    pub fn begin_turn(&mut self) {
        self.turn_start = self.messages.len();
    }

    /// The prompt that this turn is answering.
    pub fn current_prompt(&self) -> Option<&Prompt> {
        match self.messages.get(self.turn_start) {
            Some(Message::Prompt(prompt)) => Some(prompt),
            _ => None,
        }
    }

    /// Refuses this turn's prompt if it has an attachment that `model` does not take.
    pub fn check_attachments(&self, model: &str, takes: Media) -> Result<(), Error> {
        let mut attachments = self.current_prompt().into_iter().flat_map(|it| &it.attachments);
        attachments.find(|attachment| !takes.includes(attachment)).map_or(Ok(()), |attachment| {
            let kind = if attachment.is_pdf() { "PDFs" } else { "images" };
            Err(Error::CannotTake { model: model.into(), kind, name: attachment.name.to_string() })
        })
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.results().any(|result| result.call_id == id)
    }

    pub fn push_prompt(&mut self, prompt: impl Into<Prompt>) {
        self.messages.push(Message::Prompt(prompt.into()));
    }

    /// Vendors refuse a message with neither text nor calls, so such a reply is left out.
    pub fn push_reply(&mut self, reply: Reply) {
        let not_run = |call: &Call| ToolResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            text: Scanned::fixed("This call did not run: the turn was stopped first."),
            images: Vec::new(),
            failed: true,
            dropped: None,
        };
        self.open = reply.calls.iter().map(not_run).collect();
        if !reply.calls.is_empty() || !reply.text.trim().is_empty() {
            self.messages.push(Message::Reply(reply));
        }
    }

    /// The result so far of the last reply's call with this id.
    pub fn open_result(&mut self, id: &str) -> Option<&mut ToolResult> {
        self.open.iter_mut().find(|result| result.call_id == id)
    }

    pub fn open_results(&mut self) -> &mut [ToolResult] {
        &mut self.open
    }

    pub fn last_open_result(&mut self) -> Option<&mut ToolResult> {
        self.open.last_mut()
    }

    /// Gives each call of the last reply its result.
    pub fn close_calls(&mut self) {
        if !self.open.is_empty() {
            self.messages.push(Message::Results(std::mem::take(&mut self.open)));
            self.thin_images();
        }
    }

    /// Takes out this turn's prompt if nothing follows it.
    pub fn withdraw_prompt(&mut self) {
        if self.messages.len() == self.turn_start + 1 {
            self.messages.pop();
            self.measured = Measured::default();
        }
    }

    /// Drops the images and long outputs of calls and the attachments of earlier prompts, and says
    /// whether there were any. The last message is spared unless `newest` is set. `keep` gives what
    /// to save of an output for a later summary.
    pub fn drop_outputs(&mut self, newest: bool, keep: impl Fn(String) -> String) -> bool {
        let end = self.messages.len().saturating_sub(usize::from(!newest));
        let mut changed = false;
        for message in self.messages.iter_mut().take(self.turn_start) {
            if let Message::Prompt(Prompt { attachments, .. }) = message {
                attachments.iter_mut().for_each(|it| changed |= it.content.take().is_some());
            }
        }
        for result in results_mut(&mut self.messages[..end]) {
            if !std::mem::take(&mut result.images).is_empty() || result.text.len() > 400 {
                result.dropped = Some(keep(result.text.to_string()));
                result.text = Scanned::fixed(DROPPED);
                changed = true;
            }
        }
        self.revision += u64::from(changed);
        changed
    }

    /// Moves the instructions of loaded skills into the first prompt, which no shortening takes out.
    /// The latest go first, for as long as all the skills there stay within `room` bytes.
    pub fn keep_skills(&mut self, room: usize, egress: &Egress) {
        let Some((Message::Prompt(first), rest)) = self.messages.split_first_mut() else { return };
        let is_skill = |result: &&mut ToolResult| {
            &*result.tool == skill::TOOL && result.text.starts_with(skill::LOADED)
        };
        let loaded = Vec::from_iter(results_mut(rest).filter(is_skill));
        for result in loaded.into_iter().rev() {
            if !first.text.contains(&*result.text) {
                let start = first.text.find(skill::LOADED).unwrap_or(first.text.len());
                if first.text.len() - start + result.text.len() > room {
                    continue;
                }
                let (before, kept) = first.text.split_at(start);
                let text = format!("{}\n\n{}\n\n{kept}", before.trim_end(), result.text);
                first.text = egress.echo(text.trim_end().into());
            }
            result.text = Scanned::fixed("[These instructions are now in the first prompt.]");
            self.revision += 1;
        }
    }

    /// The bytes that [`Self::summarise`] would take out.
    pub fn replaceable(&self, cut: usize) -> usize {
        let replaced = (1..cut).filter(|index| *index != self.turn_start);
        replaced.map(|index| self.messages[index].size()).sum()
    }

    /// Replaces the messages before `cut` with a summary. The first prompt and this turn's prompt
    /// stay.
    pub fn summarise(&mut self, cut: usize, summary: Scanned) {
        let mut new =
            vec![Message::Reply(Reply { text: summary, calls: Vec::new(), reasoning: None })];
        if (1..cut).contains(&self.turn_start) {
            new.extend(self.current_prompt().cloned().map(Message::Prompt));
            self.turn_start = 2;
        } else {
            if matches!(self.messages.get(cut), Some(Message::Reply(_))) {
                new.push(Message::Prompt(Scanned::fixed(GO_ON).into()));
            }
            if self.turn_start > 0 {
                self.turn_start = self.turn_start - cut + 1 + new.len();
            }
        }
        self.messages.splice(1..cut, new);
        self.revision += 1;
        self.summaries += 1;
    }

    /// Scans the messages again if egress has learned a secret or become stricter since.
    pub fn recheck(&mut self, egress: &Egress) {
        if std::mem::replace(&mut self.checked, egress.stamp()) == egress.stamp() {
            return;
        }
        let mut changed = false;
        for message in &mut self.messages {
            match message {
                Message::Prompt(prompt) => changed |= egress.recheck(&mut prompt.text),
                Message::Results(results) => {
                    for result in results {
                        changed |= egress.recheck(&mut result.text);
                    }
                }
                Message::Reply(reply) => {
                    let mut touched = egress.recheck(&mut reply.text);
                    let inputs = reply.calls.iter_mut().map(|call| &mut call.input);
                    for json in inputs.chain(reply.reasoning.as_mut().map(|kept| &mut kept.data)) {
                        touched |= egress.recheck_json(json);
                    }
                    if touched {
                        reply.reasoning = None;
                    }
                    changed |= touched;
                }
            }
        }
        self.revision += u64::from(changed);
    }

    fn thin_images(&mut self) {
        let images = self.results().flat_map(|result| &result.images);
        let sizes: Vec<usize> = images.map(|image| image.base64().len()).collect();
        if sizes.len() <= MAX_IMAGES && sizes.iter().sum::<usize>() <= MAX_IMAGE_BYTES {
            return;
        }
        // The model has not seen the newest batch yet, so that stays whole if it fits.
        let unseen = match self.messages.last() {
            Some(Message::Results(results)) => {
                results.iter().map(|result| result.images.len()).sum()
            }
            _ => 0,
        };
        let mut bytes = 0;
        let fitting = sizes.iter().rev().take_while(|size| {
            bytes += **size;
            bytes <= MAX_IMAGE_BYTES
        });
        let kept = fitting.count().min(unseen.max(IMAGES_KEPT));
        let mut to_drop = sizes.len() - kept;
        for result in results_mut(&mut self.messages) {
            let dropped = result.images.drain(..to_drop.min(result.images.len())).len();
            if dropped > 0 {
                result.text.append(if result.images.is_empty() { NO_IMAGE } else { FEWER_IMAGES });
            }
            to_drop -= dropped;
        }
        self.revision += 1;
    }

    fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.messages.iter().flat_map(|message| match message {
            Message::Results(results) => &results[..],
            _ => &[],
        })
    }
}

/// Whether the last message is a prompt that follows a result or another prompt. That happens when
/// a turn is stopped or a reply is empty.
pub(crate) fn ends_with_missing_reply(messages: &[Message]) -> bool {
    matches!(messages, [.., Message::Prompt(_) | Message::Results(_), Message::Prompt(_)])
}

fn results_mut(messages: &mut [Message]) -> impl Iterator<Item = &mut ToolResult> {
    messages.iter_mut().flat_map(|message| match message {
        Message::Results(results) => &mut results[..],
        _ => &mut [],
    })
}

impl Message {
    /// The size of the message's text in bytes, plus an estimate for the JSON around it in a
    /// request.
    pub fn size(&self) -> usize {
        const WRAPPING: usize = 40;
        let call = |call: &Call| WRAPPING + call.name.len() + call.input.to_string().len();
        match self {
            Self::Prompt(prompt) => WRAPPING + prompt.text.len(),
            Self::Reply(reply) => {
                WRAPPING + reply.text.len() + reply.calls.iter().map(call).sum::<usize>()
            }
            Self::Results(results) => {
                results.iter().map(|result| WRAPPING + result.text.len()).sum()
            }
        }
    }
}

impl From<Scanned> for Prompt {
    fn from(text: Scanned) -> Self {
        Self { text, attachments: Vec::new() }
    }
}

impl Prompt {
    pub fn media(&self) -> Media {
        let has = |media: Media| self.attachments.iter().any(|it| media.includes(it));
        let [images, pdfs] = [true, false].map(|images| has(Media { images, pdfs: !images }));
        Media { images, pdfs }
    }

    /// The text, after a line for each attachment: its label if `sent` includes it, and otherwise
    /// a note that it is absent.
    pub fn labelled(&self, sent: Media) -> String {
        let line = |it: &Attachment| if sent.includes(it) { it.label() } else { it.absence() };
        Vec::from_iter(self.attachments.iter().map(line).chain([self.text.to_string()])).join("\n")
    }
}

impl Reply {
    /// The reply's [`Reasoning`], if it came from `origin`.
    pub fn reasoning_from(&self, origin: u64) -> Option<&Value> {
        self.reasoning.as_ref().filter(|kept| kept.origin == origin).map(|kept| &*kept.data)
    }
}

/// The messages as plain text. It marks the images and attachments that `sent` includes.
pub(crate) fn transcript(messages: &[Message], sent: Media) -> String {
    transcribe(messages, sent, |result| {
        let images = if sent.images { result.images.len() } else { 0 };
        format!("{}{}", result.text, " [image]".repeat(images))
    })
}

/// The messages as plain text to be summarised, with what was kept of each dropped output.
pub(crate) fn full_transcript(messages: &[Message]) -> String {
    transcribe(messages, Media::NONE, |result| {
        result.dropped.as_deref().unwrap_or(&result.text).into()
    })
}

fn transcribe(messages: &[Message], sent: Media, output: impl Fn(&ToolResult) -> String) -> String {
    let mut parts = Vec::new();
    for message in messages {
        match message {
            Message::Prompt(prompt) => parts.push(format!("[user] {}", prompt.labelled(sent))),
            Message::Reply(reply) => {
                let line = |call: &Call| format!("[call] {} {}", call.name, *call.input);
                let text = (!reply.text.is_empty()).then(|| format!("[assistant] {}", reply.text));
                parts.extend(text.into_iter().chain(reply.calls.iter().map(line)));
            }
            Message::Results(results) => {
                parts.extend(results.iter().map(|result| format!("[result] {}", output(result))))
            }
        }
    }
    parts.join("\n")
}
