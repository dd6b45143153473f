//! `edit` and `create`. They work on bytes, so that what they do not mean to change stays as it
//! is, whatever the file's encoding and line endings.

use std::{fs, io, path::Path};

use bstr::ByteSlice;
use serde::Deserialize;

use super::{Failure, Output, Plan, Toolbox, call::Call, located::Located, nearest, walk::is_code};
use crate::{
    files::{unified_diff, with_reader, write},
    govern::{
        egress::{PLACEHOLDER, secrets},
        gate::Risk,
    },
    protocol::{Preview, Question},
    settings::ShareData,
};

pub(super) const MAX_FILE: u64 = 64 << 20;
/// The host is not asked to parse a larger file.
const MAX_PARSED: usize = 1 << 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Deserialize)]
struct Edit {
    path: String,
    old_str: String,
    new_str: String,
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize)]
struct Create {
    path: String,
    file_text: String,
}

/// A file's new contents.
#[derive(Debug)]
pub(super) struct Change {
    pub bytes: Vec<u8>,
    /// What the model is told.
    report: String,
}

/// Why a passage was not replaced.
#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    NoChange,
    Binary,
    NotUtf8,
    NotFound { has_placeholder: bool },
    Ambiguous { count: usize },
    TooLarge,
}

impl Fault {
    /// The message, with the names that the caller has for the old text, the new text and the
    /// argument that replaces every occurrence, if it has one.
    pub fn message(&self, old: &str, new: &str, all: Option<&str>) -> String {
        let or_all = all.map(|name| format!(", or set {name}")).unwrap_or_default();
        match self {
            Self::NoChange => format!("{old} must be text of the file, and differ from {new}."),
            Self::Binary => {
                "The file is binary or UTF-16, and `edit` takes neither. Change it with R.".into()
            }
            Self::NotUtf8 => format!(
                "The file is not UTF-8; it may be Latin-1. Use only ASCII in {old} and {new}, or convert it first."
            ),
            Self::NotFound { has_placeholder: true } => format!(
                "{old} is not in the file. It holds a secret that you can't see, so match text around that."
            ),
            Self::NotFound { .. } => format!(
                "{old} is not in the file. Read the file again, and copy the text exactly, without line numbers."
            ),
            Self::Ambiguous { count } => {
                format!("{old} occurs {count} times. Include more of the text around it{or_all}.")
            }
            Self::TooLarge => {
                format!("The result would be over the limit of {} MiB.", MAX_FILE >> 20)
            }
        }
    }
}

pub(super) async fn plan_edit(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let args: Edit = call.arguments()?;
    plan(call, &args.path, &args.new_str, |old| {
        let old = old
            .ok_or_else(|| format!("{} does not exist. Use `create` for a new file.", args.path))?;
        replace(old, &args.old_str, &args.new_str, args.replace_all).map_err(|fault| {
            let is_miss = fault == Fault::NotFound { has_placeholder: false };
            match is_miss.then(|| nearest_text(call.tools, &args, old)).flatten() {
                Some(hint) => format!("old_str is not in the file. {hint}"),
                None => fault.message("old_str", "new_str", Some("replace_all")),
            }
        })
    })
}

/// The hint quotes the file, so it is given only if `view` could show that. The file is redacted
/// first, since a quote can part a secret from its label.
fn nearest_text(tools: &Toolbox, args: &Edit, contents: &[u8]) -> Option<String> {
    let file = Located::new(tools, &args.path).ok()?;
    if tools.settings.share_data == ShareData::Schema && !is_code(&file.real) {
        return None;
    }
    tools.egress.learn_file(&file.real);
    nearest::hint(&tools.egress.mask(&contents.to_str_lossy()), &args.old_str, "old_str")
}

