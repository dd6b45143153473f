//! What a name says about its value.
//!
//! The name may be that of a variable, an argument, a column, a header or a file. `password`
//! makes almost any value a secret, while `key` does so only for one that looks random.

use super::{
    text::{count_ahead, count_back, is_one_of},
    values::{
        is_code_or_prose, is_location, is_path, is_placeholder, looks_like_password, looks_random,
    },
};
use std::ops::Range;

/// Which values are secret under a name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Almost any value.
    Password,
    /// One that looks like a password or a key. The name has other meanings, as `pass` does.
    MaybePassword,
    /// One that is long, or mixes letters and digits.
    Secret,
    /// As for `Secret`, but not words joined by signs, since text mining has tokens too.
    Token,
    /// Only one that looks random.
    MaybeKey,
}

/// The words that can make a name secret.
pub(super) const WORDS: [(&str, Class); 30] = [
    ("password", Class::Password),
    ("passwd", Class::Password),
    ("passphrase", Class::Password),
    ("passcode", Class::Password),
    ("pword", Class::Password),
    ("pswd", Class::Password),
    ("pwd", Class::Password),
    ("pw", Class::Password),
    ("pass", Class::MaybePassword),
    ("passwort", Class::Password),
    ("wachtwoord", Class::Password),
    ("contrasena", Class::Password),
    ("senha", Class::Password),
    ("clave", Class::MaybePassword),
    ("secret", Class::Secret),
    ("credential", Class::Secret),
    ("authorization", Class::Secret),
    ("token", Class::Token),
    ("key", Class::MaybeKey),
    ("pat", Class::MaybeKey),
    ("auth", Class::MaybeKey),
    ("cred", Class::MaybeKey),
    ("bearer", Class::MaybeKey),
    ("cookie", Class::MaybeKey),
    ("sig", Class::MaybeKey),
    ("signature", Class::MaybeKey),
    ("sas", Class::MaybeKey),
    ("appid", Class::MaybeKey),
    ("api", Class::MaybeKey),
    ("license", Class::MaybeKey),
];

/// After one of these, `key` is surely a secret.
#[rustfmt::skip]
const KINDS_OF_KEY: [&str; 9] =
    ["api", "secret", "access", "private", "auth", "account", "encryption", "subscription", "signing"];

/// After one of these, `pass` is surely a password.
#[rustfmt::skip]
const KINDS_OF_ACCOUNT: [&str; 12] =
    ["db", "database", "sql", "pg", "smtp", "mail", "ftp", "ssh", "proxy", "user", "admin", "my"];

/// These end in `pass` and are no passwords.
#[rustfmt::skip]
const OTHER_PASSES: [&str; 7] = ["askpass", "bypass", "compass", "overpass", "lowpass", "highpass", "bandpass"];

/// A name that ends in one of these is about a secret, and does not hold it.
#[rustfmt::skip]
const ABOUT: [&str; 17] = [
    "file", "path", "dir", "url", "uri", "name", "id", "arn", "type", "env", "var", "host",
    "passenv", "prompt", "label", "version", "sock",
];

/// These only say which secret it is, as in `password_prod`.
#[rustfmt::skip]
const QUALIFIERS: [&str; 12] =
    ["prod", "production", "dev", "test", "staging", "uat", "local", "db", "admin", "old", "new", "value"];

impl Class {
    pub fn of(name: &[u8]) -> Option<Self> {
        let parts = parts(name);
        let (at, class) = last_secret_part(name, &parts)?;
        let rest = &parts[at + 1..];
        if rest.iter().all(|part| is_one_of(part, &QUALIFIERS)) {
            Some(class)
        } else if matches!(class, Self::Password | Self::MaybePassword) {
            Some(Self::MaybePassword)
        } else {
            Some(Self::MaybeKey)
        }
    }

    /// The class to use where the name may not be the value's label at all.
    pub fn in_doubt(self) -> Self {
        match self {
            Self::Password | Self::MaybePassword => Self::MaybePassword,
            Self::Secret | Self::Token | Self::MaybeKey => Self::MaybeKey,
        }
    }

    /// The class to use for a column of values. A table's keys join it to other tables.
    pub fn for_column(self) -> Option<Self> {
        match self {
            Self::MaybeKey => None,
            Self::Token => Some(Self::MaybeKey),
            _ => Some(self),
        }
    }

    /// What the user is told that hal found.
    pub fn kind(self) -> &'static str {
        if self.in_doubt() == Self::MaybePassword { "a password" } else { "a labelled key" }
    }

    /// Whether `value` is a secret under a name of this class.
    pub fn accepts(self, value: &[u8]) -> bool {
        value.len() >= 3
            && !is_placeholder(value)
            && match self {
                Self::Password => could_be_password(value),
                Self::MaybePassword => looks_like_password(value) || looks_random(value),
                Self::Secret | Self::Token => self.could_be_key(value),
                Self::MaybeKey => looks_random(value),
            }
    }

    fn could_be_key(self, value: &[u8]) -> bool {
        let has = |test: fn(&u8) -> bool| value.iter().any(test);
        let is_pattern = matches!(value, [b'[' | b'^' | b'\\' | b'(', ..]);
        if has(u8::is_ascii_whitespace) || is_location(value) || is_pattern || is_constant(value) {
            return false;
        }
        if has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) {
            return value.len() >= 8;
        }
        let is_joined_words = has(|byte| b"_-.".contains(byte)) && !has(u8::is_ascii_digit);
        value.len() >= 16 && (self == Self::Secret || !is_joined_words || looks_random(value))
    }
}

