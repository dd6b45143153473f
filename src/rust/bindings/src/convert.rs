//! R values to and from Rust's, by way of JSON's data model.
//!
//! From R, a named list is an object, and a vector of length one is a scalar unless it is in
//! `I()`. To R, an array of scalars of one type is a vector, and an empty array is `character()`.

use extendr_api::prelude::*;
use hal_core::Error;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const MAX_DEPTH: usize = 64;
/// Up to here a double holds every whole number.
const EXACT: u64 = 1 << 53;

pub fn from_r<T: DeserializeOwned>(object: &Robj) -> std::result::Result<T, Error> {
    serde_json::from_value(to_json(object, 0)?).map_err(|error| Error::Internal(error.to_string()))
}

pub fn to_r(value: &impl Serialize) -> std::result::Result<Robj, Error> {
    Ok(from_json(
        &serde_json::to_value(value).map_err(|error| Error::Internal(error.to_string()))?,
        true,
    ))
}

/// R does not check that its strings are UTF-8.
fn text(string: &str) -> String {
    String::from_utf8_lossy(string.as_bytes()).into_owned()
}

fn to_json(object: &Robj, depth: usize) -> std::result::Result<Value, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::Limit { what: "The nesting of a list", limit: "64 levels" });
    }
    let number = |number: &f64| match *number {
        number if number.is_na() => Value::Null,
        number if number.is_nan() => "NaN".into(),
        number if number.is_infinite() => (if number > 0.0 { "Inf" } else { "-Inf" }).into(),
        number if number.fract() == 0.0 && number.abs() <= EXACT as f64 => (number as i64).into(),
        number => number.into(),
    };
    let mut items: Vec<Value> = if object.is_null() {
        return Ok(Value::Null);
    } else if let Some(list) = object.as_list() {
        let items = list
            .values()
            .map(|item| to_json(&item, depth + 1))
            .collect::<std::result::Result<Vec<_>, _>>()?;
        return Ok(match object.names() {
            Some(names) => Value::Object(names.map(text).zip(items).collect()),
            None => items.into(),
        });
    } else if let Some(flags) = object.as_logical_slice() {
        flags.iter().map(|flag| (!flag.is_na()).then(|| flag.is_true()).into()).collect()
    } else if let Some(integers) = object.as_integer_slice() {
        integers.iter().map(|integer| (!integer.is_na()).then_some(*integer).into()).collect()
    } else if let Some(numbers) = object.as_real_slice() {
        numbers.iter().map(number).collect()
    } else if let Ok(strings) = Strings::try_from(object) {
        strings.iter().map(|string| (!string.is_na()).then(|| text(string)).into()).collect()
    } else {
        return Err(Error::Setting(format!(
            "A value of type {:?} can't be sent as JSON.",
            object.rtype()
        )));
    };
    Ok(if items.len() == 1 && !object.inherits("AsIs") { items.remove(0) } else { items.into() })
}

/// R's strings can't hold a NUL.
fn string(text: &str) -> Rstr {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

/// Without `simplify`, every array is a list.
pub fn from_json(value: &Value, simplify: bool) -> Robj {
    let from_json = |value| from_json(value, simplify);
    match value {
        Value::Null => ().into(),
        Value::Object(fields) => {
            let mut list = List::from_values(fields.values().map(from_json));
            let _ = list.set_attrib(
                names_symbol(),
                Strings::from_values(fields.keys().map(|name| string(name))),
            );
            list.into()
        }
        Value::Array(items) => simplify
            .then(|| vector(items))
            .flatten()
            .unwrap_or_else(|| List::from_values(items.iter().map(from_json)).into()),
        scalar => vector(std::slice::from_ref(scalar)).unwrap_or_default(),
    }
}

fn vector(items: &[Value]) -> Option<Robj> {
    let all = |test: fn(&Value) -> bool| items.iter().all(|item| item.is_null() || test(item));
    // An id that a double would round arrives as its digits.
    let too_long = |item: &Value| {
        item.as_u64().or(item.as_i64().map(i64::unsigned_abs)).is_some_and(|whole| whole > EXACT)
    };
    let digits = |item: &Value| if item.is_null() { Rstr::na() } else { item.to_string().into() };
    Some(if all(Value::is_string) {
        items
            .iter()
            .map(|item| item.as_str().map_or_else(Rstr::na, string))
            .collect::<Strings>()
            .into()
    } else if all(Value::is_boolean) {
        Logicals::from_values(
            items.iter().map(|item| item.as_bool().map_or_else(Rbool::na, Rbool::from)),
        )
        .into()
    } else if !all(Value::is_number) {
        return None;
    } else if items.iter().any(too_long) {
        items.iter().map(digits).collect::<Strings>().into()
    } else {
        Doubles::from_values(
            items.iter().map(|item| item.as_f64().map_or_else(Rfloat::na, Rfloat::from)),
        )
        .into()
    })
}
