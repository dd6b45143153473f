//! Lends R's tables to the core, where they stand in memory. No R code runs meanwhile, so nothing can
//! change a column while it is borrowed.

use std::ffi::{CStr, c_char, c_void};

use extendr_ffi::{R_NaString, Rf_xlength, SEXP, SEXPTYPE};
use hal_core::table::{Column, Strings, Table, Values};

use super::Object;

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn DATAPTR_RO(vector: SEXP) -> *const c_void;
    fn DATAPTR_OR_NULL(vector: SEXP) -> *const c_void;
    fn Rf_type2char(kind: SEXPTYPE) -> *const c_char;
}

/// A data frame as a table, or a vector as a table of one column with no name. `None` for anything
/// else, and if even its size has yet to be computed.
pub fn lend<'a>(name: String, object: Object) -> Option<Table<'a>> {
    if object.kind() != SEXPTYPE::VECSXP {
        let only = column(String::new(), object);
        let is_read = !matches!(only.values, Values::Unread);
        return is_read.then(|| Table { name, rows: only.values.count(), columns: vec![only] });
    }
    let rows = object.has_class(&["data.frame"]).then(|| rows(object))??;
    let mut columns = Vec::from_iter(named(object).map(|(name, values)| column(name, values)));
    // A column that is a matrix has more values than the table has rows.
    for column in columns.iter_mut().filter(|column| column.values.count() != rows) {
        column.values = Values::Unread;
    }
    Some(Table { name, rows, columns })
}

fn rows(table: Object) -> Option<usize> {
    let names = table.attribute("row.names")?;
    match column(String::new(), names).values {
        // This is how R stores the row names 1 to n.
        Values::Integers([i32::MIN, count]) => Some(count.unsigned_abs() as usize),
        Values::Unread => {
            let is_plain = |one: &Object| !one.is_computed() && one.attributes().is_empty();
            table.elements().find(is_plain).map(Object::len)
        }
        values => Some(values.count()),
    }
}

/// The elements of a list, each with its name or else its number.
fn named(list: Object) -> impl Iterator<Item = (String, Object)> {
    let names = expanded(list.names()).map_or(&[][..], |names| names.handles);
    list.elements().enumerate().map(move |(at, element)| {
        let name = names.get(at).map(|name| read(*name)).filter(|name| !name.is_empty());
        (name.unwrap_or_else(|| format!("column {}", at + 1)), element)
    })
}

fn column<'a>(name: String, vector: Object) -> Column<'a> {
    // SAFETY: each arm reads the vector as the type that it has.
    let values = unsafe {
        match vector.kind() {
            SEXPTYPE::INTSXP if vector.has_class(&["factor"]) => in_memory(vector)
                .zip(vector.attribute("levels").and_then(expanded))
                .map(|(codes, levels)| Values::Factor { codes, levels }),
            SEXPTYPE::INTSXP | SEXPTYPE::LGLSXP => in_memory(vector).map(Values::Integers),
            SEXPTYPE::REALSXP if vector.has_class(&["integer64"]) => {
                in_memory(vector).map(Values::Longs)
            }
            SEXPTYPE::REALSXP => in_memory(vector).map(Values::Doubles),
            _ => strings(vector).map(Values::Strings),
        }
    };
    let class = match (vector.classes().next(), vector.kind()) {
        (Some(class), _) => class.name().into(),
        (None, SEXPTYPE::REALSXP) => "numeric".into(),
        // SAFETY: R has a name for the type of every object.
        (None, kind) => unsafe { CStr::from_ptr(Rf_type2char(kind)) }.to_string_lossy().into(),
    };
    Column { name, class, values: values.unwrap_or(Values::Unread) }
}

/// A package may compute a vector's values, and even its length, only when they are first used.
unsafe fn in_memory<'a, T>(vector: Object) -> Option<&'a [T]> {
    unsafe {
        let start = DATAPTR_OR_NULL(vector.0);
        let count = (!start.is_null()).then(|| Rf_xlength(vector.0).cast_unsigned())?;
        Some(if count == 0 { &[] } else { std::slice::from_raw_parts(start.cast(), count) })
    }
}

fn strings<'a>(vector: Object) -> Option<Strings<'a>> {
    // SAFETY: a vector of strings holds pointers.
    let handles = vector.is_text().then(|| unsafe { in_memory(vector) })??;
    Some(Strings { handles, missing: unsafe { R_NaString } as usize, read })
}

/// Names or levels. R writes out those that it made from numbers only on demand.
fn expanded<'a>(vector: Object) -> Option<Strings<'a>> {
    // SAFETY: it is a vector.
    vector.is_text().then(|| unsafe { DATAPTR_RO(vector.0) })?;
    strings(vector)
}

/// Text that is not UTF-8 is read as Latin-1, so that strings that differ still do.
fn read(handle: usize) -> String {
    let string = Object(handle as SEXP);
    let as_latin1 = |_| string.bytes().iter().copied().map(char::from).collect();
    str::from_utf8(string.bytes()).map_or_else(as_latin1, String::from)
}
