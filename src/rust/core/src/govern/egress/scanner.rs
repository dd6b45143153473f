//! Finds secrets in one pass over the text.
//!
//! A filter on four-byte windows finds the places where something may start: a key's prefix, a
//! label, or a run of a known value. Each is then checked by looking a bounded way ahead, or by
//! taking a stretch that later checks skip, so the time is linear in the text.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{labels, shapes};

pub const PLACEHOLDER: &str = "[REDACTED]";

/// Printing cuts strings, so any run this long of a known value counts as the value.
const RUN: usize = 12;
const WINDOW: usize = 4;
const FILTER_BITS: u32 = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// Where the evidence starts: at the secret's label, if it has one.
    pub from: usize,
    pub secret: Range<usize>,
    pub kind: Arc<str>,
}

/// How a known value is recognised.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Any run of it.
    Runs,
    /// Only all of it: parts of a URL or a path are ordinary text.
    Whole,
    /// Only beside its variable's name: it is a common word.
    Labelled,
}

#[derive(Debug)]
enum Trigger {
    Shape(&'static shapes::Shape),
    Label(&'static labels::Label),
    Url,
    Known { text: Box<[u8]>, reach: Reach, name: Arc<str> },
}

pub struct Scanner {
    filter: Box<[bool; 1 << FILTER_BITS]>,
    triggers: HashMap<u32, Vec<Trigger>>,
}

impl Default for Scanner {
    /// A scanner that knows shapes and labels, but no values.
    fn default() -> Self {
        Self::new([])
    }
}

impl Scanner {
    /// Takes each known value with the name of its variable.
    pub(super) fn new<'a>(known: impl IntoIterator<Item = (&'a str, Reach, &'a str)>) -> Self {
        let mut scanner =
            Self { filter: Box::new([false; 1 << FILTER_BITS]), triggers: HashMap::new() };
        for shape in &shapes::SHAPES {
            for start in shape.starts() {
                scanner.add(&start, Trigger::Shape(shape));
            }
        }
        for label in &labels::LABELS {
            for start in label.starts() {
                scanner.add(&start, Trigger::Label(label));
            }
        }
        // Setting the case bit makes every byte one of these.
        for next in (0..=u8::MAX).filter(|byte| byte & 0x20 != 0) {
            scanner.add(&[b':', b'/', b'/', next], Trigger::Url);
        }
        for (value, reach, name) in known.into_iter().filter(|(value, ..)| value.len() >= WINDOW) {
            let length = if reach == Reach::Runs { RUN.min(value.len()) } else { value.len() };
            let name: Arc<str> = name.into();
            for text in value.as_bytes().windows(length) {
                scanner.add(text, Trigger::Known { text: text.into(), reach, name: name.clone() });
            }
        }
        scanner
    }

    fn add(&mut self, start: &[u8], trigger: Trigger) {
        let key = fold(start);
        self.filter[slot(key)] = true;
        let triggers = self.triggers.entry(key).or_default();
        let same = |other: &Trigger| matches!((other, &trigger), (Trigger::Known { text: a, reach: x, .. }, Trigger::Known { text: b, reach: y, .. }) if a == b && x == y);
        if !triggers.iter().any(same) {
            triggers.push(trigger);
        }
    }

    /// The secrets in `text`, in order and apart. `call` is what was asked to get the text.
    pub fn find(&self, text: &str, call: &str) -> Vec<Finding> {
        let bytes = text.as_bytes();
        let mut findings: Vec<Finding> = Vec::new();
        let mut taken = 0;
        for (at, window) in bytes.windows(WINDOW).enumerate() {
            let key = fold(window);
            if !self.filter[slot(key)] {
                continue;
            }
            for trigger in self.triggers.get(&key).into_iter().flatten() {
                let found = match trigger {
                    Trigger::Known { text, reach, name } => {
                        known(bytes, at, text, *reach, name, call)
                    }
                    _ if at < taken => None,
                    Trigger::Shape(shape) => shape.find(bytes, at),
                    Trigger::Label(label) => label.find(bytes, at),
                    Trigger::Url => shapes::url_password(bytes, at),
                };
                let Some(found) = found else { continue };
                if !matches!(trigger, Trigger::Known { .. }) {
                    taken = found.secret.end;
                }
                insert(&mut findings, found);
            }
        }
        for Finding { from, secret, .. } in &mut findings {
            *from = floor_boundary(text, *from);
            *secret = floor_boundary(text, secret.start)..ceil_boundary(text, secret.end);
        }
        findings
    }

    pub fn mask(&self, text: &str) -> String {
        redact(text, &self.find(text, ""))
    }

    /// The longest start of `text` within `limit` bytes that splits no secret from its evidence.
    pub fn head<'a>(&self, text: &'a str, limit: usize) -> &'a str {
        if text.len() <= limit {
            return text;
        }
        let near = &text[..floor_boundary(text, limit.saturating_add(shapes::MAX_KEY_BLOCK))];
        let cut =
            self.find(near, "").iter().rev().fold(floor_boundary(text, limit), |cut, found| {
                if found.from < cut && cut < found.secret.end { found.from } else { cut }
            });
        &text[..cut]
    }

    /// The same for the end of `text`.
    pub fn tail<'a>(&self, text: &'a str, limit: usize) -> &'a str {
        if text.len() <= limit {
            return text;
        }
        let near =
            &text[ceil_boundary(text, text.len().saturating_sub(limit + shapes::MAX_KEY_BLOCK))..];
        let cut = self.find(near, "").iter().fold(
            ceil_boundary(near, near.len().saturating_sub(limit)),
            |cut, found| {
                if found.from < cut && cut < found.secret.end { found.secret.end } else { cut }
            },
        );
        &near[cut..]
    }
}

