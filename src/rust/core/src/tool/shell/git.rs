//! Lets git read a repository from a confined command, as it would at the user's own prompt.
//!
//! Such a command can't read the home folder, where git's settings are, and those may hold tokens. So
//! git is asked for them beforehand, and the command gets a copy of the ones that it can use.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::words;
use crate::{
    files::{real_path, write},
    govern::workspace::Workspace,
    platform::Environment,
};

/// The sections that decide what git reports. Those for signing in and for remotes are left out.
const SECTIONS: [&str; 14] = [
    "alias", "blame", "core", "diff", "filter", "format", "grep", "i18n", "init", "log", "pretty",
    "safe", "status", "user",
];
/// These would start a helper that can't work in a confined command.
const LEFT_OUT: [&str; 3] = ["core.fsmonitor", "core.hookspath", "core.sshcommand"];
/// The settings that name a file, and that file's name in git's own folder if they are not set.
const FILES: [(&str, &str); 2] =
    [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")];

pub(super) struct GitAccess {
    /// The copy of the user's settings.
    pub settings: PathBuf,
    pub read: Vec<PathBuf>,
}

/// `None` if the script does not use git.
pub(super) fn access(
    script: &str,
    workspace: &Workspace,
    environment: &Environment,
) -> Option<GitAccess> {
    script.split(|char: char| !char.is_alphanumeric()).find(|word| *word == "git")?;
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command
            .args(arguments)
            .env_clear()
            .envs(&environment.vars)
            .current_dir(&environment.working_dir);
        let output = command.stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let listed = git(&["config", "--list", "--show-scope", "--includes", "--null"])?;
    let fields: Vec<_> = listed.split('\0').collect();
    let global = fields.chunks_exact(2).filter(|pair| pair[0] == "global");
    let mut settings: Vec<_> = global
        .map(|pair| pair[1].split_once('\n').unwrap_or((pair[1], "true")))
        .filter(|(key, _)| {
            SECTIONS.iter().any(|name| key.split('.').next() == Some(name))
                && !LEFT_OUT.contains(key)
        })
        .map(|(key, value)| (key, value.to_owned()))
        .collect();

    let home = &workspace.places.homes.system;
    let own_folder =
        environment.get("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git");
    let mut read = Vec::new();
    for (key, usual) in FILES {
        let named = settings.iter().rfind(|(name, _)| *name == key);
        let file = named.map_or(own_folder.join(usual), |(_, path)| {
            workspace.expand(path, &environment.working_dir)
        });
        settings.push((key, file.to_string_lossy().into()));
        read.extend(file.is_file().then_some(file));
    }

    // The repository may be larger than the project, and a linked working tree keeps its history
    // elsewhere. Only git itself is shown those.
    let only_git =
        words::commands(script).is_some_and(|all| all.iter().all(|words| words[0] == "git"));
    let asked = ["rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir"];
    let folders = only_git.then(|| git(&asked)).flatten().unwrap_or_default();
    let folders: Vec<_> =
        folders.lines().map(|line| real_path(&environment.working_dir.join(line))).collect();
    let may_show = |top: &Path| {
        let is_above = workspace.root().starts_with(top) && !home.starts_with(top);
        top == workspace.root() || (is_above && !workspace.holds_private(top))
    };
    if folders.first().is_some_and(|top| may_show(top)) {
        read.extend(folders);
    }

    let copy = workspace.places.temp.join("hal-gitconfig");
    write::replace(&copy, &mut as_file(&settings).as_bytes()).ok()?;
    Some(GitAccess { settings: copy, read })
}

/// Settings in the form of a `.gitconfig`.
fn as_file(settings: &[(&str, String)]) -> String {
    let quote = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    };
    let mut text = String::new();
    for (key, value) in settings {
        let Some((path, name)) = key.rsplit_once('.') else { continue };
        let section = path
            .split_once('.')
            .map_or(path.into(), |(section, part)| format!("{section} {}", quote(part)));
        let _ = writeln!(text, "[{section}]\n{name} = {}", quote(value));
    }
    text
}
