//! The programs that run on after the call that started them.
//!
//! What such a program writes can't be told from what any other writes. So while one runs, a later
//! turn takes for its own only the changes that it was seen to make.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::SystemTime,
};

use super::log::CLOCK_LAG;
use crate::platform::{PerProcess, lock};

/// Far more than can end during one turn.
const MAX_ENDED: usize = 100;

static PROGRAMS: PerProcess<Mutex<Vec<Arc<Program>>>> = PerProcess::new();

pub(super) struct Program {
    /// The folders that it can write.
    reach: Vec<PathBuf>,
    started: SystemTime,
    ended: OnceLock<SystemTime>,
}

/// Drop it when the program has ended.
pub(crate) struct Background(pub(super) Arc<Program>);

impl Background {
    pub(super) fn start(reach: Vec<PathBuf>) -> Self {
        let program =
            Arc::new(Program { reach, started: SystemTime::now(), ended: OnceLock::new() });
        let programs = &mut *lock(PROGRAMS.get());
        let oldest_ended = programs.iter().position(|program| program.ended.get().is_some());
        oldest_ended.filter(|_| programs.len() > MAX_ENDED).map(|at| programs.remove(at));
        programs.push(program.clone());
        Self(program)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.ended.set(SystemTime::now());
    }
}

/// The programs that may have changed this path at some time from `first` to `last`.
pub(super) fn may_have_changed(
    path: &Path,
    first: SystemTime,
    last: SystemTime,
) -> Vec<Arc<Program>> {
    let could = |program: &&Arc<Program>| {
        program.started <= last + CLOCK_LAG
            && program.ended.get().is_none_or(|ended| first <= *ended)
            && program.reach.iter().any(|dir| path.starts_with(dir))
    };
    lock(PROGRAMS.get()).iter().filter(could).cloned().collect()
}
