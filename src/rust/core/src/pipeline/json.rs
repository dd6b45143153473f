//! Reads the JSON in a model's answer or a server's reply.

use serde_json::Value;

use crate::Error;

const MAX_DEPTH: usize = 64;

/// The value in `text`, or in its first code fence. `None` if that is not JSON.
pub fn read_json(text: &str) -> Result<Option<Value>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let too_deep = || Error::Limit { what: "The nesting of JSON", limit: "64 levels" };
    for candidate in [Some(text), fenced(text)].into_iter().flatten() {
        match serde_json::from_str(candidate) {
            Ok(value) if depth(&value) > MAX_DEPTH => return Err(too_deep()),
            Ok(value) => return Ok(Some(value)),
            // serde_json stops at a depth of its own, and has no category for that.
            Err(error) if error.to_string().starts_with("recursion limit") => {
                return Err(too_deep());
            }
            Err(_) => {}
        }
    }
    Ok(None)
}

fn fenced(text: &str) -> Option<&str> {
    let (_, opened) = text.split_once("```")?;
    let inside = opened.trim_start_matches(|char: char| char == '`' || char.is_ascii_alphabetic());
    // A string in the JSON may hold backticks, but not after a line break.
    inside.split_once("\n```").or_else(|| inside.rsplit_once("```")).map(|(code, _)| code)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_code_fence_is_ignored() {
        for text in [
            r#"{"a": "```"}"#,
            "```json\r\n{\"a\": \"```\"}\r\n```",
            "Here it is:\n```\n{\"a\": \"```\"}\n```\nDone.",
            "```{\"a\": \"```\"}```",
        ] {
            assert_eq!(read_json(text).unwrap(), Some(json!({"a": "```"})), "{text}");
        }
        assert_eq!(read_json("no ```json").unwrap(), None);
    }

    #[test]
    fn deep_json_is_a_limit() {
        let nested = |levels| read_json(&format!("{}{}", "[".repeat(levels), "]".repeat(levels)));
        assert!(nested(64).unwrap().is_some());
        for levels in [65, 100_000] {
            assert!(matches!(nested(levels), Err(Error::Limit { .. })));
        }
    }
}
