//! The project that a turn works in, and which paths may be read or written without asking.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
    sync::{Mutex, OnceLock},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{
    gate::{Claim, Risk},
    permission::{self, Permission},
    private::PrivatePaths,
};
use crate::{
    Error,
    files::real_path,
    platform::{
        PerProcess,
        files::{is_device, with_slashes},
        lock,
    },
    settings::{Homes, Places},
};

const ROOT_MARKERS: [&str; 4] = ["DESCRIPTION", "_quarto.yml", "_quarto.yaml", ".git"];

/// Files that run or configure something the next time R, a shell or hal starts, and the folders
/// of version control. A write to one outlasts the session unseen.
const START_UP: [&str; 17] = [
    ".git",
    ".hg",
    ".svn",
    ".rprofile",
    ".renviron",
    "rprofile.site",
    "renviron.site",
    ".rdata",
    ".halignore",
    ".envrc",
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".gitconfig",
];

/// The files and folders that tell later conversations, and other agents, what to do.
const INSTRUCTIONS: [&str; 5] = ["hal.md", "AGENTS.md", "CLAUDE.md", ".agents", ".claude"];

/// What kind of place a path is, for code that writes there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Project,
    /// See [`START_UP`].
    StartUp,
    /// Notes, skills and the rest of hal's configuration.
    Instructions,
    /// The temporary folder, a cache or a device. Nothing there is the user's work.
    Scratch,
    /// R itself, or a library of packages.
    Library,
    Outside,
}

impl Place {
    /// Completes "The file …", for a question about a write to it.
    pub fn why_ask(self) -> &'static str {
        match self {
            Self::StartUp => "is a start-up or version-control file",
            Self::Instructions => "instructs or configures later conversations",
            Self::Library => "is in a library of R's",
            Self::Project | Self::Scratch | Self::Outside => "is outside the project",
        }
    }
}

pub(crate) struct Workspace {
    /// With links resolved, like every path here.
    pub places: Places,
    /// The working directory when the turn began.
    pub working_dir: PathBuf,
    /// `None` in a home folder or at a file system's root.
    pub project: Option<PathBuf>,
    private: PrivatePaths,
    /// Where those of the project's notes and skills that are links lead.
    linked: OnceLock<Vec<PathBuf>>,
}

impl Workspace {
    pub fn new(places: &Places, working_dir: &Path, private: &[String]) -> Result<Self, Error> {
        let places = Places {
            homes: places.homes.map(real_path),
            temp: real_path(&places.temp),
            r_home: real_path(&places.r_home),
            libraries: places.libraries.iter().map(|path| real_path(path)).collect(),
            caches: places.caches.iter().map(|path| real_path(path)).collect(),
            config: places.config.as_deref().map(real_path),
            ..places.clone()
        };
        let working_dir = real_path(working_dir);
        let project = find_project(&working_dir, &places.homes);
        let root = project.as_ref().unwrap_or(&working_dir);
        let private = PrivatePaths::new(root, &places.homes, private)?;
        Ok(Self { private, places, working_dir, project, linked: OnceLock::new() })
    }

    /// The project, or else the working directory.
    pub fn root(&self) -> &Path {
        self.project.as_ref().unwrap_or(&self.working_dir)
    }

    /// The working directory, and each folder above it up to the project's root.
    pub fn project_folders(&self) -> impl Iterator<Item = &Path> {
        self.working_dir.ancestors().take_while(|dir| dir.starts_with(self.root()))
    }

    /// A path as the user would write it: from the working directory if it is in the project, and
    /// else from their home if it is there.
    pub fn short_name(&self, path: &Path) -> String {
        let from =
            |(up, dir): (usize, &Path)| Some(("../".repeat(up), path.strip_prefix(dir).ok()?));
        let from_home = || Some(("~/".into(), path.strip_prefix(&self.places.homes.r).ok()?));
        let in_project = self.project_folders().enumerate().find_map(from);
        let (start, rest) = in_project.or_else(from_home).unwrap_or((String::new(), path));
        start + &with_slashes(rest)
    }

    /// A path as R would read it, made absolute, with its links not yet followed.
    pub fn expand(&self, path: &str, working_dir: &Path) -> PathBuf {
        match Path::new(path).strip_prefix("~") {
            Ok(rest) => self.places.homes.r.join(rest),
            Err(_) => working_dir.join(path),
        }
    }

