//! What goes before a prompt: with a conversation's first one the notes of the user and the project,
//! and the list of skills whenever the model does not have it.

use std::path::PathBuf;

use crate::{
    Error,
    context::Context,
    files::{decode_text, real_path, with_reader},
    govern::workspace::Workspace,
    history::Message,
    protocol::Notice,
};

/// Some 60,000 tokens, sent with every request.
const MAX_BYTES: u64 = 256 << 10;

pub(super) fn read(context: &Context) -> Result<Vec<String>, Error> {
    let is_first = context.history().messages().is_empty();
    let mut parts =
        if is_first && context.settings.sends_notes { notes(context)? } else { Vec::new() };
    parts.extend(skills(context, is_first)?);
    Ok(parts)
}

fn notes(context: &Context) -> Result<Vec<String>, Error> {
    let workspace = &context.tools.workspace;
    let (mut notes, mut names, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for (written, is_users) in note_files(workspace) {
        let real = real_path(&written);
        // In a project from elsewhere, a link could lead to any of the user's files.
        let leads_out = !is_users && written.is_symlink() && !workspace.may_read(&real);
        let Some(meta) = real.metadata().ok().filter(|meta| {
            meta.is_file()
                && !leads_out
                && !workspace.hides(&written, &real)
                && !seen.contains(&real)
        }) else {
            continue;
        };
        let read = || with_reader(|reader| reader.read(&real)).map_err(Error::file(&real));
        let bytes = (meta.len() <= MAX_BYTES).then(read).transpose()?;
        let text = bytes.and_then(|bytes| decode_text(&bytes, None));
        let text = text.ok_or_else(|| Error::Notes(written.clone()))?;
        if !text.trim().is_empty() {
            let name = workspace.short_name(&written);
            let whose = if is_users { "user's" } else { "project's" };
            let note =
                format!("[The {whose} notes, from {name}]\n{}\n[End of {name}]", text.trim());
            notes.push(context.egress.pass(note, &name)?.to_string());
            names.push(name);
        }
        seen.push(real);
    }
    if !names.is_empty() {
        context.notice(Notice::Told, format!("Sent the notes in {}.", names.join(", ")));
    }
    Ok(notes)
}

/// The files that may hold notes, each with whether it is the user's own. The most general are first.
fn note_files(workspace: &Workspace) -> Vec<(PathBuf, bool)> {
    let own = workspace.places.config.iter().map(|dir| (dir.join("hal.md"), true));
    let folders = Vec::from_iter(workspace.project_folders());
    let in_project = folders.into_iter().rev().flat_map(|dir| {
        let shared = Some(dir.join("AGENTS.md")).filter(|file| file.exists());
        let hals = workspace.expand(workspace.places.notes_file(), dir);
        [hals, shared.unwrap_or_else(|| dir.join("CLAUDE.md"))]
    });
    own.chain(in_project.map(|file| (file, false))).collect()
}

fn skills(context: &Context, is_first: bool) -> Result<Option<String>, Error> {
    let listing = context.tools.list_skills();
    let list =
        listing.list.map(|list| context.egress.pass(list, "the list of skills")).transpose()?;
    let list = list.map(|list| list.to_string()).filter(|list| {
        let has_it = |message: &Message| matches!(message, Message::Prompt(prompt) if prompt.text.contains(list));
        !context.history().messages().iter().any(has_it)
    });
    if is_first || list.is_some() {
        listing.problems.into_iter().for_each(|problem| context.notice(Notice::Skill, problem));
    }
    Ok(list)
}
