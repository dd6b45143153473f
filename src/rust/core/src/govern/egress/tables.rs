//! Secrets that stand under their name: in a named vector, a data frame or a matrix as R prints
//! them, and in CSV, Markdown and `tribble()`.

use std::ops::Range;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    names::{Class, is_name_char},
    scanner::Finding,
};

/// A longer line is not taken for a table's header.
pub(super) const MAX_LINE: usize = 4000;

#[derive(Clone, Copy)]
struct Line<'a> {
    /// Its place in the whole text.
    start: usize,
    text: &'a str,
}

impl Line<'_> {
    /// The place in the whole text of `part`, without its spaces and quotes.
    fn cell(&self, part: Range<usize>) -> Range<usize> {
        let padded = &self.text[part.clone()];
        let start = self.start + part.start + padded.len() - padded.trim_start().len();
        match padded.trim().as_bytes() {
            [b'"', inside @ .., b'"'] => start + 1..start + 1 + inside.len(),
            bare => start..start + bare.len(),
        }
    }
}

fn lines_from(text: &str, mut start: usize) -> impl Iterator<Item = Line<'_>> + Clone {
    text[start..].split_inclusive('\n').map(move |whole| {
        let line = Line { start, text: whole.trim_end_matches(['\r', '\n']) };
        start += whole.len();
        line
    })
}

/// The place of each cell of each row, the header first.
type Cells = Vec<Vec<Range<usize>>>;

/// Adds the secrets of the table whose header holds the place `at`, if there is such a table.
/// Returns the place up to which no other table needs to be looked for.
pub(super) fn find(text: &str, at: usize, findings: &mut Vec<Finding>) -> usize {
    let near = at.saturating_sub(MAX_LINE);
    let start =
        memchr::memrchr(b'\n', &text.as_bytes()[near..at]).map_or(0, |found| near + found + 1);
    let end = memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |found| at + found);
    if end - start > MAX_LINE || end == text.len() {
        return end;
    }
    let lines = lines_from(text, start);
    let Some(cells) = delimited(lines.clone()).or_else(|| aligned(lines)) else { return end };
    let bytes = text.as_bytes();
    for (column, name) in cells[0].iter().enumerate() {
        let class = Class::of(&bytes[name.clone()]);
        let Some(class) = (if cells.len() > 2 { class.and_then(Class::for_column) } else { class })
        else {
            continue;
        };
        let secrets = cells[1..]
            .iter()
            .map(|row| row[column].clone())
            .filter(|cell| class.accepts(&bytes[cell.clone()]));
        findings.extend(secrets.map(|cell| Finding::labelled(name.clone(), cell, class.kind())));
    }
    cells.iter().flatten().map(|cell| cell.end).fold(end, usize::max)
}

fn is_column_name(name: &str) -> bool {
    name.bytes().all(|byte| is_name_char(byte) || !byte.is_ascii() || b" -`$~".contains(&byte))
}

/// A table whose cells are parted by commas, semicolons, tabs or bars.
fn delimited<'a>(mut lines: impl Iterator<Item = Line<'a>>) -> Option<Cells> {
    let first = without_line_number(lines.next()?);
    // The lines of a `tribble()` end in commas, and its names start with `~`.
    let is_tribble = first.text.trim_start().starts_with('~');
    let tidied = |line: Line<'a>| Line {
        text: if is_tribble { line.text.trim_end_matches([',', ' ']) } else { line.text },
        ..line
    };
    let header = tidied(first);
    let delimiter = header.text.chars().find(|char| ",;\t|".contains(*char))?;
    let names = fields(header, delimiter);
    let name_of =
        |name: &Range<usize>| &header.text[name.start - header.start..name.end - header.start];
    // Code and prose put a space after a comma, and may end a line with one.
    let is_list = delimiter != '|'
        && !is_tribble
        && (header.text.contains(&format!("{delimiter} "))
            || header.text.ends_with(delimiter)
            || header.text.starts_with('\t'));
    if is_list || !names.iter().map(name_of).all(is_column_name) {
        return None;
    }
    let count = names.len();
    let rows = lines
        .map(|line| fields(tidied(without_line_number(line)), delimiter))
        .take_while(|row| row.len() == count);
    Some(std::iter::once(names).chain(rows).collect())
}

/// A line without the number and the tab that `view` puts before it.
fn without_line_number(line: Line) -> Line {
    let is_number = |text: &str| text.trim_start().parse::<u64>().is_ok();
    match line.text.split_once('\t') {
        Some((number, text)) if is_number(number) => {
            Line { start: line.start + number.len() + 1, text }
        }
        _ => line,
    }
}

fn fields(line: Line, delimiter: char) -> Vec<Range<usize>> {
    let (mut fields, mut start, mut in_quotes) = (Vec::new(), 0, false);
    for (at, char) in line.text.char_indices() {
        in_quotes ^= char == '"';
        if char == delimiter && !in_quotes {
            fields.push(line.cell(start..at));
            start = at + 1;
        }
    }
    fields.push(line.cell(start..line.text.len()));
    fields
}

