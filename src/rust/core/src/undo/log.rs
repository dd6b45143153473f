//! What a turn has learned of the files, and of who changed each of them.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    background::{self, Program},
    mirror::{Change, Mirror},
    state::{Seen, Stat},
    target::{Listings, Target},
};
use crate::{
    files::{database_of, side_files},
    protocol::Cause,
};

/// File systems stamp times from a clock that lags.
pub(super) const CLOCK_LAG: Duration = Duration::from_millis(25);

/// A file that changed during the turn.
pub(super) struct Changed {
    /// Its state before the first change.
    pub before: Seen,
    /// Its state after the last one.
    pub after: Stat,
    pub cause: Cause,
    /// Something else has changed it too, so only a forced undo may replace it.
    pub shared: bool,
    /// It is a database whose side files changed, so it has changed even if it looks the same.
    pub through_side_files: bool,
}

/// A call that is running.
pub(super) struct Running {
    pub start: SystemTime,
    /// What it has said that it would write.
    pub targets: HashSet<Target>,
    /// The state of each path in those, from just before it was first written.
    pub claimed: BTreeMap<PathBuf, Seen>,
    pub listings: Listings,
    /// The paths that its code names, or that it has handed to a database.
    pub named: HashSet<PathBuf>,
    /// If it has started a program, the folders that the program can write.
    pub program: Option<Vec<PathBuf>>,
}

struct Ended {
    start: SystemTime,
    end: SystemTime,
    named: HashSet<PathBuf>,
}

#[derive(Default)]
pub(super) struct Log {
    pub changed: BTreeMap<PathBuf, Changed>,
    /// Innermost last, since a call's code may start a turn of its own.
    pub running: Vec<Running>,
    /// The calls that have ended since the last walk.
    unchecked: Vec<Ended>,
    pub has_calls: bool,
    /// The claimed files that R still has open. Later calls can write them unseen.
    pub left_open: Vec<PathBuf>,
    /// The room that the turn's own copies take.
    pub kept_bytes: u64,
    /// The programs that the turn has started in the background.
    pub background: Vec<Arc<Program>>,
}

impl Log {
    pub fn start_call(&mut self) {
        self.has_calls = true;
        self.running.push(Running {
            start: SystemTime::now(),
            targets: HashSet::new(),
            claimed: BTreeMap::new(),
            listings: Listings::default(),
            named: HashSet::new(),
            program: None,
        });
    }

    /// Ends the innermost call. What it has claimed is the caller's to settle.
    pub fn end_call(&mut self) -> Option<Running> {
        let mut call = self.running.pop()?;
        let named = std::mem::take(&mut call.named);
        self.unchecked.push(Ended { start: call.start, end: SystemTime::now(), named });
        Some(call)
    }

    /// Whether a call has ended since the last walk.
    pub fn needs_walk(&self) -> bool {
        !self.unchecked.is_empty()
    }

    pub fn note(&mut self, Change { path, before, after }: Change, cause: Cause) {
        let is_hals = |cause| cause >= Cause::Program;
        match self.changed.get_mut(&path) {
            // The state after hal's change stays, which is how a later change is known.
            Some(earlier) if is_hals(earlier.cause) && !is_hals(cause) => {}
            Some(earlier) if is_hals(earlier.cause) || !is_hals(cause) => {
                earlier.shared |= earlier.after != before.stat;
                (earlier.after, earlier.cause) = (after, earlier.cause.max(cause));
            }
            _ => {
                let first =
                    Changed { before, after, cause, shared: false, through_side_files: false };
                self.changed.insert(path, first);
            }
        }
    }

    /// Notes the changes that a walk has found.
    pub fn note_found(&mut self, changes: &[Change]) {
        for Change { path, before, after } in changes {
            // A running call's own writes are settled when it ends.
            if !self.running.iter().any(|call| call.claimed.contains_key(path)) {
                let change =
                    Change { path: path.clone(), before: before.clone(), after: after.clone() };
                self.note(change, self.cause_of(path, after));
            }
        }
        self.unchecked.clear();
    }

