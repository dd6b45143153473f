//! Prepares text for a terminal: light Markdown styling and line breaks as it streams, and no
//! control characters.

mod wrap;

use std::fmt::Write;

use serde::Deserialize;

use wrap::Wrap;

const BOLD: (&str, &str) = ("\x1b[1m", "\x1b[22m");
const DIM: (&str, &str) = ("\x1b[2m", "\x1b[22m");
const CODE: (&str, &str) = ("\x1b[36m", "\x1b[39m");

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

/// Styles headings, bold text and code. Only the few characters that may be the start of a mark
/// are held back.
#[derive(Default)]
pub struct Markdown {
    plain: bool,
    wrap: Option<Wrap>,
    held: String,
    mid_line: bool,
    line_style: Option<(&'static str, &'static str)>,
    fenced: bool,
    bold: bool,
    code: bool,
}

impl Markdown {
    pub fn new(look: Look) -> Self {
        Self { plain: !look.colour, wrap: look.width.map(Wrap::new), ..Self::default() }
    }

    /// The text that can be shown now. With `last`, that is all of it.
    pub fn push(&mut self, text: &str, last: bool) -> String {
        let text = visible(&text.replace('\r', ""));
        let text = if self.plain { text } else { self.style(&text, last) };
        match &mut self.wrap {
            Some(wrap) => wrap.push(&text, last),
            None => text,
        }
    }

    fn style(&mut self, text: &str, last: bool) -> String {
        let text = std::mem::take(&mut self.held) + text;
        let mut out = String::new();
        let mut rest = text.as_str();
        while !rest.is_empty() {
            match if self.mid_line {
                self.inline(rest, last, &mut out)
            } else {
                self.line_start(rest, last, &mut out)
            } {
                Some(used) => rest = &rest[used..],
                None => break,
            }
        }
        self.held = rest.into();
        if last {
            self.end_line(&mut out);
            self.fenced = false;
        }
        out
    }

    /// Returns how many bytes it used, or `None` to wait for more.
    fn line_start(&mut self, rest: &str, last: bool, out: &mut String) -> Option<usize> {
        let body = rest.trim_start_matches(' ');
        let hashes = body.len() - body.trim_start_matches('#').len();
        if !last && rest.len() < 40 && (hashes == body.len() || "``".starts_with(body)) {
            return None;
        }
        let mut used = 0;
        self.line_style = if body.starts_with("```") {
            self.fenced = !self.fenced;
            Some(DIM)
        } else if self.fenced {
            Some(CODE)
        } else if (1..=6).contains(&hashes) && body[hashes..].starts_with(' ') {
            used = rest.len() - body.len() + hashes + 1;
            Some(BOLD)
        } else {
            None
        };
        out.push_str(self.line_style.map_or("", |style| style.0));
        self.mid_line = true;
        Some(used)
    }

    fn inline(&mut self, rest: &str, last: bool, out: &mut String) -> Option<usize> {
        let marks = self.line_style.is_none() || self.line_style == Some(BOLD);
        let plain = rest
            .find(|char| char == '\n' || (marks && (char == '`' || (char == '*' && !self.code))))
            .unwrap_or(rest.len());
        let mut toggle = |on: &mut bool, style: (&str, &str)| {
            *on = !*on;
            out.push_str(if *on { style.0 } else { style.1 });
        };
        match rest.as_bytes() {
            _ if plain > 0 => out.push_str(&rest[..plain]),
            [b'\n', ..] => {
                self.end_line(out);
                out.push('\n');
            }
            [b'`', ..] => toggle(&mut self.code, CODE),
            [b'*'] if !last => return None,
            [b'*', b'*'] if !last && !self.bold => return None,
            // `2 ** 3`, and the stars of a model summary, are not marks.
            [b'*', b'*', after @ ..]
                if self.bold
                    || after.first().is_some_and(|next| {
                        next.is_ascii_alphabetic()
                            || b"`\"([$-+".contains(next)
                            || next.is_ascii_digit()
                            || !next.is_ascii()
                    }) =>
            {
                toggle(&mut self.bold, BOLD);
                return Some(2);
            }
            _ => out.push('*'),
        }
        Some(plain.max(1))
    }

    fn end_line(&mut self, out: &mut String) {
        let open = [self.code.then_some(CODE), self.bold.then_some(BOLD), self.line_style.take()];
        out.extend(open.into_iter().flatten().map(|style| style.1));
        (self.mid_line, self.bold, self.code) = (false, false, false);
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
    fn control_characters_are_written_out() {
        assert_eq!(
            visible("rm x\r\x1b[2Kls\u{202e}\n\té"),
            "rm x<U+000D><U+001B>[2Kls<U+202E>\n\té"
        );
    }
}
