//! Keeps any amount of text within what a model is sent.
//!
//! What marks a value as secret may be far from it, as a table's header is from its last row. So
//! text is redacted whole, and only then folded, cut or kept in a file.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::LazyLock,
};

use regex::Regex;

use super::{Toolbox, fold, kept};
use crate::{
    files::Reader,
    govern::egress::{Scanned, Scanner, secrets},
};

pub(super) const MAX_OUTPUT: usize = 16_000;
/// Tools that can stop early stop at this size, which leaves room for their closing notes.
pub(super) const BUDGET: usize = MAX_OUTPUT - 1000;
/// Nobody meant this much output to be read, so its ends need only show what it was.
const FLOOD: usize = 256 << 10;
const FLOOD_SAMPLE: usize = 3000;
/// A stream is held whole up to this size. Of the rest, only the end is held.
const HEAD: usize = 4 << 20;
/// Enough text to hold any one secret with its label.
const WINDOW: usize = 64 << 10;
const MAX_HEADER: usize = 2000;
/// Of a longer file only the head is read, since looking through the rest would take too long.
const MAX_READ: u64 = 256 << 20;

/// A stream of any length: all of it, or else its head and its end.
#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    /// The number of bytes between the two.
    skipped: u64,
    /// A secret came before the tail. The tail may hold more of its kind with no label, so it is dropped.
    is_tail_unsafe: bool,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() <= 16 * WINDOW {
            return;
        }
        if !self.is_tail_unsafe {
            let earlier = if self.skipped == 0 { &self.head[..] } else { &[] };
            let scanner = secrets().scanner();
            self.is_tail_unsafe =
                !scanner.find(&as_shown(&[earlier, &self.tail].concat()), "").is_empty();
        }
        self.skipped += self.tail.drain(..self.tail.len() - WINDOW).len() as u64;
    }

    /// Empties the file, which its writer appends to.
    pub fn drain(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let (size, mut capture) = (file.metadata()?.len(), Self::default());
        if size == 0 {
            return Ok(capture);
        }
        let mut rest = (&file).take(size);
        (&mut rest).take(HEAD as u64).read_to_end(&mut capture.head)?;
        if size > MAX_READ {
            (capture.skipped, capture.is_tail_unsafe) = (rest.limit(), true);
        } else if rest.limit() > 0 {
            let mut piece = vec![0; WINDOW];
            while let count @ 1.. = rest.read(&mut piece)? {
                capture.push(&piece[..count]);
            }
        }
        file.set_len(0)?;
        Ok(capture)
    }

    /// The text as a terminal would leave it on the screen, then `trailer`.
    pub fn finish(mut self, scanner: &Scanner, trailer: &str) -> String {
        let mut text = if self.skipped == 0 {
            self.head.append(&mut self.tail);
            as_shown(&self.head)
        } else {
            // The inner edge of each part was cut blindly, and may hold half a secret.
            let (head, tail) = (as_shown(&self.head), as_shown(&self.tail));
            let head = scanner.head(&head, head.len().saturating_sub(WINDOW / 8));
            let room = if self.is_tail_unsafe { 0 } else { tail.len().saturating_sub(WINDOW / 8) };
            let tail = scanner.tail(&tail, room);
            let total = (self.head.len() + self.tail.len()) as u64 + self.skipped;
            format!("{head}\n[... the output had {total} bytes; no more is kept here ...]\n{tail}")
        };
        text.truncate(text.trim_end().len());
        if !text.is_empty() && !trailer.is_empty() {
            text.push('\n');
        }
        text + &without_escapes(trailer)
    }
}

impl Toolbox {
    /// Fits a result that has passed egress within the limit. If it `is_printed`, its repeats are
    /// folded. If anything is left out, the model is told of a file that has it all.
    pub(super) fn shorten(&self, whole: Scanned, is_printed: bool) -> Scanned {
        let limit = self.settings.result_limit.unwrap_or(MAX_OUTPUT);
        let counted = is_printed.then(|| fold::runs(&whole)).flatten();
        let text = counted.as_deref().unwrap_or(&whole);
        let folded = is_printed.then(|| fold::alike(text, limit)).flatten();
        if folded.is_none() && text.len() <= limit {
            return counted.map_or(whole, |text| self.egress.echo(text));
        }
        let can_read = ["view", "grep"].iter().any(|name| self.catalog.find(name).is_some());
        let write =
            || kept::write_file(&self.workspace.places.temp, &self.egress.mask(&whole)).ok();
        let note = can_read
            .then(write)
            .flatten()
            .map_or(String::new(), |path| format!("\n[The whole output is in {}]", path.display()));
        let text = folded.unwrap_or_else(|| text.into());
        let limit = if is_printed && text.len() > FLOOD { limit.min(FLOOD_SAMPLE) } else { limit };
        let text = clip(&self.egress.scanner(), text, limit.saturating_sub(note.len()));
        self.egress.echo(text + &note)
    }
}

