//! Shortens a history that is too long for its model: first old tool output goes, and if that is not
//! enough, all but the first prompt and the latest messages become a summary.

use super::Backend;
use crate::{
    Error,
    attachment::Media,
    context::Context,
    history::{Message, full_transcript},
    protocol::{Notice, Stop},
    settings::Facts,
    tool::clip,
};

/// A rough estimate, which is often too high. The vendor's own count is used as well once there is
/// one.
const BYTES_PER_TOKEN: u64 = 4;
/// The context window of a model of which nothing is known.
const DEFAULT_CONTEXT_TOKENS: u64 = 128_000;
/// A summary of less text than this is not worth a request.
const MIN_BYTES: usize = 400;
/// The length that is asked for. A shorter summary has no room for the findings, and a longer one
/// leaves too little room for the conversation to go on.
const SUMMARY_WORDS: std::ops::RangeInclusive<usize> = 150..=1500;
/// How much of a dropped output is kept for a later summary.
const KEPT_OUTPUT_BYTES: usize = 4000;
/// A transcript that is too long for one request is summarised in parts of at least this size.
const MIN_PART_BYTES: usize = 1000;
/// Of a transcript that would need more parts, the middle is left out.
const MAX_PARTS: usize = 16;

const INSTRUCTIONS: &str = "You summarise a conversation between an R user and their coding agent, for the agent to go on from. Keep the user's instructions and preferences, decisions, findings with their numbers, the names of objects and files, and what is left to do. Reply with only the summary.";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The context is nearly full.
    Due,
    /// The vendor refused the request as too long.
    Overflow,
    /// The vendor refused something in the history. That may be its length, in words that hal does
    /// not know.
    Refused,
    Asked,
}

pub(crate) fn is_due(context: &Context) -> bool {
    is_due_for(context, &context.settings.endpoint.facts)
}

pub(crate) fn is_due_for(context: &Context, facts: &Facts) -> bool {
    let window = context.settings.context_tokens.or(facts.context);
    let mut history = context.history();
    let size = history.size();
    let tokens = history.tokens.max(size as u64 / BYTES_PER_TOKEN);
    let refused = history.refused.get(&context.settings.endpoint.id);
    tokens > window.unwrap_or(DEFAULT_CONTEXT_TOKENS) / 5 * 4
        || refused.is_some_and(|refused| size > refused / 4 * 3)
}

/// Says whether the history is now shorter. `backend` is one that no conversation is using.
pub(crate) async fn shorten(
    context: &Context,
    backend: Box<dyn Backend>,
    cause: Cause,
) -> Result<bool, Error> {
    let (before, images) = {
        let mut history = context.history();
        history.recheck(&context.egress);
        (history.size(), history.media() != Media::NONE)
    };
    let must_shrink = matches!(cause, Cause::Overflow | Cause::Refused);
    if matches!(cause, Cause::Due | Cause::Overflow) {
        let mut history = context.history();
        // The prompt is most of the history, so shortening the rest would not make room for it.
        if history.current_prompt().is_some_and(|prompt| prompt.text.len() > before / 4 * 3)
            && !images
        {
            return Ok(false);
        }
        if cause == Cause::Overflow && !images {
            history.refused.insert(context.settings.endpoint.id.clone(), before);
        }
    }
    let window = context.settings.context_tokens.or(context.settings.endpoint.facts.context);
    let quarter = window.unwrap_or(DEFAULT_CONTEXT_TOKENS) * BYTES_PER_TOKEN / 4;
    context.history().keep_skills(quarter as usize, &context.egress);
    let keep = |text| clip(&context.egress.scanner(), text, KEPT_OUTPUT_BYTES);
    let dropped = cause != Cause::Asked && context.history().drop_outputs(false, keep);
    let enough = dropped && (context.history().size() <= before / 2 || (images && must_shrink));
    let summarised = !enough && summarise(context, backend, cause).await?;
    let dropped =
        dropped || (!summarised && must_shrink && context.history().drop_outputs(true, keep));
    let what = match (summarised, dropped) {
        (true, _) => "its earlier part was summarised",
        (_, true) => "earlier tool output was dropped",
        _ => return Ok(false),
    };
    context.history().tokens = 0;
    let why = match cause {
        Cause::Due => "The conversation was about to outgrow the model's context",
        Cause::Overflow => "The conversation outgrew the model's context",
        Cause::Refused => "The model's vendor refused the conversation as it was",
        Cause::Asked => return Ok(true),
    };
    context.notice(Notice::Shortened, format!("{why}, so {what}."));
    Ok(true)
}

