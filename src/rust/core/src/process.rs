//! What all conversations of one process share, and what only the host's thread may read.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{
    Error,
    backend::Clients,
    govern::{audit::Audit, egress::Secrets, workspace::Roots},
    mcp::session::Served,
    signals,
    undo::Tracker,
    watchdog::Watchdog,
};

/// Locks a mutex even if a panic poisoned it: one failed turn must not end the session.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(crate) struct Shared {
    runtime: Mutex<Option<Runtime>>,
    pub clients: Mutex<Clients>,
    pub secrets: Mutex<Secrets>,
    pub audit: Mutex<Audit>,
    pub roots: Mutex<Roots>,
    pub tracker: Arc<Tracker>,
    pub watchdog: Watchdog,
    pub served: Mutex<Option<Arc<Served>>>,
}

/// Only the host's thread takes this lock, so it is free at any fork.
static SHARED: Mutex<Option<(u32, &'static Shared)>> = Mutex::new(None);

/// This process's shared state. A forked child has none of its parent's threads and may have
/// inherited held locks, so it abandons the parent's state and begins anew.
pub(crate) fn shared() -> &'static Shared {
    let pid = std::process::id();
    let mut slot = lock(&SHARED);
    match *slot {
        Some((owner, shared)) if owner == pid => shared,
        _ => slot.insert((pid, Box::leak(Box::default()))).1,
    }
}

impl Shared {
    /// The runtime, started on first use. It has one worker, since handing a request from one thread
    /// to another takes longer than the request's own work. Its later threads are started by that
    /// worker, and inherit its signal mask.
    pub fn runtime(&self) -> Result<Handle, Error> {
        let mut slot = lock(&self.runtime);
        if let Some(runtime) = &*slot {
            return Ok(runtime.handle().clone());
        }
        let runtime = signals::blocked(|| {
            Builder::new_multi_thread().worker_threads(1).thread_name("hal").enable_all().build()
        })
        .map_err(|error| Error::Internal(format!("can't start threads: {error}")))?;
        Ok(slot.insert(runtime).handle().clone())
    }
}

/// Ends hal's threads. A later turn starts them again.
pub fn shutdown() {
    let shared = shared();
    lock(&shared.served).take();
    *lock(&shared.clients) = Clients::default();
    if let Some(runtime) = lock(&shared.runtime).take() {
        runtime.shutdown_timeout(Duration::from_secs(1));
    }
}

/// The environment variables and working directory at one moment.
///
/// Reading the environment while `Sys.setenv()` runs can crash, so the host's thread takes this
/// copy at the start of a turn and with each answer, and the other threads use only the copy.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Environment {
    pub vars: BTreeMap<OsString, OsString>,
    pub working_dir: PathBuf,
}

impl Environment {
    pub fn capture() -> Self {
        Self {
            vars: std::env::vars_os().collect(),
            working_dir: std::env::current_dir().unwrap_or_default(),
        }
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let same =
            |key: &OsStr| if cfg!(windows) { key.eq_ignore_ascii_case(name) } else { key == name };
        self.vars.iter().find(|(key, _)| same(key)).map(|(_, value)| value.as_os_str())
    }
}

/// Runs blocking work off the runtime's worker, and passes on its panic.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(Box::new(error.to_string())),
    }
}