    pub fn may_read(&self, real: &Path) -> bool {
        let Places { temp, r_home, libraries, .. } = &self.places;
        [self.root(), &self.working_dir, temp, r_home]
            .into_iter()
            .chain(libraries.iter().map(PathBuf::as_path))
            .any(|dir| real.starts_with(dir))
    }

    /// `written` is the path before its links were followed.
    pub fn place(&self, written: &Path, real: &Path) -> Place {
        let Places { temp, r_home, libraries, caches, .. } = &self.places;
        // Of two folders that hold the path, the inner one decides.
        let kinds = [
            (self.project.as_slice(), Place::Project),
            (std::slice::from_ref(temp), Place::Scratch),
        ];
        let others = [
            (&libraries[..], Place::Library),
            (std::slice::from_ref(r_home), Place::Library),
            (caches, Place::Scratch),
        ];
        let folders = kinds
            .into_iter()
            .chain(others)
            .flat_map(|(dirs, place)| dirs.iter().map(move |dir| (dir, place)));
        let inside = folders.filter_map(|(dir, place)| Some((real.strip_prefix(dir).ok()?, place)));
        let (below, place) = inside
            .min_by_key(|(below, _)| below.as_os_str().len())
            .unwrap_or((real, Place::Outside));
        let start_up = |name: &OsStr| START_UP.iter().any(|known| name.eq_ignore_ascii_case(known));
        match place {
            _ if is_device(written) => Place::Scratch,
            Place::Project | Place::Scratch | Place::Outside
                if below.iter().chain(written.file_name()).any(start_up)
                    || below.ends_with("renv/activate.R") =>
            {
                Place::StartUp
            }
            Place::Project | Place::Outside if self.is_instructions(below, written, real) => {
                Place::Instructions
            }
            _ if self.places.config.as_ref().is_some_and(|dir| real.starts_with(dir)) => {
                Place::Instructions
            }
            _ => place,
        }
    }

    /// `below` is the end of `real`, from the folder that decides its place.
    fn is_instructions(&self, below: &Path, written: &Path, real: &Path) -> bool {
        let notes = Path::new(self.places.notes_file()).file_name();
        let is_known = |name: &OsStr| {
            let mut known = INSTRUCTIONS.iter().map(OsStr::new).chain(notes);
            known.any(|known| name.eq_ignore_ascii_case(known))
        };
        let as_written = written.strip_prefix(self.root()).into_iter().flatten();
        // Notes and skills are often links to files with other names.
        let linked = self.linked.get_or_init(|| {
            let names = INSTRUCTIONS.iter().chain(&[".agents/skills", ".claude/skills"]);
            let paths =
                self.project_folders().flat_map(|dir| names.clone().map(|name| dir.join(name)));
            paths.filter(|path| path.is_symlink()).map(|link| real_path(&link)).collect()
        });
        below.iter().chain(as_written).any(is_known)
            || linked.iter().any(|path| real.starts_with(path))
    }

    /// The claim for changing this path, if that would change the lasting permissions. Only the user's
    /// own answers may do that.
    pub fn permissions_claim(&self, real: &Path, with_contents: bool) -> Option<Claim> {
        let file = self.places.config.as_ref()?.join(permission::FILE);
        let is_named = real.as_os_str().eq_ignore_ascii_case(&file);
        let is_inside = with_contents && file.starts_with(real) && !self.places.homes.any_in(real);
        let reason = "would change the user's lasting permissions";
        (is_named || is_inside).then(|| Claim::new(Risk::Forbidden, reason, ""))
    }

    /// The claim for using a path outside the project. An answer covers its folder, unless the home
    /// folder is that one or is inside it. Then it covers only `kind`.
    pub fn outside_claim(
        &self,
        real: &Path,
        reason: String,
        kind: String,
        permission: fn(PathBuf) -> Permission,
    ) -> Claim {
        let folder = if real.is_dir() { Some(real) } else { real.parent() };
        match folder.filter(|dir| !self.places.homes.any_in(dir)) {
            Some(dir) => Claim::needing(Risk::Lasting, reason, vec![permission(dir.into())]),
            None => Claim::new(Risk::Lasting, reason, kind),
        }
    }

