//! Markdown as tokens that a page builds its elements from, so that no text is ever read as HTML.

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Tag};
use serde::Serialize;

use super::{HIDDEN_ANGLE, parse};

/// Elements inside more than this many others are left out, though not their text.
const MAX_DEPTH: usize = 24;

#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Token {
    Text(String),
    /// Opens an element. Its `detail` is a link's address, a block's language, a list's first number
    /// or a cell's alignment.
    Open {
        tag: &'static str,
        detail: String,
    },
    Close,
}

/// The tokens of each block of `text`. An image becomes a link, and a link that is not to the web
/// becomes text.
pub fn tokens(text: &str) -> Vec<Vec<Token>> {
    let mut blocks: Vec<Vec<Token>> = Vec::new();
    let (mut depth, mut table) = (0, Table::default());
    for (event, _) in parse(text) {
        if depth == 0 {
            blocks.push(Vec::new());
        }
        let Some(block) = blocks.last_mut() else { continue };
        let plain = |text: &str| Token::Text(text.replace(HIDDEN_ANGLE, "<"));
        match event {
            Event::Start(tag) => {
                depth += 1;
                block.extend((depth <= MAX_DEPTH).then(|| table.open(tag)));
            }
            Event::End(_) => {
                block.extend((depth <= MAX_DEPTH).then_some(Token::Close));
                depth -= 1;
            }
            Event::Code(text) => block.extend([open("code"), plain(&text), Token::Close]),
            Event::InlineMath(text) => block.push(plain(&format!("${text}$"))),
            Event::DisplayMath(text) => block.push(plain(&format!("$${text}$$"))),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                block.push(plain(&text));
            }
            Event::HardBreak => block.extend([open("br"), Token::Close]),
            Event::Rule => block.extend([open("hr"), Token::Close]),
            _ => block.push(plain("\n")),
        }
    }
    blocks
}

fn open(tag: &'static str) -> Token {
    Token::Open { tag, detail: String::new() }
}

/// Where the parser is in the latest table.
#[derive(Default)]
struct Table {
    alignments: Vec<Alignment>,
    column: usize,
    in_head: bool,
}

impl Table {
    fn open(&mut self, tag: Tag) -> Token {
        let with =
            |tag, detail: &str| Token::Open { tag, detail: detail.replace(HIDDEN_ANGLE, "<") };
        match tag {
            Tag::Paragraph => open("p"),
            Tag::Heading { level, .. } => with("h", &(level as u8).to_string()),
            Tag::BlockQuote(_) => open("blockquote"),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => with("pre", &info),
            Tag::CodeBlock(_) => open("pre"),
            Tag::List(Some(first)) => with("ol", &first.to_string()),
            Tag::List(None) => open("ul"),
            Tag::Item => open("li"),
            Tag::Emphasis => open("em"),
            Tag::Strong => open("strong"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }
                if dest_url.starts_with("https://") || dest_url.starts_with("http://") =>
            {
                with("a", &dest_url)
            }
            Tag::Table(alignments) => {
                self.alignments = alignments;
                open("table")
            }
            Tag::TableHead | Tag::TableRow => {
                (self.column, self.in_head) = (0, tag == Tag::TableHead);
                open("tr")
            }
            Tag::TableCell => {
                self.column += 1;
                let alignment = match self.alignments.get(self.column - 1) {
                    Some(Alignment::Right) => "right",
                    Some(Alignment::Center) => "center",
                    _ => "",
                };
                with(if self.in_head { "th" } else { "td" }, alignment)
            }
            _ => open("span"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn html_stays_text_and_only_the_web_is_linked_to() {
        let tag = |tag, detail| json!({"tag": tag, "detail": detail});
        assert_eq!(
            json!(tokens("<b>\n\n[a](javascript:b)![c](https://example.org/d.png)")),
            json!([
                [tag("p", ""), "<b>", null],
                [
                    tag("p", ""),
                    tag("span", ""),
                    "a",
                    null,
                    tag("a", "https://example.org/d.png"),
                    "c",
                    null,
                    null
                ]
            ])
        );
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let [block] = &tokens(&format!("{} deep", ">".repeat(5000)))[..] else { panic!() };
        assert_eq!(block.len(), 2 * MAX_DEPTH + 1);
        assert_eq!(block[MAX_DEPTH], Token::Text("deep".into()));
    }
}