fn fold(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) | 0x2020_2020
}

fn slot(key: u32) -> usize {
    (key.wrapping_mul(0x9E37_79B1) >> (32 - FILTER_BITS)) as usize
}

fn known(
    bytes: &[u8],
    at: usize,
    value: &[u8],
    reach: Reach,
    name: &Arc<str>,
    call: &str,
) -> Option<Finding> {
    let secret = at..at + value.len();
    if !bytes.get(secret.clone())?.eq_ignore_ascii_case(value) {
        return None;
    }
    let mut from = at;
    if reach == Reach::Labelled {
        let word = |index: usize| {
            bytes.get(index).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        if word(at.wrapping_sub(1)) || word(secret.end) {
            return None;
        }
        // `Sys.getenv()` pads its names, and `print()` puts `[1]` before a value.
        let gap = bytes[..at]
            .iter()
            .rev()
            .take(200)
            .take_while(|byte| !byte.is_ascii_alphabetic())
            .count();
        let name = name.trim_end_matches(|last: char| !last.is_ascii_alphabetic());
        if bytes[..at - gap].ends_with(name.as_bytes()) {
            from = at - gap - name.len();
        } else if !call.contains(name) {
            return None;
        }
    }
    Some(Finding { from, secret, kind: name.clone() })
}

/// Adds a finding, joined with any that it touches. It starts at or near the end of the last.
fn insert(findings: &mut Vec<Finding>, mut new: Finding) {
    let mut later = Vec::new();
    while let Some(last) = findings.pop_if(|last| last.secret.end >= new.secret.start) {
        if last.secret.start > new.secret.end {
            later.push(last);
        } else {
            let secret =
                last.secret.start.min(new.secret.start)..last.secret.end.max(new.secret.end);
            new = Finding { from: last.from.min(new.from), secret, kind: last.kind };
        }
    }
    findings.push(new);
    findings.extend(later.into_iter().rev());
}

pub(super) fn redact(text: &str, findings: &[Finding]) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut done = 0;
    for Finding { secret, .. } in findings {
        clean.push_str(&text[done..secret.start.max(done)]);
        clean.push_str(PLACEHOLDER);
        done = secret.end;
    }
    clean + &text[done..]
}

fn floor_boundary(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0)
}

fn ceil_boundary(text: &str, at: usize) -> usize {
    (at..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len())
}

/// The length of the run of bytes at `at` that pass `test`, up to `limit`.
pub(super) fn run(bytes: &[u8], at: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    bytes.get(at..).unwrap_or_default().iter().take(limit).take_while(|byte| test(**byte)).count()
}

/// The first four bytes of `word` and what follows it. A word of three letters needs a fourth.
pub(super) fn starts(word: &str, followers: &[u8]) -> Vec<Vec<u8>> {
    if word.len() >= WINDOW {
        return vec![word.into()];
    }
    let mut followers: Vec<u8> = followers.iter().map(|byte| byte | 0x20).collect();
    followers.sort_unstable();
    followers.dedup();
    followers.into_iter().map(|next| [word.as_bytes(), &[next]].concat()).collect()
}
