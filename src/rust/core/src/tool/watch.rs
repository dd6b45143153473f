//! Judges what R code is about to do, while it runs.
//!
//! The host sees each path, address and program at the moment that the code uses it, and reports it
//! as an [`Action`]. It does that on its own thread and waits for the [`Ruling`], so the old
//! contents of a file are kept before the write begins.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Toolbox, call::Call};
use crate::{
    Error,
    files::real_path,
    govern::{
        gate::{Answer, Case, Claim, Risk, Verdict},
        inspection::{Inspection, private_claim},
        permission::Permission,
        workspace::{Place, Workspace},
    },
    platform::lock,
    protocol::{Effect, Notice, Preview, Question, Refusal, RefusedBy},
    settings::Policy,
    undo::{Extent, NotKept, Target, is_scratch},
};

/// How long the host is kept waiting before it can look for an interrupt.
const SLICE: Duration = Duration::from_millis(20);

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Read {
        paths: Vec<String>,
    },
    /// Reads only the names in these folders.
    List {
        paths: Vec<String>,
    },
    Write {
        paths: Vec<String>,
        extent: Extent,
    },
    /// A link is deleted itself, and a folder with all that is in it.
    Delete {
        paths: Vec<String>,
    },
    /// Either reads or writes. It is kept, and asks only if it can't be.
    Use {
        paths: Vec<String>,
        extent: Extent,
    },
    /// A database driver opens these.
    Connect {
        paths: Vec<String>,
    },
    Fetch {
        url: String,
    },
    /// Starts a program, a fork or a job on a worker, and gives it these words, which may be paths.
    Program {
        words: Vec<String>,
    },
    /// Runs a script, of which the host has read the code.
    Source {
        path: String,
        inspection: Inspection,
    },
    /// Calls a function whose effects no checkpoint covers.
    Lasting {
        name: String,
    },
    /// Changes an object in place that there is no room to copy.
    Change {
        name: String,
    },
}

#[derive(Serialize)]
#[serde(tag = "ruling", rename_all = "snake_case")]
pub enum Ruling {
    Go,
    /// The program may start. A fork can't ask, so it may replace files only in these `folders`, or
    /// anywhere if there are none, and may not use the `private` paths.
    Started {
        folders: Vec<PathBuf>,
        private: Vec<PathBuf>,
    },
    /// Report the same action again.
    Again,
    /// Get the answer, and give it to [`Watch::answer`].
    Ask {
        question: Box<Question>,
    },
    /// End the call.
    Stop,
}

/// The watch on the call that is running, if there is one.
#[derive(Clone, Default)]
pub struct Watch {
    call: Arc<Mutex<Option<Watched>>>,
    /// The kinds of action that the user has said yes to in this turn.
    allowed: Arc<Mutex<HashSet<String>>>,
    /// The turn has ended before the host finished a call, as when another row fails. Whatever that
    /// call went on to do would pass no gate and be in no checkpoint.
    abandoned: Arc<Mutex<bool>>,
}

/// Which actions go to the gate, besides any that can't be kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrutiny {
    /// For a model's code.
    All,
    /// The user has turned the checks of code off.
    PrivateOnly,
    /// For a function that the user has registered as a tool.
    None,
}

struct Watched {
    tools: Toolbox,
    id: String,
    tool: String,
    effect: Effect,
    input: Value,
    preview: Preview,
    scrutiny: Scrutiny,
    /// The functions with lasting effects that the gate has let this call use.
    approved: Vec<String>,
    /// The claim that the host is getting an answer to.
    asking: Option<Claim>,
    refusal: Option<Refusal>,
}

/// Ends the watch when it is dropped.
pub(super) struct Watching<'a>(&'a Watch);

impl Watching<'_> {
    /// The host has finished the call. Gives the reason, if the gate stopped it.
    pub fn finish(self) -> Option<Refusal> {
        lock(&self.0.call).take()?.refusal
    }
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        let call = &mut *lock(&self.0.call);
        *lock(&self.0.abandoned) |= call.take().is_some();
    }
}

/// Why an action can't go ahead yet.
enum Hold {
    Gate(Claim),
    Ruled(Ruling),
    Failed(Error),
}

