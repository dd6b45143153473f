//! What a value looks like, apart from any name: a key, a password, a word or a placeholder.

use super::{scanner::PLACEHOLDER, text::is_one_of};

/// Words that code or prose puts after a label such as `password`.
#[rustfmt::skip]
const CODE_AND_PROSE: [&str; 38] = [
    "null", "na", "nil", "none", "true", "false", "yes", "no", "function", "required", "optional",
    "character", "string", "str", "chr", "text", "varchar", "numeric", "integer", "double",
    "logical", "factor", "skip", "the", "a", "an", "to", "for", "of", "if", "is", "or", "and", "in",
    "with", "your", "not", "must",
];

/// Signs that people put in passwords, and seldom in names.
const SYMBOLS: &[u8] = b"!@#$%^&*?+;~";

pub(super) fn is_code_or_prose(word: &[u8]) -> bool {
    let punctuation = word.iter().rev().take_while(|byte| b",).".contains(byte)).count();
    is_one_of(&word[..word.len() - punctuation], &CODE_AND_PROSE)
}

/// Whether a value only marks the place of one: `${PW}`, `<password>`, `{pw}`, `%s`, `****`.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let starts_with =
        |start: &str| value.get(..start.len()).is_some_and(|own| is_one_of(own, &[start]));
    value.iter().all(|byte| b"*.xX?_-: ".contains(byte))
        || starts_with(PLACEHOLDER.trim_end_matches(']'))
        || starts_with("your")
        || is_one_of(value, &["redacted"])
        || match value {
            [b'<', .., b'>']
            | [b'{', .., b'}']
            | [b'$', b'{' | b'(', ..]
            | [b'%', b's']
            | [b'%', .., b'%'] => true,
            [b'$', name @ ..] => name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_'),
            _ => false,
        }
}

pub(super) fn is_path(value: &[u8]) -> bool {
    matches!(
        value,
        [b'/', ..] | [b'~' | b'.', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'/' | b'\\', ..]
    )
}

/// Whether a value says where something is: a path, a URL, a file, a host or an email address.
pub(super) fn is_location(value: &[u8]) -> bool {
    let ending = value.rsplit(|byte| *byte == b'.').next().unwrap_or_default();
    let has_extension = ending.len() < value.len()
        && matches!(ending, [first, rest @ ..] if first.is_ascii_alphabetic()
            && rest.len() < 6
            && rest.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()));
    // A key in base64 may start with a slash. An AWS secret key is one, and has 40 characters.
    let is_base64 = value.contains(&b'+')
        || value.ends_with(b"=")
        || (value.len() == 40 && !value.contains(&b'.'));
    has_extension || memchr::memmem::find(value, b"://").is_some() || (is_path(value) && !is_base64)
}

/// Whether a value looks made by a machine, as keys are, and not put together from words.
pub(super) fn looks_random(value: &[u8]) -> bool {
    let is_key_char = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_+/=.~%:!*$".contains(byte);
    if value.len() < 16 || !value.iter().all(is_key_char) || is_location(value) {
        return false;
    }
    if value.iter().all(u8::is_ascii_lowercase) {
        return !can_be_said(value);
    }
    let pieces = || value.split(|byte| !byte.is_ascii_alphanumeric());
    let digit_groups = |piece: &[u8]| {
        piece.split(u8::is_ascii_alphabetic).filter(|digits| !digits.is_empty()).count()
    };
    let has_letters = value.iter().filter(|byte| byte.is_ascii_alphabetic()).count() >= 3;
    // A name such as `setMaxRowsPerFile` has capitals too, but fewer.
    let has_many_capitals = |piece: &[u8]| {
        changes_of_kind(piece) >= 4
            && 3 * piece.iter().filter(|byte| byte.is_ascii_uppercase()).count() >= piece.len()
    };
    let is_scattered = pieces()
        .any(|piece| piece.len() >= 16 && (digit_groups(piece) >= 3 || has_many_capitals(piece)));
    let least_changes = if value.iter().any(u8::is_ascii_digit) { 2 } else { 4 };
    let is_jumbled =
        pieces().any(|piece| piece.len() >= 8 && changes_of_kind(piece) >= least_changes);
    let has_few_words = 3 * changes_of_kind(value) >= value.len()
        || 5 * pieces().map(letters_in_words).sum::<usize>() < 3 * value.len();
    has_letters && (is_scattered || (is_jumbled && has_few_words))
}

