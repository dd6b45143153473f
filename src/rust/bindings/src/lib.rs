//! The functions that R calls. They convert values and errors, and hold no logic.
//!
//! Each takes plain `Robj`s and returns an error as data: extendr would use an error's text as a
//! printf format, and raise it by jumping over Rust frames.

mod convert;
mod interrupt;
mod missing;
mod objects;
mod pipeline;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    time::Duration,
};

use extendr_api::prelude::{Attributes, ExternalPtr, Robj, extendr, extendr_module};
use hal_core::{Conversation, Error, Fetch, Turn, console, govern, undo, watchdog};
use serde_json::Value;

use convert::{from_r, to_r};

fn respond(work: impl FnOnce() -> Result<Robj, Error>) -> Robj {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
    result.unwrap_or_else(|error| {
        let mut failure = to_r(&error).unwrap_or_default();
        let _ = failure.set_class(["hal_failure"]);
        failure
    })
}

fn handle<T: 'static>(value: T) -> Result<Robj, Error> {
    Ok(ExternalPtr::new(value).into())
}

/// A pointer is null once it has been through `serialize()`.
fn with<T: 'static>(pointer: Robj, work: impl FnOnce(&mut T) -> Result<Robj, Error>) -> Robj {
    respond(|| {
        let mut pointer = ExternalPtr::<T>::try_from(pointer).map_err(|_| Error::Detached)?;
        work(pointer.try_addr_mut().map_err(|_| Error::Detached)?)
    })
}

#[extendr]
fn conversation_new() -> Robj {
    respond(|| handle(Conversation::default()))
}

#[extendr]
fn conversation_turns(conversation: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| to_r(&conversation.turns()))
}

#[extendr]
fn conversation_note(conversation: Robj, text: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        conversation.note(from_r(&text)?);
        to_r(&())
    })
}

#[extendr]
fn conversation_close(conversation: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        conversation.close();
        to_r(&())
    })
}

#[extendr]
fn conversation_records(conversation: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| to_r(&conversation.records()))
}

#[extendr]
fn conversation_process(conversation: Robj, read: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        to_r(&conversation.process(from_r(&read)?))
    })
}

#[extendr]
fn excel_read(path: Robj, sheet: Robj) -> Robj {
    respond(|| to_r(&hal_core::excel::read(&from_r::<PathBuf>(&path)?, &from_r(&sheet)?)?))
}

#[extendr]
fn fetch_start(url: Robj, headers: Robj, key: Robj, seconds: Robj) -> Robj {
    respond(|| {
        handle(Fetch::start(
            &from_r::<String>(&url)?,
            &from_r(&headers)?,
            from_r::<Option<String>>(&key)?.as_deref(),
            from_r(&seconds)?,
        )?)
    })
}

#[extendr]
fn fetch_wait(fetch: Robj, milliseconds: Robj) -> Robj {
    with(fetch, |fetch: &mut Fetch| {
        to_r(&fetch.wait(Duration::from_millis(from_r(&milliseconds)?))?)
    })
}

#[extendr]
fn json_parse(text: Robj) -> Robj {
    respond(|| to_r(&serde_json::from_str::<Value>(&from_r::<String>(&text)?).ok()))
}

#[extendr]
fn turn_start(conversation: Robj, job: Robj, settings: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        handle(conversation.start(from_r(&job)?, from_r(&settings)?)?)
    })
}

#[extendr]
fn turn_next(turn: Robj, milliseconds: Robj) -> Robj {
    with(turn, |turn: &mut Turn| to_r(&turn.next(Duration::from_millis(from_r(&milliseconds)?))?))
}

#[extendr]
fn turn_answer(turn: Robj, id: Robj, value: Robj) -> Robj {
    with(turn, |turn: &mut Turn| {
        turn.answer(from_r(&id)?, from_r::<Value>(&value)?);
        to_r(&())
    })
}

#[extendr]
fn turn_cancel(turn: Robj) -> Robj {
    with(turn, |turn: &mut Turn| {
        turn.cancel();
        to_r(&())
    })
}

#[extendr]
fn watchdog_arm(watch: Robj) -> Robj {
    respond(|| to_r(&watchdog::arm(from_r(&watch)?, interrupt::for_this_thread())?))
}

#[extendr]
fn watchdog_disarm() -> Robj {
    respond(|| to_r(&watchdog::disarm()))
}

#[extendr]
fn markdown_new() -> Robj {
    respond(|| handle(console::Markdown::default()))
}

#[extendr]
fn markdown_push(markdown: Robj, text: Robj, last: Robj) -> Robj {
    with(markdown, |markdown: &mut console::Markdown| {
        to_r(&markdown.push(&from_r::<String>(&text)?, from_r(&last)?))
    })
}

#[extendr]
fn text_visible(text: Robj) -> Robj {
    respond(|| to_r(&console::visible(&from_r::<String>(&text)?)))
}

#[extendr]
fn audit_entries() -> Robj {
    respond(|| to_r(&govern::audit::entries()))
}

#[extendr]
fn checkpoint_swap(dir: Robj, undo: Robj, force: Robj) -> Robj {
    respond(|| to_r(&undo::swap(&from_r::<PathBuf>(&dir)?, from_r(&undo)?, from_r(&force)?)?))
}

#[extendr]
fn checkpoint_diffs(dir: Robj) -> Robj {
    respond(|| to_r(&undo::diffs(&from_r::<PathBuf>(&dir)?)?))
}

#[extendr]
fn checkpoints_saved(store: Robj, working_dir: Robj, home: Robj) -> Robj {
    let path = from_r::<PathBuf>;
    respond(|| to_r(&undo::saved(&path(&store)?, &path(&working_dir)?, &path(&home)?)?))
}

#[extendr]
fn checkpoints_prune(store: Robj, days: Robj, limit: Robj, latest: Robj) -> Robj {
    respond(|| {
        to_r(&undo::prune(
            &from_r::<PathBuf>(&store)?,
            from_r(&days)?,
            from_r(&limit)?,
            &from_r::<Vec<_>>(&latest)?,
        ))
    })
}

#[extendr]
fn lists_same(first: Robj, second: Robj, places: Robj) -> Robj {
    respond(|| objects::same(&first, &second, &places))
}

#[extendr]
fn list_release(list: Robj) -> Robj {
    respond(|| to_r(&objects::release(&list)?))
}

#[extendr]
fn missing_counts(columns: Robj) -> Robj {
    respond(|| to_r(&missing::counts(&columns)))
}

#[extendr]
fn threads_stop() -> Robj {
    respond(|| {
        hal_core::shutdown();
        to_r(&())
    })
}

extendr_module! {
    mod hal;
    use pipeline;
    fn conversation_new;
    fn conversation_turns;
    fn conversation_note;
    fn conversation_close;
    fn conversation_records;
    fn conversation_process;
    fn excel_read;
    fn fetch_start;
    fn fetch_wait;
    fn json_parse;
    fn turn_start;
    fn turn_next;
    fn turn_answer;
    fn turn_cancel;
    fn watchdog_arm;
    fn watchdog_disarm;
    fn markdown_new;
    fn markdown_push;
    fn text_visible;
    fn audit_entries;
    fn checkpoint_swap;
    fn checkpoint_diffs;
    fn checkpoints_saved;
    fn checkpoints_prune;
    fn lists_same;
    fn list_release;
    fn missing_counts;
    fn threads_stop;
}
