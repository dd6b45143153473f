//! Follows the files through one turn.
//!
//! A call *claims* each file just before it writes it, and the old contents are kept then. Walks of
//! the project find what changed with no claim. They run while the model thinks, and round a program.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use super::{
    Background, checkpoint,
    log::Log,
    mirror::{Change, MAX_ENTRIES, Mirror, is_scratch},
    state::{Seen, Stat},
    target::{Listings, Target},
};
use crate::{
    Error,
    files::{Reader, real_path, with_reader},
    govern::workspace::Workspace,
    platform::{OwnFiles, PerProcess, blocking, lock},
    protocol::{Cause, Summary},
    settings::UndoSettings,
};

/// A model that answers sooner than this leaves no time to hide a walk in.
const IDLE: Duration = Duration::from_millis(15);
/// The first call waits for this much of the mirror to be copied, which is all of most projects.
const FIRST_FILES: usize = 2000;
const FIRST_BYTES: u64 = 32 << 20;
/// The most files that a message names.
const MAX_NAMED: usize = 10;

pub(super) static TRACKER: PerProcess<Tracker> = PerProcess::new();

#[derive(Default)]
pub(super) struct Tracker {
    mirror: Mutex<Mirror>,
    /// The size of the mirror, readable during a walk.
    bytes: AtomicU64,
    /// The turns that are running. Whichever of them finds a change, all must hear of it.
    running: Mutex<Vec<Weak<Recording>>>,
}

impl Tracker {
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Walks the project, and tells each turn that is running what has changed.
    fn sync(&self, reader: &Reader, mirror: &mut Mirror, workspace: &Workspace) -> Vec<Change> {
        let changes = mirror.sync(reader, workspace);
        self.turns().iter().for_each(|turn| lock(&turn.log).note_found(&changes));
        changes
    }

    fn turns(&self) -> Vec<Arc<Recording>> {
        let running = lock(&self.running);
        running
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|turn| !turn.finished.load(Relaxed))
            .collect()
    }
}

struct Recording {
    tracker: &'static Tracker,
    workspace: Arc<Workspace>,
    settings: UndoSettings,
    audit_file: Option<PathBuf>,
    began: SystemTime,
    /// Whether the mirror shows the start of this turn.
    based: AtomicBool,
    finished: AtomicBool,
    /// What the user should know of the checkpoint.
    caveat: Mutex<Option<String>>,
    /// Lock the mirror first, if both are needed.
    log: Mutex<Log>,
}

#[derive(Clone)]
pub(crate) struct Recorder {
    recording: Arc<Recording>,
    /// Whether this turn is the outermost, which saves the checkpoint.
    owner: bool,
}