/// Empties the file of a call that was interrupted. Returns what it had printed, redacted and short.
pub fn output_so_far(path: &Path, scanner: &Scanner) -> String {
    let whole = Capture::drain(path).unwrap_or_default().finish(scanner, "");
    kept::remember(&whole);
    let text = scanner.mask(&whole);
    let text = fold::runs(&text).unwrap_or(text);
    clip(scanner, fold::alike(&text, MAX_OUTPUT / 2).unwrap_or(text), MAX_OUTPUT / 2)
}

/// Colour codes cost tokens, and could split a secret from its label.
pub(super) fn without_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(\[[0-9;?]*[a-zA-Z]|\][^\x07\x1b]*(\x07|\x1b\\))|\x00")
            .expect("valid regex")
    });
    if text.contains(['\x1b', '\0']) { ESCAPE.replace_all(text, "") } else { text.into() }
}

/// Drops colour codes, and what a carriage return wrote over.
fn as_shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = without_escapes(&text);
    if !text.contains('\r') {
        return text.into_owned();
    }
    text.split('\n')
        .map(|line| line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or(""))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Keeps the head and tail of a long text, which must have been redacted.
pub(crate) fn clip(scanner: &Scanner, text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let each = (limit - limit / 16) / 2;
    let (head, tail) = (scanner.head(&text, each), scanner.tail(&text, each));
    let cut = text.len() - head.len() - tail.len();
    format!("{head}\n[... output cut: {cut} bytes left out ...]\n{tail}")
}

/// A result as the user and the records get it. A short one is left as it is, secrets and all.
pub(super) fn for_record(scanner: &Scanner, text: &str) -> String {
    if text.len() <= MAX_OUTPUT {
        text.into()
    } else {
        clip(scanner, scanner.mask(text), MAX_OUTPUT)
    }
}

/// One line of a file as text, shortened if it is long.
pub(super) fn line(scanner: &Scanner, bytes: &[u8], limit: usize) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(WINDOW)]);
    let text = text.trim_end_matches(['\r', '\n']);
    let head = scanner.head(text, limit);
    if head.len() < text.len() { format!("{head} [... line cut]") } else { head.into() }
}

/// The first line of a file that holds a table. It goes with any later rows that are shown, since it
/// says what their columns are, and which of them is secret.
pub(super) fn table_header(scanner: &Scanner, reader: &Reader, path: &Path) -> Option<String> {
    let ending = path.extension()?;
    ["csv", "tsv", "psv"].iter().find(|known| ending.eq_ignore_ascii_case(known))?;
    let mut bytes = Vec::new();
    let start = reader.open_text(path).ok()?.take(WINDOW as u64);
    BufReader::new(start).read_until(b'\n', &mut bytes).ok()?;
    Some(line(scanner, &bytes, MAX_HEADER))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(text: &str) -> String {
        let mut capture = Capture::default();
        text.as_bytes().chunks(1001).for_each(|chunk| capture.push(chunk));
        let scanner = Scanner::default();
        for_record(&scanner, &capture.finish(&scanner, ""))
    }

    #[test]
    fn long_output_keeps_both_ends_and_whole_characters() {
        for count in [5000, 40_000, 1_400_000] {
            for pad in ["", "abc"] {
                let text = captured(&format!("{pad}{}end", "🙂".repeat(count)));
                assert!(
                    text.len() <= MAX_OUTPUT
                        && text.starts_with(&format!("{pad}🙂"))
                        && text.ends_with("🙂end")
                );
                assert!(text.contains("output cut") && !text.contains('\u{fffd}'));
            }
        }
    }

    #[test]
    fn the_end_of_a_table_too_long_to_hold_is_dropped_if_it_has_a_secret_column() {
        let rows = |count| String::from_iter((0..count).map(|at| format!("u{at},Zq7x{at}vK2\n")));
        for before in [0, HEAD + 20 * WINDOW] {
            let log = "working\n".repeat(before / 8);
            let text = captured(&format!("{log}user,password\n{}", rows(300_000)));
            assert!(!text.contains("Zq7x"), "{text}");
        }
    }

    #[test]
    fn colours_and_progress_bars_are_flattened() {
        assert_eq!(captured("\x1b[31mred\x1b[39m\r\n10%\r50%\r100%\nend\n"), "red\n100%\nend");
    }
}
