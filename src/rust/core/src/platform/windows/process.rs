//! Starts a command in a job object, which ends all its processes when it is closed: also if this
//! process is killed.

use std::{
    env, io,
    os::windows::{
        io::{AsRawHandle, RawHandle},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command},
};

use win32job::{ExtendedLimitInfo, Job};

use crate::platform::{Environment, Shell};

const CREATE_SUSPENDED: u32 = 0x4;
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
        Some((name, program)) => Shell { name, program, is_posix: true },
        None => Shell {
            name: "Windows PowerShell (not bash)",
            program: "powershell.exe".into(),
            is_posix: false,
        },
    }
}

impl Shell {
    /// Has `command`, which starts this shell, run the script.
    pub fn pass_script(&self, command: &mut Command, script: &str) {
        if self.is_posix {
            // This bash reads its command line by rules of its own, which halve backslashes.
            command.env("HAL_SCRIPT", script).args(["-c", r#"eval "$HAL_SCRIPT""#]);
        } else {
            let utf8 = "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new()";
            command.args([
                "-NoProfile",
                "-NonInteractive",
                "-Command",
                &format!("{utf8}; {script}"),
            ]);
        }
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
    // It is held until it is in the job, or what it started at once would stay outside.
    command.env("PATH", path).creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED);
    let mut child = command.spawn()?;
    let joined = job.assign_process(child.as_raw_handle() as isize).map_err(io::Error::from);
    if let Err(error) = joined.and_then(|()| resume(&child)) {
        let _ = child.kill();
        return Err(error);
    }
    Ok((child, Tree { _job: job }))
}

/// The standard library does not give the handle of a child's thread, which `ResumeThread` needs.
fn resume(child: &Child) -> io::Result<()> {
    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn NtResumeProcess(process: RawHandle) -> i32;
    }
    // SAFETY: the handle is open for as long as `child` lives.
    match unsafe { NtResumeProcess(child.as_raw_handle()) } {
        0.. => Ok(()),
        status => Err(io::Error::other(format!("it could not be resumed ({status:#x})"))),
    }
}