/// A file whose old contents can't be kept.
pub(crate) struct NotKept {
    pub path: PathBuf,
    /// Completes "The file …".
    pub why: String,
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
        let recording = Arc::new(Recording {
            tracker: TRACKER.get(),
            workspace: workspace.clone(),
            settings: settings.clone(),
            audit_file: audit_file.map(real_path),
            began: SystemTime::now(),
            based: AtomicBool::new(false),
            finished: AtomicBool::new(false),
            caveat: Mutex::default(),
            log: Mutex::default(),
        });
        Self { recording, owner: true }
    }

    /// For a turn that one of this turn's calls starts, and that is part of its checkpoint.
    pub fn for_child(&self) -> Self {
        Self { recording: self.recording.clone(), owner: false }
    }

    /// Starts the first walk in the background, and then the copying.
    pub fn begin(&self) {
        let recording = self.recording.clone();
        tokio::task::spawn_blocking(move || {
            with_reader(|reader| {
                recording.with_mirror(reader, |_| ());
                recording.copy_until(reader, None);
            })
        });
    }

    /// Runs `wait`, and looks for the last calls' changes in the meantime.
    pub async fn while_idle<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        if self.owner && lock(&self.recording.log).needs_walk() {
            if let Ok(value) = tokio::time::timeout(IDLE, &mut wait).await {
                return value;
            }
            let recording = self.recording.clone();
            tokio::task::spawn_blocking(move || {
                with_reader(|reader| {
                    recording.with_mirror(reader, |mirror| recording.catch_up(reader, mirror));
                    recording.copy_until(reader, None);
                })
            });
        }
        wait.await
    }

    /// The first file at or in these paths that there is no room to keep.
    pub fn too_large(&self, paths: &[PathBuf]) -> Option<PathBuf> {
        let walk = |path| {
            ignore::WalkBuilder::new(path)
                .standard_filters(false)
                .filter_entry(|entry| !entry.path().join("CACHEDIR.TAG").exists())
                .build()
        };
        let mut total = 0;
        let over = paths.iter().flat_map(walk).flatten().find(|entry| {
            total +=
                entry.metadata().ok().filter(|meta| meta.is_file()).map_or(0, |meta| meta.len());
            total > self.recording.settings.limit
        });
        over.map(ignore::DirEntry::into_path)
    }

    /// Starts a call that writes these files, or whose program may write in these folders. If the
    /// turn ends before [`Self::end_call`], the call counts as interrupted.
    pub async fn start_call(&self, paths: Vec<PathBuf>) -> Result<(), NotKept> {
        let recording = &self.recording;
        let left_open = std::mem::take(&mut lock(&recording.log).left_open);
        if paths.is_empty() && left_open.is_empty() && recording.based.load(Relaxed) {
            // A walk that is under way would take this call's changes for someone else's.
            if let Ok(_idle) = recording.tracker.mirror.try_lock() {
                lock(&recording.log).start_call();
                return Ok(());
            }
        }
        let recorder = self.clone();
        let prepare = move |reader: &Reader| {
            let recording = &recorder.recording;
            let (dirs, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
            recording.with_mirror(reader, |mirror| {
                // A claim would hide what an earlier call did to the same file unseen.
                if !files.is_empty() {
                    recording.catch_up(reader, mirror);
                }
                for path in dirs.iter().flat_map(|dir| mirror.uncopied_in(dir)).collect::<Vec<_>>()
                {
                    let _ = Stat::of(&path).and_then(|stat| mirror.keep(reader, &path, stat));
                }
                lock(&recording.log).start_call();
            });
            let _ = recording.claim(reader, left_open.into_iter().map(Target::file), Room::Ignore);
            let claimed =
                recording.claim(reader, files.into_iter().map(Target::file), Room::Approved);
            claimed.inspect_err(|_| drop(lock(&recording.log).end_call()))
        };
        blocking(move || with_reader(prepare)).await
    }

    /// Keeps the old contents of what the running call is about to write. With `anyway`, what can't
    /// be kept is only noted, so that it can be named as lost.
    pub fn claim(&self, target: Target, anyway: bool) -> Result<(), NotKept> {
        let known =
            |log: &Log| log.running.last().is_some_and(|call| call.targets.contains(&target));
        if known(&lock(&self.recording.log)) {
            return Ok(());
        }
        let room = if anyway { Room::Ignore } else { Room::Needed };
        with_reader(|reader| self.recording.claim(reader, [target], room))
    }

    /// Notes a path that the running call may change with no claim. No copy is made for it.
    pub fn name(&self, path: PathBuf) {
        lock(&self.recording.log).running.last_mut().map(|call| call.named.insert(path));
    }

    /// The running call has been seen to read this path, which explains why it names it.
    pub fn read(&self, path: &Path) {
        lock(&self.recording.log).running.last_mut().map(|call| call.named.remove(path));
    }

    /// Gets ready for a program of the running call that can write in these folders. It works for
    /// about as long as `slice`, and returns `false` if it must be called again.
    pub fn prepare_program(&self, reach: &[PathBuf], slice: Duration) -> bool {
        let recording = &self.recording;
        if lock(&recording.log).running.last().is_none_or(|call| call.program.is_some()) {
            return true;
        }
        with_reader(|reader| {
            let ready = recording.copy_until(reader, Some(Instant::now() + slice));
            if ready {
                // What has changed up to now is not the program's doing.
                recording.with_mirror(reader, |mirror| {
                    recording.tracker.sync(reader, mirror, &recording.workspace)
                });
                while !recording.copy_until(reader, None) {}
                lock(&recording.log)
                    .running
                    .last_mut()
                    .map(|call| call.program.insert(reach.into()));
            }
            ready
        })
    }

    /// Notes a program that can write in these folders, and that runs on after its call.
    pub fn start_background(&self, reach: Vec<PathBuf>) -> Background {
        let background = Background::start(reach);
        lock(&self.recording.log).background.push(background.0.clone());
        background
    }

    /// The private files and folders that the walk of the project has come upon.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let Recording { tracker, workspace, .. } = &*self.recording;
        let mirror = lock(&tracker.mirror);
        mirror
            .unseen
            .iter()
            .filter(|path| workspace.is_private(path, path.is_dir()))
            .cloned()
            .collect()
    }

    /// Ends the running call, and returns the paths that it has written or deleted.
    pub async fn end_call(&self) -> Vec<PathBuf> {
        let recording = self.recording.clone();
        let wrote_nothing = lock(&recording.log)
            .running
            .last()
            .is_none_or(|call| call.targets.is_empty() && call.program.is_none());
        if wrote_nothing {
            lock(&recording.log).end_call();
            return Vec::new();
        }
        let settle = move |reader: &Reader| {
            recording.with_mirror(reader, |mirror| recording.settle(reader, mirror))
        };
        blocking(move || with_reader(settle)).await.unwrap_or_default()
    }

    /// Says which of the paths that a stopped call changed may be half written.
    pub fn half_written(&self, changed: &[PathBuf]) -> Option<String> {
        self.recording.half_written(changed)
    }

    /// Lines that tell a model which of these paths its call wrote, and which it deleted.
    pub fn describe(&self, changed: &[PathBuf]) -> Vec<String> {
        let size = |path: &Path| match path.metadata().map_or(0, |meta| meta.len()) {
            bytes @ ..10_000 => format!(" ({bytes} B)"),
            bytes @ ..10_000_000 => format!(" ({} kB)", bytes / 1000),
            bytes => format!(" ({} MB)", bytes / 1_000_000),
        };
        let wrote = self.recording.names(changed, Path::is_file, size);
        let is_gone = |path: &Path| path.symlink_metadata().is_err();
        let deleted = self.recording.names(changed, is_gone, |_| String::new());
        let line = |(verb, names): (&str, Option<String>)| Some(format!("[{verb}: {}]", names?));
        [("wrote", wrote), ("deleted", deleted)].into_iter().filter_map(line).collect()
    }

    pub fn has_calls(&self) -> bool {
        self.owner && lock(&self.recording.log).has_calls
    }

    /// Saves the turn's checkpoint. It blocks only if [`Self::has_calls`].
    pub fn finish(&self, prompt: &str) -> Result<Saved, Error> {
        let recording = &self.recording;
        let save = |reader: &Reader| {
            recording.with_mirror(reader, |mirror| recording.save(reader, mirror, prompt))
        };
        let saved = self.has_calls().then(|| with_reader(save)).flatten();
        recording.finished.fetch_or(self.owner, Relaxed);
        saved.unwrap_or_else(|| Ok(Saved::default()))
    }
}