pub(super) async fn plan_create(call: Call<'_>) -> Result<Plan<'_>, Failure> {
    let args: Create = call.arguments()?;
    plan(call, &args.path, &args.file_text, |old| {
        let report = if old.is_some() { "Replaced the file." } else { "Created the file." }.into();
        Ok(Change { bytes: in_style_of(old.unwrap_or_default(), &args.file_text), report })
    })
}

fn plan<'a>(
    Call { tools, id, .. }: Call<'a>,
    path: &str,
    text: &str,
    change: impl FnOnce(Option<&[u8]>) -> Result<Change, String>,
) -> Result<Plan<'a>, Failure> {
    let file = Located::new(tools, path)?;
    let claim = file.write_claim(&tools.workspace);
    let mut diff = String::new();
    let prepared = tokio::task::block_in_place(|| {
        let old = read(&file)?;
        if destroys_secret(&file, old.as_deref(), text) {
            return Err(format!(
                "{PLACEHOLDER} stands for a secret in this file, and writing it would destroy the secret. Use `edit` on text around it."
            ));
        }
        let change = change(old.as_deref())?;
        diff = unified_diff(old.as_deref().unwrap_or_default(), &change.bytes);
        Ok((old, change))
    });
    // The reason that an edit fails reveals something of the file. For a file outside the project,
    // the model hears it only once the gate has allowed the call.
    let body = match &prepared {
        Err(fault) if claim.risk == Risk::Undoable => return Err(fault.clone().into()),
        Err(fault) => fault.clone(),
        Ok(_) => diff,
    };
    let writes = Some(vec![file.real.clone()]);
    // The write has no await, so once it has begun no interrupt leaves it half done.
    let run = async move {
        let (old, change) = prepared?;
        tokio::task::block_in_place(|| {
            if read(&file)? != old {
                let fault =
                    format!("{} changed while this call waited. Read it again.", file.given);
                return Err(fault);
            }
            write::replace_if_closed(&file.real, &change.bytes)
                .map_err(|error| format!("Can't write {}: {error}.", file.given))
        })?;
        let mut output = Output::without_data(change.report);
        let old = old.unwrap_or_default();
        if holds_r_code(&file.real) && old.len().max(change.bytes.len()) <= MAX_PARSED {
            let [old, new] = [old, change.bytes].map(|bytes| bytes.to_str_lossy().into_owned());
            let question = Question::Edited { call: id.into(), path: file.given, old, new };
            let remarks: Vec<String> = tools.host.ask(question).await?;
            remarks.iter().for_each(|remark| output.add_line(remark));
        }
        Ok(output)
    };
    let preview = Preview { title: path.into(), body, diff: true };
    Ok(Plan { preview, claim, writes, run: Box::pin(run) })
}

