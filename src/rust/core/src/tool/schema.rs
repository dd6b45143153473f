//! A tool's JSON Schema on the way out, and a model's arguments on the way back.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

/// A name of at most 64 characters that starts with a letter or `_`.
pub(super) fn plain_name(name: &str, allowed: fn(char) -> bool) -> String {
    let plain: String =
        name.chars().map(|char| if allowed(char) { char } else { '_' }).take(60).collect();
    if plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        plain
    } else {
        format!("_{plain}")
    }
}

pub(super) fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.clone())
        .chain(numbered)
        .find(|name| taken.insert(name.clone()))
        .unwrap_or(name)
}

/// Each property's name on the wire, its real name and its schema.
fn properties(schema: &Value) -> Vec<(String, &String, &Value)> {
    let all = || schema["properties"].as_object().into_iter().flatten();
    let plain = |name: &str| {
        if name == "..." {
            "dots".into()
        } else {
            plain_name(name, |char| char.is_ascii_alphanumeric())
        }
    };
    let mut taken: HashSet<String> =
        all().map(|(name, _)| name.clone()).filter(|name| plain(name) == *name).collect();
    all()
        .map(|(name, schema)| {
            (
                if plain(name) == *name { name.clone() } else { unique(plain(name), &mut taken) },
                name,
                schema,
            )
        })
        .collect()
}

/// R writes a list of one thing as that thing.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The schema of a tool's arguments in the form that every vendor takes.
pub(super) fn for_wire(schema: &Value) -> Value {
    let mut schema = if schema.is_object() { schema.clone() } else { json!({}) };
    schema["type"] = "object".into();
    tidy(&schema)
}

fn tidy(schema: &Value) -> Value {
    let Some(mut fields) = schema.as_object().cloned() else { return json!({}) };
    if schema["type"] == "object" {
        let properties = properties(schema);
        let required: Vec<_> = properties
            .iter()
            .filter(|(_, name, _)| list(&schema["required"]).iter().any(|wanted| wanted == *name))
            .map(|(wire, ..)| json!(wire))
            .collect();
        fields.insert(
            "properties".into(),
            properties.into_iter().map(|(wire, _, schema)| (wire, tidy(schema))).collect(),
        );
        fields.shift_remove("required");
        fields.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    }
    if schema["type"] == "array" {
        fields.insert("items".into(), tidy(&schema["items"]));
    }
    if let Some(values) = fields.get_mut("enum") {
        *values = list(values).into();
    }
    fields.into()
}

/// The arguments under their real names, or what to tell the model about them. A null stands for
/// an argument left out.
pub(super) fn arguments(schema: &Value, input: &Value) -> Result<Value, String> {
    let open = schema["additionalProperties"] == true || schema["additionalProperties"].is_object();
    object(schema, input, open)
}

fn object(schema: &Value, input: &Value, open: bool) -> Result<Value, String> {
    let properties = properties(schema);
    let mut fields = Map::new();
    for (given, value) in
        input.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        let by_wire = properties.iter().find(|(wire, ..)| wire == given);
        match by_wire.or_else(|| properties.iter().find(|(_, name, _)| *name == given)) {
            Some((_, name, schema)) => {
                fields.insert((*name).clone(), checked(schema, value, given)?)
            }
            None if open => fields.insert(given.clone(), value.clone()),
            None => {
                let names: Vec<_> = properties.iter().map(|(wire, ..)| wire.as_str()).collect();
                return Err(format!(
                    "There is no argument `{given}`. The arguments are: {}.",
                    if names.is_empty() { "none".into() } else { names.join(", ") }
                ));
            }
        };
    }
    let missing = |name: &String| {
        !fields.contains_key(name) && list(&schema["required"]).iter().any(|wanted| wanted == name)
    };
    match properties.iter().find(|(_, name, _)| missing(name)) {
        Some((wire, ..)) => Err(format!("The argument `{wire}` is missing.")),
        None => Ok(fields.into()),
    }
}

fn checked(schema: &Value, value: &Value, name: &str) -> Result<Value, String> {
    if !schema["enum"].is_null() && !list(&schema["enum"]).contains(value) {
        return Err(format!("`{name}` must be one of {}.", Value::from(list(&schema["enum"]))));
    }
    let item = |item: &Value| {
        if item.is_null() { Ok(Value::Null) } else { checked(&schema["items"], item, name) }
    };
    match (schema["type"].as_str().unwrap_or_default(), value) {
        ("object", Value::Object(_)) => object(schema, value, true),
        ("array", Value::Array(items)) => items.iter().map(item).collect(),
        ("integer", Value::Number(number))
            if number.is_f64()
                && number
                    .as_f64()
                    .is_some_and(|float| float.fract() == 0.0 && float.abs() < 9e15) =>
        {
            Ok(json!(number.as_f64().map(|float| float as i64)))
        }
        ("integer", Value::Number(number)) if !number.is_f64() => Ok(value.clone()),
        ("number", Value::Number(_)) | ("boolean", Value::Bool(_)) => Ok(value.clone()),
        (kind @ ("object" | "array" | "integer" | "number" | "boolean"), _) => {
            Err(format!("`{name}` must be of type {kind}."))
        }
        // "string" is also the type of an argument whose type nobody stated.
        _ => Ok(value.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_look_alike_on_the_wire_stay_apart() {
        let schema = json!({"properties": {"na.rm": {}, "na_rm": {}, "höhe": {}, "...": {}}, "required": "höhe"});
        let wire = json!({"type": "object", "properties": {"na_rm_2": {}, "na_rm": {}, "h_he": {}, "dots": {}}, "required": ["h_he"]});
        assert_eq!(for_wire(&schema), wire);
        let sent = json!({"na_rm_2": 1, "na_rm": 2, "h_he": 3, "dots": null});
        assert_eq!(arguments(&schema, &sent), Ok(json!({"na.rm": 1, "na_rm": 2, "höhe": 3})));
    }

    #[test]
    fn wrong_arguments_are_named() {
        let schema = json!({"properties": {"n": {"type": "integer"}, "way": {"enum": "up"}}, "required": ["n"]});
        let fault = |input| arguments(&schema, &input).unwrap_err();
        assert_eq!(fault(json!({})), "The argument `n` is missing.");
        assert_eq!(fault(json!({"n": 1.5})), "`n` must be of type integer.");
        assert_eq!(fault(json!({"n": 1, "way": "in"})), "`way` must be one of [\"up\"].");
        assert_eq!(fault(json!({"m": 1})), "There is no argument `m`. The arguments are: n, way.");
        assert_eq!(arguments(&schema, &json!({"n": 2.0})), Ok(json!({"n": 2})));
    }
}
