//! The saved changes of one turn: a folder with `manifest.json` and the files' other contents.
//!
//! Undo and redo are the same step. Each entry holds the state that its file does not have now, and
//! a swap exchanges the two, so even a forced undo loses nothing.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsString,
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, Write},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{
    log,
    state::{FileStat, Stat, copy_private, same_contents},
};
use crate::{
    Error,
    files::{InUse, Reader, database_of, real_path, side_files, unified_diff, with_reader, write},
    platform::files::{link, private_dir, set_mode},
    protocol::{Cause, Changed, Summary},
};

const VERSION: u64 = 1;
/// A larger file is recognised by its size and time, not by a hash.
const MAX_HASHED: u64 = 64 << 20;
const MAX_DIFFED: u64 = 1 << 20;

/// The turn that a checkpoint is of.
pub(super) struct Turn<'a> {
    pub root: &'a Path,
    pub prompt: &'a str,
    pub began: SystemTime,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    pub root: StoredPath,
    /// The start of the turn's prompt, with no secret in it.
    #[serde(default)]
    prompt: String,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: StoredPath,
    action: String,
    /// The state to swap in.
    other: State,
    /// What the file is like now, unless someone has changed it.
    expected: String,
    /// The turn is not known to have made this change, so only a forced undo takes it back.
    foreign: bool,
    /// The same in more detail. A manifest need not have it.
    #[serde(default)]
    cause: Option<Cause>,
    undone: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum State {
    Absent,
    Dir {
        mode: u32,
    },
    Link {
        target: StoredPath,
    },
    File {
        blob: String,
        mode: u32,
        modified: SystemTime,
    },
    /// It was not kept.
    Lost,
}

/// A path as text where it is that, and otherwise byte for byte.
#[derive(Serialize, Deserialize, PartialEq)]
#[serde(untagged)]
pub(super) enum StoredPath {
    Text(String),
    Bytes(OsString),
}

impl StoredPath {
    fn new(path: &Path) -> Self {
        path.to_str().map_or_else(|| Self::Bytes(path.into()), |text| Self::Text(text.into()))
    }

    pub fn as_path(&self) -> &Path {
        match self {
            Self::Text(text) => Path::new(text),
            Self::Bytes(bytes) => Path::new(bytes),
        }
    }
}

/// The names of the files that were swapped, and of the others with the reason.
#[derive(Debug, Default, Serialize)]
pub struct Swapped {
    pub(crate) done: Vec<String>,
    changed_since: Vec<String>,
    open: Vec<String>,
    unsaved: Vec<String>,
    lost: Vec<String>,
    failed: Vec<String>,
}

/// Saves the paths that really differ from their state before.
pub(super) fn save(
    reader: &Reader,
    store: &Path,
    turn: &Turn,
    changed: &BTreeMap<PathBuf, log::Changed>,
) -> Result<Option<Summary>, Error> {
    let nanos = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let dir = store.join(format!("{nanos:020}-{}", std::process::id()));
    save_in(reader, &dir, turn, changed).inspect_err(|_| drop(fs::remove_dir_all(&dir)))
}

