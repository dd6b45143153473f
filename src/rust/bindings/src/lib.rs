//! The functions that R calls. They convert values and errors, and hold no logic.
//!
//! Each takes plain `Robj`s and returns an error as data: extendr would use an error's text as a
//! printf format, and raise it by jumping over Rust frames.

mod console;
mod convert;
mod gate;
mod interrupt;
mod mcp;
mod objects;
mod pipeline;
mod secrets;
mod task;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    time::Duration,
};

use extendr_api::prelude::{Attributes, ExternalPtr, Robj, extendr, extendr_module};
use hal_core::{Conversation, Error, Turn, govern, undo, watchdog};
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
fn conversation_records(conversation: Robj, last: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        to_r(&conversation.records(from_r(&last)?))
    })
}

#[extendr]
fn conversation_save(conversation: Robj, path: Robj, home: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        let scanner = govern::egress::scanner_now(&from_r::<PathBuf>(&home)?);
        to_r(&conversation.save(&from_r::<PathBuf>(&path)?, &scanner)?)
    })
}

#[extendr]
fn conversation_resume(path: Robj, home: Robj) -> Robj {
    respond(|| {
        let scanner = govern::egress::scanner_now(&from_r::<PathBuf>(&home)?);
        handle(Conversation::resume(&from_r::<PathBuf>(&path)?, &scanner)?)
    })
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
fn json_parse(text: Robj, simplify: Robj) -> Robj {
    respond(|| {
        let value = serde_json::from_str(&from_r::<String>(&text)?).unwrap_or_default();
        Ok(convert::from_json(&value, from_r(&simplify)?))
    })
}

#[extendr]
fn json_text(value: Robj, pretty: Robj) -> Robj {
    respond(|| {
        let value: Value = from_r(&value)?;
        to_r(&if from_r(&pretty)? { format!("{value:#}") } else { value.to_string() })
    })
}

#[extendr]
fn file_replace(path: Robj, text: Robj) -> Robj {
    respond(|| {
        to_r(&hal_core::replace_text(&from_r::<PathBuf>(&path)?, &from_r::<String>(&text)?)?)
    })
}

#[extendr]
fn secret_learn(name: Robj, value: Robj) -> Robj {
    respond(|| {
        govern::egress::learn(&from_r::<String>(&name)?, &from_r::<String>(&value)?);
        to_r(&())
    })
}

#[extendr]
fn text_mask(texts: Robj, home: Robj) -> Robj {
    respond(|| {
        let scanner = govern::egress::scanner_now(&from_r::<PathBuf>(&home)?);
        let texts: Vec<Option<String>> = from_r(&texts)?;
        to_r(&Vec::from_iter(texts.iter().map(|text| Some(scanner.mask(text.as_ref()?)))))
    })
}

#[extendr]
fn builtin_tool_names() -> Robj {
    respond(|| to_r(&hal_core::builtin_tool_names()))
}

#[extendr]
fn audit_decision(file: Robj, fields: Robj) -> Robj {
    respond(|| {
        let [tool, decision, call]: [String; 3] = from_r(&fields)?;
        to_r(&govern::audit::decision(
            from_r::<Option<PathBuf>>(&file)?.as_deref(),
            &tool,
            &decision,
            &call,
        )?)
    })
}

#[extendr]
fn turn_start(conversation: Robj, job: Robj, settings: Robj, parent: Robj) -> Robj {
    with(conversation, |conversation: &mut Conversation| {
        let parent = ExternalPtr::<Turn>::try_from(parent).ok();
        handle(conversation.start(from_r(&job)?, from_r(&settings)?, parent.as_deref())?)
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
fn threads_stop() -> Robj {
    respond(|| {
        hal_core::shutdown();
        to_r(&())
    })
}

#[extendr]
fn linux_features_use(wanted: Robj) -> Robj {
    respond(|| {
        hal_core::use_linux_features(from_r(&wanted)?);
        to_r(&())
    })
}

extendr_module! {
    mod hal;
    use console;
    use gate;
use mcp;
    use pipeline;
    use secrets;
    use task;
    fn conversation_new;
    fn conversation_turns;
    fn conversation_note;
    fn conversation_close;
    fn conversation_records;
    fn conversation_save;
    fn conversation_resume;
    fn conversation_process;
    fn excel_read;
    fn json_parse;
    fn json_text;
    fn file_replace;
    fn secret_learn;
    fn text_mask;
    fn builtin_tool_names;
    fn audit_decision;
    fn turn_start;
    fn turn_next;
    fn turn_answer;
    fn turn_cancel;
    fn watchdog_arm;
    fn watchdog_disarm;
    fn audit_entries;
    fn checkpoint_swap;
    fn checkpoint_diffs;
    fn checkpoints_saved;
    fn checkpoints_prune;
    fn lists_same;
    fn list_release;
    fn threads_stop;
    fn linux_features_use;
}
