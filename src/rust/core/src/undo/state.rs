//! What a path is like at one moment, and copies of files' contents.

use std::{
    fs::{self, Metadata},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{files::Reader, platform::files};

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

    pub fn from_meta(path: &Path, meta: &Metadata) -> io::Result<Self> {
        let modified = meta.modified()?;
        let mode = files::mode(meta);
        Ok(match meta.file_type() {
            kind if kind.is_dir() => Self::Dir { mode },
            kind if kind.is_symlink() => Self::Link { target: fs::read_link(path)? },
            kind if kind.is_file() => Self::File(FileStat {
                size: meta.len(),
                mode,
                inode: files::inode(meta),
                modified,
                changed: files::changed(meta).unwrap_or(modified),
                born: meta.created().ok(),
            }),
            _ => Self::Special,
        })
    }

    pub fn size(&self) -> u64 {
        self.file().map_or(0, |file| file.size)
    }

    pub fn file(&self) -> Option<&FileStat> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }
}

impl FileStat {
    /// Whether it changed so lately that another change could still get the same time stamp.
    fn is_fresh(&self) -> bool {
        let since_1970 = self.changed.duration_since(SystemTime::UNIX_EPOCH);
        let whole_seconds = since_1970.is_ok_and(|since| since.subsec_nanos() == 0);
        let tick = Duration::from_millis(if whole_seconds { 2000 } else { 20 });
        self.changed.elapsed().unwrap_or_default() < tick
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

/// A path as it was seen.
#[derive(Debug, Clone, Default)]
pub(super) struct Seen {
    pub stat: Stat,
    pub copy: Option<Arc<Copy>>,
    /// The copy was made so soon after a change that only the contents can show a later one.
    fresh: bool,
}

impl Seen {
    pub fn without_copy(stat: Stat) -> Self {
        Self { stat, ..Self::default() }
    }

    /// Copies the file, which must have this `stat` from start to end, to the new file `to`.
    pub fn with_copy(reader: &Reader, path: &Path, stat: Stat, to: PathBuf) -> io::Result<Self> {
        let fresh = stat.file().is_some_and(FileStat::is_fresh);
        let copy = Copy(to);
        copy_private(reader, path, &copy.0)?;
        if Stat::of(path)? != stat {
            return Err(io::Error::other("something else is writing it"));
        }
        Ok(Self { stat, copy: Some(Arc::new(copy)), fresh })
    }

    /// The room that its copy takes.
    pub fn bytes(&self) -> u64 {
        if self.copy.is_some() { self.stat.size() } else { 0 }
    }

    /// Whether the path, which has this `stat` now, is still as it was seen.
    pub fn is_current(&mut self, reader: &Reader, path: &Path, stat: &Stat) -> bool {
        let still_fresh = self.fresh && stat.file().is_some_and(FileStat::is_fresh);
        let to_compare = self.copy.as_ref().filter(|_| self.fresh);
        let current = self.stat == *stat
            && to_compare.is_none_or(|copy| same_contents(reader, &copy.0, path));
        self.fresh = still_fresh || !current;
        current
    }
}

pub(super) fn copy_private(reader: &Reader, from: &Path, to: &Path) -> io::Result<()> {
    let mut source = reader.open(from)?;
    let mut copy = files::private_options().write(true).create(true).truncate(true).open(to)?;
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
