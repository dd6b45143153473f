//! The backends that drive an agent CLI, with its own tools off and hal's served over MCP.
//!
//! The CLI runs the loop and keeps a history of its own, which hal's follows. Whenever the two may
//! differ, the process is ended, and the next is given hal's history as a transcript.

mod calls;
mod claude;
mod copilot;
mod dialect;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod session;

use std::{pin::pin, time::Duration};

use tokio::{
    task::JoinHandle,
    time::{Instant, interval_at, timeout},
};

use self::{calls::Calls, dialect::Signal, session::Session};
use super::{
    Backend, ProcessStatus, Work,
    api::says_context_full,
    check_written,
    compact::{self, Cause},
};
use crate::{
    Error, Settings,
    attachment::Media,
    context::Context,
    govern::egress::Scanned,
    hash::hash,
    history::{GO_ON, Message, transcript},
    mcp::{Incoming, PROGRESS},
    platform::{Environment, json_process::over_limit},
    protocol::{Event, Notice, Stop},
    settings::CliSettings,
};

/// How long a call waits for one that was announced before it.
const LATE_CALL_WAIT: Duration = Duration::from_secs(2);

/// A change to a variable that starts with one of these needs a new process.
const VARIABLES: [&str; 10] = [
    "ANTHROPIC_",
    "CLAUDE_",
    "COPILOT_",
    "GH_",
    "GITHUB_TOKEN",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT",
    "NODE_EXTRA",
];

const OWN_FOLDER: &str = "\n\nYour tools work in the R session's working directory. Ignore any other that you are told of.";
const INTERRUPTED: &str = "[The user stopped your last turn. A call that was running may have had effects; later calls did not run.]";
const WITHDRAWN: &str = "[The user withdrew their last message. Do not act on it.]";
const LAST_STEP: &str = "\n[No more calls will run. Answer now.]";
const UNSURE_PLOT: &str =
    "\n[If no image is attached, you can't see this plot: say so, and work from the numbers.]";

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
    named_model: bool,
    warned_of_images: bool,
}

impl Backend for Cli {
    fn configure(&mut self, settings: &Settings, environment: &Environment) -> Result<(), Error> {
        let matters =
            |name: &str| VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start));
        let variables: Vec<_> =
            environment.vars.iter().filter(|(name, _)| matters(&name.to_string_lossy())).collect();
        self.launch = hash((&settings.cli, variables, &settings.system_prompt));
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
        let warm = self
            .session
            .take()
            .take_if(|session| up_to_date && session.process.exit_status().is_none());
        let idle_timeout = context.settings.idle_timeout(warm.is_none());
        let mut session = match warm {
            Some(session) => session,
            None => {
                let system = context
                    .egress
                    .pass(format!("{}{OWN_FOLDER}", context.system), "the system prompt")?;
                let session =
                    Session::open(context, settings(context)?, &system, idle_timeout).await?;
                (self.note, self.unaudited) =
                    (recap(context, earlier), format!("[system] {system}\n"));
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
        context.history().check_attachments(&context.settings.endpoint.id, Media::NONE)?;
        if compact::is_due(context) {
            compact::shorten(context, self.fresh(), Cause::Due).await?;
        }
        loop {
            let message = match self.turn(context).await {
                Err(
                    Error::Status { status: 400 | 413, message, .. }
                    | Error::Cli { cause: message, .. },
                ) if says_context_full(&message) => message,
                ended => return ended,
            };
            self.session = None;
            context.discard_reply();
            if !compact::shorten(context, self.fresh(), Cause::Overflow).await? {
                return Err(Error::Context(message));
            }
            let mut history = context.history();
            if !matches!(history.messages().last(), Some(Message::Prompt(_))) {
                history.push_prompt(Scanned::fixed(GO_ON));
            }
        }
    }

    async fn turn(&mut self, context: &Context) -> Result<Stop, Error> {
        let earlier = context.history().messages().len() - 1;
        let mut session = self.ready(context, earlier).await?;
        let mut parts = Vec::from_iter(self.note.take());
        if let Some(Message::Prompt(prompt)) = context.history().messages().last() {
            // A CLI runs a prompt that starts with one of these as a command of its own.
            if parts.is_empty() && prompt.text.trim_start().starts_with(['/', '!']) {
                parts.push("[The user says:]".into());
            }
            parts.push(prompt.text.to_string());
        }
        let text = context.egress.echo(parts.join("\n\n"));
        let system = std::mem::take(&mut self.unaudited);
        let (cli, sent) = (session.dialect.profile().name, format!("{system}[user] {text}"));
        context.auditor.request(&context.egress, cli, text.len(), sent)?;
        let prompt = session.dialect.prompt(&text);
        session.process.writer.send(prompt);
        self.answering = Some(earlier + 1);

        let session = self.session.insert(session);
        let Some(stop) = follow(context, session, &mut self.warned_of_images).await? else {
            return Ok(Stop::MaxSteps);
        };
        context.record_reply(&[], None);
        self.answering = None;
        Ok(stop)
    }
}

