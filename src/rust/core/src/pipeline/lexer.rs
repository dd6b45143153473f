//! Cuts text into tokens, one at a time. A model's id follows other rules than the rest, so the
//! parser says when it expects one.

use super::diagnostic::{Code, Diagnostic, Position};

const MARKS: [&str; 14] = ["|>", "->", "(", ")", "[", "]", "<", ">", ",", ":", ".", "&", "@", "{"];

/// The operators of the Halo language that hal leaves to R.
const LEFT_OUT: [(&str, &str); 5] = [
    ("|?", "Choose with `if` in R, around `$run()` or in a System method."),
    ("|*", "Loop in R, for example with `lapply()` around `$run()`."),
    ("|!", "Handle errors in R, with `tryCatch()` around `$run()`."),
    ("|<>", "Stages run one at a time. Name each result with `as`, or run pipelines from R."),
    ("~>", "Use `|>`, or pass the result of `$run()` on in R."),
];

const UNITS: [(&str, f64); 5] = [("ms", 1.0), ("s", 1e3), ("m", 6e4), ("h", 3.6e6), ("d", 8.64e7)];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Text(String),
    Number(f64),
    /// In seconds.
    Duration(f64),
    Mark(&'static str),
    End,
}

impl Token<'_> {
    pub fn describe(&self) -> String {
        match self {
            Self::Word(text) | Self::Mark(text) => format!("`{text:.40}`"),
            Self::Text(_) => "a string".into(),
            Self::Number(_) => "a number".into(),
            Self::Duration(_) => "a duration".into(),
            Self::End => "the end of the file".into(),
        }
    }
}

pub(super) fn is_name_char(char: char) -> bool {
    char.is_ascii_alphanumeric() || char == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_char)
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    rest: &'a str,
    at: Position,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { rest: source, at: Position::START }
    }

    pub fn token(&mut self) -> Result<(Token<'a>, Position), Diagnostic> {
        self.skip_blanks()?;
        let at = self.at;
        let unsigned = self.rest.strip_prefix(['-', '+']).unwrap_or(self.rest);
        let token = match self.rest.chars().next() {
            None => Token::End,
            Some(quote @ ('"' | '\'')) => Token::Text(self.string(quote)?),
            Some(_) if unsigned.starts_with(|first: char| first.is_ascii_digit()) => {
                self.number()?
            }
            Some(first) if is_name_char(first) => Token::Word(self.take_while(is_name_char)),
            Some(first) => Token::Mark(self.mark(first)?),
        };
        Ok((token, at))
    }

    /// A model's id, if one without quotes comes next.
    pub fn model(&mut self) -> Result<Option<(&'a str, Position)>, Diagnostic> {
        self.skip_blanks()?;
        let at = self.at;
        let run = self.clone().take_while(|char| is_name_char(char) || "./:-".contains(char));
        let opens_comment = run.ends_with('/') && self.rest[run.len()..].starts_with('*');
        let id = self.take(run.find("//").unwrap_or(run.len() - usize::from(opens_comment)));
        Ok((!id.is_empty()).then_some((id, at)))
    }

    /// The place of the next token, if it starts with a digit.
    pub fn digit_ahead(&self) -> Option<Position> {
        self.rest.starts_with(|first: char| first.is_ascii_digit()).then_some(self.at)
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        (self.rest, self.at) = (rest, self.at.after(taken));
        taken
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|char| !test(char)).unwrap_or(self.rest.len()))
    }

    fn fault(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Code::Syntax, self.at, message)
    }

    fn skip_blanks(&mut self) -> Result<(), Diagnostic> {
        loop {
            self.take_while(char::is_whitespace);
            if self.rest.starts_with("//") {
                self.take_while(|char| char != '\n');
            } else if let Some(inside) = self.rest.strip_prefix("/*") {
                let end =
                    inside.find("*/").ok_or_else(|| self.fault("This comment has no `*/`."))?;
                self.take(end + 4);
            } else {
                return Ok(());
            }
        }
    }

    fn mark(&mut self, first: char) -> Result<&'static str, Diagnostic> {
        if let Some(mark) = MARKS.iter().find(|mark| self.rest.starts_with(**mark)) {
            self.take(mark.len());
            return Ok(mark);
        }
        if let Some((mark, way)) = LEFT_OUT.iter().find(|(mark, _)| self.rest.starts_with(mark)) {
            let message = format!("hal has no `{mark}`. {way}");
            return Err(Diagnostic::new(Code::Unsupported, self.at, message));
        }
        let hint = match first {
            '#' => " A comment starts with `//`.",
            '=' => " An argument is written `name: value`.",
            '%' | '|' => " A stage starts with `|>`.",
            '$' => " A field is written `name.field`.",
            '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => " Use straight quotes.",
            _ if first.is_alphabetic() => " A name has only ASCII letters, digits and `_`.",
            _ => "",
        };
        Err(self.fault(format!("Unexpected `{}`.{hint}", first.escape_debug())))
    }

    fn number(&mut self) -> Result<Token<'a>, Diagnostic> {
        let start = self.clone();
        let sign = self.take(usize::from(self.rest.starts_with(['-', '+'])));
        let digits = self.take_while(|char| char.is_ascii_digit() || char == '.');
        let unit = self.take_while(is_name_char);
        let number = digits.parse::<f64>().ok().filter(|_| !digits.ends_with('.'));
        let scale = UNITS.iter().find(|(name, _)| *name == unit).map(|(_, scale)| scale);
        match (number, scale) {
            (Some(number), _) if number > 1e300 => Err(start.fault("This number is too large.")),
            (Some(number), _) if unit.is_empty() => {
                Ok(Token::Number(if sign == "-" { -number } else { number }))
            }
            (Some(count), Some(scale)) if sign.is_empty() && !digits.contains('.') => {
                Ok(Token::Duration(count * scale / 1e3))
            }
            _ => Err(start.fault(
                "Expected a decimal number, or a whole number and then `ms`, `s`, `m`, `h` or `d`.",
            )),
        }
    }

    fn string(&mut self, quote: char) -> Result<String, Diagnostic> {
        if let Some(inside) = self.rest.strip_prefix("\"\"\"") {
            let end = inside
                .find("\"\"\"")
                .ok_or_else(|| self.fault("This string has no closing `\"\"\"`."))?;
            self.take(end + 6);
            return Ok(inside[..end].into());
        }
        let (start, mut text) = (self.clone(), String::new());
        self.take(1);
        loop {
            text += self.take_while(|char| char != quote && char != '\\' && char != '\n');
            let mut next = self.rest.chars();
            text.push(match (next.next(), next.next()) {
                (Some('\\'), Some('n')) => '\n',
                (Some('\\'), Some('t')) => '\t',
                (Some('\\'), Some(same @ ('\\' | '"' | '\''))) => same,
                (Some('\\'), _) => {
                    return Err(self.fault(
                        r#"The escapes are \\ \" \' \n and \t. Double the backslash, or use a """raw string"""."#,
                    ));
                }
                (Some(last), _) if last == quote => {
                    self.take(1);
                    return Ok(text);
                }
                _ => {
                    return Err(start
                        .fault("This string is not closed on its line. For several lines, use `\"\"\"`."));
                }
            });
            self.take(2);
        }
    }
}
