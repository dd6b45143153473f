//! Secrets that can be told by the name in front of them, as R, YAML, INI, JSON, XML, SQL, URLs and
//! connection strings write it, and as R prints a list.
//!
//! The hard part is what to leave alone: in `password = pw`, `pw` is a variable. A finding covers
//! the value only, so that a false alarm leaves the quotes and brackets round it as they were.

use std::ops::Range;

use super::{
    calls,
    names::{Class, is_name_char, parts},
    scanner::Finding,
    text::{MAX_VALUE, Quoted, count_ahead, count_back, is_one_of, skip_blanks},
    values::{is_code_or_prose, looks_like_password, looks_random},
};

/// What stands between a name and its value.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Link {
    /// An operator that only code has, such as `<-`.
    Arrow,
    Colon,
    Equals {
        spaced: bool,
    },
    /// R has printed the name, and then the strings of its vector.
    Printed,
    /// The end of an XML tag.
    Tag,
    /// A space or a comma, which may link nothing at all.
    Gap,
}

/// A secret name, and the place where its value would start.
pub(super) struct Label<'a> {
    bytes: &'a [u8],
    name: Range<usize>,
    class: Class,
    link: Link,
    value: usize,
}

impl<'a> Label<'a> {
    pub fn at(bytes: &'a [u8], name: Range<usize>, class: Class) -> Option<Self> {
        let (link, value) = link_after(bytes, &name)?;
        Some(Self { bytes, name, class, link, value })
    }

    /// The secrets that the name labels.
    pub fn findings(&self) -> Vec<Finding> {
        let secrets = if self.link == Link::Printed {
            self.strings_from(self.value)
        } else if Quoted::at(self.bytes, self.value, 0).is_some() {
            Vec::from_iter(self.quoted())
        } else if let Some(bracket) = self.call_bracket() {
            self.in_call(bracket)
        } else {
            Vec::from_iter(self.unquoted())
        };
        let finding = |secret| Finding::labelled(self.name.clone(), secret, self.class.kind());
        secrets.into_iter().map(finding).collect()
    }