    /// Who changed a file that no call had claimed.
    fn cause_of(&self, path: &Path, after: &Stat) -> Cause {
        let running = self.running.iter().map(|call| (call.start, SystemTime::now(), &call.named));
        let ended = self.unchecked.iter().map(|call| (call.start, call.end, &call.named));
        // Only a file that is still there has a time.
        let changed = after.file().map(|file| file.changed);
        let mut meanwhile = running.chain(ended).filter(|(start, end, _)| {
            changed.is_none_or(|time| *start <= time + CLOCK_LAG && time <= *end)
        });
        let database = database_of(path);
        let names_it = |named: &HashSet<PathBuf>| {
            named.contains(path)
                || database.as_ref().is_some_and(|database| named.contains(database))
        };
        let mut reaches = self.running.iter().flat_map(|call| call.program.iter().flatten());
        let jobs = self.background_writers(path, after);
        if !jobs.iter().all(|job| self.has_started(job)) {
            if meanwhile.next().is_some() { Cause::Unknown } else { Cause::Other }
        } else if meanwhile.clone().any(|(.., named)| names_it(named)) {
            Cause::Call
        } else if !jobs.is_empty() || reaches.any(|dir| path.starts_with(dir)) {
            Cause::Program
        } else if meanwhile.next().is_some() {
            Cause::Unknown
        } else {
            Cause::Other
        }
    }

    /// Whether a change that a walk has found may be the work of an earlier turn's job.
    pub fn may_be_earlier_job(&self, Change { path, after, .. }: &Change) -> bool {
        !self.background_writers(path, after).iter().all(|job| self.has_started(job))
    }

    fn has_started(&self, job: &Arc<Program>) -> bool {
        self.background.iter().any(|own| Arc::ptr_eq(own, job))
    }

    fn background_writers(&self, path: &Path, after: &Stat) -> Vec<Arc<Program>> {
        let (now, changed) = (SystemTime::now(), after.file().map(|file| file.changed));
        let starts = self.running.iter().map(|call| call.start);
        let first = starts.chain(self.unchecked.iter().map(|call| call.start)).min().unwrap_or(now);
        background::may_have_changed(path, changed.unwrap_or(first), changed.unwrap_or(now))
    }

    /// Counts a change to a side file as a change to its database. A copy of a database that had a
    /// side file lacks its latest changes, so such a copy is not kept.
    pub fn join_databases(&mut self, mirror: &Mirror) {
        let had_contents = |path: PathBuf| {
            let seen =
                self.changed.get(&path).map(|old| &old.before).or_else(|| mirror.seen(&path));
            seen.is_some_and(|seen| seen.stat.size() > 0)
        };
        let is_file = |path: &PathBuf| path.is_file() || had_contents(path.clone());
        let sides = self.changed.keys();
        let sides: Vec<_> = sides
            .filter_map(|path| Some((path.clone(), database_of(path).filter(is_file)?)))
            .collect();
        let files = self.changed.keys().chain(sides.iter().map(|(_, database)| database));
        let incomplete: Vec<_> =
            files.filter(|path| side_files(path).any(had_contents)).cloned().collect();
        for (side, database) in sides {
            // Merely reading an SQLite database writes its shared memory, and makes an empty log.
            let holds_changes = !side.to_string_lossy().ends_with("-shm")
                && side.metadata().is_ok_and(|meta| meta.len() > 0);
            let Some(side) = self.changed.remove(&side).filter(|_| holds_changes) else { continue };
            let before = mirror.seen(&database).cloned().unwrap_or_default();
            let whole = Changed { after: before.stat.clone(), before, ..side };
            self.changed.entry(database).or_insert(whole).through_side_files = true;
        }
        for path in incomplete {
            self.changed.entry(path).and_modify(|file| file.before.copy = None);
        }
    }
}