impl Watch {
    pub(super) fn start<'a>(
        Call { tools, tool, id, input }: Call<'a>,
        preview: Preview,
        scrutiny: Scrutiny,
        approved: Vec<String>,
    ) -> Watching<'a> {
        *lock(&tools.watch.call) = Some(Watched {
            tools: tools.clone(),
            id: id.into(),
            tool: tool.name.clone(),
            effect: tool.effect,
            input: input.clone(),
            preview,
            scrutiny,
            approved,
            asking: None,
            refusal: None,
        });
        Watching(&tools.watch)
    }

    /// For a claim that the gate has passed before the call began.
    pub(super) fn allow(&self, kind: String) {
        lock(&self.allowed).insert(kind);
    }

    /// Call this on the host's thread. Relative paths start from the working directory as it is now.
    pub fn observe(&self, action: &Action) -> Result<Ruling, Error> {
        let Some(call) = &mut *lock(&self.call) else {
            return Ok(if *lock(&self.abandoned) { Ruling::Stop } else { Ruling::Go });
        };
        let working_dir = std::env::current_dir().unwrap_or_default();
        match call.judge(action, &working_dir) {
            Ok(()) => Ok(Ruling::Go),
            Err(Hold::Ruled(ruling)) => Ok(ruling),
            Err(Hold::Failed(error)) => Err(error),
            Err(Hold::Gate(claim)) => {
                let verdict = call.tools.gate.check(&call.case(&claim))?;
                Ok(call.rule(claim, verdict))
            }
        }
    }

    pub fn answer(&self, answer: Answer) -> Result<Ruling, Error> {
        let Some(call) = &mut *lock(&self.call) else { return Ok(Ruling::Stop) };
        let claim =
            call.asking.take().ok_or_else(|| Error::Internal("nothing was asked".into()))?;
        let verdict = call.tools.gate.answer(&call.case(&claim), answer)?;
        Ok(call.rule(claim, verdict))
    }
}

impl Watched {
    fn case<'a>(&'a self, claim: &'a Claim) -> Case<'a> {
        let Self { id, tool, effect, input, preview, .. } = self;
        Case { call: id, tool, effect: *effect, input, preview, claim, writes: Some(&[]) }
    }

    fn rule(&mut self, claim: Claim, verdict: Verdict) -> Ruling {
        let Toolbox { gate, host, egress, watch, .. } = &self.tools;
        match verdict {
            Verdict::Run => {
                watch.allow(claim.kind);
                Ruling::Again
            }
            Verdict::Ask { question } => {
                self.asking = Some(claim);
                Ruling::Ask { question: question.into() }
            }
            Verdict::Refuse { refusal } => {
                if refusal.by == RefusedBy::Nobody {
                    host.notice(Notice::Refused, egress.mask(&gate.advice(&self.case(&claim))));
                }
                self.refusal.get_or_insert(refusal);
                Ruling::Stop
            }
        }
    }

    fn is_allowed(&self, kind: &str) -> bool {
        lock(&self.tools.watch.allowed).contains(kind)
    }

    /// Holds the action for the gate, unless it has passed such a claim or need not see this one.
    fn require(&self, claim: Claim) -> Result<(), Hold> {
        let exempt = match self.scrutiny {
            Scrutiny::All => false,
            Scrutiny::PrivateOnly => claim.risk != Risk::Private,
            Scrutiny::None => true,
        };
        if exempt || self.is_allowed(&claim.kind) { Ok(()) } else { Err(Hold::Gate(claim)) }
    }

