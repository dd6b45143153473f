//! Reads the marks within a line of Markdown, as it streams.
//!
//! A parser can only tell bold text once it has seen its end, but the words must be shown as they
//! come, so this is done by hand. Only what may be a mark is held back.

use super::look::{Look, Style};

/// A link, an emphasis or a file's name is waited for until it is this many bytes long.
const MAX_HELD: usize = 300;

#[derive(Default)]
pub(super) struct Inline {
    bold: bool,
    code: bool,
    /// Whether the last character is part of a word, as before the star of `y ~ a*b`.
    in_word: bool,
}

/// What has come of some text that is yet to be closed.
enum Search {
    Found(usize),
    Wait,
    None,
}

fn search(rest: &str, last: bool, find: impl Fn(&str) -> Option<usize>) -> Search {
    let end = (0..=rest.len().min(MAX_HELD)).rfind(|at| rest.is_char_boundary(*at));
    let start = &rest[..end.unwrap_or_default()];
    let line = start.split_inclusive('\n').next().unwrap_or_default();
    match find(line) {
        Some(at) => Search::Found(at),
        None if last || line.ends_with('\n') || rest.len() >= MAX_HELD => Search::None,
        None => Search::Wait,
    }
}

impl Inline {
    /// A whole piece of text, such as a table's cell.
    pub fn whole(look: &Look, mut text: &str) -> String {
        let (mut inline, mut out) = (Self::default(), String::new());
        while let Some((used, shown)) = inline.read(look, text, true).filter(|_| !text.is_empty()) {
            out += &shown;
            text = &text[used..];
        }
        out + &inline.end(look)
    }

    /// Reads one mark, or the text up to the next mark or the line's end. Returns how many bytes it
    /// has used and what to show for them, or `None` to wait for more.
    pub fn read(&mut self, look: &Look, rest: &str, last: bool) -> Option<(usize, String)> {
        let marks = if look.is_plain() {
            "\n"
        } else if self.code {
            "\n`"
        } else {
            "\n`*_["
        };
        let length = rest.find(|char| marks.contains(char)).unwrap_or(rest.len());
        let toggle = |on: &mut bool, style| {
            *on = !*on;
            if *on { look.codes(style).0 } else { look.codes(style).1 }.into()
        };
        // `2 ** 3`, and the stars of a model summary, are not marks.
        let starts_word = |byte: &u8| {
            !byte.is_ascii() || byte.is_ascii_alphanumeric() || b"`\"([$-+".contains(byte)
        };
        let (used, shown) = match rest.as_bytes() {
            _ if length > 0 => (length, rest[..length].into()),
            [] => return None,
            [b'`', ..] if look.links && !self.code => {
                match search(rest, last, |line| line[1..].find('`')) {
                    Search::Found(end) => {
                        (end + 2, look.paint(Style::Cyan, &look.link_files(&rest[1..=end])))
                    }
                    Search::Wait => return None,
                    Search::None => (1, toggle(&mut self.code, Style::Cyan)),
                }
            }
            [b'`', ..] => (1, toggle(&mut self.code, Style::Cyan)),
            [b'*', b'*', ..] if self.bold => (2, toggle(&mut self.bold, Style::Bold)),
            [b'*' | b'_'] | [b'*', b'*'] if !last => return None,
            [b'*', b'*', next, ..] if starts_word(next) => (2, toggle(&mut self.bold, Style::Bold)),
            [b'*' | b'_', next, ..] if starts_word(next) && !self.in_word => {
                emphasis(look, rest, last)?
            }
            [b'[', ..] if !self.in_word => link(look, rest, last)?,
            _ => (1, rest[..1].into()),
        };
        self.in_word =
            rest[..used].ends_with(|char: char| char.is_alphanumeric() || ")]".contains(char));
        Some((used, shown))
    }

    /// Ends the styles that are still on, and returns the codes that tell the console so.
    pub fn end(&mut self, look: &Look) -> String {
        let Self { bold, code, .. } = std::mem::take(self);
        let styles = [code.then_some(Style::Cyan), bold.then_some(Style::Bold)];
        styles.into_iter().flatten().map(|style| look.codes(style).1).collect()
    }
}

fn emphasis(look: &Look, rest: &str, last: bool) -> Option<(usize, String)> {
    let mark = &rest[..1];
    let closing = |line: &str| {
        let is_closing = |at: &usize| {
            let after = line[at + 1..].chars().next();
            !line[..*at].ends_with(' ') && after.map_or(last, |char| !char.is_alphanumeric())
        };
        line.match_indices(mark).map(|(at, _)| at).skip(1).find(is_closing)
    };
    Some(match search(rest, last, closing) {
        Search::Found(end) => {
            (end + 1, look.paint(Style::Italic, &Inline::whole(look, &rest[1..end])))
        }
        Search::Wait => return None,
        Search::None => (1, mark.into()),
    })
}

/// A link to the web can be clicked where the console allows it. Elsewhere its address is shown.
fn link(look: &Look, rest: &str, last: bool) -> Option<(usize, String)> {
    let end = |line: &str| {
        let close = line.find(']')?;
        match line[close + 1..].chars().next()? {
            '(' => line[close..].find(')').map(|at| close + at),
            _ => Some(0),
        }
    };
    let end = match search(rest, last, end) {
        Search::Wait => return None,
        Search::None | Search::Found(0) => return Some((1, "[".into())),
        Search::Found(end) => end,
    };
    let (label, address) = rest[1..end].split_once("](")?;
    let text = look.paint(Style::Underline, &Inline::whole(look, label));
    let url =
        reqwest::Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let shown = match url.filter(|_| look.links) {
        Some(url) => Look::link(url.as_str(), "", &text),
        None if label.trim_matches('`') == address => look.link_files(address),
        None => format!(
            "{text} {}",
            look.paint(Style::Grey, &format!("({})", look.link_files(address)))
        ),
    };
    Some((end + 1, shown))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, links: bool) -> String {
        Inline::whole(&Look { colours: 8, links, ..Look::default() }, text).replace('\x1b', "")
    }

    #[test]
    fn emphasis_is_told_from_formulas_and_names() {
        assert_eq!(shown("It is *not* _so_.", false), "It is [3mnot[23m [3mso[23m.");
        for text in
            ["y ~ a*b + c*d", "2 * 3 * 4", "my_long_name", "_a_b c", "p < 0.05 *", "x[1](2) [a] b"]
        {
            assert_eq!(shown(text, false), text);
        }
    }

    #[test]
    fn only_a_link_to_the_web_hides_its_address() {
        let web = "[docs](https://example.org/a)";
        assert_eq!(shown(web, false), "[4mdocs[24m [90m(https://example.org/a)[39m");
        assert_eq!(shown(web, true), "]8;;https://example.org/a\x07[4mdocs[24m]8;;\x07");
        assert_eq!(shown("[a](ide:run:q)", true), "[4ma[24m [90m(ide:run:q)[39m");
    }
}
