//! What the project's files were like when they were last looked at, with copies of their contents.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    files::{Reader, write},
    govern::workspace::Workspace,
};

/// Larger files are copied only when a call names them.
const SMALL: u64 = 4 << 20;
/// Room for the manifest of about a thousand changed files.
const SPARE_BYTES: usize = 256 << 10;
/// In a larger project only the files that calls name are kept.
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

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Stat {
    #[default]
    Absent,
    Dir {
        mode: u32,
    },
    Link {
        target: PathBuf,
    },
    File(FileStat),
    /// A pipe, a socket or a device.
    Special,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct FileStat {
    pub size: u64,
    pub mode: u32,
    pub inode: u64,
    pub modified: SystemTime,
    /// Unlike `modified`, no program can set it back.
    pub changed: SystemTime,
    pub born: Option<SystemTime>,
}

impl Stat {
    pub fn of(path: &Path) -> io::Result<Self> {
        match fs::symlink_metadata(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(Self::Absent)
            }
            meta => Self::from_meta(path, &meta?),
        }
    }

    fn from_meta(path: &Path, meta: &Metadata) -> io::Result<Self> {
        let modified = meta.modified()?;
        #[cfg(unix)]
        let (mode, inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            let since = Duration::new(
                meta.ctime().try_into().unwrap_or(0),
                meta.ctime_nsec().try_into().unwrap_or(0),
            );
            (meta.mode() & 0o7777, meta.ino(), SystemTime::UNIX_EPOCH + since)
        };
        #[cfg(not(unix))]
        let (mode, inode, changed) =
            (if meta.permissions().readonly() { 0o444 } else { 0o666 }, 0, modified);
        Ok(match meta.file_type() {
            kind if kind.is_dir() => Self::Dir { mode },
            kind if kind.is_symlink() => Self::Link { target: fs::read_link(path)? },
            kind if kind.is_file() => Self::File(FileStat {
                size: meta.len(),
                mode,
                inode,
                modified,
                changed,
                born: meta.created().ok(),
            }),
            _ => Self::Special,
        })
    }

    pub fn file(&self) -> Option<&FileStat> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }
}

/// A copy of a file's contents, deleted when nothing needs it.
#[derive(Debug)]
pub(super) struct Copy(pub PathBuf);

