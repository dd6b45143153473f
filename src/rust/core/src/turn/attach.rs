//! Reads the files that the user attaches to a prompt.
//!
//! A text file joins the prompt's text, and passes the scanner with it. An image or a PDF can't be
//! scanned, so only `private` and `share_data` guard it.

use std::{io::Read, path::Path, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::digest::{SHA256, digest};

use crate::{
    Error,
    attachment::{Attachment, Content},
    context::Context,
    files::{decode_text, real_path, with_reader},
    history::Prompt,
    image::Image,
    platform::blocking,
    protocol::Question,
    settings::ShareData,
    tool::is_code,
};

const MAX_FILES: usize = 20;
/// For all the files of a prompt. As base64 that is 20 MB, the strictest limit on a request.
const MAX_BYTES: u64 = 15_000_000;
/// Some 250,000 tokens.
const MAX_TEXT_BYTES: usize = 1_000_000;

/// A file that has been read, and that is not private.
pub(super) struct File {
    /// Its path as the user gave it.
    name: String,
    bytes: Vec<u8>,
    /// Whether it has the name of a file of code, once links are followed.
    is_code: bool,
}

pub(super) async fn read(context: &Context, names: &[String]) -> Result<Vec<File>, Error> {
    if names.is_empty() {
        return Ok(Vec::new());
    } else if names.len() > MAX_FILES {
        return Err(Error::Limit { what: "The number of files attached to a prompt", limit: "20" });
    }
    let (names, workspace) = (names.to_vec(), context.tools.workspace.clone());
    let egress = context.egress.clone();
    blocking(move || {
        let mut room = MAX_BYTES;
        let read_one = |name: String| {
            let written = workspace.expand(&name, &workspace.working_dir);
            let real = real_path(&written);
            if workspace.hides(&written, &real) {
                return Err(Error::Withheld { name, setting: "private" });
            }
            let bytes = read_at_most(&real, room).map_err(|cause| refused(&name, cause))?;
            room -= bytes.len() as u64;
            egress.learn_file(&real);
            Ok(File { name, bytes, is_code: is_code(&real) })
        };
        names.into_iter().map(read_one).collect()
    })
    .await
}

fn read_at_most(path: &Path, most: u64) -> Result<Vec<u8>, String> {
    // Opening a pipe would wait for its writer.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    let mut bytes = Vec::new();
    with_reader(|reader| reader.open(path)?.take(most + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > most {
        return Err("the files of one prompt may have 15 MB in all".into());
    }
    Ok(bytes)
}

fn refused(name: &str, cause: impl ToString) -> Error {
    Error::Attachment { name: name.into(), cause: cause.to_string() }
}

/// A prompt and the contents of its files as one text, for looking its answer up in a cache.
pub(super) fn cache_key(prompt: &str, files: &[File]) -> String {
    let hashes = files.iter().map(|file| STANDARD.encode(digest(&SHA256, &file.bytes)));
    Vec::from_iter([prompt.to_owned()].into_iter().chain(hashes)).join("\0")
}

/// The prompt with its files, if the user's settings let all of them go. `text` makes the prompt's
/// text, given the part that each text file adds to it.
pub(super) async fn prompt(
    context: &Context,
    files: Vec<File>,
    text: impl FnOnce(Vec<String>) -> String,
) -> Result<Prompt, Error> {
    let (mut texts, mut attachments) = (Vec::new(), Vec::new());
    for File { name, bytes, is_code } in files {
        let shown = context.egress.pass(name.clone(), "the name of an attachment")?;
        let content = if bytes.starts_with(b"%PDF-") {
            Content::Pdf { base64: STANDARD.encode(bytes) }
        } else if Image::is_one(&bytes) {
            let image = blocking(move || Image::new(bytes)).await;
            Content::Image(image.map_err(|error| refused(&name, error))?)
        } else {
            let text = as_text(&bytes).map_err(|cause| refused(&name, cause))?;
            let text = format!("[Attached: {shown}]\n{}\n[End of {shown}]", text.trim_end());
            let text = context.egress.pass(text, &shown)?.to_string();
            check_shared(context, &name, &text, is_code).await?;
            texts.push(text);
            continue;
        };
        let attachment = Attachment { name: shown, content: Some(Arc::new(content)) };
        check_shared(context, &name, &attachment.label(), false).await?;
        attachments.push(attachment);
    }
    Ok(Prompt { text: context.egress.pass(text(texts), "the prompt")?, attachments })
}

/// Applies `share_data`. `text` is what the user reviews.
async fn check_shared(
    context: &Context,
    name: &str,
    text: &str,
    is_code: bool,
) -> Result<(), Error> {
    let shared = match context.settings.share_data {
        ShareData::All => true,
        ShareData::Schema => is_code,
        ShareData::Review => {
            let (call, tool, text) = (String::new(), "attach".into(), text.into());
            context.host.ask(Question::Review { call, tool, text, image: false }).await?
        }
    };
    if shared { Ok(()) } else { Err(Error::Withheld { name: name.into(), setting: "share_data" }) }
}

fn as_text(bytes: &[u8]) -> Result<String, &'static str> {
    let text = decode_text(bytes, None);
    let text = text.ok_or("it is not text, a PDF, or a PNG, JPEG, GIF or WebP image")?;
    if text.len() > MAX_TEXT_BYTES { Err("it has over 1 MB of text") } else { Ok(text) }
}