    /// Why a file tool's write here needs the user's word, if it does.
    pub fn write_risk(&self, written: &Path, real: &Path) -> Option<&'static str> {
        let mut own = self.project.iter().chain([&self.places.temp]);
        match self.place(written, real) {
            Place::Project => None,
            Place::Scratch if own.any(|dir| real.starts_with(dir)) => None,
            place => Some(place.why_ask()),
        }
    }

    /// Fails if a list of private paths could not be read.
    pub fn check_rules(&self) -> Result<(), Error> {
        self.private.check()
    }

    /// Whether the user has hidden this absolute path, or a folder that it is in.
    pub fn is_private(&self, path: &Path, is_dir: bool) -> bool {
        self.private.contains(path, is_dir)
    }

    /// Whether the path is private as it is written or once its links are followed.
    pub fn hides(&self, written: &Path, real: &Path) -> bool {
        let plain: PathBuf = written.components().collect();
        let climbs = plain.components().any(|part| part == Component::ParentDir);
        self.is_private(real, real.is_dir()) || (!climbs && self.is_private(&plain, real.is_dir()))
    }

    /// Whether this is a folder below the project's root with something private in it.
    pub fn hides_part_of(&self, real: &Path) -> bool {
        real != self.root()
            && real.starts_with(self.root())
            && real.is_dir()
            && self.holds_private(real)
    }

    pub fn holds_private(&self, dir: &Path) -> bool {
        let mut entries = ignore::WalkBuilder::new(dir).standard_filters(false).build().flatten();
        entries.any(|entry| {
            self.is_private(entry.path(), entry.file_type().is_some_and(|kind| kind.is_dir()))
        })
    }

    /// Whether a shell command could come upon something private.
    pub fn any_private(&self) -> bool {
        self.private.names_places_elsewhere()
            // The home folder is too large to search for lists.
            || ((self.project.is_some() || self.private.has_main_rules()) && self.holds_private(self.root()))
    }
}

pub(crate) fn find_project(working_dir: &Path, homes: &Homes) -> Option<PathBuf> {
    let mut candidates = working_dir
        .ancestors()
        .take_while(|dir| dir.parent().is_some() && !homes.any_in(dir))
        .peekable();
    let own = *candidates.peek()?;
    Some(candidates.find(|dir| is_root(dir)).unwrap_or(own).into())
}

/// The folder that stored things belong to: the project's root, or else the working directory.
pub(crate) fn real_root(working_dir: &Path, homes: &Homes) -> PathBuf {
    let working_dir = real_path(working_dir);
    find_project(&working_dir, &homes.map(real_path)).unwrap_or(working_dir)
}

/// Whether each folder was a project's root, as of the time that it had last changed.
static ROOTS: PerProcess<Mutex<HashMap<PathBuf, (SystemTime, bool)>>> = PerProcess::new();