/// What to do about a file that can't be kept.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    /// Fail, and claim nothing.
    Needed,
    /// The user has been asked if it is too large, so fail only if its copy does.
    Approved,
    Ignore,
}

impl Recording {
    /// Runs `work` on the mirror once that shows the start of this turn, unless the turn is over.
    fn with_mirror<T>(
        self: &Arc<Self>,
        reader: &Reader,
        work: impl FnOnce(&mut Mirror) -> T,
    ) -> Option<T> {
        let mirror = &mut *lock(&self.tracker.mirror);
        if self.finished.load(Relaxed) {
            return None;
        }
        if !self.based.load(Relaxed) {
            self.rebase(reader, mirror);
        }
        let value = work(mirror);
        self.tracker.bytes.store(mirror.bytes, Relaxed);
        Some(value)
    }

    fn rebase(self: &Arc<Self>, reader: &Reader, mirror: &mut Mirror) {
        // What has changed during another turn must not be lost in the new start.
        let others = self.tracker.turns();
        if let Some(other) = others.first() {
            self.tracker.sync(reader, mirror, &other.workspace);
        }
        *lock(&self.tracker.running) = others.iter().chain([self]).map(Arc::downgrade).collect();
        if mirror.rebase(reader, &self.workspace, self.settings.limit) {
            *lock(&self.caveat) = Some(format!(
                "The project has over {MAX_ENTRIES} files, so undo does not cover what other programs write."
            ));
        }
        let mut room = FIRST_BYTES;
        for _ in 0..FIRST_FILES {
            let Some(job) = mirror.take_job(room) else { break };
            room = room.saturating_sub(job.size());
            mirror.finish_job(&job, job.run(reader));
        }
        self.based.store(true, Relaxed);
    }

