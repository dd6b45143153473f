//! Folds the repeats in what a program printed, so that the line that differs stands out.
//!
//! Two lines are *alike* if they differ only in their numbers and in words that seldom occur, such
//! as the names of files. A line that is like few others is always kept.

use std::{collections::HashMap, fmt::Write};

use crate::hash::hash;

/// Output up to this size loses nothing.
const QUIET_BYTES: usize = 4000;
/// A word, or a kind of line, is common if it occurs this often.
const COMMON: usize = 40;
/// A shorter run of one line costs less than a note about it would.
const MIN_RUN_BYTES: usize = 200;
/// These lines at each end are kept, since a table's header and a log's verdict are there.
const FIRST_LINES: usize = 5;
const LAST_LINES: usize = 3;
/// A word that starts with one of these sets its line apart, however seldom it occurs.
const ALARMS: [&str; 5] = ["error", "warn", "fail", "skip", "fatal"];

/// The text with each long run of one line given once, if it has such a run. Nothing is lost.
pub(super) fn runs(text: &str) -> Option<String> {
    if text.len() < MIN_RUN_BYTES {
        return None;
    }
    let lines: Vec<&str> = text.split('\n').collect();
    let mut folded = String::new();
    for run in lines.chunk_by(|line, next| line == next) {
        if run.len() > 3 && run.len() * (run[0].len() + 1) >= MIN_RUN_BYTES {
            let _ = writeln!(folded, "{}\n[the same line {} more times]", run[0], run.len() - 1);
        } else {
            folded.extend(run.iter().flat_map(|line| [line, "\n"]));
        }
    }
    folded.pop();
    (folded.len() < text.len()).then_some(folded)
}

/// The text without most of the lines that are alike, if those are at least half of it. The rows of
/// a table are what the code was run for, so they are folded only if the text is over `limit`.
pub(super) fn alike(text: &str, limit: usize) -> Option<String> {
    if text.len() <= QUIET_BYTES.min(limit) {
        return None;
    }
    let lines: Vec<&str> = text.split('\n').collect();
    let words: Vec<Vec<Word>> =
        lines.iter().map(|line| line.split_whitespace().map(Word::new).collect()).collect();
    let word_counts = counts(words.iter().flatten().map(|word| word.pattern));
    let kinds: Vec<Option<u64>> = (lines.iter().zip(&words))
        .map(|(line, words)| {
            (text.len() > limit || is_message(line)).then(|| kind_of(words, &word_counts))?
        })
        .collect();
    let totals = counts(kinds.iter().flatten().copied());

    let mut seen: HashMap<u64, usize> = HashMap::new();
    let (mut folded, mut left_out) = (String::new(), 0);
    for (at, (line, kind)) in lines.iter().zip(kinds).enumerate() {
        let is_spare = kind.is_some_and(|kind| {
            let nth = *seen.entry(kind).and_modify(|nth| *nth += 1).or_insert(1);
            totals[&kind] >= COMMON && nth > 1 && nth < totals[&kind]
        });
        if is_spare && at >= FIRST_LINES && at + LAST_LINES < lines.len() {
            left_out += 1;
            continue;
        }
        if left_out > 0 {
            let _ = writeln!(folded, "[... {} similar lines ...]", std::mem::take(&mut left_out));
        }
        folded.extend([line, "\n"]);
    }
    folded.pop();
    (folded.len() <= text.len() / 2).then_some(folded)
}

struct Word {
    /// A hash that is the same for words that differ only in their numbers.
    pattern: u64,
    is_alarm: bool,
}

impl Word {
    fn new(word: &str) -> Self {
        let is_digit = |byte: &u8| byte.is_ascii_digit();
        // A count of none is often the news in a log.
        let is_number = word != "0" && word.parse::<f64>().is_ok_and(f64::is_finite);
        let pattern = if is_number {
            0
        } else {
            let parts = word.as_bytes().chunk_by(|one, next| is_digit(one) == is_digit(next));
            parts.fold(1, |sum, part| hash((sum, Some(part).filter(|part| !is_digit(&part[0])))))
        };
        let bare = word.trim_start_matches(|first: char| !first.is_alphabetic());
        let starts = |alarm: &&str| {
            bare.get(..alarm.len()).is_some_and(|start| start.eq_ignore_ascii_case(alarm))
        };
        Self { pattern, is_alarm: word == "0" || ALARMS.iter().any(starts) }
    }
}

