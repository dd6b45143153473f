//! Keeps the old contents of the files that a turn changes, whatever changes them.
//!
//! The `mirror` holds a copy of the project's small files, and finds changes by comparing what the
//! file system says of each file. A turn's `recorder` notes the state that each changed file had
//! first, and saves those as a `checkpoint`, which can be undone and redone.

mod checkpoint;
mod mirror;
mod recorder;
mod store;

pub use checkpoint::{Swapped, diffs, swap};
pub(crate) use recorder::Recorder;
pub use store::{prune, saved};
