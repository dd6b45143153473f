//! Many prompts at once, each in a conversation of its own.
//!
//! The host makes the prompts a few hundred at a time and is sent the answers as they come, so memory
//! does not grow with the number of rows.

pub(super) mod cache;

use std::{
    path::PathBuf,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use self::cache::Cache;
use super::{answer, attach};
use crate::{
    Error,
    backend::Backend,
    context::{Context, Pace, Row},
    platform::{blocking, lock},
    protocol::{Event, Question, Report, Stop},
};

const PROMPTS_AT_ONCE: usize = 256;
const ANSWERS_AT_ONCE: usize = 1024;
/// If this many rows fail before any has an answer, the rest would very likely fail too.
const MAX_FAILURES_AT_START: usize = 25;
const REPORT_EVERY: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
pub struct Batch {
    count: usize,
    concurrency: usize,
    cache: Option<PathBuf>,
    /// The paths of each row's files, if any row has some.
    attach: Option<Vec<Vec<String>>>,
    /// The host wants to know how many rows are to be asked for, before any is.
    counted: bool,
    /// The most prompts that may be sent, counting those that ask for a correction.
    max_requests: Option<usize>,
    /// What the answers depend on besides the model and the type.
    signature: Value,
}

/// Collects the rows that have ended. It sends the last of them when it is dropped, so the host
/// hears of every row however the batch ends.
struct Reporter<'a> {
    context: &'a Context,
    report: Report,
}

impl Reporter<'_> {
    fn flush(&mut self) {
        if self.report.rows.len() + self.report.failed.len() > 0 {
            self.report.usage = self.context.spent().usage;
            self.context.host.emit(Event::Rows(std::mem::take(&mut self.report)));
        }
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}

pub(super) async fn run(
    context: &Context,
    backend: Box<dyn Backend>,
    batch: &Batch,
) -> Result<Stop, Error> {
    let settings = &context.settings;
    let job = json!([settings.endpoint.id, settings.answer, batch.signature]);
    let folder = batch.cache.clone();
    let cache =
        blocking(move || folder.map(|folder| Cache::open(&folder, &job)).transpose()).await?;
    let cached = |prompt: &str, files: &[attach::File]| {
        cache.as_ref()?.get(&attach::cache_key(prompt, files))
    };
    let files_of = |index: usize| {
        let paths = batch.attach.as_ref().and_then(|all| all.get(index));
        attach::read(context, paths.map_or(&[], Vec::as_slice))
    };

    let corrections_left = AtomicUsize::new(usize::MAX);
    if batch.counted {
        let count = |sum, (index, prompt): (usize, String)| async move {
            let is_asked = files_of(index).await.is_ok_and(|it| cached(&prompt, &it).is_none());
            Ok(sum + usize::from(is_asked))
        };
        let requests = prompts(context, batch.count, false).try_fold(0, count).await?;
        context.host.ask::<Value>(Question::Requests { requests }).await?;
        let left = batch.max_requests.unwrap_or(usize::MAX).saturating_sub(requests);
        corrections_left.store(left, Ordering::Relaxed);
    }
    let take_one = |left: usize| left.checked_sub(1);
    let may_correct =
        || corrections_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one).is_ok();

    let (pace, calls_lock) = (Arc::new(Pace::new(batch.concurrency)), Arc::default());
    // An answer that the cache could not take is still reported, before that ends the batch.
    let cache_error = &Mutex::new(None);
    let (cache, may_correct) = (&cache, &may_correct);
    let run_row = move |(index, prompt): (usize, String)| {
        let row = Row { index, pace: pace.clone(), calls_lock: Arc::clone(&calls_lock) };
        let mut backend = backend.fresh();
        async move {
            let files = match files_of(index).await {
                Ok(files) => files,
                Err(error) => return Ok((index, Err(error.to_string()))),
            };
            if let Some(value) = cached(&prompt, &files) {
                return Ok((index, Ok(value)));
            }
            if context.is_over_cost() {
                let fault = "It was not asked for, because `max_cost` was reached.";
                return Ok((index, Err(fault.into())));
            }
            cache.iter().try_for_each(Cache::prepare)?;
            let side = context.side_conversation(context.system.clone(), Some(row));
            let entry = cache.as_ref().map(|cache| (cache, attach::cache_key(&prompt, &files)));
            match ask(&side, &mut *backend, prompt, files, may_correct).await {
                Ok(value) => {
                    if let Some(Err(error)) = entry.map(|(cache, key)| cache.put(&key, &value)) {
                        *lock(cache_error) = Some(error);
                    }
                    Ok((index, Ok(value)))
                }
                Err(error) if ends_batch(&error) => Err(error),
                Err(error) => Ok((index, Err(error.to_string()))),
            }
        }
    };
    let rows = prompts(context, batch.count, true).map_ok(run_row);
    let mut ended = pin!(rows.try_buffer_unordered(batch.concurrency));
    let mut reporter = Reporter { context, report: Report::default() };
    let mut ticks = tokio::time::interval(REPORT_EVERY);
    let (mut any_answer, mut failures) = (false, 0);
    loop {
        let (index, answer): (usize, Result<Value, String>) = tokio::select! {
            row = ended.next() => match row {
                Some(row) => row?,
                None => break,
            },
            _ = ticks.tick() => {
                reporter.flush();
                continue;
            }
        };
        let report = &mut reporter.report;
        match answer {
            Ok(value) => {
                any_answer = true;
                report.rows.push(index + 1);
                report.values.push(value);
            }
            Err(error) => {
                report.failed.push(index + 1);
                report.errors.push(error.clone());
                failures += 1;
                let hopeless = !any_answer && !context.is_over_cost();
                if hopeless && failures == MAX_FAILURES_AT_START && batch.count > failures {
                    return Err(Error::NoRowWorks { rows: failures, cause: error });
                }
            }
        }
        if let Some(error) = lock(cache_error).take() {
            return Err(error);
        }
        if report.rows.len() + report.failed.len() >= ANSWERS_AT_ONCE {
            reporter.flush();
        }
    }
    Ok(Stop::EndTurn)
}

