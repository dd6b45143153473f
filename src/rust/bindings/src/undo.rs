//! The functions that R calls to undo changes to files and to objects.

use std::path::PathBuf;

use hal_core::undo;

use crate::{convert::to_r, define::Raw, objects};

bindings! {
    mod undo;

    fn checkpoint_swap(dir: PathBuf, undo: bool, force: bool) {
        to_r(&undo::swap(&dir, undo, force)?)
    }

    fn checkpoint_diffs(dir: PathBuf) {
        to_r(&undo::diffs(&dir)?)
    }

    fn checkpoints_saved(store: PathBuf, working_dir: PathBuf, home: PathBuf) {
        to_r(&undo::saved(&store, &working_dir, &home)?)
    }

    fn checkpoints_prune(store: PathBuf, days: f64, limit: f64, latest: Vec<PathBuf>) {
        to_r(&undo::prune(&store, days, limit, &latest))
    }

    fn lists_same(first: Raw, second: Raw, places: Raw) {
        objects::same(&first.0, &second.0, &places.0)
    }

    fn list_within(list: Raw) {
        objects::within(&list.0)
    }

    fn list_bytes(list: Raw) {
        objects::bytes(&list.0)
    }

    fn list_release(list: Raw) {
        to_r(&objects::release(&list.0)?)
    }
}
