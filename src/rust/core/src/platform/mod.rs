//! What differs between systems in starting a program, and in ending all that it starts.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::PathBuf;

pub(crate) use system::{Tree, shell, spawn};

pub(crate) struct Shell {
    pub name: &'static str,
    pub program: PathBuf,
    /// The options before the command.
    pub options: &'static [&'static str],
}
