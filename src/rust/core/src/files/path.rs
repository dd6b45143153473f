//! Finds where a path really leads.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

/// Follows every link and `..` in an absolute path, whether or not it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| resolve(path, &mut 0))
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
