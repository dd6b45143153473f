//! What `bash` and `job` share: a script's claim, the process that runs it, and its result.

use std::{env, io, path::PathBuf, process::Command, time::Duration};

use super::{confine, git, grants::Grants, words};
use crate::{
    govern::{
        egress::is_secret_name,
        gate::{Claim, Risk},
        permission::Permission,
    },
    platform,
    tool::{Output, Toolbox, host::refuse_placeholder, output::Capture},
};

/// How long the copying of the project runs before the turn can be stopped.
const SLICE: Duration = Duration::from_millis(100);

/// What a command prints when confinement has stopped it.
const DENIALS: [&str; 9] = [
    "permission denied",
    "permissiondenied",
    "operation not permitted",
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "cannot open",
    "unable to access",
    "failed to create server",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rights {
    /// Confined, and it can write nothing in the project.
    Reading,
    Confined,
    Unconfined,
}

pub(super) struct Script {
    pub text: String,
    /// It can change nothing: confinement sees to that, or else its words show it.
    pub only_reads: bool,
    /// `None` if it is unconfined.
    grants: Option<Grants>,
}

impl Script {
    pub fn new(tools: &Toolbox, text: String, rights: Rights) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("command is empty.".into());
        }
        refuse_placeholder(tools, &text)?;
        let environment = tools.host.environment();
        let grants = (rights != Rights::Unconfined)
            .then(|| Grants::new(&tools.workspace, &environment, rights == Rights::Confined));
        let only_reads = if confine::is_available() {
            rights == Rights::Reading
        } else {
            platform::shell(&environment).is_posix
                && words::only_reads(&text, &tools.workspace, &environment.working_dir)
        };
        Ok(Self { text, only_reads, grants })
    }

    pub fn is_confined(&self) -> bool {
        self.grants.is_some()
    }

    /// The folders of the project that it can write, if it is confined.
    pub fn known_writes(&self) -> Vec<PathBuf> {
        self.grants.as_ref().map(|grants| grants.project_writes.clone()).unwrap_or_default()
    }

    /// The folders of the project that it may change.
    pub fn reach(&self, tools: &Toolbox) -> Vec<PathBuf> {
        if self.is_limited() { self.known_writes() } else { vec![tools.workspace.root().into()] }
    }

    /// Whether it can change nothing that undo does not reach.
    fn is_limited(&self) -> bool {
        self.is_confined() || self.only_reads
    }

    /// `action` says what the call does with it, as in "runs a shell command".
    pub fn claim(&self, tools: &Toolbox, action: &str) -> Claim {
        let text = self.text.trim();
        let (how, word) =
            if self.is_confined() { ("", "confined") } else { (" unconfined", "unconfined") };
        let exactly = format!("the {word} command `{text}`");
        if tokio::task::block_in_place(|| tools.workspace.any_private()) {
            let reason = format!("{action}{how}, which could read private files");
            return Claim::new(Risk::Private, reason, exactly);
        }
        if self.is_confined() {
            return Claim::new(Risk::Undoable, action.replacen(" a ", " a confined ", 1), exactly);
        }
        if self.only_reads {
            return Claim::new(Risk::Undoable, format!("{action} that only reads"), exactly);
        }
        let environment = tools.host.environment();
        let is_posix = platform::shell(&environment).is_posix;
        let prefixes =
            is_posix.then(|| words::prefixes(text, &tools.workspace, &environment.working_dir));
        let needs = prefixes.flatten().unwrap_or_else(|| vec![Permission::Command(text.into())]);
        Claim::needing(Risk::Lasting, format!("{action}{how}"), needs)
    }

    /// Gets egress and undo ready for the script, and gives the command that runs it.
    pub async fn prepare(&mut self, tools: &Toolbox) -> io::Result<Command> {
        let environment = tools.host.environment();
        // Learn the secrets of the files that the command names. It may print only a part of a key
        // file, which the scanner would not recognise.
        let words =
            self.text.split(|char: char| char.is_whitespace() || "\"'<>|;&()=".contains(char));
        for word in words.filter(|word| !word.is_empty()).take(64) {
            tools.egress.learn_file(&tools.workspace.expand(word, &environment.working_dir));
        }
        if let Some(grants) = &mut self.grants {
            let access = || git::access(&self.text, &tools.workspace, &environment);
            tokio::task::block_in_place(access).into_iter().for_each(|git| grants.add_git(git));
        }
        let command = self.command(tools)?;
        prepare_undo(tools, self.reach(tools)).await;
        if !self.is_limited() {
            tools.cannot_undo("command", self.text.clone());
        }
        Ok(command)
    }

    fn command(&self, tools: &Toolbox) -> io::Result<Command> {
        let environment = tools.host.environment();
        let (shell, places) = (platform::shell(&environment), &tools.workspace.places);
        let mut command = match &self.grants {
            Some(grants) => {
                platform::files::private_dir(&grants.scratch)?;
                confine::command(&shell.program, grants)?
            }
            None => Command::new(&shell.program),
        };
        let is_secret = |name: &std::ffi::OsStr, value: &std::ffi::OsStr| {
            is_secret_name(&name.to_string_lossy())
                || !tools.egress.scanner().find(&value.to_string_lossy(), "").is_empty()
        };
        let inherited = environment
            .vars
            .iter()
            .filter(|(name, value)| !self.is_confined() || !is_secret(name, value));
        let path = [places.r_bin.clone()]
            .into_iter()
            .chain(env::split_paths(environment.get("PATH").unwrap_or_default()));
        command
            .current_dir(&environment.working_dir)
            .env_clear()
            .envs(inherited)
            .env("PATH", env::join_paths(path).map_err(io::Error::other)?)
            .env("R_LIBS", env::join_paths(&places.libraries).map_err(io::Error::other)?)
            .envs([
                ("NO_COLOR", "1"),
                ("PAGER", "cat"),
                ("GIT_PAGER", "cat"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("PYTHONUNBUFFERED", "1"),
            ])
            .env_remove("R_TESTS");
        // R for Windows sets HOME to Documents, where git and ssh would not find their settings.
        if places.homes.system != places.homes.r {
            command.env("HOME", &places.homes.system);
        }
        shell.pass_script(&mut command, &self.text);
        if let Some(grants) = &self.grants {
            grants.redirect(&mut command);
        }
        Ok(command)
    }
}

async fn prepare_undo(tools: &Toolbox, reach: Vec<PathBuf>) {
    while !reach.is_empty() {
        let (recorder, reach) = (tools.recorder.clone(), reach.clone());
        if platform::blocking(move || recorder.prepare_program(&reach, SLICE)).await {
            break;
        }
    }
}

/// What a script has printed, followed by `ending`, which is in hal's own words.
pub(super) fn output(tools: &Toolbox, printed: Capture, ending: &str, confined: bool) -> Output {
    tools.egress.refresh();
    let text = printed.finish(&tools.egress.scanner(), "");
    let outline =
        format!("The command printed {} lines, which the user keeps local.", text.lines().count());
    let lower = text.to_lowercase();
    let mut output = Output { text, is_printed: true, outline: Some(outline), ..Output::default() };
    if !ending.is_empty() {
        output.add_line(ending);
    }
    // A command that worked, such as a package's check, may still mention what it could not reach.
    if confined && !ending.is_empty() && DENIALS.iter().any(|phrase| lower.contains(phrase)) {
        output.add_line(match tools.settings.plan_file {
            Some(_) => "[This is plan mode, in which a command can only read.]",
            None => "[The command ran confined, which may be why it lacked a right. If it needs one, call again with unconfined.]",
        });
    }
    output
}
