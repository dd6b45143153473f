//! Follows the files through one turn. The walks of the project run while the model thinks.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use super::{
    checkpoint::{self, Before},
    mirror::{Change, MAX_ENTRIES, Mirror},
};
use crate::{
    Error,
    files::{Reader, database_of, real_path, side_files, with_reader},
    govern::workspace::Workspace,
    platform::{PerProcess, blocking, lock},
    protocol::Summary,
    settings::UndoSettings,
};

/// A model that answers sooner than this leaves no time to hide a walk in.
const IDLE: Duration = Duration::from_millis(15);
/// File systems stamp times from a clock that lags.
const SLACK: Duration = Duration::from_millis(25);

pub(super) static TRACKER: PerProcess<Tracker> = PerProcess::new();

#[derive(Default)]
pub(super) struct Tracker {
    mirror: Mutex<Mirror>,
    /// The size of the mirror, readable during a walk.
    bytes: AtomicU64,
    /// The turns that are running. Whichever of them finds a change, all must hear of it.
    open: Mutex<Vec<Weak<Recording>>>,
}

impl Tracker {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

struct Recording {
    tracker: &'static Tracker,
    workspace: Arc<Workspace>,
    settings: UndoSettings,
    audit_file: Option<PathBuf>,
    began: SystemTime,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    based: bool,
    finished: bool,
    /// A call has ended since the last walk.
    stale: bool,
    calls: Vec<Call>,
    before: BTreeMap<PathBuf, Before>,
    too_many_files: bool,
    /// Why a checkpoint is not in the store.
    makeshift: Option<String>,
}

struct Call {
    start: SystemTime,
    end: Option<SystemTime>,
}

impl Call {
    fn spans(&self, time: SystemTime) -> bool {
        time + SLACK >= self.start && self.end.is_none_or(|end| time <= end + SLACK)
    }
}

#[derive(Clone)]
pub(crate) struct Recorder {
    recording: Arc<Recording>,
    /// Whether this turn is the outermost, which saves the checkpoint.
    owner: bool,
}

/// A call that is running. If it is dropped, the call counts as interrupted.
pub(crate) struct OpenCall {
    recording: Arc<Recording>,
    index: usize,
}

#[derive(Default)]
pub(crate) struct Saved {
    pub checkpoint: Option<Summary>,
    /// Says which files an interrupted call was writing.
    pub half_written: Option<String>,
    pub caveat: Option<String>,
}

impl Recorder {
    pub fn new(
        workspace: &Arc<Workspace>,
        settings: &UndoSettings,
        audit_file: Option<&Path>,
    ) -> Self {
        let tracker = TRACKER.get();
        let recording = Arc::new(Recording {
            tracker,
            workspace: workspace.clone(),
            settings: settings.clone(),
            audit_file: audit_file.map(real_path),
            began: SystemTime::now(),
            log: Mutex::default(),
        });
        let mut open = lock(&tracker.open);
        open.retain(|other| other.upgrade().is_some_and(|other| !lock(&other.log).finished));
        open.push(Arc::downgrade(&recording));
        Self { recording, owner: true }
    }

    /// For a turn that one of this turn's calls starts, and that is part of its checkpoint.
    pub fn for_child(&self) -> Self {
        Self { recording: self.recording.clone(), owner: false }
    }

    /// Starts the first walk in the background.
    pub fn begin(&self) {
        let recording = self.recording.clone();
        tokio::task::spawn_blocking(move || recording.with_mirror(|_, _| ()));
    }

    /// Runs `wait`, and looks for the last calls' changes in the meantime.
    pub async fn while_idle<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        if self.owner && lock(&self.recording.log).stale {
            if let Ok(value) = tokio::time::timeout(IDLE, &mut wait).await {
                return value;
            }
            let recording = self.recording.clone();
            tokio::task::spawn_blocking(move || {
                recording.with_mirror(|reader, mirror| recording.catch_up(reader, mirror))
            });
        }
        wait.await
    }

    /// The first of these files that there is no room to keep.
    pub fn too_large(&self, paths: &[PathBuf]) -> Option<PathBuf> {
        let mut total = 0;
        let files = paths
            .iter()
            .flat_map(|path| {
                ignore::WalkBuilder::new(path)
                    .standard_filters(false)
                    .filter_entry(|entry| !entry.path().join("CACHEDIR.TAG").exists())
                    .build()
            })
            .flatten();
        let mut sized = files.filter_map(|entry| {
            Some((entry.metadata().ok().filter(|meta| meta.is_file())?.len(), entry))
        });
        let over = sized.find(|(size, _)| {
            total += size;
            total > self.recording.settings.limit
        });
        over.map(|(_, entry)| entry.into_path())
    }

