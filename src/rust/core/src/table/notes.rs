//! Data notes: the few facts about a table that would make a plain analysis of it wrong. Each is a
//! count that can be checked, and none is a guess at what the data means.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Column, NA, Table, Values, counted, listed, repeats::Repeats, text::Levels};
use crate::govern::egress::may_name_secret;

/// Of a larger table only the first rows and columns are read, and the notes say so.
const MAX_CELLS: usize = 20_000_000;
const MAX_ROWS: usize = 1_000_000;
const MAX_COLUMNS: usize = 500;
/// At most this many columns are searched for repeats.
const MAX_KEYS: usize = 2;
/// At most this many columns get a note of their own.
const MAX_NOTED_COLUMNS: usize = 8;

/// The notes on a table, which for most tables is none.
pub fn notes(table: &Table) -> Vec<String> {
    let width = table.columns.len().min(MAX_COLUMNS);
    let rows = table.rows.min(MAX_ROWS).min(MAX_CELLS / width.max(1));
    let mut columns = table.columns[..width].to_vec();
    columns.iter_mut().for_each(|column| column.values = column.values.head(rows));

    let (mut odd, mut missing) = (Vec::new(), Vec::new());
    for column in &columns {
        let (notes, count) = column_notes(column);
        if !notes.is_empty() {
            odd.push((&column.name, format!("{} {}", column.name, notes.join(" and "))));
        }
        missing.extend((count > 0).then(|| format!("{} ({count})", column.name)));
    }
    let mut notes = repeat_notes(&columns, width == table.columns.len());
    let unnoted = odd.split_off(odd.len().min(MAX_NOTED_COLUMNS));
    notes.extend(odd.into_iter().map(|(_, note)| note));
    if !unnoted.is_empty() {
        let names = Vec::from_iter(unnoted.into_iter().map(|(name, _)| name));
        notes.push(format!("more such oddities in {}", listed(&names)));
    }
    if !missing.is_empty() {
        notes.push(format!("NA in {}", listed(&missing)));
    }
    if !notes.is_empty() && (rows < table.rows || width < table.columns.len()) {
        notes.push(format!("only the first {rows} rows of {} were read", counted(width, "column")));
    }
    notes
}

/// What is odd in a column, and how many of its values are missing.
fn column_notes(column: &Column) -> (Vec<String>, usize) {
    let is_measure = ["numeric", "integer", "haven_labelled"].contains(&column.class.as_str());
    let may_quote = !is_key_name(&column.name) && !may_name_secret(&column.name);
    let number = |value: &i32| if *value == NA { f64::NAN } else { f64::from(*value) };
    match column.values {
        Values::Doubles(values) if is_measure && may_quote => number_notes(values.iter().copied()),
        Values::Integers(values) if is_measure && may_quote => {
            number_notes(values.iter().map(number))
        }
        values => match Levels::of(values) {
            Some(levels) => {
                (levels.notes(matches!(values, Values::Factor { .. }), may_quote), levels.missing)
            }
            None => (Vec::new(), values.count_missing()),
        },
    }
}