fn save_in(
    reader: &Reader,
    dir: &Path,
    &Turn { root, prompt, began }: &Turn,
    changed: &BTreeMap<PathBuf, log::Changed>,
) -> Result<Option<Summary>, Error> {
    let began = began - log::CLOCK_LAG;
    let was_kept: HashMap<u64, bool> = changed
        .values()
        .filter_map(|file| Some((file.before.stat.file()?.inode, file.before.copy.is_some())))
        .collect();
    let mut entries = Vec::new();
    for (path, log::Changed { before: seen, after, cause, shared, through_side_files }) in changed {
        let Ok(now) = Stat::of(path) else { continue };
        let same = match (&seen.stat, &now, &seen.copy) {
            (Stat::File(old), Stat::File(new), Some(copy)) => {
                (old.mode, old.size) == (new.mode, new.size) && same_contents(reader, &copy.0, path)
            }
            (old, new, _) => old == new,
        };
        if same && !through_side_files {
            continue;
        }
        // A file that is older than the turn was moved here. Unless its old place will get it
        // back, removing it would lose it.
        let only_copy = |file: &FileStat| {
            file.born.unwrap_or(file.modified) < began && was_kept.get(&file.inode) != Some(&true)
        };
        private_dir(dir).map_err(Error::file(dir))?;
        let other = match seen.stat {
            Stat::Absent if now.file().is_some_and(only_copy) => State::Lost,
            _ => {
                State::keep(reader, &seen.stat, seen.copy.as_ref().map(|copy| &*copy.0), dir, true)
                    .map_err(Error::file(dir))?
            }
        };
        let action = match (&seen.stat, &now) {
            (Stat::Absent, _) => "created",
            (_, Stat::Absent) => "removed",
            _ => "changed",
        };
        let foreign = *cause < Cause::Program;
        let expected = if *shared || (now != *after && !foreign) {
            String::new()
        } else {
            fingerprint(reader, path).unwrap_or_default()
        };
        entries.push(Entry {
            path: StoredPath::new(path),
            action: action.into(),
            other,
            expected,
            foreign,
            cause: Some(*cause),
            undone: false,
        });
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let manifest =
        Manifest { version: VERSION, root: StoredPath::new(root), prompt: prompt.into(), entries };
    manifest.write(dir, Manifest::draft(dir, 0)?)?;
    let (mut summary, in_use) = (manifest.summary(dir.into()), InUse::quick());
    for (changed, entry) in summary.changes.iter_mut().zip(&manifest.entries) {
        changed.open = in_use.contains(reader, entry.path.as_path());
    }
    Ok(Some(summary))
}

/// Undoes a checkpoint, or redoes it. What someone else has changed is left alone unless `force`.
/// A file that is in use, or `unsaved` in an editor, is always left alone.
pub fn swap(dir: &Path, undo: bool, force: bool, unsaved: &[PathBuf]) -> Result<Swapped, Error> {
    let unsaved = Vec::from_iter(unsaved.iter().map(|path| real_path(path)));
    with_reader(|reader| swap_with(reader, dir, undo, force, &unsaved))
}

fn swap_with(
    reader: &Reader,
    dir: &Path,
    undo: bool,
    force: bool,
    unsaved: &[PathBuf],
) -> Result<Swapped, Error> {
    let mut manifest = Manifest::read(dir)?;
    let (in_use, split_databases) = (InUse::thorough(), manifest.split_databases());
    // No file is touched unless there is room to record that it was.
    let room =
        serde_json::to_vec(&manifest).map_or(0, |json| json.len()) + 256 * manifest.entries.len();
    let draft = Manifest::draft(dir, room)?;
    let mut swapped = Swapped::default();
    let mut spent = Vec::new();
    // What is in a folder goes before the folder does, and comes back after it.
    let (removals, rest): (Vec<_>, Vec<_>) = manifest
        .entries
        .iter_mut()
        .filter(|entry| entry.undone != undo)
        .partition(|entry| entry.other == State::Absent);
    for entry in removals.into_iter().rev().chain(rest) {
        let (path, name) = (entry.path.as_path(), entry.name(&manifest.root));
        let moved = path.parent().is_some_and(|parent| real_path(parent) != parent);
        if entry.foreign && undo && !force {
            continue;
        } else if in_use.contains(reader, path) {
            swapped.open.push(name);
        } else if unsaved.iter().any(|other| other == path) {
            swapped.unsaved.push(name);
        } else if entry.other == State::Lost || split_databases.contains(path) {
            swapped.lost.push(name);
        } else if moved
            || (!force && !fingerprint(reader, path).is_ok_and(|now| now == entry.expected))
        {
            swapped.changed_since.push(name);
        } else {
            match exchange(reader, path, &entry.other, dir) {
                Ok(previous) => {
                    spent.push(std::mem::replace(&mut entry.other, previous));
                    (entry.expected, entry.undone) =
                        (fingerprint(reader, path).unwrap_or_default(), undo);
                    swapped.done.push(name);
                }
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                    swapped.changed_since.push(name)
                }
                Err(error) => swapped.failed.push(format!("{name} ({error})")),
            }
        }
    }
    manifest.write(dir, draft)?;
    spent.iter().for_each(|state| state.discard(dir));
    swapped.done.sort();
    Ok(swapped)
}

