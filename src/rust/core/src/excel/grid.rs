//! A workbook's cells, held sparsely, so that a stray cell far away costs nothing.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::BufReader,
    path::Path,
    rc::Rc,
};

use calamine::{DataRef, Reader, Xlsx};
use serde::Serialize;

use super::{
    SheetRef,
    formula::{self, Area},
};
use crate::Error;

const MAX_UNPACKED_BYTES: u128 = 1 << 30;
const MAX_CELLS: usize = 5_000_000;
/// The rows and columns that Excel has.
const SHEET: (u32, u32) = (1 << 20, 1 << 14);
/// Cells share strings and names, so a small file can stand for a great deal of text.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// Counts cells. Those of a range count even if they are empty.
#[derive(Default)]
pub(super) struct Room(usize);

impl Room {
    pub fn take(&mut self, cells: usize) -> Result<(), Error> {
        self.0 += cells;
        if self.0 > MAX_CELLS {
            return Err(Error::Limit { what: "The number of cells", limit: "5,000,000" });
        }
        Ok(())
    }
}

pub(super) struct Book {
    file: Xlsx<BufReader<File>>,
    names: HashMap<String, String>,
    grids: HashMap<String, Rc<Grid>>,
    cells: Room,
    text_bytes: usize,
}

#[derive(Default)]
pub(super) struct Grid {
    /// Each column's cells, in the order of their rows.
    pub columns: BTreeMap<u32, Vec<Cell>>,
    pub shapes: Vec<Shape>,
    /// The serial number of 1 January 1970.
    epoch: f64,
}

/// One formula, as its first cell has it.
pub(super) struct Shape {
    pub text: String,
    pub row: u32,
    pub areas: Vec<Area>,
}

pub(super) struct Cell {
    pub row: u32,
    pub shape: Option<usize>,
    pub value: Value,
}

#[derive(PartialEq)]
pub(super) enum Value {
    /// A formula that was never calculated.
    Unsaved,
    Error,
    Number(f64),
    Date(f64),
    Flag(bool),
    Text(Box<str>),
}

/// A column under readxl's name for its type. A date is seconds since 1970.
#[derive(Serialize)]
#[serde(tag = "type", content = "values", rename_all = "lowercase")]
pub(super) enum Values {
    Numeric(Vec<Option<f64>>),
    Date(Vec<Option<f64>>),
    Logical(Vec<Option<bool>>),
    Text(Vec<Option<String>>),
}

impl Values {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Numeric(_) => "numeric",
            Self::Date(_) => "date",
            Self::Logical(_) => "logical",
            Self::Text(_) => "text",
        }
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::Workbook(format!(
        "The file is not an .xlsx workbook, or is damaged or protected by a password ({error})."
    ))
}

impl Book {
    pub fn open(reader: &crate::files::Reader, path: &Path) -> Result<Self, Error> {
        let open = || reader.open(path).map(BufReader::new).map_err(Error::file(path));
        let mut archive = zip::ZipArchive::new(open()?).map_err(unreadable)?;
        let sizes = (0..archive.len())
            .map(|at| archive.by_index_raw(at).map(|part| u128::from(part.size())));
        if sizes.sum::<Result<u128, _>>().map_err(unreadable)? > MAX_UNPACKED_BYTES {
            return Err(Error::Limit { what: "The unpacked workbook", limit: "1 GiB" });
        }
        let file = Xlsx::new(open()?).map_err(unreadable)?;
        let names = file
            .defined_names()
            .iter()
            .map(|(name, meaning)| (name.to_lowercase(), meaning.clone()))
            .collect();
        Ok(Self { file, names, grids: HashMap::new(), cells: Room::default(), text_bytes: 0 })
    }

    pub fn is_1904(&self) -> bool {
        self.file.has_1904_epoch()
    }

