//! R values to and from Rust's, by way of JSON's data model.
//!
//! From R, a named list is an object, and a vector of length one is a scalar unless it is in
//! `I()`. To R, [`Arrays`] says what an array becomes, and a JSON Schema may say which type of vector
//! a value becomes. Where it does not, a number is a double and an empty array is `character()`.
//!
//! This uses R's API directly: extendr enters each value in a table of its own to protect it, which
//! took longer than all the rest. A part of an argument needs no protection, and a part of a result
//! is put into its protected parent as soon as it is made.

use std::ffi::{CStr, c_char, c_int};

use extendr_api::prelude::{CanBeNA, GetSexp, Robj};
use extendr_ffi::{
    INTEGER, INTEGER_ELT, LOGICAL, LOGICAL_ELT, R_CHAR, R_ClassSymbol, R_NaString, R_NamesSymbol,
    R_NilValue, REAL, REAL_ELT, Rf_allocVector, Rf_getAttrib, Rf_mkCharLenCE, Rf_protect,
    Rf_setAttrib, Rf_unprotect, Rf_xlength, SET_STRING_ELT, SET_VECTOR_ELT, SEXP, SEXPTYPE,
    STRING_ELT, TYPEOF, VECTOR_ELT, cetype_t,
};
use hal_core::Error;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

const MAX_DEPTH: usize = 64;
/// Up to here a double holds every whole number.
const EXACT: u64 = 1 << 53;

#[allow(improper_ctypes, reason = "a SEXP is only ever a pointer")]
unsafe extern "C" {
    fn Rf_getCharCE(string: SEXP) -> cetype_t;
    fn Rf_translateCharUTF8(string: SEXP) -> *const c_char;
    fn Rf_inherits(object: SEXP, class: *const c_char) -> c_int;
}

pub fn from_r<T: DeserializeOwned>(object: &Robj) -> Result<T, Error> {
    // SAFETY: this is R's thread, and `object` keeps its parts alive.
    let json = unsafe { to_json(object.get(), 0) }?;
    serde_json::from_value(json).map_err(|error| Error::Internal(error.to_string()))
}

pub fn to_r(value: &impl Serialize) -> Result<Robj, Error> {
    let value = serde_json::to_value(value).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(from_json(&value, &Value::Null, Arrays::Vector))
}

/// What an array of scalars of one type becomes. Any other array is always a list.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arrays {
    /// What R functions expect. An array of one then looks like its item, so this form is not for
    /// a value that will be JSON again.
    Vector,
    /// A vector, in `I()` if it has one item. It turns back into the same array.
    Marked,
    /// A list, which also turns back into the same array.
    List,
}

pub fn from_json(value: &Value, schema: &Value, arrays: Arrays) -> Robj {
    // SAFETY: this is R's thread.
    unsafe {
        let made = Rf_protect(make(value, schema, arrays));
        let object = Robj::from_sexp(made);
        Rf_unprotect(1);
        object
    }
}

/// R does not check that its strings are UTF-8, and in the C locale does not know that they are.
pub unsafe fn text(string: SEXP) -> String {
    unsafe {
        let bytes = CStr::from_ptr(R_CHAR(string));
        match (Rf_getCharCE(string), bytes.to_str()) {
            (cetype_t::CE_LATIN1, _) | (cetype_t::CE_NATIVE, Err(_)) => {
                CStr::from_ptr(Rf_translateCharUTF8(string))
            }
            _ => bytes,
        }
        .to_string_lossy()
        .into_owned()
    }
}

fn number(number: f64) -> Value {
    match number {
        _ if number.is_na() => Value::Null,
        _ if number.is_nan() => "NaN".into(),
        _ if number.is_infinite() => (if number > 0.0 { "Inf" } else { "-Inf" }).into(),
        _ if number.fract() == 0.0 && number.abs() <= EXACT as f64 => (number as i64).into(),
        _ => number.into(),
    }
}

unsafe fn to_json(object: SEXP, depth: usize) -> Result<Value, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::Limit { what: "The nesting of a list", limit: "64 levels" });
    }
    let known = |integer: c_int| (!integer.is_na()).then_some(integer);
    unsafe {
        let places = 0..Rf_xlength(object);
        let mut items: Vec<Value> = match TYPEOF(object) {
            SEXPTYPE::NILSXP => return Ok(Value::Null),
            SEXPTYPE::VECSXP => {
                let items = places.clone().map(|at| to_json(VECTOR_ELT(object, at), depth + 1));
                let (items, names) =
                    (items.collect::<Result<Vec<_>, _>>()?, Rf_getAttrib(object, R_NamesSymbol));
                return Ok(if names == R_NilValue {
                    items.into()
                } else {
                    places.map(|at| text(STRING_ELT(names, at))).zip(items).collect()
                });
            }
            SEXPTYPE::LGLSXP => places
                .map(|at| known(LOGICAL_ELT(object, at)).map(|flag| flag != 0).into())
                .collect(),
            SEXPTYPE::INTSXP => places.map(|at| known(INTEGER_ELT(object, at)).into()).collect(),
            SEXPTYPE::REALSXP => places.map(|at| number(REAL_ELT(object, at))).collect(),
            SEXPTYPE::STRSXP => places
                .map(|at| STRING_ELT(object, at))
                .map(|string| (string != R_NaString).then(|| text(string)).into())
                .collect(),
            other => {
                return Err(Error::Setting(format!(
                    "A value of type {other:?} can't be sent as JSON."
                )));
            }
        };
        Ok(if items.len() == 1 && Rf_inherits(object, c"AsIs".as_ptr()) == 0 {
            items.remove(0)
        } else {
            items.into()
        })
    }
}

