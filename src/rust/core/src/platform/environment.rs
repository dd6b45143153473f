//! A copy of the environment variables and the working directory.
//!
//! Reading the environment while `Sys.setenv()` runs can crash. So the host's thread takes a copy
//! at the start of a turn and with each answer, and the other threads use only the copy.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use super::system::is_same_variable;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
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
        let found = self.vars.iter().find(|(key, _)| is_same_variable(key, name));
        found.map(|(_, value)| value.as_os_str())
    }
}