    fn judge(&mut self, action: &Action, working_dir: &Path) -> Result<(), Hold> {
        let Toolbox { workspace, recorder, egress, .. } = &self.tools;
        let locate = |text: &String| {
            let written = workspace.expand(text, working_dir);
            Located { real: real_path(&written), written }
        };
        if self.tools.gate.plan_file.is_some() && self.changes_things(action, locate) {
            return Err(Hold::Gate(Claim::new(Risk::Lasting, "changes things", "")));
        }
        match action {
            Action::Read { paths } => paths.iter().map(locate).try_for_each(|file| {
                self.check_private(&file, true)?;
                recorder.read(&file.real);
                egress.learn_file(&file.real);
                Ok(())
            }),
            Action::List { paths } => {
                paths.iter().map(locate).try_for_each(|dir| self.check_private(&dir, false))
            }
            Action::Connect { paths } => paths.iter().map(locate).try_for_each(|file| {
                self.check_private(&file, false).map(|()| recorder.name(file.real))
            }),
            Action::Write { paths, extent } => {
                paths.iter().map(locate).try_for_each(|file| self.write("writes", file, *extent))
            }
            Action::Delete { paths } => paths.iter().map(locate).try_for_each(|file| {
                let link = file.written.parent().zip(file.written.file_name());
                let real = link.map_or(file.real, |(dir, name)| real_path(dir).join(name));
                match real.symlink_metadata() {
                    Ok(_) => self.write("deletes", Located { real, ..file }, Extent::Tree),
                    Err(_) => Ok(()),
                }
            }),
            Action::Use { paths, extent } => paths.iter().map(locate).try_for_each(|file| {
                self.check_private(&file, true)?;
                egress.learn_file(&file.real);
                if file.real.is_dir() || !is_worth_keeping(workspace, &file) {
                    return Ok(());
                }
                self.keep(Target { path: file.real, extent: *extent })
            }),
            // An approved download or install has been asked about as a whole.
            Action::Fetch { .. } if !self.approved.is_empty() => Ok(()),
            Action::Fetch { url } => self.fetch(url),
            Action::Program { words } => {
                words.iter().map(locate).try_for_each(|file| self.hand_over(file))?;
                if !recorder.prepare_program(&[workspace.root().into()], SLICE) {
                    return Err(Hold::Ruled(Ruling::Again));
                }
                let would_ask =
                    self.scrutiny == Scrutiny::All && self.tools.gate.policy != Policy::AutoAllow;
                let folders = workspace
                    .project
                    .iter()
                    .chain([&workspace.places.temp])
                    .chain(&workspace.places.caches);
                let mut private = recorder.private_paths();
                private.retain(|path| self.require(private_claim(workspace, path)).is_err());
                Err(Hold::Ruled(Ruling::Started {
                    private,
                    folders: folders.filter(|_| would_ask).cloned().collect(),
                }))
            }
            Action::Source { path, inspection } => {
                let file = locate(path);
                let place = workspace.place(&file.written, &file.real);
                let outside = (place == Place::Outside)
                    .then(|| format!("source() on {path}, which is outside the project"));
                let claim = inspection.judge(outside, None);
                if claim.risk == Risk::Forbidden {
                    return Err(Hold::Gate(claim));
                } else if claim.risk != Risk::Undoable {
                    self.require(claim)?;
                }
                inspection
                    .lasting
                    .iter()
                    .for_each(|name| self.tools.cannot_undo("command", name.clone()));
                self.approved.extend_from_slice(&inspection.lasting);
                Ok(())
            }
            Action::Lasting { name } if self.approved.contains(name) => Ok(()),
            Action::Lasting { name } => {
                let reason = format!("uses {name}, which can't be undone");
                self.require(Claim::new(
                    Risk::Lasting,
                    reason,
                    format!("R code that uses {name}"),
                ))?;
                self.tools.cannot_undo("command", name.clone());
                Ok(())
            }
            Action::Change { name } => self.accept_loss(name, "is too large to keep for undo"),
        }?;
        self.tools.workspace.check_rules().map_err(Hold::Failed)
    }

    /// Whether an action does more than look, which plan mode does not allow.
    fn changes_things(&self, action: &Action, locate: impl Fn(&String) -> Located) -> bool {
        let is_kept = |Located { written, real }| {
            self.tools.workspace.place(&written, &real) != Place::Scratch && !is_scratch(&real)
        };
        match action {
            Action::Write { paths, .. } | Action::Delete { paths } => {
                paths.iter().map(locate).any(is_kept)
            }
            Action::Read { .. }
            | Action::List { .. }
            | Action::Use { .. }
            | Action::Fetch { .. } => false,
            _ => true,
        }
    }

    /// With `contents`, a folder counts as private if anything in it is.
    fn check_private(
        &self,
        Located { written, real }: &Located,
        contents: bool,
    ) -> Result<(), Hold> {
        let workspace = &self.tools.workspace;
        let hidden = workspace.hides(written, real) || (contents && workspace.hides_part_of(real));
        if hidden { self.require(private_claim(workspace, real)) } else { Ok(()) }
    }

