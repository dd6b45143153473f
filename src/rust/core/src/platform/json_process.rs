//! A child process that reads and writes one JSON object to a line. Plain threads serve its pipes.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, OnceLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Tree, lock, signals, spawn};
use crate::json;

/// A line may echo a whole image or prompt.
const MAX_LINE_BYTES: u64 = 64 << 20;
/// This is far more than an error shows, so that the scanner sees a secret whole before the text is
/// cut.
const KEPT_OUTPUT_BYTES: usize = 32 << 10;

/// How long a process that [may finish](JsonProcess::may_finish) has to end by itself.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Writer(pub(crate) mpsc::Sender<Value>);

impl Writer {
    /// A failure to write is ignored, since reading shows that the process has gone.
    pub fn send(&self, message: Value) {
        let _ = self.0.send(message);
    }
}

/// Dropping it ends the process and deletes its folder.
pub(crate) struct JsonProcess {
    pub writer: Writer,
    /// Each line of output, or `None` for a line that is not a JSON object. The channel closes at a
    /// line that is over a limit, because skipping that line would leave a request unanswered.
    pub lines: tokio::sync::mpsc::Receiver<Option<Value>>,
    /// The end of its standard error, and of the lines that were not JSON.
    last_output: Arc<Mutex<Vec<u8>>>,
    broken_limit: Arc<OnceLock<String>>,
    /// If set, dropping it closes its input and leaves it a few seconds to end, in the background.
    pub may_finish: bool,
    running: Option<Running>,
}

/// Dropping it kills the process and deletes its folder.
struct Running {
    child: Child,
    tree: Option<Tree>,
    _folder: Option<TempDir>,
}

impl JsonProcess {
    pub fn start(mut command: Command, folder: Option<TempDir>) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, tree) = spawn(command)?;
        let (Some(mut input), Some(output), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (writer, outgoing) = mpsc::channel::<Value>();
        let (incoming, lines) = tokio::sync::mpsc::channel(16);
        let process = Self {
            writer: Writer(writer),
            lines,
            last_output: Arc::default(),
            broken_limit: Arc::default(),
            may_finish: false,
            running: Some(Running { child, tree: Some(tree), _folder: folder }),
        };

        thread::Builder::new().spawn(move || {
            outgoing
                .iter()
                .try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        })?;
        let (last_output, broken_limit) =
            (process.last_output.clone(), process.broken_limit.clone());
        thread::Builder::new().spawn(move || {
            let (mut output, mut line) = (BufReader::with_capacity(64 << 10, output), Vec::new());
            while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                let message = match parse(&line) {
                    Ok(message) => message,
                    Err(cause) => {
                        let _ = broken_limit.set(cause);
                        break;
                    }
                };
                if message.is_none() {
                    keep(&last_output, &line);
                }
                if !line.trim_ascii().is_empty() && incoming.blocking_send(message).is_err() {
                    break;
                }
                line.clear();
            }
        })?;
        let last_output = process.last_output.clone();
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = errors.read(&mut buffer) {
                keep(&last_output, &buffer[..count]);
            }
        })?;
        Ok(process)
    }

    /// Hands the pipes to another owner. The process's input closes when the last [`Writer`] is
    /// dropped.
    pub fn take_pipes(&mut self) -> (Writer, tokio::sync::mpsc::Receiver<Option<Value>>) {
        (
            std::mem::replace(&mut self.writer, Writer(mpsc::channel().0)),
            std::mem::replace(&mut self.lines, tokio::sync::mpsc::channel(1).1),
        )
    }

    pub fn last_output(&self) -> String {
        String::from_utf8_lossy(&lock(&self.last_output)).trim().into()
    }

    pub fn take_last_output(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.last_output))).into()
    }

    /// The limit that the process broke, if that is why its lines ended.
    pub fn broken_limit(&self) -> Option<String> {
        self.broken_limit.get().map(|cause| over_limit(cause))
    }

    /// `None` while the process is running.
    pub fn exit_status(&mut self) -> Option<String> {
        self.running.as_mut()?.child.try_wait().ok().flatten().map(|status| status.to_string())
    }
}

pub(crate) fn over_limit(cause: &str) -> String {
    format!("sent a message that is refused: {cause}")
}

fn parse(line: &[u8]) -> Result<Option<Value>, String> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    json::check(line)?;
    if line.len() as u64 >= MAX_LINE_BYTES {
        return Err(format!("it is over {} MiB", MAX_LINE_BYTES >> 20));
    }
    Ok(serde_json::from_slice(line).ok())
}

fn keep(last_output: &Mutex<Vec<u8>>, bytes: &[u8]) {
    let mut last_output = lock(last_output);
    last_output.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_OUTPUT_BYTES)..]);
    let extra = last_output.len().saturating_sub(KEPT_OUTPUT_BYTES);
    last_output.drain(..extra);
}

impl Drop for JsonProcess {
    fn drop(&mut self) {
        let Some(mut running) = self.running.take().filter(|_| self.may_finish) else { return };
        running.tree.iter_mut().for_each(|tree| tree.outlive_host(TIME_TO_FINISH));
        let (_, mut lines) = self.take_pipes();
        let deadline = Instant::now() + TIME_TO_FINISH;
        let wait = move || {
            while running.is_running() && Instant::now() < deadline {
                while lines.try_recv().is_ok() && Instant::now() < deadline {}
                thread::sleep(Duration::from_millis(10));
            }
        };
        // If no thread can be started, the process is killed here.
        let _ = signals::blocked(|| thread::Builder::new().spawn(wait));
    }
}

impl Running {
    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.tree.take());
        let _ = self.child.wait();
    }
}
