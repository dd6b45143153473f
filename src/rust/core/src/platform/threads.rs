//! The async runtime that hal's background work runs on.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::runtime::{Builder, Handle, Runtime};

use super::{PerProcess, signals};
use crate::Error;

static RUNTIME: PerProcess<Mutex<Option<Runtime>>> = PerProcess::new();

/// The runtime, started on first use. It has one worker, since handing a request from one thread
/// to another takes longer than the request's own work. Its later threads are started by that
/// worker, and inherit its signal mask.
pub(crate) fn runtime() -> Result<Handle, Error> {
    let mut slot = lock(RUNTIME.get());
    if let Some(runtime) = &*slot {
        return Ok(runtime.handle().clone());
    }
    let runtime = signals::blocked(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("hal").enable_all().build()
    })
    .map_err(|error| Error::Internal(format!("can't start threads: {error}")))?;
    Ok(slot.insert(runtime).handle().clone())
}

pub(crate) fn stop_runtime() {
    if let Some(runtime) = lock(RUNTIME.get()).take() {
        runtime.shutdown_timeout(Duration::from_secs(1));
    }
}

/// Locks a mutex even if a panic poisoned it: one failed turn must not end the session.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work off the runtime's worker, and passes on its panic.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(Box::new(error.to_string())),
    }
}
