//! Counts the missing values of a data frame's columns, several times faster than `is.na()`.

use std::{ffi::c_void, slice, thread};

use extendr_api::prelude::{GetSexp, Length, Rinternals, Robj};
use extendr_ffi::{R_NaString, Rf_xlength, SEXPTYPE, TYPEOF, VECTOR_ELT};

unsafe extern "C" {
    fn DATAPTR_OR_NULL(vector: *mut c_void) -> *const c_void;
}

/// Below this, starting a thread costs more than it saves.
const PARALLEL_LENGTH: usize = 200_000;

#[derive(Clone, Copy)]
enum Column<'a> {
    Doubles(&'a [f64]),
    Integers(&'a [i32]),
    /// The addresses of its strings, and of R's one missing string.
    Strings(&'a [usize], usize),
}

impl Column<'_> {
    /// The missing values in one of `parts` equal parts.
    fn count(self, part: usize, parts: usize) -> usize {
        fn count<T: Copy>(
            all: &[T],
            part: usize,
            parts: usize,
            missing: impl Fn(T) -> bool,
        ) -> usize {
            all[all.len() * part / parts..all.len() * (part + 1) / parts]
                .iter()
                .filter(|value| missing(**value))
                .count()
        }
        match self {
            Self::Doubles(all) => count(all, part, parts, f64::is_nan),
            Self::Integers(all) => count(all, part, parts, |value| value == i32::MIN),
            Self::Strings(all, missing) => count(all, part, parts, |value| value == missing),
        }
    }
}

/// `None` for a column of another type, or whose values R has not laid out in memory.
pub fn counts(list: &Robj) -> Vec<Option<usize>> {
    let length = if list.is_list() { list.len() } else { 0 };
    let mut longest = 0;
    // SAFETY: each slice has its vector's type and length, and R does not run while they live.
    let column = |at: usize| unsafe {
        let vector = VECTOR_ELT(list.get(), at as isize);
        let kind = Some(TYPEOF(vector)).filter(|kind| {
            matches!(
                kind,
                SEXPTYPE::REALSXP | SEXPTYPE::INTSXP | SEXPTYPE::LGLSXP | SEXPTYPE::STRSXP
            )
        })?;
        let length = usize::try_from(Rf_xlength(vector)).ok().filter(|length| *length > 0)?;
        let data = Some(DATAPTR_OR_NULL(vector.cast())).filter(|data| !data.is_null())?;
        longest = longest.max(length);
        Some(match kind {
            SEXPTYPE::REALSXP => Column::Doubles(slice::from_raw_parts(data.cast(), length)),
            SEXPTYPE::STRSXP => {
                Column::Strings(slice::from_raw_parts(data.cast(), length), R_NaString as usize)
            }
            _ => Column::Integers(slice::from_raw_parts(data.cast(), length)),
        })
    };
    let columns: Vec<_> = (0..length).map(column).collect();
    let part = |part, parts| {
        columns
            .iter()
            .map(|column| column.map(|column| column.count(part, parts)))
            .collect::<Vec<_>>()
    };
    if longest < PARALLEL_LENGTH {
        return part(0, 1);
    }
    thread::scope(|scope| {
        let other = hal_core::without_signals(|| scope.spawn(|| part(1, 2)));
        let own = part(0, 2);
        own.into_iter()
            .zip(other.join().expect("counting does not panic"))
            .map(|(own, other)| Some(own? + other?))
            .collect()
    })
}