    pub fn name_of(&self, sheet: &SheetRef) -> Result<String, Error> {
        let names = self.file.sheet_names();
        let found = match sheet {
            SheetRef::Name(wanted) => {
                names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase())
            }
            SheetRef::Place(place) => names.get(place.wrapping_sub(1)),
        };
        found.cloned().ok_or_else(|| {
            Error::Workbook(format!(
                "There is no such `sheet`. The workbook has: {}.",
                names.join(", ")
            ))
        })
    }

    pub fn grid(&mut self, sheet: &str) -> Result<Rc<Grid>, Error> {
        if let Some(grid) = self.grids.get(sheet) {
            return Ok(grid.clone());
        }
        let mut grid =
            Grid { epoch: if self.is_1904() { 24_107.0 } else { 25_569.0 }, ..Grid::default() };
        let (mut known, mut key) = (HashMap::new(), String::new());
        let mut reader = self.file.worksheet_cells_reader(sheet).map_err(unreadable)?;
        while let Some(cell) = reader.next_cell_with_formula().map_err(unreadable)? {
            let (row, column) = cell.pos;
            if row >= SHEET.0 || column >= SHEET.1 {
                return Err(unreadable("a cell is outside the sheet"));
            }
            let shape = cell.formula.filter(|text| !text.is_empty()).map(|text| {
                formula::shape(&text, row, &mut key);
                known.get(&key).copied().unwrap_or_else(|| {
                    let text = formula::without_names(&text, &self.names);
                    self.text_bytes += text.len();
                    grid.shapes.push(Shape { areas: formula::areas(&text), text, row });
                    known.insert(key.clone(), grid.shapes.len() - 1);
                    grid.shapes.len() - 1
                })
            });
            let value = Value::from(cell.value);
            if let Value::Text(text) = &value {
                self.text_bytes += text.len();
            }
            if self.text_bytes > MAX_TEXT_BYTES {
                return Err(Error::Limit { what: "The text of the cells", limit: "256 MiB" });
            }
            if shape.is_some() || !(value == Value::Unsaved || value == Value::Text("".into())) {
                grid.columns.entry(column).or_default().push(Cell { row, shape, value });
            }
            self.cells.take(1)?;
        }
        grid.columns.values_mut().for_each(|cells| cells.sort_by_key(|cell| cell.row));
        Ok(self.grids.entry(sheet.into()).or_insert(Rc::new(grid)).clone())
    }
}

impl From<DataRef<'_>> for Value {
    fn from(value: DataRef) -> Self {
        match value {
            DataRef::Empty => Self::Unsaved,
            DataRef::Error(_) => Self::Error,
            DataRef::Int(number) => Self::Number(number as f64),
            DataRef::Float(number) => Self::Number(number),
            DataRef::Bool(flag) => Self::Flag(flag),
            DataRef::DateTime(time) if time.is_duration() => Self::Number(time.as_f64()),
            DataRef::DateTime(time) => Self::Date(time.as_f64()),
            DataRef::SharedString(text) => Self::Text(text.into()),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                Self::Text(text.into())
            }
        }
    }
}

impl Value {
    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) | Self::Date(number) => Some(*number),
            Self::Flag(flag) => Some(f64::from(*flag)),
            _ => None,
        }
    }

    fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.to_string()),
            Self::Flag(flag) => Some(flag.to_string().to_uppercase()),
            other => other.number().map(|number| number.to_string()),
        }
    }
}

impl Cell {
    pub fn has_value(&self) -> bool {
        self.value != Value::Unsaved
    }
}

impl Grid {
    pub fn cell(&self, row: u32, column: u32) -> Option<&Cell> {
        let cells = self.columns.get(&column)?;
        cells.binary_search_by_key(&row, |cell| cell.row).ok().map(|at| &cells[at])
    }

    /// The last row and the last column.
    pub fn extent(&self) -> (u32, u32) {
        (
            self.columns.values().filter_map(|cells| Some(cells.last()?.row)).max().unwrap_or(0),
            self.columns.keys().last().copied().unwrap_or(0),
        )
    }

    pub fn label(&self, row: u32, column: u32) -> String {
        let text = self.cell(row, column).and_then(|cell| cell.value.text()).unwrap_or_default();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The narrowest type that loses none of the values. Errors and empty text are missing.
    pub fn values(&self, column: u32, rows: &[u32]) -> Values {
        let is_missing = |value: &&Value| {
            matches!(value, Value::Unsaved | Value::Error)
                || matches!(value, Value::Text(text) if text.is_empty())
        };
        let values: Vec<_> = rows
            .iter()
            .map(|row| {
                self.cell(*row, column).map(|cell| &cell.value).filter(|value| !is_missing(value))
            })
            .collect();
        let all = |test: fn(&Value) -> bool| values.iter().flatten().all(|value| test(value));
        let numbers = || values.iter().map(|value| value.and_then(Value::number));
        if all(|value| matches!(value, Value::Number(_))) {
            Values::Numeric(numbers().collect())
        } else if all(|value| matches!(value, Value::Flag(_))) {
            Values::Logical(numbers().map(|number| number.map(|number| number != 0.0)).collect())
        } else if all(|value| matches!(value, Value::Date(_))) {
            // The 1900 system counts a 29 February that never was.
            let days = |serial: f64| {
                serial - self.epoch + f64::from(self.epoch > 25_000.0 && serial < 60.0)
            };
            Values::Date(
                numbers()
                    .map(|serial| {
                        serial.map(|serial| (days(serial) * 86_400_000.0).round() / 1000.0)
                    })
                    .collect(),
            )
        } else if all(|value| value.number().is_some()) {
            Values::Numeric(numbers().collect())
        } else {
            Values::Text(values.iter().map(|value| value.and_then(Value::text)).collect())
        }
    }
}
