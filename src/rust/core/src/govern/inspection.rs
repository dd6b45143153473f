//! Judges R code from what the host found in its parse tree.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{
    gate::{Claim, Risk},
    workspace::Workspace,
};
use crate::files::real_path;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Inspection {
    /// The code that would run.
    pub code: String,
    /// Why it can't, such as a syntax error.
    pub error: Option<String>,
    /// Calls that end the session or wait for the keyboard.
    blocking: Vec<String>,
    /// Calls on the user's own denylist.
    forbidden: Vec<String>,
    /// Calls on the default denylist, other than writes to a known path.
    hits: Vec<String>,
    /// Those of them whose effects no checkpoint covers.
    pub lasting: Vec<String>,
    writes: Vec<Write>,
    /// The strings that may be paths, less those that are only read.
    named: Vec<String>,
    read: Vec<String>,
    /// The files that it passes to `source()`, whose code the lists above include.
    sourced: Vec<String>,
    /// The names and values of the string variables in it that may be secrets.
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, Deserialize)]
struct Write {
    name: String,
    path: String,
}

/// The files that a piece of code names, with their links followed.
#[derive(Debug, Default)]
pub(crate) struct Named {
    pub may_write: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
}

impl Inspection {
    pub fn judge(&self, workspace: &Workspace, working_dir: &Path) -> (Claim, Named) {
        let mut private = None;
        let mut locate = |text: &String, must_exist: bool| {
            let written = workspace.expand(text, working_dir);
            if must_exist && written.symlink_metadata().is_err() {
                return None;
            }
            let real = real_path(&written);
            let folder =
                || real != workspace.root() && real.starts_with(workspace.root()) && real.is_dir();
            if workspace.hides(&written, &real) || (folder() && workspace.holds_private(&real)) {
                private = Some(text.clone());
            }
            Some((written, real))
        };
        let mut named = Named {
            may_write: self.named.iter().filter_map(|text| Some(locate(text, true)?.1)).collect(),
            read: self.read.iter().filter_map(|text| Some(locate(text, true)?.1)).collect(),
        };
        // A word that happens to be a folder's name is no reason to copy the folder.
        named.may_write.retain(|path| {
            !path.is_dir() || (!self.hits.is_empty() && path.starts_with(workspace.root()))
        });
        let mut hits = self.hits.clone();
        for Write { name, path } in &self.writes {
            let Some((written, real)) = locate(path, false) else { continue };
            match workspace.write_risk(&written, &real) {
                Some(_) if real == Path::new("/dev/null") => {}
                Some(risk) => hits.push(format!("{name}() on {path}, which {risk}")),
                None => {}
            }
            named.may_write.extend((!real.is_dir()).then_some(real));
        }

        for path in &self.sourced {
            let inside = |real: &Path| {
                real.starts_with(workspace.root()) || real.starts_with(&workspace.places.temp)
            };
            if !locate(path, true).is_some_and(|(_, real)| inside(&real)) {
                hits.push(format!("source() on {path}, which is outside the project"));
            }
        }
        named.may_write.sort();
        named.may_write.dedup();

        let claim = if !self.blocking.is_empty() {
            Claim::new(
                Risk::Forbidden,
                format!(
                    "would end the session or wait for input, as it uses {}",
                    self.blocking.join(", ")
                ),
                "",
            )
        } else if !self.forbidden.is_empty() {
            Claim::new(Risk::Forbidden, format!("uses {}", self.forbidden.join(", ")), "")
        } else if !hits.is_empty() {
            let private = private
                .map(|path| format!(" and names the private path {path}"))
                .unwrap_or_default();
            let uses = format!("uses {}{private}", hits.join(", "));
            Claim::new(Risk::Denylisted, &uses, format!("R code that {uses}"))
        } else if let Some(path) = private {
            Claim::new(
                Risk::Private,
                format!("names the private path {path}"),
                format!("R code that names {path}"),
            )
        } else {
            Claim::new(Risk::Undoable, "runs R code", "R code that hits no denylist")
        };
        (claim, named)
    }
}
