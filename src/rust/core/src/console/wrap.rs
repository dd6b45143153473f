//! Breaks streamed prose between words. Code and tables are left as they are.

use unicode_width::UnicodeWidthChar;

use super::look::Escape;

/// A word that starts this far from the edge is shown as it comes. If it is longer, as a URL may
/// be, the terminal breaks it.
const LONG_WORD: usize = 20;
/// How many bytes of a line's start are kept, to tell whether it is a list item.
const HEAD: usize = 40;

#[derive(Default)]
pub(super) struct Wrap {
    /// In columns. At 0, lines are not broken.
    width: usize,
    column: usize,
    /// The line's first characters, without styles.
    head: String,
    /// The spaces and the word that may yet go to the next line.
    spaces: usize,
    word: String,
    word_width: usize,
    escape: Escape,
}

impl Wrap {
    pub fn new(width: Option<usize>) -> Self {
        Self { width: width.unwrap_or(0), ..Self::default() }
    }

    /// Adds to `out` as much of `styled` as has a settled place.
    pub fn push(&mut self, styled: &str, is_code: bool, out: &mut String) {
        for char in styled.chars() {
            if self.escape.takes(char) {
                if self.spaces > 0 { &mut self.word } else { &mut *out }.push(char);
            } else if char == '\n' {
                self.end_line(out);
                out.push('\n');
            } else {
                self.place(char, is_code, out);
            }
        }
    }

    pub fn end_line(&mut self, out: &mut String) {
        self.end_word(out);
        *self = Self::new(Some(self.width));
    }

    fn place(&mut self, char: char, is_code: bool, out: &mut String) {
        if self.head.len() < HEAD {
            self.head.push(char);
        }
        if char == ' ' && self.word_width > 0 {
            self.end_word(out);
        }
        let start = self.head.trim_start();
        let prose = self.width > 0 && !is_code && !start.is_empty();
        let width = char.width().unwrap_or(1);
        if char == ' ' && prose && self.column + LONG_WORD > self.width {
            self.spaces += 1;
        } else if self.spaces > 0 {
            self.word.push(char);
            self.word_width += width;
            if self.column + self.spaces + self.word_width > self.width {
                self.end_word(out);
            }
        } else {
            out.push(char);
            self.column =
                if self.column + width > self.width { width } else { self.column + width };
        }
    }

    fn end_word(&mut self, out: &mut String) {
        if self.word_width == 0 {
            self.spaces = 0;
        } else if self.column + self.spaces + self.word_width > self.width {
            out.push('\n');
            (self.column, self.spaces) = (0, self.indent());
        }
        out.extend(std::iter::repeat_n(' ', self.spaces));
        out.push_str(&std::mem::take(&mut self.word));
        self.column += std::mem::take(&mut self.spaces) + std::mem::take(&mut self.word_width);
    }

    /// A list item's later lines start under its text.
    fn indent(&self) -> usize {
        let start = self.head.trim_start();
        let mark = start.split(' ').next().unwrap_or_default();
        let numbered = mark.strip_suffix('.').is_some_and(|number| number.parse::<u8>().is_ok());
        let hang = if numbered || matches!(mark, "-" | "*" | "+") { mark.len() + 1 } else { 0 };
        (self.head.len() - start.len() + hang).min(self.width / 4)
    }
}
