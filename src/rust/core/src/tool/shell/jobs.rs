//! The commands that run in the background. They belong to the process, so they outlive a turn and a
//! conversation, and end with R.

use std::{
    io::{self, PipeReader, Read},
    process::{Command, Stdio},
    sync::{Arc, LazyLock, Mutex, mpsc},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use regex::Regex;
use serde::Serialize;

use super::DRAIN;
use crate::{
    govern::egress::secrets,
    platform::{self, PerProcess, Tree, lock},
    tool::output::{Capture, without_escapes},
    undo::Background,
};

pub(super) const MAX_RUNNING: usize = 8;
/// Of the jobs that have ended, the oldest are forgotten when there are more than this in all.
const MAX_KEPT: usize = 20;
/// Output is passed on in whole lines, so that no secret is split, unless a line is longer than this.
const MAX_LINE: usize = 1 << 20;

static JOBS: PerProcess<Mutex<Jobs>> = PerProcess::new();

#[derive(Default)]
struct Jobs {
    started: u32,
    all: Vec<Arc<Job>>,
}

pub(super) struct Job {
    pub id: u32,
    pub confined: bool,
    command: String,
    started: SystemTime,
    /// Dropping it ends the job's processes.
    tree: Mutex<Option<Tree>>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub unread: Capture,
    pub ending: Option<Ending>,
    /// The address on this machine that the job has said it serves.
    pub address: Option<String>,
    /// Whether a page has come from there.
    pub has_answered: bool,
}

#[derive(Clone)]
pub(super) enum Ending {
    Done,
    /// With its exit status.
    Failed(String),
    Stopped,
}

/// A job as the user is shown it.
#[derive(Serialize)]
pub struct JobSummary {
    id: u32,
    command: String,
    status: &'static str,
    address: Option<String>,
    /// Seconds since 1970.
    started: f64,
}

pub fn jobs() -> Vec<JobSummary> {
    let summary = |job: &Arc<Job>| {
        let command = secrets().scanner().mask(&job.command);
        let state = lock(&job.state);
        let status = match state.ending {
            None => "running",
            Some(Ending::Done) => "done",
            Some(Ending::Failed(_)) => "failed",
            Some(Ending::Stopped) => "stopped",
        };
        let address = state.address.clone().filter(|_| state.ending.is_none());
        let started = job.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        JobSummary { id: job.id, command, status, address, started }
    };
    all().iter().map(summary).collect()
}

/// Stops and forgets the jobs with these ids, or all.
pub fn remove_jobs(ids: Option<&[u32]>) {
    let is_meant = |job: &mut Arc<Job>| ids.is_none_or(|ids| ids.contains(&job.id));
    let removed: Vec<_> = lock(JOBS.get()).all.extract_if(.., is_meant).collect();
    removed.iter().for_each(|job| job.stop());
}

pub(super) fn all() -> Vec<Arc<Job>> {
    lock(JOBS.get()).all.clone()
}

pub(super) fn start(
    mut command: Command,
    text: String,
    confined: bool,
    background: Background,
) -> io::Result<Arc<Job>> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let (mut child, tree) = platform::spawn(command)?;
    let jobs = &mut *lock(JOBS.get());
    jobs.started += 1;
    let job = Arc::new(Job {
        id: jobs.started,
        confined,
        command: text,
        started: SystemTime::now(),
        tree: Mutex::new(Some(tree)),
        state: Mutex::default(),
    });
    let oldest_ended = jobs.all.iter().position(|job| !job.is_running());
    oldest_ended.filter(|_| jobs.all.len() >= MAX_KEPT).map(|at| jobs.all.remove(at));
    jobs.all.push(job.clone());

    let (open, closed) = mpsc::channel::<()>();
    let (reading, waiting) = (job.clone(), job.clone());
    let read = move || {
        reading.read(reader);
        drop(open);
    };
    let wait = move || {
        let status = child.wait();
        let _ = closed.recv_timeout(DRAIN);
        drop(lock(&waiting.tree).take());
        drop(background);
        let _ = closed.recv_timeout(10 * DRAIN);
        lock(&waiting.state).ending.get_or_insert(match status {
            Ok(status) if status.success() => Ending::Done,
            Ok(status) => Ending::Failed(status.to_string()),
            Err(error) => Ending::Failed(error.to_string()),
        });
    };
    let threads =
        thread::Builder::new().spawn(read).and_then(|_| thread::Builder::new().spawn(wait));
    threads.inspect_err(|_| job.stop())?;
    Ok(job)
}

impl Job {
    pub fn is_running(&self) -> bool {
        lock(&self.state).ending.is_none()
    }

    pub fn stop(&self) {
        lock(&self.state).ending.get_or_insert(Ending::Stopped);
        drop(lock(&self.tree).take());
    }

    fn read(&self, mut reader: PipeReader) {
        let (mut buffer, mut held) = (vec![0; 64 << 10], Vec::new());
        while let Ok(count @ 1..) = reader.read(&mut buffer) {
            let last_line =
                memchr::memrchr2(b'\n', b'\r', &buffer[..count]).map(|at| held.len() + at + 1);
            held.extend_from_slice(&buffer[..count]);
            let end = last_line.unwrap_or(if held.len() > MAX_LINE { held.len() } else { 0 });
            self.take(held.drain(..end).as_slice());
        }
        self.take(&held);
    }

    fn take(&self, lines: &[u8]) {
        let state = &mut *lock(&self.state);
        state.unread.push(lines);
        // A confined job can't serve anything.
        if state.address.is_none() && !self.confined {
            state.address = served_address(&String::from_utf8_lossy(lines));
        }
    }
}

/// The address in a line such as Shiny's "Listening on http://127.0.0.1:4321".
fn served_address(lines: &str) -> Option<String> {
    static SERVED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u:listening|serving|running|browse) .*?(http://(?:127\.0\.0\.1|localhost|0\.0\.0\.0):[0-9]+)(?:[/)\s]|\.?$|\.\s)";
        Regex::new(pattern).expect("valid regex")
    });
    Some(SERVED.captures(&without_escapes(lines))?[1].replace("0.0.0.0", "127.0.0.1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_is_served_on_this_machine_is_the_jobs() {
        for line in [
            "\nListening on http://127.0.0.1:4321\n",
            "\x1b[32mBrowse at \x1b[4mhttp://127.0.0.1:4321/\x1b[24m\n",
            "Serving HTTP on 0.0.0.0 port 4321 (http://0.0.0.0:4321/) ...\n",
        ] {
            assert_eq!(served_address(line).as_deref(), Some("http://127.0.0.1:4321"), "{line}");
        }
        for line in [
            "Connecting to http://127.0.0.1:4321\n",
            "Listening on http://other.test:80\n",
            "Listening on http://localhost:80@other.test\n",
        ] {
            assert_eq!(served_address(line), None, "{line}");
        }
    }
}
