//! The references in a formula. Two cells have the same formula, filled down, if their texts agree
//! once each row number is counted from the cell's own.

use std::{collections::HashMap, fmt::Write, ops::RangeInclusive, sync::LazyLock};

use regex::Regex;

/// The cells that one reference stands for. Rows and columns count from 0.
#[derive(Debug, Clone)]
pub(super) struct Area {
    pub text: String,
    pub sheet: Option<String>,
    pub rows: RangeInclusive<u32>,
    pub columns: RangeInclusive<u32>,
    /// Whether the reference points at the same cells from every row.
    pub fixed: bool,
}

pub(super) fn letters(column: u32) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

/// A cell's column and row, and whether the row is fixed. A whole column has no row.
fn corner(text: &str) -> Option<(u32, Option<u32>, bool)> {
    let text = text.strip_prefix('$').unwrap_or(text);
    let (name, row) = text.split_at(text.bytes().take_while(u8::is_ascii_uppercase).count());
    let column = Some(name)
        .filter(|name| (1..=3).contains(&name.len()))?
        .bytes()
        .fold(0, |sum, letter| sum * 26 + u32::from(letter - b'A') + 1)
        - 1;
    let number = if row.is_empty() {
        None
    } else {
        Some(row.strip_prefix('$').unwrap_or(row).parse::<u32>().ok()?.checked_sub(1)?)
    };
    Some((column, number, row.is_empty() || row.starts_with('$')))
}

/// Splits off each word, leaving strings, quoted sheet names and punctuation as they are.
fn pieces(formula: &str) -> impl Iterator<Item = (bool, &str)> {
    let is_word = |char: char| char.is_alphanumeric() || "_.$".contains(char);
    let mut rest = formula;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let length = match first {
            '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
            _ if is_word(first) => rest.find(|char| !is_word(char)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        Some((is_word(first) && !rest.starts_with(['(', '!']), piece))
    })
}

/// The formula with its moving row numbers counted from `row`.
pub(super) fn shape(formula: &str, row: u32, shape: &mut String) {
    shape.clear();
    for (is_word, piece) in pieces(formula) {
        match corner(piece).filter(|_| is_word) {
            Some((column, Some(other), false)) => {
                let _ = write!(shape, "\u{1}{column},{}\u{1}", i64::from(other) - i64::from(row));
            }
            _ if piece == " " => {}
            _ => shape.push_str(piece),
        }
    }
}

/// The formula with each defined name replaced by what it stands for.
pub(super) fn without_names(formula: &str, names: &HashMap<String, String>) -> String {
    pieces(formula)
        .map(|(is_word, piece)| {
            names.get(&piece.to_lowercase()).filter(|_| is_word).map_or(piece, String::as_str)
        })
        .collect()
}

pub(super) fn areas(formula: &str) -> Vec<Area> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#""[^"]*"|(?:'((?:[^']|'')+)'!|([\w.\[\]]+)!)?([\w.$]+)(?::([A-Z0-9$]+))?(\()?"#,
        )
        .expect("valid regex")
    });
    let area = |found: regex::Captures| {
        let first = corner(found.get(3).filter(|_| found.get(5).is_none())?.as_str())?;
        let second =
            found.get(4).map_or_else(|| first.1.map(|_| first), |text| corner(text.as_str()))?;
        Some(Area {
            text: found[0].into(),
            sheet: found.get(1).or(found.get(2)).map(|name| name.as_str().replace("''", "'")),
            rows: first.1.unwrap_or(0)..=second.1.unwrap_or(u32::MAX),
            columns: first.0..=second.0,
            fixed: first.2 && second.2,
        })
    };
    REFERENCE.captures_iter(formula).filter_map(area).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape_of(formula: &str, row: u32) -> String {
        let mut text = String::new();
        shape(formula, row, &mut text);
        text
    }

    #[test]
    fn a_formula_filled_down_keeps_its_shape() {
        assert_eq!(
            shape_of("LOG10(A2)*$B$1+SUM(C$2:C2)&\"A2\"", 1),
            shape_of("LOG10(A9) * $B$1+SUM(C$2:C9)&\"A2\"", 8)
        );
        for other in ["A2*2", "A3*3", "B3*2", "A$3*2"] {
            assert_ne!(shape_of("A2*2", 1), shape_of(other, 2));
        }
    }

    #[test]
    fn references_are_found_outside_strings_and_function_names() {
        let found = areas("IF(AA2>$B$1,\"C3\",LOG10('It''s'!$A$1:$B$5))+SUM(D:D)+PI()+TRUE");
        let summary: Vec<_> = found
            .iter()
            .map(|area| (area.sheet.as_deref(), area.columns.clone(), area.fixed))
            .collect();
        assert_eq!(
            summary,
            [
                (None, 26..=26, false),
                (None, 1..=1, true),
                (Some("It's"), 0..=1, true),
                (None, 3..=3, true)
            ]
        );
        assert_eq!([0, 25, 26, 702].map(letters), ["A", "Z", "AA", "AAA"]);
    }
}
