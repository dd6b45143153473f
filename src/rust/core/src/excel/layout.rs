//! Finds the table in a sheet, which may have notes and parameters above, beside or below it, empty
//! rows in it and a row of totals.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Cell, Grid, Shape, Value};

/// Rows and columns count from 0.
pub(super) struct Layout {
    pub header: u32,
    pub columns: Vec<u32>,
    /// The table's rows below the header, without the empty ones.
    pub rows: Vec<u32>,
    pub totals: Option<u32>,
    /// The other rows below the table that hold something in its columns.
    pub notes: Vec<u32>,
}

impl Layout {
    pub fn of(grid: &Grid) -> Option<Self> {
        let formulas = |cells: &[Cell]| cells.iter().filter(|cell| cell.shape.is_some()).count();
        let (&main, cells) =
            grid.columns.iter().max_by_key(|(_, cells)| (formulas(cells), cells.len()))?;
        let usual = usual_formula(cells);
        let header = header(grid, main, usual)?;

        let below = |cells: &[Cell]| cells.len() - cells.partition_point(|cell| cell.row <= header);
        let named = |column: &u32| grid.cell(header, *column).is_some();
        let (first, last) = (
            (0..main).rev().take_while(named).last().unwrap_or(main),
            (main + 1..).take_while(named).last().unwrap_or(main),
        );
        let belongs = |(column, own): &(&u32, &Vec<Cell>)| {
            (first..=last).contains(*column)
                || (2 * below(own) > below(cells)
                    && (below(own) > 2 || named(column) && below(own) == below(cells)))
        };
        let columns: Vec<u32> =
            grid.columns.iter().filter(belongs).map(|(column, _)| *column).collect();

        let filled = columns
            .iter()
            .flat_map(|column| &grid.columns[column])
            .map(|cell| cell.row)
            .filter(|row| *row > header);
        let mut rows = Vec::from_iter(filled.collect::<BTreeSet<_>>());
        let length = usual.map_or(rows.len(), |usual| length(grid, &columns, &rows, main, usual));
        let mut notes = rows.split_off(length);
        let last = *rows.last()?;
        let totals = notes.iter().position(|row| is_totals(grid, &columns, last, *row));
        let totals = totals.map(|at| notes.remove(at));
        Some(Self { header, columns, rows, totals, notes })
    }
}

/// The formula that most of a column's cells have, and the first row that has it.
#[derive(Clone, Copy)]
struct Usual {
    shape: usize,
    first_row: u32,
}

fn usual_formula(cells: &[Cell]) -> Option<Usual> {
    let mut counts: BTreeMap<usize, (usize, u32)> = BTreeMap::new();
    cells
        .iter()
        .filter_map(|cell| Some((cell.shape?, cell.row)))
        .for_each(|(shape, row)| counts.entry(shape).or_insert((0, row)).0 += 1);
    let most = counts.into_iter().max_by_key(|(_, (count, row))| (*count, std::cmp::Reverse(*row)));
    most.map(|(shape, (_, first_row))| Usual { shape, first_row })
}

fn is_text(cell: &Cell) -> bool {
    matches!(cell.value, Value::Text(_))
}