/// The conversation before this prompt, for a process that was not there.
fn recap(context: &Context, earlier: usize) -> Option<String> {
    let text = transcript(&context.history().messages()[..earlier], Media::NONE);
    (earlier > 0).then(|| format!("[Our conversation so far. Its calls have run already.]\n{text}\n[The user's new message:]"))
}

/// Passes on what the CLI says and runs its calls. Returns why the CLI ended the turn, or `None`
/// if it has used up its steps.
async fn follow(
    context: &Context,
    session: &mut Session,
    warned_of_images: &mut bool,
) -> Result<Option<Stop>, Error> {
    let profile = session.dialect.profile();
    let (mut calls, mut steps, mut written) = (Calls::default(), 0, 0);
    loop {
        let mut call =
            if profile.announces_calls { calls.next_in_order() } else { calls.next_available() };
        let signal = match (&call, calls.waiting.is_empty()) {
            (Some(_), _) => Signal::Nothing,
            (None, true) => context.tools.recorder.while_idle(session.listen(context)).await?,
            (None, false) => {
                timeout(LATE_CALL_WAIT, session.listen(context)).await.unwrap_or_else(|_| {
                    call = calls.next_available();
                    Ok(Signal::Nothing)
                })?
            }
        };
        if let Signal::Text(text) | Signal::Thought(text) = &signal {
            written += text.len();
            check_written(written).map_err(|cause| session.failed(context, &over_limit(&cause)))?;
        }
        match signal {
            Signal::Text(text) if !text.is_empty() => context.stream_text(text),
            Signal::Thought(text) if !text.is_empty() => context.stream_thought(text),
            Signal::Step => steps += 1,
            Signal::Retry(cause) => {
                context.discard_reply();
                let message = format!("{} is trying again: {cause}", profile.name);
                context.notice(Notice::Retry, context.egress.mask(&message));
            }
            Signal::Quota(report) => context.host.emit(Event::Quota { report }),
            Signal::Mcp(request) => calls.waiting.push(request),
            Signal::Announced(id, input) => calls.announce(id, input),
            Signal::CallOver(id) => calls.forget(&id),
            Signal::Done(ended, usage) => {
                context.spent().usage += usage;
                return ended.map(Some).map_err(|refusal| session.error_from(context, refusal));
            }
            _ => {}
        }
        if let Some(call) = call {
            written = 0;
            let tools = context.tools.stamp();
            if steps > context.settings.max_steps {
                return Ok(None);
            }
            run_call(context, session, &call, &mut calls.waiting).await?;
            if steps == context.settings.max_steps {
                // Answering sets off one more request.
                if !context.settings.conclude {
                    return Ok(None);
                }
                if let Some(result) = context.history().last_open_result() {
                    result.text.append(LAST_STEP);
                }
            }
            if context.tools.stamp() != tools {
                session.share_tools(context).await?;
            }
            answer_call(context, session, call, warned_of_images)?;
        }
    }
}

/// The calls that wait for this one need progress reports too, or Copilot gives up on them.
async fn run_call(
    context: &Context,
    session: &mut Session,
    call: &Incoming,
    others: &mut Vec<Incoming>,
) -> Result<(), Error> {
    let requests = vec![call.into()];
    context.record_reply(&requests, None);
    let started = Instant::now();
    let (mut running, mut ticks) =
        (pin!(context.run_calls(requests)), interval_at(started + PROGRESS, PROGRESS));
    loop {
        tokio::select! {
            ran = &mut running => return ran,
            _ = ticks.tick() => {
                session.collect_calls(context, others)?;
                others.iter().chain([call]).for_each(Incoming::report_progress);
            }
        }
    }
}

fn answer_call(
    context: &Context,
    session: &Session,
    call: Incoming,
    warned_of_images: &mut bool,
) -> Result<(), Error> {
    let profile = session.dialect.profile();
    if let Some(result) = context.history().last_open_result()
        && !result.images.is_empty()
        && !profile.passes_images
    {
        result.text.append(UNSURE_PLOT);
        if !std::mem::replace(warned_of_images, true) {
            context.host.notice(Notice::NoVision, format!("{} shows plots only to the models that it knows to take images; any other can't see this one.", profile.name));
        }
    }
    context.answer_mcp_call(&call, profile.name)
}