    /// Makes the mirror's copies until there are no more, the turn ends or the time is up. Returns
    /// whether there is nothing left to wait for.
    fn copy_until(&self, reader: &Reader, deadline: Option<Instant>) -> bool {
        let mirror = || lock(&self.tracker.mirror);
        while !self.finished.load(Relaxed) && deadline.is_none_or(|end| Instant::now() < end) {
            let Some(job) = mirror().take_job(u64::MAX) else {
                if mirror().is_full() {
                    return true;
                }
                // Another thread is making the last copy.
                std::thread::sleep(Duration::from_millis(1));
                return false;
            };
            // A claim takes the same lock, so it never mistakes this copy for a file open in R.
            // The pause lets a claim that is waiting go first.
            let held = reader.shares_descriptors().then(|| {
                std::thread::sleep(Duration::from_micros(50));
                mirror()
            });
            let copied = job.run(reader);
            let mut mirror = held.unwrap_or_else(mirror);
            mirror.finish_job(&job, copied);
            self.tracker.bytes.store(mirror.bytes, Relaxed);
        }
        self.finished.load(Relaxed)
    }

    fn catch_up(&self, reader: &Reader, mirror: &mut Mirror) {
        if lock(&self.log).needs_walk() {
            self.tracker.sync(reader, mirror, &self.workspace);
        }
    }

    /// Whether undo has anything to do with this path.
    fn follows(&self, path: &Path) -> bool {
        !is_scratch(path)
            && self.audit_file.as_deref() != Some(path)
            && !self.workspace.is_private(path, path.is_dir())
    }

    fn claim(
        self: &Arc<Self>,
        reader: &Reader,
        targets: impl IntoIterator<Item = Target>,
        room: Room,
    ) -> Result<(), NotKept> {
        let claim_all = |mirror: &mut Mirror| {
            let Log { running, kept_bytes, changed, .. } = &mut *lock(&self.log);
            let Some(call) = running.last_mut() else { return Ok(()) };
            for target in targets {
                let mut paths = target.paths(&mut call.listings);
                paths.retain(|path| !call.claimed.contains_key(path) && self.follows(path));
                // Of a file that the turn has already changed, the first contents have been kept.
                let is_kept = |path: &Path| {
                    changed.get(path).is_some_and(|file| file.cause >= Cause::Program)
                };
                let states =
                    paths.into_iter().filter_map(|path| Some((Stat::of(&path).ok()?, path)));
                let states: Vec<_> = states.collect();
                let sizes =
                    states.iter().filter(|(_, path)| !is_kept(path)).map(|(stat, _)| stat.size());
                if room == Room::Needed && *kept_bytes + sizes.sum::<u64>() > self.settings.limit {
                    return Err(NotKept {
                        path: target.path,
                        why: "is too large to keep for undo".into(),
                    });
                }
                for (stat, path) in states {
                    let wanted =
                        !is_kept(&path) && *kept_bytes + stat.size() <= self.settings.limit;
                    let seen = match wanted.then(|| mirror.keep(reader, &path, stat.clone())) {
                        Some(Ok(seen)) => seen,
                        Some(Err(error)) if room.minds(&error) => {
                            return Err(NotKept {
                                path,
                                why: format!("can't be kept for undo ({error})"),
                            });
                        }
                        _ => Seen::without_copy(stat),
                    };
                    *kept_bytes += seen.bytes();
                    call.claimed.insert(path, seen);
                }
                call.targets.insert(target);
            }
            Ok(())
        };
        self.with_mirror(reader, claim_all).unwrap_or(Ok(()))
    }

