//! Shows a reply's Markdown as it streams.

use std::mem::take;

use super::{
    highlight::Highlighter,
    inline::Inline,
    look::{Look, Style},
    table, visible,
    wrap::Wrap,
};
use crate::markdown::{Block, fenced_blocks};

/// A line that may be a fence, or is code, is held back until it ends or is this many bytes long.
const MAX_HELD_LINE: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Prose,
    Heading,
    Fence,
    Code,
    Row,
}

/// Prose is shown word by word, code line by line, and a table once it is whole. The parser says
/// which lines open and close a block of code.
#[derive(Default)]
pub struct Markdown {
    look: Look,
    wrap: Wrap,
    held: String,
    /// The line that opened the block of code that the text is in. Empty outside of one.
    opening: String,
    /// The kind of this line, or `None` until its start has been read.
    line: Option<Line>,
    inline: Inline,
    highlighter: Highlighter,
    /// The rows of the table that the text is in.
    rows: String,
}

impl Markdown {
    pub fn new(look: Look) -> Self {
        Self { look, wrap: Wrap::new(look.width), ..Self::default() }
    }

    /// The text that can be shown now. With `last`, that is all of it.
    pub fn push(&mut self, text: &str, last: bool) -> String {
        let text = take(&mut self.held) + &visible(&text.replace('\r', ""));
        let (mut rest, mut out) = (text.as_str(), String::new());
        while !rest.is_empty() {
            let read = if self.line.is_some() { Self::read_on } else { Self::read_line_start };
            let Some((used, shown)) = read(self, rest, last) else { break };
            if self.line.is_some_and(|line| line != Line::Row) {
                out += &self.end_table();
            }
            self.wrap.push(
                &shown,
                !matches!(self.line, Some(Line::Prose | Line::Heading)),
                &mut out,
            );
            rest = &rest[used..];
        }
        self.held = rest.into();
        if last {
            out += &self.end_table();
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
        let short = line.len() <= MAX_HELD_LINE;
        let is_held = fence || title.is_empty() || !self.opening.is_empty();
        if short && is_held && !last && !line.ends_with('\n') {
            return None;
        }
        let (kind, used) = match line.trim_start_matches(' ').len() - title.len() {
            _ if short && fence && self.opens_or_closes(line) => (Line::Fence, 0),
            _ if !self.opening.is_empty() => (Line::Code, 0),
            0 if title.starts_with('|') => (Line::Row, 0),
            1..=6 if !self.look.is_plain() && title.starts_with(' ') => {
                (Line::Heading, line.len() - title.len() + 1)
            }
            _ => (Line::Prose, 0),
        };
        if kind == Line::Fence {
            self.highlighter = Highlighter::default();
        }
        self.line = Some(kind);
        Some((used, self.look.codes(self.line_style()).0.into()))
    }

    fn line_style(&self) -> Style {
        match self.line {
            Some(Line::Heading) => Style::Bold,
            Some(Line::Fence) => Style::Grey,
            _ => Style::Plain,
        }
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

    /// Reads some more of a line. Returns the same as `read_line_start()`.
    fn read_on(&mut self, rest: &str, last: bool) -> Option<(usize, String)> {
        let text = rest.split('\n').next()?;
        let language = self.opening.trim_start_matches([' ', '>', '-', '`', '~', '{']);
        let is_r =
            language.split(|char: char| !char.is_alphanumeric()).next()?.eq_ignore_ascii_case("r");
        Some(match self.line? {
            Line::Row => {
                let row = rest.split_inclusive('\n').next()?;
                self.rows += row;
                self.line = self.line.filter(|_| !row.ends_with('\n'));
                (row.len(), String::new())
            }
            _ if text.is_empty() => (1, self.end_line() + "\n"),
            Line::Code if is_r => (text.len(), self.highlighter.push(&self.look, text)),
            Line::Code | Line::Fence => (text.len(), text.into()),
            Line::Prose | Line::Heading => self.inline.read(&self.look, rest, last)?,
        })
    }

    /// Ends the styles that are still on, and returns the codes that tell the console so.
    fn end_line(&mut self) -> String {
        let resets = self.inline.end(&self.look) + self.look.codes(self.line_style()).1;
        self.line = None;
        self.highlighter.end_line();
        resets
    }

    fn end_table(&mut self) -> String {
        let rows = take(&mut self.rows);
        let mut table = table::aligned(&self.look, &rows).unwrap_or_else(|| rows.clone());
        if !rows.ends_with('\n') {
            table.truncate(table.trim_end_matches('\n').len());
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "## Fit\nThe **slope** of `a**b` is 2 ** 3, é 0.01 ***\n```r\n1 # x **y**\n```\n\
        |a|*b*|\n|-|-|\n|x|10|\nA _big_ [one](a), [2]\n#1 **open";

    fn coloured(width: Option<usize>) -> Markdown {
        Markdown::new(Look { colours: 8, width, ..Look::default() })
    }

    #[test]
    fn marks_become_styles_and_code_keeps_its_text() {
        let styled = coloured(None).push(REPLY, true).replace('\x1b', "");
        let lines = [
            "[1mFit[22m",
            "The [1mslope[22m of [36ma**b[39m is 2 ** 3, é 0.01 ***",
            "[90m```r[39m",
            "[36m1[39m [90m# x **y**[39m",
            "[90m```[39m",
            "[1ma[22m   [1m[3mb[23m[22m",
            "[90m-  --[39m",
            "x  10",
            "A [3mbig[23m [4mone[24m [90m(a)[39m, [2]",
            "#1 [1mopen[22m",
        ];
        assert_eq!(styled, lines.join("\n"));
    }

    #[test]
    fn the_result_does_not_depend_on_how_the_text_was_split() {
        for width in [None, Some(12), Some(30)] {
            let new = || coloured(width);
            let mut markdown = new();
            let mut styled: String =
                REPLY.chars().map(|char| markdown.push(&char.to_string(), false)).collect();
            styled += &markdown.push("", true);
            assert_eq!(styled, new().push(REPLY, true));
        }
    }

    #[test]
    fn prose_breaks_between_words_and_code_and_tables_do_not() {
        let wrapped = |text, colour: bool| {
            let look = Look { colours: 8 * u32::from(colour), width: Some(16), ..Look::default() };
            Markdown::new(look).push(text, true)
        };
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
                coloured(None).push(&reply, true).replace('\x1b', ""),
                format!("[90m{opening}[39m\n{code}\n[90m{closing}[39m\n[1mb[22m")
            );
        }
    }

    #[test]
    fn each_word_is_shown_as_it_comes() {
        let mut markdown = coloured(None);
        for (piece, shown) in [("`a", "[36ma"), ("` **b", "[39m [1mb"), (" c", " c")] {
            assert_eq!(markdown.push(piece, false).replace('\x1b', ""), shown);
        }
        let long_line = format!("\n~~~{}", " word".repeat(100));
        assert!(markdown.push(&long_line, false).ends_with(&long_line));
    }
}
