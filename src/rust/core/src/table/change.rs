//! What a step did to a table or a vector, judged by what it was before or was made from.

use std::collections::{HashMap, HashSet};

use super::{Column, NA, Table, Values, counted, listed};

/// The values of a larger table are not looked at.
const MAX_CELLS: usize = 50_000_000;

/// The first day of the year 1000, as R counts days.
const YEAR_1000: f64 = -354_285.0;

pub struct Fact {
    pub text: String,
    /// Whether it says more than names, types and sizes.
    pub is_data: bool,
}

/// `old` is what had the same name before. `sources` are the others that the code made `new` from.
pub fn compare(new: &Table, old: Option<&Table>, sources: &[Table]) -> Vec<Fact> {
    let all_earlier = Vec::from_iter(old.into_iter().chain(sources).flat_map(|one| &one.columns));
    // Of two columns with one name, the first is kept.
    let earlier: HashMap<&str, &Column> =
        all_earlier.iter().rev().map(|column| (column.name.as_str(), *column)).collect();
    let before = |column: &Column| earlier.get(column.name.as_str()).copied();
    let is_vector = new.is_vector();

    let mut facts = Vec::new();
    let mut add = |is_data, label: &str, items: Vec<String>| {
        if !items.is_empty() {
            facts.push(Fact { text: format!("{label}{}", listed(&items)), is_data });
        }
    };
    let each = |describe: &dyn Fn(&Column) -> Option<String>| {
        Vec::from_iter(new.columns.iter().filter_map(describe))
    };
    let tables = sources.iter().filter(|table| !table.is_vector());
    match old {
        _ if is_vector => {}
        Some(old) => {
            let resized = format!("{} to {}", counted(old.rows, "row"), new.rows);
            add(false, "", Vec::from_iter((old.rows != new.rows).then_some(resized)));
            add(false, "added ", lacking(&new.columns, &old.columns));
            add(false, "removed ", lacking(&old.columns, &new.columns));
        }
        None => {
            let size = |table: &Table| format!("{} ({})", table.name, counted(table.rows, "row"));
            add(false, "from ", tables.map(size).collect());
            let added = each(&|column| before(column).is_none().then(|| column.name.clone()));
            add(false, "added ", added);
        }
    }
    let retyped = |column: &Column| {
        let was = &before(column).filter(|was| !is_vector && was.class != column.class)?.class;
        Some(format!("{} from {was} to {}", column.name, column.class))
    };
    add(false, "", each(&retyped));
    if new.rows.saturating_mul(new.columns.len()) > MAX_CELLS {
        return facts;
    }

    let is_untouched =
        |column: &Column| before(column).is_some_and(|was| is_same(was.values, column.values));
    if old.is_some_and(|old| old.rows == new.rows) && !is_vector {
        let is_like =
            |was: &Column, column: &Column| was.class == column.class && was.values.count() > 0;
        let rewritten = |column: &Column| {
            let was = before(column)?;
            (is_like(was, column) && column.values.count() > 0 && !is_untouched(column))
                .then(|| column.name.clone())
        };
        add(true, "new values in ", each(&rewritten));
    }
    let coded = |column: &Column| {
        let factor = all_earlier.iter().find(|factor| has_codes_of(column, factor))?;
        let [name, factor] =
            [column, factor].map(|one| if one.name.is_empty() { "it" } else { &one.name });
        let factor =
            if factor == name { "the factor".into() } else { format!("the factor {factor}") };
        Some(format!("{name} holds the level codes of {factor}, not the numbers in its labels"))
    };
    add(true, "", each(&coded));
    // This is what `as.Date()` makes of a date that starts with its day.
    let misread = |column: &Column| match column.values {
        Values::Doubles(days) if column.class == "Date" && !is_untouched(column) => {
            let count = days.iter().filter(|day| day.is_finite() && **day < YEAR_1000).count();
            let name = if is_vector { "it" } else { &column.name };
            (count > 0)
                .then(|| format!("{name} has {} before the year 1000", counted(count, "date")))
        }
        _ => None,
    };
    add(true, "", each(&misread));
    let more_missing = |column: &Column| {
        let now = if is_untouched(column) { 0 } else { column.values.count_missing() };
        let was = before(column).filter(|_| now > 0 && !is_vector).map(|was| was.values);
        match was.map_or(0, Values::count_missing) {
            count if count >= now || matches!(was, Some(Values::Unread)) && old.is_some() => None,
            _ if is_vector => Some(format!("{now} NA")),
            0 => Some(format!("{} ({now})", column.name)),
            count => Some(format!("{} ({now}, was {count})", column.name)),
        }
    };
    add(true, if is_vector { "" } else { "NA in " }, each(&more_missing));
    facts
}

/// The names of the columns that `others` lacks.
fn lacking(columns: &[Column], others: &[Column]) -> Vec<String> {
    let names: HashSet<&String> = others.iter().map(|other| &other.name).collect();
    columns
        .iter()
        .map(|column| &column.name)
        .filter(|name| !names.contains(name))
        .cloned()
        .collect()
}

fn is_same(one: Values, other: Values) -> bool {
    fn same<T: PartialEq>(one: &[T], other: &[T]) -> bool {
        std::ptr::eq(one, other) || one == other
    }
    match (one, other) {
        (Values::Integers(one), Values::Integers(other)) => same(one, other),
        (Values::Longs(one), Values::Longs(other)) => same(one, other),
        (Values::Strings(one), Values::Strings(other)) => same(one.handles, other.handles),
        (Values::Doubles(one), Values::Doubles(other)) => {
            let bits = |value: &f64| value.to_bits();
            std::ptr::eq(one, other) || one.iter().map(bits).eq(other.iter().map(bits))
        }
        (Values::Factor { codes, levels }, Values::Factor { codes: others, levels: theirs }) => {
            same(codes, others) && same(levels.handles, theirs.handles)
        }
        _ => false,
    }
}

/// Whether `column` is what `as.numeric()` gives for a factor whose labels are other numbers.
fn has_codes_of(column: &Column, factor: &Column) -> bool {
    let Values::Factor { codes, levels } = factor.values else { return false };
    let is_equal = match column.values {
        Values::Integers(values) => values == codes,
        Values::Doubles(values) => {
            let is_code = |(value, code): (&f64, &i32)| {
                *value == f64::from(*code) || (value.is_nan() && *code == NA)
            };
            values.len() == codes.len() && values.iter().zip(codes).all(is_code)
        }
        _ => false,
    };
    if !is_equal || codes.len() < 2 {
        return false;
    }
    let labels =
        levels.handles.iter().take(100).map(|level| (levels.read)(*level).trim().parse().ok());
    let labels: Vec<Option<f64>> = labels.collect();
    2 * labels.iter().flatten().count() > labels.len()
        && labels.iter().zip(1..).any(|(label, code)| *label != Some(f64::from(code)))
}
