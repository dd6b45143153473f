//! What an analyst would check first in a table: what is odd in it, and what a step did to it.
//!
//! The columns are borrowed from the host, and nothing here copies one.

mod change;
mod notes;
mod repeats;
mod text;

pub use change::{Fact, compare};
pub use notes::notes;
pub use repeats::first_rows;

/// R's missing integer.
const NA: i32 = i32::MIN;
/// A list in a note names at most this many things.
const MAX_LISTED: usize = 6;

pub struct Table<'a> {
    pub name: String,
    pub rows: usize,
    pub columns: Vec<Column<'a>>,
}

impl Table<'_> {
    pub fn is_vector(&self) -> bool {
        matches!(&self.columns[..], [only] if only.name.is_empty())
    }
}

#[derive(Clone)]
pub struct Column<'a> {
    /// Empty for a vector that is in no table.
    pub name: String,
    pub class: String,
    pub values: Values<'a>,
}

#[derive(Clone, Copy)]
pub enum Values<'a> {
    Integers(&'a [i32]),
    Doubles(&'a [f64]),
    /// 64-bit integers, of which the least is the missing one.
    Longs(&'a [i64]),
    Strings(Strings<'a>),
    /// Each code is a place in `levels`, counted from 1.
    Factor {
        codes: &'a [i32],
        levels: Strings<'a>,
    },
    /// A list, a matrix, or a vector whose values have yet to be computed.
    Unread,
}

/// Strings as the host holds them: equal ones have the same handle.
#[derive(Clone, Copy)]
pub struct Strings<'a> {
    pub handles: &'a [usize],
    pub missing: usize,
    pub read: fn(usize) -> String,
}

impl<'a> Values<'a> {
    pub fn count(self) -> usize {
        match self {
            Self::Integers(values) | Self::Factor { codes: values, .. } => values.len(),
            Self::Doubles(values) => values.len(),
            Self::Longs(values) => values.len(),
            Self::Strings(strings) => strings.handles.len(),
            Self::Unread => 0,
        }
    }

    /// The first `rows` values, or all if there are fewer.
    fn head(self, rows: usize) -> Self {
        let rows = rows.min(self.count());
        match self {
            Self::Integers(values) => Self::Integers(&values[..rows]),
            Self::Doubles(values) => Self::Doubles(&values[..rows]),
            Self::Longs(values) => Self::Longs(&values[..rows]),
            Self::Strings(all) => Self::Strings(Strings { handles: &all.handles[..rows], ..all }),
            Self::Factor { codes, levels } => Self::Factor { codes: &codes[..rows], levels },
            Self::Unread => self,
        }
    }

    /// A number that is the same for equal values. `None` for a missing one.
    #[inline]
    fn key(&self, row: usize) -> Option<u64> {
        match self {
            Self::Integers(values) | Self::Factor { codes: values, .. } => {
                (values[row] != NA).then_some(values[row] as u64)
            }
            // Adding zero makes a negative zero positive.
            Self::Doubles(values) => (!values[row].is_nan()).then(|| (values[row] + 0.0).to_bits()),
            Self::Longs(values) => (values[row] != i64::MIN).then_some(values[row] as u64),
            Self::Strings(Strings { handles, missing, .. }) => {
                (handles[row] != *missing).then_some(handles[row] as u64)
            }
            Self::Unread => None,
        }
    }

    pub fn count_missing(self) -> usize {
        fn count<T>(values: &[T], is_missing: impl Fn(&T) -> bool) -> usize {
            values.iter().filter(|value| is_missing(value)).count()
        }
        match self {
            Self::Integers(values) | Self::Factor { codes: values, .. } => {
                count(values, |value| *value == NA)
            }
            Self::Doubles(values) => count(values, |value| value.is_nan()),
            Self::Longs(values) => count(values, |value| *value == i64::MIN),
            Self::Strings(strings) => count(strings.handles, |one| *one == strings.missing),
            Self::Unread => 0,
        }
    }
}

/// Spreads a key's bits upwards, so that the top ones can index a table.
fn spread(key: u64) -> u64 {
    (key ^ key >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// "a, b, c and 4 more"
fn listed(items: &[impl AsRef<str>]) -> String {
    let shown = Vec::from_iter(items.iter().take(MAX_LISTED).map(AsRef::as_ref)).join(", ");
    match items.len().saturating_sub(MAX_LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// "1 row", "2 rows"
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
