//! Finds the secrets in a text.
//!
//! A filter on four-byte windows finds the places where something may start: a key's prefix, a
//! word such as `password`, or a known value. A rule then checks each place. It reads either a
//! bounded way ahead, or a stretch that it will not read again, so the time is linear in the text.

use std::{ops::Range, sync::Arc};

use super::{
    calls,
    known::{Known, Reach},
    labels::Label,
    names::{self, Class},
    shapes::{self, Shape},
    tables,
    text::{ceil_boundary, count_ahead, count_back, floor_boundary},
};

pub const PLACEHOLDER: &str = "[REDACTED]";

/// The filter looks at this many bytes at a time, so no shorter value can be known.
pub(super) const WINDOW: usize = 4;
const FILTER_BITS: u32 = 16;
const SLOTS_PER_BUCKET: usize = 16;
/// What can follow a word as short as `pw`, in a name or after it.
const AFTER_WORD: &[u8] = b" \t\r\n=:<>\"'`\\]_.-,;|(s12";

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// Where the evidence starts: at the secret's name, if it has one.
    pub from: usize,
    pub secret: Range<usize>,
    /// What the user is told that hal found.
    pub kind: Arc<str>,
    /// The name that marked the value as secret. It is empty if no name did.
    pub(super) name: Range<usize>,
    /// Whether it was found only because its value is known.
    pub(super) is_known: bool,
}

impl Finding {
    pub(super) fn labelled(name: Range<usize>, secret: Range<usize>, kind: &str) -> Self {
        Self { from: name.start, secret, kind: kind.into(), name, is_known: false }
    }

    pub(super) fn shaped(from: usize, secret: Range<usize>, kind: &str) -> Self {
        Self::labelled(from..from, secret, kind)
    }

    pub(super) fn known(from: usize, secret: Range<usize>, name: &Arc<str>) -> Self {
        Self { from, secret, kind: name.clone(), name: from..from, is_known: true }
    }
}

