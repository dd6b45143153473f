//! The folder of kept conversations. It has a folder for each project, and there a file for each
//! conversation. A session locks the file `*.lock` beside the one that it writes to, so no two
//! sessions write to the same one.

use std::{
    collections::HashMap,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{SystemTime, UNIX_EPOCH},
};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::file::{self, Header};
use crate::{
    Error, Homes,
    files::real_path,
    govern::{
        egress::{Scanner, scanner_now},
        workspace::real_root,
    },
    platform::{
        PerProcess,
        files::{private_dir, private_options},
        lock, runtime,
    },
};

const EXTENSION: &str = "jsonl";

/// Tidying claims each file for a moment, which must not be taken for a session that is in it.
static TIDYING: PerProcess<Mutex<()>> = PerProcess::new();

#[derive(Clone, Deserialize)]
pub struct Store {
    root: PathBuf,
    working_dir: PathBuf,
    pub(super) homes: Homes,
    /// How long this project's conversations are kept. With 0, each keeps the time that it was given.
    pub(super) days: f64,
}

#[derive(Serialize)]
pub struct Listed {
    path: PathBuf,
    /// Seconds since 1970, when it was last saved.
    time: f64,
    prompt: String,
    turns: Option<usize>,
    /// A session is writing to it.
    open: bool,
}

/// The right to write to a file, until this is dropped or the process ends.
pub(super) struct Claim {
    pub path: PathBuf,
    _lock: File,
}

impl Claim {
    fn take(path: &Path) -> Result<Self, TryLockError> {
        let file = private_options().create(true).append(true).open(path.with_extension("lock"));
        let file = file.map_err(TryLockError::Error)?;
        file.try_lock()?;
        Ok(Self { path: path.into(), _lock: file })
    }
}

impl Store {
    /// This project's newest conversations, the newest first.
    pub fn list(&self, most: usize) -> Vec<Listed> {
        let (folder, scanner) = (self.folder(), scanner_now(&self.homes));
        let _alone = lock(TIDYING.get());
        self.expire(&folder, true);
        let listed = |(time, path): (SystemTime, PathBuf)| {
            Some(Listed {
                time: time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64(),
                prompt: scanner.mask(&Header::of_file(&path)?.title),
                turns: file::count_turns(&path),
                open: matches!(Claim::take(&path), Err(TryLockError::WouldBlock)),
                path,
            })
        };
        files_in(&folder).into_iter().rev().filter_map(listed).take(most).collect()
    }

    pub fn remove(path: &Path) -> Result<(), Error> {
        fs::remove_file(path).map_err(Error::file(path))?;
        // A session that is still writing to it keeps its lock.
        if Claim::take(path).is_ok() {
            let _ = fs::remove_file(path.with_extension("lock"));
        }
        Ok(())
    }

    pub(super) fn claim_new(&self) -> Result<Claim, Error> {
        let folder = self.folder();
        private_dir(&folder).map_err(Error::file(&folder))?;
        let name =
            format!("{:016x}.{EXTENSION}", fastrand::u64(..) ^ u64::from(std::process::id()));
        Claim::take(&folder.join(name)).map_err(|error| Error::file(&folder)(error.into()))
    }

    /// `None` if the file is not one of this project's, or a session is writing to it.
    pub(super) fn claim(&self, path: &Path) -> Option<Claim> {
        let _alone = lock(TIDYING.get());
        let ours = self.folder().join(path.file_name()?);
        Claim::take(Some(&ours).filter(|ours| real_path(ours) == real_path(path))?).ok()
    }

    /// In the background, deletes the conversations whose time is up, and takes newly learned secrets
    /// out of the project's others. It does so once for each `generation` of secrets.
    pub(super) fn tidy_soon(&self, generation: u64, scanner: Arc<Scanner>) {
        static TIDIED: PerProcess<Mutex<HashMap<PathBuf, u64>>> = PerProcess::new();
        let own = self.folder();
        if lock(TIDIED.get()).insert(own.clone(), generation) == Some(generation) {
            return;
        }
        let (store, Ok(runtime)) = (self.clone(), runtime()) else { return };
        let tidy = move || {
            let _alone = lock(TIDYING.get());
            for folder in fs::read_dir(&store.root).into_iter().flatten().flatten() {
                store.expire(&folder.path(), folder.path() == own);
            }
            for claim in files_in(&own).iter().flat_map(|(_, path)| Claim::take(path)) {
                let _ = file::scrub(&claim.path, &scanner);
            }
        };
        // A thread that the runtime's worker starts has the host's signals blocked.
        runtime.spawn(async { tokio::task::spawn_blocking(tidy).await });
    }

    fn expire(&self, folder: &Path, is_own: bool) {
        for (time, path) in files_in(folder) {
            let days = Some(self.days).filter(|days| is_own && *days > 0.0);
            let days = days.or_else(|| Header::of_file(&path)?.days).unwrap_or(f64::INFINITY);
            if time.elapsed().is_ok_and(|age| age.as_secs_f64() > days * 86_400.0) {
                let _ = Self::remove(&path);
            }
        }
    }

    fn folder(&self) -> PathBuf {
        let project = real_root(&self.working_dir, &self.homes);
        let hash = digest(&SHA256, project.as_os_str().as_encoded_bytes());
        self.root.join(String::from_iter(hash.as_ref()[..8].iter().map(|it| format!("{it:02x}"))))
    }
}

/// The conversations in a folder, each with the time of its last save. The oldest is first.
fn files_in(folder: &Path) -> Vec<(SystemTime, PathBuf)> {
    let dated = |entry: fs::DirEntry| {
        let path =
            Some(entry.path()).filter(|path| path.extension() == Some(EXTENSION.as_ref()))?;
        Some((entry.metadata().ok()?.modified().ok()?, path))
    };
    let mut files =
        Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().filter_map(dated));
    files.sort();
    files
}