/// A table as R prints it: all its lines are equally wide, and spaces part the columns in each.
fn aligned<'a>(mut lines: impl Iterator<Item = Line<'a>>) -> Option<Cells> {
    let (header, first) = (lines.next()?, lines.next()?);
    // The last line of a result may have lost the spaces at its end.
    let mut lines = lines.peekable();
    let width = header.text.width();
    let fits = |line: &Line, is_last: bool| {
        line.text.width() == width || (is_last && line.text.width() < width)
    };
    let is_padded = header.text.ends_with(' ') || unprefixed(header).starts_with(' ');
    if !is_padded || !fits(&first, lines.peek().is_none()) || !is_column_name(unprefixed(header)) {
        return None;
    }
    let mut rows = vec![header, first];
    let is_vector = is_named_vector(header, first);
    // A data frame goes on until the header of its next columns, which has no row name.
    let indent = |line: &Line| unprefixed(*line).bytes().take_while(|byte| *byte == b' ').count();
    let has_types = unprefixed(first).trim_start().starts_with('<');
    if !is_vector && !has_types && indent(&first) >= indent(&header) {
        return None;
    }
    while let Some(line) = lines.next().filter(|_| !is_vector) {
        let is_next_header = indent(&line) > 0
            && !unprefixed(line)
                .trim_start()
                .starts_with(|first: char| first.is_ascii_digit() || "[-".contains(first));
        if !fits(&line, lines.peek().is_none()) || is_next_header || line.text.starts_with("# ") {
            break;
        }
        rows.push(line);
    }
    let columns = columns(&rows, width, is_vector, has_types)?;
    Some(rows.iter().map(|row| cells(*row, &columns)).collect())
}

/// A line's text without the mark that knitr or reprex puts before output.
fn unprefixed(line: Line<'_>) -> &str {
    line.text.strip_prefix("## ").or(line.text.strip_prefix("#> ")).unwrap_or(line.text)
}

/// R puts a space after the last name of a vector, and ends each value where its name ends.
fn is_named_vector(header: Line, values: Line) -> bool {
    let (names, values) = (filled(header).collect::<Vec<_>>(), filled(values).collect::<Vec<_>>());
    let ends_at =
        |line: &[bool], at: usize| line.get(at) == Some(&true) && line.get(at + 1) != Some(&true);
    names.ends_with(&[true, false])
        && values.len() + 1 >= names.len()
        && ends_at(&values, names.len() - 2)
        && (0..names.len()).all(|at| {
            !ends_at(&names, at) || ends_at(&values, at) || names.get(at + 2) == Some(&true)
        })
}

/// For each place across the screen, whether the line shows something there.
fn filled(line: Line<'_>) -> impl Iterator<Item = bool> {
    let prefix = line.text.len() - unprefixed(line).len();
    let rest = unprefixed(line)
        .chars()
        .flat_map(|char| std::iter::repeat_n(char != ' ', char.width().unwrap_or(0)));
    std::iter::repeat_n(false, prefix).chain(rest)
}

/// The places across the screen that each named column takes up.
fn columns(
    rows: &[Line],
    width: usize,
    is_vector: bool,
    has_types: bool,
) -> Option<Vec<Range<usize>>> {
    let mut used = vec![false; width];
    for row in rows {
        used.iter_mut().zip(filled(*row)).for_each(|(used, filled)| *used |= filled);
    }
    let mut header: Vec<bool> = filled(rows[0]).collect();
    header.resize(width, false);
    let mut spans = Vec::new();
    let mut start = 0;
    for stretch in used.chunk_by(|one, next| one == next) {
        if stretch[0] {
            spans.push(start..start + stretch.len());
        }
        start += stretch.len();
    }
    let is_named = |span: &Range<usize>| header[span.clone()].contains(&true);
    // The first span of a data frame holds the names of its rows.
    if !is_vector && is_named(spans.first()?) {
        return None;
    }
    // A span with no name is a piece of a value that has spaces. A tibble and a matrix of strings
    // set their text to the left, so there it continues a column. Elsewhere it starts one.
    let to_left = (has_types && !rows[1].text.contains("<char>"))
        || (!is_vector && rows[1].text.contains('"'));
    let mut columns: Vec<Range<usize>> = Vec::new();
    let mut unnamed_start = None;
    for span in spans.into_iter().skip(usize::from(!is_vector)) {
        match columns.last_mut() {
            _ if is_named(&span) => {
                columns.push(unnamed_start.take().unwrap_or(span.start)..span.end)
            }
            Some(last) if to_left => last.end = span.end,
            _ => unnamed_start = unnamed_start.or(Some(span.start)),
        }
    }
    Some(columns)
}

fn cells(row: Line, columns: &[Range<usize>]) -> Vec<Range<usize>> {
    let offsets: Vec<usize> = row
        .text
        .char_indices()
        .flat_map(|(at, char)| std::iter::repeat_n(at, char.width().unwrap_or(0)))
        .collect();
    let offset = |place: usize| offsets.get(place).copied().unwrap_or(row.text.len());
    columns.iter().map(|column| row.cell(offset(column.start)..offset(column.end))).collect()
}
