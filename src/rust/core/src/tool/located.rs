//! The paths that the file tools are given.

use std::path::PathBuf;

use super::{Failure, Toolbox};
use crate::{
    files::real_path,
    govern::{
        gate::{Claim, Risk},
        permission::Permission,
        workspace::{Place, Workspace},
    },
    protocol::{Refusal, RefusedBy},
};

pub(super) struct Located {
    /// As the model wrote it.
    pub given: String,
    /// Made absolute, with its links not yet followed.
    pub written: PathBuf,
    pub real: PathBuf,
}

impl Located {
    /// Refuses a private path.
    pub fn new(tools: &Toolbox, given: &str) -> Result<Self, Failure> {
        let written = tools.workspace.expand(given, &tools.host.environment().working_dir);
        let real = real_path(&written);
        if tools.workspace.hides(&written, &real) {
            let message = format!("Permission denied: the user has made {given} private.");
            return Err(Failure::Denied(Refusal { by: RefusedBy::Rules, message }));
        }
        Ok(Self { given: given.into(), written, real })
    }

    pub fn read_claim(&self, workspace: &Workspace) -> Claim {
        if workspace.may_read(&self.real) {
            return Claim::harmless();
        }
        let path = self.real.display();
        let reason = format!("reads {path}, which is outside the project");
        workspace.outside_claim(&self.real, reason, format!("reading {path}"), Permission::Read)
    }

    pub fn write_claim(&self, workspace: &Workspace) -> Claim {
        let Self { given, written, real } = self;
        let Some(why) = workspace.write_risk(written, real) else {
            return Claim::new(
                Risk::Undoable,
                format!("writes {given}"),
                "writing files in the project",
            );
        };
        let path = real.display();
        let (reason, kind) = (format!("writes {path}, which {why}"), format!("writing {path}"));
        workspace.permissions_claim(real, false).unwrap_or_else(|| {
            match workspace.place(written, real) {
                Place::Outside => workspace.outside_claim(real, reason, kind, Permission::Write),
                _ => Claim::new(Risk::Lasting, reason, kind),
            }
        })
    }
}
