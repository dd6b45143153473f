//! Finds the table in a sheet, which may have a title and parameters above or beside it, empty rows
//! in it and totals below it.

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Cell, Grid, Value};

/// Rows and columns count from 0.
pub(super) struct Layout {
    pub header: u32,
    pub columns: Vec<u32>,
    /// The rows below the header that hold something.
    pub rows: Vec<u32>,
    pub totals: Option<u32>,
}

impl Layout {
    pub fn of(grid: &Grid) -> Option<Self> {
        let formulas = |cells: &[Cell]| cells.iter().filter(|cell| cell.shape.is_some()).count();
        let (&main, cells) =
            grid.columns.iter().max_by_key(|(_, cells)| (formulas(cells), cells.len()))?;
        let header = header(grid, main, cells)?;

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
        let totals = match rows[..] {
            [.., above, last] if is_totals(grid, &columns, above, last) => rows.pop(),
            _ => None,
        };
        (!rows.is_empty()).then_some(Self { header, columns, rows, totals })
    }
}

/// The last wide row of text above the main column's formulas, or else the first wide row.
fn header(grid: &Grid, main: u32, main_cells: &[Cell]) -> Option<u32> {
    let mut counts: BTreeMap<usize, (usize, u32)> = BTreeMap::new();
    main_cells
        .iter()
        .filter_map(|cell| Some((cell.shape?, cell.row)))
        .for_each(|(shape, row)| counts.entry(shape).or_insert((0, row)).0 += 1);
    let usual = counts.values().max_by_key(|(count, row)| (*count, std::cmp::Reverse(*row)));
    let start = usual.map_or(main_cells.last()?.row, |(_, row)| *row);

    let cells_of = |row: u32| grid.columns.keys().filter_map(move |column| grid.cell(row, *column));
    let above: BTreeSet<u32> = grid
        .columns
        .values()
        .flat_map(|cells| cells.iter().take(100))
        .map(|cell| cell.row)
        .filter(|row| *row < start)
        .collect();
    let width = cells_of(start).count();
    let wide: Vec<u32> =
        above.into_iter().take(100).filter(|row| 2 * cells_of(*row).count() > width).collect();
    let is_names = |row: &&u32| {
        cells_of(**row).all(|cell| matches!(cell.value, Value::Text(_)))
            && grid.cell(**row, main).is_some()
    };
    let names =
        if usual.is_some() { wide.iter().rfind(is_names) } else { wide.iter().find(is_names) };
    names.or(wide.iter().find(|row| grid.cell(**row, main).is_some())).or(wide.first()).copied()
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
