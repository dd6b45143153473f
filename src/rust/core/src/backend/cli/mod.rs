//! The backends that drive an agent CLI, with its own tools off and hal's in their place.
//!
//! The CLI runs the loop and keeps a history of its own, which hal's follows. Whenever the two may
//! differ, the process is ended, and the next is given hal's history as a transcript.

mod calls;
mod claude;
mod codex;
mod copilot;
mod dialect;
mod follow;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod session;

use tokio::task::JoinHandle;

use self::{
    follow::{Ended, Follower},
    session::Session,
};
use super::{
    Backend, ProcessStatus, Work,
    api::says_context_full,
    compact::{self, Cause},
};
use crate::{
    Error, Settings,
    attachment::{Attachment, Media},
    context::Context,
    govern::egress::Scanned,
    hash::hash,
    history::{GO_ON, Message, transcript},
    net,
    platform::Environment,
    protocol::Stop,
    settings::CliSettings,
};

/// A change to a variable that starts with one of these needs a new process.
const VARIABLES: [&str; 6] = ["ANTHROPIC_", "CLAUDE_", "CODEX_", "COPILOT_", "GH_", "GITHUB_TOKEN"];

const OWN_FOLDER: &str = "\n\nYour tools work in the R session's working directory. Ignore any other that you are told of.";
const INTERRUPTED: &str = "[The user stopped your last turn. A call that was running may have had effects; later calls did not run.]";
const WITHDRAWN: &str = "[The user withdrew their last message. Do not act on it.]";
const UNSURE_FILE: &str = "[If you can't see an attached file, say so.]";

#[derive(Default)]
pub(super) struct Cli {
    session: Option<Session>,
    /// A session that has been told to stop its turn.
    stopping: Option<JoinHandle<Option<Session>>>,
    /// The hash of what the process is started with.
    launch: u64,
    /// The [`Self::fingerprint`] at which the session's own history last matched hal's.
    session_fingerprint: u64,
    /// The length of the history with the prompt in it, while the CLI is answering that.
    answering: Option<usize>,
    /// What goes before the next prompt.
    note: Option<String>,
    /// The system prompt of a new session, until it is audited with the first request.
    unaudited: String,
    /// The attachments of earlier prompts, until a new session is sent them.
    unsent: Vec<Attachment>,
    named_model: bool,
    follower: Follower,
}

impl Backend for Cli {
    fn configure(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error> {
        let matters =
            |name: &str| VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start));
        let variables: Vec<_> =
            environment.vars.iter().filter(|(name, _)| matters(&name.to_string_lossy())).collect();
        let variables = (variables, net::variables(environment));
        self.launch = hash((&settings.cli, variables, &settings.system_prompt, settings.effort));
        // Only a new process goes back to its default model.
        if std::mem::replace(&mut self.named_model, !settings.endpoint.model.is_empty())
            && !self.named_model
        {
            self.session_fingerprint = 0;
        }
        Ok(())
    }

    fn run_turn<'a>(&'a mut self, context: &'a Context) -> Work<'a, Stop> {
        Box::pin(self.turn_with_shortening(context))
    }

    fn fresh(&self) -> Box<dyn Backend> {
        Box::<Self>::default()
    }

    fn list_models<'a>(&'a mut self, context: &'a Context) -> Work<'a, Vec<serde_json::Value>> {
        Box::pin(async {
            let (system, timeout) = (Scanned::fixed(""), context.settings.idle_timeout(true));
            let session = Session::open(context, settings(context)?, &system, timeout).await?;
            Ok(session.dialect.about().models.clone())
        })
    }

    fn start<'a>(&'a mut self, context: &'a Context) -> Work<'a, ()> {
        Box::pin(async {
            let length = context.history().messages().len();
            self.session = Some(self.ready(context, length).await?);
            Ok(())
        })
    }

    fn process(&mut self, read: bool) -> Option<ProcessStatus> {
        let Some(Session { process, .. }) = &mut self.session else {
            return Some(ProcessStatus { alive: self.stopping.is_some(), errors: String::new() });
        };
        let errors = if read { process.take_last_output() } else { String::new() };
        Some(ProcessStatus { alive: process.exit_status().is_none(), errors })
    }

    fn end_turn(&mut self, context: &Context, stop: Stop) {
        let length = context.history().messages().len();
        let answering = self.answering.take();
        match (stop, answering) {
            (Stop::Interrupted | Stop::MaxSteps, Some(with_prompt)) => {
                self.stopping =
                    self.session.take().map(|session| tokio::spawn(session.stop_turn()));
                self.note = Some(if length < with_prompt { WITHDRAWN } else { INTERRUPTED }.into());
            }
            // The process is ended, since it may be in the middle of a handshake or hold a prompt
            // that failed.
            (Stop::Interrupted | Stop::Error | Stop::Refusal, _) => return self.session = None,
            _ => {}
        }
        self.session_fingerprint = self.fingerprint(context, length);
    }
}

fn settings(context: &Context) -> Result<&CliSettings, Error> {
    context.settings.cli.as_ref().ok_or_else(|| Error::Internal("no CLI is set".into()))
}