    fn before(&self) -> &'a [u8] {
        &self.bytes[..self.name.start]
    }

    fn name(&self) -> &'a [u8] {
        &self.bytes[self.name.clone()]
    }

    /// The secrets among strings that follow one another, as in `"a", "b"`.
    fn strings_from(&self, mut at: usize) -> Vec<Range<usize>> {
        let mut secrets = Vec::new();
        for _ in 0..100 {
            let Some(string) = Quoted::at(self.bytes, at, MAX_VALUE) else { break };
            secrets.extend(Quoted::contents_if(self.bytes, at, |value| self.class.accepts(value)));
            at = string.end
                + count_ahead(self.bytes, string.end, 80, |byte| b", \r\n".contains(&byte));
        }
        secrets
    }

    fn quoted(&self) -> Option<Range<usize>> {
        if self.quote_ends_string() {
            return None;
        }
        // SQL has only a space there, as in `PASSWORD 'x'`.
        let is_sql = self.bytes[self.name.end..self.value] == *b" " && self.is_in_capitals();
        let class =
            if self.link == Link::Gap && !is_sql { self.class.in_doubt() } else { self.class };
        let start = Quoted::at(self.bytes, self.value, MAX_VALUE)?.contents.start;
        let prefix = self.header_prefix(start);
        let accepts =
            |value: &[u8]| self.accepts(class, value.get(prefix..).unwrap_or_default(), prefix);
        Some(start + prefix..Quoted::contents_if(self.bytes, self.value, accepts)?.end)
    }

    /// Whether the label is inside a string that ends where the value would be, as in
    /// `paste0("password=", pw)` and `paste0("password='", pw, "'")`.
    fn quote_ends_string(&self) -> bool {
        let line = self.value - count_back(self.bytes, self.value, MAX_VALUE, |byte| byte != b'\n');
        let is_open = |quote: u8| {
            self.bytes[line..self.value].iter().filter(|byte| **byte == quote).count() % 2 == 1
        };
        let ends = |rest: &[u8]| match rest {
            [quote @ (b'"' | b'\''), after @ ..] => {
                is_open(*quote) && after.first().is_none_or(|byte| b",);+ ]\r\n".contains(byte))
            }
            _ => false,
        };
        let rest = &self.bytes[self.value..];
        ends(rest) || ends(&rest[1..]) || (rest[0] == b'\\' && ends(&rest[2..]))
    }

    /// The length of what an HTTP header puts before its secret: `Basic ` or `session=`.
    fn header_prefix(&self, start: usize) -> usize {
        let ending = match parts(self.name()).last() {
            Some(last) if is_one_of(last, &["authorization"]) => b' ',
            Some(last) if is_one_of(last, &["cookie"]) => b'=',
            _ => return 0,
        };
        let word = count_ahead(self.bytes, start, 32, |byte| is_name_char(byte) || byte == b'-');
        if word > 0 && self.bytes.get(start + word) == Some(&ending) { word + 1 } else { 0 }
    }

    fn accepts(&self, class: Class, value: &[u8], prefix: usize) -> bool {
        // A short user and password in base64 need have no digit.
        let is_base64 = || {
            value.len() >= 8
                && value.len().is_multiple_of(4)
                && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
                && value[1..].iter().any(u8::is_ascii_uppercase)
                && value.iter().any(u8::is_ascii_lowercase)
        };
        class.accepts(value) || (prefix > 0 && is_base64())
    }

    /// The place of the bracket, if the value is a call such as `c(...)`.
    fn call_bracket(&self) -> Option<usize> {
        let length =
            count_ahead(self.bytes, self.value, 64, |byte| is_name_char(byte) || byte == b':');
        let is_assigned = matches!(self.link, Link::Arrow | Link::Equals { .. });
        (is_assigned && length > 0 && self.bytes.get(self.value + length) == Some(&b'('))
            .then_some(self.value + length)
    }

    fn in_call(&self, bracket: usize) -> Vec<Range<usize>> {
        let is_vector = self.bytes[self.value..bracket] == *b"c";
        let class = if is_vector { self.class } else { self.class.in_doubt() };
        calls::strings(self.bytes, bracket)
            .into_iter()
            .filter_map(|string| {
                let class = if string.is_positional { class } else { class.in_doubt() };
                Quoted::contents_if(self.bytes, string.opening, |value| class.accepts(value))
            })
            .collect()
    }

    fn unquoted(&self) -> Option<Range<usize>> {
        let bytes = self.bytes;
        let prefix = self.header_prefix(self.value);
        let start = self.value + prefix;
        let in_list = self.is_in_list();
        if in_list && bytes.get(start) == Some(&b'{') {
            // ODBC puts braces round a password that has signs in it. So does glue round a name.
            let inside = start + 1
                ..start + 1 + count_ahead(bytes, start + 1, MAX_VALUE, |byte| byte != b'}');
            let value = &bytes[inside.clone()];
            let is_field = value.contains(&b'$') && !value.iter().any(u8::is_ascii_digit);
            return (self.class.in_doubt().accepts(value) && !is_field).then_some(inside);
        }
        let stops: &[u8] = match self.link {
            Link::Tag => b"<",
            _ if self.is_in_query() => b"\"'`;\\&#<>",
            _ if in_list || !self.opens_line() => b"\"'`;\\",
            _ => b"\"\\",
        };
        let in_word = |byte: u8| !byte.is_ascii_whitespace() && !stops.contains(&byte);
        let word = &bytes[start..start + count_ahead(bytes, start, MAX_VALUE, in_word)];
        let value = without_closers(word);
        let end = start + value.len();
        let class = match self.link {
            Link::Arrow => return None,
            // A Dockerfile and `Sys.getenv()` put only spaces between a variable and its value.
            Link::Gap
                if self.is_in_capitals()
                    && self.name().contains(&b'_')
                    && bytes[self.name.end] == b' '
                    && ends_line(bytes, end) =>
            {
                self.class
            }
            Link::Gap => self.class.in_doubt(),
            _ if self.is_in_query() && self.class == Class::MaybeKey => Class::Token,
            _ => self.class,
        };
        let is_value = match self.link {
            Link::Tag => bytes[start + word.len()..].starts_with(b"</"),
            Link::Gap => true,
            _ if in_list || prefix > 0 => true,
            _ if self.is_code(word, value) => return None,
            _ if self.is_setting(value, end) => true,
            _ => return self.phrase(),
        };
        let rest = || {
            if word.len() < MAX_VALUE { 0 } else { count_ahead(bytes, end, usize::MAX, in_word) }
        };
        (is_value && self.accepts(class, value, prefix)).then(|| start..end + rest())
    }

    fn is_in_capitals(&self) -> bool {
        !self.name().iter().any(u8::is_ascii_lowercase)
    }

    fn is_packed(&self) -> bool {
        self.link == Link::Equals { spaced: false }
    }

    fn is_in_query(&self) -> bool {
        self.is_packed() && matches!(self.before(), [.., b'?' | b'&'])
    }

    /// Whether the name is one of the `name=value` of a query, a connection string or a command.
    fn is_in_list(&self) -> bool {
        let before = self.before();
        let follows_pair = before.strip_suffix(b" ").is_some_and(|before| {
            let length = count_back(before, before.len(), 80, |byte| !byte.is_ascii_whitespace());
            before[before.len() - length..].contains(&b'=') && !matches!(before, [.., b',' | b'='])
        });
        self.is_packed()
            && (matches!(before, [.., b';' | b'?' | b'&'])
                || self.name().starts_with(b"--")
                || follows_pair)
    }

    /// Whether an unquoted word is code. `value` is the word without the brackets that it closes.
    fn is_code(&self, word: &[u8], value: &[u8]) -> bool {
        let name =
            count_ahead(word, 0, MAX_VALUE, |byte| is_name_char(byte) || b"$:@".contains(&byte));
        let is_call = name > 0
            && matches!(word[name..], [b'(' | b'[', ..])
            && !looks_like_password(&word[..name]);
        let is_assigned = matches!(self.link, Link::Equals { .. });
        let is_argument = value.len() < word.len()
            || matches!(self.before().trim_ascii_end(), [.., b'(' | b','])
            || (!self.is_packed() && !self.opens_line());
        word.starts_with(b"!expr")
            || matches!(word, [b'`' | b'(' | b'[' | b'{', ..])
            || !word.iter().any(u8::is_ascii_alphanumeric)
            || is_call
            || (is_assigned && is_argument && !looks_random(value))
    }

    /// Whether an unquoted word that ends at `end` is a value, as a file of settings has them.
    fn is_setting(&self, value: &[u8], end: usize) -> bool {
        let is_variable = value.iter().all(|byte| is_name_char(*byte) || b"$:@".contains(byte))
            && !value.iter().any(u8::is_ascii_digit)
            && !looks_random(value);
        if !is_variable {
            return self.is_packed()
                || ends_line(self.bytes, end)
                || self.class.in_doubt().accepts(value);
        }
        (self.is_packed() && (self.bytes.get(end) == Some(&b';') || self.is_in_capitals()))
            || (self.may_be_plain_words(value) && ends_line(self.bytes, end))
    }

    /// Whether words with no quotes can be a value here. With `name = word`, they may be R.
    fn may_be_plain_words(&self, first: &[u8]) -> bool {
        let may_be_r = self.link == Link::Equals { spaced: true }
            && (self.before().ends_with(b"  ")
                || first.contains(&b'$')
                || Class::of(first).is_some());
        self.opens_line() && !may_be_r
    }

    /// A password of several words that fills the rest of its line.
    fn phrase(&self) -> Option<Range<usize>> {
        let length = count_ahead(self.bytes, self.value, 64, |byte| {
            byte.is_ascii_alphanumeric() || byte == b' '
        });
        let words = self.bytes[self.value..self.value + length].trim_ascii_end();
        let is_phrase = self.class == Class::Password
            && self.may_be_plain_words(words)
            && ends_line(self.bytes, self.value + length)
            && !words.split(|byte| *byte == b' ').any(is_code_or_prose)
            && self.class.accepts(words);
        is_phrase.then(|| self.value..self.value + words.len())
    }

    /// Whether only indentation, a list's dash, a quote or a tool's line number precedes the name.
    fn opens_line(&self) -> bool {
        let blanks = count_back(self.bytes, self.name.start, 80, |byte| byte == b' ');
        let before = &self.bytes[..self.name.start - blanks];
        before.ends_with(b"export")
            || before.ends_with("\u{feff}".as_bytes())
            || matches!(
                before,
                [] | [.., b'\n' | b'\t' | b'-' | b'#' | b'"']
                    | [.., b'\\', b'n']
                    | [.., b'0'..=b'9', b':']
            )
    }
}

