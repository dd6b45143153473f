//! Shortens a history that is too long for its model: first old tool output goes, and if that is not
//! enough, all but the first prompt and the latest messages become a summary.

use super::{Context, Message, Notice, transcript};
use crate::{Error, backend::Backend, tool::clip};

/// Most text has fewer, but the vendor's own count is used too once there is one.
const BYTES_PER_TOKEN: u64 = 4;
/// Less than this is not worth a request.
const LEAST_BYTES: usize = 400;
/// A longer summary saves the next one little.
const MAX_SUMMARY_BYTES: usize = 12_000;
/// How often a transcript that is itself too long is halved.
const MAX_HALVINGS: u32 = 8;

const INSTRUCTIONS: &str = "You summarise a conversation between an R user and their coding agent, for the agent to go on from. Keep the user's instructions and preferences, decisions, findings with their numbers, the names of objects and files, and what is left to do. Reply with only the summary.";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The context is nearly full.
    Due,
    /// The vendor refused the request.
    Overflow,
    Asked,
}

pub(crate) fn is_due(context: &Context) -> bool {
    let mut history = context.history();
    let size = history.size();
    let tokens = history.tokens.max(size as u64 / BYTES_PER_TOKEN);
    let refused = history.refused.get(&context.settings.endpoint.id);
    tokens > context.settings.context_tokens / 5 * 4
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
        (history.size(), history.has_images())
    };
    if cause != Cause::Asked {
        let mut history = context.history();
        // Losing the rest would not make room for such a prompt.
        if history.current_prompt().is_some_and(|prompt| prompt.len() > before / 4 * 3) && !images {
            return Ok(false);
        }
        if cause == Cause::Overflow && !images {
            history.refused.insert(context.settings.endpoint.id.clone(), before);
        }
    }
    let dropped = cause != Cause::Asked && context.history().drop_outputs(false);
    let enough =
        dropped && (context.history().size() <= before / 2 || (images && cause == Cause::Overflow));
    let summarised = !enough && summarise(context, backend, cause).await?;
    let dropped = dropped
        || (!summarised && cause == Cause::Overflow && context.history().drop_outputs(true));
    let what = match (summarised, dropped) {
        (true, _) => "its earlier part was summarised",
        (_, true) => "earlier tool output was dropped",
        _ => return Ok(false),
    };
    context.history().tokens = 0;
    if cause != Cause::Asked {
        let verb = if cause == Cause::Due { "was about to outgrow" } else { "outgrew" };
        context.notice(
            Notice::Shortened,
            format!("The conversation {verb} the model's context, so {what}."),
        );
    }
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
        if replaced < LEAST_BYTES || (cause == Cause::Due && replaced < size / 5) {
            return Ok(false);
        }
        (cut, transcript(&messages[..cut], false), replaced)
    };
    let (scanner, limit) = (context.egress.scanner(), (replaced / 3).min(MAX_SUMMARY_BYTES));
    let mut summary = String::new();
    for halvings in 0..=MAX_HALVINGS {
        let aside = context.aside(format!("{INSTRUCTIONS} Use under {} words.", limit / 8), None);
        let part = clip(&scanner, text.clone(), text.len() >> halvings);
        aside.history().push_prompt(context.egress.echo(part));
        let mut backend = backend.fresh();
        match backend.run_turn(&aside).await {
            Err(Error::Context(_)) => continue,
            ended => ended?,
        };
        context.spent().prompts += 1;
        summary = std::mem::take(&mut aside.progress().last_reply);
        break;
    }
    // With no summary, the two ends of the transcript are the next best thing.
    let summary = clip(&scanner, if summary.trim().is_empty() { text } else { summary }, limit);
    let summary = context.egress.echo(format!("[A summary of our conversation so far]\n{summary}"));
    context.history().summarise(cut, summary);
    Ok(true)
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