/// A hash that is the same for lines that are alike. A line of mostly rare words is like no other.
fn kind_of(words: &[Word], word_counts: &HashMap<u64, usize>) -> Option<u64> {
    let fixed = words.iter().map(|word| {
        Some(word.pattern).filter(|_| word.is_alarm || word_counts[&word.pattern] >= COMMON)
    });
    let fixed: Vec<Option<u64>> = fixed.collect();
    (2 * fixed.iter().flatten().count() >= words.len()).then(|| hash(fixed))
}

/// Whether a line reads as a message, and not as a row of a table, a line of code or a measurement.
fn is_message(line: &str) -> bool {
    let letters = line.chars().filter(|char| char.is_alphabetic()).count();
    let is_decimal = |bytes: &[u8]| matches!(bytes, [b'0'..=b'9', b'.', b'0'..=b'9']);
    2 * letters >= line.chars().count()
        && line
            .split_once(' ')
            .is_some_and(|(first, _)| !first.bytes().all(|byte| byte.is_ascii_digit()))
        && !line.contains("  ")
        && !line.contains(['\t', '=', '|', '<', '"'])
        && !line.as_bytes().windows(3).any(is_decimal)
}

fn counts(keys: impl Iterator<Item = u64>) -> HashMap<u64, usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
        Vec::from_iter((1..=count).map(line)).join("\n")
    }

    #[test]
    fn a_long_run_of_one_line_is_counted() {
        let text = format!("a\n{}b", "Warning: NAs introduced\n".repeat(50));
        let folded = "a\nWarning: NAs introduced\n[the same line 49 more times]\nb";
        assert_eq!(runs(&text).unwrap(), folded);
        assert_eq!(runs(&lines(300, |at| (at / 5).to_string())), None);
    }

    #[test]
    fn the_line_that_differs_is_kept_from_a_long_log() {
        for rare in [
            "SKIPPED raw/f077.csv",
            "Read raw/f077.csv with 0 rows",
            "Read raw/f077.csv with NA rows",
            "Read raw/f077.csv with 12 rows twice",
            "Read failed with 12 rows",
        ] {
            let text = lines(8000, |at| match at {
                3077 => rare.into(),
                _ if at % 2 == 0 => format!("Read raw/f{at:03}.csv with {} rows", at % 97 + 1),
                _ => format!("Checked {}", char::from_u32(0x4e00 + at as u32).unwrap()),
            });
            let folded = alike(&text, 16_000).unwrap();
            assert!(folded.contains(rare) && folded.len() < 500, "{folded}");
        }
    }

    #[test]
    fn the_counts_add_up_to_the_lines_that_there_were() {
        let text = lines(900, |at| if at == 400 { "Odd".into() } else { format!("Working {at}") });
        let count = |line: &str| line.strip_prefix("[... ")?.split(' ').next()?.parse().ok();
        let folded = alike(&text, 16_000).unwrap();
        assert_eq!(folded.lines().map(|line| count(line).unwrap_or(1)).sum::<usize>(), 900);
    }

    #[test]
    fn a_table_that_fits_and_prose_are_left_whole() {
        let table = lines(400, |at| format!("{at:<4} setosa  {at:>4} 3.5"));
        assert_eq!(alike(&table, 16_000), None);
        assert!(alike(&table, 4000).is_some());
        let word = |at: usize| char::from_u32(0x4e00 + at as u32).unwrap();
        let prose = lines(5000, |at| format!("{} the {}", word(at), word(at + 5000)));
        assert_eq!(alike(&prose, 16_000), None);
    }
}
