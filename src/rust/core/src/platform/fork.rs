//! State that a forked child must not take over from its parent.
//!
//! R forks, for example in `parallel::mclapply()`. The child has none of its parent's threads, and
//! any lock that one of them held stays held for ever. Dropping the parent's values could also end
//! the parent's child processes. So a child never uses or drops them.

use std::sync::atomic::{AtomicPtr, Ordering};

/// A value that only the process that made it can use or drop.
pub(crate) struct ProcessBound<T> {
    pid: u32,
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { pid: std::process::id(), value: Some(value) }
    }

    /// `None` in a forked child.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.pid == std::process::id())
    }

    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.as_mut().filter(|_| self.pid == std::process::id())
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.pid != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A global that each process has its own copy of. A forked child begins with the default value.
pub(crate) struct PerProcess<T>(AtomicPtr<ProcessBound<T>>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// This takes no lock, since a fork could leave one held.
    pub fn get(&self) -> &T {
        loop {
            let current = self.0.load(Ordering::Acquire);
            // SAFETY: the pointer is null or comes from a box that is never freed.
            if let Some(value) = unsafe { current.as_ref() }.and_then(ProcessBound::get) {
                return value;
            }
            // If another thread gets there first, its value is used and this empty one leaks.
            let new = Box::into_raw(Box::new(ProcessBound::new(T::default())));
            let _ = self.0.compare_exchange(current, new, Ordering::AcqRel, Ordering::Acquire);
        }
    }
}