/// A vector of this type, with `set` called for each place.
unsafe fn filled<T>(
    kind: SEXPTYPE,
    items: impl ExactSizeIterator<Item = T>,
    set: impl Fn(SEXP, isize, T),
) -> SEXP {
    unsafe {
        let vector = Rf_protect(Rf_allocVector(kind, items.len().cast_signed()));
        (0..).zip(items).for_each(|(at, item)| set(vector, at, item));
        Rf_unprotect(1);
        vector
    }
}

/// R's strings can't hold a NUL.
unsafe fn strings(texts: impl ExactSizeIterator<Item = Option<impl AsRef<str>>>) -> SEXP {
    unsafe {
        let string = |text: &str| {
            let length = c_int::try_from(text.len()).unwrap_or(c_int::MAX);
            Rf_mkCharLenCE(text.as_ptr().cast(), length, cetype_t::CE_UTF8)
        };
        filled(SEXPTYPE::STRSXP, texts, |vector, at, text| {
            let made = match text.as_ref().map(AsRef::as_ref) {
                None => R_NaString,
                Some(text) if text.contains('\0') => string(&text.replace('\0', "\u{fffd}")),
                Some(text) => string(text),
            };
            SET_STRING_ELT(vector, at, made);
        })
    }
}

unsafe fn make(value: &Value, schema: &Value, arrays: Arrays) -> SEXP {
    unsafe {
        let set = |list, at, (item, schema)| {
            SET_VECTOR_ELT(list, at, make(item, schema, arrays));
        };
        match value {
            Value::Null => R_NilValue,
            Value::Object(fields) => {
                let parts = fields.iter().map(|(name, item)| (item, &schema["properties"][name]));
                with_attribute(filled(SEXPTYPE::VECSXP, parts, set), R_NamesSymbol, fields.keys())
            }
            Value::Array(items) => {
                let schema = &schema["items"];
                match (arrays != Arrays::List).then(|| vector(items, schema)).flatten() {
                    Some(one) if arrays == Arrays::Marked && items.len() == 1 => {
                        with_attribute(one, R_ClassSymbol, ["AsIs"].iter())
                    }
                    Some(vector) => vector,
                    None => filled(SEXPTYPE::VECSXP, items.iter().map(|item| (item, schema)), set),
                }
            }
            scalar => vector(std::slice::from_ref(scalar), schema).unwrap_or(R_NilValue),
        }
    }
}

unsafe fn with_attribute(
    object: SEXP,
    name: SEXP,
    texts: impl ExactSizeIterator<Item = impl AsRef<str>>,
) -> SEXP {
    unsafe {
        Rf_protect(object);
        Rf_setAttrib(object, name, Rf_protect(strings(texts.map(Some))));
        Rf_unprotect(2);
        object
    }
}

/// The items as a vector, if they are scalars of one type. `schema` is that of one item.
unsafe fn vector(items: &[Value], schema: &Value) -> Option<SEXP> {
    let all = |test: fn(&Value) -> bool| items.iter().all(|item| item.is_null() || test(item));
    let declared = schema["type"].as_str();
    // Nulls alone, or no items, fit every type, and then only the schema can choose.
    let is_type = |name, test| match declared {
        Some("boolean" | "number") if all(Value::is_null) => declared == Some(name),
        _ => all(test),
    };
    // An id that a double would round arrives as its digits.
    let too_long = |item: &Value| {
        item.as_u64().or(item.as_i64().map(i64::unsigned_abs)).is_some_and(|whole| whole > EXACT)
    };
    unsafe {
        Some(if declared == Some("integer") && all(|item| integer(item).is_some()) {
            filled(SEXPTYPE::INTSXP, items.iter(), |vector, at, item| {
                *INTEGER(vector).offset(at) = integer(item).unwrap_or(c_int::na());
            })
        } else if is_type("string", Value::is_string) {
            strings(items.iter().map(Value::as_str))
        } else if is_type("boolean", Value::is_boolean) {
            filled(SEXPTYPE::LGLSXP, items.iter(), |vector, at, item| {
                *LOGICAL(vector).offset(at) = item.as_bool().map_or(c_int::na(), c_int::from);
            })
        } else if !all(Value::is_number) {
            return None;
        } else if items.iter().any(too_long) {
            strings(items.iter().map(|item| item.as_number().map(ToString::to_string)))
        } else {
            filled(SEXPTYPE::REALSXP, items.iter(), |vector, at, item| {
                *REAL(vector).offset(at) = item.as_f64().unwrap_or(f64::na());
            })
        })
    }
}

/// The number, if one of R's integers can hold it.
fn integer(item: &Value) -> Option<c_int> {
    c_int::try_from(item.as_i64()?).ok().filter(|whole| !whole.is_na())
}
