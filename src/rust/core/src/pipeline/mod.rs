//! The pipeline language, and the parts of its built-in providers that need no R.
//!
//! [`parse`] gives a [`Program`] or its first fault. [`Program::validate`] checks it against what
//! the host has registered, [`Program::plan`] lists the calls that it may make, and
//! [`Program::steps`] gives a pipeline in the form that the host runs. Values never come here:
//! they stay R objects.

mod agent;
mod diagnostic;
mod embed;
mod lexer;
mod parser;
mod plan;
mod rules;
mod scope;
mod sql;
mod stage;
mod steps;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod url;
mod validate;
mod vectors;

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;

use self::diagnostic::{Code, Position};
pub use self::{
    diagnostic::{Diagnostic, did_you_mean},
    embed::{DIMENSIONS, embed},
    plan::Methods,
    rules::pattern_matches,
    sql::is_one_query,
    stage::system_names,
    syntax::Program,
    url::{postgres_settings, url_escape, url_under},
    validate::{Known, function_method},
    vectors::{Entry, Store},
};
pub use crate::{
    json::read as read_json,
    tool::folder::{Folder, FolderSettings},
};

const MAX_SOURCE: usize = 1 << 20;

/// Why a text does not parse.
#[derive(Debug, Serialize)]
pub struct Fault {
    pub diagnostic: Diagnostic,
    /// The line, with a mark under the place.
    pub excerpt: String,
}

pub fn parse(bytes: &[u8]) -> Result<Program, Fault> {
    let mut decoded = Vec::new();
    // Reading from memory does not fail.
    let _ = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&bytes[..bytes.len().min(MAX_SOURCE)])
        .read_to_end(&mut decoded);
    let source = String::from_utf8_lossy(&decoded).replace("\r\n", "\n").replace('\r', "\n");
    let not_text = str::from_utf8(&decoded).is_err() || source.contains('\0');
    let parsed = if bytes.len() > MAX_SOURCE {
        Err(Diagnostic::new(
            Code::Limit,
            Position::START,
            "The limit is 1 MiB of source. Split it up.",
        ))
    } else if let (true, Some((before, _))) = (not_text, source.split_once(['\0', '\u{fffd}'])) {
        Err(Diagnostic::new(
            Code::Syntax,
            Position::START.after(before),
            "This is not UTF-8 text. Save the file as UTF-8.",
        ))
    } else {
        parser::parse(&source)
    };
    parsed.map_err(|diagnostic| Fault { excerpt: diagnostic.excerpt(&source), diagnostic })
}