    /// Waits until the project and these files have been kept.
    pub async fn before_call(&self, mut paths: Vec<PathBuf>) -> Result<OpenCall, Error> {
        let recording = self.recording.clone();
        paths.retain(|path| !recording.workspace.is_private(path, path.is_dir()));
        let ready = paths.is_empty()
            && recording.tracker.mirror.try_lock().is_ok()
            && lock(&recording.log).based;
        if !ready {
            let (recording, paths) = (recording.clone(), paths.clone());
            blocking(move || {
                recording
                    .with_mirror(|reader, mirror| recording.keep(reader, mirror, &paths))
                    .unwrap_or(Ok(()))
            })
            .await?;
        }
        let mut log = lock(&self.recording.log);
        log.calls.push(Call { start: SystemTime::now(), end: None });
        Ok(OpenCall { recording, index: log.calls.len() - 1 })
    }

    pub fn has_calls(&self) -> bool {
        self.owner && !lock(&self.recording.log).calls.is_empty()
    }

    /// Saves the turn's checkpoint. It blocks only if [`Self::has_calls`].
    pub fn finish(&self, prompt: &str) -> Result<Saved, Error> {
        let recording = &self.recording;
        let saved = if self.has_calls() {
            recording.with_mirror(|reader, mirror| recording.save(reader, mirror, prompt))
        } else {
            None
        };
        if self.owner {
            lock(&recording.log).finished = true;
        }
        saved.unwrap_or_else(|| Ok(Saved::default()))
    }
}

impl OpenCall {
    /// After a time-out, says which files may be half written.
    pub async fn end(self, timed_out: bool) -> Option<String> {
        let Self { recording, index } = self;
        if timed_out {
            let stop = move || {
                recording.with_mirror(|reader, mirror| recording.stop_call(reader, mirror, index))
            };
            return blocking(stop).await.flatten();
        }
        let mut log = lock(&recording.log);
        log.calls[index].end = Some(SystemTime::now());
        log.stale = true;
        None
    }
}

impl Recording {
    /// Runs `work` on the mirror once that shows the start of this turn, unless the turn is over.
    fn with_mirror<T: Send>(
        &self,
        work: impl FnOnce(&Reader, &mut Mirror) -> T + Send,
    ) -> Option<T> {
        let mirror = &mut *lock(&self.tracker.mirror);
        let Log { based, finished, .. } = *lock(&self.log);
        if finished {
            return None;
        }
        let value = with_reader(|reader| {
            if !based {
                // The changes that another turn has made so far must not be lost in the new start.
                for other in self.running().iter().filter(|other| lock(&other.log).based) {
                    self.note(mirror.sync(reader, &other.workspace));
                }
                let too_many_files = mirror.rebase(reader, &self.workspace, self.settings.limit);
                let mut log = lock(&self.log);
                (log.based, log.too_many_files) = (true, too_many_files);
            }
            work(reader, mirror)
        });
        self.tracker.bytes.store(mirror.bytes, Ordering::Relaxed);
        Some(value)
    }

    fn keep(&self, reader: &Reader, mirror: &mut Mirror, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths {
            self.note(
                mirror
                    .keep(reader, &self.workspace, path, self.settings.limit)
                    .map_err(Error::file(path))?,
            );
        }
        Ok(())
    }

    fn catch_up(&self, reader: &Reader, mirror: &mut Mirror) {
        if std::mem::take(&mut lock(&self.log).stale) {
            self.note(mirror.sync(reader, &self.workspace));
        }
    }

    fn running(&self) -> Vec<Arc<Recording>> {
        let open = lock(&self.tracker.open);
        open.iter().filter_map(Weak::upgrade).filter(|other| !lock(&other.log).finished).collect()
    }

    fn note(&self, changes: Vec<Change>) {
        for recording in self.running().iter().filter(|other| lock(&other.log).based) {
            recording.note_own(changes.clone());
        }
    }

    /// A file that changed while no call ran was changed by someone else, such as the user in an
    /// editor. It is kept all the same, since a file server's clock may be a little off.
    fn note_own(&self, changes: Vec<Change>) {
        let log = &mut *lock(&self.log);
        for Change { path, before, after } in
            changes.into_iter().filter(|change| Some(&change.path) != self.audit_file.as_ref())
        {
            let between_calls = |time: SystemTime| {
                (self.began..=SystemTime::now()).contains(&time)
                    && !log.calls.iter().any(|call| call.spans(time))
            };
            let foreign = log.calls.is_empty()
                || after.file().is_some_and(|file| between_calls(file.changed));
            match log.before.get_mut(&path) {
                Some(earlier) if !earlier.foreign => earlier.touched |= foreign,
                Some(_) if foreign => {}
                _ => drop(log.before.insert(
                    path,
                    Before { seen: before, foreign, touched: false, through_side_files: false },
                )),
            }
        }
    }

