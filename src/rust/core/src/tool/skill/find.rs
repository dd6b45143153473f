//! Finds the skills of the project, the user, the attached packages and hal itself.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::header::{self, Header};
use crate::{
    Error,
    files::{Reader, decode_text, real_path, with_reader},
    govern::workspace::Workspace,
    settings::Places,
};

pub(super) const MAIN_FILE: &str = "SKILL.md";
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
/// The second is where a package has them until it is installed.
const PACKAGE_FOLDERS: [&str; 2] = ["skills", "inst/skills"];
const MAX_FILE: u64 = 256 << 10;
const MAX_SKILLS: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Project,
    User,
    Package,
    Hal,
}

#[derive(Debug, Serialize)]
pub struct Skill {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) source: Source,
    pub(super) folder: PathBuf,
    pub(super) on_request: bool,
    /// Why it is skipped, if it is.
    pub(super) problem: Option<String>,
}

/// The skills for this working directory, as a turn would find them.
pub fn skills(
    places: &Places,
    working_dir: &Path,
    private: &[String],
) -> Result<Vec<Skill>, Error> {
    Ok(find(&Workspace::new(places, working_dir, private)?, true))
}

/// Of the working skills that share a name, only the first is given. The project's come first, and
/// hal's `own` last.
pub(super) fn find(workspace: &Workspace, own: bool) -> Vec<Skill> {
    let Places { homes, packages, hal, .. } = &workspace.places;
    let project = workspace.project_folders().filter(|_| workspace.project.is_some());
    let bases = (project.map(|dir| (dir, FOLDERS, Source::Project)))
        .chain(homes.each().map(|home| (home, FOLDERS, Source::User)))
        .chain(packages.iter().map(|dir| (&**dir, PACKAGE_FOLDERS, Source::Package)))
        .chain(hal.iter().filter(|_| own).map(|dir| (&**dir, PACKAGE_FOLDERS, Source::Hal)));
    let in_base = |(base, names, source): (&Path, [&str; 2], Source)| {
        let listings = names.map(|name| skill_folders(&base.join(name)));
        listings.into_iter().flatten().map(move |folder| (folder, source))
    };
    let shown = |(folder, _): &(PathBuf, Source)| {
        let file = folder.join(MAIN_FILE);
        !workspace.hides(&file, &real_path(&file))
    };
    let folders: Vec<_> = bases.flat_map(in_base).filter(shown).take(MAX_SKILLS).collect();
    if folders.is_empty() {
        return Vec::new();
    }
    with_reader(|reader| {
        let mut skills: Vec<Skill> = Vec::new();
        for (folder, source) in folders {
            let skill = Skill::open(reader, workspace, folder, source);
            let takes_its_place = |earlier: &Skill| {
                earlier.name == skill.name && earlier.problem.is_some() == skill.problem.is_some()
            };
            if !skills.iter().any(takes_its_place) {
                skills.push(skill);
            }
        }
        skills
    })
}

fn skill_folders(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> =
        entries.filter(|path| path.join(MAIN_FILE).symlink_metadata().is_ok()).collect();
    folders.sort();
    folders
}

impl Skill {
    fn open(reader: &Reader, workspace: &Workspace, folder: PathBuf, source: Source) -> Self {
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let description = String::new();
        let bare = Self { name, description, source, folder, on_request: false, problem: None };
        let text = bare.read(reader, workspace, MAIN_FILE);
        match text.and_then(|text| Ok(header::parse(&text, &bare.name)?.0)) {
            Ok(Header { name, description, on_request }) => {
                Self { name, description, on_request, ..bare }
            }
            Err(problem) => Self { problem: Some(problem), ..bare },
        }
    }

    /// One of its files. An error completes "It can't be read, because …".
    pub(super) fn read(
        &self,
        reader: &Reader,
        workspace: &Workspace,
        file: &str,
    ) -> Result<String, String> {
        let written = self.folder.join(file);
        let real = real_path(&written);
        // A project may come from anyone, and a link in it could lead to any of the user's files.
        // Other skills are often links themselves, and may refer to the skills beside them.
        if self.source == Source::Project {
            real.strip_prefix(workspace.root()).map_err(|_| "it leads out of the project")?;
        } else {
            let beside = |dir: &Path| real.starts_with(real_path(dir));
            if file != MAIN_FILE && !self.folder.ancestors().take(2).any(beside) {
                return Err("it leads out of the skill's folder".into());
            }
        }
        if workspace.hides(&written, &real) {
            return Err("the user has made it private".into());
        }
        let failed = |error| format!("it can't be opened ({error})");
        let meta = real.metadata().map_err(failed)?;
        if !meta.is_file() || meta.len() > MAX_FILE {
            return Err(format!("it is no file of at most {} KiB", MAX_FILE >> 10));
        }
        decode_text(&reader.read(&real).map_err(failed)?, None).ok_or("it is not text".into())
    }
}
