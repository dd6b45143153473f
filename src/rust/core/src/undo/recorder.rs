//! Follows the files through one turn. The walks of the project run while the model thinks.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use super::{
    checkpoint::{self, Before, Summary},
    mirror::{Change, MAX_ENTRIES, Mirror, Stat},
};
use crate::{
    Error, Settings,
    govern::workspace::Workspace,
    process::{blocking, lock},
    settings::UndoSettings,
};

/// A model that answers sooner than this leaves no time to hide a walk in.
const IDLE: Duration = Duration::from_millis(15);
/// File systems stamp times from a clock that lags.
const SLACK: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Tracker {
    mirror: Mutex<Mirror>,
    /// The size of the mirror, readable during a walk.
    bytes: AtomicU64,
    /// A turn that a tool starts is part of the turn that called the tool.
    open: Mutex<Weak<Recording>>,
}

impl Tracker {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

struct Recording {
    tracker: Arc<Tracker>,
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
    put_back: Vec<Summary>,
    too_many_files: bool,
    /// Why a checkpoint is not in the store.
    makeshift: Option<String>,
}

struct Call {
    start: SystemTime,
    end: Option<SystemTime>,
    named: HashSet<PathBuf>,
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
    pub put_back: Vec<Summary>,
    /// Which files an interrupt had put back.
    pub message: Option<String>,
    pub caveat: Option<String>,
}

impl Recorder {
    pub fn new(tracker: &Arc<Tracker>, workspace: &Arc<Workspace>, settings: &Settings) -> Self {
        let mut open = lock(&tracker.open);
        if let Some(recording) = open.upgrade().filter(|outer| !lock(&outer.log).finished) {
            return Self { recording, owner: false };
        }
        let recording = Arc::new(Recording {
            tracker: tracker.clone(),
            workspace: workspace.clone(),
            settings: settings.undo.clone(),
            audit_file: settings.audit_file.as_deref().map(crate::govern::workspace::real_path),
            began: SystemTime::now(),
            log: Mutex::default(),
        });
        *open = Arc::downgrade(&recording);
        Self { recording, owner: true }
    }

