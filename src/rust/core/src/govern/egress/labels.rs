//! Secrets that can be told by the name in front of them, as R, YAML, INI, JSON and connection
//! strings write it, and as R prints it.
//!
//! The hard part is what to leave alone: in `password = pw`, `pw` is a variable.

use super::{
    scanner::{Finding, PLACEHOLDER, run, starts},
    shapes::starts_word,
};

/// How far a value is read before it is judged.
const MAX_VALUE: usize = 256;

#[derive(Debug)]
pub(super) struct Label {
    word: &'static str,
    class: Class,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Class {
    /// A value of any length counts.
    Password,
    /// The value must be long, or mix letters and digits.
    Secret,
    /// As `Secret`, but words do not count: text mining has tokens too.
    Token,
}

const fn label(word: &'static str, class: Class) -> Label {
    Label { word, class }
}

/// A name counts if it ends in one of these.
pub(super) static LABELS: [Label; 9] = [
    label("password", Class::Password),
    label("passwd", Class::Password),
    label("passphrase", Class::Password),
    label("pwd", Class::Password),
    label("secret", Class::Secret),
    label("credentials", Class::Secret),
    label("key", Class::Secret),
    label("token", Class::Token),
    label("_pat", Class::Token),
];

/// `key` alone is too common, so it counts only after one of these.
const KEY_KINDS: [&str; 9] = [
    "api",
    "secret",
    "access",
    "private",
    "auth",
    "account",
    "encryption",
    "subscription",
    "signing",
];

/// Unquoted, these are code or prose.
const NOT_VALUES: [&str; 27] = [
    "null",
    "na",
    "nil",
    "none",
    "true",
    "false",
    "yes",
    "no",
    "function",
    "character",
    "string",
    "str",
    "required",
    "optional",
    "the",
    "a",
    "an",
    "to",
    "for",
    "of",
    "if",
    "is",
    "or",
    "in",
    "with",
    "your",
    "not",
];

impl Label {
    pub fn starts(&self) -> Vec<Vec<u8>> {
        starts(self.word, b" \t\r\n=:<\"'`\\")
    }

    pub fn find(&self, bytes: &[u8], at: usize) -> Option<Finding> {
        let end = at + self.word.len();
        if !bytes.get(at..end)?.eq_ignore_ascii_case(self.word.as_bytes())
            || bytes.get(end).is_some_and(|byte| is_name_char(*byte))
        {
            return None;
        }
        let from = at
            - bytes[..at]
                .iter()
                .rev()
                .take(64)
                .take_while(|byte| is_name_char(**byte) || **byte == b'-')
                .count();
        let kind = bytes[from..at]
            .strip_suffix(b"_")
            .or(bytes[from..at].strip_suffix(b"-"))
            .or(bytes[from..at].strip_suffix(b"."));
        let ends_in = |word: &&str| {
            kind.unwrap_or(&bytes[from..at]).to_ascii_lowercase().ends_with(word.as_bytes())
        };
        let spaced = || bytes[at.saturating_sub(4)..at].eq_ignore_ascii_case(b"api ");
        if self.word == "key" && !KEY_KINDS.iter().any(ends_in) && !spaced() {
            return None;
        }
        let site = Site::after_name(bytes, from, end)?;
        let secret = site.quoted().unwrap_or_else(|| site.unquoted(self.class))?;
        let value = &bytes[secret.start..secret.end.min(secret.start + MAX_VALUE)];
        let kind = if self.class == Class::Password { "a password" } else { "a labelled key" };
        self.counts(value).then(|| Finding { from, secret: site.whole(secret), kind: kind.into() })
    }

