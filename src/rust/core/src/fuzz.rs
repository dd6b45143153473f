//! The entry points of `src/rust/fuzz`. Each takes any bytes, and panics if a promise of its parser
//! is broken. They sit beside their parsers, in files of this name, since those are private.

use serde_json::{Value, json};

use crate::{
    console::{Markdown, visible},
    markdown::{fenced_blocks, safe_for_page},
};

pub struct Fuzz;

/// The first line, and the rest.
pub(crate) fn halves(bytes: &[u8]) -> (String, String) {
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    (first.into(), rest.into())
}

/// The lines that are JSON.
pub(crate) fn values(bytes: &[u8]) -> impl Iterator<Item = Value> {
    bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

impl Fuzz {
    /// No word is lost, and no control character but a style gets through, wherever the text is cut.
    pub fn markdown(bytes: &[u8]) {
        let [width, step, text @ ..] = bytes else { return };
        let text: Vec<char> = String::from_utf8_lossy(text).chars().collect();
        Self::page(&String::from_iter(&text));
        let look = json!({"colour": width % 2 == 0, "width": (*width > 1).then_some(width / 2)});
        let mut markdown = Markdown::new(serde_json::from_value(look).unwrap());
        let pieces = text.chunks(usize::from(*step) + 1).map(String::from_iter);
        let mut shown: String = pieces.map(|piece| markdown.push(&piece, false)).collect();
        shown += &markdown.push("", true);
        for style in ["1", "2", "22", "36", "39"] {
            shown = shown.replace(&format!("\x1b[{style}m"), "");
        }
        assert_eq!(visible(&shown), shown);
        let words = |text: &str| text.replace([' ', '\n', '*', '`', '#'], "");
        assert_eq!(words(&shown), words(&visible(&String::from_iter(text).replace('\r', ""))));
    }

    /// A block lies within the text, and on a page it is closed and has only a language for its info.
    fn page(text: &str) {
        let lines = text.split('\n').count();
        assert!(fenced_blocks(text).iter().all(|block| block.last_line <= lines));
        for block in fenced_blocks(&safe_for_page(&visible(text))) {
            assert!(block.closed && !block.info.contains(['{', '=', ' ']));
        }
    }

    /// JSON that passes the limits is never too deep to parse, and shallow JSON always passes.
    pub fn json_limits(bytes: &[u8]) {
        fn depth(value: &Value) -> usize {
            match value {
                Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
                Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
                _ => 0,
            }
        }
        match serde_json::from_slice::<Value>(bytes) {
            Ok(value) => assert_eq!(
                crate::json::check_arguments(&value.to_string()).is_ok(),
                depth(&value) <= 32
            ),
            Err(error) => assert!(
                crate::json::check(bytes).is_err() || !error.to_string().starts_with("recursion")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::Fuzz;

    type Target = fn(&[u8]);

    #[test]
    fn every_target_takes_its_seeds_and_what_it_once_failed_on() {
        let targets: [(&str, Target); 23] = [
            ("openai", Fuzz::openai),
            ("responses", Fuzz::responses),
            ("ollama", Fuzz::ollama),
            ("anthropic", Fuzz::anthropic),
            ("bridge", Fuzz::bridge),
            ("claude", Fuzz::claude),
            ("codex", Fuzz::codex),
            ("copilot", Fuzz::copilot),
            ("scanner", Fuzz::scanner),
            ("secret_files", Fuzz::secret_files),
            ("formula", Fuzz::formula),
            ("sheet", Fuzz::sheet),
            ("markdown", Fuzz::markdown),
            ("answer", Fuzz::answer),
            ("schema", Fuzz::schema),
            ("saved", Fuzz::saved),
            ("row_cache", Fuzz::row_cache),
            ("mcp_content", Fuzz::mcp_content),
            ("capture", Fuzz::capture),
            ("skill_header", Fuzz::skill_header),
            ("web_page", Fuzz::web_page),
            ("shell_words", Fuzz::shell_words),
            ("json_limits", Fuzz::json_limits),
        ];
        for (name, target) in targets {
            let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds").join(name);
            for seed in fs::read_dir(seeds).unwrap() {
                target(&fs::read(seed.unwrap().path()).unwrap());
            }
        }
    }
}
