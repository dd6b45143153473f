//! Confinement on macOS, with `sandbox-exec`.

use std::{ffi::OsString, fmt::Write, io, path::Path, process::Command};

use super::grants::Grants;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// All else is denied, the network and signals to other processes included.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev/fd"))
(allow file-write-data (subpath "/dev/fd"))
"#;

pub(super) fn is_available() -> bool {
    Path::new(SANDBOX_EXEC).is_file()
}

/// Paths go in as parameters, so none is ever read as part of the profile.
pub(super) fn command(program: &Path, grants: &Grants) -> io::Result<Command> {
    let mut command = Command::new(SANDBOX_EXEC);
    let mut profile = BASE.to_owned();
    let read = grants.read.iter().map(|path| ("file-read* file-map-executable", path));
    let write =
        grants.write.iter().map(|path| ("file-read* file-map-executable file-write*", path));
    for (index, (rights, path)) in read.chain(write).enumerate() {
        let _ = writeln!(profile, "(allow {rights} (subpath (param \"P{index}\")))");
        let mut parameter = OsString::from(format!("P{index}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
    }
    command.arg("-p").arg(profile).arg(program);
    Ok(command)
}
