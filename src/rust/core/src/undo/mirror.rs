//! What the project's files were like when they were last looked at, with copies of their contents.
//!
//! It is the net under the watch: it finds the changes that nothing reported, and has the old
//! contents of files that other programs write. A walk only looks. The files that need a copy wait
//! in a queue, smallest first, so that copying can go on while a call runs.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use super::state::{Seen, Stat};
use crate::{files::Reader, govern::workspace::Workspace, platform, platform::files::private_dir};

/// A larger file is copied only while the disk has [`FREE_DISK_BYTES`] to spare.
const SMALL_BYTES: u64 = 4 << 20;
const FREE_DISK_BYTES: u64 = 1_000_000_000;
/// Room for the manifest of about a thousand changed files.
const SPARE_BYTES: usize = 256 << 10;
/// A larger project has no mirror.
pub(super) const MAX_ENTRIES: usize = 200_000;

/// Version control, IDE state and installed software are large, and are not the user's work.
const SKIPPED: [&str; 8] = [
    ".git",
    ".hg",
    ".svn",
    ".Rproj.user",
    ".quarto",
    "node_modules",
    "renv/library",
    "renv/staging",
];
const SKIPPED_IF_HOLDS: [&str; 3] = ["CACHEDIR.TAG", "conda-meta", "pyvenv.cfg"];

/// A path that is not as it was.
pub(super) struct Change {
    pub path: PathBuf,
    pub before: Seen,
    pub after: Stat,
}

#[derive(Default)]
struct Entry {
    seen: Seen,
    /// The last walk that came by it.
    walk: u64,
    queued: bool,
}

/// A copy that is to be made. It needs no lock on the mirror.
pub(super) struct CopyJob {
    path: PathBuf,
    stat: Stat,
    to: PathBuf,
}

impl CopyJob {
    pub fn size(&self) -> u64 {
        self.stat.size()
    }

    pub fn run(&self, reader: &Reader) -> io::Result<Seen> {
        Seen::with_copy(reader, &self.path, self.stat.clone(), self.to.clone())
    }
}

#[derive(Default)]
pub(super) struct Mirror {
    entries: HashMap<PathBuf, Entry>,
    /// The folders that this turn's first walk did not look into. What is there is not new.
    pub unseen: HashSet<PathBuf>,
    /// The project that has too many files to walk.
    oversized: Option<PathBuf>,
    /// The files that have no copy, by size.
    queue: BinaryHeap<Reverse<(u64, PathBuf)>>,
    /// How many jobs have been taken from the queue and are not finished.
    copying: usize,
    dir: PathBuf,
    budget: u64,
    pub bytes: u64,
    walks: u64,
    copies: u64,
}

impl Mirror {
    /// Takes the project as it is now as the start of a turn. Says whether it has just been found
    /// to be too large.
    pub fn rebase(&mut self, reader: &Reader, workspace: &Workspace, limit: u64) -> bool {
        self.dir = workspace.places.temp.join(format!("hal-mirror-{}", std::process::id()));
        self.budget = limit / 2;
        self.unseen.clear();
        // Something may have cleaned out the temporary folder, or lowered the limit.
        if !self.dir.exists() || self.bytes > self.budget {
            self.entries.clear();
        }
        if !self.spare().exists() {
            let keep = |()| fs::write(self.spare(), vec![0; SPARE_BYTES]);
            if private_dir(&self.dir).and_then(keep).is_err() {
                self.give_up_spare();
            }
        }
        let was_oversized = self.oversized.clone();
        self.walk(reader, workspace, &mut drop);
        self.entries.retain(|_, entry| entry.walk == self.walks);
        self.bytes = self.entries.values().map(|entry| entry.seen.bytes()).sum();
        self.oversized != was_oversized
    }

    /// Frees the room that is held so that a turn that fills the disk can still be checkpointed.
    pub fn give_up_spare(&self) {
        let _ = fs::remove_file(self.spare());
    }

    fn spare(&self) -> PathBuf {
        self.dir.join("spare")
    }

    /// What a path was like at the last look.
    pub fn seen(&self, path: &Path) -> Option<&Seen> {
        self.entries.get(path).map(|entry| &entry.seen)
    }

    /// The files in this folder, at any depth, that have no copy.
    pub fn uncopied_in(&self, dir: &Path) -> Vec<PathBuf> {
        let lacks_copy = |seen: &Seen| seen.stat.file().is_some() && seen.copy.is_none();
        let inside = self.entries.iter().filter(|(path, _)| path.starts_with(dir));
        inside.filter(|(_, entry)| lacks_copy(&entry.seen)).map(|(path, _)| path.clone()).collect()
    }

    /// What has changed since the last look.
    pub fn sync(&mut self, reader: &Reader, workspace: &Workspace) -> Vec<Change> {
        let mut changes = Vec::new();
        self.walk(reader, workspace, &mut |change| changes.push(change));
        let missed = self.entries.iter().filter(|(_, entry)| entry.walk != self.walks);
        for path in Vec::from_iter(missed.map(|(path, _)| path.clone())) {
            // Nothing is behind a folder that has become a link, wherever that leads.
            let is_link =
                |dir| self.seen(dir).is_some_and(|seen| matches!(seen.stat, Stat::Link { .. }));
            let replaced = path.ancestors().skip(1).any(is_link);
            if let Ok(stat) = if replaced { Ok(Stat::Absent) } else { Stat::of(&path) } {
                changes.extend(self.look(reader, &path, stat));
            }
        }
        changes
    }

