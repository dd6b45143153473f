//! The functions that R calls to undo changes to files.

use std::path::PathBuf;

use hal_core::{Homes, undo};

use crate::convert::to_r;

bindings! {
    mod undo;

    fn checkpoint_swap(dir: PathBuf, undo: bool, force: bool, unsaved: Vec<PathBuf>) {
        to_r(&undo::swap(&dir, undo, force, &unsaved)?)
    }

    fn checkpoint_diffs(dir: PathBuf) {
        to_r(&undo::diffs(&dir)?)
    }

    fn checkpoints_saved(store: PathBuf, working_dir: PathBuf, homes: Homes) {
        to_r(&undo::saved(&store, &working_dir, &homes)?)
    }

    fn checkpoints_prune(store: PathBuf, days: f64, limit: f64, latest: Vec<PathBuf>) {
        to_r(&undo::prune(&store, days, limit, &latest))
    }
}
