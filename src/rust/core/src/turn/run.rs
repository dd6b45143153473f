//! One turn from start to end: whatever happens in it, the history is left valid, the changes
//! are checkpointed and the host gets [`Event::Done`].

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Conversation, Job, Turn, answer, attach, memory, rows, serve};
use crate::{
    Error, Settings,
    backend::{
        Slot,
        compact::{self, Cause},
    },
    context::Context,
    files::real_path,
    govern::{
        audit::Auditor,
        egress::{self, Egress, Scanner},
        gate::Gate,
        permission::Lasting,
        workspace::Workspace,
    },
    history::Reply,
    host::Host,
    platform::{Environment, blocking, lock, runtime},
    protocol::{Event, Notice, Outcome, Stop, TurnRecord},
    settings::ShareData,
    tool::{Catalog, Toolbox},
    undo::Recorder,
};

/// Several times the largest context window.
const MAX_PROMPT_BYTES: usize = 32 << 20;
const MAX_TITLE_BYTES: usize = 100;

pub(super) fn start(
    Conversation { state, backend, listener, .. }: &Conversation,
    job: Job,
    settings: Settings,
    parent: Option<&Turn>,
    environment: Environment,
) -> Result<Turn, Error> {
    let mut slot = backend.clone().try_lock_owned().map_err(|_| Error::Busy)?;
    if let Job::Prompt { text, .. } = &job {
        within_limit(text)?;
        // A model may have written the prompt of a turn that has a parent.
        if parent.is_none() {
            lock(&state.always).addresses.learn(text);
        }
    }
    let sends = !matches!(job, Job::Code(_) | Job::Call { .. } | Job::Start | Job::Models);
    let allowed = settings.allowed_models.as_deref().filter(|_| sends);
    egress::check_model(&settings.endpoint.id, allowed)?;

    let runtime = runtime()?;
    let workspace =
        Arc::new(Workspace::new(&settings.places, &environment.working_dir, &settings.private)?);
    let auditor = Auditor::new(&settings.endpoint.id, settings.audit_file.as_deref())?;
    if !matches!(job, Job::Code(_) | Job::Call { .. } | Job::Serve) {
        slot.prepare(&settings, &environment)?;
    }
    let (host, events) = Host::new(environment);
    let tools = Toolbox {
        catalog: Catalog::new(&settings, &host.environment()).into(),
        loaded: state.loaded_tools.clone(),
        gate: Gate {
            policy: settings.permission_policy,
            plan_file: settings.plan_file.as_deref().map(real_path),
            hides_reasons: settings.share_data == ShareData::Schema,
            always: state.always.clone(),
            lasting: Lasting::of(&workspace),
            auditor: auditor.into(),
        },
        egress: Egress::new(&settings, &workspace, host.clone(), state.redacted.clone()).into(),
        recorder: match parent.and_then(Turn::recorder) {
            Some(outer) => outer.for_child(),
            None => Recorder::new(&workspace, &settings.undo, settings.audit_file.as_deref()),
        },
        watch: Default::default(),
        cancel: CancellationToken::new(),
        irreversible: Arc::default(),
        settings: settings.into(),
        host,
        workspace,
    };
    if let (Job::Prompt { text, attach, .. }, Some(listener)) = (&job, lock(listener).clone()) {
        listener.begin(text, attach, tools.cancel.clone());
        tools.host.listen(listener);
    }
    let turn = Turn::new(&tools, events);
    let context = Context::new(tools, state.clone());
    runtime.spawn(async move {
        // The host waits for this event whatever happens, a panic included.
        let outcome = caught(async { Ok(run(&context, &mut slot, job).await) });
        let outcome = outcome
            .await
            .unwrap_or_else(|error| Outcome { error: Some(error), ..Outcome::default() });
        // The conversation must be free by the time the host hears that the turn is over.
        drop(slot);
        context.host.emit(Event::Done(Box::new(outcome)));
    });
    Ok(turn)
}

pub(super) fn within_limit(prompt: &str) -> Result<&str, Error> {
    if prompt.len() > MAX_PROMPT_BYTES {
        return Err(Error::Limit { what: "The prompt", limit: "32 MiB" });
    }
    Ok(prompt)
}

