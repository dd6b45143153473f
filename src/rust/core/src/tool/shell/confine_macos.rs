//! Confinement on macOS, with `sandbox-exec`.

use std::{
    ffi::{CStr, OsString},
    fmt::Write,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use super::grants::Grants;
use crate::files::real_path;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// All else is denied, the network and signals to other processes included.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow mach-lookup (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (subpath "/dev/fd"))
(allow file-write-data (subpath "/dev/fd"))
"#;

/// Apple's `git`, `make` and `mktemp` use the user's temporary folder, whatever `TMPDIR` says. The
/// names of their files start with these. The rest of that folder belongs to other programs.
const TOOL_FILES: [&str; 2] = ["xcrun_db", "tmp."];

pub(super) fn is_available() -> bool {
    Path::new(SANDBOX_EXEC).is_file()
}

/// Paths go in as parameters, so none is ever read as part of the profile.
pub(super) fn command(program: &Path, grants: &Grants) -> io::Result<Command> {
    let mut command = Command::new(SANDBOX_EXEC);
    let mut profile = BASE.to_owned();
    let reads = "file-read* file-map-executable";
    let writes = "file-read* file-map-executable file-write*";
    let temp = user_temp_folder()?;
    let tool_files = TOOL_FILES.map(|start| temp.join(start));
    let rules = (grants.read.iter().map(|path| (reads, "subpath", path)))
        .chain(grants.write.iter().map(|path| (writes, "subpath", path)))
        .chain(tool_files.iter().map(|path| (writes, "prefix", path)));
    for (index, (rights, filter, path)) in rules.enumerate() {
        let _ = writeln!(profile, "(allow {rights} ({filter} (param \"P{index}\")))");
        let mut parameter = OsString::from(format!("P{index}="));
        parameter.push(path);
        command.arg("-D").arg(parameter);
    }
    command.arg("-p").arg(profile).arg(program);
    Ok(command)
}

fn user_temp_folder() -> io::Result<PathBuf> {
    let mut name = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the call is given memory that is its to fill, with its size.
    if unsafe {
        libc::confstr(libc::_CS_DARWIN_USER_TEMP_DIR, name.as_mut_ptr().cast(), name.len())
    } == 0
    {
        return Err(io::Error::last_os_error());
    }
    let name = CStr::from_bytes_until_nul(&name).map_err(io::Error::other)?;
    Ok(real_path(Path::new(&*name.to_string_lossy())))
}