pub(super) fn is_uuid(value: &[u8]) -> bool {
    value.split(|byte| *byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12])
}

/// How often a digit meets a letter, or a capital follows a small letter.
fn changes_of_kind(value: &[u8]) -> usize {
    let changes = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    value.windows(2).filter(changes).count()
}

/// How many of the letters are in stretches that could be words.
fn letters_in_words(piece: &[u8]) -> usize {
    if piece.iter().all(u8::is_ascii_hexdigit) {
        return 0;
    }
    let is_word = |letters: &&[u8]| {
        let vowels = letters.iter().filter(|byte| is_vowel(**byte)).count();
        letters.len() >= 3 && 5 * vowels >= letters.len() && can_be_said(letters)
    };
    piece
        .chunk_by(|one, next| one.is_ascii_alphabetic() && next.is_ascii_lowercase())
        .filter(is_word)
        .map(<[u8]>::len)
        .sum()
}

fn is_vowel(byte: u8) -> bool {
    b"aeiouy".contains(&byte.to_ascii_lowercase())
}

fn can_be_said(letters: &[u8]) -> bool {
    letters.windows(5).all(|five| five.iter().any(|byte| is_vowel(*byte)))
}

/// Whether a value looks like a password that a person chose: letters with digits or signs.
pub(super) fn looks_like_password(value: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    let has_symbol = has(|byte| SYMBOLS.contains(byte));
    // Such as `wave_2024`, or the name of a standard: `UTF-16LE`.
    let is_identifier = !has_symbol
        && (has(|byte| b"_.:/".contains(byte))
            || (value.contains(&b'-') && !has(u8::is_ascii_lowercase)));
    value.len() >= 8
        && has(u8::is_ascii_alphabetic)
        && (has(u8::is_ascii_digit)
            || (has_symbol && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)))
        && !has(|byte| byte.is_ascii_whitespace() || b"()[]{}<>\\\"'`,=".contains(byte))
        && !is_identifier
        && !is_location(value)
        && !is_placeholder(value)
}

/// Whether a value in a file of settings is likely a secret, whatever its name. Hosts and users
/// mix letters and digits too, so a password needs a sign or a jumble of capitals as well.
pub(super) fn looks_secret(value: &[u8]) -> bool {
    let is_jumbled = changes_of_kind(value) >= 4
        && value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase);
    let has_symbol = value.iter().any(|byte| b"!#$%^&*?@".contains(byte));
    looks_random(value)
        || (looks_like_password(value)
            && (is_jumbled || (has_symbol && value.iter().any(u8::is_ascii_digit))))
}

/// Whether a value could well turn up in ordinary text: it is very short, a small number, or a
/// short word.
pub(super) fn is_common_word(value: &[u8]) -> bool {
    value.len() < 6
        || (value.len() < 8 && value.iter().all(u8::is_ascii_digit))
        || (value.len() <= 10 && is_word(value))
}

/// Whether a value could be a longer word, a name in code such as `first_name`, or a sentence.
pub(super) fn could_be_code_or_prose(value: &[u8]) -> bool {
    let words = || value.split(|byte| b"_. ".contains(byte));
    if value.contains(&b' ') {
        words().any(is_code_or_prose)
    } else {
        words().all(|word| word.len() <= 13 && is_word(word))
    }
}

fn is_word(value: &[u8]) -> bool {
    matches!(value, [first, rest @ ..] if first.is_ascii_alphabetic() && rest.iter().all(u8::is_ascii_lowercase))
        && can_be_said(value)
}
