//! The file of a kept conversation: JSON Lines, with a [`Header`] and then an [`Update`] for each
//! save. A crash can cut the last line short, so a line counts only once it has its line end.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error,
    govern::egress::Scanner,
    platform::files::private_dir,
    protocol::TurnRecord,
    turn::saved::{Entry, Saved, text_of},
};

const FORMAT: &str = "hal-kept-conversation";
const VERSION: u64 = 1;
const MAX_HEADER_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    format: String,
    version: u64,
    /// The start of the first prompt.
    #[serde(default)]
    pub title: String,
    /// How long the session that wrote it wanted it kept.
    pub days: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Update {
    /// How many turns there are now.
    pub count: usize,
    /// How many of the earlier messages stay. `messages` follow them.
    pub from: usize,
    pub messages: Vec<Entry>,
    /// These replace the earlier notes.
    pub notes: Vec<String>,
    pub turns: Vec<TurnRecord>,
    pub extras: Extras,
}

/// What the host keeps beside the conversation. See [`Addition`](super::Addition).
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    pub(super) session: String,
    pub(super) objects: Vec<String>,
    pub(super) script: Vec<Piece>,
}

/// The code that one turn ran.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    id: String,
    code: Vec<String>,
    undone: bool,
}

impl Piece {
    /// Adds this to a script, in place of any earlier state of it.
    pub(super) fn merge_into(self, script: &mut Vec<Self>) {
        match script.iter_mut().rfind(|piece| piece.id == self.id) {
            Some(piece) => *piece = self,
            None => script.push(self),
        }
    }
}

impl Header {
    pub fn new(title: String, days: f64) -> Self {
        Self { format: FORMAT.into(), version: VERSION, title, days: Some(days) }
    }

    fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok().filter(|header: &Self| header.format == FORMAT)
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        let mut line = String::new();
        BufReader::new(File::open(path).ok()?.take(MAX_HEADER_BYTES)).read_line(&mut line).ok()?;
        Self::parse(&line)
    }
}

/// The conversation in `text`, or `None` if that is not in this format.
pub(crate) fn read(path: &Path, text: &str) -> Option<Result<(Saved, Extras), Error>> {
    let header = Header::parse(text.lines().next()?)?;
    if header.version > VERSION {
        return Some(Err(Error::Format { path: path.into(), version: header.version }));
    }
    let (mut saved, mut extras) = (Saved::default(), Extras::default());
    for (index, line) in whole_lines(text).enumerate().skip(1) {
        let update = serde_json::from_str(line).ok();
        let Some(update) = update.filter(|it: &Update| it.from <= saved.messages.len()) else {
            let cause = format!("it is damaged (at line {})", index + 1);
            return Some(Err(Error::Saved { path: path.into(), cause }));
        };
        saved.messages.splice(update.from.., update.messages);
        saved.notes = update.notes;
        if !update.turns.is_empty() {
            extras.session = update.extras.session;
        }
        saved.turns.extend(update.turns);
        extras.objects.extend(update.extras.objects);
        update.extras.script.into_iter().for_each(|piece| piece.merge_into(&mut extras.script));
    }
    Some(Ok((saved, extras)))
}

/// What the host kept beside the conversation at `path`, if that is a kept one and can be read.
pub fn extras(path: &Path, scanner: &Scanner) -> Option<Extras> {
    let (_, extras) = read(path, &text_of(path).ok()?)?.ok()?;
    serde_json::from_str(&line(&extras, scanner)).ok()
}

/// The number of turns, from the last line alone.
pub(super) fn count_turns(path: &Path) -> Option<usize> {
    #[derive(Deserialize)]
    struct Count {
        count: usize,
    }
    let text = text_of(path).ok()?;
    serde_json::from_str(whole_lines(&text).next_back()?).ok().map(|last: Count| last.count)
}

fn whole_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_inclusive('\n').filter(|line| line.ends_with('\n'))
}

/// A line of the file, with no secret in it.
pub(super) fn line(value: &impl Serialize, scanner: &Scanner) -> String {
    let mut json = serde_json::json!(value);
    scanner.mask_json(&mut json);
    format!("{json}\n")
}

/// Writes a whole file that only the user can read. After a failure the old one is as it was.
pub(super) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    private_dir(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if path.exists() {
        draft.as_file().sync_data()?;
    }
    draft.persist(path)?;
    Ok(())
}

/// Takes out the secrets that have been learned since the file was written. It keeps its date.
pub(super) fn scrub(path: &Path, scanner: &Scanner) -> io::Result<()> {
    let (old, date) = (fs::read(path)?, fs::metadata(path)?.modified()?);
    let old = String::from_utf8_lossy(&old);
    let clean = |text: &str| match serde_json::from_str::<Value>(text) {
        Ok(json) => line(&json, scanner),
        Err(_) => scanner.mask(text),
    };
    let new = String::from_iter(old.split_inclusive('\n').map(clean));
    if new != old {
        replace(path, &new)?;
        File::options().append(true).open(path)?.set_modified(date)?;
    }
    Ok(())
}
