//! Keeps a conversation on disk as it goes, so that it outlasts the host.
//!
//! Each save appends one line with only what is new, so its cost does not grow with the
//! conversation. `file.rs` has the format, and `store.rs` the folder that the files are in.

mod file;
mod store;

use std::{collections::BTreeSet, fs::OpenOptions, io::Write, path::Path};

use serde::Deserialize;

pub(super) use file::read;
pub use file::{Extras, Piece, extras};
pub use store::Store;

use super::{Conversation, run::title_of, saved::entries};
use crate::{
    Error,
    govern::egress::{scanner_now, secrets},
    hash::hash,
    platform::lock,
};
use file::{Header, Update};
use store::Claim;

/// What the host adds to a save.
#[derive(Deserialize)]
pub struct Addition {
    /// Names the host's process.
    session: String,
    /// The names of objects that the model knows of.
    objects: Vec<String>,
    /// Code that has run, or that has been undone or redone.
    script: Vec<Piece>,
}

/// Where a conversation is kept, and how much of it is there.
#[derive(Default)]
pub(super) struct Keeper {
    claim: Option<Claim>,
    /// `None` if the next save must write the whole file.
    written: Option<Written>,
    objects: BTreeSet<String>,
    script: Vec<Piece>,
    /// The objects and the script that the file does not have yet.
    unsaved: Extras,
}

#[derive(Default)]
struct Written {
    revision: u64,
    messages: usize,
    /// A hash of each entry. They show how much is still right after the history has been changed.
    entries: Vec<u64>,
    turns: usize,
    notes: Vec<String>,
    /// How many secrets had been learned when the file was last cleared of them.
    generation: u64,
}

impl Conversation {
    /// Saves what is new. While a turn is running, the addition waits for the next save.
    pub fn keep(&self, store: &Store, addition: Addition) -> Result<(), Error> {
        let keeper = &mut *lock(&self.keeper);
        keeper.add(addition.objects, addition.script);
        let Ok(_idle) = self.backend.try_lock() else { return Ok(()) };
        let scanner = scanner_now(&store.homes);
        let generation = secrets().generation();
        let Some(title) =
            lock(&self.state.records).first().map(|it| title_of(&it.prompt, &scanner))
        else {
            store.tidy_soon(generation, scanner);
            return Ok(());
        };
        let path = match &keeper.claim {
            Some(claim) => claim.path.clone(),
            None => keeper.claim.insert(store.claim_new()?).path.clone(),
        };

        // After a failure the file may end in half a line, so `written` is put back only on success.
        let old = keeper.written.take().filter(|_| path.exists());
        let is_whole = old.is_none();
        let mut written = old.unwrap_or(Written { generation, ..Written::default() });
        if std::mem::replace(&mut written.generation, generation) != generation {
            file::scrub(&path, &scanner).map_err(Error::file(&path))?;
        }
        let mut extras = std::mem::take(&mut keeper.unsaved);
        if is_whole {
            extras.objects = keeper.objects.iter().cloned().collect();
            extras.script = keeper.script.clone();
        }
        extras.session = addition.session;
        if let Some(update) = self.update(&mut written, extras) {
            let line = file::line(&update, &scanner);
            let saved = if is_whole {
                file::replace(
                    &path,
                    &(file::line(&Header::new(title, store.days), &scanner) + &line),
                )
            } else {
                let file = OpenOptions::new().append(true).open(&path);
                file.and_then(|mut file| file.write_all(line.as_bytes()))
            };
            saved.map_err(Error::file(&path))?;
        }
        keeper.written = Some(written);
        store.tidy_soon(generation, scanner);
        Ok(())
    }

    /// Makes later saves go on in the file that this conversation was resumed from, and returns what
    /// else that holds. If the file is not the store's, or another session is writing to it, they go
    /// to a new one.
    pub fn adopt(&self, store: &Store, path: &Path) -> Option<Extras> {
        let keeper = &mut *lock(&self.keeper);
        keeper.claim = store.claim(path);
        let extras = extras(path, &scanner_now(&store.homes))?;
        keeper.add(extras.objects.clone(), extras.script.clone());
        Some(extras)
    }

    /// What has changed since `written`, which is brought up to date. `None` if nothing has.
    fn update(&self, written: &mut Written, extras: Extras) -> Option<Update> {
        let history = lock(&self.state.history);
        let only_grew = history.revision() == written.revision;
        let (start, known) =
            if only_grew { (written.messages, written.entries.len()) } else { (0, 0) };
        let mut messages = entries(&history.messages()[start..]);
        let hashes = Vec::from_iter(messages.iter().map(hash));
        let same = written.entries[known..].iter().zip(&hashes).take_while(|(a, b)| a == b).count();
        let from = known + same;
        let is_unchanged = from == written.entries.len() && same == messages.len();
        messages.drain(..same);
        written.entries.splice(known.., hashes);
        (written.revision, written.messages) = (history.revision(), history.messages().len());

        let (records, notes) = (lock(&self.state.records), lock(&self.state.notes).clone());
        let turns = records[std::mem::replace(&mut written.turns, records.len())..].to_vec();
        let is_unchanged = is_unchanged
            & (std::mem::replace(&mut written.notes, notes.clone()) == notes)
            & (turns.is_empty() && extras.objects.is_empty() && extras.script.is_empty());
        (!is_unchanged).then_some(Update {
            count: records.len(),
            from,
            messages,
            notes,
            turns,
            extras,
        })
    }
}

impl Keeper {
    fn add(&mut self, objects: Vec<String>, script: Vec<Piece>) {
        let is_new = |name: &String| self.objects.insert(name.clone());
        self.unsaved.objects.extend(objects.into_iter().filter(is_new));
        for piece in script {
            piece.clone().merge_into(&mut self.script);
            self.unsaved.script.push(piece);
        }
    }
}
