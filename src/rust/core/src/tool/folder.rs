//! The file tools as a pipeline's `Files` provider uses them: kept to one folder, and with whole
//! results, since these go to R and not to a model.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use grep_searcher::sinks::Lossy;
use ignore::DirEntry;
use serde::{Deserialize, Serialize};

use super::{
    edit::{self, MAX_FILE},
    grep,
    located::Located,
    walk::{Stoppable, Walk},
};
use crate::{
    Error,
    files::{Reader, real_path, with_reader, write},
    govern::{
        egress::{PLACEHOLDER, secrets},
        workspace::Workspace,
    },
    platform::lock,
    settings::{Homes, Places},
};

#[derive(Deserialize)]
pub struct FolderSettings {
    root: PathBuf,
    homes: Homes,
    working_dir: PathBuf,
    private: Vec<String>,
    /// The most files or lines in a result.
    max_rows: usize,
    /// How long a walk may take.
    seconds: f64,
}

pub struct Folder {
    root: PathBuf,
    /// What is private, as seen from the root and from the session.
    workspaces: [Arc<Workspace>; 2],
    max_rows: usize,
    deadline: Instant,
}

/// The lines that match, by column.
#[derive(Default, Serialize)]
pub struct Matches {
    path: Vec<String>,
    line: Vec<u64>,
    text: Vec<String>,
}

impl Folder {
    pub fn open(settings: &FolderSettings) -> Result<Self, Error> {
        let root = real_path(&settings.root);
        // As the scratch folder, the root is a place for writes even where it is no project.
        let places =
            Places { homes: settings.homes.clone(), temp: root.clone(), ..Places::default() };
        let seen_from = |dir: &Path| Workspace::new(&places, dir, &settings.private).map(Arc::new);
        Ok(Self {
            workspaces: [seen_from(&root)?, seen_from(&settings.working_dir)?],
            root,
            max_rows: settings.max_rows,
            deadline: Instant::now() + Duration::from_secs_f64(settings.seconds.clamp(0.0, 1e8)),
        })
    }

    /// The file's text, with plain line endings.
    pub fn read(&self, path: &str) -> Result<String, Error> {
        let file = self.locate(path)?;
        let meta = fs::metadata(&file.real).map_err(Error::file(path))?;
        if !meta.is_file() {
            return Err(Error::Setting(format!("{path} is a folder or a special file.")));
        } else if meta.len() > MAX_FILE {
            return Err(Error::Limit { what: "The file", limit: "64 MiB" });
        }
        let bytes =
            with_reader(|reader| reader.read_text(&file.real)).map_err(Error::file(path))?;
        secrets().learn_file(&file.real);
        match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
            _ => Err(Error::Setting(format!(
                "{path} is not UTF-8 text; it may be binary or Latin-1. Read it with R."
            ))),
        }
    }

    pub fn list(&self, glob: &str) -> Result<Vec<String>, Error> {
        self.gather(glob, |_, walk, entry| vec![walk.show(entry.path())])
    }

    pub fn search(&self, pattern: &str) -> Result<Matches, Error> {
        let matcher = grep::matcher(pattern, false).map_err(Error::Setting)?;
        let found = self.gather("", |reader, walk, entry| {
            let mut lines = Vec::new();
            let sink = Lossy(|number, text: &str| {
                lines.push((
                    walk.show(entry.path()),
                    number,
                    text.trim_end_matches(['\r', '\n']).to_owned(),
                ));
                Ok(lines.len() <= self.max_rows)
            });
            if entry.path().is_file()
                && let Ok(file) = reader.open(entry.path())
            {
                // What can't be read as text has no lines to match.
                let _ =
                    grep::searcher(0).search_reader(&matcher, Stoppable(file, &walk.cancel), sink);
            }
            lines
        })?;
        let mut matches = Matches::default();
        for (path, line, text) in found {
            if matches.path.last() != Some(&path) {
                secrets().learn_file(&self.root.join(&path));
            }
            matches.path.push(path);
            matches.line.push(line);
            matches.text.push(text);
        }
        Ok(matches)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<(), Error> {
        self.change(path, text, |old| Ok(edit::in_style_of(old.unwrap_or_default(), text)))
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) -> Result<(), Error> {
        self.change(path, to, |old| {
            let old = old.ok_or_else(|| format!("{path} does not exist."))?;
            let change = edit::replace(old, from, to, false);
            Ok(change.map_err(|fault| fault.message("`old`", "`new`", None))?.bytes)
        })
    }

    fn change(
        &self,
        path: &str,
        text: &str,
        change: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, String>,
    ) -> Result<(), Error> {
        let file = self.locate(path)?;
        if let Some(risk) = self.workspaces[0].write_risk(&file.written, &file.real) {
            return Err(Error::Setting(format!("{path} {risk}, so it is not written.")));
        }
        let old = edit::read(&file).map_err(Error::Setting)?;
        if edit::destroys_secret(&file, old.as_deref(), text) {
            return Err(Error::Setting(format!(
                "{PLACEHOLDER} stands for a secret in {path}, and writing it would destroy the secret."
            )));
        }
        let new = change(old.as_deref()).map_err(Error::Setting)?;
        write::replace_if_closed(&file.real, &new).map_err(Error::file(path))
    }

    fn locate(&self, given: &str) -> Result<Located, Error> {
        let written = self.root.join(given);
        let real = real_path(&written);
        if !real.starts_with(&self.root) {
            Err(Error::Setting(format!("{given} is outside the tool's root.")))
        } else if self.workspaces.iter().any(|workspace| workspace.hides(&written, &real)) {
            self.workspaces.iter().try_for_each(|workspace| workspace.check_rules())?;
            Err(Error::Setting(format!("The user has made {given} private.")))
        } else {
            Ok(Located { given: given.into(), written, real })
        }
    }

    /// What `visit` gives for each file that matches, in order.
    fn gather<T: Ord + Send>(
        &self,
        glob: &str,
        visit: impl Fn(&Reader, &Walk, &DirEntry) -> Vec<T> + Sync,
    ) -> Result<Vec<T>, Error> {
        let (start, filter) = Walk::split_pattern(None, Some(glob)).map_err(Error::Setting)?;
        let start = self.locate(&start.to_string_lossy())?;
        if !start.real.exists() {
            return Ok(Vec::new());
        }
        let walk =
            Walk::without_gitignore(start, filter, self.workspaces[0].clone(), self.root.clone());
        let found = Mutex::new(Vec::new());
        let each = |reader: &Reader, entry: &DirEntry| {
            let open = if entry.path_is_symlink() {
                self.locate(&entry.path().to_string_lossy()).is_ok()
            } else {
                !self.workspaces[1].is_private(entry.path(), false)
            };
            let items = if open { visit(reader, &walk, entry) } else { Vec::new() };
            let mut found = lock(&found);
            found.extend(items);
            if found.len() > self.max_rows || Instant::now() > self.deadline {
                walk.cancel.cancel();
            }
        };
        with_reader(|reader| walk.run(|| |entry: &DirEntry| each(reader, entry)))
            .map_err(Error::Setting)?;
        self.workspaces.iter().try_for_each(|workspace| workspace.check_rules())?;
        let mut found = std::mem::take(&mut *lock(&found));
        if found.len() > self.max_rows {
            return Err(Error::Limit {
                what: "The number of matches",
                limit: "`options(hal.max_rows)`",
            });
        } else if walk.cancel.is_cancelled() {
            return Err(Error::Setting("The search ran out of time.".into()));
        }
        found.sort_unstable();
        Ok(found)
    }
}
