//! Finds where a path really leads.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use crate::platform::files::canonical;

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Follows every link and `..` in an absolute path, whether or not it exists. The part that exists
/// is spelled as the system has it, whatever drive, short name or case it was reached by.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    canonical(path).unwrap_or_else(|_| {
        let real = resolve(path, &mut 0);
        let respelled = |dir: &Path| {
            let mut start = canonical(dir).ok()?;
            start.extend(real.strip_prefix(dir).ok()?);
            Some(start)
        };
        real.ancestors().find_map(respelled).unwrap_or(real)
    })
}

fn resolve(path: &Path, links: &mut u32) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            _ => real.push(part),
        }
        if *links < MAX_LINKS
            && let Ok(target) = fs::read_link(&real)
        {
            *links += 1;
            real.pop();
            real = resolve(&real.join(target), links);
        }
    }
    real
}