/// Notes that the changes to the files of these names were not the turn's after all.
pub fn disown(dir: &Path, names: &[String]) -> Result<Summary, Error> {
    let mut manifest = Manifest::read(dir)?;
    for entry in
        manifest.entries.iter_mut().filter(|entry| names.contains(&entry.name(&manifest.root)))
    {
        (entry.foreign, entry.cause) = (true, Some(Cause::Unknown));
    }
    manifest.write(dir, Manifest::draft(dir, 0)?)?;
    Ok(manifest.summary(dir.into()))
}

/// For each text file that is still as the turn left it, the difference that the turn made.
pub fn diffs(dir: &Path) -> Result<BTreeMap<String, String>, Error> {
    with_reader(|reader| diffs_with(reader, dir))
}

fn diffs_with(reader: &Reader, dir: &Path) -> Result<BTreeMap<String, String>, Error> {
    let manifest = Manifest::read(dir)?;
    let read = |path: &Path| match Stat::of(path).ok()? {
        Stat::Absent => Some(Vec::new()),
        Stat::File(file) if file.size <= MAX_DIFFED => reader.read(path).ok(),
        _ => None,
    };
    let diff = |entry: &Entry| {
        let path = entry.path.as_path();
        let now = read(path)
            .filter(|_| fingerprint(reader, path).is_ok_and(|now| now == entry.expected))?;
        let other = match &entry.other {
            State::File { blob, .. } => read(&dir.join(blob))?,
            State::Absent => Vec::new(),
            _ => return None,
        };
        Some((
            entry.name(&manifest.root),
            if entry.undone { unified_diff(&now, &other) } else { unified_diff(&other, &now) },
        ))
    };
    Ok(manifest.entries.iter().filter_map(diff).collect())
}

/// Gives `path` the state `wanted`, and returns the one that it had.
fn exchange(reader: &Reader, path: &Path, wanted: &State, dir: &Path) -> io::Result<State> {
    let now = Stat::of(path)?;
    let previous = State::keep(reader, &now, Some(path), dir, false)?;
    if let Err(error) = put(path, &now, wanted, dir) {
        if Stat::of(path).is_ok_and(|stat| stat == now) {
            previous.discard(dir);
        }
        return Err(error);
    }
    Ok(previous)
}

fn put(path: &Path, now: &Stat, wanted: &State, dir: &Path) -> io::Result<()> {
    let mut contents = match wanted {
        State::File { blob, .. } => Some(File::open(dir.join(blob))?),
        _ => None,
    };
    match (now, wanted) {
        (Stat::Absent, _)
        | (Stat::File(_), State::File { .. })
        | (Stat::Dir { .. }, State::Dir { .. }) => {}
        (Stat::Dir { .. }, _) => fs::remove_dir(path)?,
        _ => fs::remove_file(path)?,
    }
    match (wanted, &mut contents) {
        (State::File { mode, modified, .. }, Some(contents)) => {
            write::replace(path, contents)?;
            // A small file gets a new time, so that editors and `make` see that it has changed.
            if contents.metadata()?.len() > MAX_HASHED {
                File::options().write(true).open(path)?.set_modified(*modified)?;
            }
            set_mode(path, *mode)?;
        }
        (State::Dir { mode }, _) => {
            fs::create_dir_all(path).and_then(|()| set_mode(path, *mode))?
        }
        (State::Link { target }, _) => link(target.as_path(), path)?,
        _ => {}
    }
    Ok(())
}

fn fingerprint(reader: &Reader, path: &Path) -> io::Result<String> {
    Ok(match Stat::of(path)? {
        Stat::Absent => "absent".into(),
        Stat::Special => "special".into(),
        Stat::Dir { mode } => format!("dir {mode:o}"),
        Stat::Link { target } => format!("link {}", target.display()),
        Stat::File(file) if file.size > MAX_HASHED => {
            format!(
                "file {:o} {} {}",
                file.mode,
                file.size,
                file.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos()
            )
        }
        Stat::File(file) => {
            let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
            let mut reader = BufReader::with_capacity(64 << 10, reader.open(path)?);
            while let bytes @ [_, ..] = reader.fill_buf()? {
                hash.update(bytes);
                let length = bytes.len();
                reader.consume(length);
            }
            format!("file {:o} {}", file.mode, STANDARD.encode(hash.finish()))
        }
    })
}

