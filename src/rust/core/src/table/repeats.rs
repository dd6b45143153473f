//! Finds the values of a key, and the whole rows, that occur more than once.

use super::{Column, Values, spread};

/// A column is taken for a key if at least this share of its values are distinct.
const DISTINCT: f64 = 0.8;
/// This many rows show whether a column is worth reading to its end.
const SAMPLE: usize = 2000;

/// The rows whose value is also in an earlier row, each with the first row that has it.
pub(super) struct Repeats {
    pairs: Vec<(u32, u32)>,
    /// The number of rows that have a value.
    present: usize,
}

impl Repeats {
    pub fn of(values: Values) -> Self {
        let keys = (0..values.count()).filter_map(|row| Some((row as u32, values.key(row)?)));
        let present = values.count() - values.count_missing();
        // Keys are often in order, and then none repeats.
        if keys.clone().is_sorted_by(|one, next| one.1 < next.1) {
            return Self { pairs: Vec::new(), present };
        }
        let is_same = |one: u32, other: u32| values.key(one as usize) == values.key(other as usize);
        Self { pairs: pairs(keys, present, is_same), present }
    }

    /// Whether the first rows are distinct enough for a key, even if each row was entered twice.
    pub fn may_be_key(values: Values) -> bool {
        let sample = Self::of(values.head(SAMPLE));
        sample.present > 0 && sample.distinct_share(0) >= DISTINCT / 2.0
    }

    /// Whether the values would make a key, once this many repeats were taken out.
    pub fn is_key(&self, dropped: usize) -> bool {
        self.distinct_share(dropped) >= DISTINCT
    }

    fn distinct_share(&self, dropped: usize) -> f64 {
        (self.present - self.pairs.len()) as f64 / (self.present - dropped) as f64
    }

    pub fn extra_rows(&self) -> usize {
        self.pairs.len()
    }

    /// The number of values that repeat.
    pub fn values(&self) -> usize {
        let mut rows = Vec::from_iter(self.pairs.iter().map(|(_, first)| *first));
        rows.sort_unstable();
        rows.dedup();
        rows.len()
    }

    /// How many of the rows that repeat a value repeat an earlier row in all of these columns.
    pub fn whole_rows(&self, columns: &[Column]) -> usize {
        let mut differs = vec![false; self.pairs.len()];
        for Column { values, .. } in columns {
            match *values {
                Values::Integers(all) | Values::Factor { codes: all, .. } => {
                    self.compare(all, &mut differs, i32::eq);
                }
                Values::Doubles(all) => self.compare(all, &mut differs, |one, other| {
                    one == other || one.to_bits() == other.to_bits()
                }),
                Values::Longs(all) => self.compare(all, &mut differs, i64::eq),
                Values::Strings(all) => self.compare(all.handles, &mut differs, usize::eq),
                Values::Unread => {}
            }
        }
        // The rows that differ from the first with their value may still repeat each other.
        let others = self.pairs.iter().zip(&differs).filter(|(_, differs)| **differs);
        let rows = Vec::from_iter(others.map(|((row, _), _)| *row));
        let mut hashes = vec![0u64; rows.len()];
        for Column { values, .. } in columns {
            for (hash, row) in hashes.iter_mut().zip(&rows) {
                *hash = spread(*hash ^ spread(values.key(*row as usize).unwrap_or(u64::MAX)));
            }
        }
        // Two of a million different rows share a hash less than once in ten million tables.
        let is_same = |one: u32, other: u32| hashes[one as usize] == hashes[other as usize];
        let among_others = pairs((0..).zip(hashes.iter().copied()), rows.len(), is_same);
        self.pairs.len() - rows.len() + among_others.len()
    }

    /// Marks each pair of rows whose `values` differ.
    fn compare<T>(&self, values: &[T], differs: &mut [bool], is_same: impl Fn(&T, &T) -> bool) {
        for ((row, first), differs) in self.pairs.iter().zip(differs) {
            *differs |= !is_same(&values[*row as usize], &values[*first as usize]);
        }
    }
}

/// For each of `count` rows, the first row that stores the very same in all of these columns. Rows
/// are counted from 0.
pub fn first_rows(columns: &[Values], count: usize) -> Vec<u32> {
    let stored = |values: &Values, row: u32| match values {
        // A class may keep a value in what would be a missing number.
        Values::Doubles(all) => Some(all[row as usize].to_bits()),
        _ => values.key(row as usize),
    };
    let hash = |row| {
        let add = |hash, values| spread(hash ^ spread(stored(values, row).unwrap_or(u64::MAX)));
        (row, columns.iter().fold(0, add))
    };
    let is_same = |one, other| columns.iter().all(|all| stored(all, one) == stored(all, other));
    let mut first = Vec::from_iter(0..count as u32);
    for (row, earlier) in pairs((0..count as u32).map(hash), count, is_same) {
        first[row as usize] = earlier;
    }
    first
}

/// Each of the `count` items that is the same as an earlier one, with the first of those. An item is
/// its place and a number that is equal for items that are the same.
fn pairs(
    items: impl Iterator<Item = (u32, u64)>,
    count: usize,
    is_same: impl Fn(u32, u32) -> bool,
) -> Vec<(u32, u32)> {
    const FREE: u32 = u32::MAX;
    let bits = (2 * count).max(2).next_power_of_two().ilog2();
    // Each slot has a place and more bits of its hash, which spare most looks at the item itself.
    let mut slots = vec![(FREE, 0u32); 1 << bits];
    let mut found = Vec::new();
    for (place, key) in items {
        let hash = spread(key);
        let (mut slot, check) = ((hash >> (64 - bits)) as usize, (hash >> 8) as u32);
        loop {
            match slots[slot] {
                (FREE, _) => break slots[slot] = (place, check),
                (first, its) if its == check && is_same(first, place) => {
                    break found.push((place, first));
                }
                _ => slot = (slot + 1) & (slots.len() - 1),
            }
        }
    }
    found
}
