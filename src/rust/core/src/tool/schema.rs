//! A tool's JSON Schema on the way out, and a model's arguments on the way back.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

/// A name of at most 64 characters that starts with a letter or `_`.
pub(super) fn plain_name(name: &str, allowed: fn(char) -> bool) -> String {
    let plain: String =
        name.chars().map(|char| if allowed(char) { char } else { '_' }).take(64).collect();
    if plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        plain
    } else {
        format!("_{plain:.63}")
    }
}

pub(super) fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name:.60}_{number}"));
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

/// The items of a schema's `type`, `required` or `enum`. JSON Schema allows one `type` outside an
/// array, and a schema that was written in R may have any of the three in that form.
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
    restore_arrays(&mut schema);
    tidy(&schema)
}

/// R can't tell one string from an array of one, or an empty array from an empty object.
fn restore_arrays(schema: &mut Value) {
    schema.as_array_mut().into_iter().flatten().for_each(restore_arrays);
    for (key, part) in schema.as_object_mut().into_iter().flatten() {
        match key.as_str() {
            "required" if part.is_string() => *part = list(part).into(),
            "enum" if !part.is_object() => *part = list(part).into(),
            "properties" if *part == json!([]) => *part = json!({}),
            _ => restore_arrays(part),
        }
    }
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
    fields.into()
}

/// The arguments of an R function under their real names, or what to tell the model about them. A
/// null stands for an argument left out.
pub(super) fn arguments(schema: &Value, input: &Value) -> Result<Value, String> {
    let open = schema["additionalProperties"] == true || schema["additionalProperties"].is_object();
    object(schema, input, open, Rules { strict: false, part: "argument" })
}

/// Checks a value against a schema with no allowance for R's habits. `part` is what messages call a
/// property, such as "argument" or "field".
pub(crate) fn conform(schema: &Value, value: &Value, part: &'static str) -> Result<Value, String> {
    checked(schema, value, "value", Rules { strict: true, part })
}

#[derive(Clone, Copy)]
struct Rules {
    strict: bool,
    part: &'static str,
}

fn object(schema: &Value, input: &Value, open: bool, rules: Rules) -> Result<Value, String> {
    let Rules { strict, part } = rules;
    let properties = properties(schema);
    let mut fields = Map::new();
    for (given, value) in input.as_object().into_iter().flatten() {
        let by_wire = properties.iter().find(|(wire, ..)| wire == given);
        match by_wire.or_else(|| properties.iter().find(|(_, name, _)| *name == given)) {
            Some((_, name, schema)) if !value.is_null() || (strict && nullable(schema)) => {
                fields.insert((*name).clone(), checked(schema, value, given, rules)?)
            }
            _ if value.is_null() => None,
            _ if open => {
                let more = &schema["additionalProperties"];
                fields.insert(given.clone(), checked(more, value, given, rules)?)
            }
            _ => {
                let names: Vec<_> = properties.iter().map(|(wire, ..)| wire.as_str()).collect();
                return Err(format!(
                    "There is no {part} `{given}`. The {part}s are: {}.",
                    if names.is_empty() { "none".into() } else { names.join(", ") }
                ));
            }
        };
    }
    let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
    let declared = |name: &str| properties.iter().find(|(_, other, _)| *other == name);
    match required.find(|name| !fields.contains_key(*name) && (open || declared(name).is_some())) {
        Some(name) => {
            let wire = declared(name).map_or(name, |(wire, ..)| wire);
            Err(format!("The {part} `{wire}` is missing."))
        }
        None => Ok(fields.into()),
    }
}

fn nullable(schema: &Value) -> bool {
    schema["type"].is_null() || list(&schema["type"]).contains(&"null".into())
}

fn checked(schema: &Value, value: &Value, name: &str, rules: Rules) -> Result<Value, String> {
    checked_as_given(schema, value, name, rules).or_else(|fault| {
        let fits = |meant| checked_as_given(schema, &meant, name, rules).ok();
        let meanings = if rules.strict { Vec::new() } else { other_meanings(value) };
        meanings.into_iter().find_map(fits).ok_or(fault)
    })
}

/// What a model may have meant by an argument of the wrong JSON type. Small ones write `"3"` for 3,
/// `"TRUE"` for true, and a list as text or as its only item.
fn other_meanings(value: &Value) -> Vec<Value> {
    let parsed = value.as_str().map(str::trim).and_then(|text| {
        crate::json::check_arguments(text).ok()?;
        serde_json::from_str(text)
            .ok()
            .or_else(|| Some(text.to_lowercase().parse::<bool>().ok()?.into()))
    });
    let alone = (!value.is_array() && !value.is_object()).then(|| json!([value]));
    parsed.into_iter().chain(alone).collect()
}

fn checked_as_given(
    schema: &Value,
    value: &Value,
    name: &str,
    rules: Rules,
) -> Result<Value, String> {
    let strict = rules.strict;
    if !schema["enum"].is_null() && !list(&schema["enum"]).contains(value) {
        return Err(format!("`{name}` must be one of {}.", Value::from(list(&schema["enum"]))));
    }
    let kinds: Vec<&str> = list(&schema["type"]).iter().filter_map(Value::as_str).collect();
    let whole = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 9e15);
    let fits = |kind: &&str| match *kind {
        "object" => value.is_object(),
        "array" => value.is_array(),
        "integer" => whole.is_some() || value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "null" => value.is_null(),
        // It is also the type of an R function's argument whose type nobody stated.
        "string" => value.is_string() || !strict,
        _ => true,
    };
    if !kinds.is_empty() && !kinds.iter().any(fits) {
        return Err(format!("`{name}` must be of type {}.", kinds.join(" or ")));
    }
    let item = |item: &Value| match item {
        Value::Null if !strict => Ok(Value::Null),
        item => checked(&schema["items"], item, name, rules),
    };
    match value {
        Value::Object(_) if kinds.contains(&"object") || schema["properties"].is_object() => {
            object(schema, value, !strict || schema["additionalProperties"] != false, rules)
        }
        Value::Array(items) if kinds.contains(&"array") => items.iter().map(item).collect(),
        Value::Number(_) if kinds.contains(&"integer") => {
            Ok(whole.map_or_else(|| value.clone(), |whole| json!(whole as i64)))
        }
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
    fn arrays_of_one_are_restored_at_any_depth() {
        let written = json!([{"enum": 1}, {"required": "a", "properties": []}]);
        let meant = json!([{"enum": [1]}, {"required": ["a"], "properties": {}}]);
        let wire = for_wire(&json!({"properties": {"enum": {"anyOf": written}}}));
        assert_eq!(wire["properties"], json!({"enum": {"anyOf": meant}}));
    }

    #[test]
    fn an_argument_of_the_wrong_json_type_is_read_if_its_meaning_is_plain() {
        let list = json!({"type": "array", "items": {"type": "number"}});
        let schema = json!({"properties": {"n": {"type": "integer"}, "all": {"type": "boolean"}, "x": list, "y": list, "text": {"type": "string"}}});
        let given = json!({"n": "3", "all": "TRUE", "x": "[1, \"2.5\"]", "y": 4, "text": "3"});
        let meant = json!({"n": 3, "all": true, "x": [1, 2.5], "y": [4], "text": "3"});
        assert_eq!(arguments(&schema, &given), Ok(meant));
        for wrong in [json!({"n": "3.5"}), json!({"n": "three"}), json!({"all": "1"})] {
            assert!(arguments(&schema, &wrong).is_err());
        }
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
