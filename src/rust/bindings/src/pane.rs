//! The functions that R calls for the pane.

use std::{path::PathBuf, time::Duration};

use hal_core::{
    Conversation,
    pane::{Item, Pane, Setup},
};

use crate::{Handle, convert::to_r, handle};

bindings! {
    mod pane;

    fn board_open(setup: Setup) {
        handle(Pane::open(setup)?)
    }

    fn board_close(pane: Handle<Pane>) {
        to_r(&pane.0.close())
    }

    fn board_address(pane: Handle<Pane>) {
        to_r(&pane.0.address()?)
    }

    fn board_allow_proxy(pane: Handle<Pane>, url: String) {
        to_r(&pane.0.allow_proxy(&url)?)
    }

    fn board_show(pane: Handle<Pane>, conversation: Handle<Conversation>) {
        to_r(&pane.0.show(&conversation.0)?)
    }

    fn board_set(pane: Handle<Pane>, name: String, value: serde_json::Value) {
        to_r(&pane.0.set(&name, value)?)
    }

    fn board_add(pane: Handle<Pane>, item: Item) {
        to_r(&pane.0.add(item)?)
    }

    fn board_add_plot(pane: Handle<Pane>, path: PathBuf) {
        to_r(&pane.0.add_plot(&path)?)
    }

    fn board_take(pane: Handle<Pane>, milliseconds: u64) {
        to_r(&pane.0.take(Duration::from_millis(milliseconds))?)
    }

    fn board_leave(pane: Handle<Pane>) {
        to_r(&pane.0.leave()?)
    }
}