impl Cli {
    /// Changes if the process would be started differently, or if the first `length` messages
    /// change.
    fn fingerprint(&self, context: &Context, length: usize) -> u64 {
        let revision = context.history().revision();
        hash((self.launch, length, revision, context.egress.lets_secrets_pass()))
    }

    /// A session that knows the first `earlier` messages, or will be told of them with the next
    /// prompt.
    async fn ready(&mut self, context: &Context, earlier: usize) -> Result<Session, Error> {
        if let Some(stopping) = self.stopping.take() {
            self.session = stopping.await.ok().flatten();
        }
        context.history().recheck(&context.egress);
        let up_to_date = self.session_fingerprint == self.fingerprint(context, earlier);
        // A process that died while it was idle is replaced, and nothing is lost.
        let warm = self.session.take().take_if(|session| up_to_date && session.can_serve(context));
        let idle_timeout = context.settings.idle_timeout(warm.is_none());
        let mut session = match warm {
            Some(session) => session,
            None => {
                let system = context
                    .egress
                    .pass(format!("{}{OWN_FOLDER}", context.system), "the system prompt")?;
                let session =
                    Session::open(context, settings(context)?, &system, idle_timeout).await?;
                let media = session.dialect.profile().media;
                self.note = recap(context, earlier, media);
                self.unsent = attachments(&context.history().messages()[..earlier], media);
                self.unaudited = format!("[system] {system}\n");
                session
            }
        };
        session.idle_timeout = idle_timeout;
        let model = Some(&context.settings.endpoint.model).filter(|model| !model.is_empty());
        if let Some(request) = model.and_then(|model| session.dialect.set_model(model)) {
            session.request(context, request).await?;
        }
        session.share_tools(context).await?;
        self.session_fingerprint = self.fingerprint(context, earlier);
        Ok(session)
    }

    async fn turn_with_shortening(&mut self, context: &Context) -> Result<Stop, Error> {
        let media = session::dialect_of(settings(context)?.kind).profile().media;
        context.history().check_attachments(&context.settings.endpoint.id, media)?;
        self.follower.steps = 0;
        if compact::is_due(context) {
            compact::shorten(context, self.fresh(), Cause::Due).await?;
        }
        loop {
            match self.turn(context).await {
                Ok(Ended::ByCli(stop)) => return Ok(stop),
                Ok(Ended::OutOfSteps) => return Ok(Stop::MaxSteps),
                Ok(Ended::NewTools) => {
                    self.session = None;
                    context.history().close_calls();
                }
                Err(
                    Error::Status { status: 400 | 413, message, .. }
                    | Error::Cli { cause: message, .. },
                ) if says_context_full(&message) => {
                    self.session = None;
                    context.discard_reply();
                    if !compact::shorten(context, self.fresh(), Cause::Overflow).await? {
                        return Err(Error::Context(message));
                    }
                }
                Err(error) => return Err(error),
            }
            let mut history = context.history();
            if !matches!(history.messages().last(), Some(Message::Prompt(_))) {
                history.push_prompt(Scanned::fixed(GO_ON));
            }
        }
    }

    async fn turn(&mut self, context: &Context) -> Result<Ended, Error> {
        let earlier = context.history().messages().len() - 1;
        let mut session = self.ready(context, earlier).await?;
        let profile = session.dialect.profile();
        let mut files = std::mem::take(&mut self.unsent);
        files.extend(attachments(&context.history().messages()[earlier..], profile.media));
        let mut parts = Vec::from_iter(self.note.take());
        if !profile.passes_images && !files.is_empty() {
            parts.insert(0, UNSURE_FILE.into());
        }
        if let Some(Message::Prompt(prompt)) = context.history().messages().last() {
            // A CLI runs a prompt that starts with one of these as a command of its own.
            if parts.is_empty() && prompt.text.trim_start().starts_with(['/', '!']) {
                parts.push("[The user says:]".into());
            }
            parts.push(prompt.text.to_string());
        }
        let text = context.egress.echo(parts.join("\n\n"));
        let system = std::mem::take(&mut self.unaudited);
        let labels = String::from_iter(files.iter().map(|file| file.label() + "\n"));
        let bytes = text.len() + files.iter().map(|file| file.base64().len()).sum::<usize>();
        let sent = format!("{system}[user] {labels}{text}");
        context.auditor.request(&context.egress, profile.name, bytes, sent)?;
        session.prompt(&text, &files);
        self.answering = Some(earlier + 1);

        let ended = self.follower.follow(context, self.session.insert(session)).await?;
        if let Ended::ByCli(_) = ended {
            context.record_reply(&[], None);
            self.answering = None;
        }
        Ok(ended)
    }
}

/// The attachments in these messages that a CLI takes.
fn attachments(messages: &[Message], media: Media) -> Vec<Attachment> {
    let of_each = messages.iter().flat_map(|message| match message {
        Message::Prompt(prompt) => &prompt.attachments[..],
        _ => &[],
    });
    of_each.filter(|attachment| media.includes(attachment)).cloned().collect()
}

/// The conversation before this prompt, for a process that was not there.
fn recap(context: &Context, earlier: usize, media: Media) -> Option<String> {
    let text = transcript(&context.history().messages()[..earlier], media);
    (earlier > 0).then(|| format!("[Our conversation so far, without its plots. Its calls have run already.]\n{text}\n[The user's new message:]"))
}
