//! Starts a command in a job object, which ends all its processes when it is closed: also if this
//! process is killed.

use std::{
    env, io,
    os::windows::{io::AsRawHandle, process::CommandExt},
    path::PathBuf,
    process::{Child, Command},
};

use win32job::{ExtendedLimitInfo, Job};

use super::{Environment, Shell};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A `bash.exe` on the PATH may be WSL's, which runs another system, so it is not looked for there.
pub(crate) fn shell(environment: &Environment) -> Shell {
    let is_rtools = |name: &str| name.starts_with("RTOOLS") && name.ends_with("_HOME");
    let rtools = environment
        .vars
        .iter()
        .rev()
        .filter(|(name, _)| is_rtools(&name.to_string_lossy().to_uppercase()));
    let rtools = rtools
        .map(|(_, home)| ("Rtools' bash on Windows", PathBuf::from(home).join("usr/bin/bash.exe")));
    let on_path = env::split_paths(environment.get("PATH").unwrap_or_default())
        .filter(|dir| dir.join("git.exe").is_file());
    let installed = environment.get("ProgramFiles").map(|dir| PathBuf::from(dir).join("Git"));
    let git = on_path.filter_map(|dir| Some(dir.parent()?.to_owned())).chain(installed);
    let git = git.map(|home| ("Git's bash on Windows", home.join("bin/bash.exe")));
    match rtools.chain(git).find(|(_, program)| program.is_file()) {
        Some((name, program)) => Shell { name, program, options: &["-c"] },
        None => Shell {
            name: "Windows PowerShell (not bash)",
            program: "powershell.exe".into(),
            options: &["-NoProfile", "-NonInteractive", "-Command"],
        },
    }
}

/// Dropping it ends the command and its descendants.
pub(crate) struct Tree {
    _job: Job,
}

impl Tree {
    /// A job always ends with the host.
    pub fn outlive_host(&mut self, _: std::time::Duration) {}
}

pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Tree)> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    // Rtools' bash finds its own programs only if their folder is on the PATH.
    let own = PathBuf::from(command.get_program())
        .parent()
        .filter(|dir| dir.is_absolute())
        .map(ToOwned::to_owned);
    let path = command
        .get_envs()
        .find(|(name, _)| name.eq_ignore_ascii_case("PATH"))
        .and_then(|(_, value)| value);
    let path = env::join_paths(env::split_paths(path.unwrap_or_default()).chain(own))
        .map_err(io::Error::other)?;
    let mut child = command.env("PATH", path).creation_flags(CREATE_NO_WINDOW).spawn()?;
    if let Err(error) = job.assign_process(child.as_raw_handle() as isize) {
        let _ = child.kill();
        return Err(error.into());
    }
    Ok((child, Tree { _job: job }))
}