impl State {
    fn discard(&self, dir: &Path) {
        if let Self::File { blob, .. } = self {
            let _ = fs::remove_file(dir.join(blob));
        }
    }

    /// Stores a state in `dir`. Contents that never change may be linked instead of copied.
    fn keep(
        reader: &Reader,
        stat: &Stat,
        contents: Option<&Path>,
        dir: &Path,
        fixed: bool,
    ) -> io::Result<Self> {
        Ok(match (stat, contents) {
            (Stat::Absent, _) => Self::Absent,
            (Stat::Dir { mode }, _) => Self::Dir { mode: *mode },
            (Stat::Link { target }, _) => Self::Link { target: StoredPath::new(target) },
            (Stat::File(file), Some(contents)) => {
                let blob = format!("{:016x}", fastrand::u64(..));
                if !fixed || fs::hard_link(contents, dir.join(&blob)).is_err() {
                    copy_private(reader, contents, &dir.join(&blob))?;
                }
                Self::File { blob, mode: file.mode, modified: file.modified }
            }
            _ => Self::Lost,
        })
    }
}

impl Entry {
    fn name(&self, root: &StoredPath) -> String {
        let path = self.path.as_path();
        path.strip_prefix(root.as_path()).unwrap_or(path).to_string_lossy().into_owned()
    }
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = dir.join("manifest.json");
        let bytes = fs::read(&path).map_err(Error::file(&path))?;
        let damaged =
            |error: serde_json::Error| Error::File { path: path.clone(), source: error.into() };
        match serde_json::from_slice(&bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(&bytes).map_err(damaged),
            Versioned { version } => Err(Error::Format { path: dir.into(), version }),
        }
    }

    fn draft(dir: &Path, room: usize) -> Result<NamedTempFile, Error> {
        let mut draft = NamedTempFile::new_in(dir).map_err(Error::file(dir))?;
        draft.as_file_mut().write_all(&vec![b' '; room]).map_err(Error::file(dir))?;
        Ok(draft)
    }

    fn write(&self, dir: &Path, mut draft: NamedTempFile) -> Result<(), Error> {
        let path = dir.join("manifest.json");
        let write = || {
            let json = serde_json::to_vec(self)?;
            draft.rewind()?;
            draft.write_all(&json)?;
            draft.as_file().set_len(json.len() as u64)?;
            draft.persist(&path)?;
            Ok(())
        };
        write().map_err(Error::file(&path))
    }

    /// The side files among the entries, and their databases. To swap one of them without the
    /// others would damage the database.
    fn split_databases(&self) -> HashSet<PathBuf> {
        let paths: HashSet<&Path> = self.entries.iter().map(|entry| entry.path.as_path()).collect();
        let databases = paths.iter().filter_map(|path| database_of(path));
        databases
            .filter(|database| database.is_file() || paths.contains(database.as_path()))
            .flat_map(|database| Vec::from_iter(side_files(&database).chain([database.clone()])))
            .collect()
    }

    pub fn summary(&self, dir: PathBuf) -> Summary {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        let nanos = name.split_once('-').and_then(|(nanos, _)| nanos.parse::<f64>().ok());
        let changed = |entry: &Entry| Changed {
            name: entry.name(&self.root),
            action: entry.action.clone(),
            undoable: entry.other != State::Lost,
            open: false,
            cause: entry.cause.unwrap_or(if entry.foreign { Cause::Other } else { Cause::Call }),
            undone: entry.undone,
        };
        Summary {
            time: nanos.map(|nanos| nanos / 1e9),
            prompt: self.prompt.clone(),
            dir,
            changes: self.entries.iter().map(changed).collect(),
            undone: self.entries.iter().any(|entry| entry.undone),
        }
    }
}