    fn counts(&self, value: &[u8]) -> bool {
        let has = |test: fn(&u8) -> bool| value.iter().any(test);
        let path = matches!(
            value,
            [b'/' | b'~', ..] | [b'.', b'/' | b'.', ..] | [_, b':', b'/' | b'\\', ..]
        ) && !value.contains(&b'+');
        if is_stand_in(value) {
            return false;
        }
        if self.class == Class::Password {
            return !(self.word == "pwd" && path);
        }
        let file = [&b".json"[..], b".rds", b".pem", b".txt", b".key"]
            .iter()
            .any(|end| value.ends_with(end));
        let pattern = matches!(value, [b'[' | b'^', ..]);
        if has(u8::is_ascii_whitespace)
            || file
            || pattern
            || value.starts_with(b"http")
            || (path && value.len() != 40)
        {
            return false;
        }
        let constant = !has(u8::is_ascii_lowercase) && value.contains(&b'_');
        let words = value.iter().any(|byte| b"_-.".contains(byte)) && !has(u8::is_ascii_digit);
        let mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
        !constant
            && if mixed {
                value.len() >= 8
            } else {
                value.len() >= 16 && !(words && self.class == Class::Token)
            }
    }
}

fn is_name_char(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

/// Whether a value only marks the place of one: `${PW}`, `<password>`, `{pw}`, `%s`, `****`.
pub(super) fn is_stand_in(value: &[u8]) -> bool {
    let name = |text: &[u8]| text.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
    let lower = value.to_ascii_lowercase();
    value.iter().all(|byte| b"*.xX?_- ".contains(byte))
        || value.starts_with(PLACEHOLDER.as_bytes())
        || lower == b"redacted"
        || lower.starts_with(b"your")
        || match value {
            [b'<', .., b'>']
            | [b'{', .., b'}']
            | [b'$', b'{' | b'(', ..]
            | [b'%', b's']
            | [b'%', .., b'%'] => true,
            [b'$', rest @ ..] => name(rest),
            _ => false,
        }
}

/// A name, an operator, and the place where the value starts.
struct Site<'a> {
    bytes: &'a [u8],
    name: usize,
    value: usize,
    operator: Operator,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operator {
    /// Only a quoted value follows: `<-`, or R's printing of a list.
    Code,
    Colon,
    Equals {
        spaced: bool,
    },
}

impl<'a> Site<'a> {
    fn after_name(bytes: &'a [u8], name: usize, end: usize) -> Option<Self> {
        let blanks = |at| at + run(bytes, at, 40, |byte| byte == b' ' || byte == b'\t');
        let closed = end + run(bytes, end, 4, |byte| b"\"'`]\\".contains(&byte));
        let at = blanks(closed);
        let (operator, length) = match &bytes[at..] {
            [b'<', b'-', ..] | [b':', b'=', ..] | [b'=', b'>', ..] => (Operator::Code, 2),
            [b'<', b'<', b'-', ..] => (Operator::Code, 3),
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            rest if rest.starts_with(b": chr ") || rest.starts_with(b":  chr ") => {
                (Operator::Code, 6)
            }
            rest if rest.starts_with(b"\n[1] ") && bytes[..name].ends_with(b"$") => {
                (Operator::Code, 5)
            }
            [b':', ..] => (Operator::Colon, 1),
            [b'=', ..] => (Operator::Equals { spaced: at > closed }, 1),
            _ => return None,
        };
        let mut value = blanks(at + length);
        // Formatters move a long string to the line after its `<-`.
        if operator == Operator::Code {
            value += run(bytes, value, 40, |byte| byte.is_ascii_whitespace());
        }
        Some(Self { bytes, name, value, operator })
    }

    /// The opening quote, which R's printing may have put a backslash before.
    fn quote(&self) -> Option<&'a [u8]> {
        match &self.bytes[self.value..] {
            rest @ [b'"' | b'\'', ..] => Some(&rest[..1]),
            rest @ [b'\\', b'"' | b'\'', ..] => Some(&rest[..2]),
            _ => None,
        }
    }

    /// The first `MAX_VALUE` bytes of a quoted value. The outer `None` means that it has no quotes.
    fn quoted(&self) -> Option<Option<std::ops::Range<usize>>> {
        let quote = self.quote()?;
        let start = self.value + quote.len();
        // In `paste0("password=", pw, ";")` the quote closes the string that holds the label.
        let line = self.bytes[..self.value]
            .iter()
            .rev()
            .take(MAX_VALUE)
            .take_while(|byte| **byte != b'\n');
        let inside = quote.len() == 1 && line.filter(|byte| **byte == quote[0]).count() % 2 == 1;
        let closes =
            inside && self.bytes.get(start).is_none_or(|byte| b",);+ ]\r\n".contains(byte));
        Some((!closes).then(|| start..self.closing(start, quote, MAX_VALUE)))
    }

    fn closing(&self, start: usize, quote: &[u8], limit: usize) -> usize {
        let mut at = start;
        while at < self.bytes.len()
            && at - start < limit
            && !self.bytes[at..].starts_with(quote)
            && self.bytes[at] != b'\n'
        {
            at += if self.bytes[at] == b'\\' { 2 } else { 1 };
        }
        at.min(self.bytes.len())
    }

    /// All of a value that was judged by its start.
    fn whole(&self, start: std::ops::Range<usize>) -> std::ops::Range<usize> {
        match self.quote() {
            _ if start.len() < MAX_VALUE => start,
            Some(quote) => start.start..self.closing(start.start, quote, usize::MAX),
            None => {
                start.start
                    ..start.end
                        + run(self.bytes, start.end, usize::MAX, |byte| !byte.is_ascii_whitespace())
            }
        }
    }

    fn unquoted(&self, class: Class) -> Option<std::ops::Range<usize>> {
        let Self { bytes, value: start, operator, .. } = *self;
        let before = &bytes[..self.name];
        let packed = operator == Operator::Equals { spaced: false };
        // A connection string, a query or a command line.
        let in_list = packed
            && (before.last().is_some_and(|byte| b";?&".contains(byte))
                || bytes[self.name..].starts_with(b"--"));
        let stop: &[u8] = if in_list && !before.ends_with(b";") {
            b"\"'`&;\\"
        } else if in_list || !self.opens_line() {
            b"\"'`;\\"
        } else {
            b"\"\\"
        };
        let length = run(bytes, start, MAX_VALUE, |byte| {
            !byte.is_ascii_whitespace() && !stop.contains(&byte)
        });
        let word = &bytes[start..start + length];
        if operator == Operator::Code
            || word.is_empty()
            || is_prose(word)
            || word.starts_with(b"!expr")
            || word.starts_with(b"[REDACTED")
        {
            return None;
        }

        let name =
            &word[..run(word, 0, MAX_VALUE, |byte| is_name_char(byte) || b"$:@".contains(&byte))];
        let is_call =
            word.get(name.len()).is_some_and(|byte| b"([".contains(byte)) && !name.is_empty();
        let is_argument =
            matches!(word[name.len()..], [b',' | b')', ..]) && !word[0].is_ascii_digit();
        let is_variable = name == word && !word.iter().any(u8::is_ascii_digit);
        let end = start + length;
        let ends_line = |at: usize| {
            matches!(
                &bytes[at + run(bytes, at, 40, |byte| byte == b' ')..],
                [] | [b'\r' | b'\n' | b'"' | b'#', ..] | [b'\\', b'n' | b'r', ..]
            )
        };
        let names_label =
            LABELS.iter().any(|label| word.to_ascii_lowercase().ends_with(label.word.as_bytes()));
        if in_list {
            return Some(start..end);
        }
        if is_call || is_argument || !word.iter().any(u8::is_ascii_alphanumeric) || word[0] == b'`'
        {
            return None;
        }
        if !is_variable {
            return (packed || ends_line(end) || class == Class::Password).then_some(start..end);
        }
        // A bare word is a value only where a configuration file would put one.
        let indented = before.ends_with(b"  ");
        if packed && bytes.get(end) == Some(&b';') {
            return Some(start..end);
        }
        if !self.opens_line()
            || (!packed
                && operator != Operator::Colon
                && (indented || names_label || word.contains(&b'$')))
        {
            return None;
        }
        if ends_line(end) {
            return Some(start..end);
        }
        let rest = &bytes[start
            ..start + run(bytes, start, 64, |byte| byte.is_ascii_alphanumeric() || byte == b' ')];
        let phrase = class == Class::Password
            && ends_line(start + rest.len())
            && !rest.split(|byte| *byte == b' ').any(is_prose);
        phrase.then(|| start..start + rest.trim_ascii_end().len())
    }

    /// Whether only indentation, a list's dash, a quote or a tool's line number precedes the name.
    fn opens_line(&self) -> bool {
        let before = &self.bytes[self.name.saturating_sub(80)..self.name];
        let blanks = before.iter().rev().take_while(|byte| **byte == b' ').count();
        let before = &before[..before.len() - blanks];
        let escaped_break =
            blanks == 0 && self.bytes[self.name] == b'n' && starts_word(self.bytes, self.name + 1);
        escaped_break
            || before.ends_with(b"export")
            || matches!(
                before,
                [] | [.., b'\n' | b'\t' | b'-' | b'#' | b'"']
                    | [.., b'\\', b'n']
                    | [.., b'0'..=b'9', b':']
                    | [.., 0xBB, 0xBF]
            )
    }
}

fn is_prose(word: &[u8]) -> bool {
    let word =
        &word[..word.len() - word.iter().rev().take_while(|byte| b",).".contains(byte)).count()];
    NOT_VALUES.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}