async fn summarise(
    context: &Context,
    backend: Box<dyn Backend>,
    cause: Cause,
) -> Result<bool, Error> {
    let (cut, text, replaced) = {
        let mut history = context.history();
        let size = history.size();
        let messages = history.messages();
        let cut = if cause == Cause::Asked { messages.len() } else { start_of_latest(messages) };
        let replaced = history.replaceable(cut);
        let can_wait = replaced < size / 5 || history.summary_failed;
        if replaced < MIN_BYTES || (cause == Cause::Due && can_wait) {
            return Ok(false);
        }
        (cut, full_transcript(&messages[..cut]), replaced)
    };
    let words = (replaced / 24).clamp(*SUMMARY_WORDS.start(), *SUMMARY_WORDS.end());
    let Some(summary) = summary_of(context, backend, text, words, cause).await? else {
        // Asking again at each step would cost a request each time. An overflow still asks.
        context.history().summary_failed = true;
        return if matches!(cause, Cause::Due | Cause::Refused) {
            Ok(false)
        } else {
            Err(Error::Summary)
        };
    };
    let summary = context.egress.echo(format!("[A summary of our conversation so far]\n{summary}"));
    let shorter = summary.len() < replaced;
    if shorter {
        context.history().summarise(cut, summary);
    }
    context.history().summary_failed = !shorter;
    Ok(shorter)
}

/// A summary that the model finished, or `None` if it would give none.
async fn summary_of(
    context: &Context,
    backend: Box<dyn Backend>,
    mut unread: String,
    mut words: usize,
    cause: Cause,
) -> Result<Option<String>, Error> {
    let scanner = context.egress.scanner();
    let (mut summary, mut part_bytes, mut asked_again) = (None, unread.len(), false);
    // A vendor may call a transcript too long in words that hal does not know.
    let may_be_too_long = |error: &Error| match error {
        Error::Context(_) | Error::Status { status: 400 | 422, .. } => true,
        Error::Status { status: 403, .. } | Error::Reply { .. } => cause == Cause::Refused,
        _ => false,
    };
    while !unread.is_empty() {
        let part = Some(scanner.head(&unread, part_bytes)).filter(|part| !part.is_empty());
        let part = part.unwrap_or(&unread);
        let earlier = summary.iter().map(|text| format!("[A summary of the start]\n{text}\n"));
        let side =
            context.side_conversation(format!("{INSTRUCTIONS} Use under {words} words."), None);
        side.history().push_prompt(context.egress.echo(earlier.chain([part.into()]).collect()));
        let stop = match backend.fresh().run_turn(&side).await {
            Err(error) if may_be_too_long(&error) && part_bytes >= 2 * MIN_PART_BYTES => {
                part_bytes /= 2;
                unread = clip(&scanner, unread, part_bytes * MAX_PARTS);
                continue;
            }
            Err(error) if may_be_too_long(&error) && cause == Cause::Refused => return Ok(None),
            ended => ended?,
        };
        context.spent().prompts += 1;
        let reply = std::mem::take(&mut side.progress().last_reply);
        if stop == Stop::EndTurn && !reply.trim().is_empty() {
            summary = Some(reply);
            unread.drain(..part.len());
        } else if std::mem::replace(&mut asked_again, true) {
            return Ok(None);
        } else {
            words = (words / 2).max(*SUMMARY_WORDS.start());
        }
    }
    Ok(summary)
}

/// Where the messages that stay whole begin: the last quarter, and at least the last exchange.
fn start_of_latest(messages: &[Message]) -> usize {
    let mut room = messages.iter().skip(1).map(Message::size).sum::<usize>() / 4;
    let mut start = None;
    for (index, message) in messages.iter().enumerate().skip(1).rev() {
        match room.checked_sub(message.size()) {
            None if start.is_some() => break,
            left => room = left.unwrap_or(0),
        }
        if !matches!(message, Message::Results(_)) {
            start = Some(index);
        }
    }
    start.unwrap_or(0)
}
