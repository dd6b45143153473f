//! What an MCP server says of its tools and their results, in the terms of hal's own.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

use super::schema::{Merged, merge};
use crate::{json::text, protocol::Effect};

pub(super) fn describe_tool(tool: &Value) -> Value {
    let reads = tool["annotations"]["readOnlyHint"] == true;
    let Merged { schema: parameters, alternatives } = merge(&tool["inputSchema"]);
    let mut description = text(&tool["description"]);
    if alternatives.len() > 1 && alternatives.iter().all(|names| !names.is_empty()) {
        let sets: Vec<_> = alternatives.iter().map(|names| names.join(" and ")).collect();
        description = format!("{description}\nGive {}.", sets.join(", or ")).trim().into();
    }
    json!({
        "name": tool["name"],
        "description": description,
        "parameters": parameters,
        "effect": if reads { Effect::Read } else { Effect::External },
    })
}

/// R has no array of one thing, so where the schema wants an array, a lone value is put in one.
pub(super) fn with_arrays(value: Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) => {
            items.into_iter().map(|item| with_arrays(item, &schema["items"])).collect()
        }
        lone if schema["type"] == "array" && !lone.is_null() => with_arrays(json!([lone]), schema),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(name, value)| {
                let value = with_arrays(value, &schema["properties"][&name]);
                (name, value)
            })
            .collect(),
        other => other,
    }
}

#[derive(Default, Serialize)]
pub(crate) struct CallResult {
    pub text: String,
    /// The structured result, or null.
    pub value: Value,
    pub failed: bool,
    /// The bytes of the first image, or none.
    #[serde(skip)]
    pub image: Vec<u8>,
}

pub(super) fn read_result(result: &Value) -> CallResult {
    let (mut lines, mut image) = (Vec::new(), Vec::new());
    for part in result["content"].as_array().into_iter().flatten() {
        let resource = &part["resource"];
        match part["type"].as_str().unwrap_or_default() {
            "text" => lines.push(text(&part["text"])),
            "image" if image.is_empty() => {
                image = STANDARD.decode(text(&part["data"])).unwrap_or_default();
                lines.push(if image.is_empty() { "[A broken image]" } else { "[An image]" }.into());
            }
            "resource" if resource["text"].is_string() => {
                lines.push(format!("[{}]\n{}", text(&resource["uri"]), text(&resource["text"])));
            }
            "resource" => {
                lines.push(format!("[Binary contents of {}, left out]", text(&resource["uri"])))
            }
            "resource_link" => {
                lines.push(format!("[{}]({})", text(&part["name"]), text(&part["uri"])))
            }
            kind => lines.push(format!("[Left out: {kind} of type {}]", text(&part["mimeType"]))),
        }
    }
    let value = result["structuredContent"].clone();
    if !value.is_null() && !repeats(&lines, &value) {
        lines.push(value.to_string());
    }
    let unfinished = result["resultType"] == "input_required";
    if unfinished {
        lines.push("The server needs more input from the user, which hal can't give it.".into());
    }
    let failed = unfinished || result["isError"] == true;
    CallResult { text: lines.join("\n"), value, failed, image }
}

/// Whether the text of a result is its structured value over again, as it often is. Python's SDK
/// puts a value that is no object under `result`, and gives each item of a list its own text.
fn repeats(lines: &[String], value: &Value) -> bool {
    let is = |line: &String, value: &Value| {
        value == line || serde_json::from_str(line).is_ok_and(|parsed: Value| parsed == *value)
    };
    let alone = value.as_object().filter(|fields| fields.len() == 1);
    let inner = alone.and_then(|fields| fields.get("result")).unwrap_or(value);
    let items = inner.as_array().filter(|items| !items.is_empty() && items.len() == lines.len());
    lines.iter().any(|line| is(line, value) || is(line, inner))
        || items.is_some_and(|items| lines.iter().zip(items).all(|(line, item)| is(line, item)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_value_becomes_the_array_that_the_schema_wants() {
        let list = json!({"type": "array", "items": {"properties": {"tags": {"type": "array"}}}});
        let schema = json!({"properties": {"rows": list}});
        assert_eq!(
            with_arrays(json!({"rows": {"tags": "a"}, "other": "b"}), &schema),
            json!({"rows": [{"tags": ["a"]}], "other": "b"})
        );
    }
}
