//! JSON from a model or another program, and the limits that it passes before it is parsed. A parsed
//! value takes up to a few hundred times the room of its text, so a limit on bytes protects no memory.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{Error, markdown::fenced_blocks};

/// A batch of embeddings, the largest real reply, has a few hundred thousand.
const MAX_VALUES: usize = 1_000_000;

/// Refuses a message that is too large or too deep, with a cause that starts "it".
pub(crate) fn check(text: &[u8]) -> Result<(), String> {
    within(text, 120, MAX_VALUES)
}

/// A call's arguments stay in the history, and must fit in the deeper JSON of a request or a file.
pub(crate) fn check_arguments(text: &str) -> Result<(), String> {
    within(text.as_bytes(), 32, MAX_VALUES)
        .map_err(|cause| format!("The arguments' JSON is refused: {cause}."))
}

/// The value in `text`, or in its first block of code. `None` if that is not JSON.
pub fn read(text: &str) -> Result<Option<Value>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let is_json = |text: &&str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    let block = fenced_blocks(text).into_iter().next().filter(|block| block.closed);
    let places = [Some(text), block.as_ref().map(|block| &*block.code), between_backticks(text)];
    let Some(json) = places.into_iter().flatten().find(is_json) else {
        return Ok(None);
    };
    within(json.as_bytes(), 64, usize::MAX)
        .map_err(|_| Error::Limit { what: "The nesting of JSON", limit: "64 levels" })?;
    Ok(serde_json::from_str(json).ok())
}

/// Like [`read`], but a reply with two blocks of code has no value, as either could be the answer.
pub(crate) fn read_answer(reply: &str) -> Result<Option<Value>, Error> {
    match &fenced_blocks(reply)[..] {
        [_, _, ..] => Ok(None),
        // The second may be within a line of prose.
        [block] if reply.matches("```").count() > block.code.matches("```").count() + 2 => Ok(None),
        _ => read(reply),
    }
}

/// Models also put a fence on the same line as their prose or their JSON. That is no block of code
/// in Markdown, so the parser does not find it.
fn between_backticks(text: &str) -> Option<&str> {
    let (inside, _) = text.split_once("```")?.1.rsplit_once("```")?;
    Some(inside.trim_matches('`').trim_start_matches(|char: char| char.is_ascii_alphabetic()))
}

/// The string, or an empty one if the value is anything else.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// The items of an array, or none if the value is anything else.
pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn within(text: &[u8], levels: usize, most: usize) -> Result<(), String> {
    let (mut at, mut depth, mut values) = (0, 0usize, 0);
    while let Some(byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => at = string_end(text, at),
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if depth > levels {
            return Err(format!("it is nested over {levels} levels deep"));
        } else if values > most {
            return Err("it has over 1,000,000 values".into());
        }
    }
    Ok(())
}

fn string_end(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    text.len()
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
            assert_eq!(read(text).unwrap(), Some(json!({"a": "```"})), "{text}");
        }
        assert_eq!(read("no ```json").unwrap(), None);
    }

    #[test]
    fn a_block_may_be_in_a_quote_or_share_its_lines_with_prose() {
        for text in ["> ~~~\n> [1]\n> ~~~", "Here: ```json\n[1]\n``` Done.", "```json\n[1]```"] {
            assert_eq!(read_answer(text).unwrap(), Some(json!([1])), "{text}");
        }
        assert_eq!(read("```json\n12").unwrap(), None);
    }

    #[test]
    fn of_two_blocks_the_first_is_read_but_neither_is_an_answer() {
        for text in ["```\n1\n```\n```\n2\n```", "~~~\n1\n~~~\n~~~\n2", "```\n1\n```\nor ```2```"] {
            assert_eq!(read(text).unwrap(), Some(json!(1)), "{text}");
            assert_eq!(read_answer(text).unwrap(), None, "{text}");
        }
    }

    #[test]
    fn deep_json_is_a_limit() {
        let nested = |levels| read(&format!("{}{}", "[".repeat(levels), "]".repeat(levels)));
        assert!(nested(64).unwrap().is_some());
        for levels in [65, 100_000] {
            assert!(matches!(nested(levels), Err(Error::Limit { .. })));
        }
    }

    #[test]
    fn only_what_is_outside_strings_counts() {
        assert!(within(br#"[["[[[\"[[[", "\\"], [1]]"#, 2, 9).is_ok());
        assert!(within(br#"[["\\", [1]]]"#, 2, 9).is_err());
        assert!(check(format!("[\"{}\"]", ",".repeat(MAX_VALUES)).as_bytes()).is_ok());
        assert!(check(format!("[{}0]", "0,".repeat(MAX_VALUES)).as_bytes()).is_err());
    }
}