/// The last wide row of text above the main column's formulas, or else the first wide row.
fn header(grid: &Grid, main: u32, usual: Option<Usual>) -> Option<u32> {
    let start = usual.map_or(grid.columns[&main].last()?.row, |usual| usual.first_row);

    // Notes beside the table must not count. So a row is judged only by the columns that adjoin
    // the main one, and those that its formula reads.
    let filled = |column: &u32| grid.cell(start, *column).is_some();
    let areas = usual.map_or(&[][..], |usual| &grid.shapes[usual.shape].areas);
    let read = areas.iter().filter(|area| !area.fixed && area.sheet.is_none());
    let judged: BTreeSet<u32> = (0..main)
        .rev()
        .take_while(filled)
        .chain((main..).take_while(filled))
        .chain(read.map(|area| *area.columns.start()).filter(filled))
        .collect();

    let cells_of = |row: u32| judged.iter().filter_map(move |column| grid.cell(row, *column));
    let above: BTreeSet<u32> = judged
        .iter()
        .flat_map(|column| grid.columns[column].iter().take(100))
        .map(|cell| cell.row)
        .filter(|row| *row < start)
        .collect();
    let wide: Vec<u32> = above
        .into_iter()
        .take(100)
        .filter(|row| 2 * cells_of(*row).count() > judged.len())
        .collect();
    let names_main = |row: &&u32| grid.cell(**row, main).is_some_and(is_text);
    let all_names = |row: &&u32| names_main(row) && cells_of(**row).all(is_text);
    let names = match usual {
        Some(_) => wide.iter().rfind(all_names).or(wide.iter().rfind(names_main)),
        None => wide.iter().find(all_names),
    };
    names.or(wide.iter().find(|row| grid.cell(**row, main).is_some())).or(wide.first()).copied()
}

/// How many of `rows` are the table's: those down to where the main formula ends, and any that
/// follow and look like more data. These stay so that a formula that stops short is reported.
fn length(grid: &Grid, columns: &[u32], rows: &[u32], main: u32, usual: Usual) -> usize {
    let has_formula =
        |row: &u32| grid.cell(*row, main).is_some_and(|cell| cell.shape == Some(usual.shape));
    let Some(last) = rows.iter().rposition(has_formula) else { return rows.len() };
    let formula = &grid.shapes[usual.shape];
    let more = rows[last..].windows(2).take_while(|pair| {
        !is_totals(grid, columns, pair[0], pair[1])
            && is_data(grid, columns, formula, rows[last], pair[0], pair[1])
    });
    last + 1 + more.count()
}

/// Whether `row`, which comes next after `above`, holds data like that of the row `example`.
fn is_data(
    grid: &Grid,
    columns: &[u32],
    formula: &Shape,
    example: u32,
    above: u32,
    row: u32,
) -> bool {
    let is_parameter = formula
        .areas
        .iter()
        .any(|area| area.fixed && area.sheet.is_none() && area.rows == (row..=row));
    let pairs = || {
        columns
            .iter()
            .filter_map(|column| Some((grid.cell(example, *column)?, grid.cell(row, *column))))
    };
    let fills_down = pairs().any(|(known, cell)| {
        known.shape.is_some() && cell.is_some_and(|cell| cell.shape == known.shape)
    });
    let inputs = || pairs().filter(|(known, _)| known.shape.is_none());
    let alike: Vec<&Cell> = inputs()
        .filter_map(|(known, cell)| cell.filter(|cell| is_text(cell) == is_text(known)))
        .collect();
    // Text alone, after an empty row, is a note even if the table's inputs are text too.
    let stands_apart = row > above + 1 && alike.iter().all(|cell| is_text(cell));
    let is_full =
        pairs().all(|(known, cell)| cell.is_some_and(|cell| is_text(cell) == is_text(known)));
    fills_down
        || (!is_parameter && !stands_apart && (is_full || 2 * alike.len() > inputs().count()))
}

/// Whether a row sums up its own columns, and goes on with none of the formulas above it.
fn is_totals(grid: &Grid, columns: &[u32], above: u32, row: u32) -> bool {
    let shape = |row, column: &u32| grid.cell(row, *column).and_then(|cell| cell.shape);
    let sums_up = |column: &u32| {
        shape(row, column).is_some_and(|shape| {
            grid.shapes[shape].areas.iter().any(|area| {
                area.columns == (*column..=*column) && area.rows.start() < area.rows.end()
            })
        })
    };
    columns.iter().any(sums_up)
        && !columns.iter().any(|column| {
            shape(row, column).is_some() && shape(row, column) == shape(above, column)
        })
}