fn could_be_password(value: &[u8]) -> bool {
    let is_number = value.iter().all(|byte| byte.is_ascii_digit() || b".-eL".contains(byte))
        && (value.len() < 4 || value.contains(&b'.'));
    let is_label = |word: &[u8]| WORDS.iter().any(|(own, _)| is_one_of(word, &[own]));
    // Such as "Enter your password:", or the word "password" by itself.
    let is_prompt =
        value.trim_ascii_end().ends_with(b":") || value.split(|byte| *byte == b' ').any(is_label);
    !(is_number
        || is_prompt
        || is_path(value)
        || is_code_or_prose(value)
        || (is_constant(value) && Class::of(value).is_some()))
}

/// Whether a value is written like the name of an environment variable.
fn is_constant(value: &[u8]) -> bool {
    value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase) && !looks_random(value)
}

/// The words of a name: `dbPassword_2` has `db` and `Password`.
pub(super) fn parts(name: &[u8]) -> Vec<&[u8]> {
    name.split(|byte| !byte.is_ascii_alphabetic())
        .flat_map(|piece| {
            piece.chunk_by(|one, next| one.is_ascii_uppercase() || next.is_ascii_lowercase())
        })
        .collect()
}

fn strip_ending<'a>(word: &'a [u8], ending: &str) -> Option<&'a [u8]> {
    let (start, end) = word.split_at_checked(word.len().checked_sub(ending.len())?)?;
    is_one_of(end, &[ending]).then_some(start)
}

/// The place and class of the last part that is one of `WORDS`, or ends in one.
fn last_secret_part(name: &[u8], parts: &[&[u8]]) -> Option<(usize, Class)> {
    let is_about = match parts {
        [.., kind, key, id]
            if is_one_of(kind, &["access"])
                && is_one_of(key, &["key"])
                && is_one_of(id, &["id"]) =>
        {
            false
        }
        [.., last] => is_one_of(last, &ABOUT),
        [] => return None,
    };
    if is_about || parts.iter().any(|part| is_one_of(part, &["public", "publishable"])) {
        return None;
    }
    let in_capitals = !name.iter().any(u8::is_ascii_lowercase);
    let class_at = |at: usize| class_of_part(parts[at], parts[..at].last().copied(), in_capitals);
    let mut classes = (0..parts.len()).rev().filter_map(|at| Some((at, class_at(at)?)));
    // In `password_api` it is the first word that matters.
    classes.clone().find(|(_, class)| *class != Class::MaybeKey).or(classes.next())
}

fn class_of_part(part: &[u8], previous: Option<&[u8]>, in_capitals: bool) -> Option<Class> {
    let singular = strip_ending(part, "s");
    WORDS.iter().find_map(|&(word, class)| {
        let exact = strip_ending(part, word);
        let joined = exact.or_else(|| strip_ending(singular?, word))?;
        let before = if joined.is_empty() { previous.unwrap_or_default() } else { joined };
        let follows =
            |kinds: &[&str]| kinds.iter().any(|kind| strip_ending(before, kind).is_some());
        match word {
            "key" if follows(&KINDS_OF_KEY) => Some(Class::Secret),
            "pass" if is_one_of(part, &OTHER_PASSES) => None,
            "pass" if follows(&KINDS_OF_ACCOUNT) || (in_capitals && !before.is_empty()) => {
                Some(Class::Password)
            }
            "pw" if !joined.is_empty() => follows(&KINDS_OF_ACCOUNT).then_some(class),
            // These are also the ends of other words, such as `compat` and `sacred`.
            "pat" | "sig" | "sas" | "cred" | "api" if !joined.is_empty() => None,
            "token" if exact.is_none() => Some(Class::MaybeKey),
            _ => Some(class),
        }
    })
}

/// Whether an environment variable or a header holds a secret, whatever its value looks like.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let parts = parts(name.as_bytes());
    let is_folder = is_one_of(name.as_bytes(), &["PWD", "OLDPWD"]);
    !is_folder
        && last_secret_part(name.as_bytes(), &parts).is_some_and(|(at, class)| match class {
            Class::Password | Class::Secret | Class::Token => true,
            Class::MaybePassword | Class::MaybeKey => {
                is_one_of(parts[parts.len() - 1], &["key", "pass"])
                    || parts[..=at].iter().any(|part| is_one_of(part, &["pat"]))
            }
        })
}

/// Whether a field with this name can hold a secret, so that its value is worth a look.
pub fn may_name_secret(name: &str) -> bool {
    Class::of(name.as_bytes()).is_some()
}

pub(super) fn is_name_char(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

/// The whole name that has `word` at `at`, unless the word goes on, as `pass` does in `passage`.
pub(super) fn name_around(bytes: &[u8], at: usize, word: &str) -> Option<Range<usize>> {
    let mut end = at + word.len();
    if !is_one_of(bytes.get(at..end)?, &[word]) {
        return None;
    }
    end += count_ahead(bytes, end, 1, |byte| byte.eq_ignore_ascii_case(&b's'));
    let goes_on = |next: &u8| {
        next.is_ascii_lowercase()
            || (next.is_ascii_uppercase() && bytes[end - 1].is_ascii_uppercase())
    };
    if bytes.get(end).is_some_and(goes_on) {
        return None;
    }
    let in_name = |byte| is_name_char(byte) || byte == b'-';
    let mut start = at - count_back(bytes, at, 64, in_name);
    end += count_ahead(bytes, end, 64, in_name);
    if bytes[..start].ends_with(b"\\") && start < at {
        // The letter of an escape, such as `\n`, is no part of the name.
        start += 1;
    }
    if start >= 4 && is_one_of(&bytes[start - 4..start], &["api "]) {
        start -= 4;
    }
    Some(start..end)
}
