//! How a call, its result and a notice are shown.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::Deserialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    excerpt,
    highlight::Highlighter,
    look::{Look, Style},
    visible,
};

/// The columns that the marks take at the left of code and results.
const MARGIN: usize = 4;
/// Where the console's width is not known, a result's lines are cut to this.
const USUAL_WIDTH: usize = 80;

/// The lines that the running call has shown. Its result does not repeat them.
fn shown_lines() -> MutexGuard<'static, BTreeSet<String>> {
    static LINES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Deserialize)]
pub struct Call {
    tool: String,
    title: String,
    body: String,
    diff: bool,
    /// How many of the body's lines to show. With none, all.
    most: Option<usize>,
}

#[derive(Deserialize)]
pub struct Outcome {
    /// Names the call, if the result does not follow it.
    heading: Option<String>,
    output: String,
    failed: bool,
    /// Whether to show it all, and not only the lines that matter.
    whole: bool,
}

impl Call {
    pub fn is_whole(&self) -> bool {
        self.most.is_none_or(|most| self.body.lines().count() <= most)
    }
}

/// Breaks a line after a space where it can, and drops no character.
pub(super) fn fold(line: &str, width: Option<usize>) -> Vec<&str> {
    let (mut pieces, mut rest) = (Vec::new(), line);
    while let Some(end) = width.and_then(|width| overflow(rest, width)) {
        let after_word = rest[..end].rfind(' ').filter(|at| !rest[..*at].trim().is_empty());
        let (piece, after) = rest.split_at(after_word.map_or(end, |at| at + 1));
        pieces.push(piece);
        rest = after;
    }
    pieces.push(rest);
    pieces
}

/// Where the first character starts that does not fit. The very first always does.
fn overflow(text: &str, width: usize) -> Option<usize> {
    let mut used = 0;
    let is_over = |(at, char): &(usize, char)| {
        used += char.width().unwrap_or(1);
        used > width && *at > 0
    };
    text.char_indices().find(is_over).map(|(at, _)| at)
}

impl Look {
    fn inner_width(&self) -> Option<usize> {
        self.width.map(|width| width.saturating_sub(MARGIN))
    }

    pub fn call(&self, Call { tool, title, body, diff, most }: &Call) -> String {
        // A call that was interrupted has had no result.
        shown_lines().clear();
        let name = self.paint(Style::Bold, &format!("{} {}", self.mark("●", "*"), visible(tool)));
        let mut out =
            [name, self.link_files(&visible(title))].join(" ").trim_end().to_owned() + "\n";
        let (body, mut highlighter) = (visible(body), Highlighter::default());
        let (bar, most) =
            (self.paint(Style::Grey, self.mark("│", "|")), most.unwrap_or(usize::MAX));
        for line in body.lines().take(most) {
            let style = match line.bytes().next().filter(|_| *diff) {
                Some(b'+') => Style::Green,
                Some(b'-') => Style::Red,
                Some(b'@') => Style::Grey,
                _ => Style::Plain,
            };
            for (at, piece) in fold(line, self.inner_width()).into_iter().enumerate() {
                let is_r = tool == "eval_r";
                let piece =
                    if is_r { highlighter.push(self, piece) } else { self.paint(style, piece) };
                // The rest of a line has no bar, so that it does not look like a line of its own.
                out += &format!("  {} {piece}\n", if at == 0 { &bar } else { " " });
            }
            highlighter.end_line();
        }
        if let left @ 1.. = body.lines().count().saturating_sub(most) {
            out += &format!("  {bar} {}\n", self.gap(left, ""));
        }
        out
    }

