//! Keeps any amount of text within what a model is sent.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    sync::LazyLock,
};

use regex::Regex;

use crate::govern::egress::Scanner;

pub(super) const MAX_OUTPUT: usize = 16_000;
/// Tools that can stop early stop at this size, which leaves room for their closing notes.
pub(super) const BUDGET: usize = MAX_OUTPUT - 1000;
/// How much of each end is held, so that a secret is seen whole before the cut is made.
const WINDOW: usize = 64 << 10;

/// The two ends of a stream of any length.
#[derive(Default)]
pub(super) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    skipped: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(WINDOW - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(tail);
        if self.tail.len() > 4 * WINDOW {
            self.skipped += self.tail.drain(..self.tail.len() - WINDOW).len() as u64;
        }
    }

    /// Empties the file, which its writer appends to.
    pub fn drain(path: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let mut capture = Self {
            skipped: file.metadata()?.len().saturating_sub(2 * WINDOW as u64),
            ..Self::default()
        };
        if (&mut file).take(WINDOW as u64).read_to_end(&mut capture.head)? == WINDOW {
            file.seek(SeekFrom::Start(WINDOW as u64 + capture.skipped))?;
            (&mut file).take(WINDOW as u64).read_to_end(&mut capture.tail)?;
        }
        if !capture.head.is_empty() {
            file.set_len(0)?;
        }
        Ok(capture)
    }

    /// The text as a terminal would leave it on the screen, then `trailer`, within the limit.
    pub fn finish(mut self, scanner: &Scanner, trailer: &str) -> String {
        let ending = |mut text: String| {
            text.truncate(text.trim_end().len());
            if !text.is_empty() && !trailer.is_empty() {
                text.push('\n');
            }
            text + &without_escapes(trailer)
        };
        if self.skipped == 0 {
            self.head.append(&mut self.tail);
            return clip(scanner, ending(as_shown(&self.head)), MAX_OUTPUT);
        }
        // The last line of the head and the first line of the tail were cut blindly, so each may
        // hold half a secret. Flattening progress bars can shorten the text enough for those lines
        // to be sent, and then they are dropped.
        let (head, tail) = (as_shown(&self.head), ending(as_shown(&self.tail)));
        let head = if head.len() < MAX_OUTPUT {
            head.rsplit_once('\n').map_or("", |(whole, _)| whole)
        } else {
            &head
        };
        let tail = if tail.len() < MAX_OUTPUT {
            tail.split_once('\n').map_or("", |(_, whole)| whole)
        } else {
            &tail
        };
        let total = (self.head.len() + self.tail.len()) as u64 + self.skipped;
        join_ends(scanner, head, tail, total, MAX_OUTPUT)
    }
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

/// Keeps the head and tail of a long text.
pub(crate) fn clip(scanner: &Scanner, text: String, limit: usize) -> String {
    if text.len() <= limit {
        text
    } else {
        join_ends(scanner, &text, &text, text.len() as u64, limit)
    }
}

fn join_ends(scanner: &Scanner, head: &str, tail: &str, total: u64, limit: usize) -> String {
    let each = (limit - limit / 16) / 2;
    let (head, tail) = (scanner.head(head, each), scanner.tail(tail, each));
    let cut = total.saturating_sub((head.len() + tail.len()) as u64);
    format!("{head}\n[... output cut: {cut} bytes left out ...]\n{tail}")
}

/// One line of a file as text, shortened if it is long.
pub(super) fn line(scanner: &Scanner, bytes: &[u8], limit: usize) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(WINDOW)]);
    let text = text.trim_end_matches(['\r', '\n']);
    let head = scanner.head(text, limit);
    if head.len() < text.len() { format!("{head} [... line cut]") } else { head.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(text: &str) -> String {
        let mut capture = Capture::default();
        text.as_bytes().chunks(1001).for_each(|chunk| capture.push(chunk));
        capture.finish(&Scanner::default(), "")
    }

    #[test]
    fn long_output_keeps_both_ends_and_whole_characters() {
        for count in [5000, 40_000, 1_000_000] {
            for pad in ["", "a", "ab", "abc"] {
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
    fn colours_and_progress_bars_are_flattened() {
        assert_eq!(captured("\x1b[31mred\x1b[39m\r\n10%\r50%\r100%\nend\n"), "red\n100%\nend");
    }
}