    /// Ends the running call, and returns the paths that it has changed.
    fn settle(&self, reader: &Reader, mirror: &mut Mirror) -> Vec<PathBuf> {
        let mut written = Vec::new();
        let mut log = lock(&self.log);
        let Some(call) = log.running.last_mut() else { return written };
        let (mut claimed, ran_program) =
            (std::mem::take(&mut call.claimed), call.program.is_some());
        // Whatever is in a target's extent now, and was not before, is new.
        let mut listings = Listings::default();
        for path in call.targets.iter().flat_map(|target| target.paths(&mut listings)) {
            if !claimed.contains_key(&path) && self.follows(&path) {
                claimed.insert(path, Seen::default());
            }
        }
        let open = OwnFiles::list();
        for (path, mut before) in claimed {
            let Ok(after) = Stat::of(&path) else { continue };
            mirror.look(reader, &path, after.clone());
            log.left_open.extend(open.contains(&path).then(|| path.clone()));
            if before.is_current(reader, &path, &after) {
                log.kept_bytes -= before.bytes();
            } else {
                written.push(path.clone());
                log.note(Change { path, before, after }, Cause::Call);
            }
        }
        drop(log);
        if ran_program {
            let found = self.tracker.sync(reader, mirror, &self.workspace).into_iter();
            let log = lock(&self.log);
            written.extend(
                found.filter(|change| !log.may_be_earlier_job(change)).map(|change| change.path),
            );
        }
        lock(&self.log).end_call();
        written
    }

    /// A stop changes no file, as in plain R: these may hold the finished part of a long job.
    fn half_written(&self, changed: &[PathBuf]) -> Option<String> {
        let names = self.names(changed, Path::is_file, |_| String::new())?;
        Some(format!("The stopped call may have left these half written: {names}."))
    }

    /// Lists the first of the paths that are `wanted`, each with its `detail`. `None` if none is.
    fn names(
        &self,
        paths: &[PathBuf],
        wanted: impl Fn(&Path) -> bool,
        detail: impl Fn(&Path) -> String,
    ) -> Option<String> {
        let paths: BTreeSet<_> =
            paths.iter().filter(|path| wanted(path) && self.follows(path)).collect();
        let name = |path: &&PathBuf| {
            let short = path.strip_prefix(self.workspace.root()).unwrap_or(path);
            format!("{}{}", short.display(), detail(path))
        };
        let names = Vec::from_iter(paths.iter().take(MAX_NAMED).map(name)).join(", ");
        let others = paths.len().saturating_sub(MAX_NAMED);
        let more = if others > 0 { format!(" and {others} more") } else { String::new() };
        (!paths.is_empty()).then(|| names + &more)
    }

    fn save(&self, reader: &Reader, mirror: &mut Mirror, prompt: &str) -> Result<Saved, Error> {
        let mut written = Vec::new();
        while !lock(&self.log).running.is_empty() {
            written.extend(self.settle(reader, mirror));
        }
        self.catch_up(reader, mirror);
        self.finished.store(true, Relaxed);
        let mut log = std::mem::take(&mut *lock(&self.log));
        log.changed.retain(|path, _| self.audit_file.as_ref() != Some(path));
        log.join_databases(mirror);
        // The call may have written through a connection that was open before the turn.
        let open = (!log.changed.is_empty()).then(OwnFiles::list);
        for (path, file) in &mut log.changed {
            if file.cause == Cause::Unknown && open.as_ref().is_some_and(|open| open.contains(path))
            {
                (file.cause, file.shared) = (Cause::Call, true);
            }
        }

        let turn = checkpoint::Turn { root: self.workspace.root(), prompt, began: self.began };
        let save = |store: &Path| checkpoint::save(reader, store, &turn, &log.changed);
        let saved = save(&self.settings.store).or_else(|_| {
            mirror.give_up_spare();
            save(&self.settings.store)
        });
        // The old contents are in the temporary folder already, so a checkpoint there takes little room.
        let checkpoint = saved.or_else(|error| {
            let caveat =
                format!("This turn's changes to files can be undone only until R ends. {error}");
            *lock(&self.caveat) = Some(caveat);
            save(&self.workspace.places.temp.join("hal-undo"))
        })?;
        Ok(Saved {
            checkpoint,
            half_written: self.half_written(&written),
            caveat: lock(&self.caveat).take(),
        })
    }
}

impl Room {
    fn minds(self, error: &io::Error) -> bool {
        // The write itself then fails, with a better message.
        let refused_later =
            matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy);
        self == Self::Needed || (self == Self::Approved && !refused_later)
    }
}
