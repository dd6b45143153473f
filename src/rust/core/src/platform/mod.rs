//! What hal needs from the operating system: threads, forks, signals, child processes and the list
//! of open files.

mod environment;
mod fork;
pub(crate) mod json_process;
#[cfg_attr(unix, path = "open_unix.rs")]
#[cfg_attr(windows, path = "open_windows.rs")]
mod open;
pub(crate) mod signals;
mod streams;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod threads;

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

pub(crate) use environment::Environment;
pub(crate) use fork::{PerProcess, ProcessBound};
pub(crate) use open::{OwnFiles, free_bytes, is_locked, protect_locks, written_by_others};
pub(crate) use streams::write_to_console;
pub use streams::{divert_streams, take_waiting_input};
pub(crate) use system::{Tree, shell, spawn};
pub(crate) use threads::{blocking, lock, runtime, stop_runtime};

static LINUX_FEATURES: AtomicBool = AtomicBool::new(cfg!(target_os = "linux"));

/// Turns the ways of handling files that only Linux has off or on again. With them off, tests on
/// Linux run the code that other systems run.
pub fn use_linux_features(wanted: bool) {
    LINUX_FEATURES.store(wanted && cfg!(target_os = "linux"), Ordering::Relaxed);
}

#[cfg(unix)]
fn has_linux_features() -> bool {
    LINUX_FEATURES.load(Ordering::Relaxed)
}

pub(crate) struct Shell {
    pub name: &'static str,
    pub program: PathBuf,
    /// The options before the command.
    pub options: &'static [&'static str],
}
