//! The paths that the user has hidden from the model.
//!
//! They come from the setting `private` and from `.halignore` files, whose patterns read like those
//! of a `.gitignore`. Each such file holds for the folder that it is in, at any depth.

use std::{
    collections::HashMap,
    io,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex},
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{
    Error,
    files::{real_path, with_reader},
    platform::lock,
    settings::Homes,
};

const LIST_NAME: &str = ".halignore";

pub(crate) struct PrivatePaths {
    root: PathBuf,
    /// The patterns of the setting and of the root's own list. Outside the root they are matched
    /// against a file's name alone.
    main: Gitignore,
    /// Those of their patterns that name a place outside the root, as full paths.
    absolute: Gitignore,
    /// For each folder that has been looked into, the other lists that hold there.
    others: Mutex<HashMap<PathBuf, Arc<Vec<Gitignore>>>>,
    /// A list that could not be read, and why.
    unreadable: Mutex<Option<(PathBuf, String)>>,
}

impl PrivatePaths {
    pub fn new(root: &Path, homes: &Homes, setting: &[String]) -> Result<Self, Error> {
        let list = root.join(LIST_NAME);
        let listed = read_list(&list).map_err(|cause| Error::PrivateList { path: list, cause })?;
        let patterns: Vec<_> = setting.iter().chain(&listed).map(|text| tidy(text)).collect();
        let in_home =
            |home| patterns.iter().filter_map(move |text| absolute_pattern(text, home, root));
        let absolute: Vec<_> = homes.each().flat_map(in_home).collect();
        let invalid = |cause| Error::Setting(format!("A private path can't be used: {cause}."));
        Ok(Self {
            root: root.into(),
            main: compile(root, &patterns).map_err(invalid)?,
            absolute: compile(Path::new("/"), &absolute).map_err(invalid)?,
            others: Mutex::default(),
            unreadable: Mutex::default(),
        })
    }

    /// Whether the user has hidden this absolute path, or a folder that it is in.
    pub fn contains(&self, path: &Path, is_dir: bool) -> bool {
        let matches = |rules: &Gitignore, path: &Path| {
            !rules.is_empty()
                && !path.as_os_str().is_empty()
                && rules.matched_path_or_any_parents(path, is_dir).is_ignore()
        };
        let name = Path::new(path.file_name().unwrap_or_default());
        let from_top = || {
            PathBuf::from_iter(
                path.components().filter(|part| matches!(part, Component::Normal(_))),
            )
        };
        let by_other =
            |list: &Gitignore| matches(list, path.strip_prefix(list.path()).unwrap_or(name));
        (!self.main.is_empty()
            && matches(&self.main, path.strip_prefix(&self.root).unwrap_or(name)))
            || (!self.absolute.is_empty() && matches(&self.absolute, &from_top()))
            || path.parent().is_some_and(|dir| self.lists_in(dir).iter().any(by_other))
    }

    pub fn has_main_rules(&self) -> bool {
        !self.main.is_empty()
    }

    pub fn names_places_elsewhere(&self) -> bool {
        !self.absolute.is_empty()
    }

    /// Fails if a list has been met that could not be read. Its whole folder counts as private.
    pub fn check(&self) -> Result<(), Error> {
        let unreadable = lock(&self.unreadable).clone();
        unreadable.map_or(Ok(()), |(path, cause)| Err(Error::PrivateList { path, cause }))
    }

    fn lists_in(&self, dir: &Path) -> Arc<Vec<Gitignore>> {
        if let Some(known) = lock(&self.others).get(dir) {
            return known.clone();
        }
        let mut lists = dir.parent().map(|parent| self.lists_in(parent)).unwrap_or_default();
        let file = dir.join(LIST_NAME);
        if dir != self.root && file.symlink_metadata().is_ok() {
            let patterns =
                read_list(&file).map(|lines| Vec::from_iter(lines.iter().map(|line| tidy(line))));
            let own = patterns.and_then(|patterns| compile(dir, &patterns)).or_else(|cause| {
                *lock(&self.unreadable) = Some((file, cause));
                compile(dir, &["*".into()])
            });
            Arc::make_mut(&mut lists).extend(own);
        }
        lock(&self.others).insert(dir.into(), lists.clone());
        lists
    }
}

/// The lines of a list, or none if there is no such file. A line that was misread would match
/// nothing and let its files through, so text in another encoding is refused.
fn read_list(file: &Path) -> Result<Vec<String>, String> {
    match file.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Ok(_) if !file.is_file() => return Err("it is not a file, or its link is broken".into()),
        _ => {}
    }
    let bytes = with_reader(|reader| reader.read_text(file)).map_err(|error| error.to_string())?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.ok_or("it is not UTF-8 text")?.split(['\r', '\n']).map(Into::into).collect())
}

/// A pattern as people write it, in the form that a `.gitignore` has. A backslash separates
/// folders, as on Windows, unless it makes a special character plain.
fn tidy(pattern: &str) -> String {
    let pattern = pattern.trim();
    let escapes = |at: usize| pattern[at + 1..].starts_with(['#', '!', ' ', '[', ']']);
    let slash = |(at, char)| if char == '\\' && !escapes(at) { '/' } else { char };
    let pattern: String = pattern.char_indices().map(slash).collect();
    pattern.strip_prefix("./").map_or(pattern.clone(), |rest| format!("/{rest}"))
}

fn compile(dir: &Path, patterns: &[String]) -> Result<Gitignore, String> {
    let mut builder = GitignoreBuilder::new(dir);
    for pattern in patterns {
        builder
            .case_insensitive(true)
            .and_then(|builder| builder.add_line(None, pattern))
            .map_err(|error| format!("the pattern \"{pattern}\" is not valid ({error})"))?;
    }
    builder.build().map_err(|error| error.to_string())
}

/// The form of a pattern that names a place outside the project, if it does.
fn absolute_pattern(pattern: &str, home: &Path, root: &Path) -> Option<String> {
    let full = match pattern.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None => PathBuf::from(pattern),
    };
    // In a .gitignore a leading slash means the project's root, so only a real folder counts.
    let literal =
        |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    let fixed: PathBuf = full.components().take_while(literal).collect();
    let top = fixed.ancestors().filter(|dir| dir.parent().is_some()).last()?;
    let in_project = fixed.strip_prefix("/").is_ok_and(|rest| root.join(rest).exists());
    if !full.is_absolute() || !top.exists() || (in_project && !fixed.exists()) {
        return None;
    }
    let names = |path: &Path| -> Vec<String> {
        let normal = path.components().filter(|part| matches!(part, Component::Normal(_)));
        normal.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect()
    };
    let mut parts: Vec<String> =
        names(&real_path(&fixed)).iter().map(|name| globset::escape(name)).collect();
    parts.extend(names(full.strip_prefix(&fixed).ok()?));
    Some(format!("/{}", parts.join("/")))
}
