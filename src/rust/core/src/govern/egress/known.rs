//! Finds known values in text, at a cost that does not depend on how many there are.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{
    scanner::Finding,
    text::{count_back, starts_word},
};

/// Printing cuts strings, so any run of this many bytes of a known value counts as the value.
const RUN: usize = 12;
/// Only every `STEP`th place of the text is probed, by hashing `PROBE` bytes. Each run holds one
/// such probe, which starts within its first `STEP` bytes.
const STEP: usize = 4;
const PROBE: usize = 8;
/// The filter has two to this power words: 128 KiB.
const FILTER_BITS: u32 = 14;

/// Where a known value counts as a secret, from the fewest places to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only beside its name, or in the answer to a call that has its name: it is an ordinary word.
    Labelled,
    /// Wherever all of it stands, but not inside a longer word.
    Word,
    /// Wherever all of it stands. This suits a URL or a path, whose parts are ordinary text.
    Whole,
    /// Wherever any run of it stands.
    Runs,
}

#[derive(Clone)]
struct Entry {
    reach: Reach,
    names: Vec<Arc<str>>,
}

/// The known values, in small letters, since code may change their case.
#[derive(Clone, Default)]
pub(super) struct Known {
    whole: HashMap<Box<[u8]>, Entry>,
    runs: HashMap<[u8; RUN], Arc<str>>,
    /// A Bloom filter of the probes in `runs`, which rules out nearly every place in a text.
    filter: Vec<u64>,
}

impl Known {
    /// Adds a value. Returns whether it is one for `whole_at` to find, and not `find_runs`.
    pub fn add(&mut self, value: &str, reach: Reach, name: &str) -> bool {
        let (value, name) = (value.as_bytes().to_ascii_lowercase(), Arc::<str>::from(name));
        if reach != Reach::Runs || value.len() < RUN {
            let entry =
                self.whole.entry(value.into()).or_insert(Entry { reach, names: Vec::new() });
            entry.reach = entry.reach.max(reach);
            entry.names.push(name);
            return true;
        }
        self.filter.resize(1 << FILTER_BITS, 0);
        for probe in value.windows(PROBE) {
            let (word, bits) = filter_bits(probe);
            self.filter[word] |= bits;
        }
        for run in value.windows(RUN).filter_map(<[u8]>::first_chunk) {
            self.runs.entry(*run).or_insert_with(|| name.clone());
        }
        false
    }

    pub fn find_runs(&self, bytes: &[u8], findings: &mut Vec<Finding>) {
        if self.runs.is_empty() {
            return;
        }
        for (step, probe) in bytes.windows(PROBE).step_by(STEP).enumerate() {
            let (word, bits) = filter_bits(probe);
            if self.filter[word] & bits != bits {
                continue;
            }
            for start in (step * STEP).saturating_sub(STEP - 1)..=step * STEP {
                let run = bytes[start..].first_chunk::<RUN>();
                let Some(name) =
                    run.and_then(|run| self.runs.get(&run.map(|byte| byte.to_ascii_lowercase())))
                else {
                    continue;
                };
                match findings.last_mut() {
                    Some(last) if last.is_known && last.secret.contains(&start) => {
                        last.secret.end = last.secret.end.max(start + RUN);
                    }
                    _ => findings.push(Finding::known(start, start..start + RUN, name)),
                }
            }
        }
    }

    /// The finding, if `place` holds a known value. `call` is what was asked to get the text.
    pub fn whole_at(&self, bytes: &[u8], place: Range<usize>, call: &str) -> Option<Finding> {
        let Entry { reach, names } =
            self.whole.get(&*bytes.get(place.clone())?.to_ascii_lowercase())?;
        let goes_on =
            bytes.get(place.end).is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        let is_word =
            starts_word(bytes, place.start) && !bytes[..place.start].ends_with(b"_") && !goes_on;
        match reach {
            Reach::Labelled | Reach::Word if !is_word => None,
            Reach::Labelled => names.iter().find_map(|name| {
                let from = label_before(bytes, place.start, name)
                    .or(call.contains(&**name).then_some(place.start))?;
                Some(Finding::known(from, place.clone(), name))
            }),
            _ => Some(Finding::known(place.start, place, &names[0])),
        }
    }
}

/// The word of the filter for a probe, and the two bits that the probe sets in it.
fn filter_bits(probe: &[u8]) -> (usize, u64) {
    let either_case =
        probe.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)) | 0x2020_2020_2020_2020;
    let hash = either_case.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((hash >> (64 - FILTER_BITS)) as usize, 1 << (hash >> 44 & 63) | 1 << (hash >> 38 & 63))
}

/// Where `name` starts, if it is the last word before `at`. `Sys.getenv()` pads its names, and
/// `print()` puts `[1]` before a value, so all but letters may lie between.
fn label_before(bytes: &[u8], at: usize, name: &str) -> Option<usize> {
    let end = at - count_back(bytes, at, 200, |byte| !byte.is_ascii_alphabetic());
    let name = name.trim_end_matches(|last: char| !last.is_ascii_alphabetic());
    (!name.is_empty() && bytes[..end].ends_with(name.as_bytes())).then(|| end - name.len())
}
