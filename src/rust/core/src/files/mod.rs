//! Reads and writes the user's files without harming the ones that are in use.

mod diff;
mod in_use;
mod path;
mod reader;
mod text;
pub(crate) mod write;

pub(crate) use diff::unified_diff;
pub(crate) use in_use::{InUse, database_of, side_files};
pub(crate) use path::real_path;
pub(crate) use reader::{Reader, read_text, with_reader};
pub(crate) use text::decode_text;
