//! Judges R code before it runs, from what the host found in its parse tree. This is for what is
//! best asked before anything has run, such as a program or a write to a database. What the code
//! does to files is seen as it happens, in `tool/watch.rs`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{
    gate::{Claim, Risk},
    permission::Permission,
    workspace::Workspace,
};
use crate::files::real_path;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Inspection {
    /// The code that would run.
    pub(crate) code: String,
    /// Why it can't, such as a syntax error.
    pub(crate) error: Option<String>,
    /// Whether the user has turned the default checks of code off.
    pub(crate) unchecked: bool,
    /// Calls that end the session or wait for the keyboard.
    blocking: Vec<String>,
    /// Calls on the user's own denylist.
    forbidden: Vec<String>,
    /// Calls on the default denylist.
    hits: Vec<String>,
    /// Whether each hit is a function that does one kind of thing. `system()` can do anything.
    bounded: bool,
    /// In plan mode, the calls that are not known only to look.
    beyond_looking: Option<Vec<String>>,
    /// Calls whose effects no checkpoint covers.
    pub(crate) lasting: Vec<String>,
    /// The strings that are written in the code.
    strings: Vec<String>,
}

impl Inspection {
    /// The code's strings as paths, and the first of them that is private.
    pub(crate) fn paths(
        &self,
        workspace: &Workspace,
        working_dir: &Path,
    ) -> (Vec<PathBuf>, Option<PathBuf>) {
        let mut private = None;
        let locate = |text: &String| {
            let written = workspace.expand(text, working_dir);
            if written.symlink_metadata().is_err() {
                return written;
            }
            let real = real_path(&written);
            if workspace.hides(&written, &real) {
                private.get_or_insert(real.clone());
            }
            real
        };
        (self.strings.iter().map(locate).collect(), private)
    }

    /// `other_hit` is one more thing that counts as a hit, and `private` the claim for a private path.
    pub(crate) fn judge(&self, other_hit: Option<String>, private: Option<Claim>) -> Claim {
        let hits: Vec<_> = self.hits.iter().cloned().chain(other_hit).collect();
        if !self.blocking.is_empty() {
            let uses = self.blocking.join(", ");
            let reason = format!("would end the session or wait for input, as it uses {uses}");
            Claim::new(Risk::Forbidden, reason, "")
        } else if !self.forbidden.is_empty() {
            Claim::new(Risk::Forbidden, format!("uses {}", self.forbidden.join(", ")), "")
        } else if let Some(calls) = self.beyond_looking.as_ref().filter(|calls| !calls.is_empty()) {
            let reason =
                format!("may change things with {}, and this is plan mode", calls.join(", "));
            Claim::new(Risk::OutsidePlan, reason, "")
        } else if self.bounded && hits == self.hits && !hits.is_empty() && private.is_none() {
            let uses = format!("uses {}", hits.join(", "));
            let needs = hits.into_iter().map(Permission::Function).collect();
            Claim { needs, ..Claim::new(Risk::Denylisted, &uses, format!("R code that {uses}")) }
        } else if !hits.is_empty() {
            let private = private.map(|claim| format!(" and {}", claim.reason)).unwrap_or_default();
            let uses = format!("uses {}{private}", hits.join(", "));
            Claim::new(Risk::Denylisted, &uses, format!("R code that {uses}"))
        } else {
            let risk = if self.beyond_looking.is_some() { Risk::Looking } else { Risk::Undoable };
            private
                .unwrap_or_else(|| Claim::new(risk, "runs R code", "R code that hits no denylist"))
        }
    }
}

/// The claim for code that uses a private path. A yes covers the other private files in its folder.
pub(crate) fn private_claim(workspace: &Workspace, real: &Path) -> Claim {
    let folder = if real.is_dir() { real } else { real.parent().unwrap_or(real) };
    let name = real.strip_prefix(workspace.root()).unwrap_or(real).display();
    let kind = format!("R code that uses private files in {}", folder.display());
    Claim::new(Risk::Private, format!("uses the private path {name}"), kind)
}