/// What may start at a place that the filter lets through.
#[derive(Debug, Clone, PartialEq)]
enum Trigger {
    Shape(&'static Shape),
    /// A word that can make a name secret, or that is in the name of a function that signs in.
    Word(&'static str),
    Known {
        length: usize,
    },
}

#[derive(Clone)]
pub struct Scanner {
    filter: Box<[bool; 1 << FILTER_BITS]>,
    /// Each trigger with its window, in buckets that `SLOTS_PER_BUCKET` of the filter's slots share.
    triggers: Vec<Vec<(u32, Trigger)>>,
    known: Known,
}

/// For each kind of rule, the place before which it has read the text already.
#[derive(Default)]
struct Progress {
    shapes: usize,
    names: usize,
    tables: usize,
}

impl Default for Scanner {
    /// A scanner that has its rules, but knows no values.
    fn default() -> Self {
        let mut scanner = Self {
            filter: Box::new([false; 1 << FILTER_BITS]),
            triggers: vec![Vec::new(); (1 << FILTER_BITS) / SLOTS_PER_BUCKET],
            known: Known::default(),
        };
        let printable = Vec::from_iter(b' '..=b'~');
        for shape in shapes::SHAPES {
            scanner.add_start(shape.prefix.as_bytes(), &printable, &Trigger::Shape(shape));
        }
        for word in names::WORDS.map(|(word, _)| word).into_iter().chain(calls::WORDS) {
            if word.len() > 2 {
                scanner.add_start(word.as_bytes(), &printable, &Trigger::Word(word));
                continue;
            }
            for next in AFTER_WORD {
                scanner.add_start(
                    &[word.as_bytes(), &[*next]].concat(),
                    &printable,
                    &Trigger::Word(word),
                );
            }
        }
        scanner
    }
}

impl Scanner {
    /// Adds a known value of at least `WINDOW` bytes, with the name that it was found under.
    pub(super) fn know(&mut self, value: &str, reach: Reach, name: &str) {
        if self.known.add(value, reach, name) {
            self.add(value.as_bytes(), &Trigger::Known { length: value.len() });
        }
    }

    /// Adds a trigger for `start`. If that is a byte short of a window, any of `fillers` may follow.
    fn add_start(&mut self, start: &[u8], fillers: &[u8], trigger: &Trigger) {
        if start.len() >= WINDOW {
            return self.add(start, trigger);
        }
        for filler in fillers {
            self.add(&[start[0], start[1], start[2], *filler], trigger);
        }
    }

    fn add(&mut self, start: &[u8], trigger: &Trigger) {
        let key = window_key(start);
        self.filter[filter_slot(key)] = true;
        let (bucket, entry) =
            (&mut self.triggers[filter_slot(key) / SLOTS_PER_BUCKET], (key, trigger.clone()));
        if !bucket.contains(&entry) {
            bucket.push(entry);
        }
    }

    /// The secrets in `text`, in order and apart. `call` is what was asked to get the text.
    pub fn find(&self, text: &str, call: &str) -> Vec<Finding> {
        let (mut findings, mut progress) = (Vec::new(), Progress::default());
        for (at, window) in text.as_bytes().windows(WINDOW).enumerate() {
            let key = window_key(window);
            if self.filter[filter_slot(key)] {
                self.check(text, at, call, &mut progress, &mut findings);
            }
        }
        self.known.find_runs(text.as_bytes(), &mut findings);
        for Finding { from, secret, .. } in &mut findings {
            *from = floor_boundary(text, *from);
            *secret = floor_boundary(text, secret.start)..ceil_boundary(text, secret.end);
        }
        merged(findings)
    }

    /// Runs the rules for a place that the filter let through.
    #[inline(never)]
    fn check(
        &self,
        text: &str,
        at: usize,
        call: &str,
        progress: &mut Progress,
        findings: &mut Vec<Finding>,
    ) {
        let bytes = text.as_bytes();
        let key = window_key(&bytes[at..]);
        let bucket = &self.triggers[filter_slot(key) / SLOTS_PER_BUCKET];
        for (_, trigger) in bucket.iter().filter(|(window, _)| *window == key) {
            match trigger {
                Trigger::Known { length } => {
                    findings.extend(self.known.whole_at(bytes, at..at + length, call))
                }
                Trigger::Shape(shape) if at >= progress.shapes => {
                    if let Some(found) = shape.find(bytes, at) {
                        progress.shapes = found.secret.end;
                        findings.push(found);
                    }
                }
                Trigger::Word(word) if at >= progress.names => {
                    if let Some(name) = names::name_around(bytes, at, word) {
                        check_name(text, name, progress, findings);
                    }
                }
                Trigger::Shape(_) | Trigger::Word(_) => {}
            }
        }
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
                let whole = uncuttable(near, found);
                if whole.start < cut && cut < whole.end { whole.start } else { cut }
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

/// Masks these values just as they are written, and no other secret. `None` if the text has none.
pub(super) fn mask_exact(text: &str, values: &[String]) -> Option<String> {
    let places = values.iter().flat_map(|value| text.match_indices(value));
    let findings = places.map(|(at, value)| Finding::shaped(at, at..at + value.len(), ""));
    let findings = merged(findings.collect());
    (!findings.is_empty()).then(|| redact(text, &findings))
}

/// What the start of a text must have all or none of: a secret with its evidence. If the evidence is
/// on an earlier line, as a table's header is, then it is the secret's line.
fn uncuttable(text: &str, found: &Finding) -> Range<usize> {
    let (bytes, Range { start, end }) = (text.as_bytes(), found.secret.clone());
    let in_line = |byte| byte != b'\n';
    let line = start - count_back(bytes, start, tables::MAX_LINE, in_line);
    if found.from < line {
        floor_boundary(text, line)..end + count_ahead(bytes, end, tables::MAX_LINE, in_line)
    } else {
        found.from..end
    }
}

/// Looks for a secret in the call of a name, after the name, and under it.
fn check_name(
    text: &str,
    name: Range<usize>,
    progress: &mut Progress,
    findings: &mut Vec<Finding>,
) {
    let bytes = text.as_bytes();
    progress.names = name.end;
    if bytes.get(name.end) == Some(&b'(') {
        return findings.extend(calls::findings(bytes, name));
    }
    let Some(class) = Class::of(&bytes[name.clone()]) else { return };
    for found in Label::at(bytes, name.clone(), class).iter().flat_map(Label::findings) {
        progress.names = found.secret.end;
        findings.push(found);
    }
    if name.start >= progress.tables {
        progress.tables = tables::find(text, name.start, findings);
    }
}

/// The first four bytes as one number, which is the same for capitals and small letters.
fn window_key(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) | 0x2020_2020
}

fn filter_slot(key: u32) -> usize {
    (key.wrapping_mul(0x9E37_79B1) >> (32 - FILTER_BITS)) as usize
}

/// Puts findings in order, and joins those that touch.
fn merged(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|found| found.secret.start);
    findings.dedup_by(|next, kept| {
        let touches = next.secret.start <= kept.secret.end;
        if touches {
            kept.from = kept.from.min(next.from);
            kept.secret.end = kept.secret.end.max(next.secret.end);
            kept.is_known &= next.is_known;
            if kept.name.is_empty() {
                kept.name = next.name.clone();
            }
        }
        touches
    });
    findings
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