/// Finding out takes a listing, and a folder above the project may have a great many entries.
fn is_root(dir: &Path) -> bool {
    // Two changes within one tick of the file system's clock have the same time.
    let settled = |time: &SystemTime| {
        let fine = time.duration_since(UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() > 0);
        time.elapsed().is_ok_and(|age| age > Duration::from_millis(if fine { 50 } else { 2000 }))
    };
    let changed = dir.metadata().and_then(|meta| meta.modified()).ok().filter(settled);
    let mut roots = lock(ROOTS.get());
    if let Some(&(_, known)) = roots.get(dir).filter(|(time, _)| Some(*time) == changed) {
        return known;
    }
    let rstudio = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(b".Rproj");
    let found = ROOT_MARKERS.iter().any(|marker| dir.join(marker).exists())
        || fs::read_dir(dir).into_iter().flatten().flatten().any(rstudio);
    roots.extend(changed.map(|time| (dir.into(), (time, found))));
    found
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A project `home/project` with these files, in a folder that also has `temp` and `profile`. As
    /// on Windows, R's home and the system's differ.
    pub fn workspace(files: &[(&str, &[u8])], private: &[&str]) -> (tempfile::TempDir, Workspace) {
        let dir = tempfile::tempdir().unwrap();
        let project = dir.path().join("home/project");
        fs::create_dir_all(&project).unwrap();
        fs::create_dir(dir.path().join("temp")).unwrap();
        for (name, bytes) in files {
            fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
            fs::write(project.join(name), bytes).unwrap();
        }
        let places = Places {
            homes: Homes { r: dir.path().join("home"), system: dir.path().join("profile") },
            temp: dir.path().join("temp"),
            r_home: dir.path().join("R"),
            ..Places::default()
        };
        let private: Vec<_> = private.iter().map(ToString::to_string).collect();
        let workspace = Workspace::new(&places, &project, &private).unwrap();
        (dir, workspace)
    }

    #[test]
    fn the_project_is_the_enclosing_root_but_never_home() {
        let (_dir, space) = workspace(
            &[("x.Rproj", b""), ("R/deep/a.R", b""), ("../.git/HEAD", b""), ("../loose/a.R", b"")],
            &[],
        );
        let Homes { r: home, system } = &space.places.homes;
        let project = |dir: &Path| find_project(dir, &space.places.homes);
        assert_eq!(project(&space.root().join("R/deep")).as_deref(), Some(space.root()));
        assert_eq!(project(&home.join("loose")), Some(home.join("loose")));
        for dir in [home, system, home.parent().unwrap(), home.ancestors().last().unwrap()] {
            assert_eq!(project(dir), None);
        }
    }

    #[cfg(unix)]
    #[test]
    fn links_and_dots_cannot_hide_where_a_write_goes() {
        let (_dir, space) = workspace(&[], &[]);
        std::os::unix::fs::symlink("../not-yet", space.root().join("dangling")).unwrap();
        std::os::unix::fs::symlink("loop", space.root().join("loop")).unwrap();
        let risk = |path| {
            let written = space.expand(path, space.root());
            space.write_risk(&written, &real_path(&written))
        };
        for outside in ["dangling", "dangling/a", "new/../../a", "~/a"] {
            assert_eq!(risk(outside), Some("is outside the project"), "{outside}");
        }
        for start_up in [".Rprofile", "sub/.RENVIRON", ".git/hooks/pre-commit", "renv/activate.R"] {
            assert_eq!(risk(start_up), Some("is a start-up or version-control file"), "{start_up}");
        }
        for plain in ["a.R", "new/../a.R", "~/project/a.R", "loop", ".gitignore"] {
            assert_eq!(risk(plain), None, "{plain}");
        }
    }

    #[cfg(windows)]
    #[test]
    fn a_new_file_is_in_the_project_however_its_folder_is_spelled() {
        let long = format!("{0}/{0}/raw/a.csv", "n".repeat(150));
        let (_dir, space) =
            workspace(&[("Long folder name/a.R", b""), (&long, b"")], &["/n*/*/raw"]);
        let root = space.root().to_str().unwrap();
        let folder = space.root().join("Long folder name");
        let spellings = [
            root.to_uppercase(),
            root.replace('\\', "/"),
            format!(r"\\?\{root}"),
            short_name(&folder),
        ];
        assert!(spellings[3].contains('~'), "{}", spellings[3]);
        for spelling in spellings {
            let written = Path::new(&spelling).join("new").join("b.R");
            assert_eq!(space.write_risk(&written, &real_path(&written)), None, "{spelling}");
        }
        assert!(space.is_private(&real_path(&space.root().join(long)), false));
        let null = space.expand("nul:", &space.places.homes.r);
        assert_eq!(space.place(&null, &real_path(&null)), Place::Scratch);
    }

    /// The path in 8.3 names.
    #[cfg(windows)]
    fn short_name(path: &Path) -> String {
        unsafe extern "system" {
            fn GetShortPathNameW(long: *const u16, short: *mut u16, size: u32) -> u32;
        }
        let long = Vec::from_iter(path.to_str().unwrap().encode_utf16().chain([0]));
        let mut short = [0; 500];
        let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), 500) };
        String::from_utf16(&short[..length as usize]).unwrap()
    }

    #[test]
    fn private_patterns_read_like_a_gitignore() {
        let (_dir, space) = workspace(
            &[(".halignore", b"\xEF\xBB\xBF*.sav\r\n# note\r\nraw/\r\n")],
            &["data/ids.csv", "~/records"],
        );
        let private = |path| space.is_private(&space.expand(path, space.root()), false);
        for hidden in
            ["a.sav", "x/A.SAV", "x/raw/a.csv", "data/ids.csv", "~/records/a.csv", "~/b.sav"]
        {
            assert!(private(hidden), "{hidden}");
        }
        assert!(space.is_private(&space.places.homes.system.join("records/a.csv"), false));
        for open in ["a.csv", "raw.csv", "x/data/ids.csv", "records/a.csv"] {
            assert!(!private(open), "{open}");
        }
    }
}
