//! Finds the calls that a model has written as text.
//!
//! A model always writes its calls as text, and its server turns them into data. A local server
//! often fails to, and passes the text on. So text that may be a call is held back until the reply
//! ends, and is shown only if it proves not to be one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::reasoning::start_of_partial;

/// How the common families of models begin a call. Some write only its JSON, as their whole reply.
const OPENINGS: [&str; 4] = ["<tool_call>", "<function=", "[TOOL_CALLS]", "<|python_tag|>"];
const CLOSING: &str = "</tool_call>";

/// A call's tool, and its arguments as JSON text that may not be valid.
pub(crate) type WrittenCall = (String, String);

#[derive(Default)]
pub(super) struct Holder {
    held: String,
    /// Whether `held` begins with a call's opening, so that all that follows is held too.
    in_call: bool,
    has_passed_text: bool,
    /// An odd number of backticks has passed, so an opening would be quoted as code.
    in_code: bool,
}

impl Holder {
    /// Takes more of the reply, and returns the text that is sure to be no call.
    pub fn push(&mut self, text: &str) -> String {
        self.held.push_str(text);
        let start = self.held.trim_start();
        self.in_call |= !self.has_passed_text && start.starts_with('{');
        if self.in_call || (!self.has_passed_text && start.is_empty()) {
            return String::new();
        }
        let partial = OPENINGS.iter().map(|opening| start_of_partial(&self.held, opening)).min();
        let mut end = partial.unwrap_or(self.held.len());
        for (at, mark) in self.held[..end].match_indices(['`', '<', '[']) {
            self.in_code ^= mark == "`";
            if !self.in_code && OPENINGS.iter().any(|it| self.held[at..].starts_with(it)) {
                (end, self.in_call) = (at, true);
                break;
            }
        }
        self.has_passed_text |= end > 0;
        self.held.drain(..end).collect()
    }

    pub fn into_text(self) -> String {
        self.held
    }

    /// The calls in the text that was held, and the rest of that text.
    pub fn into_calls(self, is_tool: impl Fn(&str) -> bool) -> (Vec<WrittenCall>, String) {
        if self.held.trim_start().starts_with('{') {
            // With no opening it could be an answer, so it must be exactly the calls of real tools.
            return match json_calls(&self.held) {
                Some((calls, "")) if calls.iter().all(|(name, _)| is_tool(name)) => {
                    (calls, String::new())
                }
                _ => (Vec::new(), self.held),
            };
        }
        let (mut calls, mut rest) = (Vec::new(), self.held.as_str());
        while let Some((more, after)) = first_calls(rest.trim_start()) {
            calls.extend(more);
            rest = after.trim_start().trim_start_matches(CLOSING);
        }
        let rest = if calls.is_empty() { rest } else { rest.trim() };
        (calls, rest.into())
    }
}

/// The calls after the opening that `text` begins with, and the text after them.
fn first_calls(text: &str) -> Option<(Vec<WrittenCall>, &str)> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^\[?\s*\{\s*"name"\s*:\s*"([^"]+)""#).expect("valid regex"));
    let body = OPENINGS.iter().find_map(|opening| text.strip_prefix(opening))?.trim_start();
    if let Some(function) = [text, body].iter().find_map(|it| it.strip_prefix("<function=")) {
        return xml_call(function).map(|(call, rest)| (vec![call], rest));
    }
    json_calls(body).or_else(|| {
        // The model is told what is wrong with its JSON, and can try again.
        let (broken, rest) = body.split_once(CLOSING).unwrap_or((body, ""));
        Some((vec![(NAME.captures(broken)?[1].into(), broken.into())], rest))
    })
}

/// Reads `{"name": …, "arguments": …}`, several of them, or a list of them.
fn json_calls(text: &str) -> Option<(Vec<WrittenCall>, &str)> {
    crate::json::check(text.as_bytes()).ok()?;
    let call = |value: &Value| {
        let arguments = value.get("arguments").or(value.get("parameters"))?;
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        Some((value["name"].as_str()?.to_owned(), arguments))
    };
    let (mut values, mut calls) =
        (serde_json::Deserializer::from_str(text).into_iter(), Vec::new());
    let mut end = 0;
    while let Some(Ok::<Value, _>(value)) = values.next() {
        let items = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let Some(more) = items.iter().map(call).collect::<Option<Vec<_>>>() else { break };
        calls.extend(more);
        end = values.byte_offset();
    }
    (!calls.is_empty()).then(|| (calls, text[end..].trim_start()))
}