    fn write(&self, verb: &str, file: Located, extent: Extent) -> Result<(), Hold> {
        let workspace = &self.tools.workspace;
        let place = workspace.place(&file.written, &file.real);
        if verb == "deletes" && holds_copies(&workspace.places.temp, &file.real) {
            let reason = format!("deletes {}, which undo needs", file.real.display());
            self.require(Claim::new(Risk::Lasting, reason, "deleting the copies that undo needs"))?;
        }
        if let Some(claim) = workspace.permissions_claim(&file.real, extent == Extent::Tree) {
            return Err(Hold::Gate(claim));
        }
        if place == Place::Scratch || is_scratch(&file.real) {
            return Ok(());
        }
        self.check_private(&file, extent == Extent::Tree)?;
        let shown = file.real.display();
        let folder = file.real.parent().unwrap_or(&file.real).display();
        let reason = format!("{verb} {shown}, which {}", place.why_ask());
        let claim = match place {
            Place::Project | Place::Scratch => {
                return self.keep(Target { path: file.real, extent });
            }
            Place::Library if !self.approved.is_empty() => return Ok(()),
            Place::Library => Claim::new(Risk::Lasting, reason, "changing R's libraries"),
            Place::StartUp | Place::Instructions => {
                Claim::new(Risk::Lasting, reason, format!("changing {shown}"))
            }
            // A yes for one file covers its neighbours, but not a whole folder beside it.
            Place::Outside if verb == "deletes" && file.real.is_dir() => {
                Claim::new(Risk::Lasting, reason, format!("deleting {shown}"))
            }
            Place::Outside => {
                let kind = format!("changing files in {folder}");
                workspace.outside_claim(&file.real, reason, kind, Permission::Write)
            }
        };
        self.require(claim)?;
        if place == Place::Library {
            self.tools.cannot_undo("command", "a change to R's libraries".into());
            return Ok(());
        }
        // The yes covers what is then written in a folder that this makes.
        self.tools.watch.allow(format!("changing files in {shown}"));
        self.keep(Target { path: file.real, extent })
    }

    /// A program is given what may be a path. The mirror covers the project, so this is for the rest.
    fn hand_over(&self, file: Located) -> Result<(), Hold> {
        let workspace = &self.tools.workspace;
        let exists = file.real.exists();
        if exists {
            self.check_private(&file, false)?;
        }
        let is_outside = workspace.place(&file.written, &file.real) == Place::Outside;
        let is_in_folder = file.real.parent().is_some_and(Path::is_dir);
        // A word with no slash is a path in the working directory, or more likely no path.
        let is_word = !exists && file.written.parent() == Some(&workspace.working_dir);
        if !is_outside || !is_in_folder || is_word || !is_worth_keeping(workspace, &file) {
            Ok(())
        } else if !file.real.is_dir() {
            let is_program = file.real.parent().is_some_and(|dir| dir.ends_with("bin"));
            if is_program { Ok(()) } else { self.keep(Target::file(file.real)) }
        } else {
            self.write("starts a program that may change", file, Extent::Tree)
        }
    }

    fn keep(&self, target: Target) -> Result<(), Hold> {
        let recorder = &self.tools.recorder;
        let Err(NotKept { path, why }) = recorder.claim(target.clone(), false) else {
            return Ok(());
        };
        self.accept_loss(&path.display().to_string(), &why)?;
        recorder.claim(target, true).or(Ok(()))
    }

    /// Even a tool of the user's own asks before it changes what can't be kept.
    fn accept_loss(&self, name: &str, why: &str) -> Result<(), Hold> {
        let kind = format!("calls that may change {name}");
        if self.scrutiny == Scrutiny::PrivateOnly || self.is_allowed(&kind) {
            return Ok(());
        }
        Err(Hold::Gate(Claim::new(Risk::Lasting, format!("may change {name}, which {why}"), kind)))
    }

    fn fetch(&self, url: &str) -> Result<(), Hold> {
        if self.tools.gate.was_typed(url) {
            return Ok(());
        }
        let parsed = reqwest::Url::parse(url).ok();
        self.require(Claim::of_host(
            parsed.as_ref().and_then(reqwest::Url::host_str).unwrap_or(url),
        ))
    }
}

struct Located {
    /// Absolute, with its links not followed.
    written: PathBuf,
    real: PathBuf,
}

/// Whether this is R's temporary folder, or one of the folders in it where undo keeps its copies.
fn holds_copies(temp: &Path, path: &Path) -> bool {
    path.strip_prefix(temp).is_ok_and(|below| {
        let below = below.to_string_lossy();
        below.is_empty() || below.starts_with("hal-mirror") || below.starts_with("hal-undo")
    })
}

/// Whether to copy a file that is only perhaps about to be written. Packages look at many files of
/// settings and credentials, and a copy of one would be one more place for it to leak from.
fn is_worth_keeping(workspace: &Workspace, Located { written, real }: &Located) -> bool {
    const CREDENTIALS: [&str; 6] = ["token", "secret", "credential", "password", ".pem", ".key"];
    let hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
    let name = real.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match workspace.place(written, real) {
        Place::Project => true,
        Place::Outside => {
            let is_writable =
                real.metadata().ok().is_none_or(|meta| !meta.permissions().readonly());
            is_writable
                && !real.iter().any(hidden)
                && !CREDENTIALS.iter().any(|word| name.contains(word))
        }
        Place::Instructions => real.starts_with(workspace.root()),
        Place::StartUp | Place::Scratch | Place::Library => false,
    }
}
