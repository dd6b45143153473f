//! Prepares text for a terminal: light Markdown styling and line breaks as it streams, and no
//! control characters.

mod wrap;

use std::{fmt::Write, mem::take};

use serde::Deserialize;

use crate::markdown::{Block, fenced_blocks};
use wrap::Wrap;

/// The terminal's codes that turn a style on and off.
type Style = (&'static str, &'static str);

const PROSE: Style = ("", "");
const BOLD: Style = ("\x1b[1m", "\x1b[22m");
const DIM: Style = ("\x1b[2m", "\x1b[22m");
const CODE: Style = ("\x1b[36m", "\x1b[39m");
/// A line that may be a fence is held back until it ends, or is longer than this many bytes.
const MAX_FENCE_LINE: usize = 400;

/// Writes out the characters that could move the cursor, or hide or reorder text, so that what the
/// user reads is what is there.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for char in text.chars() {
        let hidden = matches!(char, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
        if hidden || (char.is_control() && char != '\n' && char != '\t') {
            let _ = write!(shown, "<U+{:04X}>", u32::from(char));
        } else {
            shown.push(char);
        }
    }
    shown
}

/// What a console can show.
#[derive(Deserialize)]
pub struct Look {
    colour: bool,
    /// In columns. With none, lines are not broken.
    width: Option<usize>,
}

/// Shows a reply as it streams, with its headings, bold text and code in their styles.
///
/// The parser says which lines open and close a block of code. The marks within a line are read by
/// hand: a parser can only tell bold text once it has seen its end, but the words must be shown as
/// they come. Only what may be the start of a mark is held back.
#[derive(Default)]
pub struct Markdown {
    plain: bool,
    wrap: Wrap,
    held: String,
    /// The line that opened the block of code that the text is in. Empty outside of one.
    opening: String,
    /// The style of the whole line, or `None` until its start has been read.
    line: Option<Style>,
    bold: bool,
    code: bool,
}

impl Markdown {
    pub fn new(look: Look) -> Self {
        Self { plain: !look.colour, wrap: Wrap::new(look.width), ..Self::default() }
    }

    /// The text that can be shown now. With `last`, that is all of it.
    pub fn push(&mut self, text: &str, last: bool) -> String {
        let text = take(&mut self.held) + &visible(&text.replace('\r', ""));
        let (mut rest, mut out) = (text.as_str(), String::new());
        while !rest.is_empty() {
            let read = if self.line.is_some() { Self::read_inline } else { Self::read_line_start };
            let Some((used, shown)) = read(self, rest, last) else { break };
            self.wrap.push(&shown, matches!(self.line, Some(CODE | DIM)), &mut out);
            rest = &rest[used..];
        }
        self.held = rest.into();
        if last {
            self.opening.clear();
            let resets = self.end_line();
            self.wrap.push(&resets, false, &mut out);
            self.wrap.end_line(&mut out);
        }
        out
    }

    /// Returns how many bytes it has used and what to show for them, or `None` to wait for more.
    fn read_line_start(&mut self, rest: &str, last: bool) -> Option<(usize, String)> {
        let line = rest.split_inclusive('\n').next()?;
        let body = line.trim_start_matches([' ', '>', '-']);
        let title = line.trim_start_matches(' ').trim_start_matches('#');
        let fence =
            ["```", "~~~"].iter().any(|mark| body.starts_with(mark) || mark.starts_with(body));
        let short = line.len() <= MAX_FENCE_LINE;
        if short && (fence || title.is_empty()) && !last && !line.ends_with('\n') {
            return None;
        }
        let (style, used) = match line.trim_start_matches(' ').len() - title.len() {
            _ if short && fence && self.opens_or_closes(line) => (DIM, 0),
            _ if !self.opening.is_empty() => (CODE, 0),
            1..=6 if !self.plain && title.starts_with(' ') => (BOLD, line.len() - title.len() + 1),
            _ => (PROSE, 0),
        };
        self.line = Some(style);
        Some((used, if self.plain { "" } else { style.0 }.into()))
    }

    /// Whether `line` is a fence. The parser is given only this line and the opening one, as the
    /// work would otherwise grow with the square of the reply's length. It can't see a list that
    /// they are in, so they lose the opening line's indentation.
    fn opens_or_closes(&mut self, line: &str) -> bool {
        let first = if self.opening.is_empty() { line } else { &self.opening };
        let indent = &first[..first.len() - first.trim_start().len()];
        let lines = [&self.opening, line].map(|line| line.strip_prefix(indent).unwrap_or(line));
        match &fenced_blocks(&lines.concat())[..] {
            [_] if self.opening.is_empty() => self.opening = line.into(),
            [] | [Block { closed: false, .. }] => return false,
            _ => self.opening.clear(),
        }
        true
    }