/// What follows a name, and where its value then starts.
fn link_after(bytes: &[u8], name: &Range<usize>) -> Option<(Link, usize)> {
    let closed = name.end + count_ahead(bytes, name.end, 4, |byte| b"\"'`]\\".contains(&byte));
    if let Some(value) = printed_strings(bytes, name, closed) {
        return Some((Link::Printed, value));
    }
    let at = skip_blanks(bytes, closed);
    let (link, length) = match &bytes[at..] {
        [b'<', b'<', b'-', ..] => (Link::Arrow, 3),
        [b'<', b'-', ..] | [b':', b'=', ..] | [b'=', b'>', ..] => (Link::Arrow, 2),
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', ..] => (Link::Colon, 1),
        [b'=', ..] => (Link::Equals { spaced: at > closed }, 1),
        [b'>', ..] if bytes[..name.start].ends_with(b"<") => (Link::Tag, 1),
        [b',', ..] => (Link::Gap, 1),
        [b'i', b's', b' ', ..] if at > closed => (Link::Gap, 3),
        _ if at > closed => (Link::Gap, 0),
        _ => return None,
    };
    let value = skip_blanks(bytes, at + length);
    if link == Link::Colon && matches!(bytes.get(value), Some(b'\r' | b'\n')) {
        return Some((link, nested_value(bytes, name.start, value)?));
    }
    // Formatters move a long string to the next line.
    let next_line = value + count_ahead(bytes, value, 80, |byte| byte.is_ascii_whitespace());
    let is_moved = matches!(link, Link::Arrow | Link::Equals { spaced: true })
        && matches!(bytes.get(next_line), Some(b'"' | b'\''));
    Some((link, if is_moved { next_line } else { value }))
}