/// Reads `NAME><parameter=KEY>VALUE</parameter>…</function>`. Each value is a string, and the tool's
/// schema gives it its type later.
fn xml_call(text: &str) -> Option<(WrittenCall, &str)> {
    let (name, text) = text.split_once('>')?;
    let (body, rest) = text.split_once("</function>")?;
    let parameter = |text: &str| {
        let (key, value) = text.split_once("</parameter>")?.0.split_once('>')?;
        let value = value.strip_prefix('\n').unwrap_or(value);
        Some((key.to_owned(), value.strip_suffix('\n').unwrap_or(value).into()))
    };
    let arguments = if body.trim_start().starts_with('{') {
        body.into()
    } else {
        let fields: Option<Map<_, _>> = body.split("<parameter=").skip(1).map(parameter).collect();
        Value::from(fields?).to_string()
    };
    Some(((name.into(), arguments), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls and the text of a reply, which must be the same however it is cut into pieces.
    fn read(reply: &str) -> (Vec<String>, String) {
        let chars: Vec<char> = reply.chars().collect();
        let mut results = (1..=chars.len()).map(|size| {
            let mut holder = Holder::default();
            let shown: String =
                chars.chunks(size).map(|part| holder.push(&String::from_iter(part))).collect();
            let (calls, rest) = holder.into_calls(|name| name == "view");
            let calls = calls.iter().map(|(name, arguments)| format!("{name} {arguments}"));
            (calls.collect(), shown + &rest)
        });
        let first = results.next().unwrap();
        assert!(results.all(|other| other == first), "{reply}");
        first
    }

    #[test]
    fn each_familys_way_of_writing_a_call_is_read() {
        for reply in [
            "<tool_call>\n{\"name\": \"view\", \"arguments\": {\"path\": \"é\"}}\n</tool_call>\n",
            r#"<tool_call>[{"name": "view", "arguments": "{\"path\":\"é\"}"}]"#,
            r#"[TOOL_CALLS] [{"name": "view", "arguments": {"path": "é"}}]"#,
            r#"<|python_tag|>{"name": "view", "parameters": {"path": "é"}}"#,
            r#" {"name": "view", "parameters": {"path": "é"}} "#,
            r#"<function=view>{"path":"é"}</function>"#,
            "<tool_call>\n<function=view>\n<parameter=path>\né\n</parameter>\n</function>\n</tool_call>",
        ] {
            assert_eq!(read(reply), (vec![r#"view {"path":"é"}"#.into()], String::new()));
        }
    }

    #[test]
    fn the_text_round_several_calls_is_kept() {
        let call = r#"<tool_call>{"name": "a", "arguments": {"x": "</tool_call>"}}</tool_call>"#;
        let (calls, text) = read(&format!("Let me `look`. {call}\n{call}\nOne moment."));
        assert_eq!(calls, [r#"a {"x":"</tool_call>"}"#; 2]);
        assert_eq!(text, "Let me `look`. One moment.");
    }

    #[test]
    fn a_call_with_broken_json_is_still_a_call() {
        let (calls, _) = read(r#"<tool_call>{"name": "view", "arguments": {oops}}</tool_call>"#);
        assert_eq!(calls, [r#"view {"name": "view", "arguments": {oops}}"#]);
    }

    #[test]
    fn text_that_only_looks_like_a_call_is_whole() {
        let call = r#"<tool_call>{"name": "view", "arguments": {}}</tool_call>"#;
        for reply in [
            &format!("Like so: `{call}`"),
            &format!("```\n{call}\n```"),
            "Models write <tool_call> tags. x[1] <- 2 <tool",
            r#"{"name": "Ada", "arguments": 3}"#,
            r#"{"name": "view", "arguments": {}} is a call."#,
        ] {
            assert_eq!(read(reply), (Vec::new(), reply.into()));
        }
    }
}