    /// Reads one mark, or the text up to the next. Returns the same as `read_line_start()`.
    fn read_inline(&mut self, rest: &str, last: bool) -> Option<(usize, String)> {
        let has_marks = !self.plain && matches!(self.line, Some(PROSE | BOLD));
        let is_mark =
            |char| char == '\n' || has_marks && (char == '`' || char == '*' && !self.code);
        let length = rest.find(is_mark).unwrap_or(rest.len());
        let toggle = |on: &mut bool, style: Style| {
            *on = !*on;
            if *on { style.0 } else { style.1 }.into()
        };
        // `2 ** 3`, and the stars of a model summary, are not marks.
        let starts_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"`\"([$-+".contains(byte);
        Some(match rest.as_bytes() {
            _ if length > 0 => (length, rest[..length].into()),
            [b'\n', ..] => (1, self.end_line() + "\n"),
            [b'`', ..] => (1, toggle(&mut self.code, CODE)),
            [b'*', b'*', ..] if self.bold => (2, toggle(&mut self.bold, BOLD)),
            [b'*'] | [b'*', b'*'] if !last => return None,
            [b'*', b'*', next, ..] if starts_word(next) || !next.is_ascii() => {
                (2, toggle(&mut self.bold, BOLD))
            }
            _ => (1, "*".into()),
        })
    }

    /// Ends the styles that are still on, and returns the codes that tell the terminal so.
    fn end_line(&mut self) -> String {
        let (code, bold) = (take(&mut self.code), take(&mut self.bold));
        let styles = [code.then_some(CODE), bold.then_some(BOLD), self.line.take()];
        styles.into_iter().flatten().filter(|_| !self.plain).map(|style| style.1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str =
        "## Fit\nThe **slope** of `a**b` is 2 ** 3, é 0.01 ***\n```r\n# x **y**\n```\n#1 **open";

    #[test]
    fn marks_become_styles_and_code_is_left_as_it_is() {
        let styled = Markdown::default().push(REPLY, true).replace('\x1b', "");
        let lines = [
            "[1mFit[22m",
            "The [1mslope[22m of [36ma**b[39m is 2 ** 3, é 0.01 ***",
            "[2m```r[22m",
            "[36m# x **y**[39m",
            "[2m```[22m",
            "#1 [1mopen[22m",
        ];
        assert_eq!(styled, lines.join("\n"));
    }

    #[test]
    fn the_result_does_not_depend_on_how_the_text_was_split() {
        for width in [None, Some(12), Some(30)] {
            let new = || Markdown::new(Look { colour: true, width });
            let mut markdown = new();
            let mut styled: String =
                REPLY.chars().map(|char| markdown.push(&char.to_string(), false)).collect();
            styled += &markdown.push("", true);
            assert_eq!(styled, new().push(REPLY, true));
        }
    }

    #[test]
    fn prose_breaks_between_words_and_code_and_tables_do_not() {
        let wrapped =
            |text, colour| Markdown::new(Look { colour, width: Some(16) }).push(text, true);
        assert_eq!(wrapped("one two three 日本 four five", false), "one two three\n日本 four five");
        assert_eq!(wrapped("10. one two three four", false), "10. one two\n    three four");
        assert_eq!(
            wrapped("one two three **ab** **cd**", true),
            "one two three \x1b[1mab\x1b[22m\n\x1b[1mcd\x1b[22m"
        );
        let kept = "```\nx <- c(1, 2, 3, 4, 5, 6)\n```\n| one | two | three | four |";
        assert_eq!(wrapped(kept, false), kept);
    }

    #[test]
    fn a_block_of_code_ends_only_at_its_own_fence() {
        for (opening, code, closing) in [
            ("````md", "```", "````"),
            ("~~~", "``` **a**", "~~~"),
            ("```", "```r", "```"),
            ("      ```r", "      **a**", "      ```"),
            ("> ```r", "> **a**", "> ```"),
            ("- ```r", "  **a**", "  ```"),
        ] {
            let reply = format!("{opening}\n{code}\n{closing}\n**b**");
            assert_eq!(
                Markdown::default().push(&reply, true).replace('\x1b', ""),
                format!("[2m{opening}[22m\n[36m{code}[39m\n[2m{closing}[22m\n[1mb[22m")
            );
        }
    }

    #[test]
    fn each_word_is_shown_as_it_comes() {
        let mut markdown = Markdown::default();
        for (piece, shown) in [("`a", "[36ma"), ("` **b", "[39m [1mb"), (" c", " c")] {
            assert_eq!(markdown.push(piece, false).replace('\x1b', ""), shown);
        }
        let long_line = format!("\n~~~{}", " word".repeat(100));
        assert!(markdown.push(&long_line, false).ends_with(&long_line));
    }

    #[test]
    fn control_characters_are_written_out() {
        assert_eq!(
            visible("rm x\r\x1b[2Kls\u{202e}\n\té"),
            "rm x<U+000D><U+001B>[2Kls<U+202E>\n\té"
        );
    }
}