    /// Notes that a path has this state now, and gives the change if there was one.
    pub fn look(&mut self, reader: &Reader, path: &Path, stat: Stat) -> Option<Change> {
        let entry = match self.entries.get_mut(path) {
            Some(entry) => entry,
            None => self.entries.entry(path.into()).or_default(),
        };
        entry.walk = self.walks;
        let change = (!entry.seen.is_current(reader, path, &stat)).then(|| {
            let before = std::mem::replace(&mut entry.seen, Seen::without_copy(stat.clone()));
            self.bytes = self.bytes.saturating_sub(before.bytes());
            Change { path: path.into(), before, after: stat }
        });
        // A copy that failed, as on a full disk, is tried again.
        if let Some(file) = entry.seen.stat.file().filter(|_| entry.seen.copy.is_none())
            && !std::mem::replace(&mut entry.queued, true)
        {
            self.queue.push(Reverse((file.size, path.into())));
        }
        change
    }

    /// The state of a path now, with a copy if it is a file, whatever its size.
    pub fn keep(&mut self, reader: &Reader, path: &Path, stat: Stat) -> io::Result<Seen> {
        self.look(reader, path, stat.clone());
        let seen = self.seen(path).cloned().unwrap_or_default();
        if stat.file().is_none() || seen.copy.is_some() {
            return Ok(seen);
        }
        private_dir(&self.dir)?;
        let job = self.job(path.into(), stat);
        let seen = job.run(reader)?;
        self.adopt(&job, &seen);
        Ok(seen)
    }

    /// The next copy to make, if there is one of at most this size and there is room for it. Give
    /// its result to [`Self::finish_job`].
    pub fn take_job(&mut self, most_bytes: u64) -> Option<CopyJob> {
        while self.queue.peek()?.0.0 <= most_bytes {
            let Reverse((_, path)) = self.queue.pop()?;
            let Some(entry) = self.entries.get_mut(&path) else { continue };
            entry.queued = false;
            let (stat, size) = (entry.seen.stat.clone(), entry.seen.stat.size());
            let disk_has_room = || platform::free_bytes(&self.dir) >= size + FREE_DISK_BYTES;
            if stat.file().is_some()
                && entry.seen.copy.is_none()
                && self.bytes + size <= self.budget
                && (size <= SMALL_BYTES || disk_has_room())
            {
                self.copying += 1;
                return Some(self.job(path, stat));
            }
        }
        None
    }

    pub fn finish_job(&mut self, job: &CopyJob, copied: io::Result<Seen>) {
        self.copying -= 1;
        copied.iter().for_each(|seen| self.adopt(job, seen));
    }

    /// Whether every file that can have a copy has one.
    pub fn is_full(&self) -> bool {
        self.queue.is_empty() && self.copying == 0
    }

    fn job(&mut self, path: PathBuf, stat: Stat) -> CopyJob {
        self.copies += 1;
        CopyJob { path, stat, to: self.dir.join(self.copies.to_string()) }
    }

    /// Takes a finished copy, unless the file has changed or been copied meanwhile.
    fn adopt(&mut self, job: &CopyJob, seen: &Seen) {
        let wants_it =
            |entry: &&mut Entry| entry.seen.stat == job.stat && entry.seen.copy.is_none();
        if let Some(entry) = self.entries.get_mut(&job.path).filter(wants_it) {
            entry.seen = seen.clone();
            self.bytes += seen.bytes();
        }
    }

    fn walk(&mut self, reader: &Reader, workspace: &Workspace, report: &mut dyn FnMut(Change)) {
        self.walks += 1;
        let Some(root) =
            workspace.project.as_ref().filter(|root| self.oversized.as_ref() != Some(root))
        else {
            return;
        };
        let (mut dirs, mut count) = (vec![root.clone()], 0);
        while let Some(dir) = dirs.pop() {
            let entries: Option<Vec<_>> =
                fs::read_dir(&dir).and_then(|entries| entries.take(MAX_ENTRIES + 1).collect()).ok();
            let marks_software = |entry: &fs::DirEntry| {
                SKIPPED_IF_HOLDS.iter().any(|name| entry.file_name() == *name)
            };
            let Some(entries) =
                entries.filter(|entries| dir == *root || !entries.iter().any(marks_software))
            else {
                self.unseen.insert(dir);
                continue;
            };
            count += entries.len();
            if count > MAX_ENTRIES {
                self.oversized = Some(root.clone());
                return;
            }
            let in_temp = dir == workspace.places.temp;
            for entry in entries {
                let path = entry.path();
                let Ok(stat) = entry.metadata().and_then(|meta| Stat::from_meta(&path, &meta))
                else {
                    self.unseen.insert(path);
                    continue;
                };
                let is_dir = matches!(stat, Stat::Dir { .. });
                let skipped = is_dir
                    && (path == workspace.places.temp
                        || SKIPPED.iter().any(|name| path.ends_with(name)));
                // The working directory may be the temporary folder, where hal has files of its own.
                let own = in_temp && entry.file_name().to_string_lossy().starts_with("hal-");
                if skipped
                    || own
                    || workspace.is_private(&path, is_dir)
                    || (!self.unseen.is_empty() && self.unseen.contains(&path))
                {
                    self.unseen.insert(path);
                } else if !is_scratch(&path) {
                    self.look(reader, &path, stat).into_iter().for_each(&mut *report);
                    dirs.extend(is_dir.then_some(path));
                }
            }
        }
    }
}

/// Whether this is a file that undo never follows: a draft of hal's own, or `Rplots.pdf`, which R's
/// default device writes and holds open for the whole session.
pub(crate) fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    (name.starts_with(b"Rplots") && name.ends_with(b".pdf")) || name.starts_with(b".hal-")
}
