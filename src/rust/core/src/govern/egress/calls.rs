//! Secrets that are given to a function that signs in, with no name of their own:
//! `census_api_key("...")` or `authenticate("me", "...")`.

use std::ops::Range;

use super::{
    names::{Class, parts},
    scanner::Finding,
    text::{MAX_VALUE, Quoted, is_one_of},
    values::{is_location, is_uuid, looks_like_password, looks_random},
};

/// A function may take a secret if its name has one of these words, or is itself a secret name.
#[rustfmt::skip]
pub(super) const WORDS: [&str; 12] = [
    "authenticate", "authorize", "login", "signin", "connect", "connection", "client", "register",
    "setenv", "getenv", "envvar", "proxy",
];

/// A function with one of these in its name takes a user and then a password.
const TAKES_USER: [&str; 4] = ["authenticate", "login", "signin", "basic"];

/// How far a call is read. With the limit on depth, this keeps the scan linear.
const MAX_CALL: usize = 800;
const MAX_DEPTH: usize = 3;

/// A string among the arguments of a call.
pub(super) struct Argument {
    /// The place of its opening quote.
    pub opening: usize,
    /// Whether it is a whole argument of the outer call, and has no name.
    pub is_positional: bool,
    /// The argument before it in the outer call, which is empty for the first.
    previous: Range<usize>,
}

/// The strings in the call whose bracket opens at `bracket`.
pub(super) fn strings(bytes: &[u8], bracket: usize) -> Vec<Argument> {
    let mut found = Vec::new();
    let (mut at, mut depth) = (bracket + 1, 1);
    let (mut current, mut previous) = (at, at..at);
    while at < bytes.len().min(bracket + MAX_CALL) && (1..=MAX_DEPTH).contains(&depth) {
        if let Some(string) = Quoted::at(bytes, at, MAX_VALUE) {
            let is_whole = bytes[current..at].trim_ascii().is_empty()
                && matches!(bytes[string.end..].trim_ascii_start(), [b',' | b')', ..]);
            found.push(Argument {
                opening: at,
                is_positional: depth == 1 && is_whole,
                previous: previous.clone(),
            });
            at = string.end;
            continue;
        }
        match bytes[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            b',' if depth == 1 => (previous, current) = (current..at, at + 1),
            _ => {}
        }
        at += 1;
    }
    found
}

/// The secrets in the call of the function `name`, which a bracket follows.
pub(super) fn findings(bytes: &[u8], name: Range<usize>) -> Vec<Finding> {
    let words = parts(&bytes[name.clone()]);
    let has_word = |list: &[&str]| words.iter().any(|word| is_one_of(word, list));
    let class = Class::of(&bytes[name.clone()]);
    let sets_password = has_word(&["set"]) && class == Some(Class::Password);
    let mut wants_password = has_word(&TAKES_USER);
    // A function that looks something up takes the names of a service and a user, or an id.
    let looks_up = has_word(&["get", "find", "delete"]);

    let is_key = |value: &[u8]| looks_random(value) && !(looks_up && is_uuid(value));

    let mut findings = Vec::new();
    for argument in
        strings(bytes, name.end).into_iter().filter(|argument| !names_id(bytes, argument))
    {
        let previous = bytes[argument.previous].trim_ascii();
        let follows_user = argument.is_positional && could_be_user(previous);
        let follows_string = argument.is_positional && Quoted::at(previous, 0, 0).is_some();
        let is_password = |value: &[u8]| {
            if (follows_user && wants_password) || (argument.is_positional && sets_password) {
                Class::Password.accepts(value)
            } else if looks_up {
                false
            } else if argument.is_positional && class == Some(Class::Secret) {
                Class::Token.accepts(value)
            } else {
                (follows_user || follows_string) && looks_like_password(value)
            }
        };
        let secret = Quoted::contents_if(bytes, argument.opening, |value| {
            is_key(value) || is_password(value)
        });
        findings.extend(
            secret.map(|secret| Finding::labelled(name.clone(), secret, "a secret in a call")),
        );
        wants_password &= !follows_user;
    }
    findings
}

/// Whether an argument is named as an id, such as `client_id`. An id looks random, and is public.
fn names_id(bytes: &[u8], argument: &Argument) -> bool {
    let before = &bytes[argument.opening.saturating_sub(32)..argument.opening];
    before.trim_ascii_end().ends_with(b"=")
        && parts(before).last().is_some_and(|word| is_one_of(word, &["id"]))
}

/// Whether an argument, as it is written, could be the user that goes before a password.
fn could_be_user(argument: &[u8]) -> bool {
    match Quoted::at(argument, 0, MAX_VALUE) {
        Some(string) => {
            let value = &argument[string.contents];
            value.contains(&b'@') || !is_location(value) || !value.contains(&b'/')
        }
        None => parts(argument)
            .iter()
            .any(|word| is_one_of(word, &["user", "username", "uid", "email"])),
    }
}
