//! Compares and measures lists of the user's objects.

use std::collections::HashSet;

use extendr_api::prelude::{Logicals, Rbool, Robj, list};
use extendr_ffi::SEXPTYPE;
use hal_core::Error;

use super::object::{Object, list_of};

/// A vector smaller than this is counted each time it is met, which is faster than remembering it.
const SHARED_BYTES: f64 = 1024.0;

/// Whether each element of `first` is the very object that `second` has at `places`, from 1.
pub fn same(first: Object, second: Object, places: &Robj) -> Result<Robj, Error> {
    let places = places.as_integer_slice().filter(|places| places.len() == first.len());
    let places = places.ok_or_else(|| Error::Internal("expected a place for each".into()))?;
    let second = Vec::from_iter(second.elements());
    let other = |place: i32| second.get(usize::try_from(place).ok()?.checked_sub(1)?);
    let same = first.elements().zip(places).map(|(one, place)| other(*place) == Some(&one));
    Ok(Logicals::from_values(same.map(Rbool::from)).into())
}

/// The bytes that each element of a list holds and no earlier one does. Some objects can only be
/// measured by running R code: it gives those too, and for each the place of its element.
pub fn bytes(list: Object) -> Robj {
    let mut sums = vec![0.0; list.len()];
    let (mut others, mut places, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (place, element) in list.elements().enumerate() {
        // Lists can be nested to any depth, so there is no recursion.
        let mut stack = vec![element];
        while let Some(object) = stack.pop() {
            let width = match object.kind() {
                SEXPTYPE::RAWSXP => 1.0,
                SEXPTYPE::LGLSXP | SEXPTYPE::INTSXP => 4.0,
                SEXPTYPE::REALSXP | SEXPTYPE::STRSXP | SEXPTYPE::VECSXP => 8.0,
                SEXPTYPE::CPLXSXP => 16.0,
                _ => 0.0,
            };
            let is_list = object.kind() == SEXPTYPE::VECSXP;
            if object.is_computed() || (width == 0.0 && object.is_s4()) {
                if seen.insert(object) {
                    others.push(object);
                    places.push(place as i32 + 1);
                }
            } else if width > 0.0 {
                let size = width * object.len() as f64;
                if (size < SHARED_BYTES && !is_list) || seen.insert(object) {
                    sums[place] += size;
                    stack.extend(is_list.then(|| object.elements()).into_iter().flatten());
                }
            }
        }
    }
    list!(bytes = sums, places = places, objects = list_of(others)).into()
}
