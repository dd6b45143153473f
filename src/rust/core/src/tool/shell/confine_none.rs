//! Systems on which hal cannot confine a command. There a command asks, unless it only reads.

use std::{io, path::Path, process::Command};

use super::grants::Grants;

pub(super) fn is_available() -> bool {
    false
}

pub(super) fn command(_: &Path, _: &Grants) -> io::Result<Command> {
    Err(io::ErrorKind::Unsupported.into())
}
