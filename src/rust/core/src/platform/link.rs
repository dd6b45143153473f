//! A child process that speaks JSON lines. Its pipes are served by plain threads.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex, OnceLock, mpsc},
    thread,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Tree, lock, spawn};
use crate::json;

/// A line may echo a whole image or prompt.
const MAX_LINE_BYTES: u64 = 64 << 20;
/// Far more than is shown, so that a secret is seen whole before the cut.
const TAIL_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Writer(pub(crate) mpsc::Sender<Value>);

impl Writer {
    /// That the process has gone is found out by reading.
    pub fn send(&self, message: Value) {
        let _ = self.0.send(message);
    }
}

/// Dropping it ends the process and deletes its folder.
pub(crate) struct Link {
    pub writer: Writer,
    /// Each line of output; `None` for one that is not a JSON object. They end at one that is over a
    /// limit: to skip it would leave a request unanswered.
    pub lines: tokio::sync::mpsc::Receiver<Option<Value>>,
    /// The end of its standard error, and of the lines that were not JSON.
    tail: Arc<Mutex<Vec<u8>>>,
    refusal: Arc<OnceLock<String>>,
    child: Child,
    tree: Option<Tree>,
    _folder: Option<TempDir>,
}

impl Link {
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
        let link = Self {
            writer: Writer(writer),
            lines,
            tail: Arc::default(),
            refusal: Arc::default(),
            child,
            tree: Some(tree),
            _folder: folder,
        };

        thread::Builder::new().spawn(move || {
            outgoing
                .iter()
                .try_for_each(|message| input.write_all(format!("{message}\n").as_bytes()))
        })?;
        let (tail, refusal) = (link.tail.clone(), link.refusal.clone());
        thread::Builder::new().spawn(move || {
            let (mut output, mut line) = (BufReader::with_capacity(64 << 10, output), Vec::new());
            while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                let message = match parse(&line) {
                    Ok(message) => message,
                    Err(cause) => {
                        let _ = refusal.set(cause);
                        break;
                    }
                };
                if message.is_none() {
                    keep(&tail, &line);
                }
                if !line.trim_ascii().is_empty() && incoming.blocking_send(message).is_err() {
                    break;
                }
                line.clear();
            }
        })?;
        let tail = link.tail.clone();
        thread::Builder::new().spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = errors.read(&mut buffer) {
                keep(&tail, &buffer[..count]);
            }
        })?;
        Ok(link)
    }

    /// For another owner. The process's input closes when the last [`Writer`] is dropped.
    pub fn take_pipes(&mut self) -> (Writer, tokio::sync::mpsc::Receiver<Option<Value>>) {
        (
            std::mem::replace(&mut self.writer, Writer(mpsc::channel().0)),
            std::mem::replace(&mut self.lines, tokio::sync::mpsc::channel(1).1),
        )
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&lock(&self.tail)).trim().into()
    }

    pub fn take_tail(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.tail))).into()
    }

    /// What the process did wrong, if that is why its lines ended.
    pub fn refusal(&self) -> Option<String> {
        self.refusal.get().map(|cause| refused(cause))
    }

    /// How it ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        self.child.try_wait().ok().flatten().map(|status| status.to_string())
    }
}

pub(crate) fn refused(cause: &str) -> String {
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

fn keep(tail: &Mutex<Vec<u8>>, bytes: &[u8]) {
    let mut tail = lock(tail);
    tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
    let extra = tail.len().saturating_sub(TAIL_BYTES);
    tail.drain(..extra);
}

impl Drop for Link {
    fn drop(&mut self) {
        drop(self.tree.take());
        let _ = self.child.wait();
    }
}
