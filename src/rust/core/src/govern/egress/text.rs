//! Small steps through text that the scanner's rules share.

use std::ops::Range;

/// How much of a value is read before it is judged. The limit keeps the scan linear.
pub(super) const MAX_VALUE: usize = 256;

/// How many bytes in a row, from `at` on, pass `test`. It counts no further than `limit`.
pub(super) fn count_ahead(
    bytes: &[u8],
    at: usize,
    limit: usize,
    test: impl Fn(u8) -> bool,
) -> usize {
    bytes.get(at..).unwrap_or_default().iter().take(limit).take_while(|byte| test(**byte)).count()
}

/// The same for the bytes before `at`, going backwards.
pub(super) fn count_back(
    bytes: &[u8],
    at: usize,
    limit: usize,
    test: impl Fn(u8) -> bool,
) -> usize {
    bytes[..at].iter().rev().take(limit).take_while(|byte| test(**byte)).count()
}

/// The first place from `at` on that is not a space or a tab.
pub(super) fn skip_blanks(bytes: &[u8], at: usize) -> usize {
    at + count_ahead(bytes, at, 80, |byte| byte == b' ' || byte == b'\t')
}

/// Whether a word starts at `at`. An escape such as `\n` or `%3D` ends the word before it.
pub(super) fn starts_word(bytes: &[u8], at: usize) -> bool {
    !matches!(&bytes[..at], [.., last] if last.is_ascii_alphanumeric())
        || matches!(&bytes[..at], [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _])
}

pub(super) fn is_one_of(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

pub(super) fn floor_boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}

pub(super) fn ceil_boundary(text: &str, at: usize) -> usize {
    (at..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len())
}

/// A string in quotes.
pub(super) struct Quoted {
    /// What lies between the quotes. A string that was cut off ends with its line.
    pub contents: Range<usize>,
    /// The place after the closing quote.
    pub end: usize,
}

impl Quoted {
    /// Reads up to `limit` bytes of the string that opens at `at`. It may be one of R's raw
    /// strings, or have a backslash before each quote, as when R prints code.
    pub fn at(bytes: &[u8], at: usize, limit: usize) -> Option<Self> {
        let (opening, closing): (usize, &[u8]) = match bytes.get(at..)? {
            rest @ [b'"' | b'\'', ..] => (1, &rest[..1]),
            rest @ [b'\\', b'"' | b'\'', ..] => (2, &rest[..2]),
            [b'r' | b'R', b'"', b'(', ..] => (3, b")\""),
            _ => return None,
        };
        let (start, is_raw) = (at + opening, opening == 3);
        let mut next = start;
        while next < bytes.len() && next - start < limit && !b"\r\n".contains(&bytes[next]) {
            if bytes[next] == closing[0] && bytes[next..].starts_with(closing) {
                return Some(Self { contents: start..next, end: next + closing.len() });
            }
            next += if bytes[next] == b'\\' && !is_raw { 2 } else { 1 };
        }
        let end = next.min(bytes.len());
        Some(Self { contents: start..end, end })
    }

    /// The contents, however long, of the string that opens at `at`, if its start passes `test`.
    pub fn contents_if(
        bytes: &[u8],
        at: usize,
        test: impl Fn(&[u8]) -> bool,
    ) -> Option<Range<usize>> {
        let start =
            Self::at(bytes, at, MAX_VALUE).filter(|start| test(&bytes[start.contents.clone()]))?;
        if start.contents.len() < MAX_VALUE {
            return Some(start.contents);
        }
        Some(Self::at(bytes, at, usize::MAX)?.contents)
    }
}