/// Each row that has a prompt, with its place.
fn prompts(
    context: &Context,
    count: usize,
    sending: bool,
) -> impl Stream<Item = Result<(usize, String), Error>> {
    let fetch = move |from: usize| async move {
        let question =
            Question::Prompts { from: from + 1, to: count.min(from + PROMPTS_AT_ONCE), sending };
        let prompts: Vec<Option<String>> = context.host.ask(question).await?;
        let rows = (from..).zip(prompts).filter_map(|(index, prompt)| Some(Ok((index, prompt?))));
        Ok::<_, Error>(stream::iter(rows))
    };
    stream::iter((0..count).step_by(PROMPTS_AT_ONCE)).then(fetch).try_flatten()
}

async fn ask(
    context: &Context,
    backend: &mut dyn Backend,
    prompt: String,
    files: Vec<attach::File>,
    may_correct: &(dyn Fn() -> bool + Sync),
) -> Result<Value, Error> {
    super::run::within_limit(&prompt)?;
    let join = |files: Vec<String>| Vec::from_iter(files.into_iter().chain([prompt])).join("\n\n");
    let prompt = attach::prompt(context, files, join).await?;
    context.history().push_prompt(prompt);
    let stop = answer::converse(context, backend, may_correct).await?;
    let progress = &mut *context.progress();
    let fault = match stop {
        Stop::EndTurn if context.settings.answer.is_some() => return Ok(progress.value.take()),
        Stop::EndTurn if !progress.last_reply.trim().is_empty() => {
            return Ok(progress.last_reply.trim().into());
        }
        Stop::EndTurn => "The reply was empty.",
        Stop::MaxTokens => "The reply reached the model's token limit.",
        Stop::MaxSteps => "It needed more than `max_steps` requests.",
        Stop::MaxCost => "`max_cost` was reached.",
        Stop::Refusal | Stop::Interrupted | Stop::Error => "The model's vendor stopped the reply.",
    };
    Err(Error::Answer(fault.into()))
}

/// Whether every other row would fail in the same way.
fn ends_batch(error: &Error) -> bool {
    let says = |text: &str, phrases: &[&str]| {
        phrases.iter().any(|phrase| text.to_lowercase().contains(phrase))
    };
    // These are the vendors' own words for a quota that has run out.
    let spent = ["quota", "credit balance", "usage limit", "hit your limit"];
    match error {
        Error::Status { status: 403, message, .. } => !says(message, &["flagged", "moderation"]),
        Error::Status { status: 300..=399 | 401 | 402 | 404 | 429, .. } => true,
        Error::Status { message: text, .. }
        | Error::Cli { cause: text, .. }
        | Error::Reply { cause: text, .. } => says(text, &spent),
        Error::Silent { .. }
        | Error::Adapter(_)
        | Error::Answer(_)
        | Error::Context(_)
        | Error::History(_)
        | Error::Attachment { .. }
        | Error::Withheld { .. }
        | Error::Blocked(_)
        | Error::Limit { .. } => false,
        _ => true,
    }
}
