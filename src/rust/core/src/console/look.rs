//! What a console can show, and the styles that hal uses there.
//!
//! The colours are the theme's own, and a middle grey, so they can be read on light and on dark.
//! Nothing is "dim", which RStudio draws out of focus.

use std::path::Path;

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Look {
    /// How many colours it has. With one, nothing is styled.
    pub(super) colours: u32,
    /// In columns. With none, lines are not broken.
    pub(super) width: Option<usize>,
    pub(super) unicode: bool,
    /// Whether text can be clicked to open a file or a page.
    pub(super) links: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Bold,
    Italic,
    Underline,
    Grey,
    Red,
    Green,
    Magenta,
    Cyan,
}

impl Look {
    pub(super) fn is_plain(&self) -> bool {
        self.colours <= 1
    }

    /// The codes that turn a style on and off.
    pub(super) fn codes(&self, style: Style) -> (&'static str, &'static str) {
        const DEFAULT_COLOUR: &str = "\x1b[39m";
        match style {
            _ if self.is_plain() => ("", ""),
            Style::Plain => ("", ""),
            Style::Bold => ("\x1b[1m", "\x1b[22m"),
            Style::Italic => ("\x1b[3m", "\x1b[23m"),
            Style::Underline => ("\x1b[4m", "\x1b[24m"),
            Style::Grey if self.colours >= 256 => ("\x1b[38;5;244m", DEFAULT_COLOUR),
            Style::Grey => ("\x1b[90m", DEFAULT_COLOUR),
            Style::Red => ("\x1b[31m", DEFAULT_COLOUR),
            Style::Green => ("\x1b[32m", DEFAULT_COLOUR),
            Style::Magenta => ("\x1b[35m", DEFAULT_COLOUR),
            Style::Cyan => ("\x1b[36m", DEFAULT_COLOUR),
        }
    }

    pub(super) fn paint(&self, style: Style, text: &str) -> String {
        let (on, off) = self.codes(if text.is_empty() { Style::Plain } else { style });
        [on, text, off].concat()
    }

    pub(super) fn mark(&self, unicode: &'static str, ascii: &'static str) -> &'static str {
        if self.unicode { unicode } else { ascii }
    }

    pub(super) fn link(url: &str, options: &str, text: &str) -> String {
        format!("\x1b]8;{options};{url}\x07{text}\x1b]8;;\x07")
    }

    /// Makes a link of each word that names a file, as `R/a.R` and `R/a.R:12` do.
    pub(super) fn link_files(&self, text: &str) -> String {
        if !self.links {
            return text.into();
        }
        let is_break = |char: char| char.is_whitespace() || "\"'`()[],;".contains(char);
        let link = |piece: &str| {
            let word = piece.trim_end_matches(is_break).trim_end_matches(['.', ':']);
            let mut parts = word.split(':');
            let (name, line) =
                (parts.next()?, parts.next().and_then(|line| line.parse::<u32>().ok()));
            let ending = Path::new(name).extension()?.to_str()?;
            let is_file = ending.starts_with(char::is_alphabetic) && Path::new(name).is_file();
            let path = std::path::absolute(name).ok().filter(|_| is_file)?;
            let url = reqwest::Url::from_file_path(path).ok()?;
            let place = line.map(|line| format!("line={line}:col=1")).unwrap_or_default();
            Some(Self::link(url.as_str(), &place, word) + &piece[word.len()..])
        };
        text.split_inclusive(is_break).map(|piece| link(piece).unwrap_or(piece.into())).collect()
    }
}

/// Follows text one character at a time, to tell which are part of a style's or a link's code.
#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Escape {
    #[default]
    Outside,
    Begun,
    Style,
    Link,
}

impl Escape {
    pub fn takes(&mut self, char: char) -> bool {
        *self = match (*self, char) {
            (Self::Outside, '\x1b') => Self::Begun,
            (Self::Outside, _) => return false,
            (Self::Begun, ']') => Self::Link,
            (Self::Begun, _) => Self::Style,
            (Self::Style, '@'..='~') | (Self::Link, '\x07') => Self::Outside,
            (same, _) => same,
        };
        true
    }
}

pub(super) fn unstyled(styled: &str) -> String {
    let mut escape = Escape::default();
    styled.chars().filter(|char| !escape.takes(*char)).collect()
}

/// How many columns styled text takes.
pub(super) fn width_of(styled: &str) -> usize {
    unstyled(styled).width()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_name_files_become_links() {
        let look = Look { links: true, ..Look::default() };
        let text = "See (Cargo.toml:3), none.R and 1.5.";
        let linked = look.link_files(text);
        assert_eq!(linked.matches("file://").count(), 1);
        assert!(linked.contains("line=3:col=1;file:///"));
        assert!(linked.contains("/Cargo.toml\x07Cargo.toml:3\x1b]8;;\x07),"));
        assert_eq!(unstyled(&linked), text);
    }
}