async fn run(context: &Context, slot: &mut Slot, job: Job) -> Outcome {
    let notes = lock(&context.state.notes).clone();
    context.history().begin_turn();
    let work = perform(context, slot, &job, &notes);
    let ended = tokio::select! {
        biased;
        () = context.tools.cancel.cancelled() => Ok(Stop::Interrupted),
        ended = caught(work) => ended,
    };
    let (stop_reason, error) = match ended {
        Ok(stop) => (stop, None),
        Err(error) => (Stop::Error, Some(error)),
    };

    context.end_stream();
    let mut progress = std::mem::take(&mut *context.progress());
    if stop_reason == Stop::Interrupted && !progress.partial.trim().is_empty() {
        let text = format!("{}\n\n[The user interrupted this reply.]", progress.partial);
        context.history().push_reply(Reply {
            text: context.egress.echo(text),
            calls: Vec::new(),
            reasoning: None,
        });
        progress.replies.push(progress.partial);
    }
    context.history().close_calls();
    if matches!(stop_reason, Stop::Interrupted | Stop::Error | Stop::Refusal) {
        // An unanswered prompt may be what made the request fail, or what the user stopped.
        context.history().withdraw_prompt();
    }
    let answered = context.history().current_prompt().is_some();
    if answered {
        lock(&context.state.notes).drain(..notes.len());
    }

    let text = progress.replies.join("\n\n");
    let title = match &job {
        Job::Prompt { text, .. } | Job::Code(text) => title_of(text, &context.egress.scanner()),
        _ => String::new(),
    };
    if let Job::Prompt { text: prompt, .. } = job {
        slot.get().into_iter().for_each(|backend| backend.end_turn(context, stop_reason));
        if answered {
            let (thoughts, calls) = (progress.thoughts, progress.calls);
            lock(&context.state.records).push(TurnRecord {
                prompt,
                text: text.clone(),
                stop_reason,
                thoughts,
                calls,
            });
        }
    }

    let recorder = context.tools.recorder.clone();
    let saved = if recorder.has_calls() {
        let title = title.clone();
        caught(blocking(move || recorder.finish(&title))).await
    } else {
        recorder.finish(&title)
    };
    let saved = saved.unwrap_or_else(|failure| {
        context.host.notice(
            Notice::Undo,
            format!("This turn's changes to files can't be undone. {failure}"),
        );
        Default::default()
    });
    saved.caveat.into_iter().for_each(|caveat| context.host.notice(Notice::Undo, caveat));
    if let Some(message) = &saved.half_written {
        context.host.notice(Notice::HalfWritten, message);
        lock(&context.state.notes).push(format!("[{message}]"));
    }
    let spent = std::mem::take(&mut *context.spent());
    Outcome {
        title,
        text,
        reply: progress.last_reply.trim().into(),
        answered,
        status: progress.status,
        stop_reason,
        usage: spent.usage,
        prompts: spent.prompts,
        error,
        refusal: progress.refusal,
        files: saved.checkpoint,
        irreversible: std::mem::take(&mut lock(&context.tools.irreversible)),
        value: progress.value,
    }
}

async fn perform(
    context: &Context,
    slot: &mut Slot,
    job: &Job,
    notes: &[String],
) -> Result<Stop, Error> {
    context.egress.refresh();
    let backend = slot.get().ok_or_else(|| Error::Internal("no backend".into()));
    match job {
        Job::Prompt { text, context: more, attach } => {
            let memory = memory::read(context)?;
            let join = |files: Vec<String>| {
                let parts = memory.iter().chain(notes).chain(&files).chain([text]).chain(more);
                Vec::from_iter(parts.map(String::as_str)).join("\n\n")
            };
            let prompt =
                attach::prompt(context, attach::read(context, attach).await?, join).await?;
            context.history().push_prompt(prompt);
            if context.tools.catalog.may_write() {
                context.tools.recorder.begin();
            }
            return answer::converse(context, backend?, &|| true).await;
        }
        Job::Code(code) => context.run_alone("eval_r", json!({"code": code}), true).await?,
        Job::Start => backend?.start(context).await?,
        Job::Models => {
            let models = backend?.list_models(context).await?;
            context.progress().value = models.into();
        }
        Job::Call { name, input } => context.run_alone(name, input.clone(), false).await?,
        Job::Rows(batch) => {
            let backend = backend?.fresh();
            return rows::run(context, backend, batch).await;
        }
        Job::Compact => {
            let (before, backend) = (context.history().size(), backend?.fresh());
            compact::shorten(context, backend, Cause::Asked).await?;
            let after = context.history().size();
            context.progress().value = vec![before, after].into();
        }
        Job::Serve => serve::serve_next(context).await?,
        Job::Embed(texts) => {
            let vectors = backend?.embed(context, texts).await?;
            context.progress().value = vectors.into();
        }
    }
    Ok(Stop::EndTurn)
}

/// The start of a prompt on one line, with no secret in it. It names the turn in lists.
pub(super) fn title_of(prompt: &str, scanner: &Scanner) -> String {
    let start = scanner.head(prompt, MAX_TITLE_BYTES);
    let more = if start.len() < prompt.len() { "..." } else { "" };
    Vec::from_iter(scanner.mask(start).split_whitespace()).join(" ") + more
}

async fn caught<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}