    pub fn result(&self, Outcome { heading, output, failed, whole }: &Outcome) -> String {
        let output = visible(output);
        let before = std::mem::take(&mut *shown_lines());
        let is_news = |line: &&str| {
            let is_for_model = ["[Variables of ", "[In statement ", "[The whole output is in "];
            !line.trim().is_empty()
                && !before.contains(*line)
                && !is_for_model.iter().any(|start| line.starts_with(start))
        };
        let lines = Vec::from_iter(output.lines().filter(|line| *whole || is_news(line)));
        let shown = if *whole { vec![true; lines.len()] } else { excerpt::choose(&lines, *failed) };
        let last_gap = shown.iter().rposition(|is_shown| !is_shown);
        let mut rows = Vec::from_iter(heading.iter().map(|name| visible(name) + ":"));
        let mut skipped = 0;
        for (at, line) in lines.iter().enumerate() {
            if !shown[at] {
                skipped += 1;
                if shown.get(at + 1) != Some(&false) {
                    let hint = if Some(at) == last_gap { ": hal_output()" } else { "" };
                    rows.push(self.gap(std::mem::take(&mut skipped), hint));
                }
                continue;
            }
            let is_note = line.ends_with(']')
                && line.strip_prefix('[').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            let is_about_data = line.starts_with("[Data notes");
            let style = if is_note && !is_about_data {
                Style::Grey
            } else if *failed && line.starts_with("Error") {
                Style::Red
            } else {
                Style::Plain
            };
            // A table is easier to read cut than broken, but a message must be read to its end.
            let room =
                self.inner_width().unwrap_or(USUAL_WIDTH) * if *failed || is_note { 4 } else { 1 };
            let line = if *whole || is_about_data { (*line).into() } else { self.cut(line, room) };
            let pieces = fold(&line, self.inner_width()).into_iter();
            rows.extend(pieces.map(|piece| self.paint(style, &self.link_files(piece))));
        }
        let corner =
            self.paint(if *failed { Style::Red } else { Style::Grey }, self.mark("└", "="));
        let row = |(at, row)| format!("  {} {row}\n", if at == 0 { &corner } else { " " });
        rows.iter().enumerate().map(row).collect()
    }

    /// A line of what a running call prints.
    pub fn progress(&self, line: &str) -> String {
        let line = visible(line);
        shown_lines().insert(line.clone());
        let line = self.cut(&line, self.inner_width().unwrap_or(USUAL_WIDTH));
        self.paint(Style::Grey, &format!("  {} {line}", self.mark("┊", ":"))) + "\n"
    }

    /// How long a wait has been, and a word on what is happening.
    pub fn clock(&self, seconds: f64, doing: &str) -> String {
        let frames = Vec::from_iter(self.mark("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "-\\|/").chars());
        let frame = frames[(seconds * 10.0) as usize % frames.len()];
        let text = format!("{frame} {} s {}", seconds as u64, visible(doing.trim()));
        self.paint(Style::Grey, &self.cut(&text, self.inner_width().unwrap_or(USUAL_WIDTH)))
    }

    /// Goes back over a line that holds this text. RStudio knows no code for that.
    pub fn rub_out(styled: &str) -> String {
        format!("\r{}\r", " ".repeat(super::look::width_of(styled)))
    }

    /// Text that fits the console.
    pub fn notice(&self, text: &str, style: &str) -> String {
        let style = match style {
            "quiet" => Style::Grey,
            "bold" => Style::Bold,
            _ => Style::Plain,
        };
        let text = visible(text);
        let pieces = text.split('\n').flat_map(|line| fold(line, self.width));
        Vec::from_iter(pieces.map(|piece| self.paint(style, &self.link_files(piece)))).join("\n")
    }

    fn gap(&self, lines: usize, hint: &str) -> String {
        let text = format!(
            "{} {lines} more line{}{hint}",
            self.mark("…", "..."),
            if lines == 1 { "" } else { "s" }
        );
        self.paint(Style::Grey, &self.cut(&text, self.inner_width().unwrap_or(USUAL_WIDTH)))
    }

    fn cut(&self, line: &str, width: usize) -> String {
        let dots = self.mark("…", "...");
        match overflow(line, width).and_then(|_| overflow(line, width.saturating_sub(dots.width())))
        {
            Some(end) => [&line[..end], dots].concat(),
            None => line.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_keeps_every_character() {
        assert_eq!(fold("one two three", Some(8)), ["one two ", "three"]);
        assert_eq!(fold("  abcdef日本", Some(4)), ["  ab", "cdef", "日本"]);
        assert_eq!(fold("日本", Some(0)), ["日", "本"]);
    }

    #[test]
    fn a_long_result_says_where_the_rest_is() {
        let output = Vec::from_iter((1..=30).map(|line| line.to_string())).join("\n");
        let outcome = Outcome { heading: None, output, failed: false, whole: false };
        let shown = Look::default().result(&outcome);
        assert!(shown.starts_with("  = 1\n    2\n"));
        assert!(shown.ends_with("    7\n    ... 21 more lines: hal_output()\n    29\n    30\n"));
    }
}
