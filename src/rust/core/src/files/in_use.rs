//! Finds the files that must not be replaced or removed.
//!
//! A program that has a file open goes on writing to the old one after it is replaced, so those
//! writes are lost. A database is also damaged if it is parted from its *side files*: the journal
//! or write-ahead log that holds its latest changes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::Reader;
use crate::platform::{self, OwnFiles};

/// What SQLite and DuckDB add to the name of a database to name its side files.
const SIDE_ENDINGS: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];

/// The files that were in use at one moment.
pub(crate) struct InUse {
    own: OwnFiles,
    written_by_others: HashSet<PathBuf>,
}

impl InUse {
    /// Knows what R has open. Of other programs, it sees only their locks and side files.
    pub fn quick() -> Self {
        Self { own: OwnFiles::list(), written_by_others: HashSet::new() }
    }

    /// Also knows what other programs have open for writing, which takes milliseconds to find out.
    pub fn thorough() -> Self {
        Self { written_by_others: platform::written_by_others(), ..Self::quick() }
    }

    pub fn contains(&self, reader: &Reader, path: &Path) -> bool {
        // SQLite can be set to leave an empty journal behind.
        let has_contents = |side: PathBuf| side.metadata().is_ok_and(|meta| meta.len() > 0);
        self.own.contains(path)
            || self.written_by_others.contains(path)
            || side_files(path).any(has_contents)
            || (path.is_file() && platform::is_locked(path, || reader.open(path)))
    }
}

/// The names that this file's side files would have.
pub(crate) fn side_files(database: &Path) -> impl Iterator<Item = PathBuf> {
    SIDE_ENDINGS.iter().map(|ending| {
        let mut name = database.as_os_str().to_owned();
        name.push(ending);
        name.into()
    })
}

/// The database that this would be a side file of, going by its name alone.
pub(crate) fn database_of(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let stem = SIDE_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
    (!stem.is_empty()).then(|| path.with_file_name(stem))
}
