//! The folder of checkpoints. Each one's name starts with its time, in nanoseconds since 1970.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use super::{checkpoint::Manifest, recorder::TRACKER};
use crate::{Error, Homes, govern::workspace::real_root, protocol::Summary};

/// Each checkpoint's folder, with the time in seconds when it was made or last undone or redone.
/// The oldest is first.
fn listing(store: &Path) -> Vec<(f64, PathBuf)> {
    let timed = |entry: fs::DirEntry| {
        let made = entry.file_name().to_str()?.split_once('-')?.0.parse::<u128>().ok()?;
        let used = entry.path().join("manifest.json").metadata().and_then(|meta| meta.modified());
        let used = used.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some((made.max(used.unwrap_or_default().as_nanos()), entry.path()))
    };
    let mut all: Vec<_> =
        fs::read_dir(store).into_iter().flatten().flatten().filter_map(timed).collect();
    all.sort();
    all.into_iter().map(|(nanos, dir)| (nanos as f64 / 1e9, dir)).collect()
}

/// The checkpoints of the project that `working_dir` is in, the one that was used last at the end.
pub fn saved(store: &Path, working_dir: &Path, homes: &Homes) -> Result<Vec<Summary>, Error> {
    let root = real_root(working_dir, homes);
    let mut found = Vec::new();
    for (_, dir) in listing(store) {
        match Manifest::read(&dir) {
            Ok(manifest) if manifest.root.as_path() == root => found.push(manifest.summary(dir)),
            Err(error @ Error::Format { .. }) => return Err(error),
            // One with no manifest is being written, or its process died before it was.
            _ => {}
        }
    }
    Ok(found)
}

/// Deletes the checkpoints that are older than `days`, then the oldest until they and the mirror
/// fit in `limit` bytes. It never deletes `latest`. Returns the bytes that are in use.
pub fn prune(store: &Path, days: f64, limit: f64, latest: &[PathBuf]) -> f64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let size = |dir: &Path| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.metadata().ok())
            .map(|meta| meta.len() as f64)
            .sum::<f64>()
    };
    let mut used = TRACKER.get().bytes() as f64;
    let mut full = false;
    for (time, dir) in listing(store).into_iter().rev() {
        let size = size(&dir);
        full |= used + size > limit;
        if latest.contains(&dir)
            || !(full || now - time > days * 86_400.0)
            || fs::remove_dir_all(&dir).is_err()
        {
            used += size;
        }
    }
    used
}