/// Names the values that surveys and instruments use for "missing", if they lie apart from the rest.
fn number_notes(values: impl Iterator<Item = f64>) -> (Vec<String>, usize) {
    let (mut least, mut most, mut missing, mut count) = (f64::INFINITY, f64::NEG_INFINITY, 0, 0);
    let (mut codes, mut infinite) = (BTreeMap::<i64, usize>::new(), 0);
    for value in values {
        count += 1;
        // The range only grows, so a value within it can never turn out to be apart.
        if value >= least && value <= most {
        } else if value.is_nan() {
            missing += 1;
        } else if value.is_infinite() {
            infinite += 1;
        } else if is_code(value) {
            *codes.entry(value as i64).or_default() += 1;
        } else {
            (least, most) = (least.min(value), most.max(value));
        }
    }
    let is_apart = |code: f64| {
        (code < 0.0 && least >= 0.0) || (least - code).max(code - most) > (most - least) * 0.5
    };
    let apart = Vec::from_iter(codes.iter().filter(|(code, _)| is_apart(**code as f64)));
    let is_rest = |code: &&i64| !is_apart(**code as f64);
    let rest = codes.keys().filter(is_rest).map(|code| *code as f64);
    let (from, to) = rest.fold((least, most), |(from, to), code| (from.min(code), to.max(code)));
    let mut notes = Vec::new();
    // In a handful of values, any one may stand apart by chance.
    let apart_count: usize = apart.iter().map(|(_, count)| **count).sum();
    if least < most && apart_count > 0 && (apart_count > 1 || count >= 20) {
        let codes =
            apart.iter().map(|(code, count)| format!("{code} in {}", counted(**count, "row")));
        let (codes, from, to) = (listed(&Vec::from_iter(codes)), rounded(from), rounded(to));
        notes.push(format!("is {codes}, and otherwise {from} to {to}"));
    }
    notes.extend((infinite > 0).then(|| format!("is infinite in {}", counted(infinite, "row"))));
    (notes, missing)
}

fn is_code(value: f64) -> bool {
    const SIZES: [f64; 9] = [97., 98., 99., 997., 998., 999., 9998., 9999., 99999.];
    SIZES.contains(&value.abs()) || [-9., -77., -88., 999_999., -999_999.].contains(&value)
}

/// A number to four significant digits, or else to a whole one.
fn rounded(value: f64) -> f64 {
    let digits = if value.abs() >= 1000.0 { format!("{value:.0}") } else { format!("{value:.3e}") };
    digits.parse().unwrap_or(value)
}

/// Repeats count only in a table that has a key. In any other, rows may well be equal by chance.
fn repeat_notes(columns: &[Column], has_all_columns: bool) -> Vec<String> {
    let is_named_key = |at: usize, column: &Column| {
        is_key_name(&column.name) || (at == 0 && matches!(column.values, Values::Strings(_)))
    };
    let mut keys =
        Vec::from_iter(columns.iter().zip(0..).map(|(one, at)| (one, is_named_key(at, one))));
    keys.sort_by_key(|(_, is_named)| !is_named);
    let rows = columns.iter().map(|column| column.values.count()).max().unwrap_or(0);
    let can_compare = has_all_columns
        && columns.len() > 1
        && columns.iter().all(|column| column.values.count() == rows);

    let likely = keys.into_iter().filter(|(column, _)| Repeats::may_be_key(column.values));
    // Only the first key counts. A later one that repeats refers to the rows of another table.
    let key = likely.take(MAX_KEYS).find_map(|(column, is_named)| {
        // With no name to go by, it takes more than a few rows to tell a key from a measurement.
        let repeats =
            (is_named || (rows >= 100 && columns.len() > 2)).then(|| Repeats::of(column.values))?;
        let whole = if can_compare { repeats.whole_rows(columns) } else { 0 };
        repeats.is_key(whole).then_some((column, is_named, repeats, whole))
    });
    let Some((column, is_named, repeats, whole)) = key else { return Vec::new() };
    // Rows that have no key were not compared.
    let least = if column.values.count_missing() > 0 { "at least " } else { "" };
    let verb = if whole == 1 { "repeats" } else { "repeat" };
    let mut notes = Vec::from_iter(
        (whole > 0).then(|| format!("{least}{} {verb} an earlier row", counted(whole, "row"))),
    );
    if is_named && repeats.extra_rows() > whole {
        let (values, extra) = (counted(repeats.values(), "value"), repeats.extra_rows());
        notes.push(format!("{} repeats {values}, in {}", column.name, counted(extra, "extra row")));
    }
    notes
}

fn is_key_name(name: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u:(^|[_. ])(id|key|uuid|sku|code|no|number)$|^id[_. ])|[a-z]I[Dd]$")
            .expect("valid regex")
    });
    KEY.is_match(name)
}