fn holds_r_code(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ["r", "rmd", "qmd"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// Whether `text` would put the placeholder into a file that holds a secret. Whoever wrote the text
/// has then most likely copied the placeholder in place of that secret.
pub(super) fn destroys_secret(file: &Located, old: Option<&[u8]>, text: &str) -> bool {
    let Some(old) = old.filter(|_| text.contains(PLACEHOLDER)) else { return false };
    secrets().learn_file(&file.real);
    let scanner = secrets().scanner();
    !scanner.find(&old.to_str_lossy(), "").is_empty()
}

pub(super) fn read(file: &Located) -> Result<Option<Vec<u8>>, String> {
    let name = &file.given;
    match fs::metadata(&file.real) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(meta) if !meta.is_file() => Err(format!("{name} is a folder or a special file.")),
        Ok(meta) if meta.permissions().readonly() => Err(format!("{name} is read-only.")),
        Ok(meta) if meta.len() > MAX_FILE => {
            Err(format!("{name} is over the limit of {} MiB. Change it with R.", MAX_FILE >> 20))
        }
        _ => with_reader(|reader| reader.read(&file.real))
            .map(Some)
            .map_err(|error| format!("Can't read {name}: {error}.")),
    }
}

/// New text with the byte order mark and line endings of the file that it replaces.
pub(super) fn in_style_of(old: &[u8], text: &str) -> Vec<u8> {
    let crlf =
        old.find_byte(b'\n').is_some_and(|at| old[..at].ends_with(b"\r")) && !text.contains('\r');
    let bom = if old.starts_with(BOM) && !text.as_bytes().starts_with(BOM) { BOM } else { b"" };
    [bom, if crlf { text.replace('\n', "\r\n") } else { text.into() }.as_bytes()].concat()
}

/// A passage that occurs twice is refused: a guess could change the wrong line unnoticed.
pub(super) fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Change, Fault> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let utf8 = file.is_utf8();
    if old.is_empty() || old == new {
        return Err(Fault::NoChange);
    } else if file.contains(&0) {
        return Err(Fault::Binary);
    } else if !(utf8 || (old.is_ascii() && new.is_ascii())) {
        return Err(Fault::NotUtf8);
    }

    // Match with plain line endings, and note where each carriage return was taken out.
    let plain = file.replace("\r\n", "\n");
    let returns: Vec<usize> =
        file.find_iter("\r\n").enumerate().map(|(earlier, at)| at - earlier).collect();
    let real = |at: usize| at + returns.partition_point(|removed| *removed < at);
    let places: Vec<usize> = plain.find_iter(&old).collect();
    let first =
        *places.first().ok_or(Fault::NotFound { has_placeholder: old.contains(PLACEHOLDER) })?;
    if !all && plain[first + 1..].contains_str(&old) {
        return Err(Fault::Ambiguous { count: places.len().max(2) });
    } else if (places.len() * new.len()) as u64 > MAX_FILE {
        return Err(Fault::TooLarge);
    }

    let (old, new) = (old.as_bytes(), new.as_bytes());
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let same_end = old[same_start..]
        .iter()
        .rev()
        .zip(new[same_start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let with_lf = &new[same_start..new.len() - same_end];
    let with_crlf = with_lf.replace("\n", "\r\n");
    let breaks: Vec<usize> = plain.find_iter("\n").collect();
    let (mut edited, mut done) = (Vec::with_capacity(file.len()), 0);
    for place in &places {
        let (start, end) = (place + same_start, place + old.len() - same_end);
        // New lines end as the line that they are put in does, or else as the last line does.
        let nearest = breaks.get(breaks.partition_point(|at| *at < start)).or(breaks.last());
        let crlf = nearest.is_some_and(|at| returns.binary_search(at).is_ok());
        edited.extend_from_slice(&file[done..real(start)]);
        edited.extend_from_slice(if crlf { &with_crlf } else { with_lf });
        done = real(end);
    }
    edited.extend_from_slice(&file[done..]);
    let report = match places.len() {
        1 => format!("Edited at line {}.", breaks.partition_point(|at| *at < first) + 1),
        count => format!("Replaced {count} occurrences."),
    };
    Ok(Change { bytes: edited, report })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(file: &[u8], old: &str, new: &str) -> Vec<u8> {
        replace(file, old, new, false).unwrap().bytes
    }

    #[test]
    fn mixed_line_endings_are_kept_line_by_line() {
        assert_eq!(edited(b"a\r\nb\nc\r\n", "a\nb\nc", "a\nB\nc"), b"a\r\nB\nc\r\n");
        assert_eq!(edited(b"a\r\nb", "b", "b\nc"), b"a\r\nb\r\nc");
        assert_eq!(edited(b"a\r\nb\r\nc\r\n", "b\n", ""), b"a\r\nc\r\n");
    }

    #[test]
    fn an_edit_in_doubt_is_refused_with_its_cause() {
        let fault = |file: &[u8], old, new| replace(file, old, new, false).unwrap_err();
        assert_eq!(fault(b"x x", "x", "y"), Fault::Ambiguous { count: 2 });
        assert_eq!(fault(b"aaa", "aa", "b"), Fault::Ambiguous { count: 2 });
        assert_eq!(fault(b"x", "z", "y"), Fault::NotFound { has_placeholder: false });
        assert_eq!(fault(b"x", "", "y"), Fault::NoChange);
        assert_eq!(fault(b"caf\xe9 x", "x", "é"), Fault::NotUtf8);
        assert_eq!(fault(b"\xff\xfex\0", "x", "y"), Fault::Binary);
    }

    #[test]
    fn a_crlf_file_is_edited_like_its_plain_twin() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |most| {
            (0..rng.usize(1..most))
                .map(|_| ['a', 'é', 'è', '\n'][rng.usize(..4)])
                .collect::<String>()
        };
        let mut compared = 0;
        for _ in 0..5000 {
            let (file, old, new) = (text(20) + "\n", text(4), text(5));
            if let Ok(Change { bytes: result, .. }) =
                replace(file.replace('\n', "\r\n").as_bytes(), &old, &new, true)
            {
                assert_eq!(result.as_bstr(), file.replace(&old, &new).replace('\n', "\r\n"));
                compared += 1;
            }
        }
        assert!(compared > 1000);
    }

    #[test]
    fn a_replaced_file_keeps_its_style() {
        assert_eq!(in_style_of(b"\xEF\xBB\xBFa\r\n", "b\nc\n"), b"\xEF\xBB\xBFb\r\nc\r\n");
        assert_eq!(in_style_of(b"a\n", "b\n"), b"b\n");
    }
}