impl Drop for Copy {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Seen {
    pub stat: Stat,
    pub copy: Option<Arc<Copy>>,
    /// It was looked at so soon after a change that another could have the same time stamp.
    racy: bool,
    /// The last walk that came by it.
    walk: u64,
}

impl Seen {
    fn bytes(&self) -> u64 {
        self.stat.file().filter(|_| self.copy.is_some()).map_or(0, |file| file.size)
    }
}

/// A path that is not as it was.
#[derive(Clone)]
pub(super) struct Change {
    pub path: PathBuf,
    pub before: Seen,
    pub after: Stat,
}

#[derive(Default)]
pub(super) struct Mirror {
    files: HashMap<PathBuf, Seen>,
    /// The folders that this turn's first walk did not look into. What is there is not new.
    unseen: HashSet<PathBuf>,
    /// The project that has too many files to walk.
    oversized: Option<PathBuf>,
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
            self.files.clear();
            self.bytes = 0;
        }
        if !self.spare().exists() {
            let keep = |()| fs::write(self.spare(), vec![0; SPARE_BYTES]);
            if write::private_dir(&self.dir).and_then(keep).is_err() {
                self.give_up_spare();
            }
        }
        let was_oversized = self.oversized.clone();
        self.walk(reader, workspace, &mut drop);
        self.files.retain(|_, seen| seen.walk == self.walks);
        self.bytes = self.files.values().map(Seen::bytes).sum();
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
        self.files.get(path)
    }

    /// What has changed since the last look.
    pub fn sync(&mut self, reader: &Reader, workspace: &Workspace) -> Vec<Change> {
        let mut changes = Vec::new();
        self.walk(reader, workspace, &mut |change| changes.push(change));
        let missed: Vec<_> = self
            .files
            .iter()
            .filter(|(_, seen)| seen.walk != self.walks)
            .map(|(path, _)| path.clone())
            .collect();
        for path in missed {
            // Nothing is behind a folder that has become a link, wherever that leads.
            let replaced = path.ancestors().skip(1).any(|dir| {
                self.files.get(dir).is_some_and(|seen| matches!(seen.stat, Stat::Link { .. }))
            });
            if let Ok(stat) = if replaced { Ok(Stat::Absent) } else { Stat::of(&path) } {
                changes.extend(self.look(reader, &path, stat, false).unwrap_or_default());
            }
        }
        changes
    }

    /// Makes sure that there is a copy of this file, or of each in this folder, as it is now.
    pub fn keep(
        &mut self,
        reader: &Reader,
        workspace: &Workspace,
        path: &Path,
        limit: u64,
    ) -> io::Result<Vec<Change>> {
        let mut paths: Vec<PathBuf> =
            path.ancestors().skip(1).take_while(|dir| !dir.exists()).map(Into::into).collect();
        paths.push(path.into());
        if path.is_dir() {
            paths.extend(
                self.files
                    .iter()
                    .filter(|(inside, seen)| seen.copy.is_none() && inside.starts_with(path))
                    .map(|(inside, _)| inside.clone()),
            );
        }
        let (mut changes, mut room) = (Vec::new(), limit);
        for path in paths {
            let stat = Stat::of(&path)?;
            let size = stat.file().map_or(0, |file| file.size);
            let fits = size <= room;
            room -= if fits { size } else { 0 };
            let is_news = self.files.contains_key(&path) || self.covers(workspace, &path);
            changes.extend(self.look(reader, &path, stat, fits)?.filter(|_| is_news));
        }
        Ok(changes)
    }

    /// Whether a walk would have come by this path.
    fn covers(&self, workspace: &Workspace, path: &Path) -> bool {
        let walked =
            workspace.project.as_ref().filter(|root| self.oversized.as_ref() != Some(root));
        walked.is_some_and(|root| path != root && path.starts_with(root))
            && !is_scratch(path)
            && !path.ancestors().any(|dir| self.unseen.contains(dir))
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
            let software = |entries: &Vec<fs::DirEntry>| {
                dir != *root
                    && entries
                        .iter()
                        .any(|entry| SKIPPED_IF_HOLDS.iter().any(|name| entry.file_name() == *name))
            };
            let Some(entries) = entries.filter(|entries| !software(entries)) else {
                self.unseen.insert(dir);
                continue;
            };
            count += entries.len();
            if count > MAX_ENTRIES {
                self.oversized = Some(root.clone());
                return;
            }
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
                let own = dir == workspace.places.temp
                    && entry.file_name().to_string_lossy().starts_with("hal-");
                if skipped
                    || own
                    || workspace.is_private(&path, is_dir)
                    || (!self.unseen.is_empty() && self.unseen.contains(&path))
                {
                    self.unseen.insert(path);
                } else if !is_scratch(&path) {
                    // A file that can't be copied is still followed, and said to be lost if it changes.
                    self.look(reader, &path, stat, false)
                        .unwrap_or_default()
                        .into_iter()
                        .for_each(&mut *report);
                    dirs.extend(is_dir.then_some(path));
                }
            }
        }
    }

    /// Notes a path's state. It fails only if a copy was `needed` and can't be made.
    fn look(
        &mut self,
        reader: &Reader,
        path: &Path,
        stat: Stat,
        needed: bool,
    ) -> io::Result<Option<Change>> {
        let racy = |file: &FileStat| {
            let coarse = file
                .changed
                .duration_since(SystemTime::UNIX_EPOCH)
                .is_ok_and(|since| since.subsec_nanos() == 0);
            file.changed.elapsed().unwrap_or_default()
                < Duration::from_millis(if coarse { 2000 } else { 20 })
        };
        let wanted = stat.file().is_some_and(|file| {
            needed || (file.size <= SMALL && self.bytes + file.size <= self.budget)
        });
        let mut same = false;
        if let Some(seen) = self.files.get_mut(path) {
            let still_racy = seen.racy && stat.file().is_some_and(racy);
            same = seen.stat == stat
                && !(seen.racy
                    && seen
                        .copy
                        .as_ref()
                        .is_some_and(|copy| !same_contents(reader, &copy.0, path)));
            // A copy that failed, as on a full disk, is tried again.
            if same && !(wanted && seen.copy.is_none()) {
                (seen.walk, seen.racy) = (self.walks, still_racy);
                return Ok(None);
            }
        }
        let mut seen =
            Seen { racy: stat.file().is_some_and(racy), stat, copy: None, walk: self.walks };
        if wanted {
            seen.copy = match self.copy(reader, path) {
                Err(error)
                    if needed
                        && !matches!(
                            error.kind(),
                            io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy
                        ) =>
                {
                    return Err(error);
                }
                copy => copy.ok(),
            };
        }
        let after = seen.stat.clone();
        self.bytes += seen.bytes();
        let before = self.files.insert(path.into(), seen).unwrap_or_default();
        self.bytes -= before.bytes();
        let differs = !same && (before.stat != Stat::Absent || after != Stat::Absent);
        Ok(differs.then(|| Change { path: path.into(), before, after }))
    }

    fn copy(&mut self, reader: &Reader, path: &Path) -> io::Result<Arc<Copy>> {
        if self.bytes == 0 {
            write::private_dir(&self.dir)?;
        }
        self.copies += 1;
        let copy = Copy(self.dir.join(self.copies.to_string()));
        copy_private(reader, path, &copy.0)?;
        Ok(Arc::new(copy))
    }
}

/// R's default device holds `Rplots.pdf` open for the whole session.
fn is_scratch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    (name.starts_with(b"Rplots") && name.ends_with(b".pdf")) || name.starts_with(b".hal-")
}

pub(super) fn copy_private(reader: &Reader, from: &Path, to: &Path) -> io::Result<()> {
    let mut source = reader.open(from)?;
    let mut copy = write::private_options().write(true).create(true).truncate(true).open(to)?;
    io::copy(&mut source, &mut copy).map(drop).inspect_err(|_| drop(fs::remove_file(to)))
}

pub(super) fn same_contents(reader: &Reader, first: &Path, second: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        let mut first = BufReader::with_capacity(64 << 10, reader.open(first)?);
        let mut second = BufReader::with_capacity(64 << 10, reader.open(second)?);
        loop {
            let (left, right) = (first.fill_buf()?, second.fill_buf()?);
            let length = left.len().min(right.len());
            if length == 0 || left[..length] != right[..length] {
                return Ok(left.is_empty() && right.is_empty());
            }
            first.consume(length);
            second.consume(length);
        }
    };
    compare().unwrap_or(false)
}
