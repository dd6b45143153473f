//! The schema of an MCP tool's arguments, as one plain object.
//!
//! A server may build that schema from others, with `anyOf`, `oneOf`, `allOf` or `$ref`. Vendors
//! refuse those at the top of a tool's schema, and with them the whole request. So the parts are
//! merged into a schema that allows all that they allow. The server still checks each call.

use serde_json::{Map, Value, json};

/// A schema may refer to itself, so only this many of its parts are read.
const MAX_PARTS: usize = 256;
const REFUSED_AT_THE_TOP: [&str; 11] =
    ["$schema", "$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "enum", "const"];

pub(super) struct Merged {
    pub schema: Value,
    /// For each alternative, the names of the arguments that it requires.
    pub alternatives: Vec<Vec<String>>,
}

pub(super) fn merge(schema: &Value) -> Merged {
    let mut merger =
        Merger { root: schema, parts: 0, properties: Map::new(), alternatives: Vec::new() };
    let required = merger.add(schema);
    let mut fields = schema.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| !REFUSED_AT_THE_TOP.contains(&name.as_str()));
    if merger.parts > 1 {
        let properties = merger.properties.into_iter().map(|(name, forms)| match forms.get(1) {
            None => (name, forms[0].clone()),
            Some(_) => (name, json!({"anyOf": forms})),
        });
        fields.insert("properties".into(), properties.collect());
        fields.insert("required".into(), required.into());
    }
    Merged { schema: fields.into(), alternatives: merger.alternatives }
}

struct Merger<'a> {
    root: &'a Value,
    parts: usize,
    /// For each argument, an array of the schemas that the parts give it.
    properties: Map<String, Value>,
    alternatives: Vec<Vec<String>>,
}

impl<'a> Merger<'a> {
    /// Takes in a part's properties, and returns the names that it always requires.
    fn add(&mut self, part: &'a Value) -> Vec<String> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Vec::new();
        }
        for (name, form) in part["properties"].as_object().into_iter().flatten() {
            if let Value::Array(forms) = self.properties.entry(name).or_insert(json!([]))
                && !forms.contains(form)
            {
                forms.push(form.clone());
            }
        }
        let items = |key: &str| part[key].as_array().into_iter().flatten();
        let mut required: Vec<String> =
            items("required").filter_map(Value::as_str).map(Into::into).collect();
        let target = part["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?));
        for other in items("allOf").chain(target) {
            required.extend(self.add(other));
        }
        let choices: Vec<_> =
            items("anyOf").chain(items("oneOf")).map(|one| self.add(one)).collect();
        let in_all = |name: &&String| choices.iter().all(|choice| choice.contains(name));
        required.extend(choices.first().into_iter().flatten().filter(in_all).cloned());
        self.alternatives.extend(choices);
        required.sort();
        required.dedup();
        required
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_become_one_object_that_allows_each_of_them() {
        let by = |kind, name: &str| json!({"properties": {"kind": {"const": kind}, name: {}}, "required": ["kind", name]});
        let merged = merge(
            &json!({"oneOf": [by(1, "id"), {"$ref": "#/$defs/b"}], "$defs": {"b": by(2, "name")}}),
        );
        let kinds = json!({"anyOf": [{"const": 1}, {"const": 2}]});
        assert_eq!(merged.schema["properties"], json!({"kind": kinds, "id": {}, "name": {}}));
        assert_eq!(merged.schema["required"], json!(["kind"]));
        assert!(merged.schema.get("oneOf").is_none());
        assert_eq!(merged.alternatives, [["id", "kind"], ["kind", "name"]]);
    }

    #[test]
    fn a_plain_schema_is_kept_and_one_that_refers_to_itself_ends() {
        let plain = json!({"type": "object", "properties": {"a": {"anyOf": [{}]}}});
        assert_eq!(merge(&plain).schema, plain);
        let endless = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}], "properties": {"a": {}}});
        assert_eq!(merge(&endless).schema["properties"], json!({"a": {}}));
    }
}
