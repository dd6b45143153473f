//! Paths, modes and links, on Windows.

use std::{
    ffi::OsString,
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::fs::{symlink_dir, symlink_file},
    path::{Component, Path, PathBuf, Prefix},
    time::SystemTime,
};

/// The one spelling of a path that exists, with its long names and the drive or share that holds it.
/// It never starts with `\\?\`, so a long path starts with its folder as a short one does.
pub(crate) fn canonical(path: &Path) -> io::Result<PathBuf> {
    let full = fs::canonicalize(path)?;
    let mut parts = full.components();
    let Some(Component::Prefix(prefix)) = parts.next() else { return Ok(full) };
    let start = match prefix.kind() {
        Prefix::VerbatimDisk(letter) => format!("{}:", char::from(letter)).into(),
        Prefix::VerbatimUNC(server, share) => {
            OsString::from_iter([r"\\".as_ref(), server, r"\".as_ref(), share])
        }
        _ => return Ok(full),
    };
    Ok(Path::new(&start).join(parts.as_path()))
}

/// A path with `/` between its parts.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

/// `nul` is a device in any folder. R calls it `nul:`.
pub(crate) fn is_device(path: &Path) -> bool {
    let is_null =
        |name: &std::ffi::OsStr| ["nul", "nul:"].iter().any(|null| name.eq_ignore_ascii_case(null));
    path.file_name().is_some_and(is_null)
}

/// A new file takes the rights of its folder. Those in the user's profile are the user's alone.
pub(crate) fn private_options() -> OpenOptions {
    OpenOptions::new()
}

pub(crate) fn private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub(crate) fn use_usual_mode(_: &mut tempfile::Builder) {}

/// Always false: renaming a draft over the old file would lose who may read it, and its other names.
pub(crate) fn take_owner(_: &File, _: &Metadata) -> bool {
    false
}

pub(crate) fn mode(meta: &Metadata) -> u32 {
    if meta.permissions().readonly() { 0o444 } else { 0o666 }
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

/// A listing gives no such number here.
pub(crate) fn inode(_: &Metadata) -> u64 {
    0
}

pub(crate) fn changed(_: &Metadata) -> Option<SystemTime> {
    None
}

pub(crate) fn link(target: &Path, path: &Path) -> io::Result<()> {
    if path.with_file_name(target).is_dir() {
        symlink_dir(target, path)
    } else {
        symlink_file(target, path)
    }
}
