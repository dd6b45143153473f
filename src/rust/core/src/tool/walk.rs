//! The walk that `grep` and `glob` share.
//!
//! Analysts keep their data in ignored folders, so a search that skipped them silently would
//! mislead. This walk applies `.gitignore` itself, in order to say what that hid.

use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState, gitignore::Gitignore};
use tokio_util::sync::CancellationToken;

use super::{Failure, Toolbox, located::Located};
use crate::{govern::workspace::Workspace, platform::lock};

const NEVER_SEARCHED: [&str; 2] = [".git", ".Rproj.user"];
const MAX_NAMED_SKIPS: usize = 8;

pub(super) struct Walk {
    pub start: Located,
    /// Matched against the path below `start`.
    filter: Option<GlobMatcher>,
    /// Whether `.gitignore` holds.
    uses_gitignore: bool,
    workspace: Arc<Workspace>,
    working_dir: PathBuf,
    pub cancel: CancellationToken,
    skipped: Mutex<Skipped>,
}

/// How many things were skipped, and the first few.
#[derive(Default)]
struct Skipped {
    count: usize,
    first: BTreeSet<(bool, String)>,
}

/// The `.gitignore` files that hold in a folder, outermost first.
type Rules = Arc<Vec<Gitignore>>;

impl Walk {
    /// The folders that `pattern` starts with count as named, like `path`.
    pub fn new(
        tools: &Toolbox,
        path: Option<&str>,
        pattern: Option<&str>,
    ) -> Result<Self, Failure> {
        let (start, filter) = Self::split_pattern(path, pattern)?;
        let start = Located::new(tools, &start.to_string_lossy())?;
        let working_dir = tools.host.environment().working_dir.clone();
        let (workspace, cancel) = (tools.workspace.clone(), tools.cancel.clone());
        Ok(Self {
            uses_gitignore: true,
            cancel,
            ..Self::without_gitignore(start, filter, workspace, working_dir)
        })
    }

    /// A walk that pays no heed to `.gitignore`.
    pub fn without_gitignore(
        start: Located,
        filter: Option<GlobMatcher>,
        workspace: Arc<Workspace>,
        working_dir: PathBuf,
    ) -> Self {
        let (cancel, skipped) = Default::default();
        Self { start, filter, uses_gitignore: false, workspace, working_dir, cancel, skipped }
    }