    /// Ends a call that was stopped part-way, and says which files it may have been writing. They
    /// stay as they are, as in plain R: they may hold the finished part of a long job.
    fn stop_call(&self, reader: &Reader, mirror: &mut Mirror, index: usize) -> Option<String> {
        const MAX_NAMED: usize = 10;
        let changes = mirror.sync(reader, &self.workspace);
        let start = lock(&self.log).calls[index].start;
        let mut names: Vec<_> = changes
            .iter()
            .filter(|change| change.after.file().is_some_and(|file| file.changed + SLACK >= start))
            .filter(|change| Some(&change.path) != self.audit_file.as_ref())
            .map(|change| change.path.strip_prefix(self.workspace.root()).unwrap_or(&change.path))
            .map(|path| path.display().to_string())
            .collect();
        lock(&self.log).calls[index].end = Some(SystemTime::now());
        self.note(changes);
        names.sort();
        let others = names.drain(MAX_NAMED.min(names.len())..).count();
        let more = if others > 0 { format!(" and {others} more") } else { String::new() };
        (!names.is_empty()).then(|| {
            format!(
                "The stopped call may have left these half written: {}{more}.",
                names.join(", ")
            )
        })
    }

    fn save(&self, reader: &Reader, mirror: &mut Mirror, prompt: &str) -> Result<Saved, Error> {
        let stopped = lock(&self.log).calls.iter().position(|call| call.end.is_none());
        let half_written = stopped.and_then(|index| self.stop_call(reader, mirror, index));
        self.catch_up(reader, mirror);
        // The user may have saved one of the changed files since the last walk.
        let changed: Vec<PathBuf> =
            lock(&self.log).before.keys().filter(|path| path.is_file()).cloned().collect();
        for path in changed {
            self.note(mirror.keep(reader, &self.workspace, &path, 0).unwrap_or_default());
        }
        let before = {
            let mut log = lock(&self.log);
            log.finished = true;
            std::mem::take(&mut log.before)
        };
        let checkpoint = self.write(reader, mirror, prompt, &as_whole_databases(before, mirror))?;
        let mut log = lock(&self.log);
        let crowded = log.too_many_files.then(|| format!("The project has over {MAX_ENTRIES} files, so undo covers only the files that a call names."));
        let caveat = log.makeshift.take().or(crowded);
        Ok(Saved { checkpoint, half_written, caveat })
    }

    /// The old contents are in the temporary folder already, so a checkpoint there takes little room.
    fn write(
        &self,
        reader: &Reader,
        mirror: &Mirror,
        prompt: &str,
        before: &BTreeMap<PathBuf, Before>,
    ) -> Result<Option<Summary>, Error> {
        let save = |store: &Path| {
            checkpoint::save(
                reader,
                prompt,
                store,
                self.workspace.root(),
                self.began - SLACK,
                before,
            )
        };
        let saved = save(&self.settings.store).or_else(|_| {
            mirror.give_up_spare();
            save(&self.settings.store)
        });
        saved.or_else(|error| {
            let caveat =
                format!("This turn's changes to files can be undone only until R ends. {error}");
            lock(&self.log).makeshift = Some(caveat);
            save(&self.workspace.places.temp.join("hal-undo"))
        })
    }
}

/// Counts a change to a side file as a change to its database. A copy of a database that had a side
/// file lacks its latest changes, so such a copy is not kept.
fn as_whole_databases(
    mut before: BTreeMap<PathBuf, Before>,
    mirror: &Mirror,
) -> BTreeMap<PathBuf, Before> {
    let had_contents = |path: PathBuf| {
        let seen = before.get(&path).map(|old| &old.seen).or_else(|| mirror.seen(&path));
        seen.and_then(|seen| seen.stat.file()).is_some_and(|file| file.size > 0)
    };
    let is_file = |path: &PathBuf| path.is_file() || had_contents(path.clone());
    let sides: Vec<_> = before
        .keys()
        .filter_map(|path| Some((path.clone(), database_of(path).filter(is_file)?)))
        .collect();
    let incomplete: Vec<PathBuf> = before
        .keys()
        .chain(sides.iter().map(|(_, database)| database))
        .filter(|path| side_files(path).any(had_contents))
        .cloned()
        .collect();
    for (side, database) in sides {
        // Merely reading an SQLite database writes its shared memory, and makes an empty log.
        let holds_changes = !side.to_string_lossy().ends_with("-shm")
            && side.metadata().is_ok_and(|meta| meta.len() > 0);
        let Some(side) = before.remove(&side).filter(|_| holds_changes) else { continue };
        let seen = mirror.seen(&database).cloned().unwrap_or_default();
        before.entry(database).or_insert(Before { seen, ..side }).through_side_files = true;
    }
    for path in incomplete {
        before.entry(path).and_modify(|old| old.seen.copy = None);
    }
    before
}
