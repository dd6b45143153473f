//! What is odd in a column of text: blanks, spellings of one value, and numbers.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{Values, counted, listed, spread};

/// A column of strings is read only until it has shown this many distinct ones.
const MAX_DISTINCT: usize = 2000;
/// With more distinct values than this a column is not a category, and its values are not quoted.
const MAX_QUOTED_LEVELS: usize = 50;
/// What people type for a missing value.
const BLANKS: [&str; 6] = ["", "NA", "N/A", "n/a", "NULL", "#N/A"];

/// The distinct values of a column, each with its count, the most common first.
pub(super) struct Levels {
    levels: Vec<(String, usize)>,
    /// The number of rows that were read, if that is not all of them.
    only_rows: Option<usize>,
    pub missing: usize,
}

impl Levels {
    pub fn of(values: Values) -> Option<Self> {
        let (mut levels, mut only_rows) = (Vec::new(), None);
        match values {
            Values::Factor { codes, levels: names } if names.handles.len() <= MAX_DISTINCT => {
                let mut counts = vec![0; names.handles.len() + 1];
                for code in codes {
                    counts.get_mut(*code as usize).into_iter().for_each(|count| *count += 1);
                }
                let used = names.handles.iter().zip(&counts[1..]).filter(|(_, count)| **count > 0);
                levels.extend(used.map(|(name, count)| ((names.read)(*name), *count)));
            }
            Values::Strings(strings) => {
                const BITS: u32 = (4 * MAX_DISTINCT).next_power_of_two().ilog2();
                let (mut slots, mut used) = (vec![(0, 0); 1 << BITS], Vec::new());
                for (row, &handle) in strings.handles.iter().enumerate() {
                    let mut slot = (spread(handle as u64) >> (64 - BITS)) as usize;
                    while slots[slot].0 != handle && slots[slot].1 > 0 {
                        slot = (slot + 1) & ((1 << BITS) - 1);
                    }
                    if slots[slot].1 == 0 {
                        if used.len() == MAX_DISTINCT {
                            only_rows = Some(row);
                            break;
                        }
                        used.push(slot);
                    }
                    slots[slot] = (handle, slots[slot].1 + 1);
                }
                let found = used.into_iter().map(|slot| slots[slot]);
                let present = found.filter(|(handle, _)| *handle != strings.missing);
                levels.extend(present.map(|(handle, count)| ((strings.read)(handle), count)));
            }
            _ => return None,
        }
        levels.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let missing = match only_rows {
            Some(_) => values.count_missing(),
            None => values.count() - total(&levels),
        };
        Some(Self { levels, only_rows, missing })
    }

    /// What is odd, as phrases. Only with `may_quote` do they hold any of the column's values.
    pub fn notes(&self, is_factor: bool, may_quote: bool) -> Vec<String> {
        let (blanks, filled): (Vec<_>, Vec<_>) =
            self.levels.iter().cloned().partition(|(text, _)| BLANKS.contains(&text.trim()));
        let is_category = filled.len() <= MAX_QUOTED_LEVELS && total(&filled) >= 2 * filled.len();
        let notes = [
            may_quote.then(|| numbers(&filled, is_factor)).flatten(),
            spellings(&filled, may_quote && is_category),
            (!blanks.is_empty()).then(|| format!("holds the text {}", listed(&quoted(&blanks)))),
        ];
        let extent =
            self.only_rows.map_or(String::new(), |rows| format!(" (in its first {rows} rows)"));
        notes.into_iter().flatten().map(|note| note + &extent).collect()
    }
}

/// Says so if nearly all the values are numbers.
fn numbers(levels: &[(String, usize)], is_factor: bool) -> Option<String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+(]?[$€£]?(?:[0-9]+(?:,[0-9]+)*(?:\.[0-9]+)?|\.[0-9]+)[%)]?$")
            .expect("valid regex")
    });
    let (numbers, others): (Vec<_>, Vec<_>) = levels
        .iter()
        .cloned()
        .partition(|(text, _)| text.len() <= 24 && NUMBER.is_match(text.trim()));
    // A postal code keeps its leading zero only as text, and a few levels are the names of groups.
    let is_label = |text: &str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_whole = |text: &str| text.parse::<u32>().is_ok();
    let are_groups =
        is_factor && others.is_empty() && numbers.iter().all(|(text, _)| is_whole(text));
    if numbers.len() < 3
        || total(&numbers) < 4 * total(&others)
        || others.len() > numbers.len()
        || are_groups
        || numbers.iter().any(|(text, _)| is_label(text))
    {
        return None;
    }
    let marks = [",", "$", "€", "£", "%", "("].into_iter();
    let marks =
        Vec::from_iter(marks.filter(|mark| numbers.iter().any(|(text, _)| text.contains(mark))));
    let mut note = format!("holds numbers as {}", if is_factor { "factor levels" } else { "text" });
    if !marks.is_empty() {
        note += &format!(", written with \"{}\"", marks.join("\" \""));
    }
    if !others.is_empty() {
        note += &format!(", and also {}", listed(&quoted(&others)));
    }
    Some(note)
}

/// Says which values differ only in their capitals or spaces.
fn spellings(levels: &[(String, usize)], may_quote: bool) -> Option<String> {
    let mut groups: BTreeMap<String, Vec<(String, usize)>> = BTreeMap::new();
    for level in levels {
        let plain = Vec::from_iter(level.0.split_whitespace()).join(" ");
        // In a code as short as a genotype, capitals have a meaning.
        let plain = if plain.chars().count() > 2 { plain.to_lowercase() } else { plain };
        groups.entry(plain).or_default().push(level.clone());
    }
    let groups = Vec::from_iter(groups.into_values().filter(|group| group.len() > 1));
    if groups.is_empty() {
        return None;
    }
    if !may_quote {
        let values = counted(groups.len(), "value");
        return Some(format!("has {values} with spellings that differ in case or spaces"));
    }
    let groups = Vec::from_iter(groups.iter().map(|group| quoted(group).join(" / ")));
    Some(format!("has the spellings {}", listed(&groups)))
}

/// A value that is too long to quote whole is not quoted, since a part could be half a secret.
fn quoted(levels: &[(String, usize)]) -> Vec<String> {
    let quote = |(text, count): &(String, usize)| match text.len() {
        ..=40 => format!("{text:?} ({count})"),
        _ => format!("a long text ({count})"),
    };
    levels.iter().map(quote).collect()
}

fn total(levels: &[(String, usize)]) -> usize {
    levels.iter().map(|(_, count)| count).sum()
}
