//! What an answer of "always" covers, and the file that keeps such answers for good.
//!
//! That file is in the user's own configuration, with a list for each project. So a project that
//! comes from elsewhere brings no permission with it.

use std::{
    collections::BTreeMap,
    fmt, fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::workspace::Workspace;
use crate::{
    Error, files::read_text, platform::files::private_dir, replace_text, settings::Places,
};

pub(super) const FILE: &str = "permissions.json";
const VERSION: u64 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "what", rename_all = "lowercase")]
pub enum Permission {
    /// Unconfined commands that start with these words.
    Prefix(String),
    /// This very command, unconfined.
    Command(String),
    /// Reading in this folder, at any depth.
    Read(PathBuf),
    /// Changing files in this folder, at any depth.
    Write(PathBuf),
    Host(String),
    /// R code that uses this function.
    Function(String),
    Tool(String),
}

impl Permission {
    pub(super) fn covers(&self, needed: &Self) -> bool {
        match (self, needed) {
            (Self::Read(given), Self::Read(needed)) | (Self::Write(given), Self::Write(needed)) => {
                needed.starts_with(given)
            }
            _ => self == needed,
        }
    }
}

/// Completes "Always allow …".
impl fmt::Display for Permission {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Prefix(words) => write!(out, "`{words} ...`"),
            Self::Command(command) => write!(out, "the unconfined command `{command}`"),
            Self::Read(folder) => write!(out, "reading files in {}", folder.display()),
            Self::Write(folder) => write!(out, "changing files in {}", folder.display()),
            Self::Host(host) => write!(out, "connecting to {host}"),
            Self::Function(name) => write!(out, "R code that uses {name}"),
            Self::Tool(name) => write!(out, "the tool {name}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    #[serde(default)]
    projects: BTreeMap<PathBuf, Vec<Permission>>,
}

/// The lasting permissions of one project. The file is read at each use, since another session may
/// have changed it.
#[derive(Clone)]
pub struct Lasting {
    file: PathBuf,
    project: PathBuf,
}

impl Lasting {
    /// `None` outside a project.
    pub fn here(places: &Places, working_dir: &Path) -> Result<Option<Self>, Error> {
        Ok(Self::of(&Workspace::new(places, working_dir, &[])?))
    }

    pub(crate) fn of(workspace: &Workspace) -> Option<Self> {
        let file = workspace.places.config.as_ref()?.join(FILE);
        Some(Self { file, project: workspace.project.clone()? })
    }

    pub fn list(&self) -> Result<Vec<Permission>, Error> {
        Ok(self.read()?.projects.remove(&self.project).unwrap_or_default())
    }

    pub(super) fn add(&self, new: &[Permission]) -> Result<(), Error> {
        self.change(|list| {
            list.retain(|old| !new.contains(old));
            list.extend_from_slice(new);
        })
    }

    pub fn remove(&self, gone: &[Permission]) -> Result<(), Error> {
        self.change(|list| list.retain(|old| !gone.contains(old)))
    }

    fn read(&self) -> Result<Stored, Error> {
        let path = || self.file.clone();
        if fs::metadata(&self.file).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(Stored { version: VERSION, projects: BTreeMap::new() });
        }
        let damaged = |error: serde_json::Error| Error::Permissions {
            path: path(),
            cause: error.to_string(),
        };
        let text = read_text(&self.file).map_err(Error::file(path()))?;
        let json: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
        match json["version"].as_u64() {
            Some(version) if version > VERSION => Err(Error::Format { path: path(), version }),
            _ => Stored::deserialize(json).map_err(damaged),
        }
    }

    fn change(&self, edit: impl FnOnce(&mut Vec<Permission>)) -> Result<(), Error> {
        let mut stored = self.read()?;
        edit(stored.projects.entry(self.project.clone()).or_default());
        stored.projects.retain(|_, list| !list.is_empty());
        let text = serde_json::to_string_pretty(&stored).map_err(io::Error::other);
        let folder = self.file.parent().unwrap_or(&self.file);
        let text = private_dir(folder).and(text).map_err(Error::file(&self.file))?;
        replace_text(&self.file, &(text + "\n"))
    }
}
