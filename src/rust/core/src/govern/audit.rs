//! The record of what was sent where, and of each decision of the gate.

use std::{
    collections::VecDeque,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::Serialize;

use super::egress::{Egress, secrets};
use crate::{
    Error,
    platform::{PerProcess, files::private_options, lock},
};

/// The format of the lines of the audit file.
const VERSION: u32 = 1;
/// Memory holds the newest entries that fit in this; the audit file has them all.
const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    version: u32,
    /// Seconds since 1970, in UTC.
    time: f64,
    event: &'static str,
    model: String,
    destination: Option<String>,
    bytes: Option<usize>,
    tool: Option<String>,
    decision: Option<String>,
    content: String,
}

impl Entry {
    fn size(&self) -> usize {
        size_of::<Self>() + self.content.capacity()
    }
}

static AUDIT: PerProcess<Mutex<Audit>> = PerProcess::new();

#[derive(Default)]
struct Audit {
    entries: VecDeque<Entry>,
    bytes: usize,
}

/// This process's entries, oldest first.
pub fn entries() -> Vec<Entry> {
    lock(AUDIT.get()).entries.iter().cloned().collect()
}

/// Writes entries for one turn or one run. An entry is written before the thing that it records is
/// done, and if the writing fails, that thing is not done.
pub(crate) struct Auditor {
    model: String,
    file: Option<(PathBuf, File)>,
}

impl Auditor {
    pub fn new(model: &str, file: Option<&Path>) -> Result<Self, Error> {
        let open = |path: &Path| {
            let file = private_options().create(true).append(true).open(path);
            Ok((path.to_owned(), file.map_err(Error::file(path))?))
        };
        Ok(Self { model: model.into(), file: file.map(open).transpose()? })
    }

    pub fn request(
        &self,
        egress: &Egress,
        destination: &str,
        bytes: usize,
        content: String,
    ) -> Result<(), Error> {
        let content = if egress.lets_secrets_pass() { egress.mask(&content) } else { content };
        self.record(Entry {
            destination: Some(destination.into()),
            bytes: Some(bytes),
            ..self.entry("request", content)
        })
    }

    pub fn decision(&self, tool: &str, decision: &str, call: &str) -> Result<(), Error> {
        let scanner = secrets().scanner();
        self.record(Entry {
            tool: Some(tool.into()),
            decision: Some(decision.into()),
            ..self.entry("decision", scanner.mask(call))
        })
    }

    fn entry(&self, event: &'static str, content: String) -> Entry {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        Entry {
            version: VERSION,
            time,
            event,
            model: self.model.clone(),
            destination: None,
            bytes: None,
            tool: None,
            decision: None,
            content,
        }
    }

    fn record(&self, entry: Entry) -> Result<(), Error> {
        if let Some((path, file)) = &self.file {
            // One write for the whole line, so that the lines of several processes do not mix.
            let line = serde_json::to_string(&entry).expect("entries serialise") + "\n";
            (&mut &*file).write_all(line.as_bytes()).map_err(Error::file(path))?;
        }
        let mut audit = lock(AUDIT.get());
        audit.bytes += entry.size();
        audit.entries.push_back(entry);
        while audit.bytes > MAX_BYTES && audit.entries.len() > 1 {
            audit.bytes -= audit.entries.pop_front().map_or(0, |oldest| oldest.size());
        }
        Ok(())
    }
}
