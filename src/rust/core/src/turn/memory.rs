//! The project's notes for the model, which go with a conversation's first prompt.

use crate::{
    Error,
    context::Context,
    files::{read_text, real_path},
};

/// Some 60,000 tokens, sent with every request.
const MAX_BYTES: u64 = 256 << 10;

pub(super) fn read(context: &Context) -> Result<Vec<String>, Error> {
    let mut notes = Vec::new();
    for name in &context.settings.memory_files {
        let written = context.tools.workspace.expand(name, &context.tools.workspace.working_dir);
        let real = real_path(&written);
        // In a project from elsewhere, a link could lead to any of the user's files.
        let leads_out = written.is_symlink() && !context.tools.workspace.may_read(&real);
        let Some(meta) = real.metadata().ok().filter(|meta| {
            meta.is_file() && !leads_out && !context.tools.workspace.hides(&written, &real)
        }) else {
            continue;
        };
        if meta.len() > MAX_BYTES {
            return Err(Error::Limit { what: "The project's memory file", limit: "256 KiB" });
        }
        let text = read_text(&real).map_err(Error::file(&real))?.replace("\r\n", "\n");
        if !text.trim().is_empty() {
            let note = format!(
                "[The project's notes, from {name}. Keep them up to date.]\n{}\n[End of {name}]",
                text.trim()
            );
            notes.push(context.egress.pass(note, name)?.to_string());
        }
    }
    Ok(notes)
}