/// Where the value starts, if YAML has it in a field `value` under the name, as the parameters of
/// a document do. `at` is at the end of the name's line.
fn nested_value(bytes: &[u8], name: usize, mut at: usize) -> Option<usize> {
    let indent = count_back(bytes, name, 80, |byte| byte == b' ');
    for _ in 0..4 {
        at += count_ahead(bytes, at, MAX_VALUE, |byte| byte != b'\n') + 1;
        let field = skip_blanks(bytes, at);
        if field - at <= indent {
            return None;
        }
        if bytes[field..].starts_with(b"value:") {
            return Some(skip_blanks(bytes, field + 6));
        }
    }
    None
}

/// The first quote of the strings that `print()`, `str()` or `glimpse()` shows for a name.
fn printed_strings(bytes: &[u8], name: &Range<usize>, closed: usize) -> Option<usize> {
    // A list's element, an attribute or a slot has its value on the next line.
    let line_end = closed + count_ahead(bytes, closed, 2, |byte| b"):\r".contains(&byte));
    let next_line = line_end + 1 + count_ahead(bytes, line_end + 1, 3, |byte| byte == b' ');
    if bytes.get(line_end) == Some(&b'\n') && bytes.get(next_line..)?.starts_with(b"[1] ") {
        return matches!(bytes[..name.start], [.., b'$' | b'`' | b'"']).then_some(next_line + 4);
    }
    let at = skip_blanks(bytes, closed);
    if !matches!(bytes.get(at), Some(b':' | b'<')) {
        return None;
    }
    let length = count_ahead(bytes, at, 40, |byte| byte != b'"' && byte != b'\n');
    let is_type = |word: &[u8]| is_one_of(word, &["chr", "<chr>", "levels"]);
    let names_type = bytes[at..at + length].split(|byte| *byte == b' ').any(is_type);
    (names_type && bytes.get(at + length) == Some(&b'"')).then_some(at + length)
}

/// A word without the commas and brackets at its end that belong to the code round it.
fn without_closers(mut word: &[u8]) -> &[u8] {
    let count = |set: &[u8]| word.iter().filter(|byte| set.contains(byte)).count();
    let mut unopened = count(b")]}").saturating_sub(count(b"([{"));
    loop {
        word = match word {
            [rest @ .., b','] => rest,
            [rest @ .., b')' | b']' | b'}'] if unopened > 0 => {
                unopened -= 1;
                rest
            }
            _ => return word,
        };
    }
}

/// Whether only a comment, or the end of a string, is left of the line.
fn ends_line(bytes: &[u8], at: usize) -> bool {
    matches!(
        &bytes[skip_blanks(bytes, at)..],
        [] | [b'\r' | b'\n' | b'"' | b'#', ..] | [b'\\', b'n' | b'r', ..]
    )
}
