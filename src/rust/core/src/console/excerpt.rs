//! Picks the lines of a long result that someone would look at first.

use std::sync::LazyLock;

use regex::Regex;

/// A result of up to this many lines is shown whole.
const MAX_LINES: usize = 12;
/// How much of its start and end is shown when nothing in it stands out.
const FIRST_LINES: usize = 7;
const LAST_LINES: usize = 2;

/// What stands out, from the most to the least important, and how many lines of each are wanted.
static SIGNS: LazyLock<[(Regex, usize); 5]> = LazyLock::new(|| {
    [
        // hal's own notes.
        (r"^\[(created|changed|removed|wrote|deleted|Data notes|Drew)\b", 1),
        (r"^\W*(\d+\. )?(Error|Failure|FAILURE|ERROR|FAILED|error(\[\w+\])?:|fatal:)", 5),
        // The head of a table of estimates or tests.
        (r"\b(Estimate|Pr\(>|p[.-]value|[tz] value|std\.error)|^Coefficients:$", 8),
        (r"^\W*(Warning|WARNING)", 2),
        (r"R-squared|^AIC|^Status:", 1),
    ]
    .map(|(pattern, count)| (Regex::new(pattern).expect("the pattern is valid"), count))
});

/// For each of these lines, whether to show it. None may be blank.
pub(super) fn choose(lines: &[&str], failed: bool) -> Vec<bool> {
    // A line that says "1 more line" would take the room of that line.
    if lines.len() <= MAX_LINES + 1 {
        return vec![true; lines.len()];
    }
    let (mut shown, mut room) = (vec![false; lines.len()], MAX_LINES);
    let mut show = |places: std::ops::Range<usize>| {
        for is_shown in shown.iter_mut().take(places.end).skip(places.start) {
            if !*is_shown && room > 0 {
                (*is_shown, room) = (true, room - 1);
            }
        }
    };
    let mut stands_out = false;
    // A test run prints its totals again and again, so only the last count.
    if let Some(at) = lines.iter().rposition(|line| line.starts_with("[ FAIL")) {
        show(at..at + 1);
    }
    for (rank, (sign, count)) in SIGNS.iter().enumerate() {
        for at in (0..lines.len()).filter(|at| sign.is_match(lines[*at])) {
            let is_end = |line: &&&str| line.starts_with("---") || line.starts_with("Backtrace");
            let length = lines[at + 1..].iter().take(count - 1).take_while(|line| !is_end(line));
            show(at..at + 1 + length.count());
            stands_out |= rank == 1 || rank == 2;
        }
    }
    if !stands_out {
        let (first, last) =
            if failed { (LAST_LINES, FIRST_LINES) } else { (FIRST_LINES, LAST_LINES) };
        show(lines.len() - last..lines.len());
        show(0..first);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str) -> Vec<&str> {
        let lines = Vec::from_iter(text.lines());
        let shown = choose(&lines, false);
        lines.into_iter().zip(shown).filter(|(_, shown)| *shown).map(|(line, _)| line).collect()
    }

    #[test]
    fn plain_output_shows_its_start_and_its_end() {
        let text = Vec::from_iter((1..=30).map(|line| line.to_string())).join("\n");
        assert_eq!(excerpt(&text), ["1", "2", "3", "4", "5", "6", "7", "29", "30"]);
    }

    #[test]
    fn a_failure_is_found_among_passes() {
        let passes = "[ FAIL 0 | PASS 1 ]\n".repeat(40);
        let text = format!(
            "{passes}── Failure ('a.R:2'): adds\n1 is not 2\nBacktrace:\n{passes}[ FAIL 1 ]"
        );
        assert_eq!(excerpt(&text), ["── Failure ('a.R:2'): adds", "1 is not 2", "[ FAIL 1 ]"]);
    }
}
