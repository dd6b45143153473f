//! What snapshots of objects need and R cannot do.
//!
//! They use R's API directly. Wrapping an element in an `Robj` would raise its reference count, and
//! the user's next write to it would make a copy.

use std::{collections::HashSet, ffi::c_int};

use extendr_api::prelude::{GetSexp, Length, List, Logicals, Rbool, Rinternals, Robj, list};
use extendr_ffi::{R_NilValue, Rf_xlength, SET_VECTOR_ELT, SEXP, SEXPTYPE, TYPEOF, VECTOR_ELT};
use hal_core::Error;

#[allow(improper_ctypes)] // A `SEXP` is only ever passed back to R.
unsafe extern "C" {
    fn ALTREP(x: SEXP) -> c_int;
    fn Rf_isObject(x: SEXP) -> c_int;
    fn Rf_isS4(x: SEXP) -> c_int;
}

/// A vector smaller than this is counted each time it is met, which is faster than remembering it.
const SHARED_BYTES: f64 = 1024.0;

fn misuse() -> Error {
    Error::Internal("expected lists".into())
}

/// Whether each element of `first` is the very object that `second` has at `places`, from 1.
pub fn same(first: &Robj, second: &Robj, places: &Robj) -> Result<Robj, Error> {
    let places = places
        .as_integer_slice()
        .filter(|places| first.is_list() && second.is_list() && places.len() == first.len());
    let same = places.ok_or_else(misuse)?.iter().enumerate().map(|(at, &place)| {
        let present = usize::try_from(place).is_ok_and(|place| (1..=second.len()).contains(&place));
        // SAFETY: both are lists, and both places are within them.
        Rbool::from(
            present
                && unsafe {
                    VECTOR_ELT(first.get(), at as isize)
                        == VECTOR_ELT(second.get(), place as isize - 1)
                },
        )
    });
    Ok(Logicals::from_values(same).into())
}

/// Empties a list in place. Only this lowers its elements' reference counts; being collected does not.
pub fn release(list: &Robj) -> Result<(), Error> {
    if !list.is_list() {
        return Err(misuse());
    }
    for at in 0..list.len() {
        // SAFETY: it is a list, and the place is within it.
        unsafe { SET_VECTOR_ELT(list.get(), at as isize, R_NilValue) };
    }
    Ok(())
}

/// The environments, functions, classed lists and S4 objects at any depth of a list's elements,
/// each before its own parts. Gives them, and for each the place of the element that holds it.
pub fn within(list: &Robj) -> Result<Robj, Error> {
    let (mut found, mut places) = (Vec::new(), Vec::new());
    walk(list, |place, object, kind| {
        // SAFETY: `list` keeps the object alive, and these only read its header.
        let wanted = match kind {
            SEXPTYPE::ENVSXP | SEXPTYPE::CLOSXP => true,
            SEXPTYPE::VECSXP => unsafe { Rf_isObject(object) != 0 },
            _ => unsafe { Rf_isS4(object) != 0 },
        };
        if wanted {
            found.push(object);
            places.push(place as i32 + 1);
        }
    })?;
    Ok(list!(places = places, objects = list_of(&found)).into())
}

/// The bytes that each element of a list holds and no earlier one does. Some objects can only be
/// measured by running R code: it gives those too, and for each the place of its element.
pub fn bytes(list: &Robj) -> Result<Robj, Error> {
    let mut sums = vec![0.0; list.len()];
    let (mut others, mut places, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    walk(list, |place, object, kind| {
        let width = match kind {
            SEXPTYPE::RAWSXP => 1.0,
            SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP => 4.0,
            SEXPTYPE::REALSXP | SEXPTYPE::STRSXP | SEXPTYPE::VECSXP => 8.0,
            SEXPTYPE::CPLXSXP => 16.0,
            _ => 0.0,
        };
        // SAFETY: `list` keeps the object alive, and only an ALTREP object's length runs code.
        if unsafe { ALTREP(object) != 0 || (width == 0.0 && Rf_isS4(object) != 0) } {
            if seen.insert(object) {
                others.push(object);
                places.push(place as i32 + 1);
            }
        } else if width > 0.0 {
            // SAFETY: it is a plain vector.
            let size = width * unsafe { Rf_xlength(object) } as f64;
            if size < SHARED_BYTES || seen.insert(object) {
                sums[place] += size;
            }
        }
    })?;
    Ok(list!(bytes = sums, places = places, objects = list_of(&others)).into())
}

/// Visits all that a list holds, with the place of the element that holds it. A list that is held
/// twice is visited once. It keeps its own stack, since lists can be nested to any depth.
fn walk(list: &Robj, mut visit: impl FnMut(usize, SEXP, SEXPTYPE)) -> Result<(), Error> {
    if !list.is_list() {
        return Err(misuse());
    }
    let (mut seen, mut stack) = (HashSet::new(), Vec::new());
    for place in 0..list.len() {
        // SAFETY: every place is within its list, and nothing here allocates in R or runs R code.
        unsafe {
            stack.push(VECTOR_ELT(list.get(), place as isize));
            while let Some(object) = stack.pop() {
                let kind = TYPEOF(object);
                if matches!(kind, SEXPTYPE::VECSXP) && ALTREP(object) == 0 {
                    if !seen.insert(object) {
                        continue;
                    }
                    stack.extend((0..Rf_xlength(object)).rev().map(|at| VECTOR_ELT(object, at)));
                }
                visit(place, object, kind);
            }
        }
    }
    Ok(())
}

fn list_of(objects: &[SEXP]) -> Robj {
    let list: Robj = List::new(objects.len()).into();
    for (at, &object) in objects.iter().enumerate() {
        // SAFETY: the place is within the list, and the caller's argument keeps the object alive.
        unsafe { SET_VECTOR_ELT(list.get(), at as isize, object) };
    }
    list
}