    /// Starts the first walk in the background.
    pub fn begin(&self) {
        let recording = self.recording.clone();
        tokio::task::spawn_blocking(move || recording.with_mirror(|_| ()));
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
                recording.with_mirror(|mirror| recording.catch_up(mirror))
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
                recording.with_mirror(|mirror| recording.keep(mirror, &paths)).unwrap_or(Ok(()))
            })
            .await?;
        }
        let mut log = lock(&self.recording.log);
        log.calls.push(Call {
            start: SystemTime::now(),
            end: None,
            named: paths.into_iter().collect(),
        });
        Ok(OpenCall { recording, index: log.calls.len() - 1 })
    }

    pub fn has_calls(&self) -> bool {
        self.owner && !lock(&self.recording.log).calls.is_empty()
    }

    /// Saves the turn's checkpoint. It blocks only if [`Self::has_calls`].
    pub fn finish(&self) -> Result<Saved, Error> {
        let recording = &self.recording;
        let saved = if self.has_calls() {
            recording.with_mirror(|mirror| recording.save(mirror))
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
    /// After a time-out, says which files were put back.
    pub async fn end(self, timed_out: bool) -> Result<Option<String>, Error> {
        let Self { recording, index } = self;
        if timed_out {
            return Ok(blocking(move || {
                recording.with_mirror(|mirror| recording.put_back(mirror, index)).flatten()
            })
            .await);
        }
        let mut log = lock(&recording.log);
        log.calls[index].end = Some(SystemTime::now());
        log.stale = true;
        Ok(None)
    }
}

impl Recording {
    /// Runs `work` on the mirror once that shows the start of this turn, unless the turn is over.
    fn with_mirror<T>(&self, work: impl FnOnce(&mut Mirror) -> T) -> Option<T> {
        let mut mirror = lock(&self.tracker.mirror);
        let Log { based, finished, .. } = *lock(&self.log);
        if finished {
            return None;
        }
        if !based {
            let too_many_files = mirror.rebase(&self.workspace, self.settings.limit);
            let mut log = lock(&self.log);
            (log.based, log.too_many_files) = (true, too_many_files);
        }
        let value = work(&mut mirror);
        self.tracker.bytes.store(mirror.bytes, Ordering::Relaxed);
        Some(value)
    }

    fn keep(&self, mirror: &mut Mirror, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths {
            self.note(
                mirror
                    .keep(&self.workspace, path, self.settings.limit)
                    .map_err(Error::file(path))?,
            );
        }
        Ok(())
    }

    fn catch_up(&self, mirror: &mut Mirror) {
        if std::mem::take(&mut lock(&self.log).stale) {
            self.note(mirror.sync(&self.workspace));
        }
    }

    /// A file that changed while no call ran was changed by someone else, such as the user in an
    /// editor. It is kept all the same, since a file server's clock may be a little off.
    fn note(&self, changes: Vec<Change>) {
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
                _ => {
                    drop(log.before.insert(path, Before { seen: before, foreign, touched: false }))
                }
            }
        }
    }

    /// Restores the files that a stopped call changed, as a checkpoint that can be redone. New
    /// files that it did not name stay: they may be the finished part of a long job.
    fn put_back(&self, mirror: &mut Mirror, index: usize) -> Option<String> {
        let changes = mirror.sync(&self.workspace);
        let mut log = lock(&self.log);
        log.calls[index].end = Some(SystemTime::now());
        let call = &log.calls[index];
        let was_writing = |change: &Change| {
            let kept = change.before.copy.is_some()
                || (change.before.stat == Stat::Absent && call.named.contains(&change.path));
            let earlier_call = |file: &super::mirror::FileStat| {
                log.calls[..index].iter().any(|other| other.spans(file.changed))
                    && file.changed < call.start
            };
            kept && change.after.file().is_some_and(|file| {
                (call.spans(file.changed) && !earlier_call(file))
                    || call.named.contains(&change.path)
            })
        };
        let (writing, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(was_writing);
        drop(log);
        self.note(others);

        let before = writing.iter().map(|change| {
            (
                change.path.clone(),
                Before { seen: change.before.clone(), foreign: false, touched: false },
            )
        });
        let summary = self.write(mirror, &before.collect()).ok().flatten();
        let swapped =
            summary.as_ref().and_then(|summary| checkpoint::swap(&summary.dir, true, false).ok());
        let done = swapped.unwrap_or_default().done;
        let paths: HashSet<_> = done.iter().map(|name| self.workspace.root().join(name)).collect();
        for path in &paths {
            let _ = mirror
                .keep(&self.workspace, path, self.settings.limit)
                .or_else(|_| mirror.keep(&self.workspace, path, 0));
        }
        // What could not be put back, as on a full disk, is left for the turn's own checkpoint.
        self.note(writing.into_iter().filter(|change| !paths.contains(&change.path)).collect());
        let summary = summary?;
        if done.is_empty() {
            let _ = fs::remove_dir_all(&summary.dir);
            return None;
        }
        lock(&self.log).put_back.push(summary);
        Some(format!("Put back the files that the stopped call was writing: {}.", done.join(", ")))
    }

    fn save(&self, mirror: &mut Mirror) -> Result<Saved, Error> {
        let stopped = lock(&self.log).calls.iter().position(|call| call.end.is_none());
        let message = stopped.and_then(|index| self.put_back(mirror, index));
        self.catch_up(mirror);
        // The user may have saved one of the changed files since the last walk.
        let changed: Vec<PathBuf> =
            lock(&self.log).before.keys().filter(|path| path.is_file()).cloned().collect();
        for path in changed {
            self.note(mirror.keep(&self.workspace, &path, 0).unwrap_or_default());
        }
        let before = {
            let mut log = lock(&self.log);
            log.finished = true;
            std::mem::take(&mut log.before)
        };
        let checkpoint = self.write(mirror, &before)?;
        let mut log = lock(&self.log);
        let crowded = log.too_many_files.then(|| format!("The project has over {MAX_ENTRIES} files, so undo covers only the files that a call names."));
        let caveat = log.makeshift.take().or(crowded);
        Ok(Saved { checkpoint, put_back: std::mem::take(&mut log.put_back), message, caveat })
    }

    /// The old contents are in the temporary folder already, so a checkpoint there takes little room.
    fn write(
        &self,
        mirror: &Mirror,
        before: &BTreeMap<PathBuf, Before>,
    ) -> Result<Option<Summary>, Error> {
        let save = |store: &Path| {
            checkpoint::save(store, self.workspace.root(), self.began - SLACK, before)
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
