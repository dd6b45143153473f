//! Keeps the whole output of recent calls: in memory for the user, and in files for a model that
//! was sent only a part.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::platform::{PerProcess, files::private_dir, lock};

const MAX_CALLS: usize = 100;
const MAX_BYTES: usize = 32 << 20;
const MAX_FILES: usize = 20;

static KEPT: PerProcess<Mutex<Kept>> = PerProcess::new();

/// Both lists have the newest first.
#[derive(Default)]
struct Kept {
    outputs: VecDeque<String>,
    bytes: usize,
    files: VecDeque<PathBuf>,
}

pub(super) fn remember(output: &str) {
    let kept = &mut *lock(KEPT.get());
    kept.outputs.push_front(output.into());
    kept.bytes += output.len();
    while kept.outputs.len() > MAX_CALLS || (kept.bytes > MAX_BYTES && kept.outputs.len() > 1) {
        kept.bytes -= kept.outputs.pop_back().map_or(0, |oldest| oldest.len());
    }
}

/// The output of the `nth` last call, counted from 1, and the number of outputs that are kept.
pub fn recent_output(nth: usize) -> (Option<String>, usize) {
    let outputs = &lock(KEPT.get()).outputs;
    (nth.checked_sub(1).and_then(|at| outputs.get(at)).cloned(), outputs.len())
}

/// Writes `text` to a new file under `temp`. A model can read that file in parts, which may lack
/// what marks a value as secret, so the text must have been redacted.
pub(super) fn write_file(temp: &Path, text: &str) -> io::Result<PathBuf> {
    let folder = temp.join("hal-output");
    private_dir(&folder)?;
    let file =
        tempfile::Builder::new().prefix("").rand_bytes(5).suffix(".txt").tempfile_in(folder)?;
    writeln!(file.as_file(), "{text}")?;
    let path = file.into_temp_path().keep()?;
    let files = &mut lock(KEPT.get()).files;
    files.push_front(path.clone());
    for oldest in files.drain(MAX_FILES.min(files.len())..) {
        let _ = fs::remove_file(oldest);
    }
    Ok(path)
}
