//! Limits on JSON from another program, checked before it is parsed. A parsed value takes up to a
//! few hundred times the room of its text, so a limit on bytes alone protects no memory.

/// A batch of embeddings, the largest real reply, has a few hundred thousand.
const MAX_VALUES: usize = 1_000_000;

/// Refuses a message that is too large or too deep, with a cause that starts "it".
pub(crate) fn check(text: &[u8]) -> Result<(), String> {
    within(text, 120)
}

/// A call's arguments stay in the history, and must fit in the deeper JSON of a request or a file.
pub(crate) fn check_arguments(text: &str) -> Result<(), String> {
    within(text.as_bytes(), 32).map_err(|cause| format!("The arguments' JSON is refused: {cause}."))
}

fn within(text: &[u8], levels: usize) -> Result<(), String> {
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
        } else if values > MAX_VALUES {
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
    use super::*;

    #[test]
    fn only_what_is_outside_strings_counts() {
        assert!(within(br#"[["[[[\"[[[", "\\"], [1]]"#, 2).is_ok());
        assert!(within(br#"[["\\", [1]]]"#, 2).is_err());
        assert!(check(format!("[\"{}\"]", ",".repeat(MAX_VALUES)).as_bytes()).is_ok());
        assert!(check(format!("[{}0]", "0,".repeat(MAX_VALUES)).as_bytes()).is_err());
    }
}
