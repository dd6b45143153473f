//! The functions that R calls for conversations and their turns.

use std::{path::PathBuf, time::Duration};

use hal_core::{Conversation, Homes, Job, Settings, Turn, govern::egress::scanner_now, kept};

use crate::{Argument, Handle, convert::to_r, define::Raw, handle};

bindings! {
    mod turn;

    fn conversation_new() {
        handle(Conversation::default())
    }

    fn conversation_turns(conversation: Handle<Conversation>) {
        to_r(&conversation.0.turns())
    }

    fn conversation_note(conversation: Handle<Conversation>, text: String) {
        to_r(&conversation.0.note(text))
    }

    fn conversation_close(conversation: Handle<Conversation>) {
        to_r(&conversation.0.close())
    }

    fn conversation_records(conversation: Handle<Conversation>, last: bool) {
        to_r(&conversation.0.records(last))
    }

    fn conversation_save(conversation: Handle<Conversation>, path: PathBuf, homes: Homes) {
        to_r(&conversation.0.save(&path, &scanner_now(&homes))?)
    }

    fn conversation_resume(path: PathBuf, homes: Homes) {
        handle(Conversation::resume(&path, &scanner_now(&homes))?)
    }

    fn kept_save(conversation: Handle<Conversation>, store: kept::Store, addition: kept::Addition) {
        to_r(&conversation.0.keep(&store, addition)?)
    }

    fn kept_adopt(conversation: Handle<Conversation>, store: kept::Store, path: PathBuf) {
        to_r(&conversation.0.adopt(&store, &path))
    }

    fn kept_extras(path: PathBuf, homes: Homes) {
        to_r(&kept::extras(&path, &scanner_now(&homes)))
    }

    fn kept_list(store: kept::Store, most: usize) {
        to_r(&store.list(most))
    }

    fn kept_remove(path: PathBuf) {
        to_r(&kept::Store::remove(&path)?)
    }

    fn conversation_process(conversation: Handle<Conversation>, read: bool) {
        to_r(&conversation.0.process(read).map(|status| (status.alive, status.errors)))
    }

    fn turn_start(conversation: Handle<Conversation>, job: Job, settings: Settings, parent: Raw) {
        let parent = Handle::<Turn>::read(parent.0).ok();
        handle(conversation.0.start(job, settings, parent.as_ref().map(|parent| &*parent.0))?)
    }

    fn turn_next(turn: Handle<Turn>, milliseconds: u64) {
        to_r(&turn.0.next(Duration::from_millis(milliseconds))?)
    }

    fn turn_answer(turn: Handle<Turn>, id: u32, value: serde_json::Value) {
        to_r(&turn.0.answer(id, value))
    }

    fn turn_cancel(turn: Handle<Turn>) {
        to_r(&turn.0.cancel())
    }
}
