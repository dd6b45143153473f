//! Finds the passage of a file that an edit most likely meant, and says how it differs.

use std::{cmp::Reverse, collections::HashMap};

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Texts are matched by their pieces of this many characters.
const PIECE: usize = 4;
/// Past these sizes, in bytes, there is no hint.
const MAX_FILE: usize = 2 << 20;
const MAX_WANTED: usize = 4000;
/// How many characters of each side of a difference are quoted.
const QUOTED: usize = 24;

/// The lines of `file` that are most like `wanted`, and their first difference from it. `name` is
/// what the reader calls `wanted`. `None` if nothing is close.
pub(super) fn hint(file: &str, wanted: &str, name: &str) -> Option<String> {
    if file.len() > MAX_FILE || wanted.len() > MAX_WANTED {
        return None;
    }
    let [file, wanted] = [file, wanted].map(|text| text.replace("\r\n", "\n"));
    let [file, wanted] = [file, wanted].map(|text| Vec::from_iter(text.chars()));
    let (first, last) = best_place(&file, &wanted)?;
    let is_break = |char: &char| *char == '\n';
    let start = file[..first].iter().rposition(is_break).map_or(0, |at| at + 1);
    let end = file[last..].iter().position(is_break).map_or(file.len(), |at| last + at + 1);
    // One line can be far longer than the passage.
    let start = start.max(first.saturating_sub(200));
    let near = &file[start..end.min(last + 200)];

    // What the lines have before and after the passage is no difference.
    let changes = capture_diff_slices(Algorithm::Myers, &wanted, near);
    let difference = changes.iter().find(|change| match change.tag() {
        DiffTag::Equal => false,
        DiffTag::Insert => (1..wanted.len()).contains(&change.old_range().start),
        DiffTag::Delete | DiffTag::Replace => true,
    })?;
    let (in_wanted, in_file) = (difference.old_range().start, start + difference.new_range().start);
    let line_at = |at: usize| file[..at].iter().filter(|char| is_break(char)).count() + 1;
    Some(format!(
        "The nearest text starts at line {}:\n{}\nIn line {}, the file has {} where {name} has {}.",
        line_at(start),
        String::from_iter(near).trim_end_matches('\n'),
        line_at(in_file),
        quoted(&file[in_file..]),
        quoted(&wanted[in_wanted..]),
    ))
}

/// The places of the first and last characters of the passage. Spacing is ignored, and each piece
/// that the two texts share votes for the place at which `wanted` would then start.
fn best_place(file: &[char], wanted: &[char]) -> Option<(usize, usize)> {
    let is_ink = |char: &char| !char.is_whitespace();
    let (places, ink): (Vec<usize>, Vec<char>) =
        file.iter().copied().enumerate().filter(|(_, char)| is_ink(char)).unzip();
    let wanted: Vec<char> = wanted.iter().copied().filter(is_ink).collect();
    let size = PIECE.min(wanted.len()).max(1);
    let pieces: HashMap<&[char], usize> = wanted.windows(size).zip(0..).collect();
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (at, piece) in ink.windows(size).enumerate() {
        if let Some(offset) = pieces.get(piece) {
            *votes.entry(at.saturating_sub(*offset)).or_default() += 1;
        }
    }
    let (start, count) = votes.into_iter().max_by_key(|(at, count)| (*count, Reverse(*at)))?;
    let last = (start + wanted.len()).min(places.len()) - 1;
    (4 * count >= pieces.len()).then(|| (places[start], places[last]))
}

/// The start of a text up to its line's end, with what can't be seen written as an escape.
fn quoted(text: &[char]) -> String {
    let line = text.split_inclusive(|char| *char == '\n').next().unwrap_or_default();
    let shown = line.iter().take(QUOTED).map(|char| match char {
        '"' | '\'' | '\\' => char.to_string(),
        _ => char.escape_debug().to_string(),
    });
    format!("`{}`", String::from_iter(shown))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str =
        "a <- 1\r\ntotal <- function(x) {\r\n  sum(x,\u{a0}na.rm = TRUE)\r\n}\r\nb <- 2\r\n";

    fn difference(wanted: &str) -> String {
        hint(FILE, wanted, "old").unwrap().lines().last().unwrap().into()
    }

    #[test]
    fn a_no_break_space_is_spelled_out() {
        assert_eq!(
            hint(FILE, "function(x) {\n  sum(x, na.rm = TRUE)", "old").unwrap(),
            "The nearest text starts at line 2:\ntotal <- function(x) {\n  sum(x,\u{a0}na.rm = TRUE)\n\
             In line 3, the file has `\\u{a0}na.rm = TRUE)\\n` where old has ` na.rm = TRUE)`."
        );
    }

    #[test]
    fn a_stray_space_or_a_wrong_word_is_pointed_at() {
        let stray = "In line 2, the file has `\\n` where old has ` \\n`.";
        assert_eq!(difference("total <- function(x) { \n  sum(x,"), stray);
        let word = "In line 2, the file has `x) {\\n` where old has `y) {`.";
        assert_eq!(difference("total <- function(y) {"), word);
    }

    #[test]
    fn text_that_is_nowhere_near_gets_no_hint() {
        for wanted in ["library(ggplot2)", " \n", "é"] {
            assert_eq!(hint(FILE, wanted, "old"), None);
        }
        assert_eq!(hint("", "a", "old"), None);
    }

    #[test]
    fn any_two_texts_can_be_compared() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |most| {
            String::from_iter((0..rng.usize(..most)).map(|_| ['a', 'é', ' ', '\n'][rng.usize(..4)]))
        };
        assert!((0..5000).filter_map(|_| hint(&text(30), &text(9), "old")).count() > 1000);
    }
}
