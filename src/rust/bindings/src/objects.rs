//! Two things that snapshots of objects need and R cannot do.
//!
//! They use R's API directly. Wrapping an element in an `Robj` would raise its reference count, and
//! the user's next write to it would make a copy.

use extendr_api::prelude::{GetSexp, Length, Logicals, Rbool, Rinternals, Robj};
use extendr_ffi::{R_NilValue, SET_VECTOR_ELT, VECTOR_ELT};
use hal_core::Error;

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
