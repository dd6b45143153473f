//! Keeps the old contents of the files that a turn changes, whatever changes them.
//!
//! A turn's `recorder` keeps each `target` just before a call writes it. The `mirror` of the project
//! catches what is written with no warning. The `log` says who changed what, and at the end of the
//! turn it is saved as a `checkpoint`, which can be undone and redone.

mod background;
mod checkpoint;
mod log;
mod mirror;
mod recorder;
mod state;
mod store;
mod target;

pub(crate) use background::Background;
pub use checkpoint::{Swapped, diffs, disown, swap};
pub(crate) use mirror::is_scratch;
pub(crate) use recorder::{NotKept, Recorder};
pub use store::{prune, saved};
pub(crate) use target::{Extent, Target};
