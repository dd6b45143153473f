//! Starts a command so that all that it starts can be ended.
//!
//! Children are waited for on blocking threads. tokio's process support needs the SIGCHLD handler,
//! which the parallel and processx packages take for themselves.

use std::{
    env,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    time::Duration,
};

use super::signals;
use crate::platform::{Environment, Shell};

/// The name of a variable that marks the command's descendants. Ending its process group is not
/// enough, since a descendant can leave the group.
const MARK: &str = "HAL_COMMAND_ID";

pub(crate) fn shell(environment: &Environment) -> Shell {
    let dirs = env::split_paths(environment.get("PATH").unwrap_or_default())
        .filter(|dir| dir.is_absolute());
    match dirs.chain(["/bin".into()]).map(|dir| dir.join("bash")).find(|path| path.is_file()) {
        Some(program) => Shell { name: "bash", program, is_posix: true },
        None => Shell { name: "POSIX sh", program: "/bin/sh".into(), is_posix: true },
    }
}

impl Shell {
    /// Has `command`, which starts this shell, run the script.
    pub fn pass_script(&self, command: &mut Command, script: &str) {
        command.args(["-c", script]);
    }
}

/// Dropping it ends the command and its descendants.
pub(crate) struct Tree {
    group: libc::pid_t,
    mark: String,
    /// A shell that ends the group when its own input closes, which happens when R ends. If it has
    /// been sent a number, it first gives the group that many seconds.
    guard: Option<Child>,
}

pub(crate) fn spawn(mut command: Command) -> io::Result<(Child, Tree)> {
    let mark = format!("{}-{:x}", std::process::id(), fastrand::u64(..));
    // SAFETY: `setsid` and `pthread_sigmask` may be called between `fork` and `exec`.
    unsafe {
        command.env(MARK, &mark).pre_exec(|| {
            // With no terminal, a program that would ask for a password fails instead of waiting.
            libc::setsid();
            signals::unblock_all();
            Ok(())
        })
    };
    let child = command.spawn()?;
    let script = "read left && read _
        while [ $((left = ${left:-0} - 1)) -ge 0 ] && kill -s 0 -- -$1; do sleep 1; done
        kill -s KILL -- -$1";
    let guard = Command::new("/bin/sh")
        .args(["-c", script, "guard", &child.id().to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
    let tree = Tree { group: child.id().cast_signed(), mark, guard: guard.ok() };
    Ok((child, tree))
}

impl Tree {
    /// Lets the command run this much longer if the host ends first.
    pub fn outlive_host(&mut self, time: Duration) {
        // A write to a guard that has been killed would raise SIGPIPE in the host.
        if let Some(guard) = &mut self.guard
            && let (Ok(None), Some(input)) = (guard.try_wait(), &mut guard.stdin)
        {
            let _ = writeln!(input, "{}", time.as_secs());
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        kill(-self.group);
        // A process that is being ended may have just started another, so look several times.
        for _ in 0..8 {
            if marked(&format!("{MARK}={}\0", self.mark)).map(kill).count() == 0 {
                break;
            }
        }
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill();
            let _ = guard.wait();
        }
    }
}

fn kill(target: libc::pid_t) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(target, libc::SIGKILL) };
}

/// The processes that have this entry in their environment. Without `/proc` there are none.
fn marked(entry: &str) -> impl Iterator<Item = libc::pid_t> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        let environment = std::fs::read(process.path().join("environ")).ok()?;
        memchr::memmem::find(&environment, entry.as_bytes()).map(|_| pid)
    })
}
