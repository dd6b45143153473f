//! Paths, modes, owners and links, on Unix.

use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// The one spelling of a path that exists.
pub(crate) fn canonical(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// A path with `/` between its parts.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub(crate) fn is_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|meta| !meta.is_file() && !meta.is_dir())
}

/// Options that create a file that only the user can read.
pub(crate) fn private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Creates a folder, and any above it, that only the user can enter.
pub(crate) fn private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(path)
}

/// Has a temporary file get the mode that any new file gets.
pub(crate) fn use_usual_mode(builder: &mut tempfile::Builder) {
    builder.permissions(Permissions::from_mode(0o666));
}

/// Gives `draft` the old file's owner. Returns false if renaming it over the old file would lose
/// the owner or a hard link.
pub(crate) fn take_owner(draft: &File, old: &Metadata) -> bool {
    old.nlink() <= 1 && fchown(draft, Some(old.uid()), Some(old.gid())).is_ok()
}

pub(crate) fn mode(meta: &Metadata) -> u32 {
    meta.mode() & 0o7777
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub(crate) fn inode(meta: &Metadata) -> u64 {
    meta.ino()
}

/// When anything about the file last changed. Unlike the time of its last write, no program can set it.
pub(crate) fn changed(meta: &Metadata) -> Option<SystemTime> {
    let since = Duration::new(meta.ctime().try_into().ok()?, meta.ctime_nsec().try_into().ok()?);
    Some(SystemTime::UNIX_EPOCH + since)
}

pub(crate) fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}
