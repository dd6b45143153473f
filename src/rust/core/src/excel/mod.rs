//! Reads a sheet as a table of input columns and formula columns.
//!
//! The inputs' values are not returned, only where they are and their types. `hal_excel()` gets
//! them by running its script's own reading code, so that it verifies what the script will give.

mod formula;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod grid;
mod layout;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::Path,
};

use serde::{Deserialize, Serialize};

use self::{
    formula::{Area, letters},
    grid::{Book, Grid, Room, Values},
    layout::Layout,
};
use crate::Error;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum SheetRef {
    Name(String),
    /// From 1.
    Place(usize),
}

#[derive(Serialize)]
pub struct Table {
    sheet: String,
    /// The cells below the names.
    range: String,
    /// The rows of the range, from 1, that are empty. Saved values leave them out.
    empty_rows: Vec<usize>,
    /// The sheet's row of totals, which the range leaves out.
    totals_row: Option<u32>,
    /// The sheet's other rows below the table that hold something.
    note_rows: Vec<u32>,
    /// Whether the workbook counts its dates from 1904.
    date1904: bool,
    /// The sheet's number for each row.
    rows: Vec<u32>,
    /// One for each column of the range; `None` for a gap.
    columns: Vec<Option<Column>>,
    /// The fixed cells that formulas use from outside the table, by their address.
    lookups: BTreeMap<String, Lookup>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    letter: String,
    r#type: &'static str,
    formula: Option<Formula>,
}

#[derive(Serialize)]
struct Formula {
    text: String,
    row: u32,
    /// The letters of the table's columns that it uses.
    uses: BTreeSet<String>,
    lookups: BTreeSet<String>,
    /// The first row that has another formula or none, and how many do.
    odd_rows: Option<(u32, usize)>,
    /// What Excel computed, unless the workbook was never calculated.
    saved: Option<Values>,
}

#[derive(Serialize)]
struct Lookup {
    sheet: String,
    range: String,
    types: Vec<&'static str>,
    one_cell: bool,
}

pub fn read(path: &Path, sheet: &SheetRef) -> Result<Table, Error> {
    crate::files::with_reader(|reader| read_table(Book::open(reader, path)?, sheet))
}

fn read_table(mut book: Book, sheet: &SheetRef) -> Result<Table, Error> {
    let sheet = book.name_of(sheet)?;
    let grid = book.grid(&sheet)?;
    let layout = Layout::of(&grid).ok_or_else(|| {
        Error::Workbook(format!(
            "The sheet \"{sheet}\" has no table: it needs a row of names, and rows below it."
        ))
    })?;
    let Layout { header, columns, rows, totals, notes } = &layout;
    let (span, last) = (columns[0]..=columns[columns.len() - 1], rows[rows.len() - 1]);

    let mut room = Room::default();
    room.take(columns.len() * rows.len())?;
    let mut outside = BTreeMap::new();
    let mut column = |at: u32| Column {
        name: grid.label(*header, at),
        letter: letters(at),
        r#type: grid.values(at, rows).type_name(),
        formula: describe(&grid, &layout, &sheet, at, &mut outside),
    };
    let columns: Vec<_> =
        span.clone().map(|at| columns.contains(&at).then(|| column(at))).collect();

    let mut lookups = BTreeMap::new();
    for (address, area) in outside {
        // A sheet of another workbook can't be read, so a formula that needs it won't verify.
        let Ok(name) =
            book.name_of(&SheetRef::Name(area.sheet.clone().unwrap_or_else(|| sheet.clone())))
        else {
            continue;
        };
        lookups.insert(address, lookup(&*book.grid(&name)?, name, &area, &mut room)?);
    }
    Ok(Table {
        range: address(header + 1..=last, span),
        empty_rows: (header + 1..=last)
            .enumerate()
            .filter(|(_, row)| rows.binary_search(row).is_err())
            .map(|(at, _)| at + 1)
            .collect(),
        totals_row: totals.map(|row| row + 1),
        note_rows: notes.iter().map(|row| row + 1).collect(),
        date1904: book.is_1904(),
        rows: rows.iter().map(|row| row + 1).collect(),
        sheet,
        columns,
        lookups,
    })
}

/// The formula that most of a column's rows have.
fn describe(
    grid: &Grid,
    layout: &Layout,
    sheet: &str,
    column: u32,
    outside: &mut BTreeMap<String, Area>,
) -> Option<Formula> {
    let shapes: Vec<_> =
        layout.rows.iter().map(|row| grid.cell(*row, column).and_then(|cell| cell.shape)).collect();
    let mut counts = BTreeMap::new();
    shapes.iter().flatten().for_each(|shape| *counts.entry(*shape).or_insert(0) += 1);
    let (usual, count) =
        counts.into_iter().max_by_key(|(shape, count)| (*count, std::cmp::Reverse(*shape)))?;
    let shape = &grid.shapes[usual];
    let (mut uses, mut lookups) = (BTreeSet::new(), BTreeSet::new());
    for area in &shape.areas {
        let here = area.sheet.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(sheet));
        let in_rows = !area.fixed
            || (*area.rows.end() > layout.header
                && *area.rows.start() <= layout.rows[layout.rows.len() - 1]);
        let inside: Vec<_> = layout
            .columns
            .iter()
            .filter(|at| here && in_rows && area.columns.contains(at))
            .collect();
        if inside.is_empty() && area.fixed {
            lookups.insert(area.text.clone());
            outside.insert(area.text.clone(), area.clone());
        }
        uses.extend(inside.into_iter().map(|at| letters(*at)));
    }
    let first_odd = shapes.iter().position(|shape| *shape != Some(usual));
    Some(Formula {
        text: shape.text.clone(),
        row: shape.row + 1,
        uses,
        lookups,
        odd_rows: first_odd.map(|at| (layout.rows[at] + 1, shapes.len() - count)),
        saved: layout
            .rows
            .iter()
            .any(|row| grid.cell(*row, column).is_some_and(grid::Cell::has_value))
            .then(|| grid.values(column, &layout.rows)),
    })
}

fn lookup(grid: &Grid, sheet: String, area: &Area, room: &mut Room) -> Result<Lookup, Error> {
    let (last_row, last_column) = grid.extent();
    let clip = |range: &RangeInclusive<u32>, last: u32| {
        *range.start()..=(*range.end()).min(last).max(*range.start())
    };
    let (rows, columns) = (clip(&area.rows, last_row), clip(&area.columns, last_column));
    let listed: Vec<u32> = rows.clone().collect();
    room.take(listed.len() * columns.clone().count())?;
    Ok(Lookup {
        sheet,
        range: address(rows, columns.clone()),
        one_cell: listed.len() == 1 && columns.start() == columns.end(),
        types: columns.map(|at| grid.values(at, &listed).type_name()).collect(),
    })
}

/// A range as readxl takes it. In the usual form, `A2:C9`, it refuses a row of over five digits.
fn address(rows: RangeInclusive<u32>, columns: RangeInclusive<u32>) -> String {
    if rows.end() + 1 > 99_999 {
        let corner = |row: &u32, column: &u32| format!("R{}C{}", row + 1, column + 1);
        return corner(rows.start(), columns.start()) + ":" + &corner(rows.end(), columns.end());
    }
    format!(
        "{}{}:{}{}",
        letters(*columns.start()),
        rows.start() + 1,
        letters(*columns.end()),
        rows.end() + 1
    )
}
