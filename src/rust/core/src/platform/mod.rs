//! What hal needs from the operating system.
//!
//! The folders `unix` and `windows` have the same modules, with the same functions. The rest of the
//! crate uses them through this one, and does not ask which system it is on. The one exception is
//! how a command is confined, in `tool/shell`.

mod environment;
mod fork;
pub(crate) mod json_process;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(test)]
mod tests;
mod threads;

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

pub(crate) use environment::Environment;
pub(crate) use fork::{PerProcess, ProcessBound};
pub use system::streams::{divert_streams, take_waiting_input};
pub(crate) use system::{
    files,
    open::{OwnFiles, free_bytes, is_locked, protect_locks, written_by_others},
    process::{Tree, shell, spawn},
    signals, socket_number,
    streams::write_to_console,
};
pub(crate) use threads::{blocking, lock, runtime, stop_runtime};

static LINUX_FEATURES: AtomicBool = AtomicBool::new(cfg!(target_os = "linux"));

/// Turns what only Linux has off or on again: its ways of handling files and of confining a command.
/// With them off, tests on Linux run the code that other systems run.
pub fn use_linux_features(wanted: bool) {
    LINUX_FEATURES.store(wanted && cfg!(target_os = "linux"), Ordering::Relaxed);
}

#[cfg(unix)]
pub(crate) fn has_linux_features() -> bool {
    LINUX_FEATURES.load(Ordering::Relaxed)
}

pub(crate) struct Shell {
    /// What the model is told that it is.
    pub name: &'static str,
    pub program: PathBuf,
    /// Whether it reads words and quotes as `sh` does.
    pub is_posix: bool,
}
