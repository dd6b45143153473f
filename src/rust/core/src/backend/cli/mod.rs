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

use futures_util::future::BoxFuture;
use tokio::{
    task::JoinHandle,
    time::{Instant, interval_at, timeout},
};

use self::{calls::Calls, dialect::Signal, session::Session};
use super::{
    Backend,
    api::says_context_full,
    check_written,
    compact::{self, Cause},
};
use crate::{
    Error, Settings,
    context::Context,
    govern::egress::Scanned,
    hash::hash,
    history::{GO_ON, Message, transcript},
    mcp::{Incoming, PROGRESS},
    platform::{Environment, link::refused},
    protocol::{Event, Notice, Stop},
    settings::CliSettings,
};

/// How long a call waits for one that was announced before it.
const STRAGGLER: Duration = Duration::from_secs(2);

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
    settling: Option<JoinHandle<Option<Session>>>,
    /// The hash of what the process is started with.
    launch: u64,
    /// What the session was started with and has been through: see [`Self::standing`].
    synced: u64,
    /// The length of the history with the prompt in it, while the CLI is answering that.
    answering: Option<usize>,
    /// What goes before the next prompt.
    note: Option<String>,
    /// The system prompt, until the first request has taken it.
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
            self.synced = 0;
        }
        Ok(())
    }

    fn run_turn<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<Stop, Error>> {
        Box::pin(self.turn_that_fits(context))
    }

    fn fresh(&self) -> Box<dyn Backend> {
        Box::<Self>::default()
    }

    fn list_models<'a>(
        &'a mut self,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Vec<serde_json::Value>, Error>> {
        Box::pin(async {
            let session = Session::open(
                context,
                settings(context)?,
                &Scanned::fixed(""),
                context.settings.patience(true),
            )
            .await?;
            Ok(session.dialect.about().models.clone())
        })
    }

    fn start<'a>(&'a mut self, context: &'a Context) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            let length = context.history().messages().len();
            self.session = Some(self.ready(context, length).await?);
            Ok(())
        })
    }

    fn process(&mut self, read: bool) -> Option<(bool, String)> {
        let Some(session) = &mut self.session else {
            return Some((self.settling.is_some(), String::new()));
        };
        Some((
            session.link.ending().is_none(),
            if read { session.link.take_tail() } else { String::new() },
        ))
    }

    fn end_turn(&mut self, context: &Context, stop: Stop) {
        let length = context.history().messages().len();
        let answering = self.answering.take();
        match (stop, answering) {
            (Stop::Interrupted | Stop::MaxSteps, Some(with_prompt)) => {
                self.settling = self.session.take().map(|session| tokio::spawn(session.settle()));
                self.note = Some(if length < with_prompt { WITHDRAWN } else { INTERRUPTED }.into());
            }
            // It may be in the middle of a handshake, or hold a prompt that failed.
            (Stop::Interrupted | Stop::Error | Stop::Refusal, _) => return self.session = None,
            _ => {}
        }
        self.synced = self.standing(context, length);
    }
}

fn settings(context: &Context) -> Result<&CliSettings, Error> {
    context.settings.cli.as_ref().ok_or_else(|| Error::Internal("no CLI is set".into()))
}

impl Cli {
    /// Differs if the launch does, or the first `length` messages.
    fn standing(&self, context: &Context, length: usize) -> u64 {
        hash((
            self.launch,
            length,
            context.history().revision(),
            context.egress.lets_secrets_pass(),
        ))
    }

    /// A process that has been through the first `earlier` messages, or is about to be told of them.
    async fn ready(&mut self, context: &Context, earlier: usize) -> Result<Session, Error> {
        if let Some(settling) = self.settling.take() {
            self.session = settling.await.ok().flatten();
        }
        context.history().recheck(&context.egress);
        let in_step = self.synced == self.standing(context, earlier);
        // One that died while it was idle has lost nothing.
        let warm =
            self.session.take().take_if(|session| in_step && session.link.ending().is_none());
        let patience = context.settings.patience(warm.is_none());
        let mut session = match warm {
            Some(session) => session,
            None => {
                let system = context
                    .egress
                    .pass(format!("{}{OWN_FOLDER}", context.system), "the system prompt")?;
                let session = Session::open(context, settings(context)?, &system, patience).await?;
                (self.note, self.unaudited) =
                    (recap(context, earlier), format!("[system] {system}\n"));
                session
            }
        };
        session.patience = patience;
        let model = Some(&context.settings.endpoint.model).filter(|model| !model.is_empty());
        if let Some(request) = model.and_then(|model| session.dialect.set_model(model)) {
            session.request(context, request).await?;
        }
        session.share_tools(context).await?;
        self.synced = self.standing(context, earlier);
        Ok(session)
    }

    async fn turn_that_fits(&mut self, context: &Context) -> Result<Stop, Error> {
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
            parts.extend(
                (parts.is_empty() && prompt.trim_start().starts_with(['/', '!']))
                    .then(|| "[The user says:]".into()),
            );
            parts.push(prompt.to_string());
        }
        let text = context.egress.echo(parts.join("\n\n"));
        let system = std::mem::take(&mut self.unaudited);
        context.auditor.request(
            &context.egress,
            session.dialect.profile().name,
            text.len(),
            format!("{system}[user] {text}"),
        )?;
        let prompt = session.dialect.prompt(&text);
        session.link.writer.send(prompt);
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
    let text = transcript(&context.history().messages()[..earlier], false);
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
        let mut call = if profile.announces_calls { calls.in_order() } else { calls.any() };
        let signal = match (&call, calls.waiting.is_empty()) {
            (Some(_), _) => Signal::Nothing,
            (None, true) => context.tools.recorder.while_idle(session.listen(context)).await?,
            (None, false) => {
                timeout(STRAGGLER, session.listen(context)).await.unwrap_or_else(|_| {
                    call = calls.any();
                    Ok(Signal::Nothing)
                })?
            }
        };
        if let Signal::Text(text) | Signal::Thought(text) = &signal {
            written += text.len();
            check_written(written).map_err(|cause| session.failed(context, &refused(&cause)))?;
        }
        match signal {
            Signal::Text(text) if !text.is_empty() => context.stream_text(text),
            Signal::Thought(text) if !text.is_empty() => context.stream_thought(text),
            Signal::Step => steps += 1,
            Signal::Retry(cause) => {
                context.discard_reply();
                context.notice(
                    Notice::Retry,
                    context.egress.mask(&format!("{} is trying again: {cause}", profile.name)),
                );
            }
            Signal::Quota(report) => context.host.emit(Event::Quota { report }),
            Signal::Mcp(request) => calls.waiting.push(request),
            Signal::Announced(id, input) => calls.announce(id, input),
            Signal::Settled(id) => calls.settle(&id),
            Signal::Done(ended, usage) => {
                context.spent().usage += usage;
                return ended.map(Some).map_err(|refusal| session.refused(context, refusal));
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
                context
                    .history()
                    .last_open_result()
                    .into_iter()
                    .for_each(|result| result.text.append(LAST_STEP));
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
    if let Some(result) = context
        .history()
        .last_open_result()
        .filter(|result| result.image.is_some() && !profile.passes_images)
    {
        result.text.append(UNSURE_PLOT);
        if !std::mem::replace(warned_of_images, true) {
            context.host.notice(Notice::NoVision, format!("{} shows plots only to the models that it knows to take images; any other can't see this one.", profile.name));
        }
    }
    context.answer_mcp_call(&call, profile.name)
}