    /// Splits a path and a pattern into the folder to start in and the pattern to match below it.
    pub fn split_pattern(
        path: Option<&str>,
        pattern: Option<&str>,
    ) -> Result<(PathBuf, Option<GlobMatcher>), String> {
        let mut start = PathBuf::from(path.filter(|path| !path.is_empty()).unwrap_or("."));
        let mut filter = None;
        if let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) {
            let literal = pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len());
            let (folders, rest) =
                pattern.split_at(pattern[..literal].rfind('/').map_or(0, |slash| slash + 1));
            start = if path.is_none() && !folders.is_empty() {
                folders.into()
            } else {
                start.join(folders).components().collect()
            };
            let rest = if pattern.contains('/') { rest.to_owned() } else { format!("**/{rest}") };
            let glob = GlobBuilder::new(if rest.is_empty() { "**" } else { &rest })
                .literal_separator(true)
                .case_insensitive(true)
                .build();
            filter = Some(glob.map_err(|error| format!("Bad glob: {error}."))?.compile_matcher());
        }
        Ok((start, filter))
    }

    /// Visits each file and link, on several threads, each with a visitor of its own.
    pub fn run<V: FnMut(&DirEntry) + Send>(&self, visitor: impl Fn() -> V) -> Result<(), String> {
        let start = &self.start.real;
        start.metadata().map_err(|error| format!("Can't search {}: {error}.", self.start.given))?;
        let rules = Mutex::new(HashMap::from([(start.clone(), self.first_rules())]));
        WalkBuilder::new(start).standard_filters(false).build_parallel().run(|| {
            let (mut visit, rules) = (visitor(), &rules);
            let mut last: Option<(PathBuf, Rules)> = None;
            Box::new(move |entry| {
                let entry = match entry {
                    _ if self.cancel.is_cancelled() => return WalkState::Quit,
                    Ok(entry) => entry,
                    Err(error) => {
                        self.note_skip(false, error.to_string());
                        return WalkState::Continue;
                    }
                };
                let (path, is_dir) =
                    (entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()));
                let Some(parent) = path.parent().filter(|_| entry.depth() > 0) else {
                    if !is_dir {
                        visit(&entry);
                    }
                    return WalkState::Continue;
                };
                let unwanted = !is_dir
                    && self.filter.as_ref().is_some_and(|filter| {
                        !filter.is_match(path.strip_prefix(start).unwrap_or(path))
                    });
                if unwanted
                    || NEVER_SEARCHED.iter().any(|name| entry.file_name() == *name)
                    || self.workspace.is_private(path, is_dir)
                {
                    return WalkState::Skip;
                }
                let cached = last.take().filter(|(dir, _)| dir.as_os_str() == parent.as_os_str());
                let (_, here) = last.insert(cached.unwrap_or_else(|| {
                    (parent.into(), lock(rules).get(parent).cloned().unwrap_or_default())
                }));
                let verdict = here
                    .iter()
                    .rev()
                    .map(|rules| rules.matched(path, is_dir))
                    .find(|verdict| !verdict.is_none());
                if self.uses_gitignore && verdict.is_some_and(|verdict| verdict.is_ignore()) {
                    let slash = if is_dir { "/" } else { "" };
                    self.note_skip(!is_dir, format!("{}{slash} (git-ignored)", self.show(path)));
                    return WalkState::Skip;
                }
                if is_dir {
                    let inside = with_own(here, path);
                    lock(rules).insert(path.into(), inside);
                } else {
                    visit(&entry);
                }
                WalkState::Continue
            })
        });
        Ok(())
    }

    /// A folder that is named outright is searched whatever the rules in and above it say.
    fn first_rules(&self) -> Rules {
        let (start, root) = (&self.start.real, self.workspace.root());
        let named = start != root && *start != self.workspace.working_dir;
        let above: Vec<&Path> =
            start.ancestors().take_while(|dir| !named && dir.starts_with(root)).collect();
        above.into_iter().rev().fold(Rules::default(), |rules, dir| with_own(&rules, dir))
    }

    /// A path as the model should write it.
    pub fn show(&self, path: &Path) -> String {
        crate::platform::files::with_slashes(path.strip_prefix(&self.working_dir).unwrap_or(path))
    }

    pub fn skip(&self, path: &Path, why: &str) {
        self.note_skip(true, format!("{} ({why})", self.show(path)));
    }

    /// Folders are listed before files, since they hide more.
    fn note_skip(&self, is_file: bool, entry: String) {
        let mut skipped = lock(&self.skipped);
        skipped.count += 1;
        skipped.first.insert((is_file, entry));
        if skipped.first.len() > MAX_NAMED_SKIPS {
            skipped.first.pop_last();
        }
    }

    /// The line that ends a result, if anything was skipped.
    pub fn skip_note(&self) -> String {
        let Skipped { count, first } = &*lock(&self.skipped);
        let names: Vec<&str> = first.iter().map(|(_, name)| name.as_str()).collect();
        let more = if *count > names.len() {
            format!(" and {} more", count - names.len())
        } else {
            String::new()
        };
        if *count == 0 {
            String::new()
        } else {
            format!("\n[Skipped {}{more}. Name one as `path` to search it.]", names.join(", "))
        }
    }
}

fn with_own(outer: &Rules, dir: &Path) -> Rules {
    let file = dir.join(".gitignore");
    if file.is_file() {
        Arc::new(outer.iter().cloned().chain([Gitignore::new(file).0]).collect())
    } else {
        outer.clone()
    }
}

/// Whether a file is source code by its name, and so may leave when data may not.
pub(crate) fn is_code(path: &Path) -> bool {
    const ENDINGS: [&str; 17] = [
        "r", "rmd", "qmd", "rnw", "rd", "py", "sql", "stan", "c", "cpp", "h", "hpp", "rs", "sh",
        "js", "ts", "css",
    ];
    const NAMES: [&str; 4] = ["DESCRIPTION", "NAMESPACE", "Makefile", "Makevars"];
    path.extension()
        .is_some_and(|ending| ENDINGS.iter().any(|code| ending.eq_ignore_ascii_case(code)))
        || NAMES.iter().any(|name| path.ends_with(name))
}

/// A reader that fails once the turn is cancelled.
pub(super) struct Stoppable<'a, R>(pub R, pub &'a CancellationToken);

impl<R: Read> Read for Stoppable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Checking the token takes a lock that all threads share, so short reads skip the check.
        let count = self.0.read(buffer)?;
        if count >= 4096 && self.1.is_cancelled() {
            Err(io::Error::other("cancelled"))
        } else {
            Ok(count)
        }
    }
}
