//! Picks what to show of a running call's output.

use std::time::Duration;

use super::look::unstyled;

/// A call that ends sooner than this shows only its result.
pub const QUIET_TIME: Duration = Duration::from_millis(500);
/// Of what has come since the last look, only the end is shown, so that a flood costs little.
pub const MAX_BYTES: usize = 8 << 10;
const MAX_LINES: usize = 6;

#[derive(Default)]
pub struct Progress {
    waiting: Vec<u8>,
    /// The last line of a burst.
    latest: String,
}

impl Progress {
    pub fn push(&mut self, bytes: &[u8]) {
        self.waiting.extend(&bytes[bytes.len().saturating_sub(MAX_BYTES)..]);
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_BYTES));
    }

    /// The lines that have ended since this was called before. A burst of more than a few is most
    /// often one printed value, and is left for the result to show.
    pub fn take_lines(&mut self) -> Vec<String> {
        let end = self.waiting.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let text = String::from_utf8_lossy(self.waiting.drain(..end).as_slice()).into_owned();
        let lines = text.lines().rev().map(as_drawn).filter(|line| !line.trim().is_empty());
        let mut lines = Vec::from_iter(lines.take(MAX_LINES + 1));
        if lines.len() > MAX_LINES {
            self.latest = lines.swap_remove(0);
            lines.clear();
        } else if !lines.is_empty() {
            self.latest.clear();
        }
        lines.reverse();
        lines
    }

    /// The line that has not ended, such as a progress bar, or else the end of the last burst.
    pub fn open_line(&self) -> String {
        let open = as_drawn(&String::from_utf8_lossy(&self.waiting));
        if open.is_empty() { self.latest.clone() } else { open }
    }
}

/// What is left of a line that has been drawn over and over.
fn as_drawn(line: &str) -> String {
    unstyled(line.rsplit('\r').find(|part| !part.trim().is_empty()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_lines_come_once_and_a_bar_shows_its_last_state() {
        let mut progress = Progress::default();
        progress.push(b"a\r\n\n\x1b[1mb\x1b[0m\n\r 10%\r 2");
        assert_eq!(progress.take_lines(), ["a", "b"]);
        progress.push(b"0%");
        assert_eq!((progress.take_lines().len(), &*progress.open_line()), (0, " 20%"));
        progress.push("x\n".repeat(100_000).as_bytes());
        assert_eq!((progress.take_lines().len(), &*progress.open_line()), (0, "x"));
    }
}
