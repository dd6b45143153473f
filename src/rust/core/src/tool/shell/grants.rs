//! What a confined command may read and write.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::git::GitAccess;
use crate::{files::real_path, govern::workspace::Workspace, platform::Environment};

const SYSTEM: [&str; 19] = [
    "/bin",
    "/sbin",
    "/usr",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/proc",
    "/sys",
    "/nix",
    "/snap",
    "/var/cache/fontconfig",
    "/var/lib/texmf",
    "/var/db",
    "/var/select",
    "/System",
    "/Library",
    "/Applications",
];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), allow(dead_code))]
pub(super) struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The folders of the project among `write`.
    pub project_writes: Vec<PathBuf>,
    pub scratch: PathBuf,
    /// Files in the real home that tools find through these variables.
    settings: Vec<(&'static str, PathBuf)>,
}

impl Grants {
    /// Without `writes_project`, the command can write only its scratch folder.
    pub fn new(workspace: &Workspace, environment: &Environment, writes_project: bool) -> Self {
        let places = &workspace.places;
        let scratch = places.temp.join("hal-scratch");
        let project_writes: Vec<_> = workspace
            .project
            .iter()
            .flat_map(|root| ["tests", "src"].map(|name| root.join(name)))
            .filter(|dir| writes_project && dir.is_dir() && real_path(dir) == *dir)
            .collect();
        let write = DEVICES
            .iter()
            .map(PathBuf::from)
            .chain([scratch.clone()])
            .chain(project_writes.clone())
            .collect();

        let settings = [("R_MAKEVARS_USER", ".R/Makevars"), ("RUSTUP_HOME", ".rustup")].map(
            |(name, usual)| {
                (
                    name,
                    environment
                        .get(name)
                        .map_or_else(|| places.homes.system.join(usual), PathBuf::from),
                )
            },
        );
        let settings: Vec<_> = settings.into_iter().filter(|(_, path)| path.exists()).collect();
        let programs = env::split_paths(environment.get("PATH").unwrap_or_default())
            .filter(|dir| dir.is_absolute());
        let programs = programs
            .flat_map(|dir| [dir.with_file_name("lib"), dir.with_file_name("libexec"), dir]);
        // renv and pak link each package of a library to a cache.
        let linked = places
            .libraries
            .iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let read = SYSTEM
            .iter()
            .map(PathBuf::from)
            .chain(workspace.project.clone())
            .chain([places.temp.clone(), places.r_home.clone()])
            .chain(installation(&places.r_home))
            .chain(places.libraries.clone())
            .chain(linked.map(|entry| entry.path()))
            .chain(programs)
            .chain(settings.iter().map(|(_, path)| path.clone()));
        let read = read
            .map(|path| real_path(&path))
            .flat_map(|path| apart_from(path, &places.homes.system))
            .collect();
        Self { read, write, project_writes, scratch, settings }
    }

    pub fn add_git(&mut self, git: GitAccess) {
        self.read.extend(git.read);
        self.settings.push(("GIT_CONFIG_GLOBAL", git.settings));
    }

    /// Points what the command would keep in the home folder at the scratch folder.
    pub fn redirect(&self, command: &mut Command) {
        command
            .envs(["HOME", "TMPDIR", "TMP", "TEMP"].map(|name| (name, &self.scratch)))
            // Otherwise git tries to update its index even when it only reads.
            .env("GIT_OPTIONAL_LOCKS", "0")
            .envs(self.settings.clone());
        for name in [
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "R_USER_CACHE_DIR",
            "R_USER_CONFIG_DIR",
            "R_USER_DATA_DIR",
            "R_ENVIRON_USER",
            "R_PROFILE_USER",
        ] {
            command.env_remove(name);
        }
    }
}

/// The prefix of an R in `<prefix>/lib/R`, which under conda has its compilers and libraries too.
fn installation(r_home: &Path) -> Option<PathBuf> {
    let prefix = r_home
        .parent()
        .filter(|_| r_home.ends_with("lib/R") || r_home.ends_with("lib64/R"))?
        .parent()?;
    (prefix.parent().is_some() && !prefix.ends_with(".local")).then(|| prefix.into())
}

/// The folder itself, unless the home folder is inside it. Then it is the folder's entries without
/// the one that leads there, which also keeps other users' homes out.
fn apart_from(dir: PathBuf, home: &Path) -> Vec<PathBuf> {
    if !home.starts_with(&dir) {
        return vec![dir];
    }
    if dir == home || Some(&*dir) == home.parent() || dir.parent().is_none() {
        return Vec::new();
    }
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .flat_map(|entry| apart_from(entry.path(), home))
        .collect()
}
