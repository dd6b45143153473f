//! Colours R code, a piece at a time. The code need not be whole or valid.

use super::look::{Look, Style};

const KEYWORDS: [&str; 9] =
    ["function", "if", "else", "for", "in", "while", "repeat", "break", "next"];
const CONSTANTS: [&str; 6] = ["TRUE", "FALSE", "NULL", "NA", "NaN", "Inf"];

/// What the code so far has left open: a quote, or `#` for a comment.
#[derive(Default)]
pub(super) struct Highlighter {
    open: Option<char>,
}

impl Highlighter {
    /// Call this at the end of each line of the code.
    pub fn end_line(&mut self) {
        self.open = self.open.filter(|mark| *mark != '#');
    }

    pub fn push(&mut self, look: &Look, mut code: &str) -> String {
        let is_word = |char: char| char.is_alphanumeric() || char == '.' || char == '_';
        let mut out = String::new();
        while let Some(first) = code.chars().next() {
            let is_opening = self.open.is_none() && "\"'`#".contains(first);
            if is_opening {
                self.open = Some(first);
            }
            let (length, style) = match self.open {
                Some('#') => (code.len(), Style::Grey),
                Some(quote) => {
                    let end = closing(code, quote, usize::from(is_opening));
                    self.open = self.open.filter(|_| end.is_none());
                    (
                        end.unwrap_or(code.len()),
                        if quote == '`' { Style::Plain } else { Style::Green },
                    )
                }
                None if is_word(first) => {
                    let word = code.split(|char| !is_word(char)).next().unwrap_or(code);
                    (word.len(), style_of(word))
                }
                None => (first.len_utf8(), Style::Plain),
            };
            out += &look.paint(style, &code[..length]);
            code = &code[length..];
        }
        out
    }
}

/// Where a quoted text ends, after its closing quote.
fn closing(code: &str, quote: char, from: usize) -> Option<usize> {
    let mut is_escaped = false;
    let is_end = |char| {
        let is_end = char == quote && !is_escaped;
        is_escaped = char == '\\' && !is_escaped;
        is_end
    };
    code[from..].find(is_end).map(|at| from + at + 1)
}

fn style_of(word: &str) -> Style {
    let is_number = word.trim_start_matches('.').starts_with(|char: char| char.is_ascii_digit());
    if KEYWORDS.contains(&word) {
        Style::Magenta
    } else if is_number || CONSTANTS.contains(&word) {
        Style::Cyan
    } else {
        Style::Plain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_constants_strings_and_comments_have_colours() {
        let (look, mut highlighter) =
            (Look { colours: 8, ..Look::default() }, Highlighter::default());
        let mut line = |code| {
            let shown = highlighter.push(&look, code).replace('\x1b', "");
            highlighter.end_line();
            shown
        };
        assert_eq!(
            line("if (x1 > .5) NA # it's"),
            "[35mif[39m (x1 > [36m.5[39m) [36mNA[39m [90m# it's[39m"
        );
        assert_eq!(line("`if` <- \"a #"), "`if` <- [32m\"a #[39m");
        assert_eq!(line(r#"\" # b" + é"#), r#"[32m\" # b"[39m + é"#);
    }
}
